//===- Quantize.cpp - Lowers quantize, dequantize and their parameters ----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/QDQToLinalg/Lowering.h"
#include "QDQ/Dialect/QDQ/Scalars.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::lowering;

/// A new tensor of the shape of `like`, indexed by all loops in order.
static MappedTensor createOutput(OpBuilder &builder, Location loc, Value like,
                                 Type elementType) {
  return {tensor::EmptyOp::create(builder, loc,
                                  tensor::getMixedSizes(builder, loc, like),
                                  elementType),
          builder.getMultiDimIdentityMap(getType(like).getRank())};
}

static MappedTensor createOutput(OpBuilder &builder, QuantizationOpInterface op,
                                 Value like) {
  return createOutput(builder, op.getLoc(), like,
                      getElementTypeOrSelf(op->getResult(0)));
}

/// Converts `input`, whose indices `parameterMap` takes to the parameters'.
static Value convertElements(OpBuilder &builder, QuantizationOpInterface op,
                             Value input, AffineMap parameterMap,
                             MappedTensor output) {
  Parameters parameters = op.getParameters();
  SmallVector<MappedTensor> inputs = {{input, output.map},
                                      {parameters.scale, parameterMap}};
  if (parameters.zeroPoint)
    inputs.push_back({parameters.zeroPoint, parameterMap});
  return createGeneric(
      builder, op.getLoc(), inputs, output,
      [&](OpBuilder &inner, ValueRange elements) -> SmallVector<Value, 2> {
        return {scalar::createConversion(inner, op, elements[0], elements[1],
                                         parameters.zeroPoint ? elements[2]
                                                              : Value())};
      })[0];
}

/// Splits a static axis into blocks and their elements, so that the parameters
/// are indexed by plain loops.
static Value convertStaticBlocks(OpBuilder &builder, QuantizationOpInterface op,
                                 int64_t axis, int64_t blockSize) {
  Location loc = op.getLoc();
  RankedTensorType type = op.getInput().getType();
  int64_t size = type.getDimSize(axis);
  blockSize = std::min(blockSize, size);
  if (blockSize <= 1)
    return convertElements(builder, op, op.getInput(),
                           builder.getMultiDimIdentityMap(type.getRank()),
                           createOutput(builder, op, op.getInput()));

  int64_t blocks = llvm::divideCeil(size, blockSize);
  SmallVector<int64_t> shape(type.getShape());
  shape[axis] = blockSize;
  shape.insert(shape.begin() + axis, blocks);
  SmallVector<ReassociationIndices> groups;
  for (int64_t dim : llvm::seq(type.getRank()))
    groups.push_back({dim + (dim > axis)});
  groups[axis].push_back(axis + 1);

  Value value = padEnd(builder, loc, op.getInput(), axis,
                       builder.getIndexAttr(blocks * blockSize - size));
  value = tensor::ExpandShapeOp::create(builder, loc, type.clone(shape), value,
                                        groups);
  value = convertElements(
      builder, op, value,
      builder.getMultiDimIdentityMap(shape.size()).dropResult(axis + 1),
      createOutput(builder, op, value));
  value = tensor::CollapseShapeOp::create(builder, loc, value, groups);
  return takeFront(builder, loc, value, axis, builder.getIndexAttr(size));
}

/// Looks each element's parameters up.
static Value convertBlocks(OpBuilder &builder, QuantizationOpInterface op,
                           MappedTensor output) {
  Location loc = op.getLoc();
  Parameters parameters = op.getParameters();
  auto body = [&](OpBuilder &inner,
                  ValueRange elements) -> SmallVector<Value, 2> {
    SmallVector<Value> indices;
    for (unsigned loop : llvm::seq(output.map.getNumDims()))
      indices.push_back(linalg::IndexOp::create(inner, loc, loop));
    Value &block = indices[*parameters.axis];
    block = arith::DivUIOp::create(
        inner, loc, block,
        arith::ConstantIndexOp::create(inner, loc, *parameters.blockSize));
    Value scale =
        tensor::ExtractOp::create(inner, loc, parameters.scale, indices);
    Value zeroPoint;
    if (parameters.zeroPoint)
      zeroPoint =
          tensor::ExtractOp::create(inner, loc, parameters.zeroPoint, indices);
    return {scalar::createConversion(inner, op, elements[0], scale, zeroPoint)};
  };
  return createGeneric(builder, loc, MappedTensor{op.getInput(), output.map},
                       output, body)[0];
}

