//===- IntegerOperations.cpp - Vector integer and bit operations ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "emulator/Instructions/Vector/Operations.h"

using namespace llvm;

namespace qdq::emulator {

using U = uint32_t;
using I = int32_t;
constexpr Type kU16 = Type::U16, kI16 = Type::I16, kU32 = Type::U32,
               kI32 = Type::I32, kU64 = Type::U64, kI64 = Type::I64;

static U toU24(U value) { return value & 0xffffff; }
static I toI24(U value) { return SignExtend32<24>(value); }

static void addArithmetic(OperationTable &table) {
  Lifted add = [](U a, U b) { return a + b; };
  Lifted subtract = [](U a, U b) { return a - b; };
  Lifted reverse = [](U a, U b) { return b - a; };
  Lifted multiply = [](U a, U b) { return a * b; };
  Lifted multiplyAdd = [](U a, U b, U c) { return a * b + c; };
  Lifted addOrMax = [](U a, U b) { return a + b < a ? ~0U : a + b; };
  Lifted subtractOrZero = [](U a, U b) { return a < b ? 0 : a - b; };
  Lifted reverseOrZero = [](U a, U b) { return b < a ? 0 : b - a; };

  table.add("add_u32", {kU32}, add).setSaturating(addOrMax);
  table.add("sub_u32", {kU32}, subtract).setSaturating(subtractOrZero);
  table.add("subrev_u32", {kU32}, reverse).setSaturating(reverseOrZero);
  table.add("add_i32", {kI32}, add).setSaturating([](I a, I b) {
    return saturate<I>(int64_t(a) + b);
  });
  table.add("sub_i32", {kI32}, subtract).setSaturating([](I a, I b) {
    return saturate<I>(int64_t(a) - b);
  });
  table.add("add_u16", {kU16}, add).setSaturating([](U a, U b) {
    return std::min(a + b, 0xffffU);
  });
  table.add("sub_u16", {kU16}, subtract).setSaturating(subtractOrZero);
  table.add("subrev_u16", {kU16}, reverse).setSaturating(reverseOrZero);
  table.add("add_i16", {kI16}, add).setSaturating([](I a, I b) -> I {
    return saturate<int16_t>(a + b);
  });
  table.add("sub_i16", {kI16}, subtract).setSaturating([](I a, I b) -> I {
    return saturate<int16_t>(a - b);
  });

  table.add("add_co_u32", {kU32}, add)
      .setSaturating(addOrMax)
      .setFlag([](U a, U b) { return a + b < a; });
  table.add("sub_co_u32", {kU32}, subtract)
      .setSaturating(subtractOrZero)
      .setFlag([](U a, U b) { return a < b; });
  table.add("subrev_co_u32", {kU32}, reverse)
      .setSaturating(reverseOrZero)
      .setFlag([](U a, U b) { return b < a; });
  const Type withCarry[] = {kU32, kU32, kU32, Type::Mask};
  table
      .add("addc_co_u32 add_co_ci_u32", withCarry,
           [](U a, U b, U c) { return a + b + c; })
      .setFlag([](U a, U b, U c) { return c ? a + b + 1 <= a : a + b < a; });
  table
      .add("subb_co_u32 sub_co_ci_u32", withCarry,
           [](U a, U b, U c) { return a - b - c; })
      .setFlag([](U a, U b, U c) { return c ? a <= b : a < b; });
  table
      .add("subbrev_co_u32 subrev_co_ci_u32", withCarry,
           [](U a, U b, U c) { return b - a - c; })
      .setFlag([](U a, U b, U c) { return c ? b <= a : b < a; });

  table.add("mul_lo_u16", {kU16}, multiply);
  table.add("mul_lo_u32", {kU32}, multiply);
  table.add("mul_hi_u32", {kU32},
            [](U a, U b) -> U { return uint64_t(a) * b >> 32; });
  table.add("mul_hi_i32", {kI32},
            [](I a, I b) -> I { return int64_t(a) * b >> 32; });
  table.add("mul_u32_u24", {kU32},
            [](U a, U b) { return toU24(a) * toU24(b); });
  table.add("mul_i32_i24", {kI32},
            [](U a, U b) { return U(toI24(a)) * toI24(b); });
  table.add("mul_hi_u32_u24", {kU32},
            [](U a, U b) -> U { return uint64_t(toU24(a)) * toU24(b) >> 32; });
  table.add("mul_hi_i32_i24", {kI32},
            [](U a, U b) -> I { return int64_t(toI24(a)) * toI24(b) >> 32; });

  table.add("mad_u16 mad_legacy_u16", {kU16}, multiplyAdd)
      .setSaturating(
          [](U a, U b, U c) { return std::min(a * b + c, 0xffffU); });
  table.add("mad_i16 mad_legacy_i16", {kI16}, multiplyAdd)
      .setSaturating(
          [](I a, I b, I c) -> I { return saturate<int16_t>(a * b + c); });
  Lifted saturatingU24 = [](U a, U b, U c) {
    return saturate<U>(int64_t(toU24(a)) * toU24(b) + c);
  };
  Lifted saturatingI24 = [](U a, U b, I c) {
    return saturate<I>(int64_t(toI24(a)) * toI24(b) + c);
  };
  table.add("mad_u32_u16", {kU32, kU16, kU16, kU32}, multiplyAdd)
      .setSaturating(saturatingU24);
  table.add("mad_i32_i16", {kI32, kI16, kI16, kI32}, multiplyAdd)
      .setSaturating(saturatingI24);
  table
      .add("mad_u32_u24", {kU32},
           [](U a, U b, U c) { return toU24(a) * toU24(b) + c; })
      .setSaturating(saturatingU24);
  table
      .add("mad_i32_i24", {kI32},
           [](U a, U b, U c) { return U(toI24(a)) * toI24(b) + c; })
      .setSaturating(saturatingI24);
  // The flag is bit 64 of the 65-bit result.
  table
      .add("mad_u64_u32 mad_co_u64_u32", {kU64, kU32, kU32, kU64},
           [](U a, U b, uint64_t c) { return uint64_t(a) * b + c; })
      .setFlag([](U a, U b, uint64_t c) { return uint64_t(a) * b + c < c; });
  table
      .add("mad_i64_i32 mad_co_i64_i32", {kI64, kI32, kI32, kI64},
           [](I a, I b, uint64_t c) { return int64_t(a) * b + c; })
      .setFlag([](I a, I b, int64_t c) { return c < -(int64_t(a) * b); });

  table.add("add3_u32", {kU32}, [](U a, U b, U c) { return a + b + c; });
  table.add("xad_u32", {kU32}, [](U a, U b, U c) { return (a ^ b) + c; });
  table.add("lshl_add_u32", {kU32},
            [](U a, U b, U c) { return (a << b % 32) + c; });
  table.add("add_lshl_u32", {kU32},
            [](U a, U b, U c) { return (a + b) << c % 32; });
  table.add("lshl_add_u64", {kU64, kU64, kU32, kU64},
            [](uint64_t a, U b, uint64_t c) { return (a << b % 8) + c; });
}

template <typename T>
static void addOrderings(OperationTable &table, const std::string &suffix) {
  using std::max, std::min;
  Type type = *parseType(suffix);
  auto add = [&](const char *stem, Lifted lifted) {
    table.add(stem + suffix, {type}, lifted);
  };
  add("min_", [](T a, T b) { return min(a, b); });
  add("max_", [](T a, T b) { return max(a, b); });
  add("min3_", [](T a, T b, T c) { return min(min(a, b), c); });
  add("max3_", [](T a, T b, T c) { return max(max(a, b), c); });
  add("minmax_", [](T a, T b, T c) { return max(min(a, b), c); });
  add("maxmin_", [](T a, T b, T c) { return min(max(a, b), c); });
  add("med3_", [](T a, T b, T c) { return max(min(a, b), min(max(a, b), c)); });
}

static void addLogic(OperationTable &table) {
  auto addBothWidths = [&](const std::string &stem, Lifted lifted) {
    table.add(stem + "_b16", {kU16}, lifted);
    table.add(stem + "_b32", {kU32}, lifted);
  };
  addBothWidths("mov", [](U a) { return a; });
  addBothWidths("not", [](U a) { return ~a; });
  addBothWidths("and", [](U a, U b) { return a & b; });
  addBothWidths("or", [](U a, U b) { return a | b; });
  addBothWidths("xor", [](U a, U b) { return a ^ b; });
  table.add("mov_b64", {kU64}, [](uint64_t a) { return a; });
  table.add("xnor_b32", {kU32}, [](U a, U b) { return ~(a ^ b); });
  table.add("or3_b32", {kU32}, [](U a, U b, U c) { return a | b | c; });
  table.add("xor3_b32", {kU32}, [](U a, U b, U c) { return a ^ b ^ c; });
  table.add("and_or_b32", {kU32}, [](U a, U b, U c) { return (a & b) | c; });
  table.add("bfi_b32", {kU32},
            [](U a, U b, U c) { return (a & b) | (~a & c); });

  Lifted select = [](U a, U b, U mask) { return mask ? b : a; };
  table.add("cndmask_b16", {kU16, kU16, kU16, Type::Mask}, select);
  table.add("cndmask_b32", {kU32, kU32, kU32, Type::Mask}, select);

  Lifted lookUp = [](U a, U b, U c, U truthTable) {
    U result = 0;
    for (unsigned row = 0; row < 8; ++row)
      result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c) &
                -(truthTable >> row & 1);
    return result;
  };
  table.add("bitop3_b16", {kU16}, lookUp).immediate = 0;
  table.add("bitop3_b32", {kU32}, lookUp).immediate = 0;
}

