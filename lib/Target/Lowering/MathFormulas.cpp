//===- MathFormulas.cpp - Elementary functions with no library ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Target/Lowering/MathFormulas.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using llvm::numbers::ln2;
using llvm::numbers::log10e;
using llvm::numbers::log2e;
using llvm::numbers::pi;
using Test = arith::CmpFPredicate;

//===----------------------------------------------------------------------===//
// Notation
//===----------------------------------------------------------------------===//

namespace {
/// A float in the IR, or a number that takes the type of the other operands.
struct Real {
  Real(double number) : number(number) {}
  Real(ImplicitLocOpBuilder &builder, Value value)
      : builder(&builder), value(value) {}

  FloatType getType() const {
    return cast<FloatType>(getElementTypeOrSelf(value));
  }
  /// The stored bits of the significand.
  int getFractionBits() const { return getType().getFPMantissaWidth() - 1; }
  int getMaxExponent() const {
    return APFloat::semanticsMaxExponent(getType().getFloatSemantics());
  }
  Type withElements(Type element) const {
    auto vector = dyn_cast<VectorType>(value.getType());
    return vector ? vector.clone(element) : element;
  }

  /// The value, or the number as a constant of the type of `like`.
  Value resolve(Real like) const {
    if (value)
      return value;
    APFloat rounded = FloatAttr::get(like.getType(), number).getValue();
    return createScalarOrSplatConstant(*like.builder, like.builder->getLoc(),
                                       like.value.getType(), rounded);
  }

  Real to(FloatType target) const {
    if (target == getType())
      return *this;
    Type type = withElements(target);
    if (target.getWidth() > getType().getWidth())
      return {*builder, arith::ExtFOp::create(*builder, type, value)};
    return {*builder, arith::TruncFOp::create(*builder, type, value)};
  }
  Real toDouble() const { return to(builder->getF64Type()); }

  ImplicitLocOpBuilder *builder = nullptr;
  Value value;
  double number = 0;
};

/// The encoding of a float, or another integer as wide.
struct Bits {
  explicit Bits(Real real) : like(real) {
    Type type = real.builder->getIntegerType(real.getType().getWidth());
    value = arith::BitcastOp::create(*real.builder, real.withElements(type),
                                     real.value);
  }

  template <typename Op>
  Bits apply(Value rhs) const {
    Bits result = *this;
    result.value = Op::create(*like.builder, value, rhs);
    return result;
  }
  template <typename Op>
  Bits apply(int64_t rhs) const {
    return apply<Op>(createScalarOrSplatConstant(
        *like.builder, like.builder->getLoc(), value.getType(), rhs));
  }
  Value hasBit(int64_t bit) const {
    return arith::TruncIOp::create(*like.builder,
                                   like.withElements(like.builder->getI1Type()),
                                   apply<arith::ShRUIOp>(bit).value);
  }
  template <typename Cast>
  Real toReal() const {
    return {*like.builder,
            Cast::create(*like.builder, like.value.getType(), value)};
  }

  Real like;
  Value value;
};
} // namespace

template <typename Op>
static Real apply(Real x) {
  return {*x.builder, Op::create(*x.builder, x.value)};
}

template <typename Op>
static Real apply(Real x, Real y) {
  Real like = x.value ? x : y;
  Value lhs = x.resolve(like);
  return {*like.builder, Op::create(*like.builder, lhs, y.resolve(like))};
}

static Value compare(Real x, Test test, Real y) {
  return arith::CmpFOp::create(*x.builder, test, x.value, y.resolve(x));
}

static Real operator+(Real x, Real y) { return apply<arith::AddFOp>(x, y); }
static Real operator-(Real x, Real y) { return apply<arith::SubFOp>(x, y); }
static Real operator*(Real x, Real y) { return apply<arith::MulFOp>(x, y); }
static Real operator/(Real x, Real y) { return apply<arith::DivFOp>(x, y); }
static Real operator-(Real x) { return apply<arith::NegFOp>(x); }
static Value operator<(Real x, Real y) { return compare(x, Test::OLT, y); }
static Value operator>(Real x, Real y) { return compare(x, Test::OGT, y); }
static Value operator==(Real x, Real y) { return compare(x, Test::OEQ, y); }

