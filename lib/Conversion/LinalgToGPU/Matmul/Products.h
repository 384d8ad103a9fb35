//===- Products.h - The instructions that multiply fragments --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_MATMUL_PRODUCTS_H
#define QDQ_CONVERSION_LINALGTOGPU_MATMUL_PRODUCTS_H

#include "Conversion/LinalgToGPU/Builder/GPUBuilder.h"

namespace qdq {

/// What one lane holds of 16 rows of an operand.
struct Fragment {
  /// For each of the lane's rows, its elements along K.
  llvm::SmallVector<mlir::Value, 1> rows;
  bool isUnsigned = false;
  /// For a block-scaled instruction.
  mlir::Value scale = nullptr;
};

/// The rows that `lane` holds of a product's first operand. A matrix unit
/// passes them between lanes, so one is enough. On the vector unit a lane needs
/// the row of each of its results: lane 17 has rows 8 to 15 of the first
/// operand, and row 1 of the second.
Indices getRowsOfFirstOperand(const MatrixUnit &unit, const Index &lane);

/// Has a lane wait once for all its rows of `fragment`. LLVM would spend an
/// instruction on waiting for each.
void awaitRows(GPUBuilder &builder, const Fragment &fragment);

/// Adds `first * transpose(second)` to `sums`, by instructions of `depth`. A
/// lane's sums lie along the rows of `first`.
mlir::Value multiplyFragments(GPUBuilder &builder, const MatrixUnit &unit,
                              int64_t depth, const Fragment &first,
                              const Fragment &second, mlir::Value sums);

/// Adds to a lane's `sum` the products of a word of `lhs` and one of `rhs`:
/// eight i4, four i8, two f16 or one f32. Integers are signed.
mlir::Value addWordProducts(GPUBuilder &builder, mlir::Value lhs,
                            mlir::Value rhs, mlir::Value sum);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_MATMUL_PRODUCTS_H
