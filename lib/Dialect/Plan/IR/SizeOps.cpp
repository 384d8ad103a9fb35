//===- SizeOps.cpp - Symbolic sizes in types, attributes and values -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Dialect/Plan/Plan.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace qdq;

bool plan::hasExtents(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || tensor.hasStaticShape())
    return bool(tensor);
  auto shape = dyn_cast_if_present<ShapeAttr>(tensor.getEncoding());
  return shape &&
         getTensorType(shape.getExtents(), tensor.getElementType()) == type;
}

Extents plan::getExtents(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return {};
  if (tensor.hasStaticShape())
    return toExtents(tensor.getShape());
  return Extents(cast<ShapeAttr>(tensor.getEncoding()).getExtents());
}

RankedTensorType plan::getTensorType(ArrayRef<Extent> shape, Type elementType) {
  auto sizes = llvm::map_to_vector(shape, [](const Extent &extent) {
    return extent.isNumber() ? extent.getNumber() : ShapedType::kDynamic;
  });
  if (ShapedType::isStaticShape(sizes))
    return RankedTensorType::get(sizes, elementType);
  return RankedTensorType::get(
      sizes, elementType,
      ShapeAttr::get(elementType.getContext(), Extents(shape)));
}

static Attribute findSizeAttr(OpFoldResult size) {
  if (auto value = dyn_cast<Value>(size))
    if (auto op = value.getDefiningOp<plan::SizeOp>())
      return op.getValueAttr();
  return dyn_cast_if_present<plan::ExtentAttr>(dyn_cast<Attribute>(size));
}

bool plan::isSize(OpFoldResult size) {
  return findSizeAttr(size) || getConstantIntValue(size);
}

Extent plan::getExtent(OpFoldResult size) {
  Attribute attribute = findSizeAttr(size);
  if (auto extent = dyn_cast_if_present<ExtentAttr>(attribute))
    return extent.getValue();
  return *getConstantIntValue(attribute ? OpFoldResult(attribute) : size);
}

Attribute plan::getSizeAttr(MLIRContext *context, const Extent &extent) {
  if (extent.isNumber())
    return IntegerAttr::get(IntegerType::get(context, 64), extent.getNumber());
  return ExtentAttr::get(context, extent);
}

SmallVector<OpFoldResult> plan::createSizes(OpBuilder &builder, Location loc,
                                            ArrayRef<Extent> extents) {
  return llvm::map_to_vector(
      extents, [&](const Extent &extent) -> OpFoldResult {
        if (extent.isNumber())
          return builder.getIndexAttr(extent.getNumber());
        return SizeOp::create(builder, loc, extent).getResult();
      });
}

Value plan::createEmpty(OpBuilder &builder, Location loc, Type type) {
  auto tensor = cast<RankedTensorType>(type);
  return tensor::EmptyOp::create(builder, loc,
                                 createSizes(builder, loc, getExtents(type)),
                                 tensor.getElementType(), tensor.getEncoding());
}

LogicalResult plan::ReadOp::verify() {
  Extent symbol = getSymbol();
  const Extent::Factor *factor = symbol.getSoleFactor();
  if (!factor || factor->kind != Extent::Factor::Kind::Symbol)
    return emitOpError("expected a symbol, but got ") << symbol.str();
  if (getSource().getType().getNumElements() != 1)
    return emitOpError("expected one element, but got ")
           << getSource().getType();
  return success();
}
