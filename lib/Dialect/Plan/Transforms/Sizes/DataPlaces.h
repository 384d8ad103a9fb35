//===- DataPlaces.h - Slices and pads that data places --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_PLAN_TRANSFORMS_SIZES_DATAPLACES_H
#define QDQ_DIALECT_PLAN_TRANSFORMS_SIZES_DATAPLACES_H

#include "QDQ/Support/Extent.h"

#include "mlir/IR/Operation.h"

namespace qdq {

/// Builds, before `op`, a generic of `shape` that gives what that slice or pad
/// does. Kernels compute its indices, so the host need not wait for them.
mlir::Value createGather(mlir::Operation *op, llvm::ArrayRef<Extent> shape);

} // namespace qdq

#endif // QDQ_DIALECT_PLAN_TRANSFORMS_SIZES_DATAPLACES_H
