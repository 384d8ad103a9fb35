//===- Conversions.cpp - Vector conversions -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Reading a narrow type widens it and writing one rounds it, so many
// conversions are a copy between two types.

#include "emulator/Instructions/Vector/Operations.h"

using namespace llvm;

namespace qdq::emulator {

using Shape = Operation::Shape;

/// Rounds toward zero and saturates. NaN gives zero.
template <typename Integer, typename Float>
QDQ_INLINE static inline Integer truncate(Float value) {
  using Limits = std::numeric_limits<Integer>;
  // The maximum may round up as a float, but is then out of range itself.
  bool isHigh = value >= static_cast<Float>(Limits::max());
  bool isLow = value <= static_cast<Float>(Limits::min());
  auto inRange =
      static_cast<Integer>(isHigh || isLow || std::isnan(value) ? 0 : value);
  return isHigh ? Limits::max() : isLow ? Limits::min() : inRange;
}

template <typename Integer, typename Float>
static Lifted toInteger() {
  return [](Float a) -> uint32_t { return truncate<Integer>(a); };
}

template <typename To, typename From>
static Lifted convert() {
  return [](From a) { return static_cast<To>(a); };
}

template <typename Integer>
static Lifted narrow() {
  return [](int32_t a) -> int32_t { return saturate<Integer>(a); };
}

/// Maps [0, 1] or [-1, 1] onto the integers.
template <typename Integer>
static Lifted normalize() {
  return [](float a) -> int32_t {
    constexpr double scale = std::numeric_limits<Integer>::max();
    return truncate<Integer>(std::nearbyint(std::max(a * scale, -scale)));
  };
}

static void addSingleConversions(OperationTable &table) {
  auto add = [&](StringRef to, StringRef from, Lifted lifted) {
    table.add(("cvt_" + to + "_" + from).str(),
              {*parseType(to), *parseType(from)}, lifted);
  };
  Lifted copy = convert<uint32_t, uint32_t>();
  for (StringRef from : {"f16", "bf16", "fp8", "bf8"})
    add("f32", from, copy);
  add("f16", "f32", copy);
  add("i32", "i16", copy);
  add("u32", "u16", copy);
  add("f32", "f64", convert<float, double>());
  add("f64", "f32", convert<double, float>());

  add("f16", "i16", convert<float, int32_t>());
  add("f16", "u16", convert<float, int32_t>());
  add("f32", "i32", convert<float, int32_t>());
  add("f32", "u32", convert<float, uint32_t>());
  add("f64", "i32", convert<double, int32_t>());
  add("f64", "u32", convert<double, uint32_t>());
  add("i16", "f16", toInteger<int16_t, float>());
  add("u16", "f16", toInteger<uint16_t, float>());
  add("i32", "f32", toInteger<int32_t, float>());
  add("u32", "f32", toInteger<uint32_t, float>());
  add("i32", "f64", toInteger<int32_t, double>());
  add("u32", "f64", toInteger<uint32_t, double>());

  table.add("cvt_flr_i32_f32 cvt_floor_i32_f32", {Type::I32, Type::F32},
            [](float a) { return truncate<int32_t>(std::floor(a)); });
  table.add("cvt_rpi_i32_f32 cvt_nearest_i32_f32", {Type::I32, Type::F32},
            [](float a) { return truncate<int32_t>(std::floor(a + 0.5F)); });
  table.add("cvt_norm_i16_f16", {Type::I16, Type::F16}, normalize<int16_t>());
  table.add("cvt_norm_u16_f16", {Type::U16, Type::F16}, normalize<uint16_t>());
  table.add("cvt_off_f32_i4", {Type::F32, Type::U32},
            [](uint32_t a) { return SignExtend32<4>(a) * 0x1p-4F; });
  table.add("cvt_hi_f32_f16", {Type::F32, Type::U32},
            [](uint32_t a) { return decodeF16(a >> 16); });
  for (uint32_t byte = 0; byte < 4; ++byte)
    table
        .add("cvt_f32_ubyte" + std::to_string(byte), {Type::F32, Type::U32},
             [](uint32_t a, uint32_t shift) -> float {
               return static_cast<int32_t>(a >> shift & 0xff);
             })
        .immediate = 8 * byte;
}

static void addPairConversions(OperationTable &table) {
  auto pack = [&](StringRef names, Type to, Type from, Lifted lifted) {
    table.add(names, {to, from}, lifted).setShape(Shape::Pack);
  };
  Lifted copy = convert<uint32_t, uint32_t>();
  pack("pack_b32_f16", Type::U16, Type::U16, copy);
  pack("cvt_pk_f16_f32", Type::F16, Type::F32, copy);
  pack("cvt_pk_bf16_f32", Type::BF16, Type::F32, copy);
  pack("cvt_pk_fp8_f32", Type::FP8, Type::F32, copy);
  pack("cvt_pk_bf8_f32", Type::BF8, Type::F32, copy);
  pack("cvt_pkrtz_f16_f32 cvt_pk_rtz_f16_f32", Type::F16, Type::F32,
       [](float a) {
         uint32_t nearest = encodeF16(a);
         return decodeF16(nearest -
                          (std::abs(decodeF16(nearest)) > std::abs(a)));
       });
  pack("cvt_pk_i16_i32", Type::I16, Type::I32, narrow<int16_t>());
  pack("cvt_pk_u16_u32", Type::U16, Type::U32,
       [](uint32_t a) { return std::min(a, 0xffffU); });
  pack("cvt_pk_i16_f32", Type::I16, Type::F32, toInteger<int16_t, float>());
  pack("cvt_pk_u16_f32", Type::U16, Type::F32, toInteger<uint16_t, float>());
  pack("cvt_pknorm_i16_f32 cvt_pk_norm_i16_f32", Type::I16, Type::F32,
       normalize<int16_t>());
  pack("cvt_pknorm_u16_f32 cvt_pk_norm_u16_f32", Type::U16, Type::F32,
       normalize<uint16_t>());
  pack("cvt_pknorm_i16_f16 cvt_pk_norm_i16_f16", Type::I16, Type::F16,
       normalize<int16_t>());
  pack("cvt_pknorm_u16_f16 cvt_pk_norm_u16_f16", Type::U16, Type::F16,
       normalize<uint16_t>());
  pack("ashr_pk_i8_i32", Type::I8, Type::I32, [](int32_t a, uint32_t b) {
    return static_cast<int32_t>(saturate<int8_t>(a >> b % 32));
  });
  pack("ashr_pk_u8_i32", Type::U8, Type::I32,
       [](int32_t a, uint32_t b) { return saturate<uint8_t>(a >> b % 32); });

  table.add("cvt_pk_f32_fp8", {Type::F32, Type::FP8}, copy)
      .setShape(Shape::Unpack);
  table.add("cvt_pk_f32_bf8", {Type::F32, Type::BF8}, copy)
      .setShape(Shape::Unpack);

  table.add("sat_pk_u8_i16", {Type::U16, Type::U32}, [](int32_t a) {
    return saturate<uint8_t>(static_cast<int16_t>(a)) |
           saturate<uint8_t>(a >> 16) << 8;
  });
  table.add("cvt_pk_u8_f32", {Type::U32, Type::F32, Type::U32},
            [](float a, uint32_t byte, uint32_t old) {
              uint32_t value = truncate<uint8_t>(std::nearbyint(a));
              return (old & ~(0xffU << byte % 4 * 8)) | value << byte % 4 * 8;
            });
}

/// CDNA4's conversions for block-scaled formats use only the scale's exponent.
static void addScaledConversions(OperationTable &table) {
  Lifted multiply = [](float a, uint32_t scale) {
    int32_t exponent = scale >> 23 & 0xff;
    return exponent == 0xff ? NAN : scaleByPowerOfTwo(a, exponent - 127);
  };
  Lifted divide = [](float a, uint32_t scale) {
    int32_t exponent = scale >> 23 & 0xff;
    return exponent == 0xff ? NAN : scaleByPowerOfTwo(a, 127 - exponent);
  };
  for (StringRef tiny : {"fp8", "bf8", "fp4"}) {
    for (StringRef wide : {"f32", "f16", "bf16"}) {
      auto add = [&](StringRef stem, StringRef to, StringRef from,
                     Lifted lifted, Shape shape) {
        table
            .add((stem + to + "_" + from).str(),
                 {*parseType(to), *parseType(from), Type::U32}, lifted)
            .setShape(shape);
      };
      add("cvt_scalef32_", wide, tiny, multiply, Shape::Plain);
      add("cvt_scalef32_pk_", wide, tiny, multiply, Shape::Unpack);
      add("cvt_scalef32_pk_", tiny, wide, divide, Shape::Pack);
    }
  }
}

void addConversions(OperationTable &table) {
  addSingleConversions(table);
  addPairConversions(table);
  addScaledConversions(table);
}

} // namespace qdq::emulator
