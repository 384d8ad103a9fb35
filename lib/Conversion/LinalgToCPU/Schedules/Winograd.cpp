//===- Winograd.cpp - A 3x3 convolution in a quarter of the products ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Matmul/Product.h"
#include "Conversion/LinalgToCPU/Schedules/Schedules.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace qdq;

constexpr int64_t kTaps = SlidingWindow::kTaps,
                  kResults = SlidingWindow::kResults,
                  kPoints = SlidingWindow::kPoints;

namespace {
/// Winograd's F(4x4, 3x3) finds the 4x4 results of a 6x6 patch from 36 products
/// for each channel, where the definition takes 144. Along each axis, it
/// evaluates the inputs and the weights at the points 0, 1, -1, 2, -2 and
/// infinity, multiplies them there, and interpolates.
///
/// The usual form divides the weights by up to 24. Here nothing is divided
/// until the end, so all is exact: inputs grow to at most 100 * 128 and weights
/// to 144 * 128, which fit in words, and the sums wrap to 576 times the result,
/// modulo 2^32. The loops are:
///
///   for each work item, a block of patches by a panel of columns:
///     evaluate the patches, unless the last item had the same
///     for each block of channels:
///       for each row of points:
///         evaluate the weights there
///         for each tile of patches: multiply, and interpolate along the row
///       for each patch: interpolate down the columns
///     for each patch: compute the epilogue
///
/// Evaluating the weights here keeps them at an eighth of the size in memory.
class WinogradEmitter final : public Product {
public:
  WinogradEmitter(const Matmul &matmul, const TileSizes &blocking,
                  CPUBuilder &builder)
      : Product(matmul, blocking, builder),
        window(*SlidingWindow::match(matmul)),
        depth(blocking.depth.getNumber()), blocks(window.channels / depth),
        capacity(blocking.getTiles() * blocking.tileRows) {}
  void emit();

private:
  using Line = SmallVector<Value, kPoints>;
  /// The image, and the first row and column, of a patch.
  struct Patch {
    Index image, y, x;
  };
  /// A buffer in the workspace, with its dimensions.
  struct Array {
    Value buffer;
    Type type;
    Extents shape;
  };

  Line evaluateInputs(const Line &inputs);
  Line evaluateWeights(const Line &weights);
  Line interpolate(const Line &products);
  Value removeFactor(Value sum);

  Array allocate(Type type, const Extents &shape);
  Value load(const Array &array, ArrayRef<Index> at) {
    return builder.load(array.buffer, array.type, linearize(at, array.shape));
  }
  void store(const Array &array, ArrayRef<Index> at, Value value) {
    builder.store(array.buffer, value, linearize(at, array.shape));
  }
  Index getColumns(const Index &vector) {
    return vector * blocking.lanes + builder.getLane(blocking.lanes);
  }
  Patch locatePatch(const TilePlace &place, const Index &own);
  Index locateRow(const Index &image, const Index &y, const Index &x) const {
    return (image * window.height + y) * window.width + x;
  }

  void stagePatch(const TilePlace &place, const Index &own, const Index &block);
  void stageWeights(const TilePlace &place, const Index &block,
                    const Index &pointRow);
  void multiplyTile(const TilePlace &place, const Index &block,
                    const Index &pointRow);
  void finishPatch(const TilePlace &place, const Index &own,
                   const Index &block);
  void emitItem(TilePlace place);

  SlidingWindow window;
  /// The channels of a block, the blocks, and the patches of an item.
  int64_t depth, blocks, capacity;
  /// The operands at the points, and the sums after the first interpolation.
  Array inputs, weights, halfway;
};
} // namespace

//===----------------------------------------------------------------------===//
// Along one axis
//===----------------------------------------------------------------------===//

/// 4  0 -5  0  1  0
/// 0 -4 -4  1  1  0
/// 0  4 -4 -1  1  0
/// 0 -2 -1  2  1  0
/// 0  2 -1 -2  1  0
/// 0  4  0 -5  0  1
WinogradEmitter::Line WinogradEmitter::evaluateInputs(const Line &inputs) {
  Value evenAt1 = subtract(inputs[4], shiftLeft(inputs[2], 2));
  Value oddAt1 = subtract(inputs[3], shiftLeft(inputs[1], 2));
  Value evenAt2 = subtract(inputs[4], inputs[2]);
  Value oddAt2 = shiftLeft(subtract(inputs[3], inputs[1]), 1);
  Value atZero = shiftLeft(subtract(inputs[0], inputs[2]), 2);
  Value atInfinity = subtract(inputs[5], inputs[3]);
  return {
      add(atZero, evenAt2),      add(evenAt1, oddAt1),
      subtract(evenAt1, oddAt1), add(evenAt2, oddAt2),
      subtract(evenAt2, oddAt2), subtract(atInfinity, shiftLeft(oddAt2, 1))};
}

