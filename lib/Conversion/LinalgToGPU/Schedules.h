//===- Schedules.h - The ways to spread a kernel over a GPU ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_SCHEDULES_H
#define QDQ_CONVERSION_LINALGTOGPU_SCHEDULES_H

#include "Conversion/LinalgToGPU/GPUBuilder.h"

namespace qdq {

/// Threads of a workgroup, where nothing calls for another number.
constexpr int64_t kDefaultThreads = 256;

plan::PointwiseAttr selectPointwise(const Group &group, const Chip &chip);
/// Gives null if the threads are better off with a result each.
plan::RowsAttr selectRows(const Group &group, const Chip &chip);

/// Each emits an error at `kernel` if the schedule does not suit it.
mlir::LogicalResult emitKernel(plan::KernelOp kernel,
                               plan::PointwiseAttr schedule,
                               GPUBuilder &builder);
mlir::LogicalResult emitKernel(plan::KernelOp kernel, plan::RowsAttr schedule,
                               GPUBuilder &builder);
mlir::LogicalResult emitKernel(plan::KernelOp kernel, plan::TiledAttr schedule,
                               GPUBuilder &builder);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_SCHEDULES_H
