//===- Element.cpp - Follows a scalar through generics --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Bodies/Element.h"

#include "QDQ/Dialect/QDQ/Numerics.h"
#include "Transforms/Checks/Ranges.h"
#include "Transforms/Matchers.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;
using linalg::GenericOp;

//===----------------------------------------------------------------------===//
// Parameters
//===----------------------------------------------------------------------===//

/// Whether each slice of `constant` along `axis` has the bits of the first.
static bool repeatsAlong(DenseElementsAttr constant, unsigned axis) {
  ArrayRef<int64_t> shape = constant.getType().getShape();
  if (constant.empty() || constant.getElementType().isInteger(1))
    return false;
  if (constant.isSplat())
    return true;
  ArrayRef<char> bytes = constant.getRawData();
  size_t run = bytes.size() / llvm::product_of(shape.take_front(axis));
  size_t slice = run / shape[axis];
  for (; !bytes.empty(); bytes = bytes.drop_front(run))
    if (bytes.take_front(run - slice) != bytes.slice(slice, run - slice))
      return false;
  return true;
}

Parameter Parameter::find(Value tensor, AffineMap map) {
  for (int step = 0; step < kSearchLimit; ++step) {
    if (auto fill = tensor.getDefiningOp<linalg::FillOp>();
        fill && fill.value().getType() == getElementTypeOrSelf(tensor))
      return {fill.value(), map.getSubMap({})};
    GenericOp copy = matchElementwise(tensor.getDefiningOp());
    OpOperand *source = copy ? getInputOf(copy, getYielded(copy)) : nullptr;
    if (!source || !isa<RankedTensorType>(source->get().getType()))
      break;
    tensor = source->get();
    map = copy.getMatchingIndexingMap(source).compose(map);
  }

  DenseElementsAttr constant;
  matchPattern(tensor, m_Constant(&constant));
  SmallVector<AffineExpr> indices(map.getResults());
  for (auto [axis, index] : llvm::enumerate(indices))
    if (getShape(tensor)[axis] == 1 ||
        (constant && repeatsAlong(constant, axis)))
      index = getAffineConstantExpr(0, map.getContext());
  return {tensor,
          AffineMap::get(map.getNumDims(), 0, indices, map.getContext())};
}

MappedTensor Parameter::read(LocBuilder &builder, AffineMap toLoops) const {
  Value tensor = source;
  if (!isa<ShapedType>(source.getType()))
    tensor = linalg::FillOp::create(builder, source,
                                    tensor::EmptyOp::create(builder,
                                                            ArrayRef<int64_t>(),
                                                            source.getType())
                                        .getResult())
                 .getResult(0);
  return {tensor, map.compose(toLoops)};
}

Value Parameter::convert(LocBuilder &builder, Value element, Type type) const {
  // Only a constant that is a whole number comes here as a float.
  if (isa<FloatType>(element.getType()) && type.isInteger())
    element = arith::FPToSIOp::create(builder, builder.getI32Type(), element);
  return convertScalarToDtype(builder, builder.getLoc(), element, type,
                              isUnsigned);
}

//===----------------------------------------------------------------------===//
// Elements
//===----------------------------------------------------------------------===//

Element::Element(GenericOp op, Value scalar)
    : op(op), scalar(scalar), loops(AffineMap::getMultiDimIdentityMap(
                                  op.getNumLoops(), op.getContext())) {}

std::optional<MappedTensor> Element::getTensor() const {
  OpOperand *input = getInputOf(op, scalar);
  if (!input || !isa<RankedTensorType>(input->get().getType()))
    return std::nullopt;
  return MappedTensor{
      input->get(), GenericOp(op).getMatchingIndexingMap(input).compose(loops)};
}

Element Element::expand() const {
  Element element = *this;
  for (int step = 0; step < kSearchLimit; ++step) {
    std::optional<MappedTensor> input = element.getTensor();
    GenericOp producer =
        input ? matchElementwise(input->tensor.getDefiningOp()) : nullptr;
    if (!producer)
      break;
    element.op = producer;
    element.scalar = getYielded(producer);
    element.loops = input->map;
  }
  return element;
}

Element Element::getOperand(unsigned number) const {
  Element operand = expand();
  operand.scalar = operand.scalar.getDefiningOp()->getOperand(number);
  return operand;
}

std::optional<Parameter> Element::getParameter() const {
  // A front end may broadcast first, and widen afterwards.
  Operation *cast = getDefiningOp();
  if (isa_and_present<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp>(cast)) {
    Element operand = getOperand(0);
    bool isUnsigned = isa<arith::ExtUIOp>(cast);
    // A negative number would not give the same in one extension.
    if (auto narrow = isUnsigned && isa_and_present<arith::ExtSIOp>(
                                        operand.getDefiningOp())
                          ? std::nullopt
                          : operand.getParameter()) {
      narrow->isUnsigned |= isUnsigned;
      return narrow;
    }
  }
  if (std::optional<MappedTensor> input = getTensor())
    return Parameter::find(input->tensor, input->map);
  if (!op->isAncestor(Value(scalar).getParentBlock()->getParentOp()))
    return Parameter{scalar, loops.getSubMap({})};
  return std::nullopt;
}

//===----------------------------------------------------------------------===//
// Codes
//===----------------------------------------------------------------------===//

Type CenteredCodes::getStorageType() const {
  return getElementTypeOrSelf(codes.tensor);
}

