//===- AddPrograms.h - Registers the ops of Programs.td -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_PLAN_IR_ADDPROGRAMS_H
#define QDQ_DIALECT_PLAN_IR_ADDPROGRAMS_H

#include "mlir/IR/Dialect.h"

namespace qdq::plan {

void addProgramOps(mlir::Dialect &dialect);

} // namespace qdq::plan

#endif // QDQ_DIALECT_PLAN_IR_ADDPROGRAMS_H