static Real absolute(Real x) { return apply<math::AbsFOp>(x); }
static Real root(Real x) { return apply<math::SqrtOp>(x); }
static Real withSignOf(Real sign, Real magnitude) {
  return apply<math::CopySignOp>(magnitude, sign);
}

static Real multiplyAdd(Real x, Real factor, Real addend) {
  Value second = factor.resolve(x);
  return {*x.builder,
          math::FmaOp::create(*x.builder, x.value, second, addend.resolve(x))};
}

static Real select(Value condition, Real ifTrue, Real ifFalse) {
  Real like = ifTrue.value ? ifTrue : ifFalse;
  Value first = ifTrue.resolve(like);
  return {*like.builder, arith::SelectOp::create(*like.builder, condition,
                                                 first, ifFalse.resolve(like))};
}

/// Keeps a NaN.
static Real limit(Real x, double bound) {
  x = select(x > bound, bound, x);
  return select(x < -bound, -bound, x);
}

/// The sum of `coefficient(k) * x^k`, to as many terms as the type can see
/// while |x| is at most `bound`.
static Real sumSeries(Real x, double bound,
                      function_ref<double(int)> coefficient) {
  double negligible = std::ldexp(coefficient(0), -x.getFractionBits() - 3);
  int last = 1;
  while (std::abs(coefficient(last + 1)) * std::pow(bound, last + 1) >
         negligible)
    ++last;
  Real sum = coefficient(last);
  for (int k = last; k-- > 0;)
    sum = multiplyAdd(x, sum, coefficient(k));
  return sum;
}

static double inverseFactorial(int k) {
  double factorial = 1;
  for (; k > 1; --k)
    factorial *= k;
  return 1 / factorial;
}

/// With x^2 this is atanh(x) / x, and with -x^2, atan(x) / x.
static double inverseOdd(int k) { return 1.0 / (2 * k + 1); }

namespace {
/// The integer nearest to a product, with no conversion, which would be
/// undefined for NaN. From 2^23 on, f32 has only integers, so 2.7 + 1.5 * 2^23
/// rounds to 1.5 * 2^23 + 3, whose low bits hold the 3.
struct Nearest {
  Nearest(Real x, double factor)
      : shifted(multiplyAdd(x, factor, std::ldexp(1.5, x.getFractionBits()))),
        real(shifted - std::ldexp(1.5, x.getFractionBits())) {}

  Real shifted;
  Real real;
};
} // namespace

//===----------------------------------------------------------------------===//
// Exponentials and logarithms
//===----------------------------------------------------------------------===//

/// 2^n * e^r, for |r| up to ln(2) / 2.
static Real scaleExponential(const Nearest &n, Real r) {
  auto powerOfTwo = [&](Bits exponent) {
    return exponent.apply<arith::AddIOp>(r.getMaxExponent())
        .apply<arith::ShLIOp>(r.getFractionBits())
        .toReal<arith::BitcastOp>();
  };
  // 2^n may lie outside the normal range, so it is applied in two halves: in
  // f32, 2^-140 is 2^-70 twice. `whole` still has the high bits of `Nearest`'s
  // constant, which the shift into the exponent field drops.
  Bits whole(n.shifted);
  Bits half = whole.apply<arith::ShRUIOp>(1);
  Real scaled = sumSeries(r, ln2 / 2, inverseFactorial) * powerOfTwo(half);
  return scaled * powerOfTwo(whole.apply<arith::SubIOp>(half.value));
}

/// Past this exponent, a power of two is zero or infinite.
static double getExponentBound(Real x) {
  return x.getMaxExponent() + x.getFractionBits() + 2;
}

static Real expandExp(Real x) {
  constexpr double kLn2Rest = 0x1.abc9e3b39803fp-56;
  double high = x.getType().isF64() ? ln2 : float(ln2);
  x = limit(x, getExponentBound(x) * ln2);
  Nearest n(x, log2e);
  Real rest = multiplyAdd(n.real, -high, x);
  return scaleExponential(n, multiplyAdd(n.real, high - ln2 - kLn2Rest, rest));
}

