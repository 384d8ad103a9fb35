//===- Kernel.h - What every back end asks of a plan.kernel ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMIT_KERNEL_H
#define QDQ_EMIT_KERNEL_H

#include "Analysis/Group.h"
#include "Analysis/Matmul.h"
#include "QDQ/Dialect/Plan/Plan.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace qdq {

/// Emits an error unless the evaluator can compute `kernel`.
mlir::LogicalResult verifyIsEmittable(plan::KernelOp kernel);

/// Picks a schedule for a kernel that has no matmul.
using ScheduleChooser = llvm::function_ref<mlir::Attribute(const Group &)>;

/// The kernel's own schedule, else its matmul's, else the one chosen.
mlir::Attribute getSchedule(plan::KernelOp kernel, const Group &group,
                            ScheduleChooser choose);
/// Writes that schedule on each kernel.
mlir::LogicalResult selectSchedules(mlir::ModuleOp module,
                                    ScheduleChooser choose);

/// Emits an error if a kernel has several dispatches, so that it cannot be
/// changed for the sake of one.
mlir::LogicalResult verifyKernelsAreUnshared(mlir::ModuleOp module);
/// Erases a dispatch that has no uses, and its unshared kernel.
void eraseDispatch(plan::DispatchOp dispatch, mlir::SymbolTable &symbols);

/// A back end's function for a kernel, and the sizes of its launch.
struct EmittedKernel {
  mlir::OwningOpRef<mlir::Operation *> function;
  Extent grid = 1;
  int64_t block = 1;
  Extent workspace = 0;
  /// The function's last arguments.
  Extents sizes = {};
  int64_t sizeBits = 64;
  /// Whether it serves the sizes of a run, as 1 or 0.
  Extent isChosen = 1;
  Extent gridY = 1;
  /// As in `plan.launch`.
  Extents table = {};
  bool isGridOpen = false;
  /// Whether it only runs before or after the one that does the kernel's work.
  bool isAuxiliary = false;
};

/// The functions of a kernel, in the order in which those that serve a run's
/// sizes are launched.
using KernelVariants = llvm::SmallVector<EmittedKernel, 1>;

/// 1 where `extent` is at least `least`, and otherwise 0.
inline Extent getIndicator(const Extent &extent, int64_t least) {
  return minimum(extent / least, 1);
}

/// Inserts the empty symbol table `container` into `module`, replaces the
/// kernels by functions in it, and the dispatches by launches. `emit` runs on
/// several threads.
mlir::LogicalResult replaceKernels(
    mlir::ModuleOp module, mlir::Operation *container,
    llvm::function_ref<mlir::FailureOr<KernelVariants>(plan::KernelOp)> emit);

/// Emits an error unless `group`, which is the kernel's, is a scheduled matmul
/// and its epilogue.
mlir::FailureOr<Matmul> getFusedMatmul(plan::KernelOp kernel,
                                       const Group &group);

/// The largest power of two, up to `limit`, that divides `size`.
inline int64_t getDividingWidth(const Extent &size, int64_t limit) {
  int64_t divisor = size.getDivisor();
  return std::min(divisor & -divisor, limit);
}

/// Follows the ops of a kernel from its root to its arguments.
inline Group analyzeKernel(IndexSpace &space, plan::KernelOp kernel) {
  return Group(space, kernel.getRoot(), llvm::IsaPred<mlir::BlockArgument>);
}

/// Follows the ops of a stage from its root to arguments and earlier stages.
Group analyzeStage(IndexSpace &space, mlir::Value root);

/// Whether the elements of `tensor` are numbers of one or more whole bytes.
inline bool fillsBytes(mlir::Value tensor) {
  return mlir::getElementTypeOrSelf(tensor).isIntOrFloat() &&
         plan::getStorageBits(tensor.getType()) >= 8;
}

/// The fewest elements that fill whole bytes.
inline int64_t getElementsPerByte(mlir::Value tensor) {
  return std::max<int64_t>(8 / plan::getStorageBits(tensor.getType()), 1);
}

} // namespace qdq

#endif // QDQ_EMIT_KERNEL_H
