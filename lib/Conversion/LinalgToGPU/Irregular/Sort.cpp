//===- Sort.cpp - Top-k on a GPU ------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// An entry is an element's key above its position, so no two are equal, and any
// sort is stable. The first launch sorts each tile of a row, and keeps its best
// `k` entries as a run. Each further launch joins several runs into one, until
// the last one writes the result. A run's span is how many elements it is the
// best of.
//
// For the best 50 of 150,000 with tiles of 2,048, the first launch leaves 74
// runs. A tile holds 40 of those, so the second leaves 2, and the third is the
// last. Runs that are too long for that are merged in pairs.

#include "Conversion/LinalgToGPU/Irregular/Schedules.h"
#include "Emit/Irregular/Access.h"
#include "Emit/Irregular/Keys.h"

using namespace mlir;

namespace qdq::irregular {

constexpr int64_t kPositionBits = 32;

namespace {
/// The sizes of the runs, which lie in one of two halves of the workspace.
struct Runs {
  Runs(TopKOp op, plan::RowsAttr schedule);

  Extent getLength(const Extent &span) const { return minimum(k, span); }
  Extent getCount(const Extent &span) const { return divideCeil(length, span); }
  /// The entries in all the runs of a row. Only the last may be short.
  Extent countEntries(const Extent &span) const {
    return length / span * getLength(span) + minimum(k, length % span);
  }
  bool needsJoins() const { return length.getMax() > tile; }
  Extent getHalf() const { return rows * countEntries(tile); }

  Extent rows, length, k;
  int64_t tile;
  /// How many runs a launch joins into one.
  int64_t fanIn = 2;
  Type entryType;
};

/// Emits one function, which writes runs of `span` to the half `side`.
class Sorter {
public:
  Sorter(GPUBuilder &builder, TopKOp op, plan::RowsAttr schedule, Extent span,
         Extent side)
      : builder(builder), op(op), schedule(schedule), runs(op, schedule),
        span(std::move(span)), side(std::move(side)) {}

  void sortElements();
  /// These join the runs of `earlier`, which is `span / fanIn`.
  void sortRuns(const Extent &earlier);
  void mergeRuns(const Extent &earlier);

private:
  using Reader = function_ref<Expr(const Index &row, Expr number)>;
  /// Sorts each `group` of a row's `count` entries.
  void sortGroups(const Extent &count, int64_t group, Reader read);
  void sortTile(const Array &tile, Expr base, Expr thread, Expr count);

  Expr get(const Index &index) { return materialize(builder, index); }
  Array getEntries() {
    return {builder, getWorkspace(builder), runs.entryType, 2 * runs.getHalf()};
  }
  Expr readEntry(const Index &row, Expr number) {
    return getEntries().load(
        get(row * runs.countEntries(runs.tile) + (1 - side) * runs.getHalf()) +
        number);
  }
  void writeEntry(const Index &row, const Index &run, Expr rank, Expr entry);

