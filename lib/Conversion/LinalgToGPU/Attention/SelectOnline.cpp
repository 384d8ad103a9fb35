//===- SelectOnline.cpp - Picks the schedule of attention -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Attention/SelectOnline.h"

#include "Conversion/LinalgToGPU/Attention/OnlineLayout.h"
#include "Conversion/LinalgToGPU/Matmul/TimeModel.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace qdq;
using Axis = OnlineLayout::Axis;
using Place = OnlineLayout::Place;

/// What one compute unit reads in the time of a launch. Keys and values that
/// take less are not worth a second one.
constexpr int64_t kBytesPerLaunch = 128 << 10;
/// Taller tiles compute too many of the scores that a causal mask hides.
constexpr int64_t kMaxRows = 128;
constexpr int64_t kMaxThreads = 256;

namespace {
/// The sizes at which a schedule is judged.
struct Sizes {
  int64_t heads, queries, keys;
  /// Of a tile.
  int64_t maxRows;
};

struct Estimate {
  OnlineLayout layout;
  int64_t workgroups;
  TimeEstimate time;
  double cost;
};

class Selector {
public:
  Selector(const Chip &chip, const Attention &attention);

  Attribute select() const;
  /// Whether the op has another schedule than `select` gives.
  bool isGiven() const {
    return attention.op->getAttr(plan::kScheduleAttrName) != select();
  }
  Sizes getSizes(const Variant &variant) const {
    return variant.limit == kNoLimit ? many : few;
  }
  /// The layouts that fit, fastest first.
  SmallVector<Estimate, 0> rank(Sizes sizes) const;

private:
  Extent countSplits(const OnlineLayout &layout, const Extent &heads,
                     const Extent &queries, const Extent &keys) const;
  Estimate estimate(const OnlineLayout &layout, Sizes sizes) const;
  SmallVector<OnlineLayout, 0> listLayouts(int64_t maxRows) const;
  plan::OnlineAttr selectFor(Sizes sizes) const;

  const Chip &chip;
  const Attention &attention;
  Sizes few, many;
  /// The size that chooses between the two, and up to which `few` serves.
  Extent allRows;
  int64_t limit;
};
} // namespace

Selector::Selector(const Chip &chip, const Attention &attention)
    : chip(chip), attention(attention) {
  auto guess = [](const Extent &size, int64_t typical) {
    return std::max<int64_t>(std::clamp(typical, size.getMin(), size.getMax()),
                             1);
  };
  constexpr int64_t kShort = 64, kLong = 2048;
  bool isSelfAttention = attention.keys == attention.queries;
  // A tile for few rows still holds one query's whole group.
  few = {guess(attention.heads, attention.keyHeads),
         guess(attention.queries, isSelfAttention ? kShort : 1),
         guess(attention.keys, isSelfAttention ? kShort : kLong),
         std::clamp<int64_t>(llvm::PowerOf2Ceil(attention.groupSize),
                             kFragmentSize, kMaxRows)};
  many = {guess(attention.heads, chip.computeUnits),
          guess(attention.queries, kLong), guess(attention.keys, kLong),
          kMaxRows};
  // Tall tiles take over once short ones would fill the chip twice.
  allRows = attention.heads * attention.rows *
            getIndicator(attention.rows, few.maxRows + 1);
  limit = 2 * chip.computeUnits * few.maxRows;
  if (allRows.isNumber())
    few.maxRows = kMaxRows;
  if (allRows.isNumber() || isAtMost(allRows, limit))
    many = few;
}

/// As many as fill the chip. A split that gets no keys ends at once, so the
/// grid need not follow a cache as it grows.
Extent Selector::countSplits(const OnlineLayout &layout, const Extent &heads,
                             const Extent &queries, const Extent &keys) const {
  // With a query for each key, there are tiles enough.
  if (isAtMost(attention.keys, attention.queries))
    return 1;
  Extent tiles =
      heads * attention.countColumnTiles(layout.schedule) *
      divideCeil(queries * attention.groupSize, layout.getTile(Axis::Rows));
  int64_t most = std::clamp<int64_t>(
      llvm::divideCeil(keys.getMax(), layout.getTile(Axis::Keys)), 1,
      chip.computeUnits);
  int64_t fewKeys =
      kBytesPerLaunch / layout.getBytes(attention.depth + attention.columns);
  Extent splits = minimum(chip.computeUnits / tiles, most);
  return maximum(splits * getIndicator(keys, fewKeys + 1), 1);
}

