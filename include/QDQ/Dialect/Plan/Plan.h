//===- Plan.h - Kernels, buffers and launches -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_PLAN_PLAN_H
#define QDQ_DIALECT_PLAN_PLAN_H

#include "QDQ/Dialect/Plan/Sizes.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "QDQ/Dialect/Plan/PlanDialect.h.inc"

#define GET_ATTRDEF_CLASSES
#include "QDQ/Dialect/Plan/PlanAttributes.h.inc"

#define GET_OP_CLASSES
#include "QDQ/Dialect/Plan/PlanOps.h.inc"

namespace qdq::plan {

/// The attributes on other dialects' ops. `PlanBase.td` says what each means.
constexpr llvm::StringLiteral kScheduleAttrName = "plan.schedule";
constexpr llvm::StringLiteral kStoredAttrName = "plan.stored";
constexpr llvm::StringLiteral kQuantizesLhsAttrName = "plan.quantizes_lhs";
constexpr llvm::StringLiteral kStateAttrName = "plan.state";

/// The argument that `result` of `function` is kept as, if it is a state.
std::optional<unsigned> getStateArgument(mlir::FunctionOpInterface function,
                                         unsigned result);

/// The first value that lives in the memory of `tensor`, which later ones have
/// only updated.
mlir::Value getFirstTenant(mlir::Value tensor);

/// Whether the results of `op`, which may be null, must be written to memory.
bool isStored(mlir::Operation *op);

/// The bits that an element of `type`, a scalar or a tensor, takes in memory.
int64_t getStorageBits(mlir::Type type);

/// The bytes that a scalar or a tensor takes in memory.
Extent getStorageBytes(mlir::Type type);

} // namespace qdq::plan

#endif // QDQ_DIALECT_PLAN_PLAN_H
