//===- Chip.h - The AMD chips that QDQ compiles for -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TARGET_CHIP_H
#define QDQ_TARGET_CHIP_H

#include "QDQ/Support/ElementType.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <string>

namespace qdq {

/// The rows and columns of the tile that a matrix instruction computes.
constexpr int64_t kFragmentSize = 16;

struct MatrixUnit;

/// Accumulates a 16x16xdepth product into i32 or f32.
struct MatrixInstruction {
  ElementType operandType;
  int64_t depth;
  /// How long it occupies the matrix unit.
  int64_t cycles;
  /// If not zero, each run of this many elements has its own e8m0 scale.
  int64_t scaleBlock = 0;
  /// If not null, what computes it in place of a matrix unit. `depth` is then
  /// that of one dot instruction, or 1 for an FMA.
  const MatrixUnit *substitute = nullptr;
};

/// How a family's matrix instructions spread their operands over a wave.
///
/// A lane holds elements of row `lane % 16` of each operand, and of column
/// `lane % 16` of the result. The lanes that agree in `lane / 16` form a group.
struct MatrixUnit {
  /// The vector unit stands in where a chip lacks a format, or a matrix unit.
  enum class Kind { MFMA, WMMA, Vector };

  Kind kind;
  int64_t waveSize;
  /// The groups that share an operand's depth. Further groups hold copies.
  int64_t operandGroups;
  /// Whether consecutive result rows go to consecutive groups, rather than to
  /// consecutive registers.
  bool interleavesRows;
  /// Whether integer operands may be unsigned.
  bool takesUnsigned;

  int64_t getResultGroups() const { return waveSize / kFragmentSize; }
  int64_t getResultsPerLane() const {
    return kFragmentSize / getResultGroups();
  }
};

struct Chip {
  llvm::StringLiteral name;
  MatrixUnit matrixUnit;
  llvm::ArrayRef<MatrixInstruction> instructions;
  /// Of the largest product with this chip.
  int64_t computeUnits;
  /// The parts with an L2 cache each, to which workgroups go in turn.
  int64_t dies;
  int64_t simdsPerComputeUnit;
  /// The vector registers that a lane's waves share on one SIMD.
  int64_t registersPerSimd;
  /// The most that one wave may take, accumulation registers included.
  int64_t registersPerWave;
  /// The most that one workgroup may take.
  int64_t ldsBytes;
  /// The bytes that span every LDS bank once.
  int64_t ldsBankBytes;
  /// Whether a target id may set `sramecc` and `xnack`.
  bool hasTargetFeatures;
  /// The most similar chip on which the cost model's times were measured.
  llvm::StringLiteral timedChip;
  /// Whether a lane can load 16 bytes from global memory straight into LDS.
  bool loadsToLDS = false;
  /// Whether half of the registers are a file of their own, which holds the
  /// matrix unit's sums and which no other instruction can compute on.
  bool hasAccumulatorFile = false;

  int64_t getWaveSize() const { return matrixUnit.waveSize; }
  bool hasMatrixUnit() const {
    return matrixUnit.kind != MatrixUnit::Kind::Vector;
  }
  const MatrixUnit &getUnit(const MatrixInstruction &instruction) const {
    return instruction.substitute ? *instruction.substitute : matrixUnit;
  }
};

llvm::ArrayRef<Chip> getChips();

/// Finds the chip of a target id, such as `gfx942` or `gfx942:sramecc+:xnack-`.
llvm::Expected<const Chip &> lookUpChip(llvm::StringRef targetId);

/// The settings of a valid target id as LLVM spells them: `+sramecc,-xnack`.
std::string getTargetFeatures(llvm::StringRef targetId);

} // namespace qdq

#endif // QDQ_TARGET_CHIP_H
