//===- QuantizeMatcher.h - Recognizes a quantize in an emitted kernel -----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_PLAN_TRANSFORMS_QUANTIZEMATCHER_H
#define QDQ_DIALECT_PLAN_TRANSFORMS_QUANTIZEMATCHER_H

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace qdq {

/// The floats around this one are the integers, so adding it rounds half to
/// even and leaves the result in the low bits.
constexpr float kRounder = 0x1.8p23F;
/// Bounds the codes and zero points of 16-bit storage.
constexpr float kMaxCode = 0x1p16F;

/// trunci(fptosi(min(max(roundeven(real) + zeroPoint, low), high)))
struct Quantize {
  static std::optional<Quantize> match(mlir::arith::TruncIOp op);

  mlir::Value real;
  /// May be null.
  mlir::Value zeroPoint;
  float low, high;
};

/// The value of an f32 scalar or splat, if `value` is one.
std::optional<float> getFloatConstant(mlir::Value value);

mlir::Value skipBroadcast(mlir::Value value);

} // namespace qdq

#endif // QDQ_DIALECT_PLAN_TRANSFORMS_QUANTIZEMATCHER_H
