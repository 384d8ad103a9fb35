//===- Rescaler.h - Holds tensors in other types and scales ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TRANSFORMS_PRECISION_RESCALER_H
#define QDQ_TRANSFORMS_PRECISION_RESCALER_H

#include "Transforms/Precision/ScaledBody.h"

#include "QDQ/Transforms/Precision.h"

namespace qdq {
class AttentionOp;
} // namespace qdq

namespace qdq::transforms {

struct Movement;

/// A way to hold a tensor: as `type`, divided by 2^exponent.
struct Format {
  mlir::Type type;
  int exponent = 0;

  bool operator==(const Format &other) const {
    return type == other.type && exponent == other.exponent;
  }
};

/// Rewrites a graph, op by op, so that each real tensor is held in the format
/// that a subclass chooses. The result is equal over the reals.
///
/// An op that reads such a tensor is built anew. Data movement keeps the format
/// of its source, and any other op computes in f32. An op that it does not
/// know, such as a return, gets its operands back as they were written.
class Rescaler {
public:
  virtual ~Rescaler() = default;

  /// Leaves the ops that it has replaced in place, with no use.
  void rewrite(mlir::Operation *root);
  bool hasChanged() const { return !held.empty() || !replacements.empty(); }

  /// What holds a tensor of the original graph.
  Scaled lookUp(mlir::Value original) const {
    return held.lookup_or(original, Scaled{original});
  }

protected:
  /// `kept`, which may be null, receives what `explain` is told.
  Rescaler(const RangeAnalysis &ranges, std::vector<WideTensor> *kept)
      : ranges(ranges), kept(kept) {}

  /// Whether `op` must compute in f32, though its operands are as written.
  virtual bool mustWiden(mlir::Operation *op) = 0;

  /// How to hold a tensor that has been computed in the format `current`.
  virtual Format chooseFormat(mlir::Value original, Format current) = 0;

  /// How a contraction should read one of its factors, now in `current`.
  virtual Format chooseFactorFormat(mlir::OpOperand &factor, Format current) {
    return current;
  }

  /// Says why a tensor is in f32, once for each place. `reason` must last.
  void explain(mlir::Value original, llvm::StringRef reason);

  const RangeAnalysis &ranges;

private:
  void visit(mlir::Operation *op);
  void visitRegions(mlir::Operation *root);
  bool canReplay(const Movement &movement) const;
  bool readsHeld(mlir::Operation *op) const;
  void restoreOperands(mlir::Operation *op);
  void holdResults(mlir::Operation *op);

  void rebuildGeneric(LocBuilder &builder, mlir::linalg::GenericOp op,
                      llvm::ArrayRef<Scaled> inputs);
  void visitGeneric(LocBuilder &builder, mlir::linalg::GenericOp op);
  void visitAttention(LocBuilder &builder, AttentionOp op);
  void rebuildMovement(LocBuilder &builder, const Movement &movement);
  void rebuildScalar(LocBuilder &builder, mlir::Operation *op);
  void rebuildPlacement(LocBuilder &builder, mlir::Operation *op);
  void bindScalars(ScaledBody &body, mlir::Operation *op) const;

  /// The tensors whose format has changed, and the scalars outside any body
  /// that are now in f32.
  llvm::DenseMap<mlir::Value, Scaled> held;
  /// The others that were built anew.
  llvm::SmallVector<std::pair<mlir::Value, mlir::Value>> replacements;
  llvm::DenseSet<mlir::Location> explained;
  std::vector<WideTensor> *kept;
};

/// The two factors of `op` if it multiplies matrices of floats, or attention's
/// query, key and value; else none.
llvm::SmallVector<mlir::OpOperand *, 2> getMatrixFactors(mlir::Operation *op);

/// A value in f16 that satisfies `predicate`, if `op` or its body has one.
mlir::Value findHalfValue(mlir::Operation *op,
                          llvm::function_ref<bool(mlir::Value)> predicate = {});

} // namespace qdq::transforms

#endif // QDQ_TRANSFORMS_PRECISION_RESCALER_H
