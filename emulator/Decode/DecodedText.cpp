//===- DecodedText.cpp - The decoded text of a code object ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "emulator/Decode/DecodedText.h"

#include "Support/Error.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCDisassembler/MCDisassembler.h"
#include "llvm/MC/MCInst.h"
#include "llvm/MC/MCInstPrinter.h"
#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/MCTargetOptions.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/TargetSelect.h"

#include <mutex>

using namespace llvm;

namespace qdq::emulator {

Expected<DecodedText>
DecodedText::decode(ArrayRef<uint8_t> text, uint64_t start,
                    ArrayRef<uint64_t> entries, const Processor &processor,
                    unsigned numLanes, InstructionDecoder decodeInstruction) {
  static std::once_flag registered;
  std::call_once(registered, [] {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUDisassembler();
  });
  Triple triple("amdgcn-amd-amdhsa");
  std::string message;
  const Target *target = TargetRegistry::lookupTarget(triple, message);
  if (!target)
    return makeError("LLVM cannot disassemble for AMDGPU: {0}", message);

  std::string features =
      numLanes == 32 ? "+wavefrontsize32" : "+wavefrontsize64";
  // Without this, LLVM drops or misreads the choice of a register's half.
  if (processor.generation >= Generation::RDNA3)
    features += ",+real-true16";
  MCTargetOptions options;
  std::unique_ptr<MCRegisterInfo> registers(target->createMCRegInfo(triple));
  std::unique_ptr<MCAsmInfo> syntax(
      target->createMCAsmInfo(*registers, triple, options));
  std::unique_ptr<MCSubtargetInfo> subtarget(
      target->createMCSubtargetInfo(triple, processor.name, features));
  std::unique_ptr<MCInstrInfo> opcodes(target->createMCInstrInfo());
  MCContext context(triple, syntax.get(), registers.get(), subtarget.get());
  std::unique_ptr<MCDisassembler> disassembler(
      target->createMCDisassembler(*subtarget, context));
  std::unique_ptr<MCInstPrinter> printer(
      target->createMCInstPrinter(triple, 0, *syntax, *opcodes, *registers));

  DecodedText program;
  program.start = start;
  program.slots.resize(text.size() / 4);
  StringMap<const Instruction *> byEncoding;
  for (uint64_t offset = 0; offset + 4 <= text.size();) {
    // Data between functions must not swallow the next one's first word.
    entries = entries.drop_while([&](uint64_t at) { return at < offset + 4; });
    ArrayRef<uint8_t> bytes = text.drop_front(offset);
    if (!entries.empty())
      bytes = bytes.take_front(entries.front() - offset);

    MCInst machineInstruction;
    uint64_t size;
    bool isValid =
        disassembler->getInstruction(machineInstruction, size, bytes, offset,
                                     nulls()) == MCDisassembler::Success;
    if (!isValid)
      size = 4;
    const Instruction *&shared =
        byEncoding[toStringRef(bytes.take_front(size))];
    if (!shared) {
      uint32_t firstWord = support::endian::read32le(bytes.data());
      std::string line;
      raw_string_ostream os(line);
      if (isValid)
        printer->printInst(&machineInstruction, offset, "", *subtarget, os);
      else
        os << formatv(".long {0:x8}", firstWord);
      line = StringRef(line).trim().str();
      InstructionPtr instruction = decodeInstruction(
          isValid ? std::optional<StringRef>(line) : std::nullopt, firstWord,
          processor);
      instruction->size = size;
      instruction->text = std::move(line);
      shared = program.instructions.emplace_back(std::move(instruction)).get();
    }
    program.slots[offset / 4] = shared;
    offset += size;
  }
  return program;
}

} // namespace qdq::emulator