static Real expandExp2(Real x) {
  x = limit(x, getExponentBound(x));
  Nearest n(x, 1);
  return scaleExponential(n, (x - n.real) * ln2);
}

static Real expandExpm1(Real x) {
  Real small =
      x * sumSeries(x, 0.5, [](int k) { return inverseFactorial(k + 1); });
  Real large = apply<math::ExpOp>(x) - 1;
  return select(absolute(x) < 0.5, small, large);
}

/// With x = 2^n * m and m near 1: n * ofTwo + ln(m) * ofE.
static Real takeLogarithm(Real x, double ofTwo, double ofE) {
  int bits = x.getFractionBits();
  Value isSubnormal = x < std::ldexp(1, 1 - x.getMaxExponent());
  Bits normal(select(isSubnormal, x * std::ldexp(1, bits), x));
  Bits least({*x.builder, Real(llvm::numbers::inv_sqrt2).resolve(x)});
  Bits exponent =
      normal.apply<arith::SubIOp>(least.value).apply<arith::ShRSIOp>(bits);
  Real m =
      normal.apply<arith::SubIOp>(exponent.apply<arith::ShLIOp>(bits).value)
          .toReal<arith::BitcastOp>();
  Real n = exponent.toReal<arith::SIToFPOp>();
  n = select(isSubnormal, n - bits, n);

  // ln(m) = 2 atanh((m - 1) / (m + 1))
  Real s = m - 1;
  s = s / (m + 1);
  Real series = sumSeries(s * s, 0.03, inverseOdd);
  Real y = multiplyAdd(n, ofTwo, s * (2 * ofE) * series);
  y = select(x < INFINITY, y, x);
  y = select(x == 0, -INFINITY, y);
  return select(x < 0, NAN, y);
}

static Real expandLog(Real x) { return takeLogarithm(x, ln2, 1); }
static Real expandLog2(Real x) { return takeLogarithm(x, 1, log2e); }
static Real expandLog10(Real x) {
  return takeLogarithm(x, ln2 * log10e, log10e);
}

/// The last factor makes up for what rounding 1 + x has lost.
static Real expandLog1p(Real x) {
  Real sum = 1 + x, correction = x / (sum - 1);
  Real y = apply<math::LogOp>(sum) * correction;
  y = select(sum == INFINITY, x, y);
  return select(sum == 1, x, y);
}

static Value isFractional(Real x) {
  return compare(apply<math::FloorOp>(x), Test::ONE, x);
}

/// The exponential magnifies the logarithm's error, so both are taken in f64.
static Real expandPower(Real x, Real y) {
  Real magnitude = absolute(x), logarithm = expandLog2(magnitude.toDouble());
  Real power = expandExp2(y.toDouble() * logarithm).to(x.getType());
  power = select(magnitude == 1, 1, power);
  power = select(y == 0, 1, power);

  Value isWhole = apply<math::FloorOp>(y) == y;
  Real signedPower = withSignOf(select(isFractional(y * 0.5), x, 1), power);
  Real ofNegative = select(x > -INFINITY, NAN, power);
  return select(isWhole, signedPower, select(x < 0, ofNegative, power));
}

/// A step of Newton's method removes the error that the exponential magnifies.
static Real expandCbrt(Real x) {
  Real a = absolute(x), y = expandExp2(expandLog2(a) * (1.0 / 3));
  Real refined = multiplyAdd(a / (y * y) - y, 1.0 / 3, y);
  return withSignOf(x, select(refined > 0, refined, a));
}

//===----------------------------------------------------------------------===//
// Hyperbolic functions
//===----------------------------------------------------------------------===//

/// (e^|x| + sign * e^-|x|) / 2, which is finite for longer than e^|x| is.
static Real averageExponentials(Real x, double sign) {
  Real half = apply<math::ExpOp>(absolute(x) * 0.5), large = half * 0.5 * half;
  return large + 0.25 * sign / large;
}

