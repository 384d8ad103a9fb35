//===- Product.cpp - The sums of one register tile ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Matmul/Product.h"

#include "Conversion/LinalgToCPU/Builder/Instructions.h"
#include "Conversion/LinalgToCPU/Builder/LoopNest.h"
#include "Dialect/Plan/Transforms/MatmulLegalizer.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

#include <numeric>

using namespace mlir;
using namespace qdq;

static Group analyze(CPUBuilder &builder, Value operand) {
  return Group(builder.getSpace(), operand, llvm::IsaPred<BlockArgument>);
}

/// Whether `position` moves by one element from each lane to the next.
static bool isConsecutive(const Index &position, const Index &lane) {
  return !(position - lane).getLane();
}

Product::Product(const Matmul &matmul, const TileSizes &blocking,
                 CPUBuilder &builder)
    : matmul(matmul), blocking(blocking), builder(builder),
      evaluator(builder.getEvaluator()),
      storedRhs{matmul.rhs.value, blocking.getStepDepth(matmul)},
      group(blocking.getStepDepth(matmul)) {
  Group lhs = analyze(builder, matmul.lhs.value);
  lhsRun =
      getCommonDivisor(getRunLength(lhs, lhs.getRootIndices()[2]), matmul.k);
}

//===----------------------------------------------------------------------===//
// The left operand
//===----------------------------------------------------------------------===//

void Product::stageLhs(const TilePlace &place) {
  Value lhs = matmul.lhs.value;
  Indices at = builder.getSpace().addVariables(
      {matmul.batch, matmul.m, divideCeil(matmul.k, group)});
  at[2] = at[2] * group + builder.getLane(group);
  Origin origin = findOrigin(lhs, at);
  // A position that is not known to be in bounds, as under a stride along a
  // symbolic size, would be clamped in the innermost loop.
  if (isa<BlockArgument>(origin.tensor) && !origin.isComputed &&
      matmul.k % group == 0 &&
      origin.getPosition().isBelow(getNumElements(origin.tensor)) &&
      isConsecutive(origin.getPosition(), builder.getLane(group)))
    return;
  copyLhs(place, roundUp(matmul.k, group));
}

void Product::copyLhs(const TilePlace &place, const Extent &depth,
                      function_ref<void(const Index &)> finish) {
  Value lhs = matmul.lhs.value;
  // A vector may start anywhere in a row. An odd number of cache lines spreads
  // the rows over the cache's sets.
  int64_t bytes = matmul.lhs.getBits() / 8;
  Extent lines =
      divideCeil((depth.isNumber() ? depth : matmul.k + group) * bytes +
                     builder.getCpu().vectorBytes,
                 kCacheLineBytes);
  stagedLhsStride = (lines / 2 * 2 + 1) * kCacheLineBytes / bytes;
  stagedLhs = builder.allocate(blocking.getTiles() * blocking.tileRows *
                               stagedLhsStride * bytes);
  Group accesses = analyze(builder, lhs);
  int64_t maxWidth = chooseWidth(accesses, accesses.getRootIndices()[2],
                                 blocking.lanes * group);
  if (lhsRun != matmul.k)
    maxWidth = blocking.lanes * group;

  forEachRow(place, [&](const Index &own, const Index &row) {
    // With zeros past the end of K, the right operand may hold anything there.
    if (depth != matmul.k)
      builder.forEach(
          depth.isNumber() ? depth / group - matmul.k / group : 1,
          [&](const Index &word) {
            builder.store(
                stagedLhs, builder.getZero(matmul.lhs.getElementType()),
                own * stagedLhsStride + (word + matmul.k / group) * group +
                    builder.getLane(group));
          });
    builder.forEach(matmul.k / lhsRun, [&](const Index &outer) {
      builder.forEachVector(
          lhsRun, maxWidth, [&](const Index &start, int64_t width) {
            Index k = outer * lhsRun + start + builder.getLane(width);
            builder.store(stagedLhs,
                          evaluator.evaluate(lhs, {place.batch, row, k}),
                          own * stagedLhsStride + k);
          });
    });
    if (finish)
      finish(own);
  });
}

Extent Product::getStepsInRun() const {
  Extent steps = blocking.depth / group;
  return stagedLhs || lhsRun % group != 0
             ? steps
             : getCommonDivisor(steps, lhsRun / group);
}

