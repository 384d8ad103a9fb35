//===- Irregular.cpp - Sorts, scans and scatters on a GPU -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Irregular/Irregular.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace qdq::irregular {

template <typename Result, typename Visitor>
static Result visit(Operation *op, Visitor visitor) {
  return TypeSwitch<Operation *, Result>(op)
      .template Case<TopKOp, ScanOp, ScatterOp, SuppressOp>(visitor);
}

plan::RowsAttr selectSchedule(Operation *op, const Chip &chip) {
  return visit<plan::RowsAttr>(
      op, [&](auto own) { return selectSchedule(own, chip); });
}

Extent getWorkspaceBytes(Operation *op, plan::RowsAttr schedule) {
  return visit<Extent>(
      op, [&](auto own) { return getWorkspaceBytes(own, schedule); });
}

StringRef explainSchedule(Operation *op) {
  if (isa<TopKOp>(op))
    return "workgroups sort tiles of each row in LDS, and further launches "
           "merge the best of each tile";
  if (isa<ScanOp>(op))
    return "workgroups scan parts of each column, from the totals of the "
           "parts before theirs";
  if (isa<SuppressOp>(op))
    return "a workgroup takes each class's boxes in order, a wave's worth at a "
           "time";
  switch (getMethod(cast<ScatterOp>(op))) {
  case ScatterMethod::Serial:
    return "a thread can take each column through its updates";
  case ScatterMethod::Atomic:
    return "integers combine in any order, so each update is one atomic";
  case ScatterMethod::Sorted:
    return "the order of the updates matters, so a sort groups them by index";
  }
  llvm_unreachable("unknown method");
}

/// What the schedules assume, of which a user's own may be wrong.
static LogicalResult verifySchedule(plan::KernelOp kernel, Operation *op,
                                    plan::RowsAttr schedule, const Chip &chip) {
  constexpr int64_t kMaxTile = 2048;
  if (schedule.getWidth() * schedule.getThreads() * schedule.getRows() >
      kMaxTile)
    return kernel.emitOpError("expected a schedule of at most ")
           << kMaxTile << " elements, but got " << schedule;
  if (auto suppress = dyn_cast<SuppressOp>(op)) {
    if (!suppress.getOrder())
      return op->emitOpError("expected an order on a GPU");
    if (schedule.getThreads() < chip.getWaveSize())
      return kernel.emitOpError("expected whole waves, but got ") << schedule;
  }

  Value workspace =
      cast<plan::ReturnOp>(kernel.front().getTerminator()).getWorkspace();
  Extent needed = getWorkspaceBytes(op, schedule);
  Extent bytes = workspace ? plan::getStorageBytes(workspace.getType()) : 0;
  if (!isAtMost(needed, bytes))
    return kernel.emitOpError("expected a workspace of ")
           << needed.str() << " bytes, but got " << bytes.str();
  return success();
}

LogicalResult addLaunches(plan::KernelOp kernel, Attribute schedule,
                          const Chip &chip, Launches &launches) {
  Operation *op = findUnderReshapes(kernel.getRoot());
  auto rows = dyn_cast<plan::RowsAttr>(schedule);
  if (!rows)
    return kernel.emitOpError("expected a plan.rows schedule for ")
           << op->getName() << ", but got " << schedule;
  if (failed(verifySchedule(kernel, op, rows, chip)))
    return failure();
  return visit<LogicalResult>(op, [&](auto own) {
    addLaunches(own, rows, launches);
    return success();
  });
}

} // namespace qdq::irregular
