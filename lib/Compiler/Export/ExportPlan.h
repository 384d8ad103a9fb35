//===- ExportPlan.h - Turns a plan into a bundle's launches ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_COMPILER_EXPORT_EXPORTPLAN_H
#define QDQ_COMPILER_EXPORT_EXPORTPLAN_H

#include "QDQ/Runtime/Bundle.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace qdq {

/// Adds the buffers, launches and weights of the planned `function`.
mlir::LogicalResult exportPlan(mlir::func::FuncOp function, Bundle &bundle);

} // namespace qdq

#endif // QDQ_COMPILER_EXPORT_EXPORTPLAN_H
