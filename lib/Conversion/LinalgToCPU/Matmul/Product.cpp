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
      storedRhs{matmul.rhs.value, getGroupSize(matmul)},
      group(getGroupSize(matmul)) {
  Group lhs = analyze(builder, matmul.lhs.value);
  lhsRun =
      getCommonDivisor(getRunLength(lhs, lhs.getRootIndices()[2]), matmul.k);
}

void Product::forEachRow(
    const TilePlace &place,
    function_ref<void(const Index &, const Index &)> body) {
  builder.forEach(place.itemRows, blocking.rows, [&](const Index &own) {
    body(own, builder.assumeBelow(place.firstRow + own, matmul.m));
  });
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
  if (isa<BlockArgument>(origin.tensor) && !origin.isComputed &&
      matmul.k % group == 0 &&
      isConsecutive(origin.getPosition(), builder.getLane(group)))
    return;

  // An odd number of cache lines spreads the rows over the cache's sets.
  int64_t bytes = matmul.lhs.getBits() / 8;
  stagedLhsStride =
      (divideCeil((matmul.k + (matmul.k.isNumber() ? 0 : group)) * bytes,
                  kCacheLineBytes) /
           2 * 2 +
       1) *
      kCacheLineBytes / bytes;
  stagedLhs = builder.allocate(blocking.rows * stagedLhsStride * bytes);
  Group accesses = analyze(builder, lhs);
  int64_t maxWidth = chooseWidth(accesses, accesses.getRootIndices()[2],
                                 blocking.lanes * group);
  if (lhsRun != matmul.k)
    maxWidth = blocking.lanes * group;

  forEachRow(place, [&](const Index &own, const Index &row) {
    // With zeros past the end of K, the right operand may hold anything there.
    if (matmul.k % group != 0)
      builder.store(stagedLhs, builder.getZero(matmul.lhs.getElementType()),
                    own * stagedLhsStride + matmul.k / group * group +
                        builder.getLane(group));
    builder.forEach(matmul.k / lhsRun, [&](const Index &outer) {
      builder.forEachVector(
          lhsRun, maxWidth, [&](const Index &start, int64_t width) {
            Index k = outer * lhsRun + start + builder.getLane(width);
            builder.store(stagedLhs,
                          evaluator.evaluate(lhs, {place.batch, row, k}),
                          own * stagedLhsStride + k);
          });
    });
  });
}

Value Product::broadcastLhs(const TilePlace &place, const TilePlace::Row &row,
                            const Index &k) {
  Type type = matmul.lhs.getElementType();
  Index word = k + builder.getLane(group);
  Value value =
      stagedLhs
          ? builder.load(stagedLhs, type, row.inItem * stagedLhsStride + word)
          : evaluator.evaluate(matmul.lhs.value,
                               {place.batch, row.inMatmul, word});
  if (group > 1)
    value = builder.bitcast(builder.splat(value, group), builder.getI32Type());
  return builder.bitcast(builder.splat(value, blocking.lanes), type);
}

//===----------------------------------------------------------------------===//
// The right operand
//===----------------------------------------------------------------------===//

Indices Product::locateRhs(const TilePlace &place, int64_t vector,
                           const Index &k, int64_t group) {
  Index lane = builder.getLane(blocking.lanes * group);
  return {place.batch,
          place.panel * blocking.getColumns() + vector * blocking.lanes +
              lane / group,
          k + lane % group};
}

Index Product::locateStagedRhs(int64_t vector, const Index &k) {
  return k * blocking.getColumns() + vector * blocking.lanes * group +
         builder.getLane(blocking.lanes * group);
}

