//===- StreamLayout.cpp - How lanes share the weights that they stream ----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Streamed/StreamLayout.h"

#include "Conversion/LinalgToGPU/Matmul/TileLayout.h"

using namespace mlir;
using namespace qdq;

std::optional<ScaledWeights> qdq::getInt8Weights(const Matmul &matmul) {
  if (!matmul.op->hasAttr(plan::kQuantizesLhsAttrName))
    return std::nullopt;
  return ScaledWeights::match(matmul.rhs.value);
}

bool qdq::canStage(const Group &lhs) {
  auto isShared = [&](const ElementRead &access) {
    auto isSame = [&](const ElementRead *own) {
      return own->value == access.value;
    };
    return access.isLeaf || !isReduction(access.value.getDefiningOp()) ||
           llvm::any_of(lhs.getRowReductions(), isSame) ||
           llvm::any_of(lhs.getUniformReductions(), isSame);
  };
  Extents rows = getShape(lhs.getRoot());
  rows.back() = 1;
  return !lhs.getMatmul() && llvm::all_of(lhs.getAccesses(), isShared) &&
         (lhs.getRowReductions().empty() || lhs.getRowShape() == rows);
}

std::optional<StreamLayout>
StreamLayout::forUnit(const Chip &chip, const Matmul &matmul, bool dots) {
  Type type = matmul.lhs.getElementType();
  if (!matmul.k.isNumber() || !matmul.n.isNumber() || matmul.k == 0 ||
      matmul.lhs.scales || type != matmul.rhs.getElementType() ||
      (matmul.lhs.getBits() < 16 && !type.isInteger(8)) ||
      matmul.getAccumulatorType().getIntOrFloatBitWidth() != 32)
    return std::nullopt;
  // These have no group to stage.
  if (isa_and_present<arith::ConstantOp, tensor::EmptyOp>(
          matmul.lhs.value.getDefiningOp()))
    return std::nullopt;
  StreamLayout layout{&chip};
  layout.k = matmul.k.getNumber();
  layout.operandBits = matmul.lhs.getBits();

  std::optional<ScaledWeights> weights = getInt8Weights(matmul);
  if (weights) {
    layout.operandBits = 8;
    layout.codeBits = weights->getBits();
    layout.blockSize = weights->blockSize;
    if (!llvm::is_contained(kGpuBlockSizes, layout.blockSize) ||
        !llvm::is_contained({2, 4, 8}, layout.codeBits))
      return std::nullopt;
  }
  // Where a matrix instruction takes copies of its operands, lanes would widen
  // each weight twice. Elsewhere it multiplies f16 for nothing.
  const MatrixUnit &unit = chip.matrixUnit;
  bool hasCopies = unit.operandGroups < unit.getResultGroups();
  if (dots) {
    bool suits = type.isF32() || (type.isF16() && hasCopies) ||
                 (!chip.hasMatrixUnit() && findInstruction(chip, matmul));
    return suits ? std::optional(layout) : std::nullopt;
  }
  layout.instruction =
      weights ? findInstruction(chip, IntegerType::get(type.getContext(), 8))
              : findInstruction(chip, matmul);
  if (!layout.instruction || layout.instruction->substitute)
    return std::nullopt;
  return layout;
}

int64_t StreamLayout::getMinDepth() const {
  // gfx950 has CDNA 3's instruction for 32 bytes too, which fits a block.
  constexpr int64_t kShortInt8Depth = 32;
  int64_t least =
      blockSize ? std::max<int64_t>(32 / codeBits, 8) : 128 / operandBits;
  if (isDots())
    return least;
  int64_t shortest = blockSize ? std::min(instruction->depth, kShortInt8Depth)
                               : instruction->depth;
  return std::max(least, shortest / getGroups());
}

int64_t StreamLayout::getRowStride() const {
  int64_t access = std::min(depth, 128 / operandBits);
  return ((tripDepth + tripDepth / depth * getGap()) / access | 1) * access;
}

int64_t StreamLayout::getLDSBytes() const {
  int64_t row = getRowStride() * operandBits / 8;
  if (blockSize)
    row += getParameterStride() * 8;
  return getBuffers() * rows * row +
         (sharesSums() ? depthWaves * rows * columns * 4 : 0);
}

StringRef StreamLayout::findFault() const {
  // A norm's reductions take a few words.
  constexpr int64_t kSpareLDS = 1024;
  if (getThreads() > 1024 || getThreads() < rows)
    return "at most 1024 threads, and at least one for each row";
  if (columns < columnWaves * (isDots() ? 1 : kFragmentSize))
    return "a fragment of columns for each wave";
  if (depth < getMinDepth())
    return "a depth that fills an instruction and an access";
  if (getSteps() == 0)
    return "a tile whose K has a step for each wave";
  if (blockSize && (depth > blockSize || tripDepth < blockSize))
    return "a depth within a block of the weights, and whole blocks in a tile";
  if (getRowFragments() * getColumnFragments() * getResultsPerLane() >
      chip->registersPerWave)
    return "a tile whose sums fit a lane's registers";
  if (getLDSBytes() + kSpareLDS > chip->ldsBytes)
    return "a tile that fits LDS";
  return {};
}

FailureOr<StreamLayout> StreamLayout::get(Operation *op,
                                          plan::StreamedAttr schedule,
                                          const Chip &chip,
                                          const Matmul &matmul) {
  std::optional<StreamLayout> layout =
      forUnit(chip, matmul, schedule.getDots());
  if (!layout)
    return op->emitOpError("expected a fixed N and K, and operands that the ")
           << (schedule.getDots() ? "vector" : "matrix") << " unit of "
           << chip.name << " can stream, but got " << matmul.lhs.value.getType()
           << " and " << matmul.rhs.value.getType();
  layout->rows = schedule.getTile()[0];
  layout->columns = schedule.getTile()[1];
  layout->tripDepth = schedule.getTile()[2];
  layout->columnWaves = schedule.getWaves()[0];
  layout->depthWaves = schedule.getWaves()[1];
  layout->depth = schedule.getDepth();
  if (StringRef fault = layout->findFault(); !fault.empty())
    return op->emitOpError("expected ") << fault << ", but got " << schedule;
  return *layout;
}
