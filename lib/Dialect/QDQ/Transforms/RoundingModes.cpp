//===- RoundingModes.cpp - Truncations that do not round to even ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/QDQ/Transforms/RoundingModes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

using namespace mlir;
using Mode = arith::RoundingMode;

static Value roundToInteger(ImplicitLocOpBuilder &b, Value x, Mode mode) {
  if (mode == Mode::downward)
    return math::FloorOp::create(b, x);
  if (mode == Mode::upward)
    return math::CeilOp::create(b, x);
  if (mode == Mode::toward_zero)
    return math::TruncOp::create(b, x);
  if (mode == Mode::to_nearest_away)
    return math::RoundOp::create(b, x);
  return math::RoundEvenOp::create(b, x);
}

/// Rounds `x`, an f32 or an f64, to a value that `format` has or overflows on.
///
/// For example, f16 has 10 fraction bits, so its values in [4, 8) are 4 / 2^10
/// apart, and 5.001 rounds down to floor(5.001 / 4 * 2^10) / 2^10 * 4. Scaling
/// by powers of two is exact.
static Value roundToFormat(ImplicitLocOpBuilder &b, Value x,
                           const llvm::fltSemantics &format, Mode mode) {
  auto type = cast<FloatType>(x.getType());
  auto constant = [&](double value) -> Value {
    return arith::ConstantOp::create(b, b.getFloatAttr(type, value));
  };
  auto powerOfTwo = [&](int exponent) {
    return constant(std::ldexp(1.0, exponent));
  };

  // The bits of infinity mask the exponent. Subnormals are as far apart as the
  // least normal numbers.
  Type bits = b.getIntegerType(type.getWidth());
  Value infinity = constant(INFINITY);
  Value mask = arith::BitcastOp::create(b, bits, infinity);
  Value power = arith::BitcastOp::create(
      b, type,
      arith::AndIOp::create(b, arith::BitcastOp::create(b, bits, x), mask));
  power = arith::MaxNumFOp::create(
      b, power, powerOfTwo(APFloat::semanticsMinExponent(format)));
  power = arith::MinNumFOp::create(
      b, power, powerOfTwo(APFloat::semanticsMaxExponent(format)));

  int fractionBits = int(APFloat::semanticsPrecision(format)) - 1;
  Value steps = arith::DivFOp::create(b, x, power);
  steps = arith::MulFOp::create(b, steps, powerOfTwo(fractionBits));
  steps = roundToInteger(b, steps, mode);
  Value rounded = arith::MulFOp::create(b, steps, powerOfTwo(-fractionBits));
  rounded = arith::MulFOp::create(b, rounded, power);

  // A finite number overflows only in a direction in which it may round.
  double largest = APFloat::getLargest(format).convertToDouble();
  if (mode == Mode::downward || mode == Mode::toward_zero)
    rounded = arith::MinNumFOp::create(b, rounded, constant(largest));
  if (mode == Mode::upward || mode == Mode::toward_zero)
    rounded = arith::MaxNumFOp::create(b, rounded, constant(-largest));
  Value magnitude = math::AbsFOp::create(b, x);
  Value isFinite =
      arith::CmpFOp::create(b, arith::CmpFPredicate::OLT, magnitude, infinity);
  return arith::SelectOp::create(b, isFinite, rounded, x);
}

/// truncf(x, mode) -> truncf(round(x, mode))
///
/// Exact: the truncation that remains has nothing left to round. So f64 also
/// goes to bf16 this way, since a CPU would round to f32 first.
static LogicalResult expandRoundingMode(arith::TruncFOp op,
                                        PatternRewriter &rewriter) {
  auto from = dyn_cast<FloatType>(op.getIn().getType());
  if (!from || from.getWidth() > 64)
    return rewriter.notifyMatchFailure(op, "not a machine scalar");
  bool takesTwoSteps = from.isF64() && op.getType().isBF16();
  if (!op.getRoundingmode() && !takesTwoSteps)
    return rewriter.notifyMatchFailure(op, "every target rounds it rightly");

  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Value x = op.getIn();
  Mode mode = op.getRoundingmode().value_or(Mode::to_nearest_even);
  if (mode != Mode::to_nearest_even || takesTwoSteps) {
    if (from.getWidth() < 32)
      x = arith::ExtFOp::create(b, b.getF32Type(), x);
    x = roundToFormat(b, x, cast<FloatType>(op.getType()).getFloatSemantics(),
                      mode);
  }
  if (takesTwoSteps)
    x = arith::TruncFOp::create(b, b.getF32Type(), x);
  rewriter.replaceOpWithNewOp<arith::TruncFOp>(op, op.getType(), x);
  return success();
}

void qdq::populateExpandRoundingModePatterns(RewritePatternSet &patterns) {
  patterns.add(expandRoundingMode);
}
