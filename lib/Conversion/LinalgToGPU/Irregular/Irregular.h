//===- Irregular.h - Sorts, scans and scatters on a GPU -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_IRREGULAR_IRREGULAR_H
#define QDQ_CONVERSION_LINALGTOGPU_IRREGULAR_IRREGULAR_H

#include "Conversion/LinalgToGPU/Irregular/Schedules.h"

namespace qdq::irregular {

// `op` is any op of the irregular dialect that has a schedule.

plan::RowsAttr selectSchedule(mlir::Operation *op, const Chip &chip);
Extent getWorkspaceBytes(mlir::Operation *op, plan::RowsAttr schedule);

/// For the report: how the schedule works.
llvm::StringRef explainSchedule(mlir::Operation *op);

/// Emits an error unless the op of `kernel` can run under `schedule`.
mlir::LogicalResult addLaunches(plan::KernelOp kernel, mlir::Attribute schedule,
                                const Chip &chip, Launches &launches);

} // namespace qdq::irregular

#endif // QDQ_CONVERSION_LINALGTOGPU_IRREGULAR_IRREGULAR_H
