//===- Programs.h - Branches and loops of a plan --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_PLAN_PROGRAMS_H
#define QDQ_DIALECT_PLAN_PROGRAMS_H

#include "QDQ/Dialect/Plan/Plan.h"

#include "QDQ/Dialect/Plan/ProgramInterfaces.h.inc"

#define GET_OP_CLASSES
#include "QDQ/Dialect/Plan/ProgramOps.h.inc"

namespace qdq::plan {

/// The entry of `measures` for `tensor`, if it is the result of a call.
Extents getMeasures(mlir::Value tensor);
/// What a loop's body calls the size that the loop measures as `symbol`.
Extent getCarriedSymbol(const Extent &symbol);
/// Whether the ops after `op` may depend on a symbol that those before may not.
bool setsSymbols(mlir::Operation *op);

} // namespace qdq::plan

#endif // QDQ_DIALECT_PLAN_PROGRAMS_H
