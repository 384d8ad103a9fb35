//===- VectorInstruction.h - Executes vector ALU instructions -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMULATOR_INSTRUCTIONS_VECTOR_VECTORINSTRUCTION_H
#define QDQ_EMULATOR_INSTRUCTIONS_VECTOR_VECTORINSTRUCTION_H

#include "emulator/Instructions/Vector/CrossLane.h"
#include "emulator/Instructions/Vector/Operations.h"
#include "emulator/Instructions/Wave.h"

namespace qdq::emulator {

/// Some bits of a 32-bit register.
struct Field {
  uint8_t shift = 0;
  uint8_t width = 32;
};

/// How to get one source of an operation. The steps apply in this order.
struct Source {
  /// A vector register, or zero to read `scalar` in every lane.
  uint16_t vector = 0;
  ScalarSource scalar;
  /// Whether the instruction's DPP applies.
  bool isPermuted = false;
  Field field;
  bool signExtend = false;
  Type type = Type::U32;
  bool absolute = false;
  bool negate = false;
};

/// How to write a result to its register. The steps apply in this order.
struct Destination {
  /// What becomes of the register's bits outside `field`.
  enum class Fill : uint8_t { Preserve, Zero, SignExtend };

  float scale = 1;
  /// Clamps a float to [0, 1]. Integers use `Operation::saturating` instead.
  bool clamp = false;
  Type type = Type::U32;
  Field field;
  Fill fill = Fill::Preserve;
  /// A scalar register takes lane 0 or, for a mask, a bit from each lane.
  uint16_t reg = kDiscard;
};

/// One application of an operation.
struct Step {
  LaneFunction function;
  llvm::SmallVector<Source, 3> sources;
  Destination destination;
  bool keepsDenormals = false;
};

/// An instruction of one or two steps. Both read their sources before either
/// writes. It takes two for packed arithmetic (one for each half), dual issue,
/// a swap, or a result with a carry.
class VectorInstruction final : public Instruction {
public:
  VectorInstruction() : Instruction(InstructionClass::Vector) {}
  void execute(Wave &wave) const override;

  llvm::SmallVector<Step, 1> steps;
  std::optional<Permutation> dpp;
  /// As `Wave::indexedOperands`, for `v_movrel*`.
  uint8_t indexedOperands = 0;

private:
  void run(Wave &wave, llvm::ArrayRef<Step> resolved) const;
};

} // namespace qdq::emulator

#endif // QDQ_EMULATOR_INSTRUCTIONS_VECTOR_VECTORINSTRUCTION_H