static Value convertInto(OpBuilder &builder, QuantizationOpInterface op,
                         MappedTensor output) {
  Parameters parameters = op.getParameters();
  if (parameters.isBlocked())
    return convertBlocks(builder, op, output);
  return convertElements(builder, op, op.getInput(),
                         output.map.getSliceMap(parameters.axis.value_or(0),
                                                parameters.isPerAxis()),
                         output);
}

static Value convert(OpBuilder &builder, QuantizationOpInterface op) {
  Parameters parameters = op.getParameters();
  // A dynamic axis would have to be padded and copied whether or not its last
  // block is short.
  if (!parameters.isBlocked() ||
      op.getInput().getType().isDynamicDim(*parameters.axis))
    return convertInto(builder, op, createOutput(builder, op, op.getInput()));
  return convertStaticBlocks(builder, op, *parameters.axis,
                             *parameters.blockSize);
}

Value lowering::writeQuantization(OpBuilder &builder,
                                  QuantizationOpInterface op,
                                  Value destination) {
  assertSizes(builder, op, getSizeRules(op));
  assertSizes(builder, op, getDestinationRules(op.getInput(), destination));
  return convertInto(builder, op,
                     {destination, builder.getMultiDimIdentityMap(
                                       getType(destination).getRank())});
}

LogicalResult lowering::lowerQuantization(QuantizationOpInterface op,
                                          PatternRewriter &rewriter) {
  assertSizes(rewriter, op, getSizeRules(op));
  rewriter.replaceOp(op, castTo(rewriter, op.getLoc(), convert(rewriter, op),
                                op->getResult(0).getType()));
  return success();
}

ResultRange lowering::widenRanges(OpBuilder &builder, Location loc, Value input,
                                  Value low, Value high, AffineMap map) {
  return createGeneric(
      builder, loc,
      MappedTensor{input, builder.getMultiDimIdentityMap(map.getNumDims())},
      {{low, map}, {high, map}}, [&](OpBuilder &inner, ValueRange elements) {
        return scalar::createRangeUpdate(inner, loc, elements[0], elements[1],
                                         elements[2]);
      });
}

ResultRange lowering::chooseForRange(OpBuilder &builder, ChooseParametersOp op,
                                     Value low, Value high) {
  Location loc = op.getLoc();
  MappedTensor scale = createOutput(builder, loc, low, builder.getF32Type());
  MappedTensor zeroPoint =
      createOutput(builder, loc, low, getElementTypeOrSelf(op.getZeroPoint()));
  return createGeneric(
      builder, loc, {{low, scale.map}, {high, scale.map}}, {scale, zeroPoint},
      [&](OpBuilder &inner, ValueRange elements) {
        return scalar::createParameters(inner, op, elements[0], elements[1]);
      });
}

LogicalResult lowering::lowerChooseParameters(ChooseParametersOp op,
                                              PatternRewriter &rewriter) {
  Location loc = op.getLoc();
  Value zero = createZeros(rewriter, loc, {}, rewriter.getF32Type());
  ResultRange range = widenRanges(
      rewriter, loc, op.getInput(), zero, zero,
      AffineMap::get(op.getInput().getType().getRank(), 0, op.getContext()));
  rewriter.replaceOp(op, chooseForRange(rewriter, op, range[0], range[1]));
  return success();
}
