//===- Sizes.h - The sizes behind a function's `?`s -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_QDQ_SIZES_H
#define QDQ_DIALECT_QDQ_SIZES_H

#include "QDQ/Support/SizeFacts.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace qdq {

/// On an argument, an array with a name for each dimension, or "" for none.
/// Dimensions of one name have one size.
constexpr llvm::StringLiteral kDimsAttrName = "qdq.dims";

/// The argument's `qdq.name`, or else `input_N`.
std::string getArgumentName(mlir::func::FuncOp function, unsigned argument);

/// The name that `qdq.dims` gives a dimension, or else `INPUT:AXIS`.
std::string getDimensionName(mlir::func::FuncOp function, unsigned argument,
                             int64_t axis);

/// The `cf.assert` that holds `scalar` to the range of a size, if the block of
/// `scalar` has one: `cmpi ule, %scalar, 2147483647`. It marks a size that data
/// decides.
mlir::Operation *findSizeAssertion(mlir::Value scalar);

/// The `tensor<i64>` that `scalar` is extracted from, or else null.
mlir::Value findCell(mlir::Value scalar);

/// The ops in `body` whose results are sizes that data decides: those with an
/// assertion, and those that take the size of a tensor from a cell.
llvm::SetVector<mlir::Operation *> findSizeReads(mlir::Block &body);

/// The result of an integer op of `arith` on `operands`, if it is an extent.
std::optional<Extent> applyToExtents(mlir::Operation *op,
                                     llvm::ArrayRef<Extent> operands);

/// Tells sizes in terms of the arguments' dimensions, with the bounds and
/// equalities that the function's top-level assertions state.
///
/// A size that it cannot trace is a symbol of its own. It remembers its
/// answers, so it must not outlive an op that it has seen.
class SizeAnalysis {
public:
  /// For the function that is or holds `op`, if any.
  explicit SizeAnalysis(mlir::Operation *op);

  /// Nothing if `index` is not computed from sizes and constants.
  std::optional<Extent> getExtent(mlir::OpFoldResult index);
  Extent getSize(mlir::Value tensor, int64_t axis);
  /// The number of iterations of a loop of `op`, which is a linalg op.
  Extent getLoopSize(mlir::Operation *op, unsigned loop);
  const SizeFacts &getFacts() const { return facts; }

private:
  /// No dimension's name starts with a null.
  std::string nameUntraced() { return '\0' + std::to_string(numUntraced++); }
  void assume(mlir::Value condition);
  std::optional<Extent> computeExtent(mlir::Operation *op);
  std::optional<Extent> computeSize(mlir::Value tensor, int64_t axis);
  std::optional<Extent>
  recall(mlir::Value value, int64_t axis,
         llvm::function_ref<std::optional<Extent>()> compute);

  SizeFacts facts;
  /// By value and axis; an index value has axis 0.
  llvm::DenseMap<std::pair<mlir::Value, int64_t>, std::optional<Extent>> known;
  int depth = 0;
  int numUntraced = 0;
};

} // namespace qdq

#endif // QDQ_DIALECT_QDQ_SIZES_H
