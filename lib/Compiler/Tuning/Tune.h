//===- Tune.h - Gives kernels the schedules that were fastest -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_COMPILER_TUNING_TUNE_H
#define QDQ_COMPILER_TUNING_TUNE_H

#include "QDQ/Pipelines/Tuning.h"

#include "mlir/IR/BuiltinOps.h"

namespace qdq {

/// Compiles the kernels of a plan, and sets the code of `bundle`. Gives the
/// plan with its launches, or null after an error.
using KernelCompiler = llvm::function_ref<mlir::OwningOpRef<mlir::ModuleOp>(
    mlir::OwningOpRef<mlir::ModuleOp> plan, Bundle &bundle)>;

/// Gives the kernels of a scheduled `plan` the winners of `tuning`, after
/// finding those that are missing if it has a device. `bundle` has the target.
mlir::LogicalResult tune(mlir::ModuleOp plan, const Bundle &bundle,
                         Tuning &tuning, KernelCompiler compile);

} // namespace qdq

#endif // QDQ_COMPILER_TUNING_TUNE_H