Estimate Selector::estimate(const OnlineLayout &layout, Sizes sizes) const {
  // Of the vector unit, for a lane's score, and for a word that it stages.
  constexpr double kCyclesPerScore = 28, kCyclesPerWord = 12;

  int64_t rowTiles = llvm::divideCeil(sizes.queries * attention.groupSize,
                                      layout.getTile(Axis::Rows));
  int64_t splits =
      countSplits(layout, sizes.heads, sizes.queries, sizes.keys).getNumber();
  int64_t workgroups = sizes.heads * rowTiles * splits *
                       attention.countColumnTiles(layout.schedule);
  int64_t rounds = llvm::divideCeil(workgroups, chip.computeUnits);
  auto trips =
      double(rounds *
             llvm::divideCeil(sizes.keys, splits * layout.getTile(Axis::Keys)));

  // One wave's share of a trip.
  auto depth = int64_t(llvm::alignTo(attention.depth, layout.getStepDepth()));
  int64_t rows = layout.getShare(Axis::Rows),
          keys = layout.getShare(Axis::Keys);
  int64_t elements = keys * (depth + layout.getShare(Axis::Columns));
  int64_t instructions =
      rows * elements /
      (kFragmentSize * kFragmentSize * layout.instruction->depth);
  int64_t queries = layout.queries == Place::Registers ? 0 : rows * depth;
  // On the vector unit, each lane of a group reads all of that group's keys and
  // values, and each group all the queries.
  auto reads = double(layout.getBytes(
      layout.isOnVectorUnit()
          ? elements * kFragmentSize + queries * layout.unit->getResultGroups()
          : elements + queries));
  auto staged = double(layout.getBytes(
      layout.getTile(Axis::Keys) * (depth + layout.getTile(Axis::Columns))));

  int64_t waves = llvm::product_of(layout.schedule.getWaves());
  double turns =
      trips * double(llvm::divideCeil(waves, chip.simdsPerComputeUnit));
  UnitWork work;
  work.isOnVectorUnit = layout.isOnVectorUnit();
  work.matrixCycles = turns * double(instructions * layout.instruction->cycles);
  // A wave of 32 takes one cycle for an instruction, and one of 64 takes four.
  work.otherCycles =
      turns * (chip.getWaveSize() == 64 ? 1 : 0.25) *
      (kCyclesPerScore * double(rows * keys) / double(chip.getWaveSize()) +
       kCyclesPerWord * staged / 4 / double(layout.getThreads()));
  work.ldsCycles =
      trips * (double(waves) * reads + staged) / double(chip.ldsBankBytes);
  work.loadedBytes = trips * staged;
  work.trips = trips;
  // Such reads are neither shared nor issued ahead.
  if (layout.queries == Place::Memory) {
    work.loadedBytes += trips * double(waves) * reads;
    work.trips *= double(layout.getPaddedDepth()) /
                  double(OnlineLayout::kSwizzledUnits * layout.unitWidth);
  }
  work.memoryBytes =
      double(layout.getBytes(sizes.heads * sizes.keys *
                             (attention.depth + attention.columns))) /
      double(chip.computeUnits);
  work.results =
      double(rounds * layout.liveRows * layout.getTile(Axis::Columns) *
             layout.getWaves(Axis::Keys));

  // More keys than queries suggest a cache. With several tiles to a head, that
  // is updated by a launch of its own.
  bool updatesApart =
      sizes.keys > sizes.queries && workgroups > sizes.heads * splits;
  int launches = 1 + (splits > 1) + updatesApart;
  // Of two that memory bounds alike, the one with less work is the safer.
  constexpr double kUnhidden = 0.25;
  TimeEstimate time(chip, work);
  return {layout, workgroups, time,
          launches * time.launch + time.getBusyTime() +
              kUnhidden * (time.matrix + time.others + time.lds)};
}

SmallVector<OnlineLayout, 0> Selector::listLayouts(int64_t maxRows) const {
  SmallVector<OnlineLayout, 0> layouts;
  auto add = [&](ArrayRef<int64_t> shares, ArrayRef<int64_t> waves) {
    SmallVector<int64_t, 3> tile;
    for (auto [share, count] : llvm::zip_equal(shares, waves))
      tile.push_back(share * count);
    if (tile[Axis::Rows] > maxRows ||
        llvm::product_of(waves) * chip.getWaveSize() > kMaxThreads)
      return;
    std::optional<OnlineLayout> layout =
        llvm::expectedToOptional(OnlineLayout::get(
            chip, attention,
            plan::OnlineAttr::get(attention.op.getContext(), tile, waves, 1)));
    // The vector unit takes an instruction for each word of products.
    constexpr int64_t kMaxUnrolledProducts = 1 << 15;
    auto isSame = [&](const OnlineLayout &other) {
      return other.schedule == layout->schedule;
    };
    if (layout && llvm::none_of(layouts, isSame) &&
        (!layout->isOnVectorUnit() ||
         llvm::product_of(shares) / layout->instruction->depth <=
             kMaxUnrolledProducts))
      layouts.push_back(*layout);
  };
  for (int64_t mostColumns : {512, 128, 32})
    for (int64_t columnWaves : {1, 2, 4}) {
      // Pairs of fragments let a thread read values a word at a time.
      int64_t tiles = llvm::divideCeil(attention.columns, mostColumns);
      int64_t columns =
          llvm::divideCeil(attention.columns, tiles * columnWaves);
      columns = llvm::alignTo(columns, columns > kFragmentSize ? 32 : 16);
      for (int64_t rowWaves : {1, 2, 4, 8})
        for (int64_t keyWaves : {1, 2, 4})
          for (int64_t rows : {16, 32})
            for (int64_t keys : {16, 32, 64})
              add({rows, keys, columns}, {rowWaves, keyWaves, columnWaves});
    }
  // Many inputs to the scores may leave none that fits. The lightest spills
  // least.
  int64_t most =
      std::max(OnlineLayout::kMaxRegisters,
               *llvm::min_element(llvm::map_to_vector(
                   layouts, std::mem_fn(&OnlineLayout::estimateRegisters))));
  llvm::erase_if(layouts, [&](const OnlineLayout &layout) {
    return layout.estimateRegisters() > most;
  });
  return layouts;
}

