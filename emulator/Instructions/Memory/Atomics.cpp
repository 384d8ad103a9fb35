//===- Atomics.cpp - What atomic instructions compute ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "emulator/Instructions/Memory/Atomics.h"

#include "llvm/ADT/StringSwitch.h"

using namespace llvm;

namespace qdq::emulator {

using Kind = Atomic::Kind;

std::optional<Atomic> Atomic::parse(StringRef name) {
  // CDNA's global atomics have no type suffix unless they are on floats.
  std::optional<Type> type = parseType(name.rsplit('_').second);
  if (type) {
    name = name.rsplit('_').first;
  } else if (name.consume_front("f")) {
    // As in RDNA2's `global_atomic_fmin_x2`.
    type = name.consume_back("_x2") ? Type::F64 : Type::F32;
  } else {
    bool isSigned = name.starts_with("smin") || name.starts_with("smax");
    type = name.consume_back("_x2") ? (isSigned ? Type::I64 : Type::U64)
                                    : (isSigned ? Type::I32 : Type::U32);
  }
  name.consume_back("_rtn");
  name.consume_back("_num");
  auto kind = StringSwitch<std::optional<Kind>>(name)
                  .Cases({"add", "pk_add"}, Kind::Add)
                  .Case("sub", Kind::Subtract)
                  .Case("rsub", Kind::ReverseSubtract)
                  .Cases({"csub", "sub_clamp"}, Kind::ClampedSubtract)
                  .Case("cond_sub", Kind::ConditionalSubtract)
                  .Case("inc", Kind::Increment)
                  .Case("dec", Kind::Decrement)
                  .Cases({"min", "smin", "umin"}, Kind::Min)
                  .Cases({"max", "smax", "umax"}, Kind::Max)
                  .Case("and", Kind::And)
                  .Case("or", Kind::Or)
                  .Case("xor", Kind::Xor)
                  .Case("mskor", Kind::MaskOr)
                  .Cases({"swap", "wrxchg", "storexchg"}, Kind::Swap)
                  .Cases({"cmpswap", "cmpst", "cmpstore"}, Kind::CompareSwap)
                  .Default(std::nullopt);
  if (!kind)
    return std::nullopt;
  return Atomic{*kind, *type};
}

template <typename Float, typename Bits>
static Bits applyToFloat(Kind kind, Bits oldBits, Bits dataBits, Bits second) {
  auto old = bit_cast<Float>(oldBits), data = bit_cast<Float>(dataBits);
  if (kind == Kind::Add)
    return bit_cast<Bits>(old + data);
  if (kind == Kind::CompareSwap)
    return old == bit_cast<Float>(second) ? dataBits : oldBits;
  bool isLess = data < old || (data == old && std::signbit(data));
  bool replaces =
      std::isnan(old) || (!std::isnan(data) && isLess == (kind == Kind::Min));
  return replaces ? dataBits : oldBits;
}

static uint32_t addPair(Type type, uint32_t a, uint32_t b) {
  auto add = [&](uint32_t x, uint32_t y) {
    return type == Type::F16 ? encodeF16(decodeF16(x) + decodeF16(y))
                             : encodeBF16(asFloat(x << 16) + asFloat(y << 16));
  };
  return add(a, b) | add(a >> 16, b >> 16) << 16;
}

uint64_t Atomic::apply(uint64_t old, uint64_t data, uint64_t second) const {
  if (type == Type::F64)
    return applyToFloat<double, uint64_t>(kind, old, data, second);
  if (type == Type::F32)
    return applyToFloat<float, uint32_t>(kind, old, data, second);
  if (isFloat(type))
    return addPair(type, old, data);

  bool isLess = isSignedInteger(type) ? SignExtend64(data, getWidth(type)) <
                                            SignExtend64(old, getWidth(type))
                                      : data < old;
  switch (kind) {
  case Kind::Add:
    return old + data;
  case Kind::Subtract:
    return old - data;
  case Kind::ReverseSubtract:
    return data - old;
  case Kind::ClampedSubtract:
    return old < data ? 0 : old - data;
  case Kind::ConditionalSubtract:
    return old < data ? old : old - data;
  case Kind::Increment:
    return old >= data ? 0 : old + 1;
  case Kind::Decrement:
    return old == 0 || old > data ? data : old - 1;
  case Kind::Min:
    return isLess ? data : old;
  case Kind::Max:
    return isLess ? old : data;
  case Kind::And:
    return old & data;
  case Kind::Or:
    return old | data;
  case Kind::Xor:
    return old ^ data;
  case Kind::MaskOr:
    return (old & ~data) | second;
  case Kind::Swap:
    return data;
  case Kind::CompareSwap:
    return old == second ? data : old;
  }
  llvm_unreachable("unknown atomic");
}

} // namespace qdq::emulator
