//===- FloatOperations.cpp - Vector floating-point operations -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// f16 operations compute in f32. That has over twice the precision, so rounding
// twice is harmless for all but the fused ones.

#include "emulator/Instructions/Vector/Operations.h"

#include "llvm/ADT/APFloat.h"

using namespace llvm;

namespace qdq::emulator {

constexpr Type kF16 = Type::F16, kF32 = Type::F32, kF64 = Type::F64;

/// Truncates to f32, and sets the last bit if that was inexact. Rounding the
/// result to 16 bits then equals rounding `value` directly, with no double
/// rounding.
QDQ_INLINE static inline float roundToOdd(double value) {
  auto nearest = static_cast<float>(value);
  if (nearest == value || !std::isfinite(nearest))
    return nearest;
  return asFloat((asBits(nearest) - (std::abs(nearest) > std::abs(value))) | 1);
}

// -0 is less than +0. `min` and `max` prefer a number to a NaN; `minimum` and
// `maximum` prefer the NaN.

template <typename T>
QDQ_INLINE static inline T min(T a, T b) {
  return a < b || std::isnan(b) || (a == b && std::signbit(a)) ? a : b;
}
template <typename T>
QDQ_INLINE static inline T max(T a, T b) {
  return a > b || std::isnan(b) || (a == b && std::signbit(b)) ? a : b;
}
template <typename T>
QDQ_INLINE static inline T minimum(T a, T b) {
  return std::isunordered(a, b) ? a + b : min(a, b);
}
template <typename T>
QDQ_INLINE static inline T maximum(T a, T b) {
  return std::isunordered(a, b) ? a + b : max(a, b);
}

template <typename T>
static T getMantissa(T value) {
  int exponent;
  return std::frexp(value, &exponent);
}
template <typename T>
static int32_t getExponent(T value) {
  int exponent = 0;
  if (std::isfinite(value))
    std::frexp(value, &exponent);
  return exponent;
}

/// The last step of a division: supplies the sign and the special cases.
template <typename T>
QDQ_INLINE static inline T fixUpQuotient(T quotient, T denominator,
                                         T numerator) {
  using Limits = std::numeric_limits<T>;
  T exact = numerator / denominator;
  bool isSpecial = !std::isfinite(numerator) || !std::isfinite(denominator) ||
                   denominator == 0 || exact == 0;
  T magnitude = std::isfinite(quotient) ? quotient : Limits::infinity();
  return isSpecial ? exact : std::copysign(magnitude, exact);
}

/// Adds the operations that f16, f32 and f64 all have. `T` is the host type
/// that they compute in.
template <typename T>
static void addCommon(OperationTable &table, const std::string &suffix) {
  Type type = *parseType(suffix);
  auto add = [&](const char *stem, Lifted lifted) {
    table.add(stem + suffix, {type}, lifted);
  };
  add("add_", [](T a, T b) { return a + b; });
  add("mul_", [](T a, T b) { return a * b; });
  add("min_", [](T a, T b) { return min(a, b); });
  add("max_", [](T a, T b) { return max(a, b); });
  add("minimum_", [](T a, T b) { return minimum(a, b); });
  add("maximum_", [](T a, T b) { return maximum(a, b); });
  add("trunc_", [](T a) { return std::trunc(a); });
  add("ceil_", [](T a) { return std::ceil(a); });
  add("floor_", [](T a) { return std::floor(a); });
  add("rndne_", [](T a) { return std::nearbyint(a); });
  add("frexp_mant_", [](T a) { return getMantissa(a); });
  add("div_fixup_", [](T a, T b, T c) { return fixUpQuotient(a, b, c); });
}

/// Adds the operations that f16 and f32 have, but f64 lacks.
static void addSingleAndHalf(OperationTable &table, const std::string &suffix) {
  using T = float;
  Type type = *parseType(suffix);
  auto add = [&](const char *stem, Lifted lifted) {
    table.add(stem + suffix, {type}, lifted);
  };
  add("sub_", [](T a, T b) { return a - b; });
  add("subrev_", [](T a, T b) { return b - a; });
  add("min3_", [](T a, T b, T c) { return min(min(a, b), c); });
  add("max3_", [](T a, T b, T c) { return max(max(a, b), c); });
  add("minmax_", [](T a, T b, T c) { return max(min(a, b), c); });
  add("maxmin_", [](T a, T b, T c) { return min(max(a, b), c); });
  add("minimum3_", [](T a, T b, T c) { return minimum(minimum(a, b), c); });
  add("maximum3_", [](T a, T b, T c) { return maximum(maximum(a, b), c); });
  add("minimummaximum_",
      [](T a, T b, T c) { return maximum(minimum(a, b), c); });
  add("maximumminimum_",
      [](T a, T b, T c) { return minimum(maximum(a, b), c); });
  add("med3_", [](T a, T b, T c) QDQ_INLINE {
    if (std::isunordered(a, b) || std::isnan(c))
      return min(min(a, b), c);
    return max(min(a, b), min(max(a, b), c));
  });

  // Hardware is within one unit in the last place of these, and flushes f32
  // denormals whatever the mode. No f16 value is an f32 denormal.
  add("rcp_", [](T a) { return flushDenormal(1 / flushDenormal(a)); });
  add("sqrt_", [](T a) { return std::sqrt(flushDenormal(a)); });
  add("rsq_", [](T a) -> T { return 1 / std::sqrt(double(flushDenormal(a))); });
  add("exp_", [](T a) { return flushDenormal(std::exp2(double(a))); });
  add("log_", [](T a) -> T { return std::log2(double(flushDenormal(a))); });
  // The angle is in revolutions: 1.0 means 2 pi.
  add("sin_", [](T a) -> T {
    return std::sin(2 * numbers::pi * std::remainder(a, 1));
  });
  add("cos_", [](T a) -> T {
    return std::cos(2 * numbers::pi * std::remainder(a, 1));
  });
}

static void addMultiplyAdds(OperationTable &table) {
  table.add(
      "fma_f16 fmac_f16 fmaak_f16 fmamk_f16 fma_legacy_f16", {kF16},
      [](float a, float b, float c) { return roundToOdd(double(a) * b + c); });
  table.add("fma_f32 fmac_f32 fmaak_f32 fmamk_f32", {kF32},
            [](float a, float b, float c) { return std::fma(a, b, c); });
  table.add("fma_f64 fmac_f64", {kF64},
            [](double a, double b, double c) { return std::fma(a, b, c); });

  // `mad` rounds its product, and flushes denormals whatever the mode.
  table.add("mad_f32 mac_f32 madak_f32 madmk_f32", {kF32},
            [](float a, float b, float c) {
              float product =
                  flushDenormal(flushDenormal(a) * flushDenormal(b));
              return flushDenormal(product + flushDenormal(c));
            });
  table.add("mad_f16 mac_f16 madak_f16 madmk_f16 mad_legacy_f16", {kF16},
            [](float a, float b, float c) {
              return decodeF16(encodeF16(a * b)) + c;
            });

  // Zero times anything is zero.
  table.add("mul_legacy_f32 mul_dx9_zero_f32", {kF32},
            [](float a, float b) { return a == 0 || b == 0 ? 0 : a * b; });
  table.add("fma_legacy_f32 fmac_legacy_f32 fma_dx9_zero_f32 fmac_dx9_zero_f32",
            {kF32}, [](float a, float b, float c) {
              return a == 0 || b == 0 ? c : std::fma(a, b, c);
            });
}

/// `a` and `b` each hold four 8-bit floats.
template <Type A, Type B>
static Lifted dotTinyFloats() {
  return [](uint32_t a, uint32_t b, float c) -> float {
    const float *aValues = getTinyFloatValues(A);
    const float *bValues = getTinyFloatValues(B);
    double sum = c;
    for (unsigned shift = 0; shift < 32; shift += 8)
      sum += aValues[a >> shift & 0xff] * bValues[b >> shift & 0xff];
    return sum;
  };
}

static void addDotProducts(OperationTable &table) {
  auto addPairs = [&](StringRef names, Type element, Type sum, Lifted lifted) {
    table.add(names, {sum, element, element, element, element, sum}, lifted)
        .setShape(Operation::Shape::Dot);
  };
  Lifted wide = [](float a0, float a1, float b0, float b1, float c) -> float {
    return double(a0) * b0 + double(a1) * b1 + c;
  };
  Lifted narrow = [](float a0, float a1, float b0, float b1, float c) {
    return roundToOdd(double(a0) * b0 + double(a1) * b1 + c);
  };
  addPairs("dot2_f32_f16 dot2c_f32_f16 dot2acc_f32_f16", kF16, kF32, wide);
  addPairs("dot2_f32_bf16 dot2c_f32_bf16 dot2acc_f32_bf16", Type::BF16, kF32,
           wide);
  addPairs("dot2_f16_f16", kF16, kF16, narrow);
  addPairs("dot2_bf16_bf16", Type::BF16, Type::BF16, narrow);

  const Type types[] = {kF32, Type::U32, Type::U32, kF32};
  table.add("dot4_f32_fp8_fp8", types, dotTinyFloats<Type::FP8, Type::FP8>());
  table.add("dot4_f32_fp8_bf8", types, dotTinyFloats<Type::FP8, Type::BF8>());
  table.add("dot4_f32_bf8_fp8", types, dotTinyFloats<Type::BF8, Type::FP8>());
  table.add("dot4_f32_bf8_bf8", types, dotTinyFloats<Type::BF8, Type::BF8>());
}

namespace {
/// How `v_div_scale` keeps Newton-Raphson away from denormals and overflow.
///
/// This follows the ISA manuals but for two places where their pseudocode
/// cannot yield the IEEE quotient that hardware does: a huge denominator is
/// scaled down, not up, and `v_div_fmas` undoes the whole factor, in either
/// direction.
template <typename T>
struct DivisionScaling {
  using Limits = std::numeric_limits<T>;
  static constexpr bool kIsDouble = sizeof(T) == 8;
  static constexpr T kFactor = kIsDouble ? T(0x1p64) * T(0x1p64) : T(0x1p64);

