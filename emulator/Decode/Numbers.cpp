//===- Numbers.cpp - The types of operands --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "emulator/Decode/Numbers.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/StringSwitch.h"

#include <array>

using namespace llvm;

namespace qdq::emulator {

std::optional<Type> parseType(StringRef name) {
  return StringSwitch<std::optional<Type>>(name)
      .Cases({"u4", "b4", "iu4"}, Type::U4)
      .Cases({"u8", "b8", "iu8"}, Type::U8)
      .Cases({"u16", "b16"}, Type::U16)
      .Cases({"u32", "b32"}, Type::U32)
      .Cases({"u64", "b64"}, Type::U64)
      .Case("i8", Type::I8)
      .Case("i16", Type::I16)
      .Case("i32", Type::I32)
      .Case("i64", Type::I64)
      .Case("fp4", Type::FP4)
      .Case("fp8", Type::FP8)
      .Case("bf8", Type::BF8)
      .Case("f16", Type::F16)
      .Case("bf16", Type::BF16)
      .Case("f32", Type::F32)
      .Case("f64", Type::F64)
      .Default(std::nullopt);
}

Type getNativeType(Type type, Generation generation) {
  if (generation != Generation::CDNA3)
    return type;
  return type == Type::FP8   ? Type::FP8UZ
         : type == Type::BF8 ? Type::BF8UZ
                             : type;
}

static unsigned getTinyIndex(Type type) {
  assert(isTinyFloat(type) && "expected a float of at most 8 bits");
  return static_cast<unsigned>(type) - static_cast<unsigned>(Type::FP4);
}

/// In the order of `Type`.
static constexpr APFloat::Semantics kTinySemantics[] = {
    APFloat::S_Float4E2M1FN,  APFloat::S_Float6E2M3FN,
    APFloat::S_Float6E3M2FN,  APFloat::S_Float8E4M3FN,
    APFloat::S_Float8E5M2,    APFloat::S_Float8E4M3FNUZ,
    APFloat::S_Float8E5M2FNUZ};

const float *getTinyFloatValues(Type type) {
  static const auto tables = [] {
    std::array<std::array<float, 256>, std::size(kTinySemantics)> tables;
    for (size_t i = 0; i < tables.size(); ++i) {
      const fltSemantics &semantics =
          APFloat::EnumToSemantics(kTinySemantics[i]);
      unsigned width = APFloat::getSizeInBits(semantics);
      for (unsigned code = 0; code < 256; ++code)
        tables[i][code] =
            APFloat(semantics, APInt(8, code).trunc(width)).convertToFloat();
    }
    return tables;
  }();
  return tables[getTinyIndex(type)].data();
}

uint32_t encodeTinyFloat(float value, Type type, bool saturate) {
  const fltSemantics &semantics =
      APFloat::EnumToSemantics(kTinySemantics[getTinyIndex(type)]);
  bool isFiniteOnly = !APFloat::semanticsHasNaN(semantics);
  APFloat result = APFloat::getLargest(semantics, std::signbit(value));
  bool fits = std::abs(value) <= std::abs(result.convertToFloat());
  if (fits || !(isFiniteOnly || (saturate && std::isfinite(value)))) {
    bool losesInfo;
    result = APFloat(value);
    result.convert(semantics, APFloat::rmNearestTiesToEven, &losesInfo);
  }
  return result.bitcastToAPInt().getZExtValue();
}

} // namespace qdq::emulator