static Real expandCosh(Real x) { return averageExponentials(x, 1); }

static Real expandSinh(Real x) {
  Real small = x * sumSeries(x * x, 1,
                             [](int k) { return inverseFactorial(2 * k + 1); });
  Real large = withSignOf(x, averageExponentials(x, -1));
  return select(absolute(x) < 1, small, large);
}

static Real expandTanh(Real x) {
  Real t = expandExpm1(absolute(x) * -2);
  return withSignOf(x, t / (t + 2));
}

/// ln(1 + excess), or ln(2x) where the two agree and x^2 could overflow.
static Real invertHyperbolic(Real x, Real excess) {
  Value isLarge = x > 0x1p28;
  Real y = expandLog1p(select(isLarge, x - 1, excess));
  return select(isLarge, y + ln2, y);
}

static Real expandAsinh(Real x) {
  Real a = absolute(x), square = a * a;
  return withSignOf(x,
                    invertHyperbolic(a, a + square / (1 + root(square + 1))));
}

static Real expandAcosh(Real x) {
  Real t = x - 1, y = invertHyperbolic(x, t + root(t * (x + 1)));
  return select(x < 1, NAN, y);
}

static Real expandAtanh(Real x) {
  Real a = absolute(x), y = expandLog1p(a / (1 - a) * 2) * 0.5;
  return withSignOf(x, y);
}

//===----------------------------------------------------------------------===//
// Circular functions
//===----------------------------------------------------------------------===//

/// x - n * count * pi / 2. Rotary embeddings take angles of many thousand
/// turns, so `x` is in f64.
static Real takeOffQuarters(Real x, const Nearest &n, int count) {
  constexpr double kHalfPiRest = 0x1.1a62633145c07p-54;
  x = multiplyAdd(n.real, -pi / 2 * count, x);
  return multiplyAdd(n.real, -kHalfPiRest * count, x);
}

/// The sine of an `r` of up to `bound`.
static Real sumSine(Real r, double bound) {
  return r * sumSeries(-(r * r), bound * bound,
                       [](int k) { return inverseFactorial(2 * k + 1); });
}

/// The sine and the cosine.
static std::pair<Real, Real> turn(Real x) {
  Real wide = x.toDouble();
  Nearest quarters(wide, 2 / pi);
  wide = takeOffQuarters(wide, quarters, 1);
  Real r = limit(wide.to(x.getType()), 1);
  r = select(x == 0, x, r);

  Real sine = sumSine(r, pi / 4);
  Real cosine = sumSeries(-(r * r), pi * pi / 16,
                          [](int k) { return inverseFactorial(2 * k); });
  Bits count(quarters.shifted);
  Value isOdd = count.hasBit(0), isOpposite = count.hasBit(1);
  Real up = select(isOdd, cosine, sine), across = select(isOdd, -sine, cosine);
  return {select(isOpposite, -up, up), select(isOpposite, -across, across)};
}

/// sin(r + n pi) = sin((-1)^n r), which takes one series where `turn` chooses
/// between two.
static Real expandSin(Real x) {
  Real wide = x.toDouble();
  Nearest halves(wide, 1 / pi);
  Value sign = Bits(halves.shifted).apply<arith::ShLIOp>(63).value;
  Real r = Bits(takeOffQuarters(wide, halves, 2))
               .apply<arith::XOrIOp>(sign)
               .toReal<arith::BitcastOp>();
  return limit(sumSine(r.to(x.getType()), pi / 2), 1);
}

static Real expandCos(Real x) { return turn(x).second; }
static Real expandTan(Real x) {
  auto [sine, cosine] = turn(x);
  return sine / cosine;
}