static void addShifts(OperationTable &table) {
  table.add("lshlrev_b16", {kU16}, [](U a, U b) { return b << a % 16; });
  table.add("lshrrev_b16", {kU16}, [](U a, U b) { return b >> a % 16; });
  table.add("ashrrev_i16", {kI16}, [](U a, I b) { return b >> a % 16; });
  table.add("lshlrev_b32", {kU32}, [](U a, U b) { return b << a % 32; });
  table.add("lshrrev_b32", {kU32}, [](U a, U b) { return b >> a % 32; });
  table.add("ashrrev_i32", {kI32}, [](U a, I b) { return b >> a % 32; });
  table.add("lshlrev_b64", {kU64, kU32, kU64},
            [](U a, uint64_t b) { return b << a % 64; });
  table.add("lshrrev_b64", {kU64, kU32, kU64},
            [](U a, uint64_t b) { return b >> a % 64; });
  table.add("ashrrev_i64", {kI64, kU32, kI64},
            [](U a, int64_t b) { return b >> a % 64; });
  table.add("lshl_or_b32", {kU32},
            [](U a, U b, U c) { return a << b % 32 | c; });
  table.add("alignbit_b32", {kU32, kU32, kU32, kU16},
            [](U a, U b, U c) -> U { return Make_64(a, b) >> c % 32; });
  table.add("alignbyte_b32", {kU32, kU32, kU32, kU16},
            [](U a, U b, U c) -> U { return Make_64(a, b) >> c % 4 * 8; });
}

