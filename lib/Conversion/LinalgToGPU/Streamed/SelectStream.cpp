//===- SelectStream.cpp - Picks the sizes of a streamed matmul ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Streamed/SelectStream.h"

#include "Analysis/Picks.h"
#include "Conversion/LinalgToGPU/Builder/Variants.h"
#include "Conversion/LinalgToGPU/Matmul/OperandSource.h"
#include "Conversion/LinalgToGPU/Matmul/TimeModel.h"
#include "Support/Table.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace qdq;

/// A compute unit has this many lanes of vector ALU, on any chip.
constexpr double kLanesPerCycle = 64;
/// A thread's instructions to start and to end, for a trip, and to quantize an
/// activation.
constexpr double kFixedOps = 100, kTripOps = 20, kQuantizeOps = 10;
/// The threads of a compute unit that can wait for their loads together.
constexpr int64_t kResidentThreads = 1024;
/// Work that the time hides still takes power, and room in the caches.
constexpr double kHiddenWorkWeight = 0.25;
/// Fewer columns than this use only a part of each cache line.
constexpr int64_t kColumnsPerLine = 8;

static int64_t ceilDiv(int64_t lhs, int64_t rhs) {
  return llvm::divideCeilSigned(lhs, rhs);
}

Prologue::Prologue(const Group &lhs)
    : hasReductions(!lhs.getRowReductions().empty()) {
  double elements = lhs.getAccesses().front().getCount();
  // What a reduction has read is in the cache when it is read again.
  llvm::MapVector<Value, std::pair<double, double>> reads;
  for (const ElementRead &access : lhs.getAccesses()) {
    double share = access.getCount() / elements;
    if (!access.isLeaf) {
      ops += share * getOpsPerElement(access.value.getDefiningOp());
      continue;
    }
    // A norm's gain is read anew for each row.
    const Atom *k = getVariable(lhs.getRootIndices().back());
    if (llvm::is_contained(access.getVariables(), k))
      share = std::max(share, 1.0);
    auto &[reduced, direct] = reads[access.value];
    if (access.isInReduction)
      reduced = std::max(reduced, share);
    else
      direct += share;
  }
  for (auto [tensor, shares] : reads)
    bytes += std::max(shares.first, shares.second) *
             double(plan::getStorageBits(tensor.getType())) / 8;
}

namespace {
class StreamSelector {
public:
  StreamSelector(const Matmul &matmul, const Prologue &prologue, int64_t rows)
      : matmul(matmul), prologue(prologue), source(matmul.rhs.value),
        rows(rows) {}
  /// Tries the sizes for the unit of `layout`.
  void search(StreamLayout layout);

  /// Leaves the other layouts out of the search.
  std::function<bool(const StreamLayout &)> admits = [](const StreamLayout &) {
    return true;
  };
  RankedStream best;
  /// The best of the modest ones, by their columns and threads.
  llvm::MapVector<std::pair<int64_t, int64_t>, RankedStream> rivals;

private:
  int64_t getWeightBits(const StreamLayout &layout) const {
    return layout.blockSize ? layout.codeBits : source.bits;
  }
  int64_t chooseDepth(const StreamLayout &layout) const;
  bool isModest(const StreamLayout &layout) const;
  double estimate(const StreamLayout &layout) const;
  double getRereadPenalty(const StreamLayout &layout) const;
  void consider(StreamLayout layout);

  const Matmul &matmul;
  const Prologue &prologue;
  OperandSource source;
  int64_t rows;
};
} // namespace

/// As much as one access reads, but no more than a block.
int64_t StreamSelector::chooseDepth(const StreamLayout &layout) const {
  constexpr int64_t kMaxDepth = 32;
  int64_t depth = std::min(source.width, 128 / source.bits);
  if (layout.blockSize)
    depth = layout.blockSize / (layout.isDots() ? 1 : layout.getGroups());
  return std::max(std::min(depth, kMaxDepth), layout.getMinDepth());
}

/// Whether a trip fits the registers with room to spare, and is quick to
/// compile.
bool StreamSelector::isModest(const StreamLayout &layout) const {
  constexpr int64_t kMaxLoaded = 72, kMaxWidened = 64, kMaxSums = 64,
                    kMaxProducts = 512;
  int64_t columns = layout.getColumnFragments();
  int64_t sums =
      layout.getRowFragments() * columns * layout.getResultsPerLane();
  int64_t parameters = 2, products = layout.isDots() ? layout.depth : 4;
  if (layout.blockSize && !layout.isDots())
    parameters *= layout.getResultsPerLane() * layout.getStepDepth() /
                  layout.getIntegerDepth();
  else if (layout.blockSize)
    products /= 2;
  double loaded =
      double(layout.getSteps() * columns *
             (ceilDiv(layout.depth * getWeightBits(layout), 32) + parameters)) +
      double(layout.rows * layout.tripDepth) * prologue.bytes / 4 /
          double(layout.getThreads());
  return loaded <= kMaxLoaded && sums <= kMaxSums &&
         columns * layout.depth * layout.operandBits / 32 <= kMaxWidened &&
         layout.getSteps() * sums * products <= kMaxProducts;
}

