//===- Cache.cpp - Tiles the update of a cache ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The loops run over the rows, so the work follows them and not the capacity.
// Where a row goes is data, so each tile has all of the cache's axis, and the
// loop along it is a reduction: its tiles must run one after another.

#include "Conversion/QDQToLinalg/Lowering.h"
#include "Interfaces/Tiling/Tiler.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::interfaces;

namespace {
class CacheTiler final : public Tiler {
public:
  explicit CacheTiler(Operation *op)
      : Tiler(op), update(cast<UpdateCacheOp>(op)), axis(update.getAxis()) {}

  SmallVector<utils::IteratorType> getIterators() override {
    SmallVector<utils::IteratorType> iterators = Tiler::getIterators();
    iterators[axis] = utils::IteratorType::reduction;
    return iterators;
  }
  Tile getLoops(TileBuilder &builder) override {
    return builder.getWhole(update.getRows());
  }
  FailureOr<TilingResult> build(TileBuilder &builder,
                                const Tile &loops) override;
  Tile getResultTile(TileBuilder &builder, const Tile &loops) override {
    return withAxisOf(builder, update.getCache(), loops);
  }
  bool canProduce(const Tile &result) override {
    return result.covers(update, axis);
  }
  Tile getProducer(TileBuilder &builder, const Tile &result) override {
    return withAxisOf(builder, update.getRows(), result);
  }
  bool canConsume(unsigned operand, const Tile &part) override {
    return isStarts(operand) || part.covers(op->getOperand(operand), axis);
  }
  void setConsumer(TileBuilder &builder, unsigned operand, const Tile &part,
                   Tile &loops) override {
    if (isStarts(operand))
      loops.set(0, part.offsets[0], part.sizes[0]);
    else
      loops = withAxisOf(builder, update.getRows(), part);
  }

private:
  bool isStarts(unsigned operand) {
    return operand == update.getStartsMutable().getOperandNumber();
  }
  Tile withAxisOf(TileBuilder &builder, Value tensor, Tile tile) {
    tile.set(axis, builder.getIndexAttr(0),
             tensor::getMixedSize(builder, op->getLoc(), tensor, axis));
    return tile;
  }
  Value advance(TileBuilder &builder, Value starts, OpFoldResult offset);

  UpdateCacheOp update;
  int64_t axis;
};
} // namespace

/// The positions of row `offset`. Each start is first clamped or wrapped for
/// all the rows, which a tile no longer sees.
Value CacheTiler::advance(TileBuilder &builder, Value starts,
                          OpFoldResult offset) {
  Location loc = op->getLoc();
  Value capacity =
      lowering::createSize(builder, loc, {"", update.getCache(), axis});
  Value count =
      lowering::createSize(builder, loc, {"", update.getRows(), axis});
  Value row = getValueOrCreateConstantIndexOp(builder, loc, offset);
  Type i64 = builder.getI64Type();
  MappedTensor positions = {
      tensor::EmptyOp::create(builder,
                              tensor::getMixedSizes(builder, loc, starts), i64),
      builder.getMultiDimIdentityMap(1)};
  auto body = [&](OpBuilder &inner, ValueRange start) -> SmallVector<Value, 2> {
    Value first =
        lowering::createFirstPosition(inner, update, start[0], capacity, count);
    return {arith::IndexCastOp::create(
        inner, loc, i64, arith::AddIOp::create(inner, loc, first, row))};
  };
  return lowering::createGeneric(
      builder, loc, MappedTensor{starts, positions.map}, positions, body)[0];
}

FailureOr<TilingResult> CacheTiler::build(TileBuilder &builder,
                                          const Tile &loops) {
  bool hasAllRows = loops.covers(update.getRows(), axis);
  // With no rows there would be no tile to clear it.
  if (!hasAllRows && update.getClearsTail())
    return op->emitOpError(
        "cannot be tiled along its axis, since it clears the tail");
  Value cache = builder.slice(update.getCache(), getResultTile(builder, loops));
  Value rows = builder.slice(update.getRows(), loops);
  Value starts =
      builder.slice(update.getStarts(), {loops.offsets[0], loops.sizes[0]});
  if (!hasAllRows)
    starts = advance(builder, starts, loops.offsets[axis]);
  return builder.finish(
      clone(builder, op, cache.getType(), {cache, rows, starts}));
}

void interfaces::attachCacheTiling(MLIRContext &context) {
  attachTiler<CacheTiler, UpdateCacheOp>(context);
}
