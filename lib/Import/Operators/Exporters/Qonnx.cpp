//===- Qonnx.cpp - The quantizers of QONNX and Brevitas -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/OperatorTable.h"
#include "Import/Operators/Exporters/Levels.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/StringSwitch.h"

namespace qdq::importer {

/// QONNX computes in f32.
static Term getReal(Node &node, size_t index) {
  return node[index].to(ElementType::F32);
}

static Rounding getRounding(Node &node, StringRef absent) {
  StringRef name = node.getString("rounding_mode", absent);
  auto rounding =
      llvm::StringSwitch<std::optional<Rounding>>(name)
          .CasesLower({"round", "half_even"}, Rounding::HalfToEven)
          .CaseLower("half_up", Rounding::HalfAwayFromZero)
          .CaseLower("half_down", Rounding::HalfTowardZero)
          .CaseLower("floor", Rounding::Down)
          .CaseLower("ceil", Rounding::Up)
          .CasesLower({"down", "round_to_zero"}, Rounding::TowardZero)
          .CaseLower("up", Rounding::AwayFromZero)
          .Default(std::nullopt);
  node.expect(rounding.has_value(), "rounding_mode '{0}' is not supported",
              name);
  return rounding.value_or(Rounding::HalfToEven);
}

static int64_t getWholeNumber(Node &node, size_t index, StringRef what,
                              int64_t least, int64_t most) {
  double number = node.getConstantScalar(index, what);
  return node.expect(double(least) <= number && number <= double(most) &&
                         number == std::trunc(number),
                     "expected {0} to be a whole number from {1} to {2}, but "
                     "got {3}",
                     what, least, most, number)
             ? int64_t(number)
             : least;
}

static int64_t getBits(Node &node, size_t index) {
  return getWholeNumber(node, index, "the bit width", 1, 64);
}

/// A narrow range has one level less: -127 to 127, or 0 to 254.
static Levels getLevels(int64_t bits, bool isSigned, bool isNarrow) {
  double count = std::ldexp(1, bits);
  return isSigned ? Levels{-count / 2 + isNarrow, count / 2 - 1}
                  : Levels{0, count - 1 - isNarrow};
}

/// `(rounded - zeroPoint) * scale`, in the type of the node's input.
static Term rescale(Node &node, Term rounded, Levels levels, Term scale,
                    Term zeroPoint) {
  Term y = dequantizeLevels(node, rounded, levels, scale, zeroPoint);
  return (y ? y : (rounded - zeroPoint) * scale).to(node[0].getType());
}

static Term toBipolar(Term x) { return select(x >= 0, x.literal(1), -1); }

/// Unlike QuantizeLinear, this adds the zero point before it rounds.
static Outputs importIntQuant(Node &node) {
  Term x = getReal(node, 0), scale = getReal(node, 1);
  Term zeroPoint = getReal(node, 2);
  int64_t bits = getBits(node, 3);
  bool isSigned = node.getFlag("signed", true);
  bool isBipolar = isSigned && bits == 1;
  Levels levels = getLevels(bits, isSigned, node.getFlag("narrow", true));
  Rounding rounding = getRounding(node, "ROUND");

  std::optional<ElementType> storage = levels.findStorage(isWeight(node[0]));
  if (storage && !isBipolar && rounding == Rounding::HalfToEven &&
      holdsOnly(node, zeroPoint, 0))
    return broadcastQuantizer(x, scale)
        .dequantize(levels.quantize(x, scale, *storage))
        .to(node[0].getType());

  Term rounded = map({x, scale, zeroPoint}, [&](Terms e) {
    Term level = e[0] / e[1] + e[2];
    return isBipolar
               ? toBipolar(level)
               : round(clamp(level, levels.least, levels.greatest), rounding);
  });
  return rescale(node, rounded, isBipolar ? Levels{-1, 1} : levels, scale,
                 zeroPoint);
}

static Outputs importBipolarQuant(Node &node) {
  return rescale(node, map(getReal(node, 0), toBipolar), {-1, 1},
                 getReal(node, 1), node.builder.splat(ElementType::F32, {}, 0));
}

/// Drops the low bits of quantized values. The first version has five inputs,
/// and no range that its levels are sure to keep.
static Outputs importTrunc(Node &node) {
  Term scale = getReal(node, 1), zeroPoint = getReal(node, 2);
  Rounding rounding = getRounding(node, "FLOOR");
  Term whole = map({getReal(node, 0), scale, zeroPoint}, [](Terms e) {
    return round(e[0] / e[1] + e[2], Rounding::HalfToEven);
  });
  if (!node[5]) {
    int64_t bits = getBits(node, 3);
    double divisor = std::ldexp(1, bits - getBits(node, 4));
    Term rounded =
        map(whole, [&](Term e) { return round(e / divisor, rounding); });
    return ((rounded - zeroPoint) * scale).to(node[0].getType());
  }

  node.ignoreInputs({3});
  Term newScale = getReal(node, 4);
  Term divisor = map(newScale / scale, [](Term ratio) {
    // In f64, so that the power of two is exact once it is rounded to f32.
    Term exponent = log(ratio.to(ElementType::F64)) * llvm::numbers::log2e;
    return pow(2, round(exponent, Rounding::HalfToEven)).to(ElementType::F32);
  });
  int64_t bits = getBits(node, 5);
  bool isSigned = node.getFlag("signed", true);
  Levels levels = getLevels(bits, isSigned, node.getFlag("narrow"));
  Term rounded = map(whole, divisor, [&](Term e, Term by) {
    return round(clamp(e / by, levels.least, levels.greatest), rounding);
  });
  return rescale(node, rounded, levels, newScale, zeroPoint / divisor);
}

static FloatLevels getFloatLevels(Node &node) {
  int64_t exponentBits = getWholeNumber(node, 2, "the exponent's width", 0, 8);
  int64_t mantissaBits = getWholeNumber(node, 3, "the mantissa's width", 0, 23);
  int64_t bias = getWholeNumber(node, 4, "the exponent's bias", -126, 127);
  double greatest = std::ldexp(2 - std::ldexp(1, -mantissaBits),
                               (1 << exponentBits) - 1 - bias);
  double stated = node.getConstantScalar(5, "max_val", kInfinity);
  node.expect(stated > 0, "expected max_val to be positive, but got {0}",
              stated);
  return {mantissaBits, 1 - bias, std::min(greatest, stated)};
}

static Outputs importFloatQuant(Node &node) {
  // QONNX's own evaluator takes no notice of these.
  node.ignore({"has_subnormal", "signed"});
  Term x = getReal(node, 0), scale = getReal(node, 1);
  FloatLevels levels = getFloatLevels(node);
  Rounding rounding = getRounding(node, "ROUND");
  bool saturates = node.getFlag("saturation", true);
  bool hasInfinity = node.getFlag("has_inf"), hasNaN = node.getFlag("has_nan");
  node.expect(saturates || hasInfinity || hasNaN,
              "expected saturation, has_inf or has_nan");

  std::optional<ElementType> storage = levels.findStorage();
  if (storage && saturates && levels.fills(*storage) &&
      rounding == Rounding::HalfToEven) {
    Quantizer quantizer = broadcastQuantizer(x, scale);
    return quantizer.dequantize(quantizer.quantize(x, *storage))
        .to(node[0].getType());
  }
  Term rounded = map(x, scale, [&](Term e, Term by) {
    Term level = levels.round(e / by, rounding);
    if (saturates)
      return clamp(level, -levels.greatest, levels.greatest);
    return select(absolute(level) > levels.greatest,
                  level * (hasInfinity ? kInfinity : NAN), level);
  });
  if (!storage || !saturates)
    return (rounded * scale).to(node[0].getType());
  Term codes = convert(rounded, *storage);
  return broadcastQuantizer(codes, scale)
      .dequantize(codes)
      .to(node[0].getType());
}

ArrayRef<Operator> getQonnxOperators() {
  constexpr const char *intQuant = "float number number number";
  static constexpr Operator operators[] = {
      {"qonnx.custom_op.general.Quant", intQuant, importIntQuant},
      {"qonnx.custom_op.general.IntQuant", intQuant, importIntQuant},
      {"qonnx.custom_op.general.BipolarQuant", "float number",
       importBipolarQuant},
      {"qonnx.custom_op.general.Trunc",
       "float number number number number number?", importTrunc},
      {"qonnx.custom_op.general.FloatQuant",
       "float number number number number number?", importFloatQuant},
  };
  return operators;
}

} // namespace qdq::importer
