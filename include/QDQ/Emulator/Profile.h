//===- Profile.h - What a launch executed ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMULATOR_PROFILE_H
#define QDQ_EMULATOR_PROFILE_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/raw_ostream.h"

#include <array>
#include <map>
#include <string>
#include <vector>

namespace qdq::emulator {

enum class InstructionClass : uint8_t {
  Matrix,
  Vector,
  Scalar,
  /// Global, buffer and flat loads, stores and atomics.
  Global,
  LDS,
  Scratch,
  ScalarMemory,
  Branch,
  /// Waits, barriers, no-ops and hints.
  Wait,
};
constexpr unsigned kNumInstructionClasses =
    static_cast<unsigned>(InstructionClass::Wait) + 1;

/// An instruction counts once for each wave that executes it.
struct InstructionCounts {
  std::array<uint64_t, kNumInstructionClasses> byClass = {};
  /// Those of the matrix instructions, padding included.
  uint64_t multiplyAdds = 0;

  uint64_t operator[](InstructionClass kind) const {
    return byClass[static_cast<unsigned>(kind)];
  }
  uint64_t &operator[](InstructionClass kind) {
    return byClass[static_cast<unsigned>(kind)];
  }
  uint64_t getTotal() const;
};

/// Lanes of one instruction that give the same address count once.
struct BufferTraffic {
  std::string name;
  uint64_t bytesRead = 0;
  uint64_t bytesWritten = 0;
  /// The distinct bytes touched; in a sampled launch, the buffer's size.
  uint64_t minimumBytes = 0;
  /// The 64-byte lines that each instruction touched, summed.
  uint64_t cacheLines = 0;
};

/// The counts of one launch. Those of a sample are scaled to the whole grid.
/// docs/Emulator.md defines each figure.
struct KernelProfile {
  std::string kernel;
  /// The model's nodes that the launch says it computes, the costliest first.
  std::vector<std::string> nodes;
  uint64_t workgroups = 0;
  uint64_t emulatedWorkgroups = 0;
  unsigned wavesPerWorkgroup = 0;
  unsigned computeUnits = 0;

  InstructionCounts instructions;
  /// The part of `instructions` that lies in the main loop, if there is one.
  InstructionCounts mainLoop;
  std::map<std::string, uint64_t> mnemonics;
  /// What the launch says its problem needs, or zero if it does not say.
  uint64_t usefulMultiplyAdds = 0;

  std::vector<BufferTraffic> buffers;
  uint64_t ldsCycles = 0;
  /// The part of `ldsCycles` that bank conflicts add.
  uint64_t ldsConflictCycles = 0;

  unsigned vectorRegisters = 0;
  unsigned scalarRegisters = 0;
  unsigned spilledRegisters = 0;
  unsigned scratchBytes = 0;
  unsigned ldsBytes = 0;
  /// Waves that registers and LDS let one SIMD hold, and the most it can.
  unsigned occupancy = 0;
  unsigned maxOccupancy = 0;

  /// The resource that needs the most cycles at its peak rate: `matrix`,
  /// `vector`, `lds` or `bandwidth`.
  llvm::StringRef bound;

  /// The sum over `buffers`.
  BufferTraffic getTraffic() const;
};

/// A row for each kernel, from the most instructions to the fewest.
void printProfileTable(llvm::ArrayRef<KernelProfile> profiles,
                       llvm::raw_ostream &os);
void printProfileJSON(llvm::ArrayRef<KernelProfile> profiles,
                      llvm::raw_ostream &os);

} // namespace qdq::emulator

#endif // QDQ_EMULATOR_PROFILE_H