QDQ_INLINE static inline U permuteBytes(U high, U low, U selectors) {
  U result = 0;
  for (unsigned shift = 0; shift < 32; shift += 8) {
    U selector = selectors >> shift & 0xff;
    U byte = (selector & 4 ? high : low) >> selector % 4 * 8;
    U sign = -((selector & 2 ? high : low) >> (selector % 2 * 16 + 15) & 1);
    U chosen = selector < 8 ? byte : selector < 12 ? sign : -(selector > 12);
    result |= (chosen & 0xff) << shift;
  }
  return result;
}

static void addBitFields(OperationTable &table) {
  table.add("bfe_u32", {kU32},
            [](U a, U b, U c) { return a >> b % 32 & ((1U << c % 32) - 1); });
  table.add("bfe_i32", {kI32}, [](I a, U b, U c) {
    U unused = -c % 32;
    return unused == 0 ? 0 : I(U(a >> b % 32) << unused) >> unused;
  });
  table.add("bfm_b32", {kU32},
            [](U a, U b) { return ((1U << a % 32) - 1) << b % 32; });
  table.add("bfrev_b32", {kU32}, [](U a) { return reverseBits(a); });
  table.add("bcnt_u32_b32", {kU32}, [](U a, U b) { return popcount(a) + b; });
  table.add("ffbh_u32 clz_i32_u32", {kU32},
            [](U a) { return a == 0 ? -1 : countl_zero(a); });
  table.add("ffbl_b32 ctz_i32_b32", {kU32},
            [](U a) { return a == 0 ? -1 : countr_zero(a); });
  table.add("ffbh_i32 cls_i32", {kI32}, [](I a) {
    U bits = a < 0 ? ~a : a;
    return bits == 0 ? -1 : countl_zero(bits);
  });
  table.add("perm_b32", {kU32},
            [](U a, U b, U c) QDQ_INLINE { return permuteBytes(a, b, c); });

  const Type withLane[] = {kU32, kU32, kU32, Type::LaneIndex};
  table.add("mbcnt_lo_u32_b32", withLane, [](U a, U b, U lane) {
    return popcount(lane < 32 ? a & ((1U << lane) - 1) : a) + b;
  });
  table.add("mbcnt_hi_u32_b32", withLane, [](U a, U b, U lane) {
    return popcount(lane < 32 ? 0 : a & ((1U << lane % 32) - 1)) + b;
  });
}

