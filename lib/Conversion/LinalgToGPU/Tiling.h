//===- Tiling.h - How a matmul's tile is shared among lanes ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_TILING_H
#define QDQ_CONVERSION_LINALGTOGPU_TILING_H

#include "Codegen/Matmul.h"
#include "Conversion/LinalgToGPU/GPUBuilder.h"

namespace qdq {

/// The instruction that multiplies two operands of `type`, if the chip has one.
const MatrixInstruction *findInstruction(const Chip &chip, mlir::Type type,
                                         bool isScaled = false);
/// The instruction that computes `matmul` as it stands.
const MatrixInstruction *findInstruction(const Chip &chip,
                                         const Matmul &matmul);

/// What follows from a `plan.tiled` schedule on a chip.
///
/// The weights are the instruction's first operand, so that a lane's results
/// lie along N, which is innermost in memory.
struct Tiling {
  enum Axis { M, N, K };

  /// Emits an error at `op` unless `schedule` fits the chip and `matmul`.
  static mlir::FailureOr<Tiling> get(mlir::Operation *op,
                                     plan::TiledAttr schedule, const Chip &chip,
                                     const Matmul &matmul);
  /// The tiling that the cost model expects to be fastest.
  static Tiling select(const Chip &chip, const Matmul &matmul);

  plan::TiledAttr getAttr(mlir::MLIRContext *context) const {
    return plan::TiledAttr::get(context, tile, waves, depth);
  }

  const MatrixUnit &getUnit() const { return chip->matrixUnit; }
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

  /// Whether the operand along M or N is shared by waves, and so goes to LDS.
  bool isStaged(Axis axis) const { return waves[axis == M ? N : M] > 1; }
  /// The bytes of one tile of that operand.
  int64_t getTileBytes(Axis axis) const {
    return tile[axis] * tile[K] * getOperandBits() / 8;
  }
  int64_t getLDSBytes(int64_t trips) const;

  /// The fragments along N whose columns are interleaved, so that a lane ends
  /// up with one run of consecutive results from all of them.
  int64_t getFragmentsPerRun() const;
  int64_t getRunLength() const {
    return getFragmentsPerRun() * getUnit().getResultsPerLane();
  }
  /// The column, along N, that row `row % 16` of fragment `row / 16` holds.
  Index getColumn(const Index &row) const;

  const Chip *chip;
  const MatrixInstruction *instruction;
  std::array<int64_t, 3> tile, waves;
  int64_t depth;
};

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_TILING_H
