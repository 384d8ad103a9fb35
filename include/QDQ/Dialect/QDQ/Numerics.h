//===- Numerics.h - Facts that rewrites must prove ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_QDQ_NUMERICS_H
#define QDQ_DIALECT_QDQ_NUMERICS_H

#include "QDQ/Dialect/QDQ/Scalars.h"

#include <vector>

namespace qdq {

/// Whether a condition is proved and, if not, why, in words for a remark.
struct Proof {
  /// Empty if the condition holds.
  llvm::StringRef obstacle;

  explicit operator bool() const { return obstacle.empty(); }
};

/// The elements of a constant expression, in row-major order.
std::optional<std::vector<double>>
getConstantValues(mlir::Value value,
                  Signedness signedness = Signedness::Signed);

/// The one number, not NaN, that a float `value` is everywhere. It may be a
/// scalar, a tensor, or the element of an input in the body of a linalg op.
std::optional<double> getUniformNumber(mlir::Value value);

/// Whether `value` is a constant expression whose bits are all zero.
bool isZero(mlir::Value value);

/// Whether two tensors are one value, or constants of equal type and bits.
bool areEqual(mlir::Value lhs, mlir::Value rhs);

/// Whether the signedness, granularity, scale and zero point are equal. An
/// absent zero point equals a constant zero.
bool areEqual(const Parameters &lhs, const Parameters &rhs);

/// For each element of constant parameters, the real values that the extreme
/// codes stand for, before they are rounded to the real type.
std::optional<std::vector<Interval>> getRealRanges(QuantizationOpInterface op);

/// Proves that a quantize with the parameters of `op` gives back every code of
/// its input. A NaN code may come back as another NaN.
Proof proveRoundTrip(DequantizeOp op, bool saturate = true);

/// Proves that `op` gives two values of its real type the same code, with each
/// of its parameters.
Proof proveSameCode(QuantizeOp op, double first, double second);

enum class Side { Below, Above };

/// Proves that `op` gives every real value at or beyond `bound` the same code,
/// so that a clamp to `bound` before it does nothing. NaN is not considered.
Proof proveSaturation(QuantizeOp op, Side side, double bound);

} // namespace qdq

#endif // QDQ_DIALECT_QDQ_NUMERICS_H
