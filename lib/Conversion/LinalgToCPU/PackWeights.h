//===- PackWeights.h - Stores weights in the order that tiles read --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOCPU_PACKWEIGHTS_H
#define QDQ_CONVERSION_LINALGTOCPU_PACKWEIGHTS_H

#include "Dialect/Plan/Transforms/Matmuls/ScaledWeights.h"
#include "Dialect/Plan/Transforms/TensorBuilder.h"

namespace qdq {

/// Gives a tensor equal to the constant operand `rhs`, in which the weights are
/// a view of a copy in panels: [n / columns][k / group][columns][group]. If K
/// is several `taps`, the vectors of one step in each lie together.
mlir::Value packWeights(TensorBuilder &builder, mlir::Value rhs,
                        int64_t columns, int64_t group, int64_t taps,
                        ConstantSizes &constants);

/// Puts what `splitScaledWeights` gave in panels, and together again, for
/// `ScaledWeights::match`.
mlir::Value packWeights(TensorBuilder &builder, const ScaledWeights &weights,
                        int64_t columns);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOCPU_PACKWEIGHTS_H
