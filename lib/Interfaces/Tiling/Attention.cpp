//===- Attention.cpp - Tiles attention ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The loops are the dimensions of the result, and every tile has all the keys.

#include "Conversion/QDQToLinalg/Lowering.h"
#include "Interfaces/AttentionAxes.h"
#include "Interfaces/Tiling/Tiler.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <numeric>

using namespace mlir;
using namespace qdq;
using namespace qdq::interfaces;

constexpr auto kBatch = size_t(Axis::Batch), kHead = size_t(Axis::Head),
               kQuery = size_t(Axis::Query);

namespace {
class AttentionTiler final : public Tiler {
public:
  explicit AttentionTiler(Operation *op)
      : Tiler(op), attention(cast<AttentionOp>(op)), axes(getAxes(attention)),
        groupSize(attention.getGroupSize()) {}

  FailureOr<TilingResult> build(TileBuilder &builder,
                                const Tile &loops) override;
  bool canProduce(const Tile &result) override {
    return canTakeHeads(result.offsets[kHead], result.sizes[kHead]);
  }
  bool canConsume(unsigned operand, const Tile &part) override;
  void setConsumer(TileBuilder &builder, unsigned operand, const Tile &part,
                   Tile &loops) override;

private:
  bool canTakeHeads(OpFoldResult offset, OpFoldResult size);
  Value take(TileBuilder &builder, OpOperand &operand, const Tile &loops);
  Value advance(TileBuilder &builder, Value starts, const Tile &loops);

  AttentionOp attention;
  SmallVector<SmallVector<Axis, 4>> axes;
  int64_t groupSize;
};
} // namespace

/// The op has a fixed number of heads, and equally many for each key head.
bool AttentionTiler::canTakeHeads(OpFoldResult offset, OpFoldResult size) {
  auto count = dyn_cast_if_present<IntegerAttr>(dyn_cast<Attribute>(size));
  if (!count || count.getInt() < 1)
    return false;
  int64_t common = std::gcd(getDivisor(offset), groupSize);
  return attention.getKey().getType().getDimSize(1) == 1 ||
         count.getInt() <= common ||
         (common == groupSize && count.getInt() % groupSize == 0);
}

Value AttentionTiler::take(TileBuilder &builder, OpOperand &operand,
                           const Tile &loops) {
  Tile part = builder.getWhole(operand.get());
  for (auto [dim, axis] : llvm::enumerate(axes[operand.getOperandNumber()]))
    if (axis == Axis::KeyHead)
      part.set(
          dim,
          builder.apply(builder.s0.floorDiv(groupSize), loops.offsets[kHead]),
          builder.apply(builder.s0.ceilDiv(groupSize), loops.sizes[kHead]));
    else if (axis != Axis::Whole)
      part.set(dim, loops.offsets[size_t(axis)], loops.sizes[size_t(axis)]);
  return builder.slice(operand.get(), part);
}

/// The positions of the tile's first queries. `starts` may be null.
Value AttentionTiler::advance(TileBuilder &builder, Value starts,
                              const Tile &loops) {
  Location loc = op->getLoc();
  Type i64 = builder.getI64Type();
  Value skipped = getValueOrCreateCastToIndexLike(
      builder, loc, i64,
      getValueOrCreateConstantIndexOp(builder, loc, loops.offsets[kQuery]));
  MappedTensor positions = {
      tensor::EmptyOp::create(builder, ArrayRef(loops.sizes[kBatch]), i64),
      builder.getMultiDimIdentityMap(1)};
  SmallVector<MappedTensor> inputs;
  if (starts)
    inputs.push_back({starts, positions.map});
  auto body = [&](OpBuilder &inner, ValueRange start) -> SmallVector<Value, 2> {
    if (!starts)
      return {skipped};
    return {arith::AddIOp::create(inner, loc, start[0], skipped)};
  };
  return lowering::createGeneric(builder, loc, inputs, positions, body)[0];
}

FailureOr<TilingResult> AttentionTiler::build(TileBuilder &builder,
                                              const Tile &loops) {
  if (!canProduce(loops))
    return op->emitOpError("expected tiles with a fixed number of heads, which "
                           "are whole groups of ")
           << groupSize << " or lie within one";
  auto slices =
      llvm::map_to_vector(op->getOpOperands(), [&](OpOperand &operand) {
        return take(builder, operand, loops);
      });
  auto tiled = clone(builder, attention, slices.back().getType(), slices);
  if (usesPositions(attention) && !isZeroInteger(loops.offsets[kQuery])) {
    builder.setInsertionPoint(tiled);
    tiled.getStartsMutable().assign(advance(builder, tiled.getStarts(), loops));
  }
  return builder.finish(tiled);
}

bool AttentionTiler::canConsume(unsigned operand, const Tile &part) {
  // Upstream finds the tiled op's operand by its number. That of an input would
  // change if a tile of the queries added `starts` before it.
  if (operand > 0 && usesPositions(attention) && !attention.getStarts() &&
      llvm::is_contained(axes[operand], Axis::Query) &&
      !isZeroInteger(part.offsets[kQuery]))
    return false;
  for (auto [dim, axis] : llvm::enumerate(axes[operand]))
    if ((axis == Axis::Whole && !part.covers(op->getOperand(operand), dim)) ||
        (axis == Axis::Head &&
         !canTakeHeads(part.offsets[dim], part.sizes[dim])) ||
        (axis == Axis::KeyHead && !isa<Attribute>(part.sizes[dim])))
      return false;
  return true;
}

void AttentionTiler::setConsumer(TileBuilder &builder, unsigned operand,
                                 const Tile &part, Tile &loops) {
  for (auto [axis, offset, size] :
       llvm::zip_equal(axes[operand], part.offsets, part.sizes))
    if (axis == Axis::KeyHead)
      loops.set(kHead, builder.apply(builder.s0 * groupSize, offset),
                builder.apply(builder.s0 * groupSize, size));
    else if (axis != Axis::Whole)
      loops.set(size_t(axis), offset, size);
}

void interfaces::attachAttentionTiling(MLIRContext &context) {
  attachTiler<AttentionTiler, AttentionOp>(context);
}
