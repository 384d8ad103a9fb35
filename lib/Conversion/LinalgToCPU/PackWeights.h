//===- PackWeights.h - Stores weights in the order in which tiles read them
//===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOCPU_PACKWEIGHTS_H
#define QDQ_CONVERSION_LINALGTOCPU_PACKWEIGHTS_H

#include "Codegen/Weights.h"
#include "Conversion/LinalgToCPU/Blocking.h"

namespace qdq {

/// Gives a tensor equal to the constant operand `rhs`, in which the weights are
/// a view of a copy in panels: [n / columns][k / group][columns][group].
mlir::Value packWeights(TensorBuilder &builder, mlir::Value rhs,
                        int64_t columns, int64_t group,
                        ConstantSizes &constants);

/// Recognizes a constant `rhs` that dequantizes integer codes, with parameters
/// that are the same throughout blocks along K. Gives unsigned codes, and the
/// parameters of each block, unless the zero point is a scalar constant.
std::optional<ScaledWeights> splitScaledWeights(TensorBuilder &builder,
                                                mlir::Value rhs,
                                                ConstantSizes &constants);

/// Puts those parts in panels, and together again, for `ScaledWeights::match`.
mlir::Value packWeights(TensorBuilder &builder, const ScaledWeights &weights,
                        int64_t columns);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOCPU_PACKWEIGHTS_H