/// Reduces the argument to t = min(|x|, |y|) / max(|x|, |y|), in [0, 1]. Above
/// tan(pi / 8), it then uses atan(t) = pi / 4 + atan((t - 1) / (t + 1)).
static Real expandAtan2(Real y, Real x) {
  Real rise = absolute(y), run = absolute(x);
  Value isSteep = rise > run;
  Real low = select(isSteep, run, rise), high = select(isSteep, rise, run);
  Real t = low / high;
  t = select(low == high, 1, t);
  t = select(low + high == 0, 0, t);

  constexpr double kBound = llvm::numbers::sqrt2 - 1;
  Value isFar = t > kBound;
  Real below = t - 1;
  t = select(isFar, below / (t + 1), t);
  Real angle = t * sumSeries(-(t * t), kBound * kBound, inverseOdd);
  angle = select(isFar, angle + pi / 4, angle);
  angle = select(isSteep, pi / 2 - angle, angle);
  Value isBehind = withSignOf(x, 1) < 0;
  return withSignOf(y, select(isBehind, pi - angle, angle));
}

static Real expandAtan(Real x) {
  return expandAtan2(x, {*x.builder, Real(1).resolve(x)});
}

/// sqrt(1 - x^2)
static Real getOtherLeg(Real x) { return root(multiplyAdd(-x, x, 1)); }
static Real expandAsin(Real x) { return expandAtan2(x, getOtherLeg(x)); }
static Real expandAcos(Real x) { return expandAtan2(getOtherLeg(x), x); }

/// x P(x^2) / Q(x^2), a minimax fit that is within 6 ulp in f32. Upstream's fit
/// chooses among three, which takes twice the instructions, and on a GPU more
/// lane masks than there are scalar registers.
static Real fitErf(Real x) {
  constexpr float kNumerator[] = {2.050086e-06F, 0.00028488346F, 0.0037656396F,
                                  0.052748792F,  0.19040696F,    1.1283791F};
  constexpr float kDenominator[] = {3.809174e-05F, 0.0011625413F, 0.014969261F,
                                    0.11410932F,   0.5020765F,    1};
  constexpr float kSaturated = 3.92F;
  Real size = absolute(x), square = size * size;
  auto evaluate = [&](ArrayRef<float> coefficients) {
    Real sum = coefficients.front();
    for (float coefficient : coefficients.drop_front())
      sum = multiplyAdd(square, sum, coefficient);
    return sum;
  };
  Real numerator = size * evaluate(kNumerator);
  Real y = numerator / evaluate(kDenominator);
  y = select(y > 1, 1, y);
  return withSignOf(x, select(size > kSaturated, 1, y));
}

/// 2 / sqrt(pi) * e^(-x^2) * sum of x (2 x^2)^k / (2k + 1)!!, whose terms never
/// cancel. It takes a hundred of them, so f32 is better served by a fit.
static Real expandErf(Real x) {
  if (x.getType().isF32())
    return fitErf(x);
  constexpr double kSaturated = 6;
  constexpr int kTerms = 104;
  Real square = x * x, sum = 1;
  for (int k = kTerms; k > 0; --k)
    sum = multiplyAdd(square * (2 * inverseOdd(k)), sum, 1);
  Real y = apply<math::ExpOp>(-square) * sum;
  y = limit(y * x * (2 * llvm::numbers::inv_sqrtpi), 1);
  Real sign = withSignOf(x, 1);
  return select(absolute(x) > kSaturated, sign, y);
}

//===----------------------------------------------------------------------===//
// The remainder
//===----------------------------------------------------------------------===//

using Pair = std::array<Real, 2>;

/// Applies `step` to the elements for which `isActive` holds, until none does.
static Pair repeat(Pair start, function_ref<Value(Pair)> isActive,
                   function_ref<Pair(Pair)> step) {
  ImplicitLocOpBuilder &builder = *start[0].builder;
  auto wrap = [&](ValueRange values) {
    return Pair{Real(builder, values[0]), Real(builder, values[1])};
  };
  auto test = [&](OpBuilder &, Location, ValueRange state) {
    Value any = isActive(wrap(state));
    if (isa<VectorType>(any.getType()))
      any =
          vector::ReductionOp::create(builder, vector::CombiningKind::OR, any);
    scf::ConditionOp::create(builder, any, state);
  };
  auto advance = [&](OpBuilder &, Location, ValueRange state) {
    Pair old = wrap(state), next = step(old);
    Value active = isActive(old);
    scf::YieldOp::create(builder, {select(active, next[0], old[0]).value,
                                   select(active, next[1], old[1]).value});
  };
  SmallVector<Value> initial = {start[0].value, start[1].value};
  return wrap(scf::WhileOp::create(builder, ValueRange(initial).getTypes(),
                                   initial, test, advance)
                  .getResults());
}

