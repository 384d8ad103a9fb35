//===- Pack.cpp - Lowers qdq.pack and qdq.unpack --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/QDQToLinalg/Lowering.h"
#include "Dialect/QDQ/IR/Reshape.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::lowering;

static Value flatten(OpBuilder &builder, Location loc, Value tensor) {
  RankedTensorType type = getType(tensor);
  if (type.getRank() == 0)
    return createReshape(builder, loc, tensor, 1);
  if (type.getRank() == 1)
    return tensor;
  ReassociationIndices all = llvm::to_vector<2>(llvm::seq(type.getRank()));
  return tensor::CollapseShapeOp::create(builder, loc, tensor, all);
}

/// Checks that `bytes` is the number of bytes that `count` elements take.
static void assertByteCount(OpBuilder &builder, Operation *op,
                            OpFoldResult bytes, OpFoldResult count,
                            int64_t perByte) {
  if (getConstantIntValue(bytes) && getConstantIntValue(count))
    return;
  Location loc = op->getLoc();
  Value expected = createCeilDiv(
      builder, loc, getValueOrCreateConstantIndexOp(builder, loc, count),
      perByte);
  Value holds = arith::CmpIOp::create(
      builder, loc, arith::CmpIPredicate::eq,
      getValueOrCreateConstantIndexOp(builder, loc, bytes), expected);
  createAssert(builder, op, holds,
               "expected a byte for every " + Twine(perByte) + " elements",
               "byte-count");
}

static Value bitcastTo(OpBuilder &builder, Location loc, Value value,
                       Type type) {
  return builder.createOrFold<arith::BitcastOp>(loc, type, value);
}

LogicalResult lowering::lowerPack(PackOp op, PatternRewriter &rewriter) {
  Location loc = op.getLoc();
  unsigned width = op.getInput().getType().getElementTypeBitWidth();
  int64_t perByte = 8 / width;
  Value elements = flatten(rewriter, loc, op.getInput());
  Value count = createSize(rewriter, loc, {"input", elements, 0});
  if (op.getType().hasStaticShape())
    assertByteCount(rewriter, op,
                    rewriter.getIndexAttr(op.getType().getDimSize(0)), count,
                    perByte);

  Value byteCount = createCeilDiv(rewriter, loc, count, perByte);
  Value slots = rewriter.createOrFold<arith::MulIOp>(
      loc, byteCount, arith::ConstantIndexOp::create(rewriter, loc, perByte));
  Value spare = rewriter.createOrFold<arith::SubIOp>(loc, slots, count);
  elements = padEnd(rewriter, loc, elements, 0, getAsOpFoldResult(spare));

  AffineExpr byte = rewriter.getAffineDimExpr(0);
  SmallVector<MappedTensor> inputs;
  for (int64_t slot : llvm::seq(perByte))
    inputs.push_back({elements, AffineMap::get(1, 0, byte * perByte + slot)});
  Type i8 = rewriter.getI8Type();
  MappedTensor output = {tensor::EmptyOp::create(
                             rewriter, loc, {getAsOpFoldResult(byteCount)}, i8),
                         AffineMap::get(1, 0, byte)};
  auto body = [&](OpBuilder &inner,
                  ValueRange fields) -> SmallVector<Value, 2> {
    Value result;
    for (auto [slot, field] : llvm::enumerate(fields.drop_back())) {
      Value bits = arith::ExtUIOp::create(
          inner, loc, i8,
          bitcastTo(inner, loc, field, inner.getIntegerType(width)));
      if (slot > 0) {
        Value shift =
            arith::ConstantIntOp::create(inner, loc, i8, slot * width);
        bits = arith::ShLIOp::create(inner, loc, bits, shift);
        bits = arith::OrIOp::create(inner, loc, result, bits);
      }
      result = bits;
    }
    return {result};
  };
  Value bytes = createGeneric(rewriter, loc, inputs, output, body)[0];
  rewriter.replaceOp(op, castTo(rewriter, loc, bytes, op.getType()));
  return success();
}

