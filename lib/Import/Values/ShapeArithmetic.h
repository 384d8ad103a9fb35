//===- ShapeArithmetic.h - Scalar ops on symbolic sizes -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_IMPORT_VALUES_SHAPEARITHMETIC_H
#define QDQ_IMPORT_VALUES_SHAPEARITHMETIC_H

#include "Import/Build/Sizes.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Value.h"

namespace qdq::importer {

/// An element of a tensor that only a run knows, and its position. The tensor
/// is null until an op has stored the number in one.
using Datum = std::pair<mlir::Value, int64_t>;

/// A number that may depend on the symbols: a constant, or else `numerator /
/// denominator`. Only floats have a denominator other than 1, as in the
/// `floor(height * 0.5)` of an exported Resize.
struct SymbolicScalar {
  mlir::TypedAttr constant;
  Extent numerator = 0;
  int64_t denominator = 1;
  /// Is added to the numerator. So `(start + n) - start` is still `n`.
  std::optional<Datum> datum = std::nullopt;

  /// Nothing unless it is a whole number.
  std::optional<Extent> toExtent() const;
};

/// The result of a scalar op of `arith` or `math`, if it can be told exactly.
std::optional<SymbolicScalar>
evaluateScalarOp(mlir::Operation *op, ArrayRef<SymbolicScalar> operands);

} // namespace qdq::importer

#endif // QDQ_IMPORT_VALUES_SHAPEARITHMETIC_H
