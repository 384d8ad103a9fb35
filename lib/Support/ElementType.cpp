//===- ElementType.cpp - Number formats -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Support/ElementType.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/APSInt.h"
#include "llvm/ADT/bit.h"

#include <cmath>

using namespace qdq;
using llvm::APFloat;

namespace {
struct Format {
  llvm::StringLiteral name;
  unsigned bitWidth;
  std::optional<APFloat::Semantics> semantics;
};
} // namespace

/// In the order of the enumeration.
static constexpr Format kFormats[kNumElementTypes] = {
    {"bool", 8},
    {"i2", 2},
    {"u2", 2},
    {"i4", 4},
    {"u4", 4},
    {"i8", 8},
    {"u8", 8},
    {"i16", 16},
    {"u16", 16},
    {"i32", 32},
    {"u32", 32},
    {"i64", 64},
    {"u64", 64},
    {"f4E2M1FN", 4, APFloat::S_Float4E2M1FN},
    {"f8E4M3FN", 8, APFloat::S_Float8E4M3FN},
    {"f8E4M3FNUZ", 8, APFloat::S_Float8E4M3FNUZ},
    {"f8E5M2", 8, APFloat::S_Float8E5M2},
    {"f8E5M2FNUZ", 8, APFloat::S_Float8E5M2FNUZ},
    {"f8E8M0FNU", 8, APFloat::S_Float8E8M0FNU},
    {"f16", 16, APFloat::S_IEEEhalf},
    {"bf16", 16, APFloat::S_BFloat},
    {"f32", 32, APFloat::S_IEEEsingle},
    {"f64", 64, APFloat::S_IEEEdouble},
};

static const Format &getFormat(ElementType type) {
  return kFormats[unsigned(type)];
}

unsigned qdq::getBitWidth(ElementType type) { return getFormat(type).bitWidth; }

bool qdq::isFloat(ElementType type) {
  return getFormat(type).semantics.has_value();
}

bool qdq::isSignedInteger(ElementType type) {
  return getName(type).front() == 'i';
}

const llvm::fltSemantics &qdq::getFloatSemantics(ElementType type) {
  assert(isFloat(type) && "an integer has no float semantics");
  return APFloat::EnumToSemantics(*getFormat(type).semantics);
}

llvm::StringRef qdq::getName(ElementType type) { return getFormat(type).name; }

std::optional<ElementType> qdq::parseElementType(llvm::StringRef name) {
  for (unsigned index = 0; index < kNumElementTypes; ++index)
    if (kFormats[index].name == name)
      return ElementType(index);
  return std::nullopt;
}

double qdq::decodeElement(ElementType type, uint64_t bits) {
  if (type == ElementType::F32)
    return llvm::bit_cast<float>(uint32_t(bits));
  unsigned width = getBitWidth(type);
  if (isFloat(type)) {
    APFloat value(getFloatSemantics(type), llvm::APInt(width, bits));
    // APFloat widens f8E8M0FNU's NaN, which has no payload, to infinity.
    if (type == ElementType::F8E8M0FNU && value.isNaN())
      return std::numeric_limits<double>::quiet_NaN();
    return value.convertToDouble();
  }
  if (isSignedInteger(type))
    return double(llvm::SignExtend64(bits, width));
  return double(bits);
}

uint64_t qdq::encodeElement(ElementType type, double value) {
  if (type == ElementType::F32)
    return llvm::bit_cast<uint32_t>(float(value));
  if (type == ElementType::Bool)
    return value != 0;

  bool ignored;
  if (!isFloat(type)) {
    llvm::APSInt integer(getBitWidth(type), !isSignedInteger(type));
    APFloat(value).convertToInteger(integer, APFloat::rmNearestTiesToEven,
                                    &ignored);
    return integer.getZExtValue();
  }

  // APFloat aborts when it has to make a value that the format lacks.
  const llvm::fltSemantics &semantics = getFloatSemantics(type);
  if (!APFloat::semanticsHasSignedRepr(semantics) && std::signbit(value))
    return APFloat::getNaN(semantics).bitcastToAPInt().getZExtValue();
  if (!APFloat::semanticsHasNaN(semantics) && !std::isfinite(value))
    return APFloat::getLargest(semantics, value < 0)
        .bitcastToAPInt()
        .getZExtValue();

  APFloat real(value);
  real.convert(semantics, APFloat::rmNearestTiesToEven, &ignored);
  return real.bitcastToAPInt().getZExtValue();
}
