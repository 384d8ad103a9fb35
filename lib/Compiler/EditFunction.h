//===- EditFunction.h - Cuts a function, and fixes its inputs -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_COMPILER_EDITFUNCTION_H
#define QDQ_COMPILER_EDITFUNCTION_H

#include "QDQ/Import/Onnx.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace qdq {

/// Makes `edits` to a model that came as MLIR, and to the list of its `inputs`.
/// Only its results have names, so the outputs are some of those.
llvm::Error editFunction(const ModelEdits &edits, mlir::func::FuncOp function,
                         std::vector<OnnxInput> &inputs);

} // namespace qdq

#endif // QDQ_COMPILER_EDITFUNCTION_H
