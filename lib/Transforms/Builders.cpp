//===- Builders.cpp - Builds the ops of the normal form -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Builders.h"

#include "Transforms/Matchers.h"

#include "QDQ/Dialect/QDQ/Interpreter.h"
#include "QDQ/Dialect/QDQ/Scalars.h"
#include "QDQ/Dialect/QDQ/Tensors.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

Value transforms::foldIfSmallConstant(LocBuilder &builder, Value value) {
  constexpr int64_t maxElements = 1 << 16;
  auto type = cast<RankedTensorType>(value.getType());
  if (matchPattern(value, m_Constant()) || !type.hasStaticShape() ||
      type.getNumElements() > maxElements)
    return value;
  std::optional<Tensor> tensor = tryEvaluateConstant(value);
  return tensor ? createConstant(builder, builder.getLoc(), *tensor) : value;
}

Value transforms::createIndex(LocBuilder &builder, int64_t value) {
  return arith::ConstantIndexOp::create(builder, value);
}

Value transforms::createRank0(LocBuilder &builder, TypedAttr element) {
  auto type = RankedTensorType::get({}, element.getType());
  return arith::ConstantOp::create(builder,
                                   DenseElementsAttr::get(type, element));
}

Value transforms::extractScalar(LocBuilder &builder, Value tensor) {
  return builder.createOrFold<tensor::ExtractOp>(
      foldIfSmallConstant(builder, tensor), ValueRange());
}

Value transforms::findSizeSource(Value tensor) {
  while (auto result = dyn_cast<OpResult>(tensor)) {
    if (auto conversion = dyn_cast<QuantizationOpInterface>(result.getOwner()))
      tensor = conversion.getInput();
    else if (auto writer =
                 dyn_cast<DestinationStyleOpInterface>(result.getOwner()))
      tensor = writer.getTiedOpOperand(result)->get();
    else
      break;
  }
  return tensor;
}

OpFoldResult transforms::createSize(LocBuilder &builder, Value tensor,
                                    int64_t axis) {
  int64_t stated = getShape(tensor)[axis];
  if (ShapedType::isStatic(stated))
    return builder.getIndexAttr(stated);
  Value source = findSizeSource(tensor);
  if (auto empty = source.getDefiningOp<tensor::EmptyOp>();
      empty && empty.getType().isDynamicDim(axis))
    return empty.getDynamicSize(axis);
  return builder.createOrFold<tensor::DimOp>(source, axis);
}

Value transforms::createEmptyLike(LocBuilder &builder, Value model,
                                  Type elementType) {
  SmallVector<OpFoldResult> sizes;
  for (int64_t axis : llvm::seq(getShape(model).size()))
    sizes.push_back(createSize(builder, model, axis));
  return tensor::EmptyOp::create(
      builder, sizes, elementType,
      cast<RankedTensorType>(model.getType()).getEncoding());
}

Value transforms::createFilledLike(LocBuilder &builder, Value model,
                                   Value scalar) {
  Value empty = createEmptyLike(builder, model, scalar.getType());
  return linalg::FillOp::create(builder, scalar, empty).getResult(0);
}

Value transforms::createZerosLike(LocBuilder &builder, Value model,
                                  Type elementType) {
  return createFilledLike(
      builder, model,
      arith::ConstantOp::create(builder, builder.getZeroAttr(elementType)));
}

MappedTensor transforms::accessDirectly(Value tensor) {
  return {tensor, AffineMap::getMultiDimIdentityMap(getShape(tensor).size(),
                                                    tensor.getContext())};
}

Value transforms::createElementwise(LocBuilder &builder,
                                    ArrayRef<MappedTensor> inputs, Value empty,
                                    function_ref<Value(ValueRange)> body) {
  SmallVector<Value> tensors;
  SmallVector<AffineMap> maps;
  for (const MappedTensor &input : inputs) {
    tensors.push_back(input.tensor);
    maps.push_back(input.map);
  }
  maps.push_back(accessDirectly(empty).map);
  SmallVector<utils::IteratorType> iterators(getShape(empty).size(),
                                             utils::IteratorType::parallel);
  auto generic = linalg::GenericOp::create(
      builder, empty.getType(), tensors, empty, maps, iterators,
      [&](OpBuilder &, Location, ValueRange elements) {
        linalg::YieldOp::create(builder, body(elements.drop_back()));
      });
  return generic.getResult(0);
}

SmallVector<Value> transforms::createLoopIndices(LocBuilder &builder,
                                                 unsigned count) {
  SmallVector<Value> indices;
  for (unsigned loop : llvm::seq(count))
    indices.push_back(linalg::IndexOp::create(builder, loop));
  return indices;
}

Value transforms::createFromIndices(
    LocBuilder &builder, Value empty,
    function_ref<Value(SmallVector<Value>)> body) {
  return createElementwise(builder, {}, empty, [&](ValueRange) {
    return body(createLoopIndices(builder, getShape(empty).size()));
  });
}

Value transforms::castFloats(LocBuilder &builder, Value tensor, Type type) {
  if (getElementTypeOrSelf(tensor) == type)
    return tensor;
  return createElementwise(builder, accessDirectly(tensor),
                           createEmptyLike(builder, tensor, type),
                           [&](ValueRange element) {
                             return scalar::createFloatCast(
                                 builder, builder.getLoc(), element[0], type);
                           });
}
