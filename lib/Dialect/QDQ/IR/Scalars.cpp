//===- Scalars.cpp - The qdq ops, one element at a time -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Dialect/QDQ/Scalars.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace qdq;

Interval qdq::getCodeRange(Type storageType, Signedness signedness) {
  if (auto type = dyn_cast<FloatType>(storageType)) {
    double largest =
        APFloat::getLargest(type.getFloatSemantics()).convertToDouble();
    return {-largest, largest};
  }
  unsigned width = storageType.getIntOrFloatBitWidth();
  if (signedness == Signedness::Unsigned)
    return {0, double(llvm::maxUIntN(width))};
  return {double(llvm::minIntN(width)), double(llvm::maxIntN(width))};
}

static Value createF32(OpBuilder &builder, Location loc, double value) {
  return arith::ConstantOp::create(builder, loc,
                                   builder.getF32FloatAttr(value));
}

Value scalar::createFloatCast(OpBuilder &builder, Location loc, Value value,
                              Type type) {
  if (value.getType() == type)
    return value;
  if (value.getType().getIntOrFloatBitWidth() == type.getIntOrFloatBitWidth())
    value = arith::ExtFOp::create(builder, loc, builder.getF32Type(), value);
  if (value.getType().getIntOrFloatBitWidth() < type.getIntOrFloatBitWidth())
    return arith::ExtFOp::create(builder, loc, type, value);
  return arith::TruncFOp::create(builder, loc, type, value);
}

Value scalar::createExtend(OpBuilder &builder, Location loc, Value code,
                           Type type, Signedness signedness) {
  if (code.getType() == type)
    return code;
  if (isa<FloatType>(code.getType()))
    return createFloatCast(builder, loc, code, type);
  bool isSigned = signedness == Signedness::Signed;
  if (isa<FloatType>(type)) {
    if (isSigned)
      return arith::SIToFPOp::create(builder, loc, type, code);
    return arith::UIToFPOp::create(builder, loc, type, code);
  }
  if (isSigned)
    return arith::ExtSIOp::create(builder, loc, type, code);
  return arith::ExtUIOp::create(builder, loc, type, code);
}

Value scalar::createMultiplyAdd(OpBuilder &builder, Location loc, Value lhs,
                                Value rhs, Value accumulator) {
  if (isa<FloatType>(accumulator.getType()))
    return arith::AddFOp::create(builder, loc, accumulator,
                                 arith::MulFOp::create(builder, loc, lhs, rhs));
  return arith::AddIOp::create(builder, loc, accumulator,
                               arith::MulIOp::create(builder, loc, lhs, rhs));
}

/// Converts a whole number in f32 to the nearest integer code. Clamping comes
/// first, since a conversion that overflows is undefined.
static Value createSaturatingCast(OpBuilder &builder, Location loc, Value value,
                                  Type storageType, Signedness signedness) {
  Interval codes = getCodeRange(storageType, signedness);
  value = arith::MaxNumFOp::create(builder, loc, value,
                                   createF32(builder, loc, codes.low));
  value = arith::MinNumFOp::create(builder, loc, value,
                                   createF32(builder, loc, codes.high));
  value = arith::FPToSIOp::create(builder, loc, builder.getI32Type(), value);
  return arith::TruncIOp::create(builder, loc, storageType, value);
}

static Value createFloatCode(OpBuilder &builder, Location loc, Value quotient,
                             Value zeroPoint, Type storageType, bool saturate) {
  // Adding zero would turn -0 into +0; subtracting it does not.
  if (zeroPoint)
    quotient = arith::SubFOp::create(
        builder, loc, quotient,
        arith::SubFOp::create(builder, loc, createF32(builder, loc, 0),
                              zeroPoint));
  // f4E2M1FN has no infinity or NaN, so its truncation saturates by itself.
  if (saturate && storageType.isFloat(8)) {
    Interval codes = getCodeRange(storageType, Signedness::Signed);
    quotient = arith::MaximumFOp::create(builder, loc, quotient,
                                         createF32(builder, loc, codes.low));
    quotient = arith::MinimumFOp::create(builder, loc, quotient,
                                         createF32(builder, loc, codes.high));
  }
  return arith::TruncFOp::create(builder, loc, storageType, quotient);
}

