//===- Target.h - The target that a plan is for ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_PLAN_TARGET_H
#define QDQ_DIALECT_PLAN_TARGET_H

#include "mlir/IR/BuiltinOps.h"

namespace qdq::plan {

/// On a plan's module, the name of the chip or the instruction set whose
/// schedules, operand types and weight layouts it has.
constexpr llvm::StringLiteral kTargetAttrName = "plan.target";

/// Empty if the module names none.
llvm::StringRef getTarget(mlir::ModuleOp module);

/// Records `target`. It is an error if the module is for another.
llvm::LogicalResult setTarget(mlir::ModuleOp module, llvm::StringRef target);

} // namespace qdq::plan

#endif // QDQ_DIALECT_PLAN_TARGET_H
