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
///       for each tile: add to its sums, and at last compute its epilogue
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

  void emitItem(TilePlace place);
  void forEachTile(TilePlace place, TileBody body);
  void withRows(TilePlace place, const Index &height, int64_t least,
                int64_t most, function_ref<void(const TilePlace &)> body);
  void withHeights(TilePlace place, const Index &height,
                   function_ref<void(const TilePlace &)> body);
  Index locateSum(const TilePlace &place, const Index &row,
                  const Index &column) const;
  void addBlock(const TilePlace &place, Value isFirst);
  bool writesAlongRows();
  void storeRows(const TilePlace &place, const Index &height, int64_t maxWidth);
  void storeColumns(const TilePlace &place);
  Indices locateResult(const TilePlace &place, const Index &row,
                       const Index &column) const;
  void prefetchEpilogue(const TilePlace &place);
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

/// Emits `body` for each innermost loop that the tile may take.
void BlockedEmitter::withHeights(TilePlace place, const Index &height,
                                 function_ref<void(const TilePlace &)> body) {
  if (!overlaysColumns(blocking.algorithm)) {
    for (auto [least, most] : blocking.getHeights(matmul.m))
      withRows(place, height, least, most, body);
    return;
  }
  // Its rows are staged, so a short tile can take whatever lies after them.
  for (int64_t row : llvm::seq(blocking.tileRows))
    place.rows.push_back({place.tileRow + row});
  body(place);
}

Index BlockedEmitter::locateSum(const TilePlace &place, const Index &row,
                                const Index &column) const {
  Index tile = blocksAlongK != 1 ? place.tile : 0;
  return (tile * blocking.tileRows + row) * blocking.getColumns() + column;
}

void BlockedEmitter::addBlock(const TilePlace &place, Value isFirst) {
  // Each block starts from zero, so that a long float sum drifts no more than
  // one block's does.
  product.computeSums(place, [&](const Index &row, int64_t vector, Value sum) {
    Index position = locateSum(
        place, row, builder.getLane(blocking.lanes) + vector * blocking.lanes);
    if (isFirst)
      sum = builder.select(
          isFirst, sum,
          product.add(builder.load(spilled, type, position), sum));
    builder.store(spilled, sum, position);
  });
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
    builder.forEach(height, blocking.tileRows, [&](const Index &own) {
      Index row =
          builder.assumeBelow(place.firstRow + place.tileRow + own, matmul.m);
      product.storeResults({place.batch, row, first}, count, maxWidth,
                           [&](const Index &columns) {
                             return builder.load(
                                 spilled, type, locateSum(place, own, columns));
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

/// A tile of floats touches one cache line in each of its rows, of the result
/// and of a residual. Where the rows are long, the hardware sees no stream in
/// that, and the epilogue would wait for each line.
void BlockedEmitter::prefetchEpilogue(const TilePlace &place) {
  constexpr int64_t kLongRow = 128;
  const Group &group = builder.getGroup();
  Value root = group.getRoot();
  if (!type.isF32() || !getElementTypeOrSelf(root).isF32() ||
      isLess(matmul.n, kLongRow) || isAtMost(matmul.m, blocking.rows) ||
      blocking.getTiles() == 1 || writesAlongRows())
    return;
  Indices at = locateResult(
      place, builder.assumeBelow(place.firstRow + place.tileRow, matmul.m),
      place.panel * blocking.getColumns());
  auto prefetchTile = [&](Value buffer, const Index &first) {
    for (int64_t row : llvm::seq(blocking.tileRows))
      for (int64_t byte = 0; byte < blocking.getColumns() * 4;
           byte += kCacheLineBytes)
        builder.prefetch(buffer, (first + matmul.n * row) * 4 + byte,
                         /*isNeededSoon=*/false);
  };
  Index first = linearize(at, getShape(root));
  prefetchTile(builder.getResultBuffers().front(), first);
  for (const ElementRead &leaf : group.getLeaves())
    if (leaf.part == ElementRead::Part::Result &&
        leaf.value.getType() == root.getType() &&
        llvm::equal(leaf.at, group.getRootIndices()))
      prefetchTile(leaf.value, first);
}

void BlockedEmitter::emitEpilogue(const TilePlace &place, const Index &height) {
  // Four registers of sums make one of bytes. After a short K the epilogue's
  // latency shows, and twice as many hide it.
  constexpr int64_t kShortDepth = 512;
  int64_t registers =
      type.isInteger(32) && isAtMost(matmul.k, kShortDepth) ? 8 : 4;
  if (!writesAlongRows() || isLess(matmul.m, blocking.tileRows))
    return storeRows(place, height, registers * builder.getCpu().getLanes());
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
      prefetchEpilogue(tile);
      withHeights(tile, height, [&](const TilePlace &fixed) {
        addBlock(fixed, *builder.isWithin(depth, 1));
      });
      builder.emitIf(*builder.isWithin(depth - (blocksAlongK - 1), 1),
                     [&] { emitEpilogue(tile, height); });
    });
  });
}

void BlockedEmitter::emit() {
  spilled = builder.allocate((blocksAlongK != 1 ? blocking.getTiles() : 1) *
                             blocking.tileRows * blocking.getColumns() *
                             plan::getStorageBits(type) / 8);
  Extent perItem = blocking.shareRows(matmul.m);
  Extents items = {matmul.batch, divideCeil(matmul.m, perItem),
                   divideCeil(matmul.n, blocking.getColumns())};
  builder.emitParallelLoop(getProduct(items), product.estimateCycles(),
                           [&](const Index &item, Value isFirst) {
                             TilePlace place = product.locateItem(
                                 delinearize(item, items), perItem, matmul.m);
                             builder.emitIf(product.hasNewRows(place, isFirst),
                                            [&] { product.stageLhs(place); });
                             emitItem(place);
                           });
}

void qdq::emitBlocked(CPUBuilder &builder, const Matmul &matmul,
                      const TileSizes &sizes) {
  if (sizes.algorithm == Algorithm::Winograd)
    return emitWinograd(builder, matmul, sizes);
  std::unique_ptr<Product> product;
  if (overlaysColumns(sizes.algorithm))
    product = createOverlaidProduct(matmul, sizes, builder);
  else if (sizes.algorithm == Algorithm::Chained)
    product = createChainedProduct(matmul, sizes, builder);
  else if (auto weights = ScaledWeights::match(matmul.rhs.value))
    product = createScaledProduct(matmul, *weights, sizes, builder);
  else
    product = std::make_unique<Product>(matmul, sizes, builder);
  BlockedEmitter(matmul, sizes, *product, builder).emit();
}
