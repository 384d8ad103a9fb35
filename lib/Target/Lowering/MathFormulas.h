//===- MathFormulas.h - Elementary functions with no library --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TARGET_LOWERING_MATHFORMULAS_H
#define QDQ_TARGET_LOWERING_MATHFORMULAS_H

#include "mlir/IR/PatternMatch.h"

#include <functional>

namespace qdq {

/// Spells out the transcendental ops of `math` that `shouldExpand` accepts, on
/// scalars or vectors, without branches. What is left is `arith`, the exact ops
/// of `math` (`fma`, `sqrt`, `floor`, `absf`, `copysign`), and any `exp` or
/// `log` that `shouldExpand` declines. Floats narrower than f32 compute in f32.
/// `arith.remf` becomes two `scf.while` loops. Any other pattern for the same
/// op is tried first.
///
/// Results are within a few units in the last place, and keep C's answers for
/// zeros, infinities and NaN. There are two exceptions: `sin`, `cos` and `tan`
/// lose their accuracy past 2^50, and `powf` of f64 loses up to ten bits.
void populateMathFormulaPatterns(
    mlir::RewritePatternSet &patterns,
    std::function<bool(mlir::Operation *)> shouldExpand);

} // namespace qdq

#endif // QDQ_TARGET_LOWERING_MATHFORMULAS_H
