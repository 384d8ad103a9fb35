//===- Suppress.cpp - Non-maximum suppression on a GPU --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The boxes come in order, and a workgroup takes a wave's worth at a time.
// Every wave holds the same ones, one in each lane, and tests them against its
// share of the boxes that are kept. Then the survivors meet each other: the
// first one stays, and removes those that it overlaps, until none is left.

#include "Conversion/LinalgToGPU/Irregular/Schedules.h"
#include "Dialect/Irregular/Transforms/Formulas.h"
#include "Emit/Irregular/Access.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"

using namespace mlir;

namespace qdq::irregular {

namespace {
class Suppressor {
public:
  Suppressor(GPUBuilder &builder, SuppressOp op, plan::RowsAttr schedule);
  void run();

private:
  Expr get(const Index &index) { return materialize(builder, index); }
  Expr read(Value tensor, ArrayRef<Index> at) {
    return evaluate(builder, builder.getEvaluator(), tensor, at);
  }
  /// A bit for each lane.
  Expr getMask(Expr condition) {
    return {builder,
            ROCDL::BallotOp::create(builder, maskType, condition.getValue())};
  }
  /// Where the box `number` of those that are kept lies in the workspace.
  Index locateBox(Expr number) {
    return (thread.workgroup * k + assumeBelow(builder, number, k)) * 4 +
           builder.getSpace().getLane(4);
  }
  /// The lanes whose box is a candidate that none of the `kept` suppresses.
  Expr findSurvivors(const Box &box, Expr isCandidate, Expr kept);
  /// Keeps survivors, and gives how many boxes are kept then.
  Expr keep(const Box &box, Expr position, Expr survivors, Expr kept);

  GPUBuilder &builder;
  SuppressOp op;
  Extents shape;
  Extent k;
  const GPUBuilder::Thread &thread;
  int64_t waveSize, waves;
  Type maskType;
  Array result, boxes, masks;
  Expr limit;
};
} // namespace

Suppressor::Suppressor(GPUBuilder &builder, SuppressOp op,
                       plan::RowsAttr schedule)
    : builder(builder), op(op), shape(getShape(op.getScores())),
      k(getShape(op)[2]),
      thread(builder.launch(shape[0] * shape[1], schedule.getThreads())),
      waveSize(builder.getChip().getWaveSize()),
      waves(schedule.getThreads() / waveSize),
      maskType(builder.getIntegerType(waveSize)),
      result(builder, builder.getResultBuffer(0), op),
      boxes(builder, getWorkspace(builder), builder.getF32Type(),
            getNumElements(op) * 4),
      masks(builder, builder.allocateLDS(waves * waveSize / 8), maskType,
            waves),
      limit(read(op.getMaxOverlap(), {})) {}

Expr Suppressor::findSurvivors(const Box &box, Expr isCandidate, Expr kept) {
  Range share{get(thread.wave), kept, waves};
  Exprs survives = forEach(share, isCandidate, [&](Expr number, Carried all) {
    Expr coordinates = boxes.load(locateBox(number));
    Box other;
    for (auto [axis, coordinate] : llvm::enumerate(other))
      coordinate = {builder, builder.slice(coordinates, axis, 1)};
    return Exprs{all[0] & ~overlaps(other, box, limit)};
  });
  Expr mask = getMask(survives[0]);
  if (waves == 1)
    return mask;
  when(get(thread.lane) == 0, [&] { masks.store(thread.wave, mask); });
  builder.synchronize();
  for (int64_t wave : llvm::seq(waves))
    mask = mask & masks.load(wave);
  builder.synchronize();
  return mask;
}

Expr Suppressor::keep(const Box &box, Expr position, Expr survivors,
                      Expr kept) {
  auto keepFirst = [&](Carried state) {
    Expr rest = state[0], number = state[1];
    Value lane = Expr(builder, LLVM::CountTrailingZerosOp::create(
                                   builder, maskType, rest.getValue(),
                                   /*is_zero_poison=*/true))
                     .to(builder.getI32Type());
    auto fromLane = [&](Expr own) {
      return Expr(builder, ROCDL::ReadlaneOp::create(
                               builder, own.getElementType(), own, lane));
    };
    Box best;
    llvm::transform(box, best.begin(), fromLane);
    Expr own = fromLane(position);
    // Every lane of one wave writes the box, and only that wave reads it. So a
    // thread reads what it wrote itself, which needs no fence.
    when((number & (waves - 1)) == get(thread.wave), [&] {
      boxes.store(locateBox(number),
                  {builder, builder.concat(llvm::to_vector_of<Value>(best))});
      result.store(get(thread.workgroup * k) + number, own);
    });
    return Exprs{rest & (rest - 1) & ~getMask(overlaps(best, box, limit)),
                 number + 1};
  };
  return repeatWhile(
      {survivors, kept},
      [&](Carried state) { return (state[0] != 0) & (state[1] < get(k)); },
      keepFirst)[1];
}

void Suppressor::run() {
  Indices at = delinearize(thread.workgroup, ArrayRef(shape).drop_back());
  Expr length = get(shape[2]), zero = length.literal(0);
  Type i32 = builder.getI32Type();
  auto takeBoxes = [&](Carried state) {
    Expr rank = state[0] + get(thread.lane), next = state[0] + waveSize;
    Expr position =
        read(op.getOrder(),
             {at[0], at[1],
              assumeBelow(builder, lesser(rank, length - 1), shape[2])})
            .to(i32);
    Index i = assumeBelow(builder, position, shape[2]);
    Expr isCandidate = rank < length;
    if (op.getMinScore()) {
      Expr score = read(op.getScores(), {at[0], at[1], i});
      Expr least = read(op.getMinScore(), {});
      isCandidate = isCandidate & (score > least);
      next = select(getMask(score <= least) == 0, next, length);
    }
    Box box;
    for (auto [axis, coordinate] : llvm::enumerate(box))
      coordinate = read(op.getBoxes(), {at[0], i, int64_t(axis)});
    return Exprs{next,
                 keep(box, position, findSurvivors(box, isCandidate, state[1]),
                      state[1])};
  };
  Expr kept = repeatWhile(
      {zero, zero},
      [&](Carried state) { return (state[0] < length) & (state[1] < get(k)); },
      takeBoxes)[1];
  forEach({kept + get(thread.id), get(k), builder.getNumThreads()},
          [&](Expr number) {
            result.store(get(thread.workgroup * k) + number, ~zero.to(i32));
          });
}

plan::RowsAttr selectSchedule(SuppressOp op, const Chip &chip) {
  // A wave with fewer boxes than this to test would mostly wait for the others.
  constexpr int64_t kBoxesPerWave = 16, kMaxWaves = 8;
  int64_t waves = cover(divideCeil(getShape(op)[2], kBoxesPerWave), kMaxWaves);
  return plan::RowsAttr::get(op.getContext(), /*width=*/1,
                             waves * chip.getWaveSize(), /*rows=*/1,
                             /*repeats=*/1);
}

Extent getWorkspaceBytes(SuppressOp op, plan::RowsAttr) {
  return getNumElements(op) * 4 * sizeof(float);
}

void addLaunches(SuppressOp op, plan::RowsAttr schedule, Launches &launches) {
  launches.add("", 1, [&](GPUBuilder &builder) {
    Suppressor(builder, op, schedule).run();
  });
}

} // namespace qdq::irregular
