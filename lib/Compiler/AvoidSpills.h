//===- AvoidSpills.h - Compiles GPU kernels, again if they spill ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_COMPILER_AVOIDSPILLS_H
#define QDQ_COMPILER_AVOIDSPILLS_H

#include "Conversion/LinalgToGPU/Builder/Variants.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "mlir/Pass/PassManager.h"

namespace qdq {

/// Runs the kernels' `passes` on a copy of `plan`. The cost model can only
/// estimate registers, so a kernel that LLVM spills is first given a lighter
/// schedule in `plan`. Gives null after an error.
mlir::OwningOpRef<mlir::ModuleOp>
compileAvoidingSpills(mlir::ModuleOp plan, mlir::PassManager &passes,
                      llvm::StringRef target);

/// Replaces the schedule of one variant of `kernel`.
void setSchedule(plan::KernelOp kernel, const Variant &variant,
                 mlir::Attribute schedule);

} // namespace qdq

#endif // QDQ_COMPILER_AVOIDSPILLS_H
