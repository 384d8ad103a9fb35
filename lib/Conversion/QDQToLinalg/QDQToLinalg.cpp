//===- QDQToLinalg.cpp - Lowers the qdq dialect ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Conversion/QDQToLinalg/QDQToLinalg.h"

#include "Conversion/QDQToLinalg/Lowering.h"
#include "QDQ/Dialect/QDQ/Scalars.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

namespace qdq {
#define GEN_PASS_DEF_CONVERTQDQTOLINALGPASS
#include "QDQ/Conversion/QDQToLinalg/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;
using namespace qdq::lowering;

//===----------------------------------------------------------------------===//
// Building blocks
//===----------------------------------------------------------------------===//

ResultRange lowering::createGeneric(OpBuilder &builder, Location loc,
                                    ArrayRef<Access> inputs,
                                    ArrayRef<Access> outputs,
                                    BodyBuilder body) {
  SmallVector<Value> tensors;
  SmallVector<AffineMap> maps;
  for (const Access &access : llvm::concat<const Access>(inputs, outputs)) {
    tensors.push_back(access.tensor);
    maps.push_back(access.map);
  }
  maps = compressUnusedDims(maps);
  AffineMap outputMap = maps[inputs.size()];
  SmallVector<utils::IteratorType> iterators;
  for (unsigned loop : llvm::seq(outputMap.getNumDims()))
    iterators.push_back(outputMap.isFunctionOfDim(loop)
                            ? utils::IteratorType::parallel
                            : utils::IteratorType::reduction);

  ValueRange inits = ValueRange(tensors).take_back(outputs.size());
  return linalg::GenericOp::create(
             builder, loc, TypeRange(inits),
             ValueRange(tensors).take_front(inputs.size()), inits, maps,
             iterators,
             [&](OpBuilder &inner, Location, ValueRange elements) {
               linalg::YieldOp::create(inner, loc, body(inner, elements));
             })
      .getResults();
}

static Value createZero(OpBuilder &builder, Location loc, Type type) {
  return arith::ConstantOp::create(builder, loc, builder.getZeroAttr(type));
}

Value lowering::createZeros(OpBuilder &builder, Location loc,
                            ArrayRef<OpFoldResult> sizes, Type elementType) {
  Value zero = createZero(builder, loc, elementType);
  Value empty = tensor::EmptyOp::create(builder, loc, sizes, elementType);
  return linalg::FillOp::create(builder, loc, zero, empty).getResult(0);
}

Value lowering::createSize(OpBuilder &builder, Location loc,
                           const Dimension &dimension) {
  return getValueOrCreateConstantIndexOp(
      builder, loc,
      tensor::getMixedSize(builder, loc, dimension.tensor, dimension.index));
}

void lowering::createAssert(OpBuilder &builder, Operation *op, Value condition,
                            const Twine &expectation, StringRef label) {
  std::string message;
  llvm::raw_string_ostream os(message);
  os << op->getLoc() << ": error: '" << op->getName() << "' op " << expectation
     << " [" << label << "]";
  cf::AssertOp::create(builder, op->getLoc(), condition, message);
}

Value lowering::createCeilDiv(OpBuilder &builder, Location loc, Value size,
                              int64_t divisor) {
  if (divisor == 1)
    return size;
  // Unlike ceildivui, these lower with no expansion pass. Neither term reaches
  // 2^63, so the sum does not wrap.
  Value padded = builder.createOrFold<arith::AddIOp>(
      loc, size, arith::ConstantIndexOp::create(builder, loc, divisor - 1));
  return builder.createOrFold<arith::DivUIOp>(
      loc, padded, arith::ConstantIndexOp::create(builder, loc, divisor));
}

void lowering::assertSizes(OpBuilder &builder, Operation *op,
                           ArrayRef<SizeRule> rules) {
  Location loc = op->getLoc();
  for (const SizeRule &rule : rules) {
    if (rule.isStatic())
      continue;
    Value expected = createCeilDiv(
        builder, loc, createSize(builder, loc, rule.reference), rule.blockSize);
    Value holds =
        arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::eq,
                              createSize(builder, loc, rule.found), expected);
    createAssert(builder, op, holds, rule.str(), rule.label);
  }
}

/// A new tensor of the shape of `like`, indexed by all loops in order.
static Access createOutput(OpBuilder &builder, Location loc, Value like,
                           Type elementType) {
  return {tensor::EmptyOp::create(builder, loc,
                                  tensor::getMixedSizes(builder, loc, like),
                                  elementType),
          builder.getMultiDimIdentityMap(getType(like).getRank())};
}

