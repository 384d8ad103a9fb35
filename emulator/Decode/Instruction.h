//===- Instruction.h - A decoded instruction ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMULATOR_DECODE_INSTRUCTION_H
#define QDQ_EMULATOR_DECODE_INSTRUCTION_H

#include "QDQ/Emulator/InstructionClass.h"
#include "emulator/Decode/Statement.h"

#include <memory>

namespace qdq::emulator {

class Wave;

/// Does not depend on its address, so equal encodings share one.
class Instruction {
public:
  explicit Instruction(InstructionClass kind) : kind(kind) {}
  virtual ~Instruction() = default;

  /// The wave's program counter already points to the next instruction.
  virtual void execute(Wave &wave) const = 0;

  /// The registers that no pending load may still be writing when this starts:
  /// every operand but the result of a load.
  llvm::SmallVector<uint16_t, 12> registers;
  InstructionClass kind;
  uint8_t size = 4;
  /// Whether operand 0 is written asynchronously, and so needs an `s_waitcnt`.
  bool isLoad = false;
  /// Whether it is an atomic on global memory, whose result may depend on the
  /// order of the workgroups.
  bool isGlobalAtomic = false;
  bool isDotProduct = false;
  /// Bytes from the next instruction to a branch's target.
  int32_t branchOffset = 0;
  uint32_t multiplyAdds = 0;
  /// What the multiply-adds cost, as a multiple of the cost of f16 ones.
  float multiplyAddCost = 0;
  std::string text;
};

using InstructionPtr = std::unique_ptr<Instruction>;

/// An instruction that calls `body(wave)`.
template <typename Body>
InstructionPtr makeInstruction(InstructionClass kind, Body body) {
  struct Closure final : Instruction {
    Closure(InstructionClass kind, Body body)
        : Instruction(kind), body(std::move(body)) {}
    void execute(Wave &wave) const override { body(wave); }
    Body body;
  };
  return InstructionPtr(new Closure(kind, std::move(body)));
}

} // namespace qdq::emulator

#endif // QDQ_EMULATOR_DECODE_INSTRUCTION_H
