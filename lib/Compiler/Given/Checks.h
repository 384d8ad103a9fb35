//===- Checks.h - Finds the edits that break a plan -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_LIB_COMPILER_GIVEN_CHECKS_H
#define QDQ_LIB_COMPILER_GIVEN_CHECKS_H

#include "QDQ/Runtime/Bundle.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace qdq {

/// Checks that `plan` is for the bundle's target, and what the planning passes
/// guarantee and no op's verifier can see. Plans the memory if a result has no
/// place yet, and adds the states that `plan.state` declares to `bundle`.
llvm::LogicalResult preparePlan(mlir::ModuleOp plan, Bundle &bundle);

/// Checks that each tensor of `function` has a place, and is not overwritten
/// before its last use.
llvm::LogicalResult checkMemory(mlir::func::FuncOp function);

} // namespace qdq

#endif // QDQ_LIB_COMPILER_GIVEN_CHECKS_H
