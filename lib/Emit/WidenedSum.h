//===- WidenedSum.h - Sums of f32 terms that accumulate in f64 --*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMIT_WIDENEDSUM_H
#define QDQ_EMIT_WIDENEDSUM_H

#include "Emit/KernelBuilder.h"

namespace qdq {

/// Whether `combiner` adds f32 terms in f64 only so as not to drift, as
/// `--plan-widen-long-sums` has it. Converting each term would take longer than
/// reading it, so a few are first added in f32.
bool isWidenedSum(mlir::Operation *combiner);

/// Adds the vectors of `width` that make up the f64 `terms`.
mlir::Value addLanesAndWiden(KernelBuilder &builder, mlir::Value terms,
                             int64_t width);

/// Adds `steps * unrolled` f64 terms to `initial`, in a loop of `steps`.
mlir::Value
addBlocksAndWiden(KernelBuilder &builder, mlir::Value initial,
                  const Extent &steps, int64_t unrolled,
                  llvm::function_ref<mlir::Value(const Index &)> getTerm);

} // namespace qdq

#endif // QDQ_EMIT_WIDENEDSUM_H
