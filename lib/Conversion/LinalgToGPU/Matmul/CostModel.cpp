//===- CostModel.cpp - Ranks the tilings of a matmul ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Matmul/CostModel.h"

using namespace mlir;
using namespace qdq;
using Axis = TileLayout::Axis;

/// A compute unit has this many lanes of vector ALU, on any chip.
constexpr double kLanesPerCycle = 64;
/// Instructions to finish one result.
constexpr double kEpilogueOps = 8;
/// Instructions to start a wave and to end it.
constexpr double kFixedOps = 70;
/// An instruction that the time hides still takes power. It counts for this
/// part of its time, as if all compute units shared the instructions evenly.
constexpr double kHiddenWorkWeight = 0.25;
/// Loads that are narrower than they could be take more of the caches' time.
constexpr double kNarrowLoadPenalty = 1.25;
/// The timings are of 16-bit results, and the epilogue is not known yet.
constexpr double kResultBytes = 2;
constexpr int64_t kMaxWaves = 8, kMaxTile = 256;
/// Nine, for the windows of 3x3.
constexpr int64_t kMaxSteps = 9;
/// A trip on the vector unit spells out each product. One of more instructions
/// than this gains nothing, and is slow to compile.
constexpr int64_t kMaxUnrolledProducts = 1024;

static int64_t ceilDiv(int64_t lhs, int64_t rhs) {
  return llvm::divideCeilSigned(lhs, rhs);
}

CostModel::CostModel(const Chip &chip, const Matmul &matmul)
    : chip(chip), matmul(matmul), instruction(findInstruction(chip, matmul)),
      sources{OperandSource(matmul.lhs.value), OperandSource(matmul.rhs.value)},
      sizes(matmul) {}

int64_t CostModel::getWorkgroups(int64_t tileM, int64_t tileN) const {
  return sizes.batch * ceilDiv(sizes.m, tileM) * ceilDiv(sizes.n, tileN);
}

int64_t CostModel::getLoadedElements(const TileLayout &tiling, Axis axis) {
  if (!tiling.isStaged(axis))
    return tiling.getFragments(axis) * tiling.getSteps() * tiling.depth;
  int64_t perAccess = kVectorBits / tiling.getOperandBits();
  return perAccess * ceilDiv(tiling.tile[axis] * tiling.tile[Axis::K],
                             perAccess * tiling.getThreads());
}

double CostModel::getAccesses(const TileLayout &tiling, Axis axis,
                              int64_t elements) const {
  const OperandSource &source = sources[axis];
  int64_t width =
      tiling.isStaged(axis) && source.crossWidth > 1
          ? std::min<int64_t>(source.crossWidth, 4)
          : std::min({source.width, tiling.depth, kVectorBits / source.bits});
  return double(elements) / double(width);
}

/// The vector registers of a lane, other than its accumulators.
int64_t CostModel::getRegisters(const TileLayout &tiling) const {
  constexpr int64_t kAddressRegisters = 32, kLhsFragmentsInFlight = 4;
  int64_t slice = tiling.getSliceDepth() * tiling.getOperandBits() / 32;
  int64_t rhs = tiling.getFragments(Axis::N);
  if (tiling.isOnVectorUnit())
    rhs *= tiling.getUnit().getResultsPerLane();
  int64_t registers =
      kAddressRegisters + slice * (rhs + std::min(tiling.getFragments(Axis::M),
                                                  kLhsFragmentsInFlight));
  for (Axis axis : {Axis::M, Axis::N}) {
    const OperandSource &source = sources[axis];
    int64_t elements = getLoadedElements(tiling, axis);
    auto accesses = int64_t(getAccesses(tiling, axis, elements));
    // A transpose loads a whole access's depth at a time, whoever needs it.
    if (tiling.isStaged(axis) && source.crossWidth > 1)
      accesses = int64_t(
          llvm::alignTo(accesses, kVectorBits / tiling.getOperandBits()));
    int64_t loaded = std::max(elements * source.bits / 32, accesses);
    registers += loaded + (source.isPadded ? 3 : 1) * accesses;
    // Scales and zero points, and their addresses.
    if (source.opsPerElement > 0)
      registers += accesses + 3 * accesses / tiling.getSteps();
    if (tiling.isStaged(axis))
      continue;
    // The padding is chosen into other registers than those that were loaded.
    if (source.isPadded)
      registers += loaded;
    // A lone step holds this trip's operand while the next one's arrives.
    if (source.opsPerElement > 0)
      registers += elements / tiling.getSteps() * tiling.getOperandBits() / 32;
    else if (tiling.getSteps() == 1)
      registers += loaded;
  }
  return registers;
}

