//===- LighterSchedules.h - Tilings that need fewer registers -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_MATMUL_LIGHTERSCHEDULES_H
#define QDQ_CONVERSION_LINALGTOGPU_MATMUL_LIGHTERSCHEDULES_H

#include "QDQ/Dialect/Plan/Plan.h"
#include "QDQ/Target/Chip.h"

namespace qdq {

/// Schedules that give a lane less to hold than `current`, which is the
/// kernel's or one of its variants, the least changed first. They keep its
/// grid, so the rest of the plan still fits. There are none unless the kernel
/// is streamed, or the cost model tiled it.
llvm::SmallVector<mlir::Attribute> listLighterSchedules(plan::KernelOp kernel,
                                                        mlir::Attribute current,
                                                        const Chip &chip);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_MATMUL_LIGHTERSCHEDULES_H
