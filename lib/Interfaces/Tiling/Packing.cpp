//===- Packing.cpp - Tiles pack and unpack --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Bytes hold the flattened elements, so a range of bytes is a box of elements
// only if it has whole rows. Here a row is all that follows the first dimension
// that is not 1.

#include "Conversion/QDQToLinalg/Lowering.h"
#include "Interfaces/Tiling/Tiler.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <numeric>

using namespace mlir;
using namespace qdq;
using namespace qdq::interfaces;

namespace {
class PackingTiler : public Tiler {
protected:
  PackingTiler(Operation *op, Value elements)
      : Tiler(op), input(op->getOperand(0)), type(getType(elements)),
        perByte(8 / type.getElementTypeBitWidth()) {
    while (rowDim + 1 < type.getRank() && type.getDimSize(rowDim) == 1)
      ++rowDim;
  }

  /// The elements of a row, if that is a number and not 0.
  std::optional<int64_t> getRowLength() const {
    ArrayRef<int64_t> row = type.getShape().drop_front(rowDim + 1);
    if (ShapedType::isDynamicShape(row) || llvm::is_contained(row, 0))
      return std::nullopt;
    return ShapedType::getNumElements(row);
  }
  /// Whether `bytes` is known to be the bytes of a number of rows.
  bool isWholeRows(OpFoldResult bytes) const {
    std::optional<int64_t> row = getRowLength();
    return row && isMultiple(bytes, *row / std::gcd(*row, perByte));
  }
  /// The offset and the size of the flattened elements that `bytes` hold.
  std::pair<OpFoldResult, OpFoldResult>
  getElements(TileBuilder &builder, const Tile &bytes,
              ArrayRef<OpFoldResult> shape) const;

  Value input;
  /// Of the elements. All but the rank 0 have rows.
  RankedTensorType type;
  int64_t perByte;
  int64_t rowDim = 0;
};

/// The one loop is over the bytes.
class PackTiler final : public PackingTiler {
public:
  explicit PackTiler(Operation *op) : PackingTiler(op, op->getOperand(0)) {}

  FailureOr<TilingResult> build(TileBuilder &builder,
                                const Tile &bytes) override;
  bool canConsume(unsigned operand, const Tile &part) override;
  void setConsumer(TileBuilder &builder, unsigned operand, const Tile &part,
                   Tile &loops) override;
};

class UnpackTiler final : public PackingTiler {
public:
  explicit UnpackTiler(Operation *op) : PackingTiler(op, op->getResult(0)) {}

  FailureOr<TilingResult> build(TileBuilder &builder,
                                const Tile &loops) override;
  bool canConsume(unsigned operand, const Tile &part) override;
  void setConsumer(TileBuilder &builder, unsigned operand, const Tile &part,
                   Tile &loops) override;

private:
  Value takeBytes(TileBuilder &builder, const Tile &loops,
                  ArrayRef<OpFoldResult> shape);
};
} // namespace

std::pair<OpFoldResult, OpFoldResult>
PackingTiler::getElements(TileBuilder &builder, const Tile &bytes,
                          ArrayRef<OpFoldResult> shape) const {
  OpFoldResult first = builder.apply(builder.s0 * perByte, bytes.offsets[0]);
  OpFoldResult count = builder.apply(builder.s0 * perByte, bytes.sizes[0]);
  OpFoldResult all = builder.multiply(shape);
  if (isMultiple(all, perByte))
    return {first, count};
  // The last byte has spare bits.
  return {first, builder.min(count, builder.apply(builder.s0 - builder.s1,
                                                  {all, first}))};
}

//===----------------------------------------------------------------------===//
// Pack
//===----------------------------------------------------------------------===//

FailureOr<TilingResult> PackTiler::build(TileBuilder &builder,
                                         const Tile &bytes) {
  if (type.getRank() == 0 || llvm::is_contained(type.getShape(), 0))
    return builder.finishLike({input}, bytes);
  AffineExpr s0 = builder.s0, s1 = builder.s1, s2 = builder.s2;
  Tile rows = builder.getWhole(input);
  auto [first, count] = getElements(builder, bytes, rows.sizes);
  OpFoldResult row =
      builder.multiply(ArrayRef(rows.sizes).drop_front(rowDim + 1));
  OpFoldResult skipped = builder.apply(s0 % s1, {first, row});
  bool isAligned = isWholeRows(bytes.offsets[0]) && isWholeRows(bytes.sizes[0]);
  if (isAligned)
    skipped = builder.getIndexAttr(0);
  rows.set(rowDim, builder.apply(s0.floorDiv(s1), {first, row}),
           builder.apply((s0 + s1).ceilDiv(s2), {skipped, count, row}));
  Value elements = builder.slice(input, rows);
  if (!isAligned)
    elements = builder.slice(builder.flatten(elements), {skipped, count});
  return builder.finishLike({elements}, bytes);
}

/// The parts of a tensor follow each other, so if each starts at a byte, only
/// the last can end within one.
bool PackTiler::canConsume(unsigned operand, const Tile &part) {
  if (operand != 0 || type.getRank() == 0)
    return true;
  int64_t rowsPerByte = perByte;
  for (int64_t dim : llvm::seq(rowDim + 1, type.getRank())) {
    if (!part.covers(input, dim))
      return false;
    if (!type.isDynamicDim(dim))
      rowsPerByte /= std::gcd(rowsPerByte, type.getDimSize(dim));
  }
  return isMultiple(part.offsets[rowDim], rowsPerByte);
}

