//===- Joiner.h - Computes tensors side by side with one set of ops -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_PLAN_TRANSFORMS_MATMULS_JOINER_H
#define QDQ_DIALECT_PLAN_TRANSFORMS_MATMULS_JOINER_H

#include "Dialect/Plan/Transforms/TensorBuilder.h"
#include "Dialect/Plan/Transforms/Weights.h"

#include "llvm/ADT/SetVector.h"

namespace qdq {

/// concat(f(a1, x), f(a2, x)) -> f(concat(a1, a2), x)
///
/// Builds the concatenation of tensors that like ops define, by moving it up
/// through those ops. It ends at the constants that are stored, so quantized
/// weights are joined as codes and scales, and never dequantized for it.
class Joiner {
public:
  /// `reductions`, in their order, are the only ones that may be joined. With
  /// `spreadsLiterals`, bodies may differ in their constants, such as a
  /// result's scale. Each then costs a load, and is no longer folded.
  Joiner(llvm::ArrayRef<mlir::Operation *> reductions, ConstantSizes &constants,
         bool spreadsLiterals = false);

  /// Gives null if the ops differ. Nothing changes in the function.
  mlir::Value join(llvm::ArrayRef<mlir::Value> parts, unsigned dim);
  /// Puts what `join` has built before the first of the reductions.
  void commit();

private:
  using Parts = llvm::SmallVector<mlir::Value, 4>;

  mlir::Value joinOps(llvm::ArrayRef<mlir::Value> parts, unsigned dim,
                      const Extents &shape);
  mlir::Value joinGenerics(llvm::ArrayRef<mlir::Value> parts, unsigned dim);
  mlir::Value joinScalars(llvm::ArrayRef<mlir::Value> scalars,
                          llvm::ArrayRef<mlir::Value> parts, unsigned dim);
  bool haveLikeBodies(mlir::linalg::GenericOp lhs,
                      mlir::linalg::GenericOp rhs) const;
  bool joinCaptures(mlir::linalg::GenericOp whole,
                    llvm::ArrayRef<mlir::Value> parts, unsigned dim);
  /// Whether `value` stands before the new ops, or can be moved there.
  bool require(mlir::Value value, unsigned depth = 0);

  llvm::SmallVector<mlir::Operation *> reductions;
  ConstantSizes &constants;
  bool spreadsLiterals;
  /// The new ops, until they are committed.
  mlir::Block draft;
  TensorBuilder builder;
  /// Each stands after those that it needs.
  llvm::SetVector<mlir::Operation *> moved;
  /// The ops that may yet be joined. One that two others read counts twice.
  int budget = 256;
};

/// The outermost dimension of `group` that is not 1 in `shape`, or the last.
unsigned findOuterDim(llvm::ArrayRef<Extent> shape,
                      llvm::ArrayRef<int64_t> group);

} // namespace qdq

#endif // QDQ_DIALECT_PLAN_TRANSFORMS_MATMULS_JOINER_H
