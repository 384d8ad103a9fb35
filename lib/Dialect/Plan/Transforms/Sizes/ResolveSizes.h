//===- ResolveSizes.h - Writes symbolic sizes into types ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_PLAN_TRANSFORMS_SIZES_RESOLVESIZES_H
#define QDQ_DIALECT_PLAN_TRANSFORMS_SIZES_RESOLVESIZES_H

#include "Dialect/Plan/Transforms/Sizes/SizeInference.h"

namespace qdq {

/// Runs `sizes` on `function`, and rewrites its ops with what that has found.
/// The regions of `scf` ops keep their types, and so must be outlined next.
mlir::LogicalResult resolveSizes(mlir::func::FuncOp function,
                                 SizeInference &sizes);

/// A tensor of rank 0 that holds `scalar`, which is an `element`, or else an
/// `index` or a condition that is widened to one.
mlir::Value createCell(mlir::ImplicitLocOpBuilder &builder, mlir::Value scalar,
                       mlir::Type element);

} // namespace qdq

#endif // QDQ_DIALECT_PLAN_TRANSFORMS_SIZES_RESOLVESIZES_H
