//===- CostModel.cpp - Ranks the tilings of a matmul ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Matmul/CostModel.h"

using namespace mlir;
using namespace qdq;
using Axis = TileLayout::Axis;

// These rank tilings; they do not predict times.
/// Cycles in which a SIMD issues an instruction for 16 lanes at a time.
constexpr double kLanesPerCycle = 16;
/// Bytes that one compute unit gets from L2, and from LDS, in a cycle.
constexpr double kGlobalBytesPerCycle = 32;
constexpr double kLDSBytesPerCycle = 128;
/// Its share of what memory moves in a cycle.
constexpr double kMemoryBytesPerCycle = 8;
/// The least that a trip of the main loop takes, waiting for its loads.
constexpr double kLoadLatency = 400;
/// Instructions to finish one result.
constexpr double kEpilogueOps = 8;
/// Instructions to start a wave and to end it.
constexpr double kFixedOps = 70;
/// What one more launch adds.
constexpr double kLaunchCycles = 3000;
/// A workgroup is worth starting for this long a use of one matrix unit.
constexpr int64_t kMinCyclesPerWorkgroup = 2048;
/// With fewer results than 32x32, it reads too much for what it computes.
constexpr int64_t kMinFragmentsPerWorkgroup = 4;
/// The part of the smaller costs that fails to hide behind the largest.
constexpr double kImperfectOverlap = 0.4;
/// The cycles that any instruction counts for, on whichever SIMD it runs.
constexpr double kWorkWeight = 6;
/// And any byte that it reads. Once all compute units are busy, they compete
/// for the caches, and each byte of one's share counts for much more.
constexpr double kTrafficWeight = 1.0 / 256;
constexpr double kBusyTrafficWeight = 2;

static int64_t ceilDiv(int64_t lhs, int64_t rhs) {
  return llvm::divideCeilSigned(lhs, rhs);
}

CostModel::CostModel(const Chip &chip, const Matmul &matmul)
    : chip(chip), matmul(matmul), sources{OperandSource(matmul.lhs.value),
                                          OperandSource(matmul.rhs.value)} {
  start(MatmulSizes(matmul));
}

void CostModel::start(const MatmulSizes &next) {
  sizes = next;
  best.reset();
  bestCost = INFINITY;
  trafficWeight = kTrafficWeight;
}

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
  if (tiling.getUnit().kind == MatrixUnit::Kind::FMA)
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
  int64_t resident = chip.registersPerSimd / (results + others) /
                     ceilDiv(waves, chip.simdsPerComputeUnit);
  if (resident == 0 ||
      results + others > chip.registersPerWave - kSpareRegisters ||
      results > maxResults ||
      others > kArchitecturalRegisters - 2 * kSpareRegisters)
    return {INFINITY, /*instructions=*/1};
  resident =
      std::min(resident, chip.ldsBytes /
                             std::max<int64_t>(tiling.getLDSBytes(matmul), 1));

  // One wave, in one trip.
  double matrixCycles = double(fragments * tiling.getSteps() * tiling.depth *
                               tiling.instruction->cycles) /
                        double(tiling.getInstructionDepth());
  double ops = 10, globalBytes = 0, ldsBytes = 0;
  for (Axis axis : {Axis::M, Axis::N}) {
    const OperandSource &source = sources[axis];
    int64_t elements = getLoadedElements(tiling, axis);
    double accesses = getAccesses(tiling, axis, elements);
    // What is widened has a scale and a zero point to fetch as well.
    ops += accesses * (source.isPadded || source.opsPerElement > 0 ? 12 : 2) +
           double(elements) * source.opsPerElement;
    int64_t rows =
        std::min(tiling.tile[axis], axis == Axis::M ? sizes.m : sizes.n);
    globalBytes += double(rows * sizes.k * source.bits) / 8 / double(trips);
    if (!tiling.isStaged(axis))
      continue;
    int64_t read = tiling.getFragments(axis) * tiling.getSteps() * tiling.depth;
    if (tiling.getUnit().kind == MatrixUnit::Kind::FMA && axis == Axis::N)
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
  int64_t workgroups =
      ceilDiv(getWorkgroups(tiling.tile[Axis::M], tiling.tile[Axis::N]),
              chip.computeUnits);
  auto wavesPerSimd =
      double(ceilDiv(workgroups * waves, chip.simdsPerComputeUnit));
  double cyclesPerOp = double(chip.getWaveSize()) / kLanesPerCycle;
  double costs[] = {
      wavesPerSimd * double(trips) * matrixCycles,
      std::max(wavesPerSimd * meanOps, ops + epilogue) * cyclesPerOp,
      double(workgroups * trips) * globalBytes / kGlobalBytesPerCycle,
      double(workgroups * trips) * ldsBytes / kLDSBytesPerCycle,
      double(ceilDiv(workgroups, resident) * trips) * kLoadLatency};

  // Work that the time hides still takes power, and room in the caches.
  auto all = double(getWorkgroups(tiling.tile[Axis::M], tiling.tile[Axis::N]));
  double work = all * double(waves) * meanOps / double(chip.computeUnits);
  double traffic = all * double(trips) * globalBytes;
  double cost = *llvm::max_element(costs) +
                kImperfectOverlap * llvm::sum_of(costs) + kWorkWeight * work +
                trafficWeight * traffic;
  double multiplies = matrixCycles / double(tiling.instruction->cycles);
  if (tiling.getUnit().kind == MatrixUnit::Kind::FMA)
    multiplies = double(results * tiling.getSteps() * tiling.depth);
  return {cost, all * double(waves) * (meanOps + double(trips) * multiplies)};
}

