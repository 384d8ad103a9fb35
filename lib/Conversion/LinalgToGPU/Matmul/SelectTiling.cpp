//===- SelectTiling.cpp - Picks the tilings of a matmul -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Matmul/CostModel.h"

#include "mlir/IR/Remarks.h"

using namespace mlir;
using namespace qdq;
using Axis = TileLayout::Axis;

/// Each variant takes about as long to compile as a matmul of fixed size.
constexpr size_t kMaxVariants = 3;
/// So it must make some range of sizes this much faster, or several a little.
constexpr double kMinGainOfVariant = 1.25;
/// The epilogue is spelled out for each of a lane's results, so the largest
/// tiles take the longest to compile, and gain little.
constexpr int64_t kMaxResultsOfVariant = 64;
/// With fewer weights than this, a run's time is mostly the launch or the
/// memory, whatever the tile. Such a matmul gets one variant fewer, and half
/// the results.
constexpr int64_t kFewWeights = 1 << 16;
/// The ranges of a symbolic size that a variant can serve end at these. The
/// last stands for all larger sizes too.
constexpr int64_t kRangeEnds[] = {16,   32,   64,   128,  256,  512,
                                  1024, 2048, 4096, 8192, 65536};

namespace {
/// Tilings for the ranges so far, and the sum of the logarithms of their costs.
struct Cover {
  double cost = 0;
  /// For each range, the number of its tiling.
  SmallVector<size_t> tilings;
};
} // namespace

/// Gives each range one of the tilings, with few changes from one to the next.
/// `costs[range][tiling]` is the logarithm of a cost.
static SmallVector<size_t> coverRanges(ArrayRef<SmallVector<double>> costs,
                                       size_t maxVariants) {
  // The cheapest cover of the first `end` ranges with the variants so far.
  SmallVector<Cover> covers(costs.size() + 1, Cover{INFINITY, {}});
  covers.front().cost = 0;
  for ([[maybe_unused]] size_t variant : llvm::seq(maxVariants))
    for (size_t end = costs.size(); end > 0; --end)
      for (size_t tiling : llvm::seq(costs.front().size())) {
        double own = std::log(kMinGainOfVariant);
        for (size_t begin = end; begin-- > 0;) {
          own += costs[begin][tiling];
          if (covers[begin].cost + own >= covers[end].cost)
            continue;
          covers[end] = {covers[begin].cost + own, covers[begin].tilings};
          covers[end].tilings.resize(end, tiling);
        }
      }
  // Where no tiling fits the estimates, all are the same.
  covers.back().tilings.resize(costs.size());
  return covers.back().tilings;
}

Attribute TileLayout::select(const Chip &chip, const Matmul &matmul) {
  MLIRContext *context = matmul.op->getContext();
  CostModel model(chip, matmul);
  Extents choices = {matmul.m, matmul.batch, matmul.n};
  const Extent *size =
      llvm::find_if_not(choices, std::mem_fn(&Extent::isNumber));
  if (size == choices.end())
    return model.findBest().getAttr(context);

  // On the vector unit, one variant is kept for few rows, which need no tiles.
  const MatrixInstruction &instruction = *findInstruction(chip, matmul);
  bool isOnVectorUnit = instruction.substitute != nullptr;
  bool leavesFewRows =
      isOnVectorUnit && Scenario(matmul.m, 1)[matmul.m] < kMinTiledRows;
  // Without dot instructions, each multiply-add of a trip is spelled out too.
  model.maxResults = kMaxResultsOfVariant / (instruction.depth == 1 ? 4 : 1);
  bool isSmall = isLess(matmul.n * matmul.k, kFewWeights);
  if (isSmall)
    model.maxResults /= 2;
  SmallVector<int64_t> ends;
  SmallVector<TileLayout> tilings;
  for (int64_t end : kRangeEnds) {
    Scenario scenario(*size, end);
    if (scenario[*size] > end && end != *std::rbegin(kRangeEnds))
      continue;
    ends.push_back(end);
    model.setSizes(MatmulSizes(matmul, scenario));
    tilings.push_back(model.findBest());
    if (end >= size->getMax())
      break;
  }

  // A range is judged at its end, and at a size that tiles do not divide. The
  // first spans several doublings, and holds the one row of generating text.
  SmallVector<SmallVector<double>> costs;
  for (auto [end, own] : llvm::zip_equal(ends, tilings)) {
    SmallVector<double> &row = costs.emplace_back(tilings.size());
    SmallVector<int64_t> values = {end, end * 11 / 16 + 1};
    if (end == kRangeEnds[0] && !leavesFewRows)
      values.append({1, 1, 2, 4, 8});
    for (int64_t value : values) {
      model.setSizes(MatmulSizes(matmul, Scenario(*size, value)));
      // Against the range's own tiling, another is worse by its time or by its
      // instructions, whichever is more. By time alone, idle compute units
      // would hide twice the work.
      CostModel::Estimate best = model.estimate(own);
      for (auto [sum, tiling] : llvm::zip_equal(row, tilings)) {
        CostModel::Estimate other = model.estimate(tiling);
        double byInstructions =
            best.cost * other.instructions / best.instructions;
        sum += std::log(std::max(other.cost, byInstructions)) / 2;
      }
    }
  }
  SmallVector<SizedSchedule> schedules;
  // Dot instructions serve all of a model's matmuls, and are worth one more.
  size_t variants =
      kMaxVariants - ((leavesFewRows && instruction.depth == 1) || isSmall);
  for (auto [end, tiling] : llvm::zip_equal(ends, coverRanges(costs, variants)))
    schedules.push_back({end, tilings[tiling].getAttr(context)});
  return joinVariants(*size, schedules);
}

