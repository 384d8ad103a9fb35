//===- Quantizers.cpp - Builds quantize and dequantize ops ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Quantizers.h"

#include "Import/Build/Movement.h"
#include "QDQ/Dialect/QDQ/Tensors.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace qdq::importer {

Quantizer Quantizer::perTensor(Term scale, Term zeroPoint) {
  auto toRankZero = [](Term x, StringRef what) {
    if (!x || !x.getBuilder().expectEqual(
                  x.getNumElements(), 1,
                  "expected a per-tensor {0} to have one element, but got "
                  "shape {1}",
                  what, formatList(x.getShape())))
      return x;
    return reshape(x, {});
  };
  return {toRankZero(scale, "scale"), toRankZero(zeroPoint, "zero point")};
}

Quantizer Quantizer::along(Term x, int64_t axis, Term scale, Term zeroPoint,
                           StringRef what) {
  if (scale.getNumElements() == 1 &&
      (!zeroPoint || zeroPoint.getNumElements() == 1))
    return perTensor(scale, zeroPoint);
  Extent size = x.getDim(axis);
  auto toVector = [&](Term parameter, StringRef name) {
    if (!parameter)
      return parameter;
    Extent count = parameter.getNumElements();
    if (count != 1)
      x.getBuilder().expectEqual(
          count, size,
          "expected the {0} of {1} to have 1 or {2} elements, but got {3}",
          name, what, size, count);
    return broadcastTo(reshape(parameter, count), size);
  };
  return {toVector(scale, "scale"), toVector(zeroPoint, "zero point"), axis};
}

bool expectZeroPointType(Term zeroPoint, ElementType storage) {
  return !zeroPoint || zeroPoint.getBuilder().expect(
                           zeroPoint.getType() == storage,
                           "expected a zero point of type {0}, but got {1}",
                           getName(storage), getName(zeroPoint.getType()));
}

static Parameters getParameters(const Quantizer &quantizer,
                                ElementType storage) {
  expectZeroPointType(quantizer.zeroPoint, storage);
  return {getSignedness(storage), quantizer.scale.getValue(),
          quantizer.zeroPoint.getValue(), quantizer.axis, quantizer.blockSize};
}

Term Quantizer::quantize(Term x, ElementType storage, bool saturate) const {
  Builder &builder = x.getBuilder();
  bool canOverflow = isFloat(storage) && !isPacked(storage);
  return builder.define(
      QuantizeOp::create(builder, getScalarType(builder.getContext(), storage),
                         x.getValue(), getParameters(*this, storage),
                         saturate || !canOverflow),
      storage, x.getShape());
}

Term Quantizer::dequantize(Term codes, ElementType real) const {
  Builder &builder = codes.getBuilder();
  if (!builder.expectValid(real, codes.getShape()))
    return builder.empty(real, codes.getShape());
  return builder.define(
      DequantizeOp::create(builder, getScalarType(builder.getContext(), real),
                           codes.getValue(),
                           getParameters(*this, codes.getType())),
      real, codes.getShape());
}

Quantizer chooseQuantizer(Term x) {
  Builder &builder = x.getBuilder();
  auto op = ChooseParametersOp::create(builder, builder.getI8Type(),
                                       x.getValue(), Signedness::Unsigned);
  return {{builder, op.getScale(), ElementType::F32},
          {builder, op.getZeroPoint(), ElementType::U8}};
}

Term unpackLastAxis(Term bytes, ElementType type) {
  if (!isPacked(type))
    return bytes.to(type);
  Builder &builder = bytes.getBuilder();
  Shape shape(bytes.getShape());
  shape.back() *= 8 / getBitWidth(type);
  mlir::Value flat = reshape(bytes, bytes.getNumElements()).getValue();
  mlir::Value result = UnpackOp::create(
      builder, builder.getTensorType(type, shape), flat,
      mlir::decomposeMixedValues(builder.getIndices(shape)).second);
  return builder.define(result, type, shape);
}

/// An f8E8M0FNU is an f32's exponent field. The codes 0 (2^-127, a subnormal)
/// and 255 (NaN) also need the top bit of the fraction.
static Term decodeExponent(Term code) {
  Term exponent = code.bitcast(ElementType::U8).to(ElementType::U32);
  Term isExtreme = (exponent == 0) | (exponent == 0xFF);
  Term topFractionBit = isExtreme.to(ElementType::U32) << 22;
  return ((exponent << 23) | topFractionBit).bitcast(ElementType::F32);
}

Term convert(Term x, ElementType target, bool saturate) {
  auto isNarrowFloat = [](ElementType type) {
    return isFloat(type) && getBitWidth(type) <= 8;
  };
  if (x.getType() == target)
    return x;
  if (!isNarrowFloat(x.getType()) && !isNarrowFloat(target))
    return x.to(target);

  Builder &builder = x.getBuilder();
  Quantizer byOne{builder.splat(ElementType::F32, {}, 1)};
  if (x.getType() == ElementType::F8E8M0FNU)
    return convert(map(x, decodeExponent), target, saturate);
  if (isNarrowFloat(x.getType()))
    return convert(byOne.dequantize(x), target, saturate);
  x = x.to(ElementType::F32);
  // fp4 has no NaN, and here ONNX's tests take it to -0 instead of to 6.
  if (target == ElementType::F4E2M1FN)
    x = map(x, [](Term e) { return select(e <= kInfinity, e, -0.0); });
  return byOne.quantize(x, target, saturate);
}

} // namespace qdq::importer