/// For each tap, its factor at each point. These are 24 times the usual ones,
/// but for the last, whose other factor of 2 would not fit in a word.
constexpr int16_t kWeightFactors[kTaps][kPoints] = {
    {6, -4, -4, 1, 1, 0}, {0, -4, 4, 2, -2, 0}, {0, -4, -4, 4, 4, 12}};

WinogradEmitter::Line WinogradEmitter::evaluateWeights(const Line &weights) {
  auto scale = [&](int64_t tap, int64_t point) -> Value {
    return arith::MulIOp::create(
        builder, weights[tap],
        getSplat(weights[tap], kWeightFactors[tap][point]));
  };
  Value outer = shiftLeft(weights[2], 2);
  Value evenAt1 = subtract(scale(0, 1), outer), oddAt1 = scale(1, 2);
  Value evenAt2 = add(weights[0], outer), oddAt2 = scale(1, 3);
  return {scale(0, 0),          subtract(evenAt1, oddAt1), add(evenAt1, oddAt1),
          add(evenAt2, oddAt2), subtract(evenAt2, oddAt2), scale(2, 5)};
}

/// 1  1  1  1  1  0
/// 0  1 -1  2 -2  0
/// 0  1  1  4  4  0
/// 0  1 -1  8 -8  2
WinogradEmitter::Line WinogradEmitter::interpolate(const Line &products) {
  Value evenAt1 = add(products[1], products[2]);
  Value oddAt1 = subtract(products[1], products[2]);
  Value evenAt2 = add(products[3], products[4]);
  Value oddAt2 = subtract(products[3], products[4]);
  Value atZero = add(products[0], evenAt1);
  Value last = shiftLeft(add(shiftLeft(oddAt2, 2), products[5]), 1);
  return {add(atZero, evenAt2), add(oddAt1, shiftLeft(oddAt2, 1)),
          add(evenAt1, shiftLeft(evenAt2, 2)), add(oddAt1, last)};
}

/// Divides by 576 = 9 * 64. An odd factor has an inverse modulo 2^32.
Value WinogradEmitter::removeFactor(Value sum) {
  int64_t inverse = APInt(32, 9).multiplicativeInverse().getSExtValue();
  return shiftRightSigned(
      arith::MulIOp::create(builder, sum, getSplat(sum, inverse)), 6);
}

//===----------------------------------------------------------------------===//
// The loops
//===----------------------------------------------------------------------===//

WinogradEmitter::Array WinogradEmitter::allocate(Type type,
                                                 const Extents &shape) {
  return {builder.allocate(getProduct(shape) * plan::getStorageBits(type) / 8),
          type, shape};
}

WinogradEmitter::Patch WinogradEmitter::locatePatch(const TilePlace &place,
                                                    const Index &own) {
  Extents grid = window.getPatches();
  Indices at = delinearize(
      builder.assumeBelow(place.firstRow + own, getProduct(grid)), grid);
  return {builder.assumeBelow(at[0], window.images), at[1] * kResults,
          at[2] * kResults};
}

