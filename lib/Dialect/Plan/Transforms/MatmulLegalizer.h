//===- MatmulLegalizer.h - Fits operands to what hardware multiplies ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_PLAN_TRANSFORMS_MATMULLEGALIZER_H
#define QDQ_DIALECT_PLAN_TRANSFORMS_MATMULLEGALIZER_H

#include "Dialect/Plan/Transforms/TensorBuilder.h"
#include "Dialect/Plan/Transforms/Weights.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace qdq {

/// The longest sum of products of two bytes that cannot overflow an i32.
constexpr int64_t kMaxExactDepth = INT32_MAX / (255 * 255);

/// Rewrites a product into sums of products that a back end has instructions
/// for. Every step keeps every bit.
class MatmulLegalizer {
public:
  MatmulLegalizer(const Matmul &matmul, ConstantSizes &constants)
      : original(matmul), constants(constants), builder(matmul.op) {}
  virtual ~MatmulLegalizer() = default;

  /// Gives the value to replace the matmul with, which is null to keep it.
  /// Errors name the `target`.
  mlir::FailureOr<mlir::Value> run(llvm::StringRef target);

protected:
  /// Gives the product in f32, or null.
  virtual mlir::Value multiplyFloats(MatmulOperand lhs, MatmulOperand rhs) = 0;
  /// Whether the back end's integer matmuls can have a result of i64.
  virtual bool canSumInI64() const { return false; }
  /// Gives the product, in `getSumType`, of operands of up to 8 bits.
  virtual mlir::Value multiplySmallIntegers(MatmulOperand lhs,
                                            MatmulOperand rhs) = 0;
  /// Creates a scheduled matmul of operands that the hardware takes as they
  /// are.
  virtual mlir::Value multiplyOnUnit(MatmulOperand lhs, MatmulOperand rhs) = 0;

  /// i32, unless the original has i64 and a K at which i32 could overflow.
  mlir::Type getSumType();
  /// Multiplies bytes on a unit that takes them with the given signedness.
  mlir::Value multiplyAs(MatmulOperand lhs, MatmulOperand rhs, bool lhsUnsigned,
                         bool rhsUnsigned);

  const Matmul &original;
  ConstantSizes &constants;
  TensorBuilder builder;
  bool hasFailed = false;

private:
  mlir::Value multiplyIntegers(MatmulOperand lhs, MatmulOperand rhs);
  mlir::Value flipSignBits(mlir::Value bytes);
  /// Adds `factor` times the sums along K of the operand that varies along
  /// `dim`.
  mlir::Value addScaledRowSums(mlir::Value product, MatmulOperand operand,
                               unsigned dim, int64_t factor);
};

/// Offers `replace` each matmul that is worth a schedule.
mlir::LogicalResult
replaceMatmuls(mlir::func::FuncOp function,
               llvm::function_ref<mlir::FailureOr<mlir::Value>(const Matmul &,
                                                               ConstantSizes &)>
                   replace);

} // namespace qdq

#endif // QDQ_DIALECT_PLAN_TRANSFORMS_MATMULLEGALIZER_H
