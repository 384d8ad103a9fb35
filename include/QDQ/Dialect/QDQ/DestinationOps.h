//===- DestinationOps.h - The ops that write into a destination -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_QDQ_DESTINATIONOPS_H
#define QDQ_DIALECT_QDQ_DESTINATIONOPS_H

#include "QDQ/Dialect/QDQ/QDQ.h"

#define GET_OP_CLASSES
#include "QDQ/Dialect/QDQ/DestinationOps.h.inc"

namespace qdq {

/// Whether `op` is a quantize, a dequantize, a pack or an unpack.
bool canTakeDestination(mlir::Operation *op);

/// Whether `op` is the twin of such an op, whose last operand is a destination.
bool isDestinationOp(mlir::Operation *op);

/// Creates the twin of `op`, which `canTakeDestination`.
mlir::Operation *createWithDestination(mlir::OpBuilder &builder,
                                       mlir::Operation *op,
                                       mlir::Value destination);

/// The inverse. The result may know other static sizes than the twin's.
mlir::Operation *createWithoutDestination(mlir::OpBuilder &builder,
                                          mlir::Operation *twin);

/// Of a quantize, a dequantize, or the twin of either.
Parameters getParameters(mlir::Operation *op);

/// Adds a pattern that replaces each twin with its plain op, which is the form
/// that the rewrites match.
void populateDropDestinationPatterns(mlir::RewritePatternSet &patterns);

} // namespace qdq

#endif // QDQ_DIALECT_QDQ_DESTINATIONOPS_H
