//===- Clamp.h - Recognizes relu and clip ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_QDQ_TRANSFORMS_CLAMP_H
#define QDQ_DIALECT_QDQ_TRANSFORMS_CLAMP_H

#include "QDQ/Dialect/QDQ/Numerics.h"

namespace qdq {

/// Replaces the values on one side of `limit` by `limit`.
struct Bound {
  Side side;
  double limit;
  /// Whether NaN is replaced too.
  bool replacesNaN;
};

/// Constant bounds on a float tensor, in the order in which they are applied.
struct Clamp {
  mlir::Value input;
  llvm::SmallVector<Bound, 2> bounds;
};

/// Matches a linalg op, or an `arith` op on tensors, that does nothing but
/// clamp, with minima, maxima, or comparisons and selects.
std::optional<Clamp> matchClamp(mlir::Value tensor);

} // namespace qdq

#endif // QDQ_DIALECT_QDQ_TRANSFORMS_CLAMP_H
