//===- InstructionSet.cpp - From text to an instruction -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "emulator/Instructions/InstructionSet.h"

#include "emulator/Instructions/Wave.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace qdq::emulator {

static InstructionPtr makeUnsupported(std::string reason) {
  return makeInstruction(InstructionClass::Scalar,
                         [reason = std::move(reason)](Wave &wave) {
                           wave.fail("unsupported instruction: " + reason);
                         });
}

static InstructionPtr decodeStatements(MutableArrayRef<Statement> statements) {
  if (statements.size() == 2)
    return decodeDual(statements[0], statements[1]);
  for (auto *decode : {decodeControl, decodeCrossLane, decodeMatrix,
                       decodeMemory, decodeVector, decodeScalar})
    if (InstructionPtr instruction = decode(statements[0]))
      return instruction;
  return nullptr;
}

InstructionPtr decodeInstruction(std::optional<StringRef> text,
                                 uint32_t firstWord,
                                 const Processor &processor) {
  if (!text)
    return makeUnsupported("the chip has no such encoding");
  SmallVector<Statement, 2> statements;
  for (StringRef part : split(*text, " :: "))
    statements.emplace_back(part, firstWord, processor);

  InstructionPtr instruction = decodeStatements(statements);
  if (!instruction)
    return makeUnsupported("the emulator does not implement it");
  for (const Statement &statement : statements) {
    if (std::string problem = statement.getProblem(); !problem.empty())
      return makeUnsupported(problem);
    instruction->isDotProduct |= statement.getName().contains("_dot");
    for (const Operand &operand :
         statement.getOperands().drop_front(instruction->isLoad))
      for (unsigned i = 0; i < operand.numRegisters; ++i)
        if (!is_contained(instruction->registers, operand.reg + i))
          instruction->registers.push_back(operand.reg + i);
  }
  return instruction;
}

} // namespace qdq::emulator
