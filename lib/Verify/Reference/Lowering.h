//===- Lowering.h - The stages of `lowerToLLVM` ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_VERIFY_REFERENCE_LOWERING_H
#define QDQ_VERIFY_REFERENCE_LOWERING_H

#include "mlir/IR/BuiltinOps.h"

namespace qdq::reference {

/// Rewrites the ops that upstream cannot lower to loops, or lowers wrongly, as
/// simpler ones. Then emits an error for any op that the reference cannot run.
mlir::LogicalResult decompose(mlir::ModuleOp module);

/// Makes each `linalg.generic` accumulate its float sums and products in f64,
/// and round the result once.
void widenAccumulators(mlir::ModuleOp module);

/// Asserts that each view of a memref lies within its source, and each access
/// within its view. The module must have no linalg ops left.
void assertBounds(mlir::ModuleOp module);

} // namespace qdq::reference

#endif // QDQ_VERIFY_REFERENCE_LOWERING_H
