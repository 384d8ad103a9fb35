//===- Tuning.h - Schedules that are chosen by the clock ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_PIPELINES_TUNING_H
#define QDQ_PIPELINES_TUNING_H

#include "QDQ/Runtime/Device.h"

#include <map>

namespace qdq {

/// Has a compile prefer the schedules that were fastest on a device to those of
/// its cost model.
struct Tuning {
  struct Winner {
    /// The `deviceName` that it won on.
    std::string deviceName;
    /// As MLIR prints it. It is ignored unless the compile considers the very
    /// same schedule, so a winner that is stale or damaged does no harm.
    std::string schedule;
  };
  /// By a hash of the kernel and the target.
  std::map<std::string, Winner> winners;

  /// If given, the compile times the best few schedules of each matmul that has
  /// no winner of `deviceName` yet, and adds to `winners`. It must not be the
  /// emulator.
  std::shared_ptr<Device> device;
  std::string deviceName;
};

} // namespace qdq

#endif // QDQ_PIPELINES_TUNING_H
