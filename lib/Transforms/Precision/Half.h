//===- Half.h - What f16 can hold -----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TRANSFORMS_PRECISION_HALF_H
#define QDQ_TRANSFORMS_PRECISION_HALF_H

#include "Transforms/Precision/RealRange.h"

namespace qdq::transforms {

constexpr double kLargestHalf = 65504;

/// Whether a value may overflow in f16. A range holds over the reals, so this
/// leaves a margin for the roundings on the way.
bool mayOverflowHalf(const RealRange &range);

/// The exponents `e` for which f16 holds the values times 2^-e.
struct Exponents {
  /// Below this they may overflow.
  int least;
  /// Up to this, they keep f16's 11 bits down to a thousandth of their peak.
  int roomy;

  bool contains(int exponent) const {
    return exponent == least || (least <= exponent && exponent <= roomy);
  }
};

/// Gives nothing if each exponent that rules out an overflow would take the
/// values that are expected too near to an underflow.
///
/// For a 16-bit quantizer with values up to 3.2e5, they are 3 to 22.
std::optional<Exponents> findExponents(const RealRange &range);

/// Whether the estimates lie within f16's normal numbers. This proves nothing.
bool isOrdinary(const RealRange &range);

} // namespace qdq::transforms

#endif // QDQ_TRANSFORMS_PRECISION_HALF_H
