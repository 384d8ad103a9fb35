//===- Elementwise.cpp - Arithmetic, comparisons, activations and casts ---===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Activations.h"
#include "Import/Build/Formulas.h"
#include "Import/Build/Quantizers.h"
#include "Import/Checks.h"
#include "Import/OperatorTable.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cfloat>

namespace math = mlir::math;

namespace qdq::importer {

template <Term (*Function)(Term)>
static Outputs unary(Node &node) {
  return Function(node[0]);
}

/// Folds `Function` over the inputs, from the left.
template <Term (*Function)(Operand, Operand)>
static Outputs combine(Node &node) {
  Term result = node[0];
  for (Term next : node.getInputs().drop_front())
    if (next)
      result = Function(result, next);
  return result;
}

/// Applies a formula to the first input, in at least 32 bits.
static Outputs activate(Node &node, Unary formula) {
  return mapWide(node[0], [&](Terms e) { return formula(e[0]); });
}

template <Term (*Formula)(Term)>
static Outputs activation(Node &node) {
  return activate(node, Formula);
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

/// An integer divisor that cannot trap: 1 in place of 0 and of -1. The unsigned
/// maximum lets later passes see from its range that it is not 0.
static Term makeSafe(Term divisor) {
  if (divisor.isFloat())
    return divisor;
  if (isSignedInteger(divisor.getType()))
    divisor = select(divisor == -1, 1, divisor);
  Builder &builder = divisor.getBuilder();
  return {builder,
          mlir::arith::MaxUIOp::create(builder, divisor.getValue(),
                                       divisor.literal(1).getValue()),
          divisor.getType()};
}

static void checkDivisors(Node &node) {
  if (!node[1].isFloat() && node[0].getNumElements() != 0)
    requireNonzero(node, node[1]);
}

static Outputs importDiv(Node &node) {
  checkDivisors(node);
  return map(node[0], node[1], [](Term a, Term b) {
    Term quotient = a / makeSafe(b);
    return isSignedInteger(b.getType()) ? select(b == -1, -a, quotient)
                                        : quotient;
  });
}

static Outputs importMod(Node &node) {
  checkDivisors(node);
  bool followsDividend = node.getFlag("fmod");
  return mapWide({node[0], node[1]}, [&](Terms e) {
    Term rest = e[0] % makeSafe(e[1]);
    if (followsDividend)
      return rest;
    return select((rest != 0) & ((rest < 0) ^ (e[1] < 0)), rest + e[1], rest);
  });
}

/// An integer power, by squaring. From the 64th on, only those of 0, 1 and -1
/// fit any type, and they depend on the exponent's parity alone.
static Term raise(Term base, Term exponent) {
  Term bits = absolute(exponent.to(ElementType::I64));
  bits = select((bits >> 6) == 0, bits, (bits & 1) | 62);
  Term power = base.literal(1), factor = base;
  for (int bit = 0; bit < 6; ++bit) {
    power = select((bits & (1 << bit)) != 0, power * factor, power);
    factor = factor * factor;
  }
  return select((exponent < 0) & (absolute(base) != 1), 0, power);
}

static Outputs importPow(Node &node) {
  Term base = node[0], exponent = node[1];
  // Norms and GELU spell their squares and cubes so.
  std::optional<Tensor> known;
  if (exponent.getNumElements() == 1 && exponent.getRank() <= base.getRank())
    known = node.values.tryEvaluate(exponent);
  if (known && known->getDouble(0) == 2)
    return square(base);
  if (known && known->getDouble(0) == 3)
    return activate(node, [](Term x) { return x * x * x; });

  if (!base.isFloat() && !exponent.isFloat())
    return map(base, exponent, raise);

  ElementType real = base.isFloat() ? base.getWideType() : ElementType::F64;
  return map(base, exponent, [&](Term x, Term y) {
    Term wide = x.to(real), power = pow(wide, y.to(real));
    // A whole power that comes out just short must not be rounded down.
    if (!x.isFloat()) {
      Term whole = apply<math::RoundEvenOp>(power);
      Term isWhole = absolute(power - whole) <= absolute(whole) * 0x1p-44;
      power = select(isWhole, whole, power);
    }
    return power.to(x.getType());
  });
}

static Outputs importMean(Node &node) {
  return combine<operator+ >(node).front() / node.getInputs().size();
}

static Term sign(Term x) { return select(x > 0, 1, select(x < 0, -1, x)); }
static Term reciprocal(Term x) { return 1 / x; }

static Outputs importClip(Node &node) {
  Term y = node[0];
  auto getBound = [&](StringRef name, size_t index, float absent) {
    if (node.has(name) || (node.opset < 11 && !node[index]))
      return y.literal(node.getFloat(name, absent));
    return node[index] ? getOnlyElement(node[index]) : Term();
  };
  Term low = getBound("min", 1, -FLT_MAX), high = getBound("max", 2, FLT_MAX);
  if (low && high)
    return clamp(y, low, high);
  if (low)
    return maximum(y, low);
  return high ? minimum(y, high) : y;
}

//===----------------------------------------------------------------------===//
// Bits and truth
//===----------------------------------------------------------------------===//

static Term invert(Term x) {
  return x ^ (isSignedInteger(x.getType()) ? -1 : kInfinity);
}

static Outputs importBitShift(Node &node) {
  bool isLeft = node.getChoice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return map(node[0], node[1], [&](Term x, Term count) {
    // `arith` leaves a shift by the width or more undefined.
    unsigned width = getBitWidth(x.getType());
    Term fits = (count >= 0) & (count < width);
    Term safe = select(fits, count, 0);
    if (isLeft)
      return select(fits, x << safe, 0);
    return select(fits, x >> safe, x >> (width - 1) >> 1);
  });
}

static Outputs importIsInf(Node &node) {
  bool negative = node.getFlag("detect_negative", true);
  bool positive = node.getFlag("detect_positive", true);
  return map(node[0], [&](Term x) {
    return ((x == kInfinity) & positive) | ((x == -kInfinity) & negative);
  });
}

static Term isNaN(Term x) {
  return map(x, [](Term e) { return invert(e <= kInfinity); });
}

static Outputs importWhere(Node &node) {
  return select(node[0], node[1], node[2]);
}

//===----------------------------------------------------------------------===//
// Activations
//===----------------------------------------------------------------------===//

static Term mish(Term x) { return x * tanh(softplus(x)); }

static Outputs importGelu(Node &node) {
  bool isExact = node.getChoice("approximate", {"none", "tanh"}) == "none";
  return activate(node, isExact ? gelu : tanhGelu);
}

template <Term (*Formula)(Term)>
static Outputs biasedActivation(Node &node) {
  return mapWide(node[1] ? node[0] + node[1] : node[0],
                 [](Terms e) { return Formula(e[0]); });
}

static Outputs importSwish(Node &node, double defaultAlpha) {
  double alpha = node.getFloat("alpha", defaultAlpha);
  return activate(node, [&](Term x) { return swish(x, alpha); });
}

static Outputs importLeakyRelu(Node &node) {
  double alpha = node.getFloat("alpha", 0.01f);
  return activate(node, [&](Term x) { return leakyRelu(x, alpha); });
}

static Outputs importPRelu(Node &node) {
  return map(node[0], node[1],
             [](Term x, Term slope) { return select(x < 0, slope * x, x); });
}

static Outputs importThresholdedRelu(Node &node) {
  double alpha = node.getFloat("alpha", 1);
  return activate(node, [&](Term x) { return thresholdedRelu(x, alpha); });
}

static Outputs importElu(Node &node) {
  double alpha = node.getFloat("alpha", 1);
  return activate(node, [&](Term x) { return elu(x, alpha); });
}

static Outputs importSelu(Node &node) {
  double alpha = node.getFloat("alpha", 1.67326319217681884765625);
  double gamma = node.getFloat("gamma", 1.05070102214813232421875);
  return activate(node, [&](Term x) { return gamma * elu(x, alpha); });
}

static Outputs importCelu(Node &node) {
  double alpha = node.getFloat("alpha", 1);
  return activate(node, [&](Term x) {
    return relu(x) + minimum(0, alpha * apply<math::ExpM1Op>(x / alpha));
  });
}

static Outputs importHardSigmoid(Node &node) {
  double alpha = node.getFloat("alpha", 0.2f);
  double beta = node.getFloat("beta", 0.5);
  return activate(node, [&](Term x) { return hardSigmoid(x, alpha, beta); });
}

static Outputs importShrink(Node &node) {
  double bias = node.getFloat("bias", 0), limit = node.getFloat("lambd", 0.5);
  return activate(node, [&](Term x) {
    return select(x < -limit, x + bias, select(x > limit, x - bias, 0));
  });
}

static Outputs importDropout(Node &node) {
  node.ignore({"ratio", "seed", "is_test"});
  node.ignoreInputs({1});
  if (node.getConstantScalar(2, "training_mode") != 0)
    node.expect(node.getConstantScalar(1, "the ratio", 0.5) == 0,
                "training mode is not supported");
  return {node[0],
          node.builder.splat(ElementType::Bool, node[0].getShape(), 1)};
}

//===----------------------------------------------------------------------===//
// Casts
//===----------------------------------------------------------------------===//

/// Rounds to a power of two, by rounding an f32's exponent field.
static Term encodeExponent(Term x, StringRef rounding, bool saturate) {
  Term bits = x.bitcast(ElementType::U32) & 0x7FFFFFFF;
  Term exponent = bits >> 23, fraction = bits & 0x7FFFFF;
  // Among subnormals, the top bit of the fraction is the power 2^-127 itself.
  Term isSubnormal = exponent == 0;
  Term roundsUp =
      rounding == "up"
          ? fraction > select(isSubnormal, 0x400000, bits.literal(0))
          : fraction >= select(isSubnormal, 0x600000, bits.literal(0x400000));
  if (rounding != "down")
    exponent = exponent + roundsUp.to(ElementType::U32);
  exponent = select(isNaN(x), 0xFF, minimum(exponent, saturate ? 0xFE : 0xFF));
  return exponent.to(ElementType::U8).bitcast(ElementType::F8E8M0FNU);
}

static Outputs castTo(Node &node, ElementType target) {
  bool saturate = node.getFlag("saturate", true);
  StringRef rounding = node.getChoice("round_mode", {"up", "down", "nearest"});
  if (target != ElementType::F8E8M0FNU)
    return convert(node[0], target, saturate);
  return map(convert(node[0], ElementType::F32),
             [&](Term x) { return encodeExponent(x, rounding, saturate); });
}

ArrayRef<Operator> getElementwiseOperators() {
  static constexpr Operator operators[] = {
      {"Add", "number number", combine<operator+ >},
      {"Sub", "number number", combine<operator- >},
      {"Mul", "number number", combine<operator*>},
      {"Div", "number number", importDiv},
      {"Mod", "number number", importMod},
      {"Pow", "number number", importPow},
      {"Sum", "number*", combine<operator+ >},
      {"Mean", "float*", importMean},
      {"Max", "number*", combine<maximum>},
      {"Min", "number*", combine<minimum>},
      {"Clip", "number number? number?", importClip},
      {"Neg", "number", unary<operator- >},
      {"Abs", "number", unary<absolute>},
      {"Sign", "number", activation<sign>},
      {"Reciprocal", "float", unary<reciprocal>},
      {"Sqrt", "float", unary<sqrt>},
      {"Exp", "float", unary<exp>},
      {"Expm1", "float", unary<apply<math::ExpM1Op>>},
      {"Log", "float", unary<log>},
      {"Log1p", "float", unary<apply<math::Log1pOp>>},
      {"Erf", "float", unary<apply<math::ErfOp>>},
      {"Floor", "float", unary<apply<math::FloorOp>>},
      {"Ceil", "float", unary<apply<math::CeilOp>>},
      {"Round", "float", unary<apply<math::RoundEvenOp>>},
      {"Sin", "float", unary<apply<math::SinOp>>},
      {"Cos", "float", unary<apply<math::CosOp>>},
      {"Tan", "float", unary<apply<math::TanOp>>},
      {"Asin", "float", unary<apply<math::AsinOp>>},
      {"Acos", "float", unary<apply<math::AcosOp>>},
      {"Atan", "float", unary<apply<math::AtanOp>>},
      {"Sinh", "float", unary<apply<math::SinhOp>>},
      {"Cosh", "float", unary<apply<math::CoshOp>>},
      {"Tanh", "float", unary<tanh>},
      {"Asinh", "float", unary<apply<math::AsinhOp>>},
      {"Acosh", "float", unary<apply<math::AcoshOp>>},
      {"Atanh", "float", unary<apply<math::AtanhOp>>},

      {"Equal", "ordered ordered", combine<operator== >},
      {"Less", "number number", combine<(operator<)>},
      {"LessOrEqual", "number number", combine<(operator<=)>},
      {"Greater", "number number", combine<(operator>)>},
      {"GreaterOrEqual", "number number", combine<(operator>=)>},
      {"IsInf", "float", importIsInf},
      {"IsNaN", "float", unary<isNaN>},
      {"And", "bool bool", combine<operator&>},
      {"Or", "bool bool", combine<operator| >},
      {"Xor", "bool bool", combine<operator^ >},
      {"Not", "bool", unary<invert>},
      {"BitwiseAnd", "int int", combine<operator&>},
      {"BitwiseOr", "int int", combine<operator| >},
      {"BitwiseXor", "int int", combine<operator^ >},
      {"BitwiseNot", "int", unary<invert>},
      {"BitShift", "int int", importBitShift},
      {"Where", "bool any any", importWhere},

      {"Relu", "number", unary<relu>},
      {"LeakyRelu", "float", importLeakyRelu},
      {"PRelu", "number number", importPRelu},
      {"ThresholdedRelu", "float", importThresholdedRelu},
      {"Elu", "float", importElu},
      {"Selu", "float", importSelu},
      {"Celu", "float", importCelu},
      {"Gelu", "float", importGelu},
      {"Sigmoid", "float", unary<sigmoid>},
      {"HardSigmoid", "float", importHardSigmoid},
      {"HardSwish", "float", activation<hardSwish>},
      {"Swish", "float", [](Node &node) { return importSwish(node, 1); }},
      {"Mish", "float", activation<mish>},
      {"Softplus", "float", activation<softplus>},
      {"Softsign", "float", activation<softsign>},
      {"Shrink", "float", importShrink},
      {"Dropout", "float float? bool?", importDropout, "not in training mode"},
      {"com.microsoft.Gelu", "float", activation<gelu>},
      {"com.microsoft.BiasGelu", "float float", biasedActivation<gelu>},
      {"com.microsoft.FastGelu", "float float?", biasedActivation<tanhGelu>},
      {"com.microsoft.QuickGelu", "float",
       [](Node &node) { return importSwish(node, 1.702f); }},

      {"Cast", "any",
       [](Node &node) { return castTo(node, node.getType("to")); }},
      {"CastLike", "any any",
       [](Node &node) { return castTo(node, node[1].getType()); }},
  };
  return operators;
}

} // namespace qdq::importer
