//===- Reshape.h - Any static reshape as a collapse and an expansion ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_QDQ_IR_RESHAPE_H
#define QDQ_DIALECT_QDQ_IR_RESHAPE_H

#include "QDQ/Support/Extent.h"

#include "mlir/Dialect/Utils/ReshapeOpsUtils.h"
#include "mlir/IR/Builders.h"

namespace qdq {

/// A reshape in two steps, which mix no more dimensions than they must. So
/// parameters can follow an axis that the reshape leaves alone.
struct ReshapeSteps {
  /// The two shapes have equally many elements. That need not be provable:
  /// `[n, 8]` to `[2, n / 2, 8]` still leaves the last axis alone.
  ReshapeSteps(llvm::ArrayRef<Extent> from, llvm::ArrayRef<Extent> to);

  llvm::SmallVector<mlir::ReassociationIndices> collapsed;
  /// The shape between the steps.
  Extents common;
  llvm::SmallVector<mlir::ReassociationIndices> expanded;
};

/// Gives `tensor` a new shape by those of the steps that change it.
mlir::Value createReshape(mlir::OpBuilder &builder, mlir::Location loc,
                          mlir::Value tensor, llvm::ArrayRef<int64_t> shape);
/// As above, for a `shape` that may be dynamic.
mlir::Value createReshape(mlir::OpBuilder &builder, mlir::Location loc,
                          mlir::Value tensor, const ReshapeSteps &steps,
                          llvm::ArrayRef<mlir::OpFoldResult> shape);

} // namespace qdq

#endif // QDQ_DIALECT_QDQ_IR_RESHAPE_H
