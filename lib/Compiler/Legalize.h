//===- Legalize.h - Takes a module as a front end wrote it ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_COMPILER_LEGALIZE_H
#define QDQ_COMPILER_LEGALIZE_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir {
class OpPassManager;
} // namespace mlir

namespace qdq {

/// Adds `--convert-quant-to-qdq` and `--qdq-legalize`.
void buildLegalizePipeline(mlir::OpPassManager &passes);

/// Runs them. They may change the types of a function's arguments and results.
mlir::LogicalResult legalize(mlir::ModuleOp module);

} // namespace qdq

#endif // QDQ_COMPILER_LEGALIZE_H
