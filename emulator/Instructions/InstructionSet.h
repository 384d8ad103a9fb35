//===- InstructionSet.h - From text to an instruction ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMULATOR_INSTRUCTIONS_INSTRUCTIONSET_H
#define QDQ_EMULATOR_INSTRUCTIONS_INSTRUCTIONSET_H

#include "emulator/Decode/Instruction.h"

namespace qdq::emulator {

/// An `InstructionDecoder` for all that the emulator implements.
InstructionPtr decodeInstruction(std::optional<llvm::StringRef> text,
                                 uint32_t firstWord,
                                 const Processor &processor);

// Each returns null for a statement that is not of its class.
InstructionPtr decodeControl(Statement &statement);
InstructionPtr decodeCrossLane(Statement &statement);
InstructionPtr decodeMatrix(Statement &statement);
InstructionPtr decodeMemory(Statement &statement);
InstructionPtr decodeScalar(Statement &statement);
InstructionPtr decodeVector(Statement &statement);

/// The two halves of a dual-issue instruction.
InstructionPtr decodeDual(Statement &first, Statement &second);

} // namespace qdq::emulator

#endif // QDQ_EMULATOR_INSTRUCTIONS_INSTRUCTIONSET_H
