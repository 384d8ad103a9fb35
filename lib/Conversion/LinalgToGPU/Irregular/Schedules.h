//===- Schedules.h - The GPU schedule of each irregular op ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_IRREGULAR_SCHEDULES_H
#define QDQ_CONVERSION_LINALGTOGPU_IRREGULAR_SCHEDULES_H

#include "Conversion/LinalgToGPU/Builder/GPUBuilder.h"
#include "QDQ/Dialect/Irregular/Irregular.h"

namespace qdq::irregular {

/// The threads of a workgroup, unless it has less to do.
constexpr int64_t kThreads = 256;

/// The least power of two that covers every value of `size`, up to `limit`.
inline int64_t cover(const Extent &size, int64_t limit) {
  return llvm::PowerOf2Ceil(std::clamp<int64_t>(size.getMax(), 1, limit));
}

/// Collects the functions of one kernel, in the order of their launches.
struct Launches {
  /// Emits a function whose name ends in `suffix`. The one with no suffix must
  /// run whenever the result has an element, since it makes the checks too.
  llvm::function_ref<EmittedKernel(llvm::StringRef suffix,
                                   llvm::function_ref<void(GPUBuilder &)>)>
      emit;
  KernelVariants functions = {};

  /// Emits a function for the runs in which `isNeeded` is 1, and not 0.
  void add(llvm::StringRef suffix, const Extent &isNeeded,
           llvm::function_ref<void(GPUBuilder &)> body) {
    if (isNeeded != 0)
      functions.emplace_back(emit(suffix, body)).isChosen = isNeeded;
  }
};

/// The buffer of a kernel that has a workspace.
inline mlir::Value getWorkspace(GPUBuilder &builder) {
  return builder.getResultBuffer(1);
}

/// A workgroup sorts `width * threads` elements of each of `rows` rows in LDS.
plan::RowsAttr selectSchedule(TopKOp op, const Chip &chip);
Extent getWorkspaceBytes(TopKOp op, plan::RowsAttr schedule);
void addLaunches(TopKOp op, plan::RowsAttr schedule, Launches &launches);

/// A workgroup scans `width * threads` elements of each of `rows` columns at a
/// time.
plan::RowsAttr selectSchedule(ScanOp op, const Chip &chip);
Extent getWorkspaceBytes(ScanOp op, plan::RowsAttr schedule);
void addLaunches(ScanOp op, plan::RowsAttr schedule, Launches &launches);

/// How a scatter keeps the updates of one element in order.
enum class ScatterMethod {
  /// A thread takes a column through all its updates.
  Serial,
  /// A thread takes one update, since any order gives the same integers.
  Atomic,
  /// A thread takes the updates of one element, which the op's `order` groups.
  Sorted,
};
ScatterMethod getMethod(ScatterOp op);

/// A workgroup has `threads` threads, and copies `width` elements with each.
plan::RowsAttr selectSchedule(ScatterOp op, const Chip &chip);
inline Extent getWorkspaceBytes(ScatterOp, plan::RowsAttr) { return 0; }
void addLaunches(ScatterOp op, plan::RowsAttr schedule, Launches &launches);

/// A workgroup of `threads` threads takes one class.
plan::RowsAttr selectSchedule(SuppressOp op, const Chip &chip);
Extent getWorkspaceBytes(SuppressOp op, plan::RowsAttr schedule);
void addLaunches(SuppressOp op, plan::RowsAttr schedule, Launches &launches);

} // namespace qdq::irregular

#endif // QDQ_CONVERSION_LINALGTOGPU_IRREGULAR_SCHEDULES_H