void WinogradEmitter::stagePatch(const TilePlace &place, const Index &own,
                                 const Index &block) {
  Patch patch = locatePatch(place, own);
  // An input is some tap of some result. Those past the image's edge repeat the
  // last one, and cancel out of every result that is kept.
  auto split = [&](const Index &input, const Extent &results) {
    Index result = builder.clamp(input, results);
    return std::pair(result, builder.clamp(input - result, kTaps));
  };
  auto rows =
      llvm::map_to_vector<kPoints>(llvm::seq(kPoints), [&](int64_t row) {
        return split(patch.y + row, window.height);
      });

  Array columns = allocate(inputs.type, {kPoints, kPoints, depth});
  builder.forEach(kPoints, [&](const Index &column) {
    std::pair<Index, Index> across = split(patch.x + column, window.width);
    builder.forEachVector(
        depth, 2 * blocking.lanes, [&](const Index &start, int64_t width) {
          Index channels = start + builder.getLane(width);
          Line line;
          for (const auto &[y, tap] : rows)
            line.push_back(builder.splat(
                evaluator.evaluate(
                    matmul.lhs.value,
                    {place.batch, locateRow(patch.image, y, across.first),
                     (tap * kTaps + across.second) * window.channels +
                         block * depth + channels}),
                width));
          for (auto [point, value] : llvm::enumerate(evaluateInputs(line)))
            store(columns, {int64_t(point), column, channels}, value);
        });
  });
  builder.forEach(kPoints, [&](const Index &row) {
    builder.forEachVector(
        depth, 2 * blocking.lanes, [&](const Index &start, int64_t width) {
          Index channels = start + builder.getLane(width);
          Line line;
          for (int64_t column : llvm::seq(kPoints))
            line.push_back(load(columns, {row, column, channels}));
          for (auto [point, value] : llvm::enumerate(evaluateInputs(line)))
            store(inputs, {block, row, own, int64_t(point), channels}, value);
        });
  });
}

void WinogradEmitter::stageWeights(const TilePlace &place, const Index &block,
                                   const Index &pointRow) {
  int64_t width = 2 * blocking.lanes;
  Line factors;
  for (ArrayRef<int16_t> ofTap : kWeightFactors) {
    Value all = arith::ConstantOp::create(
        builder,
        DenseElementsAttr::get(VectorType::get(kPoints, weights.type), ofTap));
    Value point = arith::IndexCastUIOp::create(builder, builder.getIndexType(),
                                               builder.materialize(pointRow));
    factors.push_back(builder.splat(
        vector::ExtractOp::create(builder, all, OpFoldResult(point)), width));
  }

  // Weights that are a broadcast have no panels, and so no spare columns.
  bool hasPanels = findVectors().has_value();
  auto read = [&](const Index &vector, const Index &k) {
    if (hasPanels)
      return readRhs(place, vector, k);
    return builder.splat(evaluator.evaluatePadded(
                             matmul.rhs.value, locateRhs(place, vector, k, 2),
                             builder.getZero(weights.type)),
                         width);
  };
  builder.forEach(depth / 2, [&](const Index &step) {
    builder.forEach(blocking.vectors, [&](const Index &vector) {
      Line line(kTaps);
      for (int64_t tap : llvm::seq(kTaps * kTaps)) {
        Value weight =
            read(vector, block * depth + step * 2 + tap * window.channels);
        weight = arith::MulIOp::create(builder, weight, factors[tap / kTaps]);
        Value &sum = line[tap % kTaps];
        sum = sum ? add(sum, weight) : weight;
      }
      for (auto [point, value] : llvm::enumerate(evaluateWeights(line)))
        store(weights, {int64_t(point), step, vector, builder.getLane(width)},
              value);
    });
  });
}

/// The last tile may reach past the item's patches. Nothing reads those sums.
void WinogradEmitter::multiplyTile(const TilePlace &place, const Index &block,
                                   const Index &pointRow) {
  Array products = allocate(
      halfway.type, {blocking.tileRows, kPoints, blocking.getColumns()});
  builder.forEach(kPoints, [&](const Index &point) {
    prefetchBetweenLoops(place, matmul.k.getNumber(),
                         (block * kPoints + pointRow) * kPoints + point,
                         blocks * kPoints * kPoints);
    auto addStep = [&](const Index &step, ValueRange sums) {
      auto rhs =
          llvm::map_to_vector(llvm::seq(blocking.vectors), [&](int64_t vector) {
            return load(weights, {point, step, vector,
                                  builder.getLane(2 * blocking.lanes)});
          });
      Sums next;
      for (int64_t row : llvm::seq(blocking.tileRows)) {
        Value lhs =
            broadcastWord(load(inputs, {block, pointRow, place.tileRow + row,
                                        point, step * 2 + builder.getLane(2)}));
        multiplyAddRow(lhs, rhs, sums, next);
      }
      return next;
    };
    Sums sums = builder.emitLoop(
        depth / 2, Sums(blocking.tileRows * blocking.vectors, getZeroSums()),
        addStep);
    for (int64_t i : llvm::seq<int64_t>(sums.size()))
      store(products,
            {i / blocking.vectors, point, getColumns(i % blocking.vectors)},
            sums[i]);
  });

  builder.forEach(blocking.tileRows, [&](const Index &row) {
    for (int64_t vector : llvm::seq(blocking.vectors)) {
      Line line;
      for (int64_t point : llvm::seq(kPoints))
        line.push_back(load(products, {row, point, getColumns(vector)}));
      for (auto [x, value] : llvm::enumerate(interpolate(line)))
        store(halfway,
              {place.tileRow + row, pointRow, int64_t(x), getColumns(vector)},
              value);
    }
  });
}

