//===- Ranks.cpp - Top-k and suppression on a CPU -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Irregular/Irregular.h"

#include "Conversion/LinalgToCPU/Irregular/RowSorter.h"
#include "Emit/Irregular/Keys.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace qdq::irregular {

/// About how long it takes to find `k` in each row of `tensor`.
static double estimateCycles(Value tensor, const Extent &k) {
  constexpr double kCyclesPerCandidate = 100;
  Extents shape = getShape(tensor);
  auto length = double(shape.pop_back_val().estimate());
  return double(getProduct(shape).estimate()) *
         (length + kCyclesPerCandidate * double(k.estimate()));
}

void emitTopK(CPUBuilder &builder, TopKOp op, int64_t width) {
  Extent rows = getShape(op)[0], k = getShape(op)[1];
  Array result(builder, builder.getResultBuffers().front(), op);
  builder.emitParallelLoop(
      rows, estimateCycles(op.getInput(), k), [&](const Index &row, Value) {
        RowSorter sorter(builder, op.getInput(), {row}, op.getCombiner(), k,
                         width);
        Expr first = sorter.sort(sorter.findBound()).first;
        builder.forEach(k, [&](const Index &i) {
          Expr position = sorter.getPosition(first + materialize(builder, i));
          result.store(row * k + i, position.to(builder.getI64Type()));
        });
      });
}

namespace {
/// The boxes that one class has kept, with an array for each coordinate.
class KeptBoxes {
public:
  KeptBoxes(CPUBuilder &builder, const Extent &k, int64_t width)
      : builder(builder), width(width), capacity(roundUp(k, width)),
        coordinates(builder, builder.allocate(capacity * 4 * sizeof(float)),
                    builder.getF32Type(), capacity * 4) {}

  /// Whether any of the first `count` suppresses `box`.
  Expr suppress(Expr count, const Box &box, Expr limit) const;
  void put(Expr number, const Box &box) const;

private:
  CPUBuilder &builder;
  int64_t width;
  Extent capacity;
  Array coordinates;
};
} // namespace

Expr KeptBoxes::suppress(Expr count, const Box &box, Expr limit) const {
  auto testVector = [&](Carried state) {
    Index at = getVector(builder, state[0], width, capacity);
    Box kept;
    for (auto [axis, coordinate] : llvm::enumerate(kept))
      coordinate = coordinates.load(at + capacity * axis);
    Value hits =
        (materialize(builder, at) < count) & overlaps(kept, box, limit);
    if (width > 1)
      hits =
          vector::ReductionOp::create(builder, vector::CombiningKind::OR, hits);
    return Exprs{state[0] + 1, {builder, hits}};
  };
  return repeatWhile(
      {count.literal(0), count != count},
      [&](Carried state) { return (state[0] * width < count) & ~state[1]; },
      testVector)[1];
}

void KeptBoxes::put(Expr number, const Box &box) const {
  Index at = assumeBelow(builder, number, capacity);
  for (auto [axis, coordinate] : llvm::enumerate(box))
    coordinates.store(at + capacity * axis, coordinate);
}

static void suppressClass(CPUBuilder &builder, SuppressOp op, const Index &row,
                          int64_t width) {
  auto read = [&](Value tensor, ArrayRef<Index> at) {
    return evaluate(builder, builder.getEvaluator(), tensor, at);
  };
  Extents shape = getShape(op.getScores());
  Extent length = shape.pop_back_val(), k = getShape(op)[2];
  Indices at = delinearize(row, shape);
  RowSorter sorter(builder, op.getScores(), at, Combiner::Maximum, length,
                   width);
  KeptBoxes boxes(builder, k, std::min(width, builder.getCpu().getLanes()));
  Array result(builder, builder.getResultBuffers().front(), op);

  Expr allOnes = ~Expr(builder, builder.getZero(builder.getI32Type()));
  Expr limit = read(op.getMaxOverlap(), {});
  std::optional<Expr> least;
  if (op.getMinScore())
    least = read(op.getMinScore(), {});
  RowSorter::Span sorted =
      sorter.sort(least ? createKey(Combiner::Maximum, *least) - 1 : allOnes);

  auto consider = [&](Carried state) {
    Expr kept = state[1],
         position = sorter.getPosition(sorted.first + state[0]);
    Index i = assumeBelow(builder, position, length);
    Box box;
    for (auto [axis, coordinate] : llvm::enumerate(box))
      coordinate = read(op.getBoxes(), {at[0], i, int64_t(axis)});
    Expr stays = ~boxes.suppress(kept, box, limit);
    // NaN has the best key, but exceeds nothing.
    if (least)
      stays = stays & (read(op.getScores(), {at[0], at[1], i}) > *least);
    when(stays, [&] {
      boxes.put(kept, box);
      result.store(row * k + assumeBelow(builder, kept, k), position);
    });
    return Exprs{state[0] + 1, kept + stays.to(kept.getElementType())};
  };
  builder.forEachVector(k, width, [&](const Index &start, int64_t own) {
    result.store(row * k + start + builder.getLane(own), allOnes);
  });
  Expr zero = sorted.count.literal(0);
  repeatWhile(
      {zero, zero},
      [&](Carried state) {
        return (state[0] < sorted.count) & (state[1] < materialize(builder, k));
      },
      consider);
}

void emitSuppress(CPUBuilder &builder, SuppressOp op, int64_t width) {
  Extents shape = getShape(op);
  builder.emitParallelLoop(
      shape[0] * shape[1], estimateCycles(op.getScores(), shape[2]),
      [&](const Index &row, Value) { suppressClass(builder, op, row, width); });
}

} // namespace qdq::irregular
