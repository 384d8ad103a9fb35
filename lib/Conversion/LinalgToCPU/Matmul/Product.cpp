//===- Product.cpp - The sums of one register tile ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Matmul/Product.h"

#include "Conversion/LinalgToCPU/Builder/Instructions.h"
#include "Conversion/LinalgToCPU/Builder/LoopNest.h"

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
  builder.forEach(blocking.rows, [&](const Index &own) {
    Index row = place.firstRow + own;
    builder.emitIf(*builder.isWithin(row, matmul.m),
                   [&] { body(own, builder.assumeBelow(row, matmul.m)); });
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

Value Product::broadcastLhs(const TilePlace &place, int64_t row,
                            const Index &k) {
  Type type = matmul.lhs.getElementType();
  Index own = place.tileRow + row, word = k + builder.getLane(group);
  Value value =
      stagedLhs ? builder.load(stagedLhs, type, own * stagedLhsStride + word)
                : evaluator.evaluate(matmul.lhs.value,
                                     {place.batch, place.row + row, word});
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
  builder.forEach(blocking.depth / group, [&](const Index &step) {
    for (int64_t vector : llvm::seq(blocking.vectors))
      builder.store(
          stagedRhs,
          evaluator.evaluate(
              matmul.rhs.value,
              locateRhs(place, vector, place.k + step * group, group)),
          locateStagedRhs(vector, step * group));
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
  // A lone tile streams through its weights, and needs only a head start.
  constexpr int64_t kHeadStart = 2048;
  bool streams = blocking.getTiles() == 1;
  Index next = block.getPosition() * bits / 8;
  next = streams
             ? next + kHeadStart
             : (next + bytes) % plan::getStorageBytes(block.tensor.getType());
  int64_t share =
      llvm::divideCeilSigned(bytes, steps.getNumber() * blocking.getTiles());
  for (int64_t offset = 0; offset < share; offset += kCacheLineBytes)
    builder.prefetch(block.tensor,
                     next + (place.tile * steps + step) * share + offset,
                     streams);
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

Value Product::multiplyAdd(Value lhs, Value rhs, Value sum) {
  if (getElementTypeOrSelf(lhs).isF32())
    return vector::FMAOp::create(builder, lhs, rhs, sum);
  if (matmul.lhs.getBits() == 16)
    return multiplyAddWords(builder, builder.getCpu(), lhs, rhs, sum);
  if (!matmul.lhs.isUnsigned)
    std::swap(lhs, rhs);
  return multiplyAddBytes(builder, builder.getCpu(), lhs, rhs, sum);
}

Sums Product::accumulate(const TilePlace &place, Sums sums) {
  // An inner loop for each run keeps divisions out of the addresses.
  Extent steps = blocking.depth / group;
  Extent inner = stagedLhs || lhsRun % group != 0
                     ? steps
                     : getCommonDivisor(steps, lhsRun / group);
  return builder.emitLoop(
      steps / inner, sums, [&](const Index &outer, ValueRange sums) {
        return builder.emitLoop(
            inner, sums, [&](const Index &position, ValueRange carried) {
              Index step = outer * inner + position, k = step * group;
              prefetchNextBlock(place, step, steps);
              auto rhs = llvm::map_to_vector(
                  llvm::seq(blocking.vectors), [&](int64_t vector) {
                    return stagedRhs ? builder.load(stagedRhs,
                                                    matmul.rhs.getElementType(),
                                                    locateStagedRhs(vector, k))
                                     : evaluator.evaluate(
                                           matmul.rhs.value,
                                           locateRhs(place, vector, place.k + k,
                                                     group));
                  });
              Sums next;
              for (int64_t row : llvm::seq(blocking.tileRows)) {
                Value lhs = broadcastLhs(place, row, place.k + k);
                for (Value vector : rhs)
                  next.push_back(
                      multiplyAdd(lhs, vector, carried[next.size()]));
              }
              return next;
            });
      });
}
