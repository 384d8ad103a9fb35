//===- PackWeights.h - Stores weights in the order lanes read them --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_PACKWEIGHTS_H
#define QDQ_CONVERSION_LINALGTOGPU_PACKWEIGHTS_H

#include "Conversion/LinalgToGPU/Matmul/TileLayout.h"
#include "Dialect/Plan/Transforms/Matmuls/ScaledWeights.h"
#include "Dialect/Plan/Transforms/TensorBuilder.h"
#include "Dialect/Plan/Transforms/Weights.h"

namespace qdq {

/// Gives a tensor equal to the constant operand `rhs`, in which the weights are
/// a view of a copy in fragment order: a wave's lanes then read one contiguous
/// run. Weights that are dequantized stay quantized in that copy, which serves
/// all the `tilings`.
mlir::Value packWeights(TensorBuilder &builder, mlir::Value rhs,
                        llvm::ArrayRef<TileLayout> tilings,
                        ConstantSizes &constants);

/// Gives the `plan.dequantize` of weights for int8 activations. Each access
/// holds a column's next codes, and those of 16 columns are neighbours.
mlir::Value packWeights(TensorBuilder &builder, ScaledWeights weights);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_PACKWEIGHTS_H
