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

/// Converts `input`, whose indices `parameterMap` takes to the parameters'.
static Value convertElements(OpBuilder &builder, QuantizationOpInterface op,
                             Value input, AffineMap parameterMap) {
  Parameters parameters = op.getParameters();
  MappedTensor output = createOutput(builder, op.getLoc(), input,
                                     getElementTypeOrSelf(op->getResult(0)));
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
                           builder.getMultiDimIdentityMap(type.getRank()));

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
      builder.getMultiDimIdentityMap(shape.size()).dropResult(axis + 1));
  value = tensor::CollapseShapeOp::create(builder, loc, value, groups);
  return takeFront(builder, loc, value, axis, builder.getIndexAttr(size));
}

/// Looks each element's parameters up. A dynamic axis would have to be padded
/// and copied whether or not its last block is short.
static Value convertDynamicBlocks(OpBuilder &builder,
                                  QuantizationOpInterface op) {
  Location loc = op.getLoc();
  Parameters parameters = op.getParameters();
  MappedTensor output = createOutput(builder, loc, op.getInput(),
                                     getElementTypeOrSelf(op->getResult(0)));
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

static Value convert(OpBuilder &builder, QuantizationOpInterface op) {
  Parameters parameters = op.getParameters();
  RankedTensorType type = op.getInput().getType();
  if (!parameters.isBlocked()) {
    SmallVector<AffineExpr> axes;
    if (parameters.axis)
      axes.push_back(builder.getAffineDimExpr(*parameters.axis));
    return convertElements(
        builder, op, op.getInput(),
        AffineMap::get(type.getRank(), 0, axes, builder.getContext()));
  }
  if (type.isDynamicDim(*parameters.axis))
    return convertDynamicBlocks(builder, op);
  return convertStaticBlocks(builder, op, *parameters.axis,
                             *parameters.blockSize);
}

LogicalResult lowering::lowerQuantization(QuantizationOpInterface op,
                                          PatternRewriter &rewriter) {
  assertSizes(rewriter, op, getSizeRules(op));
  rewriter.replaceOp(op, castTo(rewriter, op.getLoc(), convert(rewriter, op),
                                op->getResult(0).getType()));
  return success();
}

LogicalResult lowering::lowerChooseParameters(ChooseParametersOp op,
                                              PatternRewriter &rewriter) {
  Location loc = op.getLoc();
  int64_t rank = op.getInput().getType().getRank();
  MappedTensor zero = {createZeros(rewriter, loc, {}, rewriter.getF32Type()),
                       AffineMap::get(rank, 0, rewriter.getContext())};
  ResultRange range = createGeneric(
      rewriter, loc,
      MappedTensor{op.getInput(), rewriter.getMultiDimIdentityMap(rank)},
      {zero, zero}, [&](OpBuilder &inner, ValueRange elements) {
        return scalar::createRangeUpdate(inner, loc, elements[0], elements[1],
                                         elements[2]);
      });

  MappedTensor scale =
      createOutput(rewriter, loc, range[0], rewriter.getF32Type());
  MappedTensor zeroPoint = createOutput(
      rewriter, loc, range[0], getElementTypeOrSelf(op.getZeroPoint()));
  rewriter.replaceOp(
      op, createGeneric(
              rewriter, loc, {{range[0], scale.map}, {range[1], scale.map}},
              {scale, zeroPoint}, [&](OpBuilder &inner, ValueRange elements) {
                return scalar::createParameters(inner, op, elements[0],
                                                elements[1]);
              }));
  return success();
}
