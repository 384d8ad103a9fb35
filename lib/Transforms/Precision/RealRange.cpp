//===- RealRange.cpp - Interval arithmetic for scalar ops -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Precision/RealRange.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

using Origin = RealRange::Origin;

RealRange RealRange::getUnbounded(Origin origin) {
  RealRange range;
  range.bounds = {-INFINITY, INFINITY};
  range.origin = origin;
  return range;
}

RealRange RealRange::get(Interval bounds, Origin origin) {
  RealRange range;
  range.include(bounds);
  range.peak = {range.getMagnitude(), range.getMagnitude()};
  range.origin = origin;
  return range;
}

RealRange RealRange::getConstant(double value) {
  return get({value, value}, Origin::Constants);
}

void RealRange::include(Interval values) {
  if (std::isnan(values.low) && std::isnan(values.high))
    return;
  if (values.low == INFINITY)
    hasPlusInfinity = true;
  else if (values.high == -INFINITY)
    hasMinusInfinity = true;
  else
    bounds = {std::isnan(values.low) ? -INFINITY
                                     : std::min(bounds.low, values.low),
              std::isnan(values.high) ? INFINITY
                                      : std::max(bounds.high, values.high)};
}

/// The finite values, and each infinity.
static SmallVector<Interval, 3> getPieces(const RealRange &range) {
  SmallVector<Interval, 3> pieces;
  if (!range.isEmpty())
    pieces.push_back(range.bounds);
  if (range.hasMinusInfinity)
    pieces.push_back({-INFINITY, -INFINITY});
  if (range.hasPlusInfinity)
    pieces.push_back({INFINITY, INFINITY});
  return pieces;
}

void RealRange::include(const RealRange &other) {
  for (Interval piece : getPieces(other))
    include(piece);
}

double RealRange::getMagnitude() const {
  return isEmpty() ? 0 : std::max(-bounds.low, bounds.high);
}

/// Keeps the estimates of `range` finite, and within what is proved.
static RealRange settle(RealRange range) {
  double most = std::min(range.getMagnitude(), 0x1p500);
  range.peak = {std::min(range.peak.low, most),
                std::min(range.peak.high, most)};
  return range;
}

void RealRange::limit(Interval limits) {
  if (hasMinusInfinity || isEmpty())
    bounds.low = limits.low;
  if (hasPlusInfinity || bounds.high == -INFINITY)
    bounds.high = limits.high;
  bounds = {std::clamp(bounds.low, limits.low, limits.high),
            std::clamp(bounds.high, limits.low, limits.high)};
  hasMinusInfinity = hasPlusInfinity = false;
  *this = settle(*this);
}

//===----------------------------------------------------------------------===//
// Two operands
//===----------------------------------------------------------------------===//

/// The bounds of `function` of two ranges. Its estimate is that of values which
/// lie side by side: the smaller must survive, unless it is a constant, such as
/// a bias, or is zero.
static RealRange combine(const RealRange &lhs, const RealRange &rhs,
                         function_ref<Interval(Interval, Interval)> function) {
  RealRange result;
  for (Interval left : getPieces(lhs))
    for (Interval right : getPieces(rhs))
      result.include(function(left, right));
  auto rank = [](const RealRange &range) {
    return std::tuple(range.peak.low == 0, range.origin <= Origin::Indices,
                      range.peak.low);
  };
  result.peak = {(rank(lhs) < rank(rhs) ? lhs : rhs).peak.low,
                 std::max(lhs.peak.high, rhs.peak.high)};
  result.origin = std::max(lhs.origin, rhs.origin);
  return result;
}

/// A product in which zero outweighs an unknown bound.
static double multiply(double lhs, double rhs) {
  return lhs == 0 || rhs == 0 ? 0 : lhs * rhs;
}

RealRange transforms::operator+(const RealRange &lhs, const RealRange &rhs) {
  RealRange sum = combine(lhs, rhs, [](Interval a, Interval b) {
    return Interval{a.low + b.low, a.high + b.high};
  });
  sum.rowSum = lhs.rowSum + rhs.rowSum;
  // The digits of x + 1 are set by the 1, however small x is.
  for (const RealRange *term : {&lhs, &rhs})
    if (term->isOneNumber())
      sum.peak.low = std::max(sum.peak.low, term->getMagnitude());
  return settle(sum);
}

