//===- GivenPlan.h - A plan in the place of a model -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_PIPELINES_GIVENPLAN_H
#define QDQ_PIPELINES_GIVENPLAN_H

#include "mlir/IR/BuiltinOps.h"

namespace qdq {

/// Whether `module` is at or past the end of a plan pipeline. `compile` then
/// checks it, and compiles its kernels as they stand, with no report.
bool isPlan(mlir::ModuleOp module);

/// What to compile `plan` for: its own target if `requested` is empty, or is
/// `cpu` and the plan is for one.
std::string choosePlanTarget(mlir::ModuleOp plan, llvm::StringRef requested);

} // namespace qdq

#endif // QDQ_PIPELINES_GIVENPLAN_H