UnitWork CostModel::getLeastWork(int64_t tileM, int64_t tileN) const {
  auto getBytes = [&](int64_t rows, int64_t columns) {
    return (double(rows) * double(sources[Axis::M].bits) +
            double(columns) * double(sources[Axis::N].bits)) *
           double(sizes.k) / 8;
  };
  auto workgroups =
      double(ceilDiv(getWorkgroups(tileM, tileN), chip.computeUnits));
  int64_t rows = std::min(tileM, sizes.m), columns = std::min(tileN, sizes.n);
  UnitWork work;
  work.isOnVectorUnit = instruction->substitute != nullptr;
  work.matrixCycles = workgroups * double(tileM * tileN * instruction->cycles) *
                      double(sizes.k) /
                      double(kFragmentSize * kFragmentSize *
                             instruction->depth * chip.simdsPerComputeUnit);
  work.loadedBytes = workgroups * getBytes(rows, columns);
  work.memoryBytes = double(sizes.batch) / double(chip.computeUnits) *
                     (getBytes(sizes.m, sizes.n) +
                      double(sizes.m) * double(sizes.n) * kResultBytes);
  work.results = workgroups * double(rows * columns);
  return work;
}

CostModel::Estimate CostModel::estimate(const TileLayout &tiling) const {
  constexpr int64_t kArchitecturalRegisters = 256;
  // For what the estimate misses, since LLVM reads ahead where it can.
  constexpr int64_t kSpareRegisters = 40;
  int64_t trips = ceilDiv(sizes.k, tiling.tile[Axis::K]);
  int64_t waves = llvm::product_of(tiling.waves);
  int64_t fragments =
      tiling.getFragments(Axis::M) * tiling.getFragments(Axis::N);
  int64_t results = fragments * tiling.getUnit().getResultsPerLane();
  int64_t others =
      getRegisters(tiling) + results * (getWordsPerResult(matmul) - 1);
  // With two files, a wave takes as much of each as it needs of the fuller.
  int64_t allocated = chip.hasAccumulatorFile ? 2 * std::max(results, others)
                                              : results + others;
  int64_t resident = chip.registersPerSimd / allocated /
                     ceilDiv(waves, chip.simdsPerComputeUnit);
  if (resident == 0 ||
      results + others > chip.registersPerWave - kSpareRegisters ||
      results > maxResults ||
      others > kArchitecturalRegisters - 2 * kSpareRegisters)
    return {tiling, TimeEstimate(chip, {}), INFINITY, /*instructions=*/1};
  resident =
      std::min(resident, chip.ldsBytes /
                             std::max<int64_t>(tiling.getLDSBytes(matmul), 1));

  // One wave, in one trip.
  double matrixCycles = double(fragments * tiling.getSteps() * tiling.depth *
                               tiling.instruction->cycles) /
                        double(tiling.getInstructionDepth());
  double ops = 10, ldsBytes = 0;
  for (Axis axis : {Axis::M, Axis::N}) {
    const OperandSource &source = sources[axis];
    int64_t elements = getLoadedElements(tiling, axis);
    double accesses = getAccesses(tiling, axis, elements);
    // What is widened has a scale and a zero point to fetch as well.
    ops += accesses * (source.isPadded || source.opsPerElement > 0 ? 12 : 2) +
           double(elements) * source.opsPerElement;
    if (!tiling.isStaged(axis))
      continue;
    int64_t read = tiling.getFragments(axis) * tiling.getSteps() * tiling.depth;
    if (tiling.isOnVectorUnit() && axis == Axis::N)
      read *= tiling.getUnit().getResultsPerLane();
    double ldsAccesses =
        double((elements + read) * tiling.getOperandBits()) / kVectorBits;
    ops += 1.5 * ldsAccesses;
    ldsBytes += ldsAccesses * double(tiling.getThreads()) * kVectorBits / 8;
  }

  // One wave, from start to end. Each run of results loads its columns'
  // parameters and tests its bounds.
  double runs = double(results) / double(tiling.getRunLength(Axis::N));
  ops = double(trips) * ops + kFixedOps +
        (tiling.waves[Axis::K] > 1 ? 2 * double(results) : 0);
  double epilogue = double(results) * kEpilogueOps + 4 * runs +
                    6 * double(tiling.getFragments(Axis::N));
  double meanOps = ops + epilogue / double(tiling.waves[Axis::K]);

  // The busiest compute unit.
  int64_t all = getWorkgroups(tiling.tile[Axis::M], tiling.tile[Axis::N]);
  int64_t workgroups = ceilDiv(all, chip.computeUnits);
  auto wavesPerSimd =
      double(ceilDiv(workgroups * waves, chip.simdsPerComputeUnit));
  double cyclesPerOp =
      double(chip.getWaveSize() * chip.simdsPerComputeUnit) / kLanesPerCycle;
  UnitWork work = getLeastWork(tiling.tile[Axis::M], tiling.tile[Axis::N]);
  // The last trip loads a whole tile too.
  work.loadedBytes *= double(trips * tiling.tile[Axis::K]) / double(sizes.k);
  if (tiling.depth < getFullDepth(tiling))
    work.loadedBytes *= kNarrowLoadPenalty;
  work.matrixCycles = wavesPerSimd * double(trips) * matrixCycles;
  work.otherCycles =
      std::max(wavesPerSimd * meanOps, ops + epilogue) * cyclesPerOp;
  work.ldsCycles =
      double(workgroups) * double(trips) * ldsBytes / double(chip.ldsBankBytes);
  work.trips = double(ceilDiv(workgroups, resident)) * double(trips);
  TimeEstimate time(chip, work);

  double allWaves = double(all) * double(waves);
  UnitWork hidden;
  hidden.otherCycles = allWaves * meanOps * cyclesPerOp /
                       double(chip.computeUnits * chip.simdsPerComputeUnit);
  double cost = time.getBusyTime() +
                kHiddenWorkWeight * TimeEstimate(chip, hidden).others;
  // On the vector unit, each cycle is an instruction.
  double multiplies =
      matrixCycles / double(tiling.isOnVectorUnit() ? 1 : instruction->cycles);
  return {tiling, time, cost,
          allWaves * (meanOps + double(trips) * multiplies)};
}

