//===- Slabs.h - Computes a large constant piece by piece -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_COMPILER_EXPORT_SLABS_H
#define QDQ_COMPILER_EXPORT_SLABS_H

#include "mlir/IR/Builders.h"

namespace qdq {

/// Builds an expression for `size` indices of dimension `dim` of `tensor`, from
/// `begin` on, in which no op computes much more than that part needs. Gives
/// null if there is none, and may then leave unused ops behind.
mlir::Value createSlab(mlir::OpBuilder &builder, mlir::Value tensor,
                       unsigned dim, int64_t begin, int64_t size);

/// Writes the bytes of a constant expression to `destination`. Unpacking,
/// padding and reordering a weight take several times its size, so one of more
/// than `slabBytes` is computed in slabs.
mlir::LogicalResult evaluateInSlabs(mlir::Value tensor,
                                    llvm::MutableArrayRef<uint8_t> destination,
                                    size_t slabBytes = 8 << 20);

} // namespace qdq

#endif // QDQ_COMPILER_EXPORT_SLABS_H
