//===- Utils.h - Helpers that the rewrites share --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_LIB_TRANSFORMS_UTILS_H
#define QDQ_LIB_TRANSFORMS_UTILS_H

#include "QDQ/Dialect/QDQ/Interpreter.h"
#include "Support/Error.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/PatternMatch.h"

namespace qdq::transforms {

using LocBuilder = mlir::ImplicitLocOpBuilder;

/// How many ops a rewrite looks through to prove a condition. The limit keeps
/// the passes linear in the size of the graph.
constexpr int kSearchLimit = 32;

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

inline llvm::ArrayRef<int64_t> getShape(mlir::Value tensor) {
  return mlir::cast<mlir::RankedTensorType>(tensor.getType()).getShape();
}

/// As in `0.3` or `1e+20`.
std::string formatNumber(double value);

/// As in `u8` or `f16`.
std::string getTypeName(mlir::Type type,
                        Signedness signedness = Signedness::Signed);

//===----------------------------------------------------------------------===//
// Constants
//===----------------------------------------------------------------------===//

/// Replaces a small constant expression by its value, which canonicalizations
/// and readers of the IR can then see. Returns any other value as it is.
mlir::Value foldIfSmallConstant(LocBuilder &builder, mlir::Value value);

/// The constant that `tensor` holds everywhere, if there is one.
mlir::TypedAttr getSplatConstant(mlir::Value tensor);

mlir::Value createIndex(LocBuilder &builder, int64_t value);
mlir::Value createRank0(LocBuilder &builder, mlir::TypedAttr element);

/// The element of a tensor of rank 0, as a constant if it is one.
mlir::Value extractScalar(LocBuilder &builder, mlir::Value tensor);

/// The constant that `scalar` always holds. It may be an argument of a
/// generic's body whose operand has the same element everywhere.
mlir::TypedAttr getScalarConstant(mlir::Value scalar);

//===----------------------------------------------------------------------===//
// Generics
//===----------------------------------------------------------------------===//

/// A tensor and the map through which a generic reads it.
struct Access {
  mlir::Value tensor;
  mlir::AffineMap map;
};

/// A tensor of `elementType` with the sizes of `model` and no contents.
mlir::Value createEmptyLike(LocBuilder &builder, mlir::Value model,
                            mlir::Type elementType);

/// A tensor with the sizes of `model` that holds `scalar` everywhere.
mlir::Value createFilledLike(LocBuilder &builder, mlir::Value model,
                             mlir::Value scalar);

/// The generic that sets each element of `empty` to `body` of the inputs'
/// elements.
mlir::Value
createElementwise(LocBuilder &builder, llvm::ArrayRef<Access> inputs,
                  mlir::Value empty,
                  llvm::function_ref<mlir::Value(mlir::ValueRange)> body);

/// The generic that sets each element of `empty` to `body` of its indices.
mlir::Value createFromIndices(
    LocBuilder &builder, mlir::Value empty,
    llvm::function_ref<mlir::Value(llvm::SmallVector<mlir::Value>)> body);

/// `tensor`, read through the identity map.
Access accessDirectly(mlir::Value tensor);

/// `tensor` with the element type `type`, converted between float types.
mlir::Value castFloats(LocBuilder &builder, mlir::Value tensor,
                       mlir::Type type);

/// The tensor that `value` is a cast of between real types, if there is one.
mlir::Value getCastSource(mlir::Value value);

/// The values of the first `count` loops, in the body of a generic.
llvm::SmallVector<mlir::Value> createLoopIndices(LocBuilder &builder,
                                                 unsigned count);

/// Whether some loop does not take part in `map`.
bool isBroadcast(mlir::AffineMap map);

/// Whether each index is a sum of loops times positive constants, plus a
/// constant that is not negative, as `qdq.contract` requires.
bool hasWindowIndices(mlir::AffineMap map);

/// The value that a generic with one result yields; null for other generics.
mlir::Value getYielded(mlir::linalg::GenericOp op);

/// The input operand whose element `scalar` is, if there is one.
mlir::OpOperand *getInputOf(mlir::linalg::GenericOp op, mlir::Value scalar);

/// `op`, if it is a generic that computes each element of its one result from
/// its inputs' elements and writes it through the identity map.
mlir::linalg::GenericOp matchElementwise(mlir::Operation *op);

/// A generic whose body ends in `out = combiner(out, term)`, and uses `out`
/// nowhere else.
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

/// Whether `value` is a contraction or a sum of codes.
bool isAccumulator(mlir::Value value);

/// Whether `value` is an accumulator, or is computed from one by a few
/// elementwise ops, reshapes and pads.
bool followsAccumulator(mlir::Value value);

} // namespace qdq::transforms

#endif // QDQ_LIB_TRANSFORMS_UTILS_H
