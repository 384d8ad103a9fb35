//===- SizeInference.h - Follows sizes through a function -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_PLAN_TRANSFORMS_SIZES_SIZEINFERENCE_H
#define QDQ_DIALECT_PLAN_TRANSFORMS_SIZES_SIZEINFERENCE_H

#include "QDQ/Support/SizeFacts.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringSet.h"

namespace qdq {

/// The sizes in a function of one block, in terms of its arguments' `?` and of
/// the numbers that it reads from tensors.
class SizeInference {
public:
  /// Emits an error if a shape has no formula, or if no sizes could work.
  mlir::LogicalResult run(mlir::func::FuncOp function);

  Extents getShape(mlir::Value tensor) const {
    return facts.simplify(findShape(tensor));
  }
  /// Gives nothing for a scalar that is not a size.
  std::optional<Extent> getSize(mlir::OpFoldResult scalar) const;
  /// Whether `op` is an assertion that the requirements have absorbed.
  bool isAbsorbed(mlir::Operation *op) const { return absorbed.contains(op); }
  /// The symbol that `op` sets, if it takes a size from data.
  std::optional<Extent> getReadSymbol(mlir::Operation *op) const;
  std::vector<SizeFacts::Requirement> getRequirements() const;

private:
  Extents findShape(mlir::Value tensor) const;
  void addArgument(mlir::func::FuncOp function, mlir::BlockArgument argument);
  void addRead(mlir::Operation *read);
  void verifyRead(mlir::func::FuncOp function, mlir::Operation *read);
  std::optional<Extent> evaluate(mlir::Operation *op) const;
  void absorb(mlir::Operation *assertion);
  Extents getSizes(mlir::Operation *op,
                   llvm::ArrayRef<mlir::OpFoldResult> operands);
  void visitLoops(mlir::Operation *generic);
  Extents inferShape(mlir::OpResult result);

  void requireEqual(mlir::Operation *op, const Extent &lhs, const Extent &rhs,
                    llvm::StringRef what);
  void requireAtMost(mlir::Operation *op, const Extent &lhs, const Extent &rhs,
                     llvm::StringRef what);
  void fail(mlir::Operation *op, const llvm::Twine &message);

  SizeFacts facts;
  llvm::DenseMap<mlir::Value, Extents> shapes;
  llvm::DenseMap<mlir::Value, Extent> sizes;
  llvm::DenseSet<mlir::Operation *> absorbed;
  llvm::SetVector<mlir::Operation *> reads;
  llvm::StringSet<> names;
  bool hasFailed = false;
};

} // namespace qdq

#endif // QDQ_DIALECT_PLAN_TRANSFORMS_SIZES_SIZEINFERENCE_H
