//===- TileLayout.h - How a matmul's tile is shared among lanes -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_MATMUL_TILELAYOUT_H
#define QDQ_CONVERSION_LINALGTOGPU_MATMUL_TILELAYOUT_H

#include "Analysis/Matmul.h"
#include "Conversion/LinalgToGPU/Builder/GPUBuilder.h"

namespace qdq {

/// With fewer rows, the vector unit does better without tiles, since it would
/// pay in full for the rows that pad a fragment.
constexpr int64_t kMinTiledRows = kFragmentSize / 2;

/// The unit sums in i32. For a result of i64, the top byte of each sum moves to
/// a second word, its carry, each time that K has gone on by this much.
constexpr int64_t kCarryDepth = 1 << 14;

/// The registers that a result takes during the main loop.
inline int64_t getWordsPerResult(const Matmul &matmul) {
  return matmul.getAccumulatorType().isInteger(64) ? 2 : 1;
}

/// The instruction that multiplies two operands of `type`, if the chip has one.
const MatrixInstruction *findInstruction(const Chip &chip, mlir::Type type,
                                         bool isScaled = false);
/// The instruction that computes `matmul` as it stands.
const MatrixInstruction *findInstruction(const Chip &chip,
                                         const Matmul &matmul);

/// Which tile of a matmul a thread works on.
struct TilePosition {
  Index batch;
  /// Along M and N.
  Index origin[2];
  /// In a chain, other workgroups write the rows before this one, and those
  /// from `origin[M] + rows` on.
  Index firstOwnRow = 0;
  std::optional<int64_t> rows = std::nullopt;
  /// Whether the loop around the tile is the one to prefetch in.
  bool isInMainLoop = false;
  /// In a chain, puts into LDS what a trip along K reads of the left operand.
  llvm::function_ref<void(const Index &trip, bool isInLoop)> prepareTrip;
};

/// What follows from a `plan.tiled` schedule on a chip.
struct TileLayout {
  enum Axis { M, N, K };

  /// Emits an error at `op` unless `schedule` fits the chip and `matmul`.
  static mlir::FailureOr<TileLayout> get(mlir::Operation *op,
                                         plan::TiledAttr schedule,
                                         const Chip &chip, const Matmul &matmul,
                                         bool isChained = false);
  /// The `plan.tiled` schedule that the cost model expects to be fastest, or
  /// for symbolic sizes a few variants.
  static mlir::Attribute select(const Chip &chip, const Matmul &matmul);
  /// The parts to cut K into, each a batch of its own, so that a matmul with
  /// few results fills the chip with large tiles.
  static int64_t selectSplit(const Chip &chip, const Matmul &matmul);
  /// The same as `select` for one workgroup's share of a stage of a chain, if
  /// any tiling that `suits` fits the `chip`.
  static std::optional<TileLayout>
  selectInChain(const Chip &chip, const Matmul &share, const Scenario &scenario,
                int64_t threads,
                llvm::function_ref<bool(const TileLayout &)> suits);

  plan::TiledAttr getAttr(mlir::MLIRContext *context,
                          bool isGiven = false) const {
    return plan::TiledAttr::get(context, tile, waves, depth, isGiven);
  }

  const MatrixUnit &getUnit() const { return chip->getUnit(*instruction); }
  bool isOnVectorUnit() const { return instruction->substitute != nullptr; }
  int64_t getOperandBits() const {
    return getBitWidth(instruction->operandType);
  }
  int64_t getThreads() const {
    return llvm::product_of(waves) * chip->getWaveSize();
  }

  /// The fragments that one wave covers along M or N.
  int64_t getFragments(Axis axis) const {
    return tile[axis] / waves[axis] / kFragmentSize;
  }
  /// The part of K that a wave reads at a time.
  int64_t getStepDepth() const { return depth * getUnit().operandGroups; }
  /// The reads that a wave makes in one trip of the main loop.
  int64_t getSteps() const { return tile[K] / waves[K] / getStepDepth(); }
  /// The elements of an operand that a lane gives to one instruction.
  int64_t getInstructionDepth() const {
    return instruction->depth / getUnit().operandGroups;
  }
  /// The least depth: enough for an instruction, and for a whole access.
  int64_t getSliceDepth() const {
    return std::max(getInstructionDepth(), kVectorBits / getOperandBits());
  }

  /// Whether the operand along M or N goes through LDS, as what is shared does.
  bool isStaged(Axis axis) const {
    if (isOnVectorUnit() && axis == N)
      return true;
    return axis == M ? !isChained && waves[N] > 1 : waves[M] > 1;
  }
  /// The bytes of one tile of that operand.
  int64_t getTileBytes(Axis axis) const {
    return tile[axis] * tile[K] * getOperandBits() / 8;
  }
  /// Whether the rows of a staged tile can be swizzled over the banks.
  bool suitsBanks() const;
  int64_t getLDSBytes(const Matmul &matmul) const;

  /// The fragments along M or N whose rows are interleaved, so that a lane ends
  /// up with one run of consecutive results from all of them.
  int64_t getFragmentsPerRun(Axis axis) const;
  int64_t getRunLength(Axis axis) const {
    return getFragmentsPerRun(axis) * getUnit().getResultsPerLane();
  }
  /// The row of the operand that row `row % 16` of fragment `row / 16` holds.
  Index interleave(Axis axis, const Index &row) const;
  Index deinterleave(Axis axis, const Index &row) const;

  const Chip *chip;
  const MatrixInstruction *instruction;
  std::array<int64_t, 3> tile, waves;
  int64_t depth;
  /// In a chain the left operand is short, or in LDS already.
  bool isChained = false;
};

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_MATMUL_TILELAYOUT_H