/// A narrower source fills an access only at a greater depth.
int64_t CostModel::getFullDepth(const TileLayout &tiling) const {
  constexpr int64_t kMaxDepth = 32;
  int64_t minDepth = tiling.getSliceDepth();
  return std::clamp(kVectorBits / std::min(sources[0].bits, sources[1].bits),
                    minDepth, std::max(minDepth, kMaxDepth));
}

static bool isTooLongToUnroll(const TileLayout &tiling) {
  int64_t products = tiling.getFragments(Axis::M) *
                     tiling.getFragments(Axis::N) *
                     tiling.getUnit().getResultsPerLane() * tiling.getSteps() *
                     tiling.depth / tiling.getInstructionDepth();
  return tiling.isOnVectorUnit() && !tiling.isChained &&
         products > kMaxUnrolledProducts;
}

static void keepCheaper(std::optional<CostModel::Estimate> &best,
                        const std::optional<CostModel::Estimate> &other) {
  if (other && other->cost < (best ? best->cost : INFINITY))
    best = other;
}

std::optional<CostModel::Estimate>
CostModel::findBestDepth(TileLayout tiling,
                         function_ref<bool(const TileLayout &)> suits) const {
  std::optional<Estimate> best;
  for (tiling.depth = getFullDepth(tiling);
       tiling.depth >= tiling.getSliceDepth(); tiling.depth /= 2) {
    int64_t unit = tiling.waves[Axis::K] * tiling.getStepDepth();
    for (int64_t steps = 1; steps <= kMaxSteps; ++steps) {
      tiling.tile[Axis::K] = steps * unit;
      if (tiling.getLDSBytes(matmul) > chip.ldsBytes ||
          isTooLongToUnroll(tiling))
        break;
      // Other numbers of steps are there to divide K without a remainder.
      if (!llvm::isPowerOf2_64(steps) &&
          (!matmul.k.isNumber() || ceilDiv(sizes.k, unit) % steps != 0 ||
           !tiling.suitsBanks()))
        continue;
      if (!suits || suits(tiling))
        keepCheaper(best, estimate(tiling));
      if (tiling.tile[Axis::K] >= sizes.k)
        break;
    }
  }
  return best;
}

