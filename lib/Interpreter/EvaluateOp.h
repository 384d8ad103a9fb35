//===- EvaluateOp.h - Computes one op from its operands -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_INTERPRETER_EVALUATEOP_H
#define QDQ_INTERPRETER_EVALUATEOP_H

#include "Interpreter/Values.h"

#include "mlir/IR/Operation.h"
#include "llvm/Support/Error.h"

namespace qdq::interpreter {

/// Whether `evaluate` knows `op`, its types and its body.
bool canEvaluate(mlir::Operation *op);

/// The values that `evaluate` reads: operands, and what the body captures.
llvm::SmallVector<mlir::Value> getDependencies(mlir::Operation *op);

/// Adds the results of `op` to `values`, which has its dependencies.
llvm::Error evaluate(mlir::Operation *op, Values &values);

} // namespace qdq::interpreter

#endif // QDQ_INTERPRETER_EVALUATEOP_H