Value Product::broadcastWord(Value elements) {
  Type type = matmul.lhs.getElementType();
  elements = builder.splat(elements, group);
  if (blocking.folds > 1)
    return vector::ShuffleOp::create(
        builder, elements, elements,
        llvm::map_to_vector(llvm::seq(blocking.lanes * group),
                            [&](int64_t i) { return i % group; }));
  if (group > 1)
    elements = builder.bitcast(elements, builder.getI32Type());
  return builder.bitcast(builder.splat(elements, blocking.lanes), type);
}

Value Product::broadcastLhs(const TilePlace &place, const TilePlace::Row &row,
                            const Index &k) {
  Index word = k + builder.getLane(group);
  return broadcastWord(
      stagedLhs ? builder.load(stagedLhs, matmul.lhs.getElementType(),
                               row.inItem * stagedLhsStride + word)
                : evaluator.evaluate(matmul.lhs.value,
                                     {place.batch, row.inMatmul, word}));
}

//===----------------------------------------------------------------------===//
// The right operand
//===----------------------------------------------------------------------===//

Indices Product::locateRhs(const TilePlace &place, const Index &vector,
                           const Index &k, int64_t group) {
  Index lane = builder.getLane(blocking.lanes * group);
  return {place.rhsBatch,
          place.panel * blocking.getColumns() + vector * blocking.lanes +
              lane / group,
          k + lane % group};
}

Value Product::readRhs(const TilePlace &place, const Index &vector,
                       const Index &k) {
  return builder.splat(
      evaluator.evaluate(matmul.rhs.value, locateRhs(place, vector, k, group)),
      blocking.lanes * group);
}

Value Product::loadStagedRhs(const Index &vector, const Index &k) {
  return builder.load(stagedRhs, matmul.rhs.getElementType(),
                      locateStagedRhs(vector, k));
}

Index Product::locateStagedRhs(const Index &vector, const Index &k) {
  return k * blocking.getColumns() + vector * blocking.lanes * group +
         builder.getLane(blocking.lanes * group);
}

std::optional<Origin> Product::findVectors() {
  auto [rhs, group] = storedRhs;
  Indices all = builder.getSpace().addVariables(
      {getShape(rhs)[0], divideCeil(matmul.n, blocking.getColumns()),
       blocking.vectors, divideCeil(matmul.k, group)});
  TilePlace place;
  place.rhsBatch = all[0];
  place.panel = all[1];
  Indices at = locateRhs(place, 0, all[3] * group, group);
  at[1] = at[1] + all[2] * blocking.lanes;
  Origin origin = findOrigin(rhs, at);
  if (!isa<BlockArgument>(origin.tensor) ||
      !origin.getPosition().isBelow(getNumElements(origin.tensor)) ||
      !isConsecutive(origin.getPosition(),
                     builder.getLane(blocking.lanes * group)))
    return std::nullopt;
  return origin;
}

/// Stages `count` columns of an operand that lies in memory in any other way.
void Product::gatherRhs(const TilePlace &place, const Index &first,
                        const Extent &count) {
  Value rhs = matmul.rhs.value,
        zero = builder.getZero(matmul.rhs.getElementType());
  Type word = builder.getI32Type();
  int64_t columns = blocking.getColumns();
  Extent words = blocking.depth / group;
  auto evaluate = [&](const Index &column, const Index &k, int64_t width) {
    return builder.splat(
        evaluator.evaluatePadded(
            rhs, {place.rhsBatch, first + column, place.k + k}, zero),
        width);
  };

  if (blocking.folds > 1)
    return builder.forEach(words, [&](const Index &step) {
      builder.forEach(count, [&](const Index &column) {
        Index lane = builder.getLane(group);
        builder.store(stagedRhs, evaluate(column, step * group + lane, group),
                      (step * columns + column) * group + lane);
      });
    });

  Group accesses = analyze(builder, rhs);
  const ElementRead *leaf = findLargestLeaf(accesses);
  auto getStep = [&](size_t dim) {
    const Atom *variable = getVariable(accesses.getRootIndices()[dim]);
    return leaf && variable ? getPosition(*leaf).getStep(variable) : Extent();
  };
  if (getStep(2) == 1 && getStep(1) != 1) {
    builder.forEachVector(
        words, blocking.lanes, [&](const Index &start, int64_t width) {
          builder.transpose(
              count, width,
              [&](const Index &column) {
                return builder.bitcast(
                    evaluate(column,
                             start * group + builder.getLane(width * group),
                             width * group),
                    word);
              },
              [&](const Index &column, int64_t step, Value value) {
                builder.store(stagedRhs, value,
                              (start + step) * columns + column +
                                  builder.getLane(getWidth(value)));
              });
        });
    return;
  }

  builder.forEach(words, [&](const Index &step) {
    builder.forEachVector(
        count, blocking.lanes, [&](const Index &start, int64_t width) {
          Value value = builder.concat(builder.interleave(
              llvm::map_to_vector(llvm::seq(group), [&](int64_t i) {
                return evaluate(start + builder.getLane(width),
                                step * group + i, width);
              })));
          builder.store(stagedRhs, value,
                        (step * columns + start) * group +
                            builder.getLane(width * group));
        });
  });
}

