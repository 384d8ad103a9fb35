//===- FloatFormat.h - The encoding of a short float ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_INTERPRETER_FLOATFORMAT_H
#define QDQ_INTERPRETER_FLOATFORMAT_H

#include "llvm/ADT/APFloat.h"

namespace qdq {

/// The fields and the special codes of a float of at most 16 bits. Special
/// codes are those of positive values.
struct FloatFormat {
  explicit FloatFormat(const llvm::fltSemantics &semantics);

  /// f8E8M0FNU is an exponent alone: it has no sign, zero or subnormals.
  bool isExponentOnly() const { return mantissaBits == 0; }
  /// The FNUZ formats spend the code of -0 on NaN.
  bool hasNegativeZero() const { return nanCode != signBit; }
  bool hasNaN() const { return nanCode != largestCode; }
  bool hasInfinity() const { return overflowCode != nanCode; }

  /// APFloat's conversions, many times faster. Ties go to even, and NaN becomes
  /// the largest value of a format that has none.
  double decode(uint64_t code) const;
  uint64_t encode(double value) const;

  unsigned width;
  unsigned mantissaBits;
  int bias;
  uint64_t signBit;
  uint64_t largestCode;
  uint64_t nanCode;
  /// What a value beyond the largest becomes.
  uint64_t overflowCode;
};

/// Rounds `value` to a number that a format has, or to one beyond its range
/// where `mode` lets it overflow. Infinities and NaN stay as they are.
double roundToFormat(double value, const llvm::fltSemantics &semantics,
                     llvm::RoundingMode mode);

} // namespace qdq

#endif // QDQ_INTERPRETER_FLOATFORMAT_H
