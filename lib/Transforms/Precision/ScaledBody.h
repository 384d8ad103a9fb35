//===- ScaledBody.h - Moves powers of two through scalar ops --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TRANSFORMS_PRECISION_SCALEDBODY_H
#define QDQ_TRANSFORMS_PRECISION_SCALEDBODY_H

#include "Transforms/Builders.h"
#include "Transforms/Precision/RangeAnalysis.h"

namespace qdq::transforms {

/// A float or a tensor of floats that stands for `value * 2^exponent`.
struct Scaled {
  mlir::Value value;
  int exponent = 0;
};

/// Whether `type` is f16, bf16 or f32, or a tensor of those.
bool isReal(mlir::Type type);

/// `scalar` as the `type` that stands for the same number with `exponent`.
mlir::Value convertScalar(LocBuilder &builder, Scaled scalar, mlir::Type type,
                          int exponent);

/// Repeats the body of a generic in f32, on operands that may be scaled.
///
/// An op that is homogeneous passes the exponents on, and any other gets its
/// operands unscaled. With `x` at exponent 3, a norm goes like this:
///
///     x * x          exponent 6
///     ... + epsilon  exponent 6, with the constant divided by 2^6
///     sqrt(...)      exponent 3
///     x / ...        exponent 0
class ScaledBody {
public:
  /// `lookUpTensor` gives what holds a tensor that the body extracts from.
  ScaledBody(LocBuilder &builder, const RangeAnalysis &ranges,
             llvm::function_ref<Scaled(mlir::Value)> lookUpTensor)
      : builder(builder), ranges(ranges), lookUpTensor(lookUpTensor) {}

  void bind(mlir::Value original, Scaled replacement) {
    values[original] = replacement;
  }
  /// Binds an accumulator that starts from zero or an infinity, and so suits
  /// any exponent.
  void bindAccumulator(mlir::Value original, mlir::Value replacement) {
    accumulator = original;
    bind(original, {replacement});
  }

  void repeat(mlir::Operation *op);

  int getExponent(mlir::Value original) const {
    return values.lookup(original).exponent;
  }
  /// In f32 if `original` is real, and else as it is.
  mlir::Value get(mlir::Value original, int exponent);

private:
  mlir::FloatAttr getConstant(mlir::Value original) const;
  int findCommonExponent(mlir::ValueRange operands) const;
  bool staysWithinF32(mlir::Operation *op, int exponent) const;
  void emit(mlir::Operation *op, llvm::ArrayRef<int> operandExponents,
            int resultExponent);
  void repeatAsWritten(mlir::Operation *op);

  LocBuilder &builder;
  const RangeAnalysis &ranges;
  llvm::function_ref<Scaled(mlir::Value)> lookUpTensor;
  llvm::DenseMap<mlir::Value, Scaled> values;
  mlir::Value accumulator;
};

} // namespace qdq::transforms

#endif // QDQ_TRANSFORMS_PRECISION_SCALEDBODY_H
