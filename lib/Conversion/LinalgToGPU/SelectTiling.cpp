//===- SelectTiling.cpp - The cost model for matmuls ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Tiling.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace qdq;
using Axis = Tiling::Axis;

// These rank tilings; they do not predict times.
/// Cycles in which a SIMD issues an instruction for 16 lanes at a time.
constexpr double kLanesPerCycle = 16;
/// Bytes that one compute unit gets from L2, and from LDS, in a cycle.
constexpr double kGlobalBytesPerCycle = 32;
constexpr double kLDSBytesPerCycle = 128;
/// The least that a trip of the main loop takes, waiting for its loads.
constexpr double kLoadLatency = 400;
/// Instructions to finish one result.
constexpr double kEpilogueOps = 12;
/// The part of the smaller costs that fails to hide behind the largest.
constexpr double kImperfectOverlap = 0.4;

static int64_t ceilDiv(int64_t lhs, int64_t rhs) {
  return llvm::divideCeilSigned(lhs, rhs);
}

namespace {
/// What it takes to turn memory into an operand.
struct Source {
  explicit Source(Value operand);

  /// Of an element in memory.
  int64_t bits;
  /// Instructions for each element.
  double opsPerElement = 0;
  /// Whether each access needs bounds tests and an address of its own.
  bool isPadded = false;
};

class CostModel {
public:
  CostModel(const Chip &chip, const Matmul &matmul)
      : chip(chip), matmul(matmul),
        sources{Source(matmul.lhs.value), Source(matmul.rhs.value)} {}

  int64_t getNarrowestSource() const {
    return std::min(sources[0].bits, sources[1].bits);
  }
  int64_t getWorkgroups(int64_t tileM, int64_t tileN) const {
    return matmul.batch * ceilDiv(matmul.m, tileM) * ceilDiv(matmul.n, tileN);
  }
  /// Gives infinity if the tiling does not fit the chip.
  double getCost(const Tiling &tiling) const;

private:
  /// The elements of an operand that one lane loads in a trip.
  static int64_t getLoadedElements(const Tiling &tiling, Axis axis);
  int64_t getRegisters(const Tiling &tiling) const;

  const Chip &chip;
  const Matmul &matmul;
  Source sources[2];
};
} // namespace

Source::Source(Value operand) : bits(plan::getStorageBits(operand.getType())) {
  // A kernel inlines views, and the ops that widen what is in memory.
  while (Operation *op = operand.getDefiningOp()) {
    if (isView(op)) {
      isPadded |= isa<tensor::PadOp>(op);
      operand = op->getOperand(0);
      continue;
    }
    auto generic = dyn_cast<linalg::GenericOp>(op);
    if (!generic || generic.getNumDpsInputs() == 0 || isReduction(op))
      return;
    operand = op->getOperand(0);
    int64_t narrower = plan::getStorageBits(operand.getType());
    if (narrower >= bits ||
        getNumElements(operand) != getNumElements(op->getResult(0)))
      return;
    bits = narrower;
    opsPerElement += 3;
  }
}

int64_t CostModel::getLoadedElements(const Tiling &tiling, Axis axis) {
  if (!tiling.isStaged(axis))
    return tiling.getFragments(axis) * tiling.getSteps() * tiling.depth;
  int64_t perAccess = kVectorBits / tiling.getOperandBits();
  return perAccess * ceilDiv(tiling.tile[axis] * tiling.tile[Axis::K],
                             perAccess * tiling.getThreads());
}

/// The vector registers of a lane, other than its accumulators.
int64_t CostModel::getRegisters(const Tiling &tiling) const {
  constexpr int64_t kAddressRegisters = 24, kLhsFragmentsInFlight = 4;
  int64_t fragment = tiling.depth * tiling.getOperandBits() / 32;
  int64_t registers =
      kAddressRegisters + fragment * (tiling.getFragments(Axis::N) +
                                      std::min(tiling.getFragments(Axis::M),
                                               kLhsFragmentsInFlight));
  for (Axis axis : {Axis::M, Axis::N}) {
    const Source &source = sources[axis];
    int64_t elements = getLoadedElements(tiling, axis);
    int64_t accesses = ceilDiv(elements * tiling.getOperandBits(), kVectorBits);
    registers += elements * source.bits / 32;
    if (source.isPadded || source.opsPerElement > 0)
      registers += 3 * accesses;
  }
  return registers;
}

