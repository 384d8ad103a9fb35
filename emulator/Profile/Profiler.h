//===- Profiler.h - Counts what a launch executes -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMULATOR_PROFILE_PROFILER_H
#define QDQ_EMULATOR_PROFILE_PROFILER_H

#include "QDQ/Emulator/Profile.h"
#include "emulator/State/LaunchState.h"

#include "llvm/ADT/BitVector.h"

namespace qdq::emulator {

/// The counts of one thread.
class Profiler {
public:
  explicit Profiler(const LaunchState &launch);

  void countInstruction(uint64_t slot) { ++executions[slot]; }
  /// Corrects the class of a flat or buffer instruction that went to scratch.
  void countAsScratch() { ++numIndirectScratch; }
  /// The accesses must have succeeded.
  void countGlobal(const MemoryAccess &access, bool isStore);
  void countScalarLoad(uint64_t address, unsigned size);
  void countLDS(const MemoryAccess &access, bool isStore);

  /// Merges the counts of all threads, which ran `numEmulated` workgroups.
  static KernelProfile summarize(llvm::MutableArrayRef<Profiler> threads,
                                 uint64_t numEmulated);

private:
  struct Usage {
    BufferTraffic traffic;
    llvm::BitVector touched;
  };

  /// `addresses` are sorted and distinct.
  void countTraffic(llvm::ArrayRef<uint64_t> addresses, unsigned size,
                    bool isStore);
  void merge(const Profiler &other);

  const LaunchState *launch;
  /// For each slot of the program.
  std::vector<uint64_t> executions;
  std::map<const Region *, Usage> usages;
  uint64_t numIndirectScratch = 0;
  uint64_t ldsCycles = 0;
  uint64_t ldsConflictCycles = 0;
};

} // namespace qdq::emulator

#endif // QDQ_EMULATOR_PROFILE_PROFILER_H