  QDQ_INLINE static int32_t getBiasedExponent(T value) {
    using Bits = std::conditional_t<kIsDouble, uint64_t, uint32_t>;
    return bit_cast<Bits>(std::abs(value)) >> (Limits::digits - 1);
  }

  QDQ_INLINE DivisionScaling(T denominator, T numerator) {
    int32_t top = getBiasedExponent(numerator);
    int32_t bottom = getBiasedExponent(denominator);
    bool isHuge = std::abs(denominator) > 1 / Limits::min();
    bool underflows =
        std::abs(numerator) * (1 / Limits::min()) < std::abs(denominator);
    if (top - bottom >= (kIsDouble ? 768 : 96))
      denominatorFactor = kFactor;
    else if (isHuge && underflows)
      denominatorFactor = 1 / kFactor;
    else if (isHuge)
      denominatorFactor = numeratorFactor = 1 / kFactor;
    else if (underflows)
      numeratorFactor = kFactor;
    else if (bottom == 0 || top <= (kIsDouble ? 53 : 23))
      denominatorFactor = numeratorFactor = kFactor;
  }

  T denominatorFactor = 1;
  T numeratorFactor = 1;
};
} // namespace

template <typename T>
static void addDivisionScale(OperationTable &table, StringRef name, Type type) {
  table
      .add(name, {type},
           [](T value, T denominator, T numerator) QDQ_INLINE {
             DivisionScaling<T> scaling(denominator, numerator);
             if (denominator == 0 || numerator == 0)
               return std::numeric_limits<T>::quiet_NaN();
             return value * (value == denominator ? scaling.denominatorFactor
                                                  : scaling.numeratorFactor);
           })
      .setFlag([](T, T denominator, T numerator) QDQ_INLINE {
        DivisionScaling<T> scaling(denominator, numerator);
        return denominator != 0 && numerator != 0 &&
               scaling.denominatorFactor != scaling.numeratorFactor;
      });
}

/// (a * b + c) * 2^`exponent`, rounded once even if the result is denormal.
static double fuseAndScale(double a, double b, double c, int exponent) {
  bool losesInfo;
  auto widen = [&](double value) {
    APFloat wide(value);
    wide.convert(APFloat::IEEEquad(), APFloat::rmNearestTiesToEven, &losesInfo);
    return wide;
  };
  APFloat sum = widen(a);
  sum.fusedMultiplyAdd(widen(b), widen(c), APFloat::rmNearestTiesToEven);
  sum = scalbn(sum, exponent, APFloat::rmNearestTiesToEven);
  sum.convert(APFloat::IEEEdouble(), APFloat::rmNearestTiesToEven, &losesInfo);
  return sum.convertToDouble();
}

static void addDivision(OperationTable &table) {
  addDivisionScale<float>(table, "div_scale_f32", kF32);
  addDivisionScale<double>(table, "div_scale_f64", kF64);
  // `v_div_fmas` undoes the scaling of `v_div_scale`, whose flag does not give
  // the direction. Only extreme quotients are scaled, so an estimate `c` above
  // 1 was scaled down, and one below 1 was scaled up.
  table
      .add("div_fmas_f32", {kF32, kF32, kF32, kF32, Type::Mask},
           [](float a, float b, float c, uint32_t isScaled) -> float {
             double factor = std::abs(c) >= 1 ? 0x1p64 : 0x1p-64;
             return isScaled ? (double(a) * b + c) * factor : std::fma(a, b, c);
           })
      .keepsDenormals = true;
  table.add("div_fmas_f64", {kF64, kF64, kF64, kF64, Type::Mask},
            [](double a, double b, double c, uint32_t isScaled) {
              return isScaled
                         ? fuseAndScale(a, b, c, std::abs(c) >= 1 ? 128 : -128)
                         : std::fma(a, b, c);
            });
  table.add("rcp_iflag_f32", {kF32},
            [](float a) { return flushDenormal(1 / flushDenormal(a)); });
  table.add("rcp_f64", {kF64}, [](double a) { return 1 / a; });
  table.add("sqrt_f64", {kF64}, [](double a) { return std::sqrt(a); });
  table.add("rsq_f64", {kF64}, [](double a) { return 1 / std::sqrt(a); });
}

static void addExponents(OperationTable &table) {
  Lifted scale = [](float a, int32_t b) { return scaleByPowerOfTwo(a, b); };
  table.add("ldexp_f16", {kF16, kF16, Type::I16}, scale);
  table.add("ldexp_f32", {kF32, kF32, Type::I32}, scale);
  table.add("ldexp_f64", {kF64, kF64, Type::I32},
            [](double a, int32_t b) { return std::ldexp(a, b); });

  Lifted exponent = [](float a) { return getExponent(a); };
  table.add("frexp_exp_i16_f16", {Type::I16, kF16}, exponent);
  table.add("frexp_exp_i32_f32", {Type::I32, kF32}, exponent);
  table.add("frexp_exp_i32_f64", {Type::I32, kF64},
            [](double a) { return getExponent(a); });

  // A fraction stays below 1 even where the subtraction rounds up.
  table.add("fract_f16", {kF16},
            [](float a) { return std::min(a - std::floor(a), 1 - 0x1p-11F); });
  table.add("fract_f32", {kF32},
            [](float a) { return std::min(a - std::floor(a), 1 - 0x1p-24F); });
  table.add("fract_f64", {kF64},
            [](double a) { return std::min(a - std::floor(a), 1 - 0x1p-53); });
}

void addFloatOperations(OperationTable &table) {
  addCommon<float>(table, "f16");
  addCommon<float>(table, "f32");
  addCommon<double>(table, "f64");
  addSingleAndHalf(table, "f16");
  addSingleAndHalf(table, "f32");
  addMultiplyAdds(table);
  addDotProducts(table);
  addDivision(table);
  addExponents(table);
}

} // namespace qdq::emulator
