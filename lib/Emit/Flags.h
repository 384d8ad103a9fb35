//===- Flags.h - Emits a kernel's run-time checks -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMIT_FLAGS_H
#define QDQ_EMIT_FLAGS_H

#include "Emit/Evaluator.h"
#include "QDQ/Dialect/Plan/Plan.h"

namespace qdq {

/// Emits `body` for the numbers below `count` that fall to the running thread.
using WorkSharer = llvm::function_ref<void(
    const Extent &count, llvm::function_ref<void(const Index &number)> body)>;

/// Emits each `plan.flag` that `kernel` returns, on vectors of up to
/// `maxWidth`. `results` has a buffer for each of the kernel's results.
void emitFlags(plan::KernelOp kernel, KernelBuilder &builder,
               Evaluator &evaluator, mlir::ValueRange results, int64_t maxWidth,
               WorkSharer share);

} // namespace qdq

#endif // QDQ_EMIT_FLAGS_H