double CostModel::getCost(const Tiling &tiling) const {
  constexpr int64_t kArchitecturalRegisters = 256;
  int64_t trips = ceilDiv(matmul.k, tiling.tile[Axis::K]);
  int64_t waves = llvm::product_of(tiling.waves);
  int64_t fragments =
      tiling.getFragments(Axis::M) * tiling.getFragments(Axis::N);
  int64_t results = fragments * tiling.getUnit().getResultsPerLane();
  int64_t others = getRegisters(tiling);
  int64_t lds = tiling.getLDSBytes(trips);
  int64_t resident = chip.registersPerSimd / (results + others) /
                     ceilDiv(waves, chip.simdsPerComputeUnit);
  if (resident == 0 || results + others > chip.registersPerWave ||
      std::max(results, others) > kArchitecturalRegisters ||
      lds > chip.ldsBytes)
    return INFINITY;
  resident = std::min(resident, chip.ldsBytes / std::max<int64_t>(lds, 1));

  // One wave, in one trip.
  double matrixCycles = double(fragments * tiling.getSteps() * tiling.depth *
                               tiling.instruction->cycles) /
                        double(tiling.getInstructionDepth());
  double ops = 8, globalBytes = 0, ldsBytes = 0;
  for (Axis axis : {Axis::M, Axis::N}) {
    const Source &source = sources[axis];
    auto elements = double(getLoadedElements(tiling, axis));
    double accesses = elements * double(source.bits) / kVectorBits;
    ops +=
        accesses * (source.isPadded ? 12 : 2) + elements * source.opsPerElement;
    int64_t rows =
        std::min(tiling.tile[axis], axis == Axis::M ? matmul.m : matmul.n);
    globalBytes += double(rows * tiling.tile[Axis::K] * source.bits) / 8;
    if (!tiling.isStaged(axis))
      continue;
    double ldsAccesses = (elements + double(tiling.getFragments(axis) *
                                            tiling.getSteps() * tiling.depth)) *
                         double(tiling.getOperandBits()) / kVectorBits;
    ops += 1.5 * ldsAccesses;
    ldsBytes += ldsAccesses * double(tiling.getThreads()) * kVectorBits / 8;
  }

  // The busiest compute unit.
  int64_t workgroups =
      ceilDiv(getWorkgroups(tiling.tile[Axis::M], tiling.tile[Axis::N]),
              chip.computeUnits);
  auto wavesPerSimd =
      double(ceilDiv(workgroups * waves, chip.simdsPerComputeUnit));
  double cyclesPerOp = double(chip.getWaveSize()) / kLanesPerCycle;
  double fixedOps =
      60 + double(results) * (kEpilogueOps / double(tiling.waves[Axis::K]) +
                              (tiling.waves[Axis::K] > 1 ? 2 : 0));
  double costs[] = {
      wavesPerSimd * double(trips) * matrixCycles,
      wavesPerSimd * (double(trips) * ops + fixedOps) * cyclesPerOp,
      double(workgroups * trips) * globalBytes / kGlobalBytesPerCycle,
      double(workgroups * trips) * ldsBytes / kLDSBytesPerCycle,
      double(ceilDiv(workgroups, resident) * trips) * kLoadLatency};
  return *llvm::max_element(costs) + kImperfectOverlap * llvm::sum_of(costs);
}

Tiling Tiling::select(const Chip &chip, const Matmul &matmul) {
  constexpr int64_t kMaxTile = 256, kMaxWaves = 8, kMaxDepth = 32;
  CostModel model(chip, matmul);
  Tiling tiling{&chip, findInstruction(chip, matmul)};

  // Every compute unit gets a workgroup if tiles of a useful size allow it.
  int64_t smallest = matmul.m <= kFragmentSize ? 16 : 32;
  int64_t minWorkgroups =
      std::min(chip.computeUnits, model.getWorkgroups(smallest, smallest));

  Tiling best = tiling;
  double bestCost = INFINITY;
  auto tryDepths = [&] {
    int64_t minDepth = std::max(tiling.getInstructionDepth(),
                                kVectorBits / tiling.getOperandBits());
    // A narrower source fills an access only at a greater depth.
    int64_t fullDepth = std::clamp(kVectorBits / model.getNarrowestSource(),
                                   minDepth, std::max(minDepth, kMaxDepth));
    for (tiling.depth = fullDepth; tiling.depth >= minDepth;
         tiling.depth /= 2) {
      for (int64_t steps : {1, 2, 4, 8}) {
        tiling.tile[K] = steps * tiling.waves[K] * tiling.getStepDepth();
        double cost =
            model.getCost(tiling) * (tiling.depth < fullDepth ? 1.25 : 1);
        if (cost < bestCost)
          std::tie(best, bestCost) = std::pair(tiling, cost);
      }
    }
  };

  auto &[tileM, tileN, tileK] = tiling.tile;
  auto &[wavesM, wavesN, wavesK] = tiling.waves;
  for (tileM = kFragmentSize; tileM <= kMaxTile; tileM *= 2)
    for (tileN = kFragmentSize; tileN <= kMaxTile; tileN *= 2)
      if (model.getWorkgroups(tileM, tileN) >= minWorkgroups)
        for (wavesM = 1; wavesM * kFragmentSize <= tileM; wavesM *= 2)
          for (wavesN = 1; wavesN * kFragmentSize <= tileN; wavesN *= 2)
            for (wavesK = 1; wavesM * wavesN * wavesK <= kMaxWaves; wavesK *= 2)
              tryDepths();
  return best;
}
