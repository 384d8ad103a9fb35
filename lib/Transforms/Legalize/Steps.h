//===- Steps.h - The parts of --qdq-legalize ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TRANSFORMS_LEGALIZE_STEPS_H
#define QDQ_TRANSFORMS_LEGALIZE_STEPS_H

#include "mlir/IR/BuiltinOps.h"

namespace qdq::transforms {

/// Makes each integer type in `module` signless, and removes the casts between
/// them. Ops already say how they read their operands, and ports now do too.
void dropSignedness(mlir::ModuleOp module);

/// Replaces each load of a global that nothing stores to by the global's value.
void inlineGlobals(mlir::ModuleOp module);

/// Leaves `scf.if`, `scf.for` and `scf.while` in the place of the other ops of
/// `scf`.
void lowerOtherControlFlow(mlir::ModuleOp module);

/// Sees to it that upstream's lowering reads no unsigned integer as signed, or
/// else refuses the op.
mlir::LogicalResult prepareUnsignedTosa(mlir::ModuleOp module);

} // namespace qdq::transforms

#endif // QDQ_TRANSFORMS_LEGALIZE_STEPS_H
