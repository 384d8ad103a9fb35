//===- Processor.h - The chips that the emulator knows --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMULATOR_DECODE_PROCESSOR_H
#define QDQ_EMULATOR_DECODE_PROCESSOR_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

namespace qdq::emulator {

enum class Generation { CDNA1, CDNA2, CDNA3, CDNA4, RDNA2, RDNA3, RDNA4 };

/// These facts are kept apart from the compiler's chip table on purpose: a
/// mistake in one must not be repeated by the other.
struct Processor {
  llvm::StringLiteral name;
  /// As an ELF header's flags name it.
  unsigned elfMachine;
  Generation generation;
  /// The most that a workgroup may use.
  unsigned ldsBytes;
  /// For each lane of a SIMD, at the native wave size. CDNA1 has as many
  /// accumulation registers again, in a file of their own.
  unsigned vectorRegisters;
  unsigned wavesPerSIMD;
  /// The rest describes the largest GPU that has this chip, for profiles.
  unsigned computeUnits;
  /// Of 16-bit floats, for each compute unit.
  unsigned multiplyAddsPerCycle;
  /// The memory bandwidth of one compute unit's share.
  double bytesPerCycle;

  bool isCDNA() const { return generation <= Generation::CDNA4; }
  /// Whether a wave starts with all three of a thread's coordinates in v0.
  bool packsThreadIds() const {
    return generation != Generation::CDNA1 && generation != Generation::RDNA2;
  }
  /// Whether a wave is given the place of its scratch, and reaches it by buffer
  /// instructions. Later chips find it by themselves.
  bool hasScratchBuffer() const {
    return generation <= Generation::CDNA2 || generation == Generation::RDNA2;
  }
  unsigned getSIMDsPerComputeUnit() const { return isCDNA() ? 4 : 2; }

  /// Finds the chip of a target id, whose features do not matter here.
  static llvm::Expected<const Processor &> lookup(llvm::StringRef target);
  static llvm::StringRef getName(unsigned elfMachine);
};

} // namespace qdq::emulator

#endif // QDQ_EMULATOR_DECODE_PROCESSOR_H
