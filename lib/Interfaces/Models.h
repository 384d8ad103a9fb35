//===- Models.h - Attaches each family of external models -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_LIB_INTERFACES_MODELS_H
#define QDQ_LIB_INTERFACES_MODELS_H

#include "QDQ/Dialect/QDQ/DestinationOps.h"

namespace qdq::interfaces {

/// Attaches `Model<Op>` to each of `Ops`.
template <template <typename> class Model, typename... Ops>
void attach(mlir::MLIRContext &context) {
  (Ops::template attachInterface<Model<Ops>>(context), ...);
}

inline mlir::RankedTensorType getType(mlir::Value tensor) {
  return llvm::cast<mlir::RankedTensorType>(tensor.getType());
}

/// Replaces `op`, which `canTakeDestination`, with its twin on a new tensor.
mlir::FailureOr<mlir::Operation *> addDestination(mlir::RewriterBase &rewriter,
                                                  mlir::Operation *op);

void attachBufferization(mlir::MLIRContext &context);
void attachIntegerRanges(mlir::MLIRContext &context);
void attachShapes(mlir::MLIRContext &context);
void attachSharding(mlir::MLIRContext &context);

void attachAttentionTiling(mlir::MLIRContext &context);
void attachCacheTiling(mlir::MLIRContext &context);
void attachChooseParametersTiling(mlir::MLIRContext &context);
void attachContractTiling(mlir::MLIRContext &context);
void attachPackingTiling(mlir::MLIRContext &context);
void attachQuantizationTiling(mlir::MLIRContext &context);

} // namespace qdq::interfaces

#endif // QDQ_LIB_INTERFACES_MODELS_H
