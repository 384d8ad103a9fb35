//===- ProgramSupport.h - What the dialect needs of Programs.td -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_PLAN_IR_PROGRAMSUPPORT_H
#define QDQ_DIALECT_PLAN_IR_PROGRAMSUPPORT_H

#include "mlir/IR/Dialect.h"

namespace qdq::plan {

/// On a constant, says that other functions of the plan hold it too. It is only
/// a hint: without it, each packs its own copy.
constexpr llvm::StringLiteral kSharedAttrName = "plan.shared";

void addProgramOps(mlir::Dialect &dialect);

} // namespace qdq::plan

#endif // QDQ_DIALECT_PLAN_IR_PROGRAMSUPPORT_H