void CostModel::consider(TileLayout tiling,
                         function_ref<bool(const TileLayout &)> suits) {
  constexpr int64_t kMaxDepth = 32;
  int64_t minDepth = tiling.getSliceDepth();
  // A narrower source fills an access only at a greater depth.
  int64_t fullDepth =
      std::clamp(kVectorBits / std::min(sources[0].bits, sources[1].bits),
                 minDepth, std::max(minDepth, kMaxDepth));
  for (tiling.depth = fullDepth; tiling.depth >= minDepth; tiling.depth /= 2) {
    for (int64_t steps : {1, 2, 4, 8}) {
      tiling.tile[Axis::K] =
          steps * tiling.waves[Axis::K] * tiling.getStepDepth();
      if (tiling.getLDSBytes(matmul) > chip.ldsBytes)
        break;
      double cost =
          estimate(tiling).cost * (tiling.depth < fullDepth ? 1.25 : 1);
      if (cost < bestCost && (!suits || suits(tiling)))
        std::tie(best, bestCost) = std::pair(tiling, cost);
      if (tiling.tile[Axis::K] >= sizes.k)
        break;
    }
  }
}

SmallVector<int64_t> qdq::getTileSizes(int64_t size, int64_t waves) {
  constexpr int64_t kMaxTile = 256;
  SmallVector<int64_t> sizes;
  int64_t unit = waves * kFragmentSize;
  for (int64_t tile = unit; tile <= kMaxTile; tile += unit)
    if (tile == unit || ceilDiv(size, tile) < ceilDiv(size, tile - unit))
      sizes.push_back(tile);
  return sizes;
}

void CostModel::search(int64_t minWorkgroups) {
  constexpr int64_t kMaxWaves = 8;
  if (minWorkgroups >= chip.computeUnits)
    trafficWeight = kBusyTrafficWeight / double(chip.computeUnits);
  // The vector unit keeps up with the matrix unit only if a weight that it has
  // widened serves many rows.
  constexpr int64_t kRowsPerWidening = 128;
  int64_t minRows =
      std::min(kRowsPerWidening,
               int64_t(llvm::bit_floor(uint64_t(ceilDiv(sizes.m, 2)))));
  if (sources[Axis::N].opsPerElement == 0 ||
      getWorkgroups(minRows, kFragmentSize) < minWorkgroups)
    minRows = 0;
  TileLayout tiling{&chip, findInstruction(chip, matmul)};
  auto &[wavesM, wavesN, wavesK] = tiling.waves;
  for (wavesM = 1; wavesM <= kMaxWaves; wavesM *= 2)
    for (wavesN = 1; wavesM * wavesN <= kMaxWaves; wavesN *= 2)
      for (int64_t tileM : getTileSizes(sizes.m, wavesM))
        for (int64_t tileN : getTileSizes(sizes.n, wavesN)) {
          if (getWorkgroups(tileM, tileN) < minWorkgroups || tileM < minRows)
            break;
          tiling.tile = {tileM, tileN, 0};
          for (wavesK = 1; wavesM * wavesN * wavesK <= kMaxWaves; wavesK *= 2)
            consider(tiling);
        }
}

int64_t CostModel::getWantedWorkgroups() const {
  constexpr int64_t kSkinnyRows = 4, kAmpleWork = 8;
  const MatrixInstruction *instruction = findInstruction(chip, matmul);
  int64_t rows = ceilDiv(sizes.m, kFragmentSize);
  int64_t fragments = sizes.batch * rows * ceilDiv(sizes.n, kFragmentSize);
  int64_t wanted = fragments * ceilDiv(sizes.k, instruction->depth) *
                   instruction->cycles / kMinCyclesPerWorkgroup;
  // Few results are no obstacle where K is long enough to split.
  if (rows > kSkinnyRows && wanted < kAmpleWork * chip.computeUnits)
    wanted = std::min(wanted, fragments / kMinFragmentsPerWorkgroup);
  return wanted >= chip.computeUnits ? chip.computeUnits : wanted / 4;
}

double CostModel::getCostToAddParts() const {
  // The partial sums are written, and read again.
  double bytes = 8 * double(sizes.batch * sizes.m * sizes.n);
  return kLaunchCycles +
         bytes * (trafficWeight +
                  1 / kMemoryBytesPerCycle / double(chip.computeUnits));
}

TileLayout CostModel::findBest() {
  search(std::min(getWantedWorkgroups(),
                  getWorkgroups(kFragmentSize, kFragmentSize)));
  if (best)
    return *best;

  // Operands that are gathered element by element may exceed every estimate.
  TileLayout smallest{&chip, findInstruction(chip, matmul)};
  smallest.waves = {1, 1, 1};
  smallest.depth = smallest.getSliceDepth();
  smallest.tile = {kFragmentSize, kFragmentSize, smallest.getStepDepth()};
  return smallest;
}
