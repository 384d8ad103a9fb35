//===- TileLayout.cpp - How a matmul's tile is shared among lanes ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Matmul/TileLayout.h"

using namespace mlir;
using namespace qdq;

static bool isSameType(ElementType element, Type type) {
  if (auto floatType = dyn_cast<FloatType>(type))
    return isFloat(element) &&
           &getFloatSemantics(element) == &floatType.getFloatSemantics();
  return !isFloat(element) && type.isInteger(getBitWidth(element));
}

const MatrixInstruction *qdq::findInstruction(const Chip &chip, Type type,
                                              bool isScaled) {
  for (const MatrixInstruction &instruction : chip.instructions)
    if (isSameType(instruction.operandType, type) &&
        isScaled == (instruction.scaleBlock != 0))
      return &instruction;
  return nullptr;
}

const MatrixInstruction *qdq::findInstruction(const Chip &chip,
                                              const Matmul &matmul) {
  Type type = matmul.lhs.getElementType();
  bool hasUnsigned = matmul.lhs.isUnsigned || matmul.rhs.isUnsigned;
  if (type != matmul.rhs.getElementType() ||
      matmul.getAccumulatorType().getIntOrFloatBitWidth() !=
          32 * getWordsPerResult(matmul) ||
      (hasUnsigned && !chip.matrixUnit.takesUnsigned))
    return nullptr;
  return findInstruction(chip, type, matmul.lhs.scales != nullptr);
}

FailureOr<TileLayout> TileLayout::get(Operation *op, plan::TiledAttr schedule,
                                      const Chip &chip, const Matmul &matmul,
                                      bool isChained) {
  TileLayout tiling{&chip, findInstruction(chip, matmul)};
  tiling.isChained = isChained;
  if (!tiling.instruction)
    return op->emitOpError("expected operands that the matrix unit of ")
           << chip.name << " takes, but got " << matmul.lhs.getElementType()
           << " and " << matmul.rhs.getElementType();
  llvm::copy(schedule.getTile(), tiling.tile.begin());
  llvm::copy(schedule.getWaves(), tiling.waves.begin());
  tiling.depth = schedule.getDepth();

  int64_t minDepth = tiling.getSliceDepth();
  if (tiling.depth < minDepth)
    return op->emitOpError("expected a depth of at least ")
           << minDepth << ", but got " << tiling.depth;
  for (Axis axis : {M, N, K}) {
    int64_t unit = tiling.waves[axis] *
                   (axis == K ? tiling.getStepDepth() : kFragmentSize);
    if (tiling.tile[axis] % unit != 0)
      return op->emitOpError("expected a tile whose ")
             << "MNK"[axis] << " is a multiple of " << unit << ", but got "
             << tiling.tile[axis];
  }
  if (!tiling.suitsBanks())
    return op->emitOpError("expected a tile whose K is a power of two or a "
                           "multiple of ")
           << chip.ldsBankBytes * 8 / tiling.getOperandBits() << ", but got "
           << tiling.tile[K];
  if (getWordsPerResult(matmul) > 1 && tiling.tile[K] > kCarryDepth)
    return op->emitOpError("expected a tile whose K is at most ")
           << kCarryDepth << " for sums in i64, but got " << tiling.tile[K];
  if (tiling.getThreads() > 1024)
    return op->emitOpError("expected at most 1024 threads, but got ")
           << tiling.getThreads();
  int64_t sums =
      tiling.tile[M] * tiling.tile[N] * tiling.waves[K] / tiling.getThreads();
  if (sums > chip.registersPerWave)
    return op->emitOpError("expected a tile whose sums fit a lane's ")
           << chip.registersPerWave << " registers, but it has " << sums;
  int64_t lds = tiling.getLDSBytes(matmul);
  if (lds > chip.ldsBytes)
    return op->emitOpError("expected a tile that fits ")
           << chip.ldsBytes << " bytes of LDS, but it needs " << lds;
  return tiling;
}

bool TileLayout::suitsBanks() const {
  return llvm::isPowerOf2_64(tile[K]) || (!isStaged(M) && !isStaged(N)) ||
         tile[K] * getOperandBits() / 8 % chip->ldsBankBytes == 0;
}

int64_t TileLayout::getLDSBytes(const Matmul &matmul) const {
  // Waves that share K add their results up through LDS.
  int64_t bytes =
      (waves[K] - 1) * tile[M] * tile[N] * 4 * getWordsPerResult(matmul);
  for (Axis axis : {M, N})
    if (isStaged(axis))
      bytes += getTileBytes(axis) * (isAtMost(matmul.k, tile[K]) ? 1 : 2);
  return bytes;
}

int64_t TileLayout::getFragmentsPerRun(Axis axis) const {
  // Sixteen results fill one access even when they are quantized to bytes.
  constexpr int64_t kMaxRunLength = kVectorBits / 8;
  return getDividingWidth(getFragments(axis),
                          kMaxRunLength / getUnit().getResultsPerLane());
}

Index TileLayout::interleave(Axis axis, const Index &row) const {
  int64_t groups = getUnit().getResultGroups();
  int64_t registers = getUnit().getResultsPerLane();
  Index fragment = row / kFragmentSize, inner = row % kFragmentSize;
  bool interleaves = getUnit().interleavesRows;
  Index group = interleaves ? inner % groups : inner / registers;
  Index reg = interleaves ? inner / groups : inner % registers;
  int64_t perRun = getFragmentsPerRun(axis);
  return (fragment / perRun * groups + group) * getRunLength(axis) +
         fragment % perRun * registers + reg;
}

Index TileLayout::deinterleave(Axis axis, const Index &row) const {
  int64_t groups = getUnit().getResultGroups();
  int64_t registers = getUnit().getResultsPerLane();
  int64_t perRun = getFragmentsPerRun(axis);
  Index run = row / getRunLength(axis), reg = row % registers;
  Index group = run % groups;
  Index fragment = run / groups * perRun + row / registers % perRun;
  return fragment * kFragmentSize + (getUnit().interleavesRows
                                         ? reg * groups + group
                                         : group * registers + reg);
}
