//===- FloatFormat.cpp - The encoding of a short float --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Interpreter/FloatFormat.h"

#include <cmath>

using namespace qdq;
using llvm::APFloat;

constexpr int kF64MantissaBits = 52;
constexpr int kF64Bias = 1023;

static double getPowerOfTwo(int exponent) {
  return llvm::bit_cast<double>(uint64_t(exponent + kF64Bias)
                                << kF64MantissaBits);
}

FloatFormat::FloatFormat(const llvm::fltSemantics &semantics)
    : width(APFloat::semanticsSizeInBits(semantics)),
      mantissaBits(APFloat::semanticsPrecision(semantics) - 1),
      bias(!isExponentOnly() - APFloat::semanticsMinExponent(semantics)),
      signBit(isExponentOnly() ? 0 : uint64_t(1) << (width - 1)) {
  auto getCode = [](const APFloat &value) {
    return value.bitcastToAPInt().getZExtValue();
  };
  largestCode = getCode(APFloat::getLargest(semantics));
  nanCode = APFloat::semanticsHasNaN(semantics)
                ? getCode(APFloat::getQNaN(semantics))
                : largestCode;
  overflowCode = APFloat::semanticsHasInf(semantics)
                     ? getCode(APFloat::getInf(semantics))
                     : nanCode;
}

double FloatFormat::decode(uint64_t code) const {
  uint64_t magnitude = code & ~signBit;
  double value;
  if (magnitude > largestCode || (code == nanCode && hasNaN()))
    value = magnitude == overflowCode && hasInfinity() ? INFINITY : NAN;
  else if (magnitude >> mantissaBits == 0 && !isExponentOnly())
    value = int(magnitude) * getPowerOfTwo(1 - bias - int(mantissaBits));
  else
    value = llvm::bit_cast<double>(
        (magnitude << (kF64MantissaBits - mantissaBits)) +
        (uint64_t(kF64Bias - bias) << kF64MantissaBits));
  return code & signBit ? -value : value;
}

uint64_t FloatFormat::encode(double value) const {
  uint64_t sign = std::signbit(value) ? signBit : 0;
  if (std::isnan(value))
    return hasNaN() ? nanCode | sign : nanCode;

  double magnitude = std::fabs(value);
  uint64_t code;
  if (magnitude < getPowerOfTwo(1 - bias) && isExponentOnly()) {
    code = magnitude >= 1.5 * getPowerOfTwo(-bias);
  } else if (magnitude < getPowerOfTwo(1 - bias)) {
    // Adding a power of two whose ulp is one subnormal step rounds to such
    // steps, and leaves their count in the low bits. For f16 the step is 2^-24,
    // and the power 2^28.
    double anchor =
        getPowerOfTwo(1 - bias - int(mantissaBits) + kF64MantissaBits);
    code = llvm::bit_cast<uint64_t>(magnitude + anchor) -
           llvm::bit_cast<uint64_t>(anchor);
  } else {
    unsigned dropped = kF64MantissaBits - mantissaBits;
    auto bits = llvm::bit_cast<uint64_t>(magnitude);
    uint64_t isOdd = isExponentOnly() ? 1 : bits >> dropped & 1;
    bits += (uint64_t(1) << (dropped - 1)) - 1 + isOdd;
    code = (bits >> dropped) - (uint64_t(kF64Bias - bias) << mantissaBits);
  }
  if (code > largestCode)
    code = overflowCode;
  return code == 0 && !hasNegativeZero() ? 0 : code | sign;
}

double qdq::roundToFormat(double value, const llvm::fltSemantics &semantics,
                          llvm::RoundingMode mode) {
  if (!std::isfinite(value))
    return value;
  int exponent =
      std::max(std::ilogb(value), APFloat::semanticsMinExponent(semantics));
  int lastBit = exponent - int(APFloat::semanticsPrecision(semantics)) + 1;
  APFloat steps = scalbn(APFloat(value), -lastBit, mode);
  steps.roundToIntegral(mode);
  double rounded = std::ldexp(steps.convertToDouble(), lastBit);

  double largest = APFloat::getLargest(semantics).convertToDouble();
  bool roundsInward = mode == llvm::RoundingMode::TowardZero ||
                      mode == (value < 0 ? llvm::RoundingMode::TowardPositive
                                         : llvm::RoundingMode::TowardNegative);
  return roundsInward ? std::clamp(rounded, -largest, largest) : rounded;
}
