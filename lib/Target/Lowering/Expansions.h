//===- Expansions.h - Ops that no target takes as they are ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TARGET_LOWERING_EXPANSIONS_H
#define QDQ_TARGET_LOWERING_EXPANSIONS_H

#include "mlir/IR/PatternMatch.h"

namespace qdq {

/// Emits an error unless all arithmetic in `root` is on types that a target can
/// hold in registers, which is what the patterns here expect.
mlir::LogicalResult verifyMachineTypes(mlir::Operation *root);

/// Turns `math.isinf` and `math.isnormal` into comparisons.
void populateClassTestPatterns(mlir::RewritePatternSet &patterns);

/// Turns `math.clampf` into a minimum and a maximum.
void populateClampPatterns(mlir::RewritePatternSet &patterns);

/// Those, and the other ops of `math` and `arith` that are simpler ops put
/// together: integer powers, and divisions that round up or down.
void populateCompositeOpPatterns(mlir::RewritePatternSet &patterns);

/// Whether `op` divides integers, for a quotient or a remainder.
bool isIntegerDivision(mlir::Operation *op);

/// Makes such an op divide by 1 where a CPU would trap: where the divisor is
/// zero, and where the quotient overflows, which thus wraps.
void avoidDivisionTraps(mlir::Operation *op);

} // namespace qdq

#endif // QDQ_TARGET_LOWERING_EXPANSIONS_H
