//===- Blocked.cpp - A matmul in register tiles, with its epilogue --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Matmul/Product.h"
#include "Conversion/LinalgToCPU/Schedules/Schedules.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace qdq;

namespace {
/// The loops are:
///
///   for each work item, a block of rows by a panel of columns:
///     stage the rows, unless the last item had the same
///     for each block along K:
///       stage the panel
///       for each tile: add to its sums
///     for each tile: compute the epilogue
///
/// The last block of rows, and the last tile in a block, move back to overlap
/// the one before. No loop thus has a remainder. A symbolic number of rows may
/// be too small for that, so its last tile is short instead, and the innermost
/// loop is emitted for several heights.
class BlockedEmitter {
public:
  BlockedEmitter(const Matmul &matmul, const TileSizes &blocking,
                 Product &product, CPUBuilder &builder)
      : matmul(matmul), blocking(blocking), product(product), builder(builder),
        type(matmul.getAccumulatorType()),
        blocksAlongK(blocking.depth.isNumber()
                         ? divideCeil(matmul.k, blocking.depth)
                         : 1) {}
  void emit();

private:
  /// Gets a tile, and its height.
  using TileBody = function_ref<void(const TilePlace &, const Index &)>;

  Extent getRowsPerItem() const;
  TilePlace locateItem(ArrayRef<Index> at);
  void emitItem(TilePlace place);
  void forEachTile(TilePlace place, TileBody body);
  void withRows(TilePlace place, const Index &height, int64_t least,
                int64_t most, function_ref<void(const TilePlace &)> body);
  Index locateSum(const TilePlace &place, const Index &row,
                  const Index &column) const;
  void addBlock(const TilePlace &place, Value isFirst);
  bool writesAlongRows();
  void storeRows(const TilePlace &place, const Index &height, int64_t maxWidth);
  void storeColumns(const TilePlace &place);
  Indices locateResult(const TilePlace &place, const Index &row,
                       const Index &column) const;
  void emitEpilogue(const TilePlace &place, const Index &height);

  const Matmul &matmul;
  const TileSizes &blocking;
  Product &product;
  CPUBuilder &builder;
  Type type;
  Extent blocksAlongK;
  /// Holds sums between the blocks along K, and for the epilogue, which can
  /// thus be a small loop with vectors of its own width.
  Value spilled;
};
} // namespace

void BlockedEmitter::forEachTile(TilePlace place, TileBody body) {
  int64_t full = blocking.tileRows;
  Index tiles = (place.itemRows + (full - 1)) / full;
  builder.forEach(tiles, blocking.getTiles(), [&](const Index &tile) {
    place.tile = tile;
    place.tileRow = matmul.m.isNumber()
                        ? builder.clamp(tile * full, blocking.rows - full + 1)
                        : tile * full;
    body(place, matmul.m.isNumber()
                    ? full
                    : builder.clamp(place.itemRows - place.tileRow, full + 1));
  });
}

/// Emits `body` with `most` rows, for the case that the tile's `height` is that
/// or `least`, which may be one less. A lacking row repeats the one before it.
void BlockedEmitter::withRows(TilePlace place, const Index &height,
                              int64_t least, int64_t most,
                              function_ref<void(const TilePlace &)> body) {
  builder.emitIf(*builder.isWithin(height - least, most - least + 1), [&] {
    Index inItem =
        builder.assumeBelow(place.tileRow, blocking.rows - least + 1);
    Index inMatmul = builder.assumeBelow(place.firstRow + place.tileRow,
                                         matmul.m - least + 1);
    for (int64_t row : llvm::seq(least))
      place.rows.push_back({inItem + row, inMatmul + row});
    if (least < most) {
      Index last = place.tileRow + height - 1;
      place.rows.push_back(
          {builder.assumeBelow(last, blocking.rows),
           builder.assumeBelow(place.firstRow + last, matmul.m)});
    }
    body(place);
  });
}

