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
/// loads that were emitted since the last such mark.
///
/// - The loop must have at least one trip, and the mark must stand in its body
///   itself, not in a branch.
/// - A load moves if its address follows from the trip's number and from values
///   outside the loop. It must not read what the kernel writes.
/// - A trip first waits for a load where it first uses it. So matrix work must
///   lie between the mark and that use, going round the loop.
/// - A load reuses its registers if the mark follows its last use. Otherwise it
///   takes twice as many, and is awaited at the end of the trip.
/// - The mark of a load to LDS must follow the barrier after which nobody reads
///   the bytes that it overwrites.
void markPrefetch(mlir::ImplicitLocOpBuilder &builder);

/// Pipelines the loops of `function` as their marks ask.
void applyPrefetches(mlir::Operation *function);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_BUILDER_PREFETCH_H