/// The parameter that `element` is, if it is always a whole number in `range`.
static std::optional<Parameter> matchZeroPoint(Element element,
                                               Interval range) {
  auto isWithin = [&](double low, double high) {
    return range.low <= low && high <= range.high;
  };
  Operation *cast = element.getDefiningOp();
  bool isUnsigned = isa_and_present<arith::UIToFPOp>(cast);
  if (isUnsigned || isa_and_present<arith::SIToFPOp>(cast))
    element = element.getOperand(0);
  std::optional<Parameter> parameter = element.getParameter();
  if (!parameter)
    return std::nullopt;

  if (element.getScalar().getType().isSignlessInteger()) {
    ConstantIntRanges bounds = IntegerRanges().get(element.getScalar());
    if (getElementTypeOrSelf(parameter->source) ==
        element.getScalar().getType())
      parameter->isUnsigned = isUnsigned;
    else if (isUnsigned && bounds.smin().isNegative())
      return std::nullopt;
    bool fits = isUnsigned ? isWithin(bounds.umin().roundToDouble(),
                                      bounds.umax().roundToDouble())
                           : isWithin(bounds.smin().signedRoundToDouble(),
                                      bounds.smax().signedRoundToDouble());
    return fits ? parameter : std::nullopt;
  }

  auto isCode = [&](const APFloat &value) {
    return value.isInteger() &&
           value.getSizeInBits(value.getSemantics()) <= 64 &&
           isWithin(value.convertToDouble(), value.convertToDouble());
  };
  Attribute constant;
  matchPattern(parameter->source, m_Constant(&constant));
  auto scalar = dyn_cast_if_present<FloatAttr>(constant);
  auto table = dyn_cast_if_present<DenseFPElementsAttr>(constant);
  return (scalar && isCode(scalar.getValue())) ||
                 (table && llvm::all_of(table.getValues<APFloat>(), isCode))
             ? parameter
             : std::nullopt;
}

static std::optional<CenteredCodes> matchCodes(const Element &element,
                                               int budget) {
  Operation *op = element.getDefiningOp();
  if (!op || budget == 0)
    return std::nullopt;

  bool isAdded = isa<arith::AddIOp, arith::AddFOp>(op);
  if (isAdded || isa<arith::SubIOp, arith::SubFOp>(op)) {
    // The codes were extended, so the difference has a bit to spare.
    std::optional<CenteredCodes> plain =
        matchCodes(element.getOperand(0), budget - 1);
    if (!plain || plain->zeroPoint || !plain->getStorageType().isInteger())
      return std::nullopt;
    Interval range = getCodeRange(plain->getStorageType(), plain->signedness);
    plain->zeroPoint =
        matchZeroPoint(element.getOperand(1),
                       isAdded ? Interval{-range.high, -range.low} : range);
    plain->isAdded = isAdded;
    return plain->zeroPoint ? plain : std::nullopt;
  }

  if (isa<arith::ExtFOp>(op)) {
    std::optional<MappedTensor> codes = element.getOperand(0).getTensor();
    if (!codes || !isa<Float4E2M1FNType, Float8E4M3FNType, Float8E4M3FNUZType,
                       Float8E5M2Type, Float8E5M2FNUZType>(
                      getElementTypeOrSelf(codes->tensor)))
      return std::nullopt;
    return CenteredCodes{*codes, Signedness::Signed};
  }

  bool isSigned = isa<arith::ExtSIOp, arith::SIToFPOp>(op);
  if (!isSigned && !isa<arith::ExtUIOp, arith::UIToFPOp>(op))
    return std::nullopt;
  Element narrow = element.getOperand(0);
  if (std::optional<CenteredCodes> inner = matchCodes(narrow, budget - 1);
      inner && (isSigned || (inner->signedness == Signedness::Unsigned &&
                             !inner->zeroPoint)))
    return inner;
  std::optional<MappedTensor> codes = narrow.getTensor();
  if (!codes ||
      !llvm::is_contained({2u, 4u, 8u, 16u},
                          narrow.getScalar().getType().getIntOrFloatBitWidth()))
    return std::nullopt;
  return CenteredCodes{*codes,
                       isSigned ? Signedness::Signed : Signedness::Unsigned};
}

std::optional<CenteredCodes> CenteredCodes::match(const Element &element) {
  // A float of fewer bits would round the codes.
  Type type = element.getScalar().getType();
  if (!type.isIntOrFloat() ||
      (isa<FloatType>(type) && type.getIntOrFloatBitWidth() < 16))
    return std::nullopt;
  return matchCodes(element, kSearchLimit);
}

Value CenteredCodes::buildZeroPoint(LocBuilder &builder, AffineMap toLoops,
                                    ArrayRef<OpFoldResult> sizes) const {
  Type storage = getStorageType();
  MappedTensor given = zeroPoint->read(builder, toLoops);
  if (!isAdded && given.map.isIdentity() &&
      getElementTypeOrSelf(given.tensor) == storage)
    return foldIfSmallConstant(builder, given.tensor);
  auto convert = [&](ValueRange element) -> Value {
    Value code = zeroPoint->convert(builder, element[0], storage);
    if (!isAdded)
      return code;
    return arith::SubIOp::create(
        builder, arith::ConstantIntOp::create(builder, storage, 0), code);
  };
  return foldIfSmallConstant(
      builder, createElementwise(
                   builder, given,
                   tensor::EmptyOp::create(builder, sizes, storage), convert));
}
