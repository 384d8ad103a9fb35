//===- Matchers.h - Recognizes the ops of the normal form -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_LIB_TRANSFORMS_MATCHERS_H
#define QDQ_LIB_TRANSFORMS_MATCHERS_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace qdq::transforms {

/// How many ops a rewrite looks through to prove a condition. The limit keeps
/// the passes linear in the size of the graph.
constexpr int kSearchLimit = 32;

inline llvm::ArrayRef<int64_t> getShape(mlir::Value tensor) {
  return mlir::cast<mlir::RankedTensorType>(tensor.getType()).getShape();
}

/// Whether `block` is that of a function, or of its branches and loops, rather
/// than a body that computes an element.
bool isGraphBlock(mlir::Block *block);

/// The constant that `tensor` holds everywhere, if there is one.
mlir::TypedAttr getSplatConstant(mlir::Value tensor);

/// The constant that `scalar` always holds. It may be an argument of a
/// generic's body whose operand has the same element everywhere.
mlir::TypedAttr getScalarConstant(mlir::Value scalar);

/// Whether some loop does not take part in `map`.
bool isBroadcast(mlir::AffineMap map);

/// Whether each index of `map` is a loop that no other index is, or 0 in a
/// dimension of size 1, so that the loops reach every element of `tensor`.
bool coversTensor(mlir::AffineMap map, mlir::Value tensor);

/// Whether each index is a sum of loops times positive constants, plus a
/// constant that is not negative, as `qdq.contract` requires.
bool hasWindowIndices(mlir::AffineMap map);

/// The least constant by which `map` divides, if it divides by any.
std::optional<int64_t> getLeastDivisor(mlir::AffineMap map);

/// The value that a generic with one result yields; null for other generics.
mlir::Value getYielded(mlir::linalg::GenericOp op);

/// The input operand whose element `scalar` is, if there is one.
mlir::OpOperand *getInputOf(mlir::linalg::GenericOp op, mlir::Value scalar);

/// `op`, if it is a generic that computes each element of its one result from
/// its inputs' elements and writes it through the identity map.
mlir::linalg::GenericOp matchElementwise(mlir::Operation *op);

/// The tensor that `value` is a cast of between real types, if there is one.
mlir::Value getCastSource(mlir::Value value);

/// A tensor times a constant.
struct Multiple {
  mlir::Value source;
  double multiplier;
};

/// Matches a float tensor that is multiplied or divided by one constant.
std::optional<Multiple> matchMultiple(mlir::Value value);

/// A generic whose body ends in `out = combiner(out, term)`, on numbers, and
/// uses `out` nowhere else.
struct Reduction {
  mlir::linalg::GenericOp op;
  mlir::Operation *combiner;
  mlir::Value term;
  /// What the result starts from, if that is the same constant everywhere.
  mlir::TypedAttr initial;

  mlir::Value getInit() const;
  mlir::AffineMap getResultMap() const;
  bool startsFromZero() const;
};
std::optional<Reduction> matchReduction(mlir::Operation *op);

/// Whether the result of a reduction is soon combined with the tensor that it
/// reduced, as in a softmax or a norm. Such a reduction shares a kernel with
/// float arithmetic on the same elements, so codes would gain it nothing.
bool isPartOfNormalization(mlir::Operation *reduction, mlir::Value reduced);

/// Whether `value` is a contraction or a sum of codes.
bool isAccumulator(mlir::Value value);

/// Whether `value` is an accumulator, or is computed from one by a few
/// elementwise ops, reshapes and pads.
bool followsAccumulator(mlir::Value value);

} // namespace qdq::transforms

#endif // QDQ_LIB_TRANSFORMS_MATCHERS_H
