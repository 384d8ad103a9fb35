//===- Scan.cpp - Scans on a GPU ------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// A long column is cut into parts, each for a workgroup. One launch writes the
// total of each part. In the next, each workgroup combines the totals before
// its own, and scans its part from there, a tile at a time. No workgroup waits
// for another, and the order of a float sum is the same in every run.

#include "Conversion/LinalgToGPU/Irregular/Schedules.h"
#include "Dialect/Irregular/Transforms/Formulas.h"
#include "Emit/Irregular/Access.h"

using namespace mlir;

namespace qdq::irregular {

namespace {
struct Parts {
  Parts(ScanOp op, plan::RowsAttr schedule);

  Extent columns, length;
  /// The workgroups that one part of all the columns takes.
  Extent groups;
  int64_t tile;
  Extent count, partLength;
  Type wideType;
};

class Scanner {
public:
  Scanner(GPUBuilder &builder, ScanOp op, plan::RowsAttr schedule);

  void writeTotals();
  void writeResults();

private:
  Expr get(const Index &index) { return materialize(builder, index); }
  Expr combine(Expr lhs, Expr rhs) {
    return irregular::combine(op.getCombiner(), lhs, rhs);
  }
  Array getTotals() {
    return {builder, getWorkspace(builder), parts.wideType,
            parts.count * parts.columns};
  }
  /// The element that the column's step `number` takes.
  Indices locate(Expr number);
  Expr read(Expr number) {
    return evaluate(builder, builder.getEvaluator(), op.getInput(),
                    locate(number))
        .to(parts.wideType);
  }
  /// Gives the total of `own` over the column's earlier threads, and over all.
  std::pair<Expr, Expr> scanThreads(Expr own);
  /// The total of what `take` gives from `first` up to `last`.
  Expr reduce(Expr first, Expr last, function_ref<Expr(Expr)> take);

