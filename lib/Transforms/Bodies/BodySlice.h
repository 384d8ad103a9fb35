//===- BodySlice.h - What one scalar of a body needs ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TRANSFORMS_BODIES_BODYSLICE_H
#define QDQ_TRANSFORMS_BODIES_BODYSLICE_H

#include "Transforms/Builders.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace qdq::transforms {

/// The part of a generic's body that computes one scalar.
struct BodySlice {
  BodySlice(mlir::linalg::GenericOp op, mlir::Value scalar);

  /// A tensor of the values that the scalar takes. It has only the loops that
  /// matter, so the index of a gather of 128 rows gives 128 elements.
  mlir::Value tabulate(LocBuilder &builder) const;
  /// Computes the scalar again, from an element for each of `operands`.
  mlir::Value repeat(LocBuilder &builder, mlir::ValueRange elements) const;

  mlir::linalg::GenericOp op;
  mlir::Value scalar;
  /// In the order of the body.
  llvm::SmallVector<mlir::Operation *> ops;
  /// The generic's operands that it reads.
  llvm::SmallVector<mlir::OpOperand *> operands;
  /// The loops that it does not depend on.
  llvm::SmallBitVector unusedLoops;
  bool readsAccumulator = false;
};

/// How often a loop of `op` runs.
mlir::OpFoldResult createLoopSize(LocBuilder &builder,
                                  mlir::linalg::GenericOp op, unsigned loop);

} // namespace qdq::transforms

#endif // QDQ_TRANSFORMS_BODIES_BODYSLICE_H