void Product::gatherPanel(const TilePlace &place, bool needsZeros) {
  int64_t columns = blocking.getColumns();
  stagedRhs =
      builder.allocate(blocking.depth * columns * matmul.rhs.getBits() / 8);
  withColumns(place.panel, [&](const Index &first, const Extent &count) {
    if (needsZeros && count != columns)
      builder.forEach(blocking.depth / group * blocking.vectors,
                      [&](const Index &vector) {
                        builder.store(stagedRhs, getZeroSums(),
                                      vector * blocking.lanes +
                                          builder.getLane(blocking.lanes));
                      });
    gatherRhs(place, first, count);
  });
}

void Product::stageRhs(const TilePlace &place) {
  std::optional<Origin> vectors = findVectors();
  if (!vectors)
    return gatherPanel(place, /*needsZeros=*/false);
  // Rows that lie far apart would evict each other between two tiles. To
  // convert a vector takes less than to store and load it for a single row.
  if (blocking.getTiles() == 1 ||
      ((!vectors->isComputed || blocking.tileRows == 1) && isInPanels()))
    return;

  stagedRhs = builder.allocate(blocking.depth * blocking.getColumns() *
                               matmul.rhs.getBits() / 8);
  hasSeveralTiles =
      *builder.isWithin(place.itemRows - blocking.tileRows - 1, blocking.rows);
  builder.emitIf(hasSeveralTiles, [&] {
    builder.forEach(blocking.depth / group, [&](const Index &step) {
      for (int64_t vector : llvm::seq(blocking.vectors))
        builder.store(stagedRhs, readRhs(place, vector, place.k + step * group),
                      locateStagedRhs(vector, step * group));
    });
  });
}

bool Product::isInPanels() {
  int64_t group = storedRhs.group;
  auto locate = [&](int64_t k) {
    return findOrigin(storedRhs.tensor, {0, 0, k}).getPosition();
  };
  return findVectors() &&
         (isAtMost(matmul.k, group) ||
          locate(group) - locate(0) == blocking.getColumns() * group);
}

Origin Product::findStoredBlock(const TilePlace &place) {
  return findOrigin(
      storedRhs.tensor,
      {place.rhsBatch, place.panel * blocking.getColumns(), place.k});
}

void Product::prefetchBetweenLoops(const TilePlace &place, int64_t depth,
                                   const Index &loop, int64_t loops) {
  // More at once would only wait for each other.
  constexpr int64_t kMaxLines = 16;
  if (!findVectors())
    return;
  Origin block = findStoredBlock(place);
  int64_t bits = plan::getStorageBits(block.tensor.getType());
  int64_t bytes = depth * blocking.getColumns() * bits / 8;
  int64_t lines =
      std::min(llvm::divideCeilSigned(bytes, blocking.getTiles() * loops *
                                                 kCacheLineBytes),
               kMaxLines);
  Index next = (block.getPosition() * bits / 8 + bytes) %
               plan::getStorageBytes(block.tensor.getType());
  Index first = (loop * blocking.getTiles() + place.tile) * lines;
  for (int64_t line : llvm::seq(lines))
    builder.prefetch(block.tensor, next + (first + line) * kCacheLineBytes,
                     /*isNeededSoon=*/false);
}

