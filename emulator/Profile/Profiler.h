//===- Profiler.h - Counts what a launch executes -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMULATOR_PROFILE_PROFILER_H
#define QDQ_EMULATOR_PROFILE_PROFILER_H

#include "QDQ/Emulator/Profile.h"
#include "emulator/Profile/LoadWatch.h"
#include "emulator/State/LaunchState.h"

#include "llvm/ADT/BitVector.h"

namespace qdq::emulator {

/// The counts of one thread.
class Profiler {
public:
  struct WorkgroupCounts {
    uint64_t index = 0, instructions = 0, bytes = 0;
  };

  explicit Profiler(const LaunchState &launch);

  /// What is counted next belongs to this workgroup, and to this wave of it.
  void beginWorkgroup(uint64_t index);
  void resumeWave(unsigned index) { watch = &watches[index]; }

  void countInstruction(uint64_t slot, InstructionClass kind) {
    ++executions[slot];
    ++workgroups.back().instructions;
    watch->step(slot, kind);
  }
  /// These follow the wave's counters; see `Wave::issue` and `Wave::wait`.
  void countVectorIssue() { watch->issue(); }
  void countVectorWait(unsigned outstanding) {
    watch->awaitVector(outstanding, awaits);
  }
  void countScalarWait() { watch->awaitScalar(awaits); }
  /// Corrects the class of a flat or buffer instruction that went to scratch.
  void countAsScratch() { ++numIndirectScratch; }
  /// The accesses must have succeeded.
  void countGlobal(const MemoryAccess &access, bool isStore);
  void countScalarLoad(uint64_t address, unsigned size);
  void countLDS(const MemoryAccess &access, bool isStore);

  /// Merges the counts of all threads.
  static KernelProfile summarize(llvm::MutableArrayRef<Profiler> threads);

private:
  struct Usage {
    BufferTraffic traffic;
    llvm::BitVector touched;
  };

  /// `addresses` are sorted and distinct. Says whether they are in a buffer,
  /// and not among the kernel's arguments.
  bool countTraffic(llvm::ArrayRef<uint64_t> addresses, unsigned size,
                    bool isStore);
  void merge(const Profiler &other);

  const LaunchState *launch;
  /// For each slot of the program.
  std::vector<uint64_t> executions;
  std::map<const Region *, Usage> usages;
  std::vector<WorkgroupCounts> workgroups;
  /// For each wave, and for the one that runs.
  std::vector<LoadWatch> watches;
  LoadWatch *watch = nullptr;
  AwaitTable awaits;
  uint64_t numIndirectScratch = 0;
  uint64_t ldsCycles = 0;
  uint64_t ldsConflictCycles = 0;
};

} // namespace qdq::emulator

#endif // QDQ_EMULATOR_PROFILE_PROFILER_H
