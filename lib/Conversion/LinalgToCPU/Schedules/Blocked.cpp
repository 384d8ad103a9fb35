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
/// the one before. No loop thus has a remainder. If the number of rows is
/// symbolic, the last block has fewer tiles.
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
  void emitItem(TilePlace place);
  void forEachTile(TilePlace place, function_ref<void(const TilePlace &)> body);
  Index locateSum(const TilePlace &place, const Index &row,
                  const Index &column) const;
  void addBlock(const TilePlace &place, Value isFirst);
  bool writesAlongRows();
  void emitEpilogue(const TilePlace &place);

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

void BlockedEmitter::forEachTile(TilePlace place,
                                 function_ref<void(const TilePlace &)> body) {
  builder.forEach(blocking.getTiles(), [&](const Index &tile) {
    place.tile = tile;
    place.tileRow = builder.clamp(tile * blocking.tileRows,
                                  blocking.rows - blocking.tileRows + 1);
    place.row = place.firstRow + place.tileRow;
    if (matmul.m.isNumber())
      return body(place);
    builder.emitIf(*builder.isWithin(place.row, matmul.m), [&] {
      place.row = builder.clamp(place.row, matmul.m - blocking.tileRows + 1);
      place.tileRow = builder.assumeBelow(
          place.row - place.firstRow, blocking.rows - blocking.tileRows + 1);
      body(place);
    });
  });
}

Index BlockedEmitter::locateSum(const TilePlace &place, const Index &row,
                                const Index &column) const {
  Index tile = blocksAlongK != 1 ? place.tile : 0;
  return (tile * blocking.tileRows + row) * blocking.getColumns() + column;
}

void BlockedEmitter::addBlock(const TilePlace &place, Value isFirst) {
  Indices positions;
  for (int64_t row : llvm::seq(blocking.tileRows))
    for (int64_t vector : llvm::seq(blocking.vectors))
      positions.push_back(
          locateSum(place, row,
                    builder.getLane(blocking.lanes) + vector * blocking.lanes));
  // Each block starts from zero, so that a long float sum drifts no more than
  // one block's does.
  Sums zeros(positions.size(),
             builder.getZero(VectorType::get({blocking.lanes}, type)));
  for (auto [sum, position] :
       llvm::zip_equal(product.accumulate(place, zeros), positions)) {
    if (isFirst) {
      Value earlier = builder.load(spilled, type, position);
      Value total = isa<FloatType>(type)
                        ? Value(arith::AddFOp::create(builder, earlier, sum))
                        : arith::AddIOp::create(builder, earlier, sum);
      sum = builder.select(isFirst, sum, total);
    }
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

void BlockedEmitter::emitEpilogue(const TilePlace &place) {
  product.withColumns(place.panel, [&](const Index &first,
                                       const Extent &count) {
    auto locate = [&](const Index &row, const Index &column) {
      return builder.getGroup().mapMatmulToRoot(
          {place.batch, place.row + row, first + column});
    };
    auto evaluate = [&](const Index &row, const Index &columns) {
      builder.getEvaluator().bindElement(
          matmul.getResult(),
          builder.load(spilled, type, locateSum(place, row, columns)));
      return builder.evaluateRoot(locate(row, columns));
    };

    if (writesAlongRows()) {
      builder.forEachVector(
          count, blocking.lanes, [&](const Index &start, int64_t width) {
            builder.transpose(
                blocking.tileRows, width,
                [&](const Index &row) {
                  return evaluate(row, start + builder.getLane(width));
                },
                [&](const Index &row, int64_t column, Value value) {
                  builder.storeResult(
                      value, locate(row + builder.getLane(getWidth(value)),
                                    start + column));
                });
          });
      return;
    }
    // Four registers of sums make one of bytes.
    builder.forEach(blocking.tileRows, [&](const Index &row) {
      builder.forEachVector(
          count, 4 * blocking.lanes, [&](const Index &start, int64_t width) {
            Index columns = start + builder.getLane(width);
            builder.storeResult(evaluate(row, columns), locate(row, columns));
          });
    });
  });
}

void BlockedEmitter::emitItem(TilePlace place) {
  builder.forEach(blocksAlongK, [&](const Index &depth) {
    place.k = depth * blocking.depth;
    product.stageRhs(place);
    forEachTile(place, [&](const TilePlace &tile) {
      addBlock(tile, *builder.isWithin(depth, 1));
      if (blocksAlongK == 1)
        emitEpilogue(tile);
    });
  });
  if (blocksAlongK != 1)
    forEachTile(place, [&](const TilePlace &tile) { emitEpilogue(tile); });
}

void BlockedEmitter::emit() {
  spilled = builder.allocate((blocksAlongK != 1 ? blocking.getTiles() : 1) *
                             blocking.tileRows * blocking.getColumns() * 4);
  Extents items = {matmul.batch, divideCeil(matmul.m, blocking.rows),
                   divideCeil(matmul.n, blocking.getColumns())};
  // Two vectors a cycle, once each weight is loaded.
  double cycles = double(matmul.batch.estimate()) *
                  (double(matmul.m.estimate()) / 2 + 1) *
                  double(matmul.n.estimate()) * double(matmul.k.estimate()) /
                  double(blocking.lanes * getGroupSize(matmul));
  builder.emitParallelLoop(
      getProduct(items), cycles, [&](const Index &item, Value isFirst) {
        Indices at = delinearize(item, items);
        int64_t leastRows =
            matmul.m.isNumber() ? blocking.rows : blocking.tileRows;
        TilePlace place{
            at[0],
            builder.clamp(at[1] * blocking.rows, matmul.m - leastRows + 1),
            at[2]};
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
