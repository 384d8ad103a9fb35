//===- Normalizers.h - Bounds on a softmax or a norm ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TRANSFORMS_PRECISION_NORMALIZERS_H
#define QDQ_TRANSFORMS_PRECISION_NORMALIZERS_H

#include "Transforms/Precision/RealRange.h"

namespace qdq::transforms {

using RangeLookup = llvm::function_ref<RealRange(mlir::Value)>;

/// The range of a scalar op that divides an element by a norm of its own row,
/// or subtracts the row's maximum from it. `plain` is what intervals give.
///
/// Intervals alone cannot see that the two operands are related. They bound
/// `x / sqrt(mean(x * x) + 1e-12)` by 1e6 times `x`, where the truth is the
/// square root of the row's length. The steps may be spread over any number of
/// generics, with casts and with reshapes that keep a reduced dimension as 1.
std::optional<RealRange> inferNormalizedRange(mlir::Operation *op,
                                              RealRange plain,
                                              RangeLookup getRange);

} // namespace qdq::transforms

#endif // QDQ_TRANSFORMS_PRECISION_NORMALIZERS_H
