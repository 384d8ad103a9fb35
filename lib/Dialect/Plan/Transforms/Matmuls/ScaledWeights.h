//===- ScaledWeights.h - Codes with parameters for each block -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_PLAN_TRANSFORMS_MATMULS_SCALEDWEIGHTS_H
#define QDQ_DIALECT_PLAN_TRANSFORMS_MATMULS_SCALEDWEIGHTS_H

#include "Dialect/Plan/Transforms/TensorBuilder.h"
#include "Dialect/Plan/Transforms/Weights.h"
#include "QDQ/Dialect/Plan/Plan.h"

namespace qdq {

/// Where activations may be quantized, these are the blocks that suit a GPU.
constexpr int64_t kGpuBlockSizes[] = {128, 64, 32, 16};

/// The operands of a `plan.dequantize`.
struct ScaledWeights {
  static std::optional<ScaledWeights> match(mlir::Value rhs);

  int64_t getBits() const { return plan::getStorageBits(codes.getType()); }
  int64_t getCodesPerWord() const { return 32 / getBits(); }

  mlir::Value codes, zeroPoints, scales;
  int64_t blockSize;
};

/// Recognizes a constant `rhs` that dequantizes integer codes, with parameters
/// that are the same throughout blocks along K. Gives unsigned codes, and the
/// parameters of each block, unless the zero point is a scalar constant.
///
/// A block has the first of the `blockSizes` that suits, and the last block may
/// be short. If none is given, blocks are whole words of codes and divide K.
std::optional<ScaledWeights>
splitScaledWeights(TensorBuilder &builder, mlir::Value rhs,
                   ConstantSizes &constants,
                   llvm::ArrayRef<int64_t> blockSizes = {});

/// The `plan.dequantize` of such `weights`, whose parameters are stored as
/// `pack` gives them.
mlir::Value createDequantize(TensorBuilder &builder,
                             const ScaledWeights &weights,
                             llvm::function_ref<mlir::Value(mlir::Value)> pack);

/// Whether the model lets `matmul` quantize its activations to int8.
bool allowsInt8Activations(mlir::Operation *matmul);

} // namespace qdq

#endif // QDQ_DIALECT_PLAN_TRANSFORMS_MATMULS_SCALEDWEIGHTS_H