SmallVector<Estimate, 0> Selector::rank(Sizes sizes) const {
  SmallVector<Estimate, 0> ranked;
  for (const OnlineLayout &layout : listLayouts(sizes.maxRows))
    ranked.push_back(estimate(layout, sizes));
  auto getKey = [](const Estimate &own) {
    plan::OnlineAttr schedule = own.layout.schedule;
    return std::tuple(own.cost, llvm::to_vector(schedule.getTile()),
                      llvm::to_vector(schedule.getWaves()));
  };
  llvm::sort(ranked, [&](const Estimate &lhs, const Estimate &rhs) {
    return getKey(lhs) < getKey(rhs);
  });
  return ranked;
}

static plan::OnlineAttr withSplits(plan::OnlineAttr schedule,
                                   const Extent &splits) {
  return plan::OnlineAttr::get(schedule.getContext(), schedule.getTile(),
                               schedule.getWaves(), splits);
}

plan::OnlineAttr Selector::selectFor(Sizes sizes) const {
  OnlineLayout best = rank(sizes).front().layout;
  return withSplits(
      best.schedule,
      countSplits(best, attention.heads, attention.queries, attention.keys));
}

Attribute Selector::select() const {
  if (allRows.isNumber())
    return selectFor(few);
  return joinVariants(allRows,
                      {{limit, selectFor(few)}, {kNoLimit, selectFor(many)}});
}

Attribute qdq::selectOnline(const Chip &chip, const Attention &attention) {
  return Selector(chip, attention).select();
}

std::string qdq::explainOnline(const Chip &chip, const Attention &attention,
                               const Variant &variant) {
  Selector selector(chip, attention);
  Sizes sizes = selector.getSizes(variant);
  SmallVector<Estimate, 0> ranked = selector.rank(sizes);
  const Estimate *own = llvm::find_if(ranked, [&](const Estimate &other) {
    return other.layout.schedule ==
           withSplits(cast<plan::OnlineAttr>(variant.schedule), 1);
  });
  if (selector.isGiven() || own == ranked.end())
    return "it was given";

  auto terms = own->time.getTerms();
  std::string reason = llvm::formatv(
      "at {0} key heads, {1} queries and {2} keys, it has {3} workgroups for "
      "{4} compute units and is bound by {5}",
      sizes.heads, sizes.queries, sizes.keys, own->workgroups,
      chip.computeUnits, llvm::max_element(terms, [](auto &lhs, auto &rhs) {
                           return lhs.time < rhs.time;
                         })->cause);
  if (own != ranked.begin())
    reason += "; the fastest one would spill";
  else if (ranked.size() == 1)
    reason += "; no other fits";
  else
    reason += llvm::formatv(
        "; the next best of {0} that fit costs {1:F2} times as much",
        ranked.size(), own[1].cost / own->cost);
  return reason + describeBorrowedRates(chip);
}

SmallVector<Attribute> qdq::listLighterSchedules(const Chip &chip,
                                                 const Attention &attention,
                                                 const Variant &variant) {
  // Each try is a compile, so each must promise a good deal.
  constexpr int64_t kRegistersPerStep = 16;
  auto schedule = cast<plan::OnlineAttr>(variant.schedule);
  Selector selector(chip, attention);
  if (selector.isGiven())
    return {};
  std::optional<OnlineLayout> heavy =
      llvm::expectedToOptional(OnlineLayout::get(chip, attention, schedule));
  int64_t registers = heavy ? heavy->estimateRegisters() : 0;
  // Partial results have a row for each workgroup.
  bool keepsGrid =
      bool(attention.op->getParentOfType<plan::KernelOp>().getPartials());
  SmallVector<Attribute> lighter;
  for (const Estimate &other : selector.rank(selector.getSizes(variant))) {
    const OnlineLayout &layout = other.layout;
    if (layout.estimateRegisters() > registers - kRegistersPerStep ||
        (keepsGrid &&
         (layout.getTile(Axis::Rows) != heavy->getTile(Axis::Rows) ||
          layout.getTile(Axis::Columns) != heavy->getTile(Axis::Columns))))
      continue;
    registers = layout.estimateRegisters();
    lighter.push_back(withSplits(layout.schedule, schedule.getSplits()));
  }
  return lighter;
}
