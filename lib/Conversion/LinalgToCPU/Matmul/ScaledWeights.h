//===- ScaledWeights.h - Codes with parameters for each block -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOCPU_MATMUL_SCALEDWEIGHTS_H
#define QDQ_CONVERSION_LINALGTOCPU_MATMUL_SCALEDWEIGHTS_H

#include "Dialect/Plan/Transforms/TensorBuilder.h"
#include "Dialect/Plan/Transforms/Weights.h"
#include "QDQ/Dialect/Plan/Plan.h"

namespace qdq {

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
std::optional<ScaledWeights> splitScaledWeights(TensorBuilder &builder,
                                                mlir::Value rhs,
                                                ConstantSizes &constants);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOCPU_MATMUL_SCALEDWEIGHTS_H
