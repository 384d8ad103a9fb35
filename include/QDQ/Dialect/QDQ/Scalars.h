//===- Scalars.h - The qdq ops, one element at a time ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_QDQ_SCALARS_H
#define QDQ_DIALECT_QDQ_SCALARS_H

#include "QDQ/Dialect/QDQ/QDQ.h"

#include "mlir/IR/Builders.h"

namespace qdq {

/// A closed interval.
struct Interval {
  double low;
  double high;
};

/// The least and the greatest finite code of a storage type.
Interval getCodeRange(mlir::Type storageType, Signedness signedness);

} // namespace qdq

/// Builders of the `arith` and `math` ops that give one element of a qdq op's
/// result. They are the one definition of its arithmetic, which lowerings,
/// fusions and the interpreter share. Every value is a scalar, and a null zero
/// point is zero.
namespace qdq::scalar {

/// Converts between any two float types, rounding once.
mlir::Value createFloatCast(mlir::OpBuilder &builder, mlir::Location loc,
                            mlir::Value value, mlir::Type type);

/// Converts a code to `type`, an integer or float type that is at least as
/// wide.
mlir::Value createExtend(mlir::OpBuilder &builder, mlir::Location loc,
                         mlir::Value code, mlir::Type type,
                         Signedness signedness);

/// `accumulator + lhs * rhs`, for integers or floats of one type.
mlir::Value createMultiplyAdd(mlir::OpBuilder &builder, mlir::Location loc,
                              mlir::Value lhs, mlir::Value rhs,
                              mlir::Value accumulator);

mlir::Value createQuantize(mlir::OpBuilder &builder, mlir::Location loc,
                           mlir::Value real, mlir::Value scale,
                           mlir::Value zeroPoint, mlir::Type storageType,
                           Signedness signedness, bool saturate = true);

mlir::Value createDequantize(mlir::OpBuilder &builder, mlir::Location loc,
                             mlir::Value code, mlir::Value scale,
                             mlir::Value zeroPoint, mlir::Type realType,
                             Signedness signedness);

/// Whichever of the two above `op` stands for, with its types and attributes.
mlir::Value createConversion(mlir::OpBuilder &builder,
                             QuantizationOpInterface op, mlir::Value input,
                             mlir::Value scale, mlir::Value zeroPoint);

/// Widens the f32 range from `low` to `high` to include `real`.
llvm::SmallVector<mlir::Value, 2>
createRangeUpdate(mlir::OpBuilder &builder, mlir::Location loc,
                  mlir::Value real, mlir::Value low, mlir::Value high);

/// The scale and the zero point that `op` chooses for such a range.
llvm::SmallVector<mlir::Value, 2> createParameters(mlir::OpBuilder &builder,
                                                   ChooseParametersOp op,
                                                   mlir::Value low,
                                                   mlir::Value high);

} // namespace qdq::scalar

#endif // QDQ_DIALECT_QDQ_SCALARS_H
