//===- Prefetch.h - Issues a loop's global loads one trip early -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_BUILDER_PREFETCH_H
#define QDQ_CONVERSION_LINALGTOGPU_BUILDER_PREFETCH_H

#include "mlir/IR/Builders.h"

namespace qdq {

/// Asks to issue here, for the next trip of the enclosing loop, the global
/// loads that were emitted since the last such mark. The loop must have at
/// least one trip.
void markPrefetch(mlir::ImplicitLocOpBuilder &builder);

/// Pipelines the loops of `function` as their marks ask.
void applyPrefetches(mlir::Operation *function);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_BUILDER_PREFETCH_H