RealRange transforms::operator-(const RealRange &range) {
  RealRange negated = range;
  negated.bounds = {-range.bounds.high, -range.bounds.low};
  std::swap(negated.hasMinusInfinity, negated.hasPlusInfinity);
  return negated;
}

RealRange transforms::operator*(const RealRange &lhs, const RealRange &rhs) {
  RealRange product = combine(lhs, rhs, [](Interval a, Interval b) {
    auto [low, high] =
        std::minmax({multiply(a.low, b.low), multiply(a.low, b.high),
                     multiply(a.high, b.low), multiply(a.high, b.high)});
    return Interval{low, high};
  });
  product.rowSum = std::min(multiply(lhs.rowSum, rhs.getMagnitude()),
                            multiply(rhs.rowSum, lhs.getMagnitude()));
  product.peak = {lhs.peak.low * rhs.peak.low, lhs.peak.high * rhs.peak.high};
  // Outliers set a quantizer's range, and those of two tensors rarely meet.
  if (lhs.origin == Origin::Codes && rhs.origin == Origin::Codes)
    product.peak.low *= 0x1p-8;
  return settle(product);
}

RealRange transforms::getMaximum(const RealRange &lhs, const RealRange &rhs) {
  return settle(combine(lhs, rhs, [](Interval a, Interval b) {
    return Interval{std::max(a.low, b.low), std::max(a.high, b.high)};
  }));
}

RealRange transforms::join(const RealRange &lhs, const RealRange &rhs) {
  RealRange either = combine(lhs, rhs, [](Interval a, Interval) { return a; });
  either.include(lhs);
  either.include(rhs);
  return settle(either);
}

/// `maxnumf` gives one operand where the other is NaN.
static RealRange getNumberMaximum(const RealRange &lhs, const RealRange &rhs) {
  RealRange result = getMaximum(lhs, rhs);
  if (!lhs.isOneNumber())
    result.include(rhs);
  if (!rhs.isOneNumber())
    result.include(lhs);
  return result;
}

/// A limit of 1e30 says nothing of the values below it.
static RealRange withoutEstimate(RealRange range) {
  if (range.isOneNumber())
    range.peak.high = std::min(range.peak.high, 1.0);
  return range;
}

//===----------------------------------------------------------------------===//
// One operand
//===----------------------------------------------------------------------===//

static RealRange apply(const RealRange &range,
                       function_ref<Interval(Interval)> function,
                       Interval peak) {
  RealRange result;
  for (Interval piece : getPieces(range))
    result.include(function(piece));
  result.peak = peak;
  result.origin = range.origin;
  return settle(result);
}

static RealRange getAbsolute(const RealRange &range) {
  auto fold = [](Interval x) {
    return Interval{std::max({x.low, -x.high, 0.0}), std::max(-x.low, x.high)};
  };
  RealRange result = apply(range, fold, range.peak);
  result.rowSum = range.rowSum;
  return result;
}

static RealRange getReciprocal(const RealRange &range) {
  auto invert = [](Interval x) {
    return x.low > 0 || x.high < 0 ? Interval{1 / x.high, 1 / x.low}
                                   : Interval{-INFINITY, INFINITY};
  };
  return apply(range, invert, {1 / range.peak.high, 1 / range.peak.low});
}

/// For a function that never falls from `start` on, and is NaN below it.
static RealRange applyRising(const RealRange &range,
                             function_ref<double(double)> function,
                             double start = -INFINITY) {
  auto atEnds = [&](Interval x) {
    return Interval{function(std::max(x.low, start)),
                    function(std::max(x.high, start))};
  };
  // One that passes through zero keeps small values small.
  Interval peak = {1, 1};
  if (function(0) == 0)
    peak = {function(range.peak.low), function(range.peak.high)};
  return apply(range, atEnds, peak);
}

