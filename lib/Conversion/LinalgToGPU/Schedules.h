//===- Schedules.h - The ways to spread a kernel over a GPU ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_SCHEDULES_H
#define QDQ_CONVERSION_LINALGTOGPU_SCHEDULES_H

#include "Conversion/LinalgToGPU/Tiling.h"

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
mlir::LogicalResult emitKernel(plan::KernelOp kernel,
                               plan::ChainedAttr schedule, GPUBuilder &builder);

// The parts that a chain puts together. Each works on the builder's group.

/// Has each wave compute the group's uniform reductions.
void emitUniformReductions(GPUBuilder &builder,
                           const GPUBuilder::Thread &thread);
/// Reduces the rows from `row * repeats` on, and writes them if `isOwn`.
void emitRow(GPUBuilder &builder, plan::RowsAttr schedule,
             const GPUBuilder::Thread &thread, const Index &row,
             mlir::Value isOwn);

void emitTile(GPUBuilder &builder, const Matmul &matmul, const Tiling &tiling,
              const TilePosition &position);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_SCHEDULES_H
