//===- Profile.h - What a launch executed ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMULATOR_PROFILE_H
#define QDQ_EMULATOR_PROFILE_H

#include "QDQ/Emulator/InstructionClass.h"
#include "QDQ/Runtime/Profile.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/raw_ostream.h"

#include <array>
#include <map>
#include <string>
#include <vector>

namespace qdq::emulator {

/// An instruction counts once for each wave that executes it.
struct InstructionCounts {
  std::array<uint64_t, kNumInstructionClasses> byClass = {};
  /// Those of the matrix instructions, padding included.
  uint64_t multiplyAdds = 0;
  /// The vector instructions that are dot products.
  uint64_t dotProducts = 0;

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

  uint64_t getBytes() const { return bytesRead + bytesWritten; }
};

/// A main loop's wait for a global load that no work has hidden.
struct Stall {
  struct Place {
    /// In bytes from the kernel's entry.
    int64_t offset = 0;
    std::string text;
  };
  Place wait;
  /// The latest of the loads that it waits for.
  Place load;
  /// Summed over the waves.
  uint64_t count = 0;
};

/// The counts of one launch. Those of a sample are scaled to the whole grid.
/// docs/Emulator.md defines each figure.
struct KernelProfile {
  std::string kernel;
  /// The model's nodes that the launch says it computes, the costliest first.
  std::vector<std::string> nodes;
  uint64_t workgroups = 0;
  uint64_t emulatedWorkgroups = 0;
  /// Whether those emulated did such unequal work that another sample would
  /// give other counts.
  bool isSampleUneven = false;
  unsigned wavesPerWorkgroup = 0;
  unsigned computeUnits = 0;

  InstructionCounts instructions;
  /// The part of `instructions` that lies in the main loop, if there is one.
  InstructionCounts mainLoop;
  std::vector<Stall> stalls;
  std::map<std::string, uint64_t> mnemonics;
  /// What the launch says its problem needs, or zero if it does not say.
  uint64_t usefulMultiplyAdds = 0;

  std::vector<BufferTraffic> buffers;
  /// The global bytes of the compute unit that moves the most.
  uint64_t busiestUnitBytes = 0;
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
                       llvm::raw_ostream &os, const RunTraffic &traffic = {});
void printProfileJSON(llvm::ArrayRef<KernelProfile> profiles,
                      llvm::raw_ostream &os, const RunTraffic &traffic = {});

} // namespace qdq::emulator

#endif // QDQ_EMULATOR_PROFILE_H
