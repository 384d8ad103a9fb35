//===- OnlineLayout.cpp - A plan.online schedule on a chip ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Attention/OnlineLayout.h"

#include "Conversion/LinalgToGPU/Matmul/TileLayout.h"
#include "Support/Error.h"

using namespace mlir;
using namespace qdq;

llvm::Expected<OnlineLayout> OnlineLayout::get(const Chip &chip,
                                               const Attention &attention,
                                               plan::OnlineAttr schedule) {
  Type type = getElementTypeOrSelf(attention.op);
  if (!findInstruction(chip, type))
    type = Float32Type::get(type.getContext());
  OnlineLayout layout{type, findInstruction(chip, type)};
  layout.unit = &chip.getUnit(*layout.instruction);
  layout.schedule = schedule;
  layout.depth = attention.depth;
  layout.liveRows = std::min(layout.getTile(Rows), attention.rows.getMax());
  layout.unitWidth = kVectorBits / type.getIntOrFloatBitWidth();
  for (Value input : attention.op.getInputs())
    layout.inputWords +=
        llvm::divideCeil(plan::getStorageBits(input.getType()), 32);

  if (layout.getShare(Rows) % kFragmentSize != 0 ||
      layout.getShare(Columns) % kFragmentSize != 0 ||
      layout.getShare(Keys) % layout.getKeyStep() != 0)
    return makeError("expected each wave to have a multiple of {0} rows, {1} "
                     "keys and {0} columns",
                     kFragmentSize, layout.getKeyStep());
  if (layout.getThreads() > 1024)
    return makeError("expected at most 1024 threads, but got {0}",
                     layout.getThreads());

  // As with any operand, what several waves need goes through LDS. On the
  // vector unit, a loop keeps the code short, and cannot index registers.
  layout.queries = Place::Registers;
  if (layout.getWaves(Keys) * layout.getWaves(Columns) > 1 ||
      layout.isOnVectorUnit() || layout.estimateRegisters() > kMaxRegisters)
    layout.queries = Place::LDS;
  if (layout.getLDSBytes() > chip.ldsBytes ||
      layout.estimateRegisters() > kMaxRegisters)
    layout.queries = Place::Memory;
  if (layout.getLDSBytes() > chip.ldsBytes)
    return makeError("expected a tile that fits {0} bytes of LDS, but it needs "
                     "{1}",
                     chip.ldsBytes, layout.getLDSBytes());
  int64_t sums = layout.getShare(Rows) *
                 (layout.getShare(Keys) + layout.getShare(Columns)) /
                 layout.unit->waveSize;
  if (sums > chip.registersPerWave)
    return makeError("expected a lane's scores and sums to fit {0} registers, "
                     "but they need {1}",
                     chip.registersPerWave, sums);
  return layout;
}

int64_t OnlineLayout::getValueWidth() const {
  int64_t width = getDividingWidth(getFragments(Columns), unitWidth);
  while (getBytes(width) > 4 &&
         getTile(Keys) / unitWidth * getTile(Columns) / width < getThreads())
    width /= 2;
  return width;
}

Index OnlineLayout::getResultOrder(const Index &row) const {
  int64_t groups = unit->getResultGroups();
  return unit->interleavesRows
             ? row % groups * unit->getResultsPerLane() + row / groups
             : row;
}

int64_t OnlineLayout::getMergeBytes() const {
  if (getWaves(Keys) == 1)
    return 0;
  return getWaves(Keys) * liveRows *
         Attention::getRecordSize(getTile(Columns)) * int64_t(sizeof(float));
}

int64_t OnlineLayout::getLDSBytes() const {
  int64_t values = getBytes(getTile(Keys) * getTile(Columns));
  int64_t keys = getBytes(getTile(Keys) * getPaddedDepth());
  int64_t bytes = values + (queries == Place::Memory ? 0 : keys);
  if (queries == Place::LDS)
    bytes += getBytes(getTile(Rows) * getPaddedDepth());
  // The records take the place of the values, if they fit there.
  return bytes + (getMergeBytes() > values ? getMergeBytes() : 0);
}

int64_t OnlineLayout::estimateRegisters() const {
  // For addresses in LDS and the state of the softmax.
  constexpr int64_t kSpareRegisters = 40, kSlicesInFlight = 4;
  int64_t perFragment = getFragments(Rows) * unit->getResultsPerLane();
  int64_t sums = perFragment * getFragments(Columns);
  int64_t scores = perFragment * getFragments(Keys);
  // Each operand is read in whole accesses.
  auto getWords = [&](int64_t elements, int64_t width) {
    return getBytes(
               llvm::alignTo(llvm::divideCeil(elements, getThreads()), width)) /
           4;
  };
  int64_t prefetched =
      getWords(getTile(Keys) * getTile(Columns), unitWidth * getValueWidth());
  if (queries != Place::Memory)
    prefetched += getWords(getTile(Keys) * getPaddedDepth(), unitWidth);
  int64_t held = 0;
  if (queries == Place::Registers)
    held = getFragments(Rows) * getBytes(getPaddedDepth()) / 4 /
           unit->operandGroups;
  // On the vector unit, a lane reads a row for each of its results.
  int64_t slices =
      isOnVectorUnit() ? 2 * unit->getResultsPerLane() : kSlicesInFlight;
  // The loads ahead need half as many again for their addresses.
  return sums + scores * 3 / 2 + scores * inputWords + prefetched * 3 / 2 +
         held + slices * getBytes(getSliceDepth()) / 4 + kSpareRegisters;
}