double StreamSelector::estimate(const StreamLayout &layout) const {
  const Chip &chip = *layout.chip;
  int64_t all = matmul.batch.estimate() * ceilDiv(rows, layout.rows) *
                ceilDiv(matmul.n.getNumber(), layout.columns);
  int64_t workgroups = std::max<int64_t>(ceilDiv(all, chip.computeUnits), 1);
  auto trips = double(ceilDiv(layout.k, layout.tripDepth));
  auto k = double(
      llvm::alignTo(layout.k, layout.depthWaves * layout.getStepDepth()));
  double weights = double(layout.columns) * k;

  // One workgroup, in operations of single lanes.
  double widening =
      layout.blockSize ? 0.4
                       : source.opsPerElement * double(layout.operandBits) / 16;
  double ops = double(layout.getThreads()) * (kFixedOps + trips * kTripOps) +
               double(layout.rows) * k *
                   (prologue.ops + (layout.blockSize ? kQuantizeOps : 1));
  double matrixCycles = 0;
  auto results = double(layout.rows);
  if (layout.isDots()) {
    // A word of products takes an instruction, and a quarter of an LDS read.
    ops +=
        weights * (widening + results * 1.25 * double(layout.operandBits) / 32);
  } else {
    results = double(layout.getRowFragments() * kFragmentSize);
    int64_t copies = chip.matrixUnit.getResultGroups() / layout.getGroups();
    ops += weights * widening * double(copies);
    matrixCycles =
        weights * results * double(layout.instruction->cycles) /
        double(kFragmentSize * kFragmentSize * chip.simdsPerComputeUnit *
               std::min(layout.instruction->depth, layout.getStepDepth()));
  }
  // Each integer sum is converted, scaled and added.
  if (layout.blockSize)
    ops += 3 * weights * results / double(layout.getIntegerDepth());

  auto getBytes = [&](int64_t rows, int64_t columns) {
    return double(layout.k) * (double(columns * getWeightBits(layout)) / 8 +
                               double(rows) * prologue.bytes);
  };
  int64_t waves = workgroups * layout.columnWaves * layout.depthWaves;
  double idling =
      std::max(double(chip.simdsPerComputeUnit) / double(waves), 1.0);
  UnitWork work;
  work.matrixCycles = double(workgroups) * idling * matrixCycles;
  work.otherCycles = double(workgroups) * idling * ops / kLanesPerCycle;
  work.loadedBytes =
      double(workgroups) *
      getBytes(layout.rows, std::max(layout.columns, kColumnsPerLine));
  work.memoryBytes = double(matmul.batch.estimate()) *
                     getBytes(rows, matmul.n.getNumber()) /
                     double(chip.computeUnits);
  work.trips = trips * double(ceilDiv(workgroups * layout.getThreads(),
                                      kResidentThreads));
  work.results = double(workgroups * layout.rows * layout.columns);
  TimeEstimate time(chip, work);
  return time.getBusyTime() + kHiddenWorkWeight * (time.others + time.unit) *
                                  double(all) /
                                  double(workgroups * chip.computeUnits);
}

/// Each workgroup reads the whole row of activations. One token's experts are
/// to cost little more than their weights, so they take tiles that are wide
/// enough for that, or else the widest.
double StreamSelector::getRereadPenalty(const StreamLayout &layout) const {
  constexpr double kMaxShare = 0.075, kPenalty = 10;
  if (rows != 1 || !getPicks(matmul.op))
    return 1;
  int64_t columns = std::min(layout.columns, matmul.n.getNumber());
  double share = prologue.bytes * 8 / double(columns * getWeightBits(layout));
  return share <= kMaxShare ? 1 : kPenalty * share / kMaxShare;
}

void StreamSelector::consider(StreamLayout layout) {
  constexpr double kLastResort = 1000;
  if (layout.columns < layout.columnWaves ||
      (prologue.hasReductions && layout.getThreads() * layout.getStagedWidth() <
                                     layout.rows * layout.blockSize))
    return;
  layout.depth = chooseDepth(layout);
  for (int64_t steps : {1, 2, 4, 8}) {
    layout.tripDepth = steps * layout.depthWaves * layout.getStepDepth();
    // A step's loads for the next trip arrive during the other steps.
    if ((steps < 2 * layout.getStepsPerPrefetch() &&
         layout.k >= 2 * layout.tripDepth) ||
        layout.tripDepth > 8192 || !layout.findFault().empty() ||
        !admits(layout))
      continue;
    double cost = estimate(layout) * getRereadPenalty(layout) *
                  (isModest(layout) ? 1 : kLastResort);
    if (cost < best.cost)
      best = {layout.getAttr(matmul.op->getContext()), cost};
    if (!isModest(layout))
      continue;
    if (RankedStream &rival = rivals[{layout.columns, layout.getThreads()}];
        cost < rival.cost)
      rival = {layout.getAttr(matmul.op->getContext()), cost};
  }
}

