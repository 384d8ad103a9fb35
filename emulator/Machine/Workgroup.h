//===- Workgroup.h - Runs the waves of a workgroup ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMULATOR_MACHINE_WORKGROUP_H
#define QDQ_EMULATOR_MACHINE_WORKGROUP_H

#include "emulator/Instructions/Wave.h"
#include "emulator/State/LaunchState.h"

namespace qdq::emulator {

/// Runs workgroups on one host thread, reusing the same waves and LDS for each.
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