int64_t TileLayout::selectSplit(const Chip &chip, const Matmul &matmul) {
  // A part holds whole blocks of weights, and enough of them for a loop.
  constexpr int64_t kPartUnit = 128, kMinPart = 256, kMaxParts = 64;
  // It must gain more than the model's error.
  constexpr double kMinGain = 1.1;
  // Parts are a second kernel and another layout of the weights, so they cannot
  // be a variant.
  if (!matmul.isStatic())
    return 1;
  MatmulSizes whole(matmul);
  CostModel model(chip, matmul);
  double wholeCost = model.estimate(model.findBest()).cost;

  int64_t best = 1;
  double bestCost = (kLaunchCost + wholeCost) / kMinGain - kLaunchCost;
  for (int64_t parts = 2; parts <= std::min(whole.k / kMinPart, kMaxParts) &&
                          bestCost > kLaunchCost;
       ++parts) {
    if (whole.k % (parts * kPartUnit) != 0)
      continue;
    Matmul split = matmul;
    split.batch *= parts;
    split.k = whole.k / parts;
    CostModel own(chip, split);
    double toAdd = own.getCostToAddParts(parts);
    for (const CostModel::Estimate &cheaper : own.rank(1, bestCost - toAdd))
      std::tie(best, bestCost) = std::pair(parts, cheaper.cost + toAdd);
  }
  if (best > 1)
    remark::passed(matmul.op->getLoc(),
                   remark::RemarkOpts::name("split").category("qdq"))
        << remark::metric("Parts", best)
        << remark::reason("in one launch, the cost model expects {0:F1} times "
                          "the time of {1} parts and the kernel that adds them",
                          (kLaunchCost + wholeCost) / (kLaunchCost + bestCost),
                          best);
  return best;
}

std::optional<TileLayout>
TileLayout::selectInChain(const Chip &chip, const Matmul &share,
                          const Scenario &scenario, int64_t threads,
                          function_ref<bool(const TileLayout &)> suits) {
  CostModel model(chip, share);
  MatmulSizes sizes(share, scenario);
  model.setSizes(sizes);
  TileLayout tiling{&chip, findInstruction(chip, share)};
  tiling.isChained = true;
  int64_t waves = threads / chip.getWaveSize();
  int64_t fragments = llvm::divideCeilSigned(sizes.m, kFragmentSize);
  std::optional<CostModel::Estimate> best;
  auto &[wavesM, wavesN, wavesK] = tiling.waves;
  for (wavesM = 1; wavesM <= waves && fragments % wavesM == 0; wavesM *= 2)
    for (wavesN = 1; wavesM * wavesN <= waves; wavesN *= 2)
      for (int64_t tileN : getTileSizes(sizes.n, wavesN)) {
        wavesK = waves / wavesM / wavesN;
        tiling.tile = {fragments * kFragmentSize, tileN, 0};
        if (auto own = model.findBestDepth(tiling, suits);
            own && (!best || own->cost < best->cost))
          best = own;
      }
  return best ? std::optional(best->tiling) : std::nullopt;
}