void StreamSelector::search(StreamLayout layout) {
  constexpr int64_t kMaxThreads = 512, kMaxColumns = 256;
  int64_t maxRows =
      std::min<int64_t>(llvm::PowerOf2Ceil(rows), layout.isDots() ? 8 : 64);
  int64_t maxWaves = kMaxThreads / layout.chip->getWaveSize();
  for (layout.rows = 1; layout.rows <= maxRows; layout.rows *= 2)
    for (layout.columns = 4; layout.columns <= kMaxColumns; layout.columns *= 2)
      for (layout.columnWaves = 1; layout.columnWaves <= maxWaves;
           layout.columnWaves *= 2)
        for (layout.depthWaves = 1;
             layout.columnWaves * layout.depthWaves <= maxWaves;
             layout.depthWaves *= 2)
          consider(layout);
}

RankedStream qdq::selectStream(const Chip &chip, const Matmul &matmul,
                               const Prologue &prologue, int64_t rows) {
  StreamSelector selector(matmul, prologue, rows);
  std::optional<StreamLayout> matrix =
      StreamLayout::forUnit(chip, matmul, /*dots=*/false);
  if (auto dots = StreamLayout::forUnit(chip, matmul, /*dots=*/true);
      dots && (!matrix || rows < kFragmentSize))
    selector.search(*dots);
  if (matrix)
    selector.search(*matrix);
  return selector.best;
}

std::vector<RankedStream> qdq::rankStreams(const Chip &chip,
                                           const Matmul &matmul,
                                           const Prologue &prologue,
                                           int64_t rows,
                                           plan::StreamedAttr schedule) {
  StreamSelector selector(matmul, prologue, rows);
  if (auto unit = StreamLayout::forUnit(chip, matmul, schedule.getDots()))
    selector.search(*unit);
  std::vector<RankedStream> ranked;
  llvm::append_range(ranked, llvm::make_second_range(selector.rivals));
  sortDescending(ranked, [](const RankedStream &rival) { return -rival.cost; });
  return ranked;
}

SmallVector<Attribute> qdq::listLighterStreams(const Chip &chip,
                                               const Matmul &matmul,
                                               const Prologue &prologue,
                                               plan::StreamedAttr schedule) {
  constexpr size_t kMaxSchedules = 4;
  SmallVector<Attribute> schedules;
  while (schedules.size() < kMaxSchedules) {
    StreamLayout last = *StreamLayout::get(matmul.op, schedule, chip, matmul);
    StreamSelector selector(matmul, prologue,
                            matmul.m.isNumber() ? matmul.m.getNumber()
                                                : last.rows);
    selector.admits = [&](const StreamLayout &layout) {
      return layout.rows == last.rows && layout.columns == last.columns &&
             layout.tripDepth * last.getThreads() <
                 last.tripDepth * layout.getThreads();
    };
    selector.search(last);
    schedule = selector.best.schedule;
    if (!schedule)
      break;
    schedules.push_back(schedule);
  }
  return schedules;
}

Attribute qdq::selectStreams(const Chip &chip, const Matmul &matmul,
                             const Prologue &prologue, int64_t limit) {
  if (matmul.m.isNumber())
    return selectStream(chip, matmul, prologue, matmul.m.getNumber()).schedule;
  // One token, a few sequences, a short prompt, and all that is longer.
  constexpr int64_t kRangeEnds[] = {1, 8, 64, kNoLimit}, kManyRows = 1024;
  SmallVector<SizedSchedule> schedules;
  for (int64_t end : kRangeEnds) {
    int64_t rows = std::min({end, limit, matmul.m.getMax(), kManyRows});
    Attribute schedule = selectStream(chip, matmul, prologue, rows).schedule;
    if (!schedule)
      return {};
    schedules.push_back({end >= limit ? kNoLimit : end, schedule});
    if (end >= limit)
      break;
  }
  return joinVariants(matmul.m, schedules);
}

bool qdq::isStreamed(Attribute schedule) {
  return llvm::all_of(Variant::list(schedule), [](const Variant &variant) {
    return isa<plan::StreamedAttr>(variant.schedule);
  });
}