Index BlockedEmitter::locateSum(const TilePlace &place, const Index &row,
                                const Index &column) const {
  Index tile = blocksAlongK != 1 ? place.tile : 0;
  return (tile * blocking.tileRows + row) * blocking.getColumns() + column;
}

void BlockedEmitter::addBlock(const TilePlace &place, Value isFirst) {
  Indices positions;
  for (int64_t row : llvm::seq(place.getHeight()))
    for (int64_t vector : llvm::seq(blocking.vectors))
      positions.push_back(
          locateSum(place, row,
                    builder.getLane(blocking.lanes) + vector * blocking.lanes));
  // Each block starts from zero, so that a long float sum drifts no more than
  // one block's does.
  for (auto [sum, position] :
       llvm::zip_equal(product.accumulate(place), positions)) {
    if (isFirst)
      sum = builder.select(
          isFirst, sum,
          product.add(builder.load(spilled, type, position), sum));
    builder.store(spilled, sum, position);
  }
}

/// Whether the result lies transposed in memory.
bool BlockedEmitter::writesAlongRows() {
  const Group &group = builder.getGroup();
  Indices at = builder.getSpace().addVariables(getShape(matmul.getResult()));
  return blocking.tileRows > 1 && matmul.n != 1 &&
         linearize(group.mapMatmulToRoot(at), getShape(group.getRoot()))
                 .getStep(getVariable(at[1])) == 1;
}

Indices BlockedEmitter::locateResult(const TilePlace &place, const Index &row,
                                     const Index &column) const {
  return builder.getGroup().mapMatmulToRoot({place.batch, row, column});
}

void BlockedEmitter::storeRows(const TilePlace &place, const Index &height,
                               int64_t maxWidth) {
  product.withColumns(place.panel, [&](const Index &first,
                                       const Extent &count) {
    // What is left of a symbolic size is known to hold whole vectors only if
    // their width divides the panel's.
    int64_t widest = count.isNumber() ? maxWidth : blocking.lanes;
    builder.forEach(height, blocking.tileRows, [&](const Index &own) {
      Index row =
          builder.assumeBelow(place.firstRow + place.tileRow + own, matmul.m);
      builder.forEachVector(
          count, widest, [&](const Index &start, int64_t width) {
            Index columns = start + builder.getLane(width);
            builder.getEvaluator().bindElement(
                matmul.getResult(),
                builder.load(spilled, type, locateSum(place, own, columns)));
            Indices at = locateResult(place, row, first + columns);
            builder.storeResult(builder.evaluateRoot(at), at);
          });
    });
  });
}

void BlockedEmitter::storeColumns(const TilePlace &place) {
  const Index &top = place.rows.front().inMatmul;
  product.withColumns(place.panel, [&](const Index &first,
                                       const Extent &count) {
    builder.forEachVector(
        count, blocking.lanes, [&](const Index &start, int64_t width) {
          builder.transpose(
              place.getHeight(), width,
              [&](const Index &row) {
                Index columns = start + builder.getLane(width);
                builder.getEvaluator().bindElement(
                    matmul.getResult(),
                    builder.load(spilled, type,
                                 locateSum(place, row, columns)));
                return builder.evaluateRoot(
                    locateResult(place, top + row, first + columns));
              },
              [&](const Index &row, int64_t column, Value value) {
                Index rows = top + row + builder.getLane(getWidth(value));
                builder.storeResult(
                    value, locateResult(place, rows, first + start + column));
              });
        });
  });
}

void BlockedEmitter::emitEpilogue(const TilePlace &place, const Index &height) {
  // Four registers of sums make one of bytes.
  if (!writesAlongRows() || isLess(matmul.m, blocking.tileRows))
    return storeRows(place, height, 4 * blocking.lanes);
  withRows(place, height, blocking.tileRows, blocking.tileRows,
           [&](const TilePlace &whole) { storeColumns(whole); });
  if (!matmul.m.isNumber())
    builder.emitIf(*builder.isWithin(height, blocking.tileRows),
                   [&] { storeRows(place, height, blocking.lanes); });
}

