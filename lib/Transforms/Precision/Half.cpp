//===- Half.cpp - What f16 can hold ---------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Precision/Half.h"

using namespace qdq;
using namespace qdq::transforms;

/// Allows for 128 roundings to f16 that all go up.
constexpr double kSafeHalf = kLargestHalf / (1 + 0x1p-4);
constexpr double kLeastNormalHalf = 0x1p-14;
/// A peak of 2^-4 is 2^10 above the least normal number.
constexpr int kRoomyPeak = -4;
/// Around a peak of 2^-10, the subnormals are as fine as 15-bit codes.
constexpr int kLeastPeak = -10;
/// The products of two scaled values, and their factors, must stay within f32.
constexpr int kMaxExponent = 48;

bool transforms::mayOverflowHalf(const RealRange &range) {
  return range.getMagnitude() > kSafeHalf;
}

std::optional<Exponents> transforms::findExponents(const RealRange &range) {
  double magnitude = range.getMagnitude();
  if (magnitude == 0)
    return Exponents{-kMaxExponent, kMaxExponent};
  if (std::isinf(magnitude) || range.peak.low == 0)
    return std::nullopt;
  int least =
      std::max(int(std::ceil(std::log2(magnitude / kSafeHalf))), -kMaxExponent);
  int peak = std::ilogb(range.peak.low);
  if (least > std::min(peak - kLeastPeak, kMaxExponent))
    return std::nullopt;
  return Exponents{least, std::min(peak - kRoomyPeak, kMaxExponent)};
}

bool transforms::isOrdinary(const RealRange &range) {
  return range.peak.high >= kLeastNormalHalf &&
         range.peak.high <= kLargestHalf / 2;
}
