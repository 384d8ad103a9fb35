//===- Prefetch.h - Issues a loop's global loads one trip early -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_PREFETCH_H
#define QDQ_CONVERSION_LINALGTOGPU_PREFETCH_H

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace qdq {

/// Marks the place in a loop's body at which the global loads since the last
/// mark are issued for the next trip.
void markPrefetch(mlir::ImplicitLocOpBuilder &builder);

/// Pipelines `loop` as its marks say. It replaces the loop, so call it when
/// nothing more will be emitted.
void applyPrefetch(mlir::scf::ForOp loop);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_PREFETCH_H
