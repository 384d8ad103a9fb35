//===- Numbers.h - The types of operands ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMULATOR_DECODE_NUMBERS_H
#define QDQ_EMULATOR_DECODE_NUMBERS_H

#include "emulator/Decode/Lanes.h"
#include "emulator/Decode/Processor.h"

#include <cmath>

namespace qdq::emulator {

/// How an instruction reads or writes an operand. Raw bits are unsigned.
enum class Type : uint8_t {
  U4,
  I4,
  U8,
  I8,
  U16,
  I16,
  U32,
  I32,
  U64,
  I64,
  /// One bit for each lane, in scalar registers.
  Mask,
  /// The lane's index: an implicit source, which is no operand in the text.
  LaneIndex,
  FP4,
  FP6,
  BF6,
  /// FP8 and BF8 are OCP's formats; CDNA3 has the FNUZ ones instead.
  FP8,
  BF8,
  FP8UZ,
  BF8UZ,
  F16,
  BF16,
  F32,
  F64,
};

constexpr unsigned getWidth(Type type) {
  constexpr uint8_t widths[] = {4, 4, 8, 8, 16, 16, 32, 32, 64, 64, 32, 32,
                                4, 6, 6, 8, 8,  8,  8,  16, 16, 32, 64};
  return widths[static_cast<unsigned>(type)];
}
constexpr bool isFloat(Type type) { return type >= Type::FP4; }
constexpr bool isTinyFloat(Type type) {
  return isFloat(type) && type < Type::F16;
}
constexpr bool isSignedInteger(Type type) {
  return type == Type::I4 || type == Type::I8 || type == Type::I16 ||
         type == Type::I32 || type == Type::I64;
}

/// The type that a part of a mnemonic names, such as `b32`, `bf16` or `fp8`.
std::optional<Type> parseType(llvm::StringRef name);

/// The format that `generation` means by `type`.
Type getNativeType(Type type, Generation generation);

/// The value of each code of a float of at most 8 bits.
const float *getTinyFloatValues(Type type);

/// Rounds to nearest even. With `saturate`, finite values stay finite.
uint32_t encodeTinyFloat(float value, Type type, bool saturate);

QDQ_INLINE inline float asFloat(uint32_t bits) {
  return llvm::bit_cast<float>(bits);
}
QDQ_INLINE inline uint32_t asBits(float value) {
  return llvm::bit_cast<uint32_t>(value);
}

// The conversions below avoid APFloat and branches, so that they vectorize.

QDQ_INLINE inline float decodeF16(uint32_t bits) {
  uint32_t magnitude = bits & 0x7fff;
  uint32_t normal = (magnitude << 13) + ((127 - 15) << 23);
  uint32_t special = magnitude << 13 | 0x7f800000;
  uint32_t tiny = asBits(static_cast<int32_t>(magnitude) * 0x1p-24F);
  uint32_t result = magnitude < 0x400    ? tiny
                    : magnitude < 0x7c00 ? normal
                                         : special;
  return asFloat(result | (bits & 0x8000) << 16);
}

QDQ_INLINE inline uint32_t encodeF16(float value) {
  uint32_t magnitude = asBits(value) & 0x7fffffff;
  uint32_t normal =
      (magnitude - ((127 - 15) << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
  // Floats in [0.5, 1) are 2^-24 apart, as subnormal halves are, so adding 0.5
  // does the rounding.
  uint32_t tiny = asBits(asFloat(magnitude) + 0.5F) - asBits(0.5F);
  uint32_t nan = 0x7e00 | (magnitude >> 13 & 0x3ff);
  uint32_t result = magnitude < asBits(0x1p-14F)  ? tiny
                    : magnitude < asBits(0x1p16F) ? normal
                    : magnitude <= 0x7f800000     ? 0x7c00
                                                  : nan;
  return result | (asBits(value) >> 16 & 0x8000);
}

QDQ_INLINE inline uint32_t encodeBF16(float value) {
  uint32_t bits = asBits(value);
  return std::isnan(value) ? bits >> 16 | 0x40
                           : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

QDQ_INLINE inline float flushDenormal(float value) {
  uint32_t bits = asBits(value);
  return asFloat(bits & 0x7f800000 ? bits : bits & 0x80000000);
}

/// Converts the `type` values in the low bits of each lane to f32, in place.
QDQ_INLINE inline void decodeFloats(Type type, unsigned numLanes,
                                    uint32_t *row) {
  if (type == Type::F16) {
    forEachLane(numLanes,
                [=](size_t i) { row[i] = asBits(decodeF16(row[i])); });
  } else if (type == Type::BF16) {
    forEachLane(numLanes, [=](size_t i) { row[i] <<= 16; });
  } else if (isTinyFloat(type)) {
    const float *values = getTinyFloatValues(type);
    forEachLane(numLanes,
                [=](size_t i) { row[i] = asBits(values[row[i] & 0xff]); });
  }
}

} // namespace qdq::emulator

#endif // QDQ_EMULATOR_DECODE_NUMBERS_H