static RealRange getPower(const RealRange &base, const RealRange &exponent) {
  if (!exponent.isOneNumber() || exponent.bounds.low == 0)
    return RealRange::getUnbounded(std::max(base.origin, exponent.origin));
  double power = std::abs(exponent.bounds.low);
  RealRange result = applyRising(getAbsolute(base),
                                 [&](double x) { return std::pow(x, power); });
  if (!base.isNonNegative() && std::fmod(power, 2) == 1)
    result = join(result, -result);
  return exponent.bounds.low < 0 ? getReciprocal(result) : result;
}

RealRange transforms::inferScalarRange(Operation *op,
                                       ArrayRef<RealRange> operands) {
  Origin origin = Origin::Constants;
  for (const RealRange &operand : operands)
    origin = std::max(origin, operand.origin);
  if (operands.empty())
    return RealRange::getUnbounded();
  const RealRange &x = operands.front(), &y = operands.back();
  auto rising = [&](double (*function)(double), double start = -INFINITY) {
    return [=, &x](Operation *) { return applyRising(x, function, start); };
  };
  RealRange a = withoutEstimate(x), b = withoutEstimate(y);

  using namespace arith;
  using namespace math;
  return TypeSwitch<Operation *, RealRange>(op)
      .Case<ExtFOp, TruncFOp>([&](auto) {
        // What rounds to 8 bits moves by more than a margin allows for.
        if (op->getResult(0).getType().getIntOrFloatBitWidth() >= 16)
          return x;
        return RealRange::get(
            getCodeRange(op->getResult(0).getType(), Signedness::Signed),
            origin);
      })
      .Case([&](AddFOp) { return x + y; })
      .Case([&](SubFOp) { return x + -y; })
      .Case([&](NegFOp) { return -x; })
      .Case([&](MulFOp product) {
        return product.getLhs() == product.getRhs()
                   ? getAbsolute(x) * getAbsolute(x)
                   : x * y;
      })
      .Case([&](FmaOp) { return x * operands[1] + y; })
      .Case([&](DivFOp) { return x * getReciprocal(y); })
      .Case<RemFOp, CopySignOp>([&](auto) { return join(x, -x); })
      .Case([&](SelectOp) { return join(x, y); })
      .Case([&](MaximumFOp) { return getMaximum(a, b); })
      .Case([&](MinimumFOp) { return -getMaximum(-a, -b); })
      .Case([&](MaxNumFOp) { return getNumberMaximum(a, b); })
      .Case([&](MinNumFOp) { return -getNumberMaximum(-a, -b); })
      .Case([&](ClampFOp) {
        return -getMaximum(-getMaximum(x, withoutEstimate(operands[1])), -b);
      })
      .Case([&](AbsFOp) { return getAbsolute(x); })
      .Case([&](PowFOp) { return getPower(x, y); })
      .Case([&](RsqrtOp) {
        return getPower(getAbsolute(x), RealRange::getConstant(-0.5));
      })
      .Case<SqrtOp>(rising(std::sqrt, 0))
      .Case<CbrtOp>(rising(std::cbrt))
      .Case<ExpOp>(rising(std::exp))
      .Case<Exp2Op>(rising(std::exp2))
      .Case<ExpM1Op>(rising(std::expm1))
      .Case<LogOp>(rising(std::log, 0))
      .Case<Log2Op>(rising(std::log2, 0))
      .Case<Log1pOp>(rising(std::log1p, -1))
      .Case<TanhOp>(rising(std::tanh))
      .Case<AtanOp>(rising(std::atan))
      .Case<ErfOp>(rising(std::erf))
      .Case<FloorOp>(rising(std::floor))
      .Case<CeilOp>(rising(std::ceil))
      .Case<TruncOp>(rising(std::trunc))
      .Case<RoundOp>(rising(std::round))
      .Case<RoundEvenOp>(rising(std::nearbyint))
      .Case<SinOp, CosOp>([&](auto) { return RealRange::get({-1, 1}, origin); })
      .Default([&](Operation *) { return RealRange::getUnbounded(origin); });
}
