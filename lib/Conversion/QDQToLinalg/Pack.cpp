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

/// Fills `destination`, which has `byteCount` bytes, with `count` elements.
static Value packInto(OpBuilder &builder, Location loc, Value elements,
                      Value count, Value byteCount, Value destination) {
  unsigned width = getType(elements).getElementTypeBitWidth();
  int64_t perByte = 8 / width;
  Value slots = builder.createOrFold<arith::MulIOp>(
      loc, byteCount, arith::ConstantIndexOp::create(builder, loc, perByte));
  Value spare = builder.createOrFold<arith::SubIOp>(loc, slots, count);
  elements = padEnd(builder, loc, elements, 0, getAsOpFoldResult(spare));

  AffineExpr byte = builder.getAffineDimExpr(0);
  SmallVector<MappedTensor> inputs;
  for (int64_t slot : llvm::seq(perByte))
    inputs.push_back({elements, AffineMap::get(1, 0, byte * perByte + slot)});
  Type i8 = builder.getI8Type();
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
  return createGeneric(builder, loc, inputs,
                       MappedTensor{destination, AffineMap::get(1, 0, byte)},
                       body)[0];
}

/// A null `destination` stands for a new tensor.
static Value pack(OpBuilder &builder, PackOp op, Value destination) {
  Location loc = op.getLoc();
  int64_t perByte = 8 / op.getInput().getType().getElementTypeBitWidth();
  Value elements = flatten(builder, loc, op.getInput());
  Value count = createSize(builder, loc, {"input", elements, 0});
  if (destination || op.getType().hasStaticShape())
    assertByteCount(
        builder, op,
        tensor::getMixedSize(builder, loc, destination ? destination : op, 0),
        count, perByte);
  Value byteCount = createCeilDiv(builder, loc, count, perByte);
  if (!destination)
    destination = tensor::EmptyOp::create(
        builder, loc, {getAsOpFoldResult(byteCount)}, builder.getI8Type());
  return packInto(builder, loc, elements, count, byteCount, destination);
}

Value lowering::writePack(OpBuilder &builder, PackOp op, Value destination) {
  return pack(builder, op, destination);
}

LogicalResult lowering::lowerPack(PackOp op, PatternRewriter &rewriter) {
  rewriter.replaceOp(op, castTo(rewriter, op.getLoc(),
                                pack(rewriter, op, /*destination=*/nullptr),
                                op.getType()));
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

Value lowering::unpackPart(OpBuilder &builder, Location loc, Value bytes,
                           ArrayRef<OpFoldResult> shape,
                           ArrayRef<OpFoldResult> offsets, Value destination) {
  Type type = getType(destination).getElementType();
  SmallVector<Value> sizes =
      getValueOrCreateConstantIndexOp(builder, loc, shape);
  auto body = [&](OpBuilder &inner, ValueRange) -> SmallVector<Value, 2> {
    Value position;
    for (auto [dim, size, offset] : llvm::enumerate(sizes, offsets)) {
      Value index = linalg::IndexOp::create(inner, loc, dim);
      if (!isZeroInteger(offset))
        index = arith::AddIOp::create(
            inner, loc, index,
            getValueOrCreateConstantIndexOp(inner, loc, offset));
      if (position)
        index = arith::AddIOp::create(
            inner, loc, arith::MulIOp::create(inner, loc, position, size),
            index);
      position = index;
    }
    if (!position)
      position = arith::ConstantIndexOp::create(inner, loc, 0);
    Value slots = arith::ConstantIndexOp::create(
        inner, loc, 8 / type.getIntOrFloatBitWidth());
    Value index = arith::DivUIOp::create(inner, loc, position, slots);
    Value byte = tensor::ExtractOp::create(inner, loc, bytes, index);
    return {createField(inner, loc, byte,
                        arith::RemUIOp::create(inner, loc, position, slots),
                        type)};
  };
  MappedTensor output = {destination,
                         builder.getMultiDimIdentityMap(shape.size())};
  return createGeneric(builder, loc, {}, output, body)[0];
}

static void assertByteCount(OpBuilder &builder, UnpackOp op) {
  Location loc = op.getLoc();
  RankedTensorType type = op.getType();
  OpFoldResult count;
  if (type.hasStaticShape())
    count = builder.getIndexAttr(type.getNumElements());
  else
    count = arith::createProduct(
        builder, loc,
        getValueOrCreateConstantIndexOp(
            builder, loc,
            getMixedValues(type.getShape(), op.getSizes(), builder)));
  assertByteCount(builder, op,
                  tensor::getMixedSize(builder, loc, op.getInput(), 0), count,
                  8 / type.getElementTypeBitWidth());
}

Value lowering::writeUnpack(OpBuilder &builder, UnpackOp op,
                            Value destination) {
  assertByteCount(builder, op);
  SmallVector<OpFoldResult> shape =
      getMixedValues(op.getType().getShape(), op.getSizes(), builder);
  SmallVector<OpFoldResult> zeros(shape.size(), builder.getIndexAttr(0));
  return unpackPart(builder, op.getLoc(), op.getInput(), shape, zeros,
                    destination);
}

LogicalResult lowering::lowerUnpack(UnpackOp op, PatternRewriter &rewriter) {
  RankedTensorType type = op.getType();
  // Each element's byte is looked up, because upstream cannot lower the
  // expansion of one dimension into several dynamic ones.
  if (!type.hasStaticShape()) {
    Value empty =
        tensor::EmptyOp::create(rewriter, op.getLoc(), type, op.getSizes());
    rewriter.replaceOp(op, writeUnpack(rewriter, op, empty));
    return success();
  }
  assertByteCount(rewriter, op);
  rewriter.replaceOp(
      op, unpackStatic(rewriter, op, 8 / type.getElementTypeBitWidth()));
  return success();
}
