//===- Scatter.h - Writes a kernel's root into a cache ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMIT_SCATTER_H
#define QDQ_EMIT_SCATTER_H

#include "Emit/Evaluator.h"

namespace qdq {

/// Where the row `at` lies along the axis of the result. No start takes it
/// outside: a bad one fails a check, but the run goes on.
Index locateRow(plan::ScatterOp scatter, KernelBuilder &builder,
                Evaluator &evaluator, llvm::ArrayRef<Index> at);

/// Writes `value`, the elements at a row-major `position` of the rows of
/// `scatter`, to their place in the `buffer` that holds its result.
void storeScattered(plan::ScatterOp scatter, KernelBuilder &builder,
                    Evaluator &evaluator, mlir::Value buffer, mlir::Value value,
                    const Index &position);

} // namespace qdq

#endif // QDQ_EMIT_SCATTER_H
