//===- PrepareAttention.cpp - Picks the schedule of attention -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Attention/OnlineLayout.h"
#include "QDQ/Conversion/LinalgToGPU/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Remarks.h"

namespace qdq {
#define GEN_PASS_DEF_PREPAREGPUATTENTIONPASS
#include "QDQ/Conversion/LinalgToGPU/Passes.h.inc"
} // namespace qdq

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
};

class Selector {
public:
  Selector(const Chip &chip, AttentionOp op) : chip(chip), attention(op) {}
  Attribute select();

private:
  Extent countSplits(const OnlineLayout &layout, const Extent &heads,
                     const Extent &queries, const Extent &keys) const;
  double estimateCycles(const OnlineLayout &layout, Sizes sizes) const;
  SmallVector<OnlineLayout> listLayouts(int64_t maxRows) const;
  plan::OnlineAttr selectFor(Sizes sizes, int64_t maxRows) const;

  const Chip &chip;
  Attention attention;
};

struct PrepareGPUAttentionPass
    : qdq::impl::PrepareGPUAttentionPassBase<PrepareGPUAttentionPass> {
  using Base::Base;
  void runOnOperation() override;
};
} // namespace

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

/// The cycles of the busiest compute unit, if nothing overlapped.
double Selector::estimateCycles(const OnlineLayout &layout, Sizes sizes) const {
  constexpr double kBytesPerCycle = 24, kLDSBytesPerCycle = 128;
  constexpr double kLaunchCycles = kBytesPerLaunch / kBytesPerCycle;
  constexpr double kStartCycles = 1000, kBarrierCycles = 200;
  constexpr double kCyclesPerScore = 0.5;

  int64_t rows = sizes.queries * attention.groupSize;
  int64_t rowTiles = llvm::divideCeil(rows, layout.getTile(Axis::Rows));
  int64_t splits =
      countSplits(layout, sizes.heads, sizes.queries, sizes.keys).getNumber();
  int64_t workgroups = sizes.heads * rowTiles * splits *
                       attention.countColumnTiles(layout.schedule);
  auto trips =
      double(llvm::divideCeil(sizes.keys, splits * layout.getTile(Axis::Keys)));

  // One wave's work in a trip.
  auto depth = int64_t(llvm::alignTo(attention.depth, layout.getStepDepth()));
  int64_t keys = layout.getShare(Axis::Keys);
  int64_t elements = keys * (depth + layout.getShare(Axis::Columns));
  int64_t instructions = layout.getFragments(Axis::Rows) * elements /
                         kFragmentSize / layout.instruction->depth;
  double arithmetic =
      double(instructions * layout.instruction->cycles) +
      kCyclesPerScore * double(keys * layout.getShare(Axis::Rows));
  int64_t queries = layout.getShare(Axis::Rows) * depth;
  auto reads = double(layout.getBytes(
      elements + (layout.queries == Place::Registers ? 0 : queries)));

  int64_t waves = llvm::product_of(layout.schedule.getWaves());
  auto bytes = double(layout.getBytes(layout.getTile(Axis::Keys) *
                                      (depth + layout.getTile(Axis::Columns))));
  // Such reads are neither shared nor issued ahead.
  if (layout.queries == Place::Memory)
    bytes += 4 * double(waves) * reads;
  double trip =
      arithmetic * double(llvm::divideCeil(waves, chip.simdsPerComputeUnit)) +
      double(waves) * reads / kLDSBytesPerCycle + bytes / kBytesPerCycle +
      kBarrierCycles;
  // With several tiles to a head, a cache is updated by a launch of its own.
  int launches = (splits > 1) + (sizes.queries == 1 && rowTiles > 1);
  return double(llvm::divideCeil(workgroups, chip.computeUnits)) *
             (kStartCycles + trips * trip) +
         launches * kLaunchCycles;
}

SmallVector<OnlineLayout> Selector::listLayouts(int64_t maxRows) const {
  SmallVector<OnlineLayout> layouts;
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
    // The vector unit takes an instruction for each product.
    constexpr int64_t kMaxUnrolledProducts = 1 << 15;
    if (layout && layout->estimateRegisters() <= OnlineLayout::kMaxRegisters &&
        (!layout->instruction->substitute ||
         llvm::product_of(shares) <= kMaxUnrolledProducts))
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
  return layouts;
}

plan::OnlineAttr Selector::selectFor(Sizes sizes, int64_t maxRows) const {
  SmallVector<std::pair<double, OnlineLayout>> ranked;
  for (const OnlineLayout &layout : listLayouts(maxRows))
    ranked.emplace_back(estimateCycles(layout, sizes), layout);
  auto [cycles, best] = *llvm::min_element(ranked, llvm::less_first());
  Extent splits =
      countSplits(best, attention.heads, attention.queries, attention.keys);
  auto schedule =
      plan::OnlineAttr::get(attention.op.getContext(), best.schedule.getTile(),
                            best.schedule.getWaves(), splits);
  remark::analysis(attention.op.getLoc(),
                   remark::RemarkOpts::name("schedule").category("qdq"))
      << remark::reason("for {0} key heads, {1} queries and {2} keys, this has "
                        "the fewest estimated cycles of {3} that fit, {4:F0}",
                        sizes.heads, sizes.queries, sizes.keys, ranked.size(),
                        cycles)
      << remark::metric("Schedule", llvm::formatv("{0}", schedule).str());
  return schedule;
}

Attribute Selector::select() {
  auto guess = [](const Extent &size, int64_t typical) {
    return std::max<int64_t>(std::clamp(typical, size.getMin(), size.getMax()),
                             1);
  };
  constexpr int64_t kShort = 64, kLong = 2048;
  bool isSelfAttention = attention.keys == attention.queries;
  Sizes few{guess(attention.heads, attention.keyHeads),
            guess(attention.queries, isSelfAttention ? kShort : 1),
            guess(attention.keys, isSelfAttention ? kShort : kLong)};
  // A tile for few rows still holds one query's whole group.
  int64_t fewRows = std::clamp<int64_t>(llvm::PowerOf2Ceil(attention.groupSize),
                                        kFragmentSize, kMaxRows);
  Extent allRows = attention.heads * attention.rows *
                   getIndicator(attention.rows, fewRows + 1);
  if (allRows.isNumber())
    return selectFor(few, kMaxRows);

  // Tall tiles take over once short ones would fill the chip twice.
  Sizes many{guess(attention.heads, chip.computeUnits),
             guess(attention.queries, kLong), guess(attention.keys, kLong)};
  return joinVariants(
      allRows, {{2 * chip.computeUnits * fewRows, selectFor(few, fewRows)},
                {kNoLimit, selectFor(many, kMaxRows)}});
}

void PrepareGPUAttentionPass::runOnOperation() {
  const Chip *target = lookUpChip(getOperation(), chip);
  if (!target || failed(verifyIsPlannable(getOperation())))
    return signalPassFailure();
  for (auto op : getOperation().getOps<AttentionOp>())
    if (!op->hasAttr(plan::kScheduleAttrName) && getNumElements(op) != 0)
      op->setAttr(plan::kScheduleAttrName, Selector(*target, op).select());
}