void BlockedEmitter::emitItem(TilePlace place) {
  builder.forEach(blocksAlongK, [&](const Index &depth) {
    place.k = depth * blocking.depth;
    product.stageRhs(place);
    forEachTile(place, [&](const TilePlace &tile, const Index &height) {
      for (auto [least, most] : blocking.getHeights(matmul.m))
        withRows(tile, height, least, most, [&](const TilePlace &fixed) {
          addBlock(fixed, *builder.isWithin(depth, 1));
        });
      if (blocksAlongK == 1)
        emitEpilogue(tile, height);
    });
  });
  if (blocksAlongK != 1)
    forEachTile(place, [&](const TilePlace &tile, const Index &height) {
      emitEpilogue(tile, height);
    });
}

/// A symbolic number of tiles is shared evenly, so that threads get equal work.
Extent BlockedEmitter::getRowsPerItem() const {
  if (matmul.m.isNumber() || blocking.getTiles() == 1)
    return blocking.rows;
  Extent tiles = divideCeil(matmul.m, blocking.tileRows);
  Extent blocks = divideCeil(tiles, blocking.rows / blocking.tileRows);
  return maximum(divideCeil(tiles, blocks), 1) * blocking.tileRows;
}

/// The item `at` a batch, a block of rows and a panel.
TilePlace BlockedEmitter::locateItem(ArrayRef<Index> at) {
  Extent rows = getRowsPerItem();
  TilePlace place{at[0], at[1] * rows, at[2]};
  if (matmul.m.isNumber()) {
    place.firstRow = builder.clamp(place.firstRow, matmul.m - rows + 1);
    place.itemRows = rows;
    return place;
  }
  Value first = builder.materialize(place.firstRow);
  place.firstRow = builder.addVariable(first, matmul.m);
  Value rest = builder.materialize(matmul.m - place.firstRow);
  place.itemRows = builder.addVariable(
      arith::MinUIOp::create(builder, rest, builder.materialize(rows)),
      blocking.rows + 1);
  return place;
}

void BlockedEmitter::emit() {
  spilled = builder.allocate((blocksAlongK != 1 ? blocking.getTiles() : 1) *
                             blocking.tileRows * blocking.getColumns() *
                             plan::getStorageBits(type) / 8);
  Extents items = {matmul.batch, divideCeil(matmul.m, getRowsPerItem()),
                   divideCeil(matmul.n, blocking.getColumns())};
  // Two vectors a cycle, once each weight is loaded.
  double cycles = double(matmul.batch.estimate()) *
                  (double(matmul.m.estimate()) / 2 + 1) *
                  double(matmul.n.estimate()) * double(matmul.k.estimate()) /
                  double(blocking.lanes * getGroupSize(matmul));
  builder.emitParallelLoop(
      getProduct(items), cycles, [&](const Index &item, Value isFirst) {
        TilePlace place = locateItem(delinearize(item, items));
        Value hasNewRows = *builder.isWithin(place.panel, 1);
        if (hasNewRows)
          hasNewRows = arith::OrIOp::create(builder, hasNewRows, isFirst);
        builder.emitIf(hasNewRows, [&] { product.stageLhs(place); });
        emitItem(place);
      });
}

void qdq::emitBlocked(CPUBuilder &builder, const Matmul &matmul,
                      const TileSizes &sizes) {
  std::optional<ScaledWeights> weights = ScaledWeights::match(matmul.rhs.value);
  std::unique_ptr<Product> product =
      weights ? createScaledProduct(matmul, *weights, sizes, builder)
              : std::make_unique<Product>(matmul, sizes, builder);
  BlockedEmitter(matmul, sizes, *product, builder).emit();
}