void PackTiler::setConsumer(TileBuilder &builder, unsigned operand,
                            const Tile &part, Tile &loops) {
  if (operand != 0) {
    loops = part;
  } else if (type.getRank() > 0) {
    OpFoldResult row =
        builder.multiply(ArrayRef(part.sizes).drop_front(rowDim + 1));
    AffineExpr bytes = (builder.s0 * builder.s1).ceilDiv(perByte);
    loops.set(0, builder.apply(bytes, {part.offsets[rowDim], row}),
              builder.apply(bytes, {part.sizes[rowDim], row}));
  }
}

//===----------------------------------------------------------------------===//
// Unpack
//===----------------------------------------------------------------------===//

/// The tile's elements lie in runs, which start at the last dimension that it
/// cuts. For 2x16 of an 8x64 tensor of i4, the bytes are seen as 8x32, and the
/// slice is 2x8. Gives null unless each run is known to start at a byte.
Value UnpackTiler::takeBytes(TileBuilder &builder, const Tile &loops,
                             ArrayRef<OpFoldResult> shape) {
  if (type.getRank() == 0)
    return input;
  int64_t cut = type.getRank() - 1;
  while (cut > 0 && loops.covers(op->getResult(0), cut))
    --cut;
  OpFoldResult stride = builder.multiply(shape.drop_front(cut + 1));
  AffineExpr s0 = builder.s0, s1 = builder.s1, s2 = builder.s2;
  auto toBytes = [&](OpFoldResult count) {
    return builder.apply((s0 * s1).ceilDiv(perByte), {count, stride});
  };
  auto isBytes = [&](OpFoldResult count) {
    return isMultiple(count, perByte / std::gcd(perByte, getDivisor(stride)));
  };

  // One run is a range of the bytes, which may end within a byte.
  if (llvm::all_of(ArrayRef(loops.sizes).take_front(cut), isOneInteger)) {
    OpFoldResult start = loops.offsets[0];
    for (int64_t dim = 1; dim <= cut; ++dim)
      start =
          builder.apply(s0 * s1 + s2, {start, shape[dim], loops.offsets[dim]});
    if (!isBytes(start))
      return nullptr;
    return builder.slice(input, {toBytes(start), toBytes(loops.sizes[cut])});
  }

  // Upstream cannot lower the expansion into several dynamic dimensions.
  if (!isBytes(shape[cut]) || !isBytes(loops.offsets[cut]) ||
      !isBytes(loops.sizes[cut]) || type.getNumDynamicDims() > 1)
    return nullptr;
  SmallVector<OpFoldResult> rows(shape.take_front(cut));
  rows.push_back(toBytes(shape[cut]));
  RankedTensorType rowsType =
      getType(input).clone(decomposeMixedValues(rows).first);
  ReassociationIndices all = llvm::to_vector<2>(llvm::seq(cut + 1));
  Value bytes = lowering::castTo(
      builder, op->getLoc(), input,
      tensor::CollapseShapeOp::inferCollapsedType(rowsType, all));
  bytes = tensor::ExpandShapeOp::create(builder, rowsType, bytes, all, rows);
  Tile runs(ArrayRef(loops.offsets).take_front(cut + 1),
            ArrayRef(loops.sizes).take_front(cut + 1));
  runs.set(cut, toBytes(loops.offsets[cut]), toBytes(loops.sizes[cut]));
  return builder.flatten(builder.slice(bytes, runs));
}

FailureOr<TilingResult> UnpackTiler::build(TileBuilder &builder,
                                           const Tile &loops) {
  SmallVector<OpFoldResult> shape = getLoops(builder).sizes;
  if (Value bytes = takeBytes(builder, loops, shape))
    return builder.finishLike({bytes}, loops);
  Value destination;
  if (auto twin = dyn_cast<UnpackIntoOp>(op))
    destination = builder.slice(twin.getDestination(), loops);
  else
    destination =
        tensor::EmptyOp::create(builder, loops.sizes, type.getElementType());
  return builder.finish(lowering::unpackPart(builder, op->getLoc(), input,
                                             shape, loops.offsets, destination)
                            .getDefiningOp());
}

/// The parts of the bytes follow each other, so they all have whole rows if
/// they all start at one.
bool UnpackTiler::canConsume(unsigned operand, const Tile &part) {
  return operand != 0 || type.getRank() == 0 || isWholeRows(part.offsets[0]);
}

void UnpackTiler::setConsumer(TileBuilder &builder, unsigned operand,
                              const Tile &part, Tile &loops) {
  if (operand != 0) {
    loops = part;
  } else if (type.getRank() > 0) {
    auto [first, count] = getElements(builder, part, getLoops(builder).sizes);
    AffineExpr rows = builder.s0.floorDiv(*getRowLength());
    loops.set(rowDim, builder.apply(rows, first), builder.apply(rows, count));
  }
}

void interfaces::attachPackingTiling(MLIRContext &context) {
  attachTiler<PackTiler, PackOp, PackIntoOp>(context);
  attachTiler<UnpackTiler, UnpackOp, UnpackIntoOp>(context);
}
