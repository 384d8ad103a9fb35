//===- ExplainSchedule.h - Says why a kernel has its schedule -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_SCHEDULES_EXPLAINSCHEDULE_H
#define QDQ_CONVERSION_LINALGTOGPU_SCHEDULES_EXPLAINSCHEDULE_H

#include "Conversion/LinalgToGPU/Matmul/TimeModel.h"
#include "QDQ/Dialect/Plan/Plan.h"

namespace qdq {

/// Why a kernel, or one variant of it, has its schedule.
struct ScheduleReason {
  /// The function that it becomes.
  std::string function;
  /// As in `tiled<tile = [32, 64, 256], waves = [1, 1, 4], depth = 16>`.
  std::string schedule;
  std::string reason;
  /// Of a matmul's tiling.
  std::optional<TimeEstimate> time = std::nullopt;
};

/// One for each variant of the kernel's schedule, if it has one.
llvm::SmallVector<ScheduleReason, 1> explainSchedule(plan::KernelOp kernel,
                                                     const Chip &chip);

/// Emits each of those as a remark, if remarks are wanted.
void remarkOnSchedule(plan::KernelOp kernel, const Chip &chip);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_SCHEDULES_EXPLAINSCHEDULE_H
