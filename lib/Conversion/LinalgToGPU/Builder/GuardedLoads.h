//===- GuardedLoads.h - Takes loads out of their branches -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_BUILDER_GUARDEDLOADS_H
#define QDQ_CONVERSION_LINALGTOGPU_BUILDER_GUARDEDLOADS_H

#include "mlir/IR/Block.h"

namespace qdq {

/// Replaces each branch in `block` that only loads from buffers and computes by
/// code that always runs, so that its loads can be prefetched:
///
///   if (c) { f(load(p)) } else { x }  ->  select(c, f(load(c ? p : far)), x)
///
/// A buffer instruction at an offset past its buffer touches no memory.
void flattenGuardedLoads(mlir::Block *block);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_BUILDER_GUARDEDLOADS_H