template <unsigned Width>
static U sumDifferences(U a, U b, bool skipsZeros = false) {
  U sum = 0;
  for (unsigned shift = 0; shift < 32; shift += Width) {
    U x = a >> shift & maskTrailingOnes<U>(Width);
    U y = b >> shift & maskTrailingOnes<U>(Width);
    sum += skipsZeros && y == 0 ? 0 : AbsoluteDifference(x, y);
  }
  return sum;
}

static void addPixelOperations(OperationTable &table) {
  table.add("sad_u8", {kU32},
            [](U a, U b, U c) { return sumDifferences<8>(a, b) + c; });
  table.add("sad_hi_u8", {kU32},
            [](U a, U b, U c) { return (sumDifferences<8>(a, b) << 16) + c; });
  table.add("sad_u16", {kU32},
            [](U a, U b, U c) { return sumDifferences<16>(a, b) + c; });
  table.add("sad_u32", {kU32},
            [](U a, U b, U c) { return AbsoluteDifference(a, b) + c; });
  table.add("msad_u8", {kU32}, [](U a, U b, U c) {
    return sumDifferences<8>(a, b, /*skipsZeros=*/true) + c;
  });
  table.add("lerp_u8", {kU32}, [](U a, U b, U c) {
    return (a & b) + ((a ^ b) >> 1 & 0x7f7f7f7f) + ((a ^ b) & c & 0x01010101);
  });
}

/// Bits 0 and 1 of `signs` say whether `a` and `b` are signed.
template <unsigned Width>
QDQ_INLINE static inline I dot(U a, U b, U signs) {
  auto getElement = [](U packed, unsigned shift, U isSigned) -> I {
    U bias = isSigned << (Width - 1);
    return ((packed >> shift & ((1U << Width) - 1)) ^ bias) - bias;
  };
  I sum = 0;
  for (unsigned shift = 0; shift < 32; shift += Width)
    sum +=
        getElement(a, shift, signs & 1) * getElement(b, shift, signs >> 1 & 1);
  return sum;
}

template <unsigned Width>
static void addDotProducts(OperationTable &table) {
  Lifted wrapping = [](U a, U b, U c, U signs)
                        QDQ_INLINE { return dot<Width>(a, b, signs) + c; };
  Lifted saturating = [](U a, U b, I c, U signs) {
    return saturate<I>(int64_t(dot<Width>(a, b, signs)) + c);
  };
  std::string stem = "dot" + std::to_string(32 / Width);
  std::string width = std::to_string(Width);
  table
      .add(stem + "_i32_i" + width + " " + stem + "c_i32_i" + width, {kU32},
           wrapping)
      .setSaturating(saturating)
      .immediate = 3;
  table.add(stem + "_i32_iu" + width, {kU32}, wrapping)
      .setSaturating(saturating)
      .immediate = 0;
  table.add(stem + "_u32_u" + width, {kU32}, wrapping)
      .setSaturating([](U a, U b, U c, U) {
        return saturate<U>(int64_t(dot<Width>(a, b, 0)) + c);
      })
      .immediate = 0;
}

static void addPairProducts(OperationTable &table) {
  Lifted wrapping = [](U a0, U a1, U b0, U b1, U c) {
    return a0 * b0 + a1 * b1 + c;
  };
  table
      .add("dot2_i32_i16 dot2c_i32_i16", {kI32, kI16, kI16, kI16, kI16, kI32},
           wrapping)
      .setShape(Operation::Shape::Dot)
      .setSaturating([](I a0, I a1, I b0, I b1, I c) {
        return saturate<I>(int64_t(a0) * b0 + int64_t(a1) * b1 + c);
      });
  table.add("dot2_u32_u16", {kU32, kU16, kU16, kU16, kU16, kU32}, wrapping)
      .setShape(Operation::Shape::Dot)
      .setSaturating([](U a0, U a1, U b0, U b1, U c) {
        return saturate<U>(int64_t(a0) * b0 + int64_t(a1) * b1 + c);
      });
}

void addIntegerOperations(OperationTable &table) {
  addArithmetic(table);
  addOrderings<I>(table, "i16");
  addOrderings<I>(table, "i32");
  addOrderings<U>(table, "u16");
  addOrderings<U>(table, "u32");
  addLogic(table);
  addShifts(table);
  addBitFields(table);
  addPixelOperations(table);
  addDotProducts<4>(table);
  addDotProducts<8>(table);
  addPairProducts(table);
}

} // namespace qdq::emulator
