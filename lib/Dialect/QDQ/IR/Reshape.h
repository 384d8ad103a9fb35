//===- Reshape.h - Any static reshape as a collapse and an expansion ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_QDQ_IR_RESHAPE_H
#define QDQ_DIALECT_QDQ_IR_RESHAPE_H

#include "mlir/Dialect/Utils/ReshapeOpsUtils.h"
#include "mlir/IR/Builders.h"

namespace qdq {

/// A reshape in two steps, which mix no more dimensions than they must. So
/// parameters can follow an axis that the reshape leaves alone.
struct ReshapeSteps {
  /// The two shapes are static, and have equally many elements.
  ReshapeSteps(llvm::ArrayRef<int64_t> from, llvm::ArrayRef<int64_t> to);

  llvm::SmallVector<mlir::ReassociationIndices> collapsed;
  /// The shape between the steps.
  llvm::SmallVector<int64_t> common;
  llvm::SmallVector<mlir::ReassociationIndices> expanded;
};

/// Gives `tensor` a new shape by those of the steps that change it.
mlir::Value createReshape(mlir::OpBuilder &builder, mlir::Location loc,
                          mlir::Value tensor, llvm::ArrayRef<int64_t> shape);

} // namespace qdq

#endif // QDQ_DIALECT_QDQ_IR_RESHAPE_H
