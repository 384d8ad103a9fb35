//===- SplitFloats.h - f32 on a matrix unit that lacks it -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_MATMUL_SPLITFLOATS_H
#define QDQ_CONVERSION_LINALGTOGPU_MATMUL_SPLITFLOATS_H

#include "Dialect/Plan/Transforms/TensorBuilder.h"
#include "Dialect/Plan/Transforms/Weights.h"

namespace qdq {

/// If one f32 operand of a matmul holds only converted bytes, replaces both by
/// operands in bf16 that have the same sums of products and three times the
/// depth. Says whether it did.
///
/// Each byte is a bf16, and each f32 is a sum of three. On gfx11, three matrix
/// instructions take about the cycles of the vector unit's multiply-adds. Two
/// general operands would need six.
bool splitIntoBF16(TensorBuilder &builder, mlir::Value &lhs, mlir::Value &rhs,
                   ConstantSizes &constants);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_MATMUL_SPLITFLOATS_H
