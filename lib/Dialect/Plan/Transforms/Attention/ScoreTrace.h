//===- ScoreTrace.h - How a matmul's operand is computed ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_PLAN_TRANSFORMS_ATTENTION_SCORETRACE_H
#define QDQ_DIALECT_PLAN_TRANSFORMS_ATTENTION_SCORETRACE_H

#include "Analysis/OpSemantics.h"
#include "Dialect/Plan/Transforms/TensorBuilder.h"

namespace qdq {

/// One step in computing the element [b, m, k] of a matmul's left operand.
struct ScoreStep {
  enum class Kind {
    /// The element `at` of the first matmul's result.
    Product,
    /// The element `at` of `tensor`, which does not depend on that matmul. With
    /// no tensor, a `linalg.index` whose value is `at`.
    Input,
    /// `op` of `operands`.
    Scalar,
    /// The one operand at every k, combined by `op`.
    Reduction
  };

  template <typename Op>
  bool is(Kind expected = Kind::Scalar) const {
    return kind == expected && llvm::isa<Op>(op);
  }
  /// What this only widens, or rounds to the type of the matmuls' operands.
  const ScoreStep *skipCasts() const;
  /// The number that this is everywhere, if it is one.
  std::optional<double> getConstant() const;
  /// The factor by which this is the product, if it is no more than that.
  std::optional<double> getScale() const;

  Kind kind;
  mlir::Operation *op = nullptr;
  llvm::SmallVector<const ScoreStep *, 2> operands = {};
  mlir::Value tensor = {};
  Indices at = {};
  bool isCast = false;
  /// Creates a view of an input that has the operand's shape.
  std::function<mlir::Value(TensorBuilder &)> createView = {};
};

/// Follows the left operand of one matmul back to the result of another,
/// through views, elementwise ops and reductions along K. Equal steps are one
/// object.
class ScoreTrace {
public:
  /// `between` holds the ops that depend on `first`, up to `second`.
  ScoreTrace(const Matmul &first, const Matmul &second,
             const llvm::SetVector<mlir::Operation *> &between);

  /// Null if something else lies between the matmuls.
  const ScoreStep *getRoot() const { return root; }
  /// The variables b, m and k.
  llvm::ArrayRef<Index> getLoops() const { return loops; }

private:
  /// Takes a tensor of some shape on the way to one of the operand's shape.
  /// Null under a reduction, where a softmax meets no input that it has not met
  /// before.
  using Lift = std::function<mlir::Value(TensorBuilder &, mlir::Value)>;

  const ScoreStep *trace(mlir::Value tensor, const Indices &at,
                         const Lift &lift);
  const ScoreStep *traceGeneric(mlir::linalg::GenericOp op, const Indices &at,
                                const Lift &lift);
  const ScoreStep *add(ScoreStep step) {
    return &steps.emplace_back(std::move(step));
  }
  const ScoreStep *
  addInput(ScoreStep step, const Lift &lift,
           const std::function<mlir::Value(TensorBuilder &)> &create);

  const Matmul &first;
  const llvm::SetVector<mlir::Operation *> &between;
  IndexSpace space;
  Indices loops;
  std::deque<ScoreStep> steps;
  llvm::DenseMap<mlir::Value, std::map<Indices, const ScoreStep *>> known;
  const ScoreStep *root;
};

} // namespace qdq

#endif // QDQ_DIALECT_PLAN_TRANSFORMS_ATTENTION_SCORETRACE_H