/// Whether `waves` may share `tile`, which is to cover `size`.
static bool isTileSize(int64_t tile, int64_t size, int64_t waves) {
  int64_t unit = waves * kFragmentSize;
  return tile == unit ||
         (tile % unit == 0 && ceilDiv(size, tile) < ceilDiv(size, tile - unit));
}

SmallVector<int64_t> qdq::getTileSizes(int64_t size, int64_t waves) {
  SmallVector<int64_t> sizes;
  for (int64_t tile = kFragmentSize; tile <= kMaxTile; tile += kFragmentSize)
    if (isTileSize(tile, size, waves))
      sizes.push_back(tile);
  return sizes;
}

std::optional<CostModel::Estimate>
CostModel::findBestWaves(int64_t tileM, int64_t tileN) const {
  std::optional<Estimate> best;
  TileLayout tiling{&chip, instruction, {tileM, tileN, 0}};
  auto &[wavesM, wavesN, wavesK] = tiling.waves;
  for (wavesM = 1; wavesM <= kMaxWaves; wavesM *= 2)
    for (wavesN = 1; wavesM * wavesN <= kMaxWaves; wavesN *= 2)
      if (isTileSize(tileM, sizes.m, wavesM) &&
          isTileSize(tileN, sizes.n, wavesN))
        for (wavesK = 1; wavesM * wavesN * wavesK <= kMaxWaves; wavesK *= 2)
          keepCheaper(best, findBestDepth(tiling));
  return best;
}

SmallVector<CostModel::Estimate, 2> CostModel::rank(size_t count,
                                                    double limit) const {
  // A tile alone bounds the cost, so that most need no closer look.
  SmallVector<std::tuple<double, int64_t, int64_t>> tiles;
  for (int64_t m = kFragmentSize; m <= kMaxTile; m += kFragmentSize)
    for (int64_t n = kFragmentSize; n <= kMaxTile; n += kFragmentSize)
      tiles.emplace_back(TimeEstimate(chip, getLeastWork(m, n)).getBusyTime(),
                         m, n);
  llvm::sort(tiles);

  SmallVector<Estimate, 2> ranked;
  for (auto [bound, m, n] : tiles) {
    if (bound >= limit || count == 0)
      break;
    std::optional<Estimate> own = findBestWaves(m, n);
    if (!own || own->cost >= limit)
      continue;
    ranked.insert(llvm::partition_point(ranked,
                                        [&](const Estimate &other) {
                                          return other.cost <= own->cost;
                                        }),
                  *own);
    if (ranked.size() >= count) {
      ranked.truncate(count);
      limit = ranked.back().cost;
    }
  }
  return ranked;
}

double CostModel::getCostToAddParts(int64_t parts) const {
  // The partial sums have 32 bits, and are written and then read.
  double sums = double(sizes.batch) * double(sizes.m) * double(sizes.n) /
                double(chip.computeUnits);
  UnitWork work;
  work.loadedBytes = 4 * sums;
  work.memoryBytes = (8 - kResultBytes) * sums;
  work.trips = 1;
  work.results = sums / double(parts);
  return kLaunchCost + TimeEstimate(chip, work).getBusyTime();
}

TileLayout CostModel::findBest() const {
  if (SmallVector<Estimate, 2> best = rank(1); !best.empty())
    return best.front().tiling;

  // Operands that are gathered element by element may exceed every estimate.
  TileLayout smallest{&chip, instruction};
  smallest.waves = {1, 1, 1};
  smallest.depth = smallest.getSliceDepth();
  smallest.tile = {kFragmentSize, kFragmentSize, smallest.getStepDepth()};
  return smallest;
}

SmallVector<TileLayout> qdq::rankTilings(const Chip &chip, const Matmul &matmul,
                                         const Scenario &scenario,
                                         size_t count) {
  CostModel model(chip, matmul);
  model.setSizes(MatmulSizes(matmul, scenario));
  return llvm::map_to_vector(model.rank(count),
                             std::mem_fn(&CostModel::Estimate::tiling));
}
