//===- Lanes.h - Values across the lanes of a wave ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMULATOR_DECODE_LANES_H
#define QDQ_EMULATOR_DECODE_LANES_H

#include "llvm/ADT/bit.h"
#include "llvm/Support/MathExtras.h"

#include <cstdint>

/// For code that `vectorize` must compile into its own body.
#define QDQ_INLINE __attribute__((always_inline))

namespace qdq::emulator {

constexpr unsigned kMaxLanes = 64;

/// One bit for each lane.
using LaneMask = uint64_t;

/// A vector register.
struct alignas(32) Row {
  uint32_t lanes[kMaxLanes];

  uint32_t &operator[](size_t lane) { return lanes[lane]; }
  const uint32_t &operator[](size_t lane) const { return lanes[lane]; }
};

/// The lanes of a mask, as a range.
struct LanesOf {
  LaneMask mask;

  LanesOf begin() const { return *this; }
  LanesOf end() const { return {0}; }
  unsigned operator*() const { return llvm::countr_zero(mask); }
  void operator++() { mask &= mask - 1; }
  bool operator!=(LanesOf other) const { return mask != other.mask; }
};

inline LaneMask getLaneBit(unsigned lane) { return LaneMask(1) << lane; }

/// Calls `body` for each of 32 or 64 lanes, in a loop that needs no remainder
/// when vectorized. Lanes must not depend on each other.
template <typename Body>
QDQ_INLINE inline void forEachLane(unsigned numLanes, Body body) {
#ifdef __clang__
#pragma clang loop vectorize(assume_safety) interleave(disable) unroll(disable)
#endif
  for (size_t lane = 0, end = numLanes & ~31U; lane < end; ++lane)
    body(lane);
}

/// Sets each lane of `row` to its bit of `mask`.
QDQ_INLINE inline void expandMask(LaneMask mask, unsigned numLanes,
                                  uint32_t *row) {
  for (; numLanes != 0; numLanes -= 32, mask >>= 32, row += 32)
    forEachLane(32, [=](uint32_t lane) {
      row[lane] = static_cast<uint32_t>(mask) >> lane & 1;
    });
}

/// Copies the `lanes` of `from`.
QDQ_INLINE inline void copyLanes(const uint32_t *from, LaneMask lanes,
                                 unsigned numLanes, uint32_t *to) {
  for (; numLanes != 0; numLanes -= 32, lanes >>= 32, from += 32, to += 32) {
    auto half = static_cast<uint32_t>(lanes);
    if (half == ~0U) {
      __builtin_memmove(to, from, 32 * sizeof(uint32_t));
      continue;
    }
    forEachLane(32, [=](uint32_t lane) {
      uint32_t keep = (half >> lane & 1) - 1;
      to[lane] = (to[lane] & keep) | (from[lane] & ~keep);
    });
  }
}

#ifdef __x86_64__
template <typename Body>
__attribute__((target("avx2,fma,bmi"))) void runWithAVX2(Body body) {
  body();
}
#endif

/// Runs `body`, a QDQ_INLINE lambda, with AVX2 if the host has it. Baseline
/// x86-64 lacks vector shifts, rounding and fused multiply-add. The results are
/// the same either way.
template <typename Body>
QDQ_INLINE inline void vectorize(Body body) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return runWithAVX2(body);
#endif
  body();
}

} // namespace qdq::emulator

#endif // QDQ_EMULATOR_DECODE_LANES_H
