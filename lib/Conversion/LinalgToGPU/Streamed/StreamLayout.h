//===- StreamLayout.h - How lanes share the weights that they stream ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_STREAMED_STREAMLAYOUT_H
#define QDQ_CONVERSION_LINALGTOGPU_STREAMED_STREAMLAYOUT_H

#include "Analysis/Group.h"
#include "Dialect/Plan/Transforms/Matmuls/ScaledWeights.h"
#include "QDQ/Target/Chip.h"

namespace qdq {

/// The weights of a matmul that quantizes its activations, if it does.
std::optional<ScaledWeights> getInt8Weights(const Matmul &matmul);

/// Whether a workgroup can compute the left operand, whose group is `lhs`, as
/// it goes along K: every reduction has one result for each row.
bool canStage(const Group &lhs);

/// What follows from a `plan.streamed` schedule on a chip.
///
/// A wave covers `getLaneColumns()` columns at a time. Its lanes form groups
/// of that many, and each group takes the next `depth` elements of K. For
/// example, 64 lanes on 16 columns at a depth of 32 make a step of 128.
struct StreamLayout {
  /// For `matmul`, with no sizes yet. Gives nothing unless the unit that `dots`
  /// names takes its operands.
  static std::optional<StreamLayout> forUnit(const Chip &chip,
                                             const Matmul &matmul, bool dots);
  /// Emits an error at `op` unless `schedule` fits the chip and `matmul`.
  static mlir::FailureOr<StreamLayout> get(mlir::Operation *op,
                                           plan::StreamedAttr schedule,
                                           const Chip &chip,
                                           const Matmul &matmul);
  /// What the sizes lack, or nothing if they are sound.
  llvm::StringRef findFault() const;

  plan::StreamedAttr getAttr(mlir::MLIRContext *context) const {
    return plan::StreamedAttr::get(context, {rows, columns, tripDepth},
                                   {columnWaves, depthWaves}, depth, isDots());
  }

  bool isDots() const { return !instruction; }
  int64_t getThreads() const {
    return columnWaves * depthWaves * chip->getWaveSize();
  }
  int64_t getLaneColumns() const {
    return isDots() ? std::min(columns / columnWaves, kFragmentSize)
                    : kFragmentSize;
  }
  int64_t getGroups() const {
    return isDots() ? chip->getWaveSize() / getLaneColumns()
                    : chip->matrixUnit.operandGroups;
  }
  int64_t getStepDepth() const { return getGroups() * depth; }
  /// The reads that a wave makes of a column in one trip of the main loop.
  int64_t getSteps() const { return tripDepth / depthWaves / getStepDepth(); }
  /// The steps that may share a block's scale. Its next load must follow all of
  /// them, or the loop would wait for it at once.
  int64_t getStepsPerPrefetch() const {
    int64_t block = blockSize ? blockSize : kGpuBlockSizes[0];
    return std::max<int64_t>(block / (depthWaves * getStepDepth()), 1);
  }
  /// The least depth: enough for an instruction, and for a word of codes.
  int64_t getMinDepth() const;

  /// A lane has a vector of sums for each pair of these. With dots, each row is
  /// a fragment.
  int64_t getRowFragments() const {
    return isDots() ? rows : llvm::divideCeilSigned(rows, kFragmentSize);
  }
  int64_t getColumnFragments() const {
    return columns / columnWaves / getLaneColumns();
  }
  /// The consecutive columns of which a lane has results in each fragment.
  int64_t getResultsPerLane() const {
    return isDots() ? 1 : chip->matrixUnit.getResultsPerLane();
  }

  /// With int8 activations, the part of K that is summed as integers.
  int64_t getIntegerDepth() const {
    return std::min(isDots() ? depth : getStepDepth(), blockSize);
  }
  /// The activations that a thread writes to LDS at a time.
  int64_t getStagedWidth() const {
    return blockSize ? 8 : std::min(depth, 128 / operandBits);
  }
  /// The elements left free in LDS after each `depth`, and from one row to the
  /// next, which put the lanes that read together on different banks.
  int64_t getGap() const {
    return depth * operandBits >= 1024 ? 128 / operandBits : 0;
  }
  int64_t getRowStride() const;
  /// The same for the pairs of words that go with each integer sum.
  int64_t getParameterStride() const {
    return tripDepth / getIntegerDepth() | 1;
  }
  /// The copies of a trip's activations that LDS holds.
  int64_t getBuffers() const { return k > tripDepth ? 2 : 1; }
  /// Whether the results are added up through LDS.
  bool sharesSums() const { return isDots() || depthWaves > 1; }
  int64_t getLDSBytes() const;

  const Chip *chip;
  /// Null for dots.
  const MatrixInstruction *instruction = nullptr;
  int64_t k = 1;
  /// Of an activation in LDS, and of a weight in memory if that is a code.
  int64_t operandBits = 32, codeBits = 0;
  /// The int8 activations that share a scale; 0 if they are not quantized.
  int64_t blockSize = 0;

  int64_t rows = 1, columns = 1, tripDepth = 1;
  int64_t columnWaves = 1, depthWaves = 1, depth = 1;
};

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_STREAMED_STREAMLAYOUT_H
