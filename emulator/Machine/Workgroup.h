//===- Workgroup.h - Runs the waves of a workgroup ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMULATOR_MACHINE_WORKGROUP_H
#define QDQ_EMULATOR_MACHINE_WORKGROUP_H

#include "QDQ/Emulator/Emulator.h"
#include "emulator/Instructions/Wave.h"
#include "emulator/Machine/CodeObject.h"

namespace qdq::emulator {

/// What the workgroups of a launch share.
struct LaunchState {
  const Processor &processor;
  const GlobalMemory &memory;
  const Kernel &kernel;
  const Dispatch &dispatch;
  uint64_t instructionLimit;
  /// The kernel's argument segment, and the HSA packet that describes it.
  Address arguments = 0;
  Address packet = 0;

  uint64_t getBlockSize() const;
  uint64_t getNumWorkgroups() const;
  unsigned getWavesPerWorkgroup() const;
  uint64_t getLDSBytes() const;
  unsigned getScratchBytes() const;
};

/// One thread's means of running workgroups, one after another.
class Workgroup {
public:
  Workgroup(const LaunchState &launch, Profiler *profiler);

  /// Runs the workgroup with this index, in which x varies fastest. Waves take
  /// turns, each running as far as the next barrier.
  llvm::Error run(uint64_t index);

private:
  /// Sets up registers as the kernel descriptor asks.
  void startWave(Wave &wave);
  void setScalarRegisters(Wave &wave);
  llvm::Error describeFault(const Wave &wave) const;

  const LaunchState &launch;
  std::array<uint32_t, 3> id;
  LocalMemory lds;
  std::vector<std::unique_ptr<Wave>> waves;
};

} // namespace qdq::emulator

#endif // QDQ_EMULATOR_MACHINE_WORKGROUP_H