/// The element of `type` at the index `slot` of `byte`.
static Value createField(OpBuilder &builder, Location loc, Value byte,
                         Value slot, Type type) {
  Type i8 = builder.getI8Type();
  unsigned width = type.getIntOrFloatBitWidth();
  Value shift = arith::IndexCastOp::create(builder, loc, i8, slot);
  shift = arith::MulIOp::create(
      builder, loc, shift,
      arith::ConstantIntOp::create(builder, loc, i8, width));
  Value bits = arith::TruncIOp::create(
      builder, loc, builder.getIntegerType(width),
      arith::ShRUIOp::create(builder, loc, byte, shift));
  return bitcastTo(builder, loc, bits, type);
}

/// Gives each byte a row of elements, which keeps all indexing in the maps.
static Value unpackStatic(OpBuilder &builder, UnpackOp op, int64_t perByte) {
  Location loc = op.getLoc();
  Type type = op.getType().getElementType();
  int64_t count = op.getType().getNumElements();
  MappedTensor output = {
      tensor::EmptyOp::create(builder, loc,
                              {llvm::divideCeilSigned(count, perByte), perByte},
                              type),
      builder.getMultiDimIdentityMap(2)};
  auto body = [&](OpBuilder &inner, ValueRange bytes) -> SmallVector<Value, 2> {
    return {createField(inner, loc, bytes[0],
                        linalg::IndexOp::create(inner, loc, 1), type)};
  };
  Value rows = createGeneric(
      builder, loc, MappedTensor{op.getInput(), output.map.dropResult(1)},
      output, body)[0];
  Value elements = takeFront(builder, loc, flatten(builder, loc, rows), 0,
                             builder.getIndexAttr(count));
  return createReshape(builder, loc, elements, op.getType().getShape());
}

/// Looks each element's byte up, because upstream cannot lower the expansion of
/// one dimension into several dynamic ones.
static Value unpackDynamic(OpBuilder &builder, UnpackOp op, int64_t perByte,
                           ArrayRef<Value> sizes) {
  Location loc = op.getLoc();
  MappedTensor output = {
      tensor::EmptyOp::create(builder, loc, op.getType(), op.getSizes()),
      builder.getMultiDimIdentityMap(sizes.size())};
  auto body = [&](OpBuilder &inner, ValueRange) -> SmallVector<Value, 2> {
    Value position = linalg::IndexOp::create(inner, loc, 0);
    for (size_t dim = 1; dim < sizes.size(); ++dim) {
      position = arith::MulIOp::create(inner, loc, position, sizes[dim]);
      position = arith::AddIOp::create(
          inner, loc, position, linalg::IndexOp::create(inner, loc, dim));
    }
    Value slots = arith::ConstantIndexOp::create(inner, loc, perByte);
    Value index = arith::DivUIOp::create(inner, loc, position, slots);
    Value byte = tensor::ExtractOp::create(inner, loc, op.getInput(), index);
    return {createField(inner, loc, byte,
                        arith::RemUIOp::create(inner, loc, position, slots),
                        op.getType().getElementType())};
  };
  return createGeneric(builder, loc, {}, output, body)[0];
}

LogicalResult lowering::lowerUnpack(UnpackOp op, PatternRewriter &rewriter) {
  Location loc = op.getLoc();
  RankedTensorType type = op.getType();
  int64_t perByte = 8 / type.getElementTypeBitWidth();
  OpFoldResult bytes = tensor::getMixedSize(rewriter, loc, op.getInput(), 0);
  if (type.hasStaticShape()) {
    assertByteCount(rewriter, op, bytes,
                    rewriter.getIndexAttr(type.getNumElements()), perByte);
    rewriter.replaceOp(op, unpackStatic(rewriter, op, perByte));
    return success();
  }
  SmallVector<Value> sizes = getValueOrCreateConstantIndexOp(
      rewriter, loc, getMixedValues(type.getShape(), op.getSizes(), rewriter));
  assertByteCount(rewriter, op, bytes,
                  arith::createProduct(rewriter, loc, sizes), perByte);
  rewriter.replaceOp(op, unpackDynamic(rewriter, op, perByte, sizes));
  return success();
}
