//===- LaunchState.h - What the workgroups of a launch share --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMULATOR_STATE_LAUNCHSTATE_H
#define QDQ_EMULATOR_STATE_LAUNCHSTATE_H

#include "QDQ/Emulator/Emulator.h"
#include "emulator/Decode/Kernel.h"
#include "emulator/State/Memory.h"

namespace qdq::emulator {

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

} // namespace qdq::emulator

#endif // QDQ_EMULATOR_STATE_LAUNCHSTATE_H
