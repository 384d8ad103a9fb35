//===- Specialize.h - Makes a function's shapes static --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_QDQ_SPECIALIZE_H
#define QDQ_DIALECT_QDQ_SPECIALIZE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace qdq {

/// Does what `--qdq-specialize-shapes` does, given a shape for each argument.
/// A size may be dynamic, and then stays as it is.
/// On failure it emits an error and may leave the function invalid.
llvm::LogicalResult
specializeShapes(mlir::func::FuncOp function,
                 llvm::ArrayRef<llvm::SmallVector<int64_t>> argumentShapes);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "QDQ/Dialect/QDQ/Passes.h.inc"

} // namespace qdq

#endif // QDQ_DIALECT_QDQ_SPECIALIZE_H
