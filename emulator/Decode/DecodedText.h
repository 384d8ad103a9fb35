//===- DecodedText.h - The decoded text of a code object ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMULATOR_DECODE_DECODEDTEXT_H
#define QDQ_EMULATOR_DECODE_DECODEDTEXT_H

#include "emulator/Decode/Instruction.h"

namespace qdq::emulator {

/// Makes an instruction from its disassembled text, which is absent for an
/// invalid encoding. Never returns null.
using InstructionDecoder = llvm::function_ref<InstructionPtr(
    std::optional<llvm::StringRef> text, uint32_t firstWord,
    const Processor &processor)>;

/// The instructions of a code object's executable segments, by address.
class DecodedText {
public:
  /// Decodes `text`, which the device sees at `start`. What cannot be decoded
  /// or is not implemented becomes an instruction that faults when it runs.
  /// `entries` are the sorted offsets at which an instruction must begin.
  static llvm::Expected<DecodedText>
  decode(llvm::ArrayRef<uint8_t> text, uint64_t start,
         llvm::ArrayRef<uint64_t> entries, const Processor &processor,
         unsigned numLanes, InstructionDecoder decodeInstruction);

  /// One for each 32-bit word; null inside an instruction.
  llvm::ArrayRef<const Instruction *> getSlots() const { return slots; }
  uint64_t getSlot(uint64_t address) const { return (address - start) / 4; }

  /// Null if no instruction begins at `address`.
  const Instruction *find(uint64_t address) const {
    uint64_t slot = getSlot(address);
    return slot < slots.size() ? slots[slot] : nullptr;
  }

private:
  uint64_t start = 0;
  std::vector<const Instruction *> slots;
  std::vector<InstructionPtr> instructions;
};

} // namespace qdq::emulator

#endif // QDQ_EMULATOR_DECODE_DECODEDTEXT_H
