//===- RaiseDequantize.h - Dequantizes in other spellings -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TRANSFORMS_BODIES_RAISEDEQUANTIZE_H
#define QDQ_TRANSFORMS_BODIES_RAISEDEQUANTIZE_H

#include "mlir/IR/PatternMatch.h"

namespace qdq::transforms {

/// Makes a `qdq.dequantize` of the `arith` ops that give a contraction its
/// operand, and takes the broadcasts off the parameters of any other.
void populateRaiseDequantizePatterns(mlir::RewritePatternSet &patterns);

} // namespace qdq::transforms

#endif // QDQ_TRANSFORMS_BODIES_RAISEDEQUANTIZE_H
