//===- RoundingModes.h - Truncations that do not round to even ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_QDQ_TRANSFORMS_ROUNDINGMODES_H
#define QDQ_DIALECT_QDQ_TRANSFORMS_ROUNDINGMODES_H

#include "mlir/IR/PatternMatch.h"

namespace qdq {

/// Spells out the rounding mode of a scalar `arith.truncf` in `arith` and
/// `math`. LLVM takes a mode for a promise about the processor's state, and
/// rounds to nearest even whatever it says.
void populateExpandRoundingModePatterns(mlir::RewritePatternSet &patterns);

} // namespace qdq

#endif // QDQ_DIALECT_QDQ_TRANSFORMS_ROUNDINGMODES_H
