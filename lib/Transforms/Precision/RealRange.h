//===- RealRange.h - What is known of a float's values --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TRANSFORMS_PRECISION_REALRANGE_H
#define QDQ_TRANSFORMS_PRECISION_REALRANGE_H

#include "QDQ/Dialect/QDQ/Scalars.h"

#include <cmath>

namespace qdq::transforms {

/// The values that a float scalar, or the elements of a float tensor, take over
/// the reals. NaN is left out, since every type holds it.
///
/// All but `peak` is proved. A proved bound is the worst case, which for a sum
/// of 4,096 products may lie 4,096 times above the values. So `peak` estimates
/// where they do lie, and a scaling that would make those underflow is refused.
struct RealRange {
  /// What a value is computed from. Of several, the last here counts.
  enum class Origin { Constants, Indices, Data, Codes };

  /// Nothing is known of the values, which are taken to be ordinary numbers.
  static RealRange getUnbounded(Origin origin = Origin::Data);
  /// For values that use all of `bounds`.
  static RealRange get(Interval bounds, Origin origin);
  static RealRange getConstant(double value);

  /// Adds values. An interval that is one infinity only sets a flag.
  void include(Interval values);
  void include(const RealRange &other);
  /// Drops the values outside `limits`, which must be finite.
  void limit(Interval limits);

  bool isEmpty() const { return bounds.low > bounds.high; }
  bool isNonNegative() const { return bounds.low >= 0 && !hasMinusInfinity; }
  bool isOneNumber() const {
    return bounds.low == bounds.high && !hasMinusInfinity && !hasPlusInfinity;
  }
  /// The greatest magnitude of a finite value; infinite if none is known.
  double getMagnitude() const;

  /// Of the finite values. An infinite end is one that is not known.
  Interval bounds = {INFINITY, -INFINITY};
  /// The infinities that the graph itself holds, as in a mask or the padding of
  /// a max pool. They do not overflow, and no scaling changes them.
  bool hasMinusInfinity = false, hasPlusInfinity = false;
  /// Bounds the sum of the magnitudes along the last dimension. It is 1 after a
  /// softmax, however long the row.
  double rowSum = INFINITY;
  /// A low and a high estimate of the greatest magnitude that occurs.
  Interval peak = {1, 1};
  Origin origin = Origin::Constants;
};

RealRange operator+(const RealRange &lhs, const RealRange &rhs);
RealRange operator-(const RealRange &range);
RealRange operator*(const RealRange &lhs, const RealRange &rhs);
RealRange getMaximum(const RealRange &lhs, const RealRange &rhs);
/// The values of either.
RealRange join(const RealRange &lhs, const RealRange &rhs);

/// The range of the result of a scalar op, from those of its float operands.
/// It is unbounded for an op that has no rule.
RealRange inferScalarRange(mlir::Operation *op,
                           llvm::ArrayRef<RealRange> operands);

} // namespace qdq::transforms

#endif // QDQ_TRANSFORMS_PRECISION_REALRANGE_H