void Product::prefetchNextBlock(const TilePlace &place, const Index &step,
                                const Extent &steps) {
  if (!blocking.depth.isNumber() || !isInPanels())
    return;
  Origin block = findStoredBlock(place);
  int64_t bits = plan::getStorageBits(block.tensor.getType());
  int64_t bytes = blocking.depth.getNumber() * blocking.getColumns() * bits / 8;
  // A lone tile streams through its weights, and needs only a head start. A
  // short one is likely to be alone, and too quick to fetch a whole block.
  constexpr int64_t kHeadStart = 2048;
  bool streams =
      blocking.getTiles() == 1 || place.getHeight() < blocking.tileRows;
  Index next = block.getPosition() * bits / 8;
  next = streams
             ? next + kHeadStart
             : (next + bytes) % plan::getStorageBytes(block.tensor.getType());
  Extent share = divideCeil(bytes, steps);
  if (!streams) {
    // The number of prefetches is fixed, so few tiles fetch only a part.
    int64_t most = llvm::alignTo(
        divideCeil(share, blocking.getTiles()).getNumber(), kCacheLineBytes);
    Extent tiles = matmul.m.isNumber() ? blocking.getTiles()
                                       : minimum(matmul.m / blocking.tileRows,
                                                 blocking.getTiles());
    share = minimum(divideCeil(share, tiles), most);
  }
  next = next + ((streams ? 0 : place.tile * steps) + step) * share;
  for (int64_t offset = 0; offset < share.getMax(); offset += kCacheLineBytes)
    builder.prefetch(block.tensor, next + offset, streams);
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

Value Product::add(Value lhs, Value rhs) {
  if (getElementTypeOrSelf(lhs).isF32())
    return arith::AddFOp::create(builder, lhs, rhs);
  return arith::AddIOp::create(builder, lhs, rhs);
}

Value Product::getZeroSums() {
  return builder.getZero(
      VectorType::get({blocking.lanes}, builder.getI32Type()));
}

Value Product::getSplat(Value like, int64_t value) {
  return createScalarOrSplatConstant(builder, builder.getLoc(), like.getType(),
                                     value);
}

Value Product::subtract(Value lhs, Value rhs) {
  return arith::SubIOp::create(builder, lhs, rhs);
}

Value Product::shiftLeft(Value value, int64_t bits) {
  return arith::ShLIOp::create(builder, value, getSplat(value, bits));
}

Value Product::shiftRightSigned(Value value, int64_t bits) {
  return arith::ShRSIOp::create(builder, value, getSplat(value, bits));
}

int64_t Product::countSets(const TilePlace &place, const Extent &steps) const {
  // Two additions start in each cycle, and take four.
  constexpr int64_t kInFlight = 8;
  // For a fixed number of rows, the cost model has made the tile wide enough.
  if (matmul.m.isNumber())
    return 1;
  int64_t wanted = kInFlight / (place.getHeight() * blocking.vectors);
  return getDividingWidth(
      steps, llvm::bit_floor<uint64_t>(std::max<int64_t>(wanted, 1)));
}

Sums Product::getZeros(const TilePlace &place, int64_t sets) {
  return Sums(sets * place.getHeight() * blocking.vectors,
              builder.getZero(VectorType::get({blocking.lanes * blocking.folds},
                                              matmul.getAccumulatorType())));
}

Sums Product::addSets(Sums sets, int64_t count) {
  size_t size = sets.size() / count;
  for (size_t number : llvm::seq(size, sets.size()))
    sets[number % size] = add(sets[number % size], sets[number]);
  sets.truncate(size);
  return sets;
}

Value Product::multiplyAdd(Value lhs, Value rhs, Value sum) {
  if (getElementTypeOrSelf(lhs).isF32())
    return vector::FMAOp::create(builder, lhs, rhs, sum);
  if (matmul.lhs.getBits() == 16)
    return multiplyAddWords(builder, builder.getCpu(), lhs, rhs, sum);
  auto addBytes = [&](Value left) {
    sum = matmul.lhs.isUnsigned
              ? multiplyAddBytes(builder, builder.getCpu(), left, rhs, sum)
              : multiplyAddBytes(builder, builder.getCpu(), rhs, left, sum);
  };
  if (builder.getCpu().accumulatesBytes())
    addBytes(lhs);
  else
    for (int64_t half : {0, 1})
      addBytes(keepHalfOfPairs(builder, lhs, half));
  return sum;
}

void Product::multiplyAddEach(ArrayRef<Value> lhs, ArrayRef<Value> rhs,
                              ValueRange sums, Sums &next) {
  const Cpu &cpu = builder.getCpu();
  if (matmul.lhs.getBits() != 16 || !cpu.hasSpareAdders) {
    for (auto [left, right] : llvm::zip_equal(lhs, rhs))
      next.push_back(multiplyAdd(left, right, sums[next.size()]));
    return;
  }
  Sums products;
  for (auto [left, right] : llvm::zip_equal(lhs, rhs))
    products.push_back(callX86(builder, cpu.wordDot->intrinsic,
                               sums.front().getType(), {left, right}));
  keepTogether(builder, cpu, products);
  for (Value product : products)
    next.push_back(add(sums[next.size()], product));
}

Sums Product::addStep(const TilePlace &place, bool readsStaged, const Index &k,
                      ValueRange sums) {
  auto rhs =
      llvm::map_to_vector(llvm::seq(blocking.vectors), [&](int64_t vector) {
        return readsStaged ? loadStagedRhs(vector, k)
                           : readRhs(place, vector, place.k + k);
      });
  Sums next;
  // One row is so wide that all its products at once would spill a sum.
  if (blocking.tileRows == 1) {
    Value lhs = broadcastLhs(place, place.rows.front(), place.k + k);
    for (auto [vector, sum] : llvm::zip_equal(rhs, sums))
      next.push_back(multiplyAdd(lhs, vector, sum));
    return next;
  }
  for (const TilePlace::Row &row : place.rows)
    multiplyAddRow(broadcastLhs(place, row, place.k + k), rhs, sums, next);
  return next;
}

/// The instructions sum in i32, so they take K in parts that cannot overflow.
Sums Product::addStepsInI64(const TilePlace &place, bool readsStaged) {
  Extent steps = blocking.depth / group;
  int64_t most = kMaxExactDepth / group;
  auto addPart = [&](const Index &part, ValueRange totals) {
    Index first = part * most;
    Value count = arith::MinUIOp::create(
        builder, builder.materialize(steps - first), builder.materialize(most));
    Sums zeros(totals.size(), getZeroSums());
    Sums sums = builder.emitLoop(
        builder.addVariable(count, most + 1), most, zeros,
        [&](const Index &position, ValueRange carried) {
          Index step = builder.assumeBelow(first + position, steps);
          prefetchNextBlock(place, step, steps);
          return addStep(place, readsStaged, step * group, carried);
        });
    for (auto [sum, total] : llvm::zip_equal(sums, totals))
      sum = add(total, arith::ExtSIOp::create(builder, total.getType(), sum));
    return sums;
  };
  return builder.emitLoop(divideCeil(steps, most), getZeros(place), addPart);
}

Sums Product::addSteps(const TilePlace &place, bool readsStaged) {
  if (matmul.getAccumulatorType().isInteger(64))
    return addStepsInI64(place, readsStaged);
  // An inner loop for each run keeps divisions out of the addresses.
  Extent steps = blocking.depth / group;
  Extent inner = getStepsInRun();
  int64_t sets = countSets(place, inner),
          size = place.getHeight() * blocking.vectors;
  auto addRun = [&](const Index &outer, ValueRange sums) {
    return builder.emitLoop(
        inner / sets, sums, [&](const Index &position, ValueRange carried) {
          Index turn = outer * (inner / sets) + position;
          prefetchNextBlock(place, turn, steps / sets);
          Sums next;
          for (int64_t set : llvm::seq(sets))
            next.append(addStep(place, readsStaged, (turn * sets + set) * group,
                                carried.slice(set * size, size)));
          return next;
        });
  };
  return addSets(builder.emitLoop(steps / inner, getZeros(place, sets), addRun),
                 sets);
}

Sums Product::accumulate(const TilePlace &place) {
  if (!hasSeveralTiles)
    return addSteps(place, /*readsStaged=*/bool(stagedRhs));
  // An item has one short tile at most, which does not repay a second loop.
  if (place.getHeight() < blocking.tileRows)
    return addSteps(place, /*readsStaged=*/false);
  auto branch =
      scf::IfOp::create(builder, ValueRange(getZeros(place)).getTypes(),
                        hasSeveralTiles, /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(builder);
  for (Block *block : {branch.thenBlock(), branch.elseBlock()}) {
    builder.setInsertionPointToStart(block);
    scf::YieldOp::create(
        builder, addSteps(place, /*readsStaged=*/block == branch.thenBlock()));
  }
  return branch.getResults();
}

/// Adds up the lanes of each column.
Value Product::addFolds(Value sum) {
  while (getWidth(sum) > std::max<int64_t>(blocking.lanes, 2)) {
    auto halves = vector::DeinterleaveOp::create(builder, sum);
    sum = add(halves.getRes1(), halves.getRes2());
  }
  if (blocking.lanes > 1)
    return sum;
  Value first = builder.slice(sum, 0, 1);
  return add(first, builder.slice(sum, 1, 1));
}

void Product::computeSums(const TilePlace &place, SumVisitor visit) {
  Sums sums = accumulate(place);
  for (int64_t number : llvm::seq<int64_t>(sums.size()))
    visit(number / blocking.vectors, number % blocking.vectors,
          addFolds(sums[number]));
}