  GPUBuilder &builder;
  TopKOp op;
  plan::RowsAttr schedule;
  Runs runs;
  Extent span, side;
};
} // namespace

Runs::Runs(TopKOp op, plan::RowsAttr schedule)
    : rows(getShape(op)[0]), length(getShape(op.getInput())[1]),
      k(getShape(op)[1]), tile(schedule.getWidth() * schedule.getThreads()),
      entryType(IntegerType::get(
          op.getContext(),
          2 * getKeyType(getElementTypeOrSelf(op.getInput())).getWidth())) {
  // A sort does more work than a merge, so it must save two launches.
  constexpr int64_t kMinSortedRuns = 8;
  if (k.isNumber() && isAtMost(k * kMinSortedRuns, tile))
    fanIn = tile / k.getNumber();
}

void Sorter::writeEntry(const Index &row, const Index &run, Expr rank,
                        Expr entry) {
  auto writeResult = [&] {
    Expr position = entry.to(builder.getIntegerType(kPositionBits));
    Array(builder, builder.getResultBuffer(0), op)
        .store(get(row * runs.k) + rank, position.to(builder.getI64Type()));
    return Exprs();
  };
  auto writeRun = [&] {
    getEntries().store(get(row * runs.countEntries(runs.tile) +
                           run * runs.getLength(span) + side * runs.getHalf()) +
                           rank,
                       entry);
    return Exprs();
  };
  choose(get(runs.needsJoins() ? runs.getCount(span) : 1) == 1, writeResult,
         writeRun);
}

/// A bitonic network, which joins sorted blocks in pairs. The first step of a
/// join mirrors one block, so that every pair of entries ends up ascending, and
/// those past `count` can be left out. The other steps halve the distance.
///
/// Only the first `k` of a block matter, rounded up to a power of two. So once
/// blocks are that long, each join has half the work of the last.
void Sorter::sortTile(const Array &tile, Expr base, Expr thread, Expr count) {
  // Sizes are powers of two here, and go by their exponents.
  int64_t wanted = llvm::Log2_64(cover(runs.k, runs.tile));
  auto step = [&](Carried state) {
    Expr block = state[0], distance = state[1], used = lesser(block, wanted);
    Expr mirrors = distance == used;
    Expr pairs = select(mirrors | (block < wanted), used, used - 1);
    Expr stride = 1 << distance;
    Expr partner = select(mirrors, (1 << block) + stride - 1, stride);
    for (int64_t i : llvm::seq((schedule.getWidth() + 1) / 2)) {
      Expr pair = thread + i * schedule.getThreads();
      Expr start = pair >> pairs << (block + 1);
      Expr own = pair & ((1 << pairs) - 1);
      Expr low = start + own + (own & (0 - stride));
      Expr high = low ^ partner;
      when(high < count, [&] {
        Index first = tile.locate(base + low),
              second = tile.locate(base + high);
        Expr a = tile.load(first), b = tile.load(second), isInOrder = a < b;
        tile.store(first, select(isInOrder, a, b));
        tile.store(second, select(isInOrder, b, a));
      });
    }
    builder.synchronize();
    Expr isLast = distance == 0;
    return Exprs{select(isLast, block + 1, block),
                 select(isLast, lesser(block + 1, wanted), distance - 1)};
  };
  repeatWhile(
      {count.literal(0), count.literal(0)},
      [&](Carried state) { return (1 << state[0]) < count; }, step);
}

void Sorter::sortGroups(const Extent &count, int64_t group, Reader read) {
  int64_t threads = schedule.getThreads(), rows = schedule.getRows();
  Extents grid = {divideCeil(runs.rows, rows), runs.getCount(span)};
  const GPUBuilder::Thread &thread =
      builder.launch(getProduct(grid), threads * rows);
  Indices at = delinearize(thread.workgroup, grid);
  Index row = builder.clamp(at[0] * rows + thread.id / threads, runs.rows);
  Extent bytes = plan::getStorageBytes(runs.entryType) * rows * runs.tile;
  Array tile(builder, builder.allocateLDS(bytes.getNumber()), runs.entryType,
             rows * runs.tile);

  Expr base = get(thread.id / threads * runs.tile);
  Expr own = get(thread.id % threads), first = get(at[1] * group);
  Expr present = lesser(get(count) - first, group);
  for (int64_t i : llvm::seq(schedule.getWidth())) {
    Expr place = own + i * threads;
    tile.store(base + place, read(row, first + lesser(place, present - 1)));
  }
  builder.synchronize();
  sortTile(tile, base, own, present);
  forEach({own, lesser(present, get(runs.k)), threads}, [&](Expr rank) {
    writeEntry(row, at[1], rank, tile.load(base + rank));
  });
}

void Sorter::sortElements() {
  sortGroups(runs.length, runs.tile, [&](const Index &row, Expr position) {
    Expr element = evaluate(builder, builder.getEvaluator(), op.getInput(),
                            {row, assumeBelow(builder, position, runs.length)});
    Expr key = createKey(op.getCombiner(), element).to(runs.entryType);
    return (key << kPositionBits) | position.to(runs.entryType);
  });
}

void Sorter::sortRuns(const Extent &earlier) {
  sortGroups(
      runs.countEntries(earlier), runs.fanIn * runs.k.getNumber(),
      [&](const Index &row, Expr number) { return readEntry(row, number); });
}

/// Each thread writes a few consecutive entries. A binary search tells it how
/// many of those before them come from the left run.
void Sorter::mergeRuns(const Extent &earlier) {
  int64_t width = schedule.getWidth();
  Extents work = {runs.rows, runs.getCount(span),
                  divideCeil(runs.getLength(span), width)};
  const GPUBuilder::Thread &thread =
      builder.launch(divideCeil(getProduct(work), kThreads), kThreads);
  Index item = thread.workgroup * kThreads + thread.id;
  Indices at = delinearize(builder.clamp(item, getProduct(work)), work);

  Expr full = get(runs.getLength(earlier)), left = 2 * get(at[1]) * full;
  Expr rest = get(runs.countEntries(earlier)) - left;
  Expr leftCount = lesser(rest, full), right = left + leftCount;
  Expr rightCount = lesser(rest - leftCount, full), begin = get(at[2] * width);
  Expr end = lesser(lesser(leftCount + rightCount, get(runs.k)), begin + width);

  auto narrow = [&](Carried range) {
    Expr middle = (range[0] + range[1]) / 2;
    Expr own = readEntry(at[0], left + middle);
    Expr isBefore = own < readEntry(at[0], right + begin - 1 - middle);
    return Exprs{select(isBefore, middle + 1, range[0]),
                 select(isBefore, range[1], middle)};
  };
  auto writeNext = [&](Expr rank, Carried taken) {
    auto peek = [&](Expr run, Expr number, Expr count) {
      Expr isThere = number < count;
      return select(isThere,
                    readEntry(at[0], select(isThere, run + number, left)), -1);
    };
    Expr a = peek(left, taken[0], leftCount);
    Expr b = peek(right, rank - taken[0], rightCount);
    writeEntry(at[0], at[1], rank, lesser(a, b));
    return Exprs{select(a < b, taken[0] + 1, taken[0])};
  };
  when((get(item) < get(getProduct(work))) & (begin < end), [&] {
    Exprs found = repeatWhile(
        {begin - lesser(begin, rightCount), lesser(begin, leftCount)},
        [](Carried range) { return range[0] < range[1]; }, narrow);
    forEach({begin, end}, found[0], writeNext);
  });
}

plan::RowsAttr selectSchedule(TopKOp op, const Chip &chip) {
  constexpr int64_t kMaxWidth = 8;
  int64_t tile = std::max<int64_t>(
      cover(getShape(op.getInput())[1], kMaxWidth * kThreads), 2);
  int64_t threads = std::min(tile / 2, kThreads);
  int64_t rows = cover(getShape(op)[0],
                       std::max<int64_t>(chip.getWaveSize() / threads, 1));
  return plan::RowsAttr::get(op.getContext(), tile / threads, threads, rows,
                             /*repeats=*/1);
}

Extent getWorkspaceBytes(TopKOp op, plan::RowsAttr schedule) {
  Runs runs(op, schedule);
  return runs.needsJoins()
             ? 2 * runs.getHalf() * plan::getStorageBytes(runs.entryType)
             : 0;
}

/// A symbolic length may need 20 joins. They are launches of one function,
/// which takes what differs between them as sizes.
void addLaunches(TopKOp op, plan::RowsAttr schedule, Launches &launches) {
  Runs runs(op, schedule);
  launches.add("", 1, [&](GPUBuilder &builder) {
    Sorter(builder, op, schedule, runs.tile, 0).sortElements();
  });
  if (!runs.needsJoins())
    return;

  constexpr StringLiteral kSpan = "<span>", kSide = "<side>";
  Extent earlier = Extent::getSymbol(kSpan, runs.tile);
  EmittedKernel join = launches.emit("_join", [&](GPUBuilder &builder) {
    Sorter sorter(builder, op, schedule, earlier * runs.fanIn,
                  Extent::getSymbol(kSide, 0, 1));
    if (runs.fanIn > 2)
      sorter.sortRuns(earlier);
    else
      sorter.mergeRuns(earlier);
  });
  int64_t longest = std::min<int64_t>(runs.length.getMax(), INT32_MAX);
  for (int64_t span = runs.tile, side = 1; span < longest;
       span *= runs.fanIn, side = 1 - side) {
    auto bind = [&](const Extent &size) {
      return size.substitute([&](const Extent::Factor &symbol) -> Extent {
        if (symbol.name == kSpan || symbol.name == kSide)
          return symbol.name == kSpan ? span : side;
        return Extent::getSymbol(symbol.name, symbol.min, symbol.max);
      });
    };
    launches.functions.push_back(
        {std::move(join.function), bind(join.grid), join.block,
         /*workspace=*/0, llvm::map_to_vector<4>(join.sizes, bind),
         join.sizeBits, getIndicator(runs.length, span + 1), bind(join.gridY)});
  }
}

} // namespace qdq::irregular