  GPUBuilder &builder;
  ScanOp op;
  plan::RowsAttr schedule;
  Parts parts;
  /// `place` counts the threads of a column, which are `stride` apart.
  Index part, column, place;
  int64_t stride;
  Expr neutral, begin, end;
  Value lds;
};
} // namespace

Parts::Parts(ScanOp op, plan::RowsAttr schedule)
    : columns(getShape(op)[0] * getShape(op)[2]), length(getShape(op)[1]),
      groups(divideCeil(columns, schedule.getRows())),
      tile(schedule.getWidth() * schedule.getThreads()),
      wideType(getWideType(op.getType().getElementType())) {
  // This many workgroups fill any chip. A part of one tile would not repay the
  // launch, and the totals before a part must be few tiles too.
  constexpr int64_t kWorkgroups = 1024, kMinTiles = 2, kMaxTilesOfTotals = 4;
  Extent most = minimum(kWorkgroups / groups, kMaxTilesOfTotals * tile);
  count = length.getMax() <= kMinTiles * tile
              ? 1
              : maximum(minimum(divideCeil(length, kMinTiles * tile), most), 1);
  partLength = divideCeil(divideCeil(length, tile), count) * tile;
}

Scanner::Scanner(GPUBuilder &builder, ScanOp op, plan::RowsAttr schedule)
    : builder(builder), op(op), schedule(schedule), parts(op, schedule) {
  int64_t threads = schedule.getThreads(), columns = schedule.getRows();
  const GPUBuilder::Thread &thread =
      builder.launch(parts.count * parts.groups, threads * columns);
  Indices at = delinearize(thread.workgroup, {parts.count, parts.groups});
  // Neighbouring threads take neighbouring elements in memory.
  bool isAlongColumn = getShape(op)[2] == 1;
  stride = isAlongColumn ? 1 : columns;
  part = at[0];
  place = thread.id / stride % threads;
  column =
      builder.clamp(at[1] * columns + (isAlongColumn ? thread.id / threads
                                                     : thread.id % columns),
                    parts.columns);
  neutral = createNeutral(builder, op.getCombiner(), parts.wideType);
  begin = lesser(get(part * parts.partLength), get(parts.length));
  end = begin + lesser(get(parts.partLength), get(parts.length) - begin);
  Extent bytes = 2 * threads * columns * plan::getStorageBytes(parts.wideType);
  if (threads > 1)
    lds = builder.allocateLDS(bytes.getNumber());
}

Indices Scanner::locate(Expr number) {
  if (op.getReversed())
    number = get(parts.length - 1) - number;
  Extent inner = getShape(op)[2];
  return {column / inner, assumeBelow(builder, number, parts.length),
          column % inner};
}

/// Each thread takes in the one that is 1 before it, then 2, 4 and so on. The
/// steps use the two halves of LDS in turn, and so need one barrier each.
std::pair<Expr, Expr> Scanner::scanThreads(Expr own) {
  int64_t threads = schedule.getThreads(), half = builder.getNumThreads();
  if (threads == 1)
    return {neutral, own};
  Array shared(builder, lds, parts.wideType, 2 * half);
  Index id = builder.getThread().id, first = id - place * stride;
  int64_t offset = 0;
  auto publish = [&] {
    offset = half - offset;
    shared.store(id + offset, own);
    builder.synchronize();
  };
  auto getEarlier = [&](int64_t distance) {
    Expr isThere = get(place) >= distance;
    Expr other = select(isThere, get(id) - distance * stride, get(id));
    return select(isThere, shared.load(other + offset), neutral);
  };
  for (int64_t distance = 1; distance < threads; distance *= 2) {
    publish();
    own = combine(getEarlier(distance), own);
  }
  publish();
  Expr before = getEarlier(1);
  Expr all = shared.load(get(first) + (offset + (threads - 1) * stride));
  builder.synchronize();
  return {before, all};
}

Expr Scanner::reduce(Expr first, Expr last, function_ref<Expr(Expr)> take) {
  Range own{first + get(place), last, schedule.getThreads()};
  Exprs total = forEach(own, neutral, [&](Expr number, Carried sum) {
    return Exprs{combine(sum[0], take(number))};
  });
  return scanThreads(total[0]).second;
}

void Scanner::writeTotals() {
  Expr total = reduce(begin, end, [&](Expr number) { return read(number); });
  when(get(place) == 0,
       [&] { getTotals().store(part * parts.columns + column, total); });
}

void Scanner::writeResults() {
  Expr earlier = neutral;
  if (parts.count != 1)
    earlier = reduce(begin.literal(0), get(part), [&](Expr other) {
      return getTotals().load(other * get(parts.columns) + get(column));
    });

  Array result(builder, builder.getResultBuffer(0), op);
  int64_t width = schedule.getWidth();
  forEach({begin, end, parts.tile}, earlier, [&](Expr start, Carried carry) {
    Expr first = start + get(place * width);
    Exprs totals = {neutral};
    for (int64_t i : llvm::seq(width)) {
      Expr own =
          select(first + i < end, read(lesser(first + i, end - 1)), neutral);
      totals.push_back(i == 0 ? own : combine(totals.back(), own));
    }
    auto [others, all] = scanThreads(totals.back());
    Expr before = combine(carry[0], others);
    for (int64_t i : llvm::seq(width))
      when(first + i < end, [&] {
        Expr total = combine(before, totals[op.getExclusive() ? i : i + 1]);
        result.store(linearize(locate(first + i), getShape(op)),
                     total.to(op.getType().getElementType()));
      });
    return Exprs{combine(carry[0], all)};
  });
}

plan::RowsAttr selectSchedule(ScanOp op, const Chip &chip) {
  constexpr int64_t kMaxWidth = 4;
  Extents shape = getShape(op);
  int64_t width = cover(shape[1], kMaxWidth);
  int64_t neighbours = cover(shape[2].estimate(), chip.getWaveSize());
  int64_t threads = cover(divideCeil(shape[1], width), kThreads / neighbours);
  return plan::RowsAttr::get(op.getContext(), width, threads,
                             cover(shape[0] * shape[2], kThreads / threads),
                             /*repeats=*/1);
}

Extent getWorkspaceBytes(ScanOp op, plan::RowsAttr schedule) {
  Parts parts(op, schedule);
  return parts.count == 1 ? 0
                          : parts.count * parts.columns *
                                plan::getStorageBytes(parts.wideType);
}

void addLaunches(ScanOp op, plan::RowsAttr schedule, Launches &launches) {
  launches.add("_totals", getIndicator(Parts(op, schedule).count, 2),
               [&](GPUBuilder &builder) {
                 Scanner(builder, op, schedule).writeTotals();
               });
  launches.add("", 1, [&](GPUBuilder &builder) {
    Scanner(builder, op, schedule).writeResults();
  });
}

} // namespace qdq::irregular
