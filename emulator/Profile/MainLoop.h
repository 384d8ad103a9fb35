//===- MainLoop.h - The loop that does a launch's work --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMULATOR_PROFILE_MAINLOOP_H
#define QDQ_EMULATOR_PROFILE_MAINLOOP_H

#include "QDQ/Emulator/Profile.h"
#include "emulator/Profile/LoadWatch.h"
#include "emulator/State/LaunchState.h"

namespace qdq::emulator {

/// `executions` has a count for each of `slots`.
InstructionCounts countSlots(llvm::ArrayRef<const Instruction *> slots,
                             llvm::ArrayRef<uint64_t> executions);

/// Sets `profile.mainLoop` and `profile.stalls`, from its `instructions`. The
/// `executions` of each slot and the `awaits` are those of the whole grid.
void describeMainLoop(const Kernel &kernel, llvm::ArrayRef<uint64_t> executions,
                      const AwaitTable &awaits, KernelProfile &profile);

} // namespace qdq::emulator

#endif // QDQ_EMULATOR_PROFILE_MAINLOOP_H
