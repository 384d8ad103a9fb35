//===- Quantization.cpp - Tiles quantize and dequantize -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/QDQToLinalg/Lowering.h"
#include "Interfaces/Tiling/Tiler.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <numeric>

using namespace mlir;
using namespace qdq;
using namespace qdq::interfaces;

namespace {
class QuantizationTiler final : public Tiler {
public:
  explicit QuantizationTiler(Operation *op)
      : Tiler(op), parameters(getParameters(op)),
        axis(parameters.axis.value_or(0)) {}

  FailureOr<TilingResult> build(TileBuilder &builder,
                                const Tile &loops) override;
  bool canConsume(unsigned, const Tile &) override { return true; }
  void setConsumer(TileBuilder &builder, unsigned operand, const Tile &part,
                   Tile &loops) override;

private:
  int64_t chooseBlockSize(const Tile &loops);
  Value takeBlocks(TileBuilder &builder, Value parameter, const Tile &loops,
                   int64_t tileBlockSize);

  Parameters parameters;
  int64_t axis;
};
} // namespace

/// A tile's blocks start where the tile does. So it keeps the op's block size
/// if it starts at a block, or lies within one. Otherwise it needs smaller
/// blocks: tiles of 24 in blocks of 32 get blocks of 8.
int64_t QuantizationTiler::chooseBlockSize(const Tile &loops) {
  int64_t blockSize = *parameters.blockSize;
  int64_t common = std::gcd(getDivisor(loops.offsets[axis]), blockSize);
  int64_t length = getType(op->getOperand(0)).getDimSize(axis);
  bool isOneBlock = ShapedType::isStatic(length) && length <= blockSize;
  return isOneBlock || isAtMost(loops.sizes[axis], common) ? blockSize : common;
}

/// The scale or the zero point of each of the tile's blocks.
Value QuantizationTiler::takeBlocks(TileBuilder &builder, Value parameter,
                                    const Tile &loops, int64_t tileBlockSize) {
  int64_t blockSize = *parameters.blockSize;
  AffineExpr s0 = builder.s0, s1 = builder.s1;
  OpFoldResult offset = loops.offsets[axis], size = loops.sizes[axis];
  Tile blocks = loops;
  blocks.set(axis, builder.apply(s0.floorDiv(blockSize), offset),
             builder.apply(s0.ceilDiv(tileBlockSize), size));
  if (tileBlockSize == blockSize)
    return builder.slice(parameter, blocks);

  MappedTensor repeated = {
      tensor::EmptyOp::create(builder, blocks.sizes,
                              getType(parameter).getElementType()),
      builder.getMultiDimIdentityMap(blocks.sizes.size())};
  OpFoldResult skipped = builder.apply(s0 % blockSize, offset);
  blocks.sizes[axis] =
      builder.apply((s0 + s1).ceilDiv(blockSize), {skipped, size});
  Value touched = builder.slice(parameter, blocks);
  auto body = [&](OpBuilder &outer, ValueRange) -> SmallVector<Value, 2> {
    TileBuilder inner(outer, op);
    SmallVector<Value> at;
    for (size_t dim : llvm::seq(blocks.sizes.size()))
      at.push_back(linalg::IndexOp::create(inner, dim));
    at[axis] = getValueOrCreateConstantIndexOp(
        inner, op->getLoc(),
        inner.apply((s0 + s1 * tileBlockSize).floorDiv(blockSize),
                    {skipped, at[axis]}));
    return {tensor::ExtractOp::create(inner, touched, at)};
  };
  return lowering::createGeneric(builder, op->getLoc(), {}, repeated, body)[0];
}

FailureOr<TilingResult> QuantizationTiler::build(TileBuilder &builder,
                                                 const Tile &loops) {
  int64_t blockSize = parameters.isBlocked() ? chooseBlockSize(loops) : 0;
  auto take = [&](Value parameter) {
    if (parameters.isBlocked())
      return takeBlocks(builder, parameter, loops, blockSize);
    if (parameters.isPerAxis())
      return builder.slice(parameter, {loops.offsets[axis], loops.sizes[axis]});
    return parameter;
  };
  SmallVector<Value> inputs = {builder.slice(op->getOperand(0), loops),
                               take(parameters.scale)};
  if (parameters.zeroPoint)
    inputs.push_back(take(parameters.zeroPoint));
  TilingResult tiled = builder.finishLike(std::move(inputs), loops);
  if (parameters.isBlocked())
    tiled.tiledOps[0]->setAttr("block_size",
                               builder.getI64IntegerAttr(blockSize));
  return tiled;
}

void QuantizationTiler::setConsumer(TileBuilder &builder, unsigned operand,
                                    const Tile &part, Tile &loops) {
  bool isParameter = operand == 1 || (operand == 2 && parameters.zeroPoint);
  if (isParameter && !parameters.isBlocked()) {
    if (parameters.isPerAxis())
      loops.set(axis, part.offsets[0], part.sizes[0]);
    return;
  }
  loops = part;
  if (!isParameter)
    return;
  // The last block may be short.
  AffineExpr elements = builder.s0 * *parameters.blockSize;
  OpFoldResult offset = builder.apply(elements, part.offsets[axis]);
  OpFoldResult left = builder.apply(builder.s0 - builder.s1,
                                    {getLoops(builder).sizes[axis], offset});
  loops.set(axis, offset,
            builder.min(builder.apply(elements, part.sizes[axis]), left));
}

void interfaces::attachQuantizationTiling(MLIRContext &context) {
  attachTiler<QuantizationTiler, QuantizeOp, DequantizeOp, QuantizeIntoOp,
              DequantizeIntoOp>(context);
}