/// Long division in base 2, in which every step is exact.
static Real expandRemainder(Real x, Real y) {
  Real divisor = absolute(y), rest = absolute(x);
  rest = select(rest == INFINITY, NAN, rest);
  rest = select(divisor > 0, rest, NAN);
  auto covers = [](Real a, Real b) { return compare(a, Test::OGE, b); };
  Pair aligned = repeat(
      {rest, divisor}, [&](Pair p) { return covers(p[0], p[1] * 2); },
      [](Pair p) { return Pair{p[0], p[1] * 2}; });
  Pair reduced = repeat(
      aligned, [&](Pair p) { return covers(p[0], divisor); },
      [&](Pair p) {
        Real less = p[0] - p[1];
        return Pair{select(less < 0, p[0], less), p[1] * 0.5};
      });
  return withSignOf(x, reduced[0]);
}

//===----------------------------------------------------------------------===//
// The pattern
//===----------------------------------------------------------------------===//

namespace {
struct Formula {
  StringRef name;
  Real (*unary)(Real);
  Real (*binary)(Real, Real) = nullptr;
};

class ExpandByFormula final : public RewritePattern {
public:
  ExpandByFormula(MLIRContext *context, const Formula &formula,
                  std::function<bool(Operation *)> shouldExpand)
      : RewritePattern(formula.name, /*benefit=*/0, context), formula(formula),
        shouldExpand(std::move(shouldExpand)) {}

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    auto type = cast<FloatType>(getElementTypeOrSelf(op->getResult(0)));
    if (type.getWidth() > 64 || isa<TensorType>(op->getResult(0).getType()) ||
        !shouldExpand(op))
      return rewriter.notifyMatchFailure(op, "left to the target");

    ImplicitLocOpBuilder builder(op->getLoc(), rewriter);
    SmallVector<Real> operands;
    for (Value operand : op->getOperands())
      operands.push_back(Real(builder, operand)
                             .to(type.isF64() ? type : builder.getF32Type()));
    Real result = formula.unary ? formula.unary(operands[0])
                                : formula.binary(operands[0], operands[1]);
    rewriter.replaceOp(op, result.to(type).value);
    return success();
  }

private:
  const Formula &formula;
  std::function<bool(Operation *)> shouldExpand;
};
} // namespace

void qdq::populateMathFormulaPatterns(
    RewritePatternSet &patterns,
    std::function<bool(Operation *)> shouldExpand) {
  static constexpr Formula formulas[] = {
      {"math.acos", expandAcos},
      {"math.acosh", expandAcosh},
      {"math.asin", expandAsin},
      {"math.asinh", expandAsinh},
      {"math.atan", expandAtan},
      {"math.atan2", nullptr, expandAtan2},
      {"math.atanh", expandAtanh},
      {"math.cbrt", expandCbrt},
      {"math.cos", expandCos},
      {"math.cosh", expandCosh},
      {"math.erf", expandErf},
      {"math.exp", expandExp},
      {"math.exp2", expandExp2},
      {"math.expm1", expandExpm1},
      {"math.log", expandLog},
      {"math.log10", expandLog10},
      {"math.log1p", expandLog1p},
      {"math.log2", expandLog2},
      {"math.powf", nullptr, expandPower},
      {"math.sin", expandSin},
      {"math.sinh", expandSinh},
      {"math.tan", expandTan},
      {"math.tanh", expandTanh},
      {"arith.remf", nullptr, expandRemainder},
  };
  for (const Formula &formula : formulas)
    patterns.add<ExpandByFormula>(patterns.getContext(), formula, shouldExpand);
}