std::optional<Origin> Product::findVectors() {
  auto [rhs, group] = storedRhs;
  Indices all = builder.getSpace().addVariables(
      {matmul.batch, divideCeil(matmul.n, blocking.getColumns()),
       blocking.vectors, divideCeil(matmul.k, group)});
  Indices at = locateRhs({all[0], 0, all[1]}, 0, all[3] * group, group);
  at[1] = at[1] + all[2] * blocking.lanes;
  Origin origin = findOrigin(rhs, at);
  if (!isa<BlockArgument>(origin.tensor) ||
      !origin.getPosition().isBelow(getNumElements(origin.tensor)) ||
      !isConsecutive(origin.getPosition(),
                     builder.getLane(blocking.lanes * group)))
    return std::nullopt;
  return origin;
}

void Product::withColumns(
    const Index &panel,
    function_ref<void(const Index &, const Extent &)> body) {
  int64_t columns = blocking.getColumns();
  Extent whole = matmul.n / columns;
  if (matmul.n % columns == 0 || whole == 0)
    return body(panel * columns, whole == 0 ? matmul.n : columns);
  builder.emitIf(*builder.isWithin(panel, whole), [&] {
    body(builder.addVariable(builder.materialize(panel), whole) * columns,
         columns);
  });
  builder.emitIf(*builder.isWithin(panel - whole, 1),
                 [&] { body(whole * columns, matmul.n % columns); });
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
            rhs, {place.batch, first + column, place.k + k}, zero),
        width);
  };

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

void Product::stageRhs(const TilePlace &place) {
  // Rows that lie far apart would evict each other between two tiles.
  std::optional<Origin> vectors = findVectors();
  if (vectors &&
      (blocking.getTiles() == 1 || (!vectors->isComputed && isInPanels())))
    return;

  stagedRhs = builder.allocate(blocking.depth * blocking.getColumns() *
                               matmul.rhs.getBits() / 8);
  if (!vectors)
    return withColumns(place.panel,
                       [&](const Index &first, const Extent &count) {
                         gatherRhs(place, first, count);
                       });
  hasSeveralTiles =
      *builder.isWithin(place.itemRows - blocking.tileRows - 1, blocking.rows);
  builder.emitIf(hasSeveralTiles, [&] {
    builder.forEach(blocking.depth / group, [&](const Index &step) {
      for (int64_t vector : llvm::seq(blocking.vectors))
        builder.store(
            stagedRhs,
            evaluator.evaluate(
                matmul.rhs.value,
                locateRhs(place, vector, place.k + step * group, group)),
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

void Product::prefetchNextBlock(const TilePlace &place, const Index &step,
                                const Extent &steps) {
  if (!blocking.depth.isNumber() || !isInPanels())
    return;
  Origin block =
      findOrigin(storedRhs.tensor,
                 {place.batch, place.panel * blocking.getColumns(), place.k});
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
              builder.getZero(VectorType::get({blocking.lanes},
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
  if (!matmul.lhs.isUnsigned)
    std::swap(lhs, rhs);
  return multiplyAddBytes(builder, builder.getCpu(), lhs, rhs, sum);
}

Sums Product::addStep(const TilePlace &place, bool readsStaged, const Index &k,
                      ValueRange sums) {
  auto rhs =
      llvm::map_to_vector(llvm::seq(blocking.vectors), [&](int64_t vector) {
        return readsStaged
                   ? builder.load(stagedRhs, matmul.rhs.getElementType(),
                                  locateStagedRhs(vector, k))
                   : evaluator.evaluate(
                         matmul.rhs.value,
                         locateRhs(place, vector, place.k + k, group));
      });
  Sums next;
  for (const TilePlace::Row &row : place.rows) {
    Value lhs = broadcastLhs(place, row, place.k + k);
    for (Value vector : rhs)
      next.push_back(multiplyAdd(lhs, vector, sums[next.size()]));
  }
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
    Sums zeros(totals.size(), builder.getZero(VectorType::get(
                                  {blocking.lanes}, builder.getI32Type())));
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
  Extent inner = stagedLhs || lhsRun % group != 0
                     ? steps
                     : getCommonDivisor(steps, lhsRun / group);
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