void WinogradEmitter::finishPatch(const TilePlace &place, const Index &own,
                                  const Index &block) {
  Array sums = allocate(halfway.type, {blocks > 1 ? capacity : 1, kResults,
                                       kResults, blocking.getColumns()});
  Index slot = blocks > 1 ? own : 0;
  Value isFirst = *builder.isWithin(block, 1);
  builder.forEach(kResults * blocking.vectors, [&](const Index &number) {
    // The last two dimensions run on into each other.
    Line line;
    for (int64_t point : llvm::seq(kPoints))
      line.push_back(load(halfway, {own, point, 0, getColumns(number)}));
    for (auto [y, value] : llvm::enumerate(interpolate(line))) {
      Indices at = {slot, int64_t(y), 0, getColumns(number)};
      Value sum = removeFactor(value);
      if (isFirst)
        sum = builder.select(isFirst, sum, add(load(sums, at), sum));
      store(sums, at, sum);
    }
  });

  Patch patch = locatePatch(place, own);
  auto forEachResult =
      [&](const Index &first, const Extent &results,
          function_ref<void(const Index &, const Index &)> body) {
        Index count = results % kResults == 0
                          ? kResults
                          : builder.clamp(results - first, kResults + 1);
        builder.forEach(count, kResults, [&](const Index &offset) {
          body(offset, builder.assumeBelow(first + offset, results));
        });
      };
  auto emitEpilogue = [&](const Index &first, const Extent &count) {
    forEachResult(patch.y, window.height, [&](const Index &i, const Index &y) {
      forEachResult(patch.x, window.width, [&](const Index &j, const Index &x) {
        storeResults({place.batch, locateRow(patch.image, y, x), first}, count,
                     4 * blocking.lanes, [&](const Index &columns) {
                       return load(sums, {slot, i, j, columns});
                     });
      });
    });
  };
  builder.emitIf(*builder.isWithin(block - (blocks - 1), 1),
                 [&] { withColumns(place.panel, emitEpilogue); });
}

void WinogradEmitter::emitItem(TilePlace place) {
  Index tiles = (place.itemRows + (blocking.tileRows - 1)) / blocking.tileRows;
  builder.forEach(blocks, [&](const Index &block) {
    builder.forEach(kPoints, [&](const Index &pointRow) {
      stageWeights(place, block, pointRow);
      builder.forEach(tiles, blocking.getTiles(), [&](const Index &tile) {
        place.tile = tile;
        place.tileRow = tile * blocking.tileRows;
        multiplyTile(place, block, pointRow);
      });
    });
    builder.forEach(place.itemRows, capacity,
                    [&](const Index &own) { finishPatch(place, own, block); });
  });
}

void WinogradEmitter::emit() {
  Type i16 = builder.getI16Type();
  inputs = allocate(i16, {blocks, kPoints, capacity, kPoints, depth});
  // The spare steps keep the points from sharing a set of the cache.
  weights = allocate(
      i16, {kPoints, depth / 2 + 2, blocking.vectors, 2 * blocking.lanes});
  halfway = allocate(builder.getI32Type(),
                     {capacity, kPoints, kResults, blocking.getColumns()});

  Extent patches = getProduct(window.getPatches());
  Extent perItem = blocking.shareRows(patches);
  Extents items = {matmul.batch, divideCeil(patches, perItem),
                   divideCeil(matmul.n, blocking.getColumns())};
  builder.emitParallelLoop(
      getProduct(items), estimateCycles() / 2,
      [&](const Index &item, Value isFirst) {
        TilePlace place =
            locateItem(delinearize(item, items), perItem, patches);
        builder.emitIf(hasNewRows(place, isFirst), [&] {
          builder.forEach(place.itemRows, capacity, [&](const Index &own) {
            builder.forEach(blocks, [&](const Index &block) {
              stagePatch(place, own, block);
            });
          });
        });
        emitItem(place);
      });
}

void qdq::emitWinograd(CPUBuilder &builder, const Matmul &matmul,
                       const TileSizes &sizes) {
  WinogradEmitter(matmul, sizes, builder).emit();
}
