//===- Comparisons.cpp - Vector comparisons and class tests ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "emulator/Instructions/Vector/Operations.h"

using namespace llvm;

namespace qdq::emulator {

/// A predicate is the set of relations for which it is true: `le` is `kLess |
/// kEqual`.
enum Relation : uint32_t {
  kLess = 1,
  kEqual = 2,
  kGreater = 4,
  kUnordered = 8
};

template <typename T>
static Lifted compare() {
  return [](T a, T b, uint32_t predicate) {
    return (predicate & (a < b    ? kLess
                         : a == b ? kEqual
                         : a > b  ? kGreater
                                  : kUnordered)) != 0;
  };
}

/// `classes` has a bit for each of: signaling NaN, quiet NaN, and the eight
/// kinds of number from negative to positive infinity.
template <typename Bits, unsigned Width, unsigned MantissaWidth>
static Lifted classify() {
  return [](Bits bits, uint32_t classes) {
    constexpr Bits sign = Bits(1) << (Width - 1);
    constexpr Bits smallestNormal = Bits(1) << MantissaWidth;
    constexpr Bits infinity = sign - smallestNormal;
    Bits magnitude = bits & ~sign;
    unsigned size = (magnitude != 0) + (magnitude >= smallestNormal) +
                    (magnitude == infinity);
    unsigned index = magnitude > infinity
                         ? (magnitude & smallestNormal / 2) != 0
                     : bits & sign ? 5 - size
                                   : 6 + size;
    return classes >> index & 1;
  };
}

void addComparisons(OperationTable &table) {
  // Indexed by predicate.
  static constexpr StringLiteral kPredicates[] = {
      "f", "lt",  "eq",  "le",  "gt",  "lg",  "ge",  "o",
      "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "tru"};
  const std::pair<StringRef, Lifted> comparators[] = {
      {"i16", compare<int32_t>()}, {"u16", compare<uint32_t>()},
      {"i32", compare<int32_t>()}, {"u32", compare<uint32_t>()},
      {"i64", compare<int64_t>()}, {"u64", compare<uint64_t>()},
      {"f16", compare<float>()},   {"f32", compare<float>()},
      {"f64", compare<double>()}};
  for (const auto &[suffix, lifted] : comparators) {
    Type type = *parseType(suffix);
    auto add = [&, suffix = suffix, lifted = lifted](StringRef name,
                                                     uint32_t predicate) {
      table
          .add(("cmp_" + name + "_" + suffix).str(),
               {Type::Mask, type, type, Type::U32}, lifted)
          .immediate = predicate;
    };
    for (auto [predicate, name] : enumerate(kPredicates))
      add(name, predicate);
    add("ne", kLess | kGreater);
    add("t", kLess | kEqual | kGreater | kUnordered);
  }

  table.add("cmp_class_f16", {Type::Mask, Type::U16},
            classify<uint32_t, 16, 10>());
  table.add("cmp_class_f32", {Type::Mask, Type::U32},
            classify<uint32_t, 32, 23>());
  table.add("cmp_class_f64", {Type::Mask, Type::F64, Type::U32},
            classify<uint64_t, 64, 52>());
}

} // namespace qdq::emulator