Value scalar::createQuantize(OpBuilder &builder, Location loc, Value real,
                             Value scale, Value zeroPoint, Type storageType,
                             Signedness signedness, bool saturate) {
  Type f32 = builder.getF32Type();
  if (real.getType() != scale.getType()) {
    real = createFloatCast(builder, loc, real, f32);
    scale = createFloatCast(builder, loc, scale, f32);
  }
  Value value = createFloatCast(
      builder, loc, arith::DivFOp::create(builder, loc, real, scale), f32);
  if (zeroPoint)
    zeroPoint = createExtend(builder, loc, zeroPoint, f32, signedness);
  if (isa<FloatType>(storageType))
    return createFloatCode(builder, loc, value, zeroPoint, storageType,
                           saturate);

  value = math::RoundEvenOp::create(builder, loc, value);
  if (zeroPoint)
    value = arith::AddFOp::create(builder, loc, value, zeroPoint);
  return createSaturatingCast(builder, loc, value, storageType, signedness);
}

Value scalar::createDequantize(OpBuilder &builder, Location loc, Value code,
                               Value scale, Value zeroPoint, Type realType,
                               Signedness signedness) {
  // A 9-bit difference is exact in f16, and its product with an f16 is exact in
  // f32. So f16 arithmetic rounds once, to the same bits, at twice the rate.
  bool fitsF16 = realType.isF16() && scale.getType().isF16() &&
                 code.getType().isInteger() &&
                 code.getType().getIntOrFloatBitWidth() <= 8;
  Type type = fitsF16 ? realType : builder.getF32Type();
  Value value = createExtend(builder, loc, code, type, signedness);
  if (zeroPoint)
    value = arith::SubFOp::create(
        builder, loc, value,
        createExtend(builder, loc, zeroPoint, type, signedness));
  value = arith::MulFOp::create(builder, loc, value,
                                createFloatCast(builder, loc, scale, type));
  return createFloatCast(builder, loc, value, realType);
}

Value scalar::createConversion(OpBuilder &builder, QuantizationOpInterface op,
                               Value input, Value scale, Value zeroPoint) {
  Signedness signedness = op.getParameters().signedness;
  if (auto quantize = dyn_cast<QuantizeOp>(*op))
    return createQuantize(builder, op.getLoc(), input, scale, zeroPoint,
                          op.getStorageType(), signedness,
                          quantize.getSaturate());
  return createDequantize(builder, op.getLoc(), input, scale, zeroPoint,
                          op.getRealType(), signedness);
}

SmallVector<Value, 2> scalar::createRangeUpdate(OpBuilder &builder,
                                                Location loc, Value real,
                                                Value low, Value high) {
  real = createFloatCast(builder, loc, real, builder.getF32Type());
  return {arith::MinNumFOp::create(builder, loc, low, real),
          arith::MaxNumFOp::create(builder, loc, high, real)};
}

SmallVector<Value, 2> scalar::createParameters(OpBuilder &builder,
                                               ChooseParametersOp op, Value low,
                                               Value high) {
  Location loc = op.getLoc();
  Type storageType = getElementTypeOrSelf(op.getZeroPoint());
  Interval codes = getCodeRange(storageType, op.getSignedness());

  Value span = arith::SubFOp::create(builder, loc, high, low);
  Value step = arith::DivFOp::create(
      builder, loc, span, createF32(builder, loc, codes.high - codes.low));
  Value isAllZero =
      arith::CmpFOp::create(builder, loc, arith::CmpFPredicate::OEQ, high, low);
  Value scale = arith::SelectOp::create(builder, loc, isAllZero,
                                        createF32(builder, loc, 1), step);

  Value steps = arith::DivFOp::create(builder, loc, low, scale);
  Value zeroPoint = math::RoundEvenOp::create(
      builder, loc,
      arith::SubFOp::create(builder, loc, createF32(builder, loc, codes.low),
                            steps));
  return {scale, createSaturatingCast(builder, loc, zeroPoint, storageType,
                                      op.getSignedness())};
}
