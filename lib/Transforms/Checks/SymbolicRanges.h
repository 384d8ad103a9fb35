//===- SymbolicRanges.h - Bounds in terms of sizes ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TRANSFORMS_CHECKS_SYMBOLICRANGES_H
#define QDQ_TRANSFORMS_CHECKS_SYMBOLICRANGES_H

#include "QDQ/Dialect/QDQ/Sizes.h"
#include "Transforms/Checks/Ranges.h"

namespace qdq::transforms {

/// Bounds integers by symbolic sizes, which `IntegerRanges` cannot. For
/// example, `i * sequence + j` in loops over [batch, sequence] is below `batch
/// * sequence`.
///
/// It remembers its answers, so no op may be erased while it lives.
class SymbolicRanges {
public:
  SymbolicRanges(mlir::Operation *op, IntegerRanges &numbers)
      : sizes(op), numbers(numbers) {}

  SizeAnalysis sizes;

  /// Whether `value`, as an operand of `user`, is always from `least` to
  /// `most`.
  bool isWithin(mlir::Value value, mlir::Operation *user, const Extent &least,
                const std::optional<Extent> &most);
  /// Whether `condition`, as an operand of `user`, is always true.
  bool holds(mlir::Value condition, mlir::Operation *user);

private:
  /// Of a scalar or of each element, as signed numbers. An end may be open.
  struct Range {
    std::optional<Extent> low, high;
  };

  Range get(mlir::Value value);
  Range compute(mlir::Value value);
  Range computeScalar(mlir::Operation *op);
  bool proveAtMost(const std::optional<Extent> &lhs,
                   const std::optional<Extent> &rhs, mlir::Operation *user);

  IntegerRanges &numbers;
  llvm::DenseMap<mlir::Value, Range> known;
  unsigned depth = 0;
};

/// Both kinds of range, for all the functions of a module.
class FunctionRanges {
public:
  IntegerRanges numbers;
  /// For the function that is or holds `op`; null if all its shapes are static.
  SymbolicRanges *getSymbolic(mlir::Operation *op);

private:
  llvm::DenseMap<mlir::Operation *, std::unique_ptr<SymbolicRanges>> symbolic;
};

} // namespace qdq::transforms

#endif // QDQ_TRANSFORMS_CHECKS_SYMBOLICRANGES_H
