//===- PassDetail.h - What a pass's source file needs ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_LIB_TRANSFORMS_PASSDETAIL_H
#define QDQ_LIB_TRANSFORMS_PASSDETAIL_H

#include "QDQ/Dialect/QDQ/QDQ.h"
#include "QDQ/Transforms/Passes.h"

// The dialects that the passes depend on.
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace qdq::transforms {

/// Gives `reason` as the pattern's refusal.
mlir::LogicalResult refuse(mlir::PatternRewriter &rewriter, mlir::Operation *op,
                           llvm::Error reason);

/// Which ops a pass tries first. Bottom-up sees the longest chains.
enum class Order { BottomUp, TopDown };

/// Applies the patterns that `populate` adds to everything inside `root`.
mlir::LogicalResult
applyPatterns(mlir::Operation *root,
              llvm::function_ref<void(mlir::RewritePatternSet &)> populate,
              Order order = Order::BottomUp);

/// Folds, and removes what is no longer used.
mlir::LogicalResult removeDeadOps(mlir::Operation *root);

/// Takes each `tensor.dim` back to where the size came from. Otherwise it would
/// keep alive a tensor that a rewrite has replaced, or count as a use of one.
/// `applyPatterns` always includes these.
void populateSizePatterns(mlir::RewritePatternSet &patterns);

} // namespace qdq::transforms

#endif // QDQ_LIB_TRANSFORMS_PASSDETAIL_H