Value lowering::padEnd(OpBuilder &builder, Location loc, Value tensor,
                       int64_t axis, OpFoldResult count) {
  if (isZeroInteger(count))
    return tensor;
  SmallVector<OpFoldResult> low(getType(tensor).getRank(),
                                builder.getIndexAttr(0));
  SmallVector<OpFoldResult> high = low;
  high[axis] = count;
  return tensor::PadOp::create(
      builder, loc, Type(), tensor, low, high,
      createZero(builder, loc, getType(tensor).getElementType()));
}

Value lowering::takeFront(OpBuilder &builder, Location loc, Value tensor,
                          int64_t axis, OpFoldResult size) {
  if (isConstantIntValue(size, getType(tensor).getDimSize(axis)))
    return tensor;
  SmallVector<OpFoldResult> sizes = tensor::getMixedSizes(builder, loc, tensor);
  sizes[axis] = size;
  // No offset is within an empty tensor, not even that of an empty slice.
  if (llvm::is_contained(getType(tensor).getShape(), 0))
    return tensor::EmptyOp::create(builder, loc, sizes,
                                   getType(tensor).getElementType());
  SmallVector<OpFoldResult> zeros(sizes.size(), builder.getIndexAttr(0));
  SmallVector<OpFoldResult> ones(sizes.size(), builder.getIndexAttr(1));
  return tensor::ExtractSliceOp::create(builder, loc, tensor, zeros, sizes,
                                        ones);
}

Value lowering::castTo(OpBuilder &builder, Location loc, Value tensor,
                       Type type) {
  if (tensor.getType() == type)
    return tensor;
  return tensor::CastOp::create(builder, loc, type, tensor);
}

//===----------------------------------------------------------------------===//
// Quantize and dequantize
//===----------------------------------------------------------------------===//

/// Converts `input`, whose indices `parameterMap` takes to the parameters'.
static Value convertElements(OpBuilder &builder, QuantizationOpInterface op,
                             Value input, AffineMap parameterMap) {
  Parameters parameters = op.getParameters();
  Access output = createOutput(builder, op.getLoc(), input,
                               getElementTypeOrSelf(op->getResult(0)));
  SmallVector<Access> inputs = {{input, output.map},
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
  Access output = createOutput(builder, loc, op.getInput(),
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
  return createGeneric(builder, loc, Access{op.getInput(), output.map}, output,
                       body)[0];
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

template <typename Op>
static LogicalResult lowerQuantization(Op op, PatternRewriter &rewriter) {
  assertSizes(rewriter, op, getSizeRules(op));
  rewriter.replaceOp(
      op, castTo(rewriter, op.getLoc(), convert(rewriter, op), op.getType()));
  return success();
}

static LogicalResult lowerChooseParameters(ChooseParametersOp op,
                                           PatternRewriter &rewriter) {
  Location loc = op.getLoc();
  int64_t rank = op.getInput().getType().getRank();
  Access zero = {createZeros(rewriter, loc, {}, rewriter.getF32Type()),
                 AffineMap::get(rank, 0, rewriter.getContext())};
  ResultRange range = createGeneric(
      rewriter, loc,
      Access{op.getInput(), rewriter.getMultiDimIdentityMap(rank)},
      {zero, zero}, [&](OpBuilder &inner, ValueRange elements) {
        return scalar::createRangeUpdate(inner, loc, elements[0], elements[1],
                                         elements[2]);
      });

  Access scale = createOutput(rewriter, loc, range[0], rewriter.getF32Type());
  Access zeroPoint = createOutput(rewriter, loc, range[0],
                                  getElementTypeOrSelf(op.getZeroPoint()));
  rewriter.replaceOp(
      op, createGeneric(
              rewriter, loc, {{range[0], scale.map}, {range[1], scale.map}},
              {scale, zeroPoint}, [&](OpBuilder &inner, ValueRange elements) {
                return scalar::createParameters(inner, op, elements[0],
                                                elements[1]);
              }));
  return success();
}

//===----------------------------------------------------------------------===//
// The pass
//===----------------------------------------------------------------------===//

void qdq::populateQDQToLinalgPatterns(RewritePatternSet &patterns) {
  patterns.add(lowerQuantization<QuantizeOp>);
  patterns.add(lowerQuantization<DequantizeOp>);
  patterns.add(lowerChooseParameters);
  patterns.add(lowerContract);
  patterns.add(lowerPack);
  patterns.add(lowerUnpack);
}

namespace {
struct ConvertQDQToLinalg final
    : qdq::impl::ConvertQDQToLinalgPassBase<ConvertQDQToLinalg> {
  using Base::Base;

  void runOnOperation() override {
    apply(populateQDQToLinalgPatterns);
    if (expandNarrowFloats)
      apply(populateExpandNarrowFloatsPatterns);
  }

  void apply(function_ref<void(RewritePatternSet &)> populate) {
    RewritePatternSet patterns(&getContext());
    populate(patterns);
    walkAndApplyPatterns(getOperation(), std::move(patterns));
  }
};
} // namespace
