//===- OnlineLayout.h - A plan.online schedule on a chip ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_ATTENTION_ONLINELAYOUT_H
#define QDQ_CONVERSION_LINALGTOGPU_ATTENTION_ONLINELAYOUT_H

#include "Analysis/Attention.h"
#include "Conversion/LinalgToGPU/Builder/GPUBuilder.h"

namespace qdq {

/// How attention's operands spread over the waves and lanes of a workgroup.
///
/// Both products are computed transposed, as keys times queries and as values
/// times weights. So a lane has one row throughout, `lane % 16` of a fragment:
/// its softmax needs no other lane, and its scores feed the second product as
/// they lie.
struct OnlineLayout {
  enum Axis { Rows, Keys, Columns };
  /// Where the main loop finds the queries. Heads too deep for LDS stay in
  /// memory, and so do their keys.
  enum class Place { Registers, LDS, Memory };

  /// Gives why `schedule` does not fit, if it does not.
  static llvm::Expected<OnlineLayout>
  get(const Chip &chip, const Attention &attention, plan::OnlineAttr schedule);

  int64_t getTile(Axis axis) const { return schedule.getTile()[axis]; }
  int64_t getWaves(Axis axis) const { return schedule.getWaves()[axis]; }
  /// What one wave covers.
  int64_t getShare(Axis axis) const { return getTile(axis) / getWaves(axis); }
  int64_t getFragments(Axis axis) const {
    return getShare(axis) / kFragmentSize;
  }
  int64_t getThreads() const {
    return llvm::product_of(schedule.getWaves()) * unit->waveSize;
  }

  bool isOnVectorUnit() const { return instruction->substitute != nullptr; }

  /// The elements that a lane reads at a time, for one or more instructions.
  int64_t getSliceDepth() const {
    return std::max(instruction->depth / unit->operandGroups, unitWidth);
  }
  /// The same for all of a wave.
  int64_t getStepDepth() const { return getSliceDepth() * unit->operandGroups; }
  /// The keys whose weights make one operand of the second product. Each lane
  /// has the scores of one run of them.
  int64_t getKeyStep() const { return std::max(getStepDepth(), kFragmentSize); }
  int64_t getRunLength() const {
    return getKeyStep() / unit->getResultGroups();
  }
  /// The depth of a head in LDS.
  int64_t getPaddedDepth() const {
    return llvm::alignTo(depth, kSwizzledUnits * unitWidth);
  }
  /// The columns that a thread reads of each value. They go to as many
  /// fragments, so a lane ends up with a run of consecutive results.
  int64_t getValueWidth() const;
  /// Takes row `row` of a fragment to its place in the order of the results:
  /// those of the first group of lanes, then those of the next.
  Index getResultOrder(const Index &row) const;

  int64_t getBytes(int64_t elements) const {
    return elements * kVectorBits / 8 / unitWidth;
  }
  /// The records through which the waves that share the keys are merged.
  int64_t getMergeBytes() const;
  int64_t getLDSBytes() const;
  int64_t estimateRegisters() const;

  /// The units of a row among which LDS is swizzled.
  static constexpr int64_t kSwizzledUnits = 4;
  /// More would spill on RDNA, and on CDNA cost a move for each rescaled sum.
  static constexpr int64_t kMaxRegisters = 256;

  /// Of both products' operands: attention's own, or f32 if the chip has no
  /// instruction for that.
  mlir::Type type;
  const MatrixInstruction *instruction;
  const MatrixUnit *unit;
  plan::OnlineAttr schedule;
  int64_t depth;
  /// The rows of a tile that can exist.
  int64_t liveRows;
  /// The inputs of the scores, in 32-bit words for each score.
  int64_t inputWords;
  /// The elements in one access of a lane, which is a unit.
  int64_t unitWidth;
  Place queries;
};

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_ATTENTION_ONLINELAYOUT_H
