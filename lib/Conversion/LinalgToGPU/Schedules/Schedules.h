//===- Schedules.h - The ways to spread a kernel over a GPU ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_SCHEDULES_SCHEDULES_H
#define QDQ_CONVERSION_LINALGTOGPU_SCHEDULES_SCHEDULES_H

#include "Conversion/LinalgToGPU/Matmul/TileLayout.h"

namespace qdq {

/// Threads of a workgroup, where nothing calls for another number.
constexpr int64_t kDefaultThreads = 256;

plan::PointwiseAttr selectPointwise(const Group &group, const Chip &chip,
                                    const Scenario &scenario);
/// Gives null if the threads are better off with a result each.
plan::RowsAttr selectRows(const Group &group, const Chip &chip,
                          const Scenario &scenario);
/// The longest of the loops along one of the group's rows.
Extent getRowLength(const Group &group);

/// The kernel's schedule if it has one, and otherwise a choice.
mlir::Attribute selectSchedule(plan::KernelOp kernel, const Chip &chip);
/// The workgroups that run `kernel`, each of which has a row of any partial
/// results. Gives nothing for a schedule that the kernel cannot have.
std::optional<Extent> countPartials(plan::KernelOp kernel,
                                    mlir::Attribute schedule);

/// The grid of the kernel whose root `group` computes. For the last three, the
/// group must have a matmul.
Extent countWorkgroups(const Group &group, plan::PointwiseAttr schedule);
Extent countWorkgroups(const Group &group, plan::RowsAttr schedule);
Extent countWorkgroups(const Group &group, plan::TiledAttr schedule);
Extent countWorkgroups(const Group &group, plan::StreamedAttr schedule);
Extent countWorkgroups(const Group &group, plan::ChainedAttr schedule);

/// Each emits an error at `kernel` if the schedule does not suit it.
mlir::LogicalResult emitKernel(plan::KernelOp kernel,
                               plan::PointwiseAttr schedule,
                               GPUBuilder &builder);
mlir::LogicalResult emitKernel(plan::KernelOp kernel, plan::RowsAttr schedule,
                               GPUBuilder &builder);
mlir::LogicalResult emitKernel(plan::KernelOp kernel, plan::TiledAttr schedule,
                               GPUBuilder &builder);
mlir::LogicalResult emitKernel(plan::KernelOp kernel,
                               plan::StreamedAttr schedule,
                               GPUBuilder &builder);
mlir::LogicalResult emitKernel(plan::KernelOp kernel,
                               plan::ChainedAttr schedule, GPUBuilder &builder);

/// Whether `op` has a combiner, and that one's neutral element for its init.
bool startsFromNeutral(mlir::linalg::GenericOp op);

/// Emits the kernel's root by `emitRoot`, and `partials` along with it.
mlir::LogicalResult
emitWithPartials(plan::PartialsOp partials, GPUBuilder &builder,
                 llvm::function_ref<mlir::LogicalResult()> emitRoot);

/// Emits one tile of the matmul in the builder's group.
void emitTile(GPUBuilder &builder, const Matmul &matmul,
              const TileLayout &tiling, const TilePosition &position);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_SCHEDULES_SCHEDULES_H
