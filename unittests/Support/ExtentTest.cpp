//===- ExtentTest.cpp - Symbolic sizes against their values ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Support/SizeFacts.h"

#include "llvm/ADT/Twine.h"
#include "llvm/Support/MathExtras.h"

#include <gtest/gtest.h>

#include <functional>
#include <random>

using namespace qdq;

namespace {
const Extent kBatch = Extent::getSymbol("batch"),
             kLength = Extent::getSymbol("length");

TEST(Extent, HasOneFormForEachPolynomial) {
  EXPECT_EQ((kBatch + 1) * (kBatch - 1) + 1, kBatch * kBatch);
  EXPECT_EQ((kLength * kBatch * 2 - kLength + 3).str(),
            "2 * batch * length - length + 3");
}

TEST(Extent, DividesExactlyWhereItCan) {
  EXPECT_EQ((kBatch + kLength) * kLength * 12 / (kLength * 4),
            (kBatch + kLength) * 3);
  EXPECT_FALSE(isMultipleOf(kBatch * kLength + 1, kBatch));
  EXPECT_EQ(getCommonDivisor((kBatch + kLength) * 64, (kBatch + kLength) * 6),
            (kBatch + kLength) * 2);
}

TEST(Extent, MergesTheStridesOfConvolutions) {
  EXPECT_EQ(divideCeil(divideCeil(kLength, 2), 2), divideCeil(kLength, 4));
}

TEST(Extent, ProvesWhatLoopsNeed) {
  EXPECT_TRUE(isAtMost(kLength / 8 * 8, kLength));
  EXPECT_TRUE(isAtMost(kLength * kBatch, roundUp(kLength, 8) * kBatch));
  EXPECT_TRUE(isAtMost(minimum(kLength, 512), kLength));
  EXPECT_FALSE(isAtMost(kLength, kLength * kBatch));
}

using Values = std::array<int64_t, 2>;
struct Formula {
  Extent extent;
  std::function<int64_t(Values)> evaluate;
};
constexpr int64_t kMin[] = {0, 2}, kMax[] = {9, 13};

Formula makeFormula(std::mt19937 &random, int depth) {
  if (depth == 0 || random() % 8 == 0) {
    size_t which = random() % 3;
    if (which < 2)
      return {Extent::getSymbol(which ? "b" : "a", kMin[which], kMax[which]),
              [=](Values values) { return values[which]; }};
    int64_t number = int64_t(random() % 12) - 3;
    return {number, [=](Values) { return number; }};
  }
  Formula lhs = makeFormula(random, depth - 1),
          rhs = makeFormula(random, depth - 1);
  auto combine = [&](Extent extent, auto apply) -> Formula {
    return {extent, [=](Values values) {
              return apply(lhs.evaluate(values), rhs.evaluate(values));
            }};
  };
  switch (random() % 6) {
  case 0:
    return combine(lhs.extent + rhs.extent, std::plus());
  case 1:
    return combine(lhs.extent - rhs.extent, std::minus());
  case 2:
    return combine(lhs.extent * rhs.extent, std::multiplies());
  case 3:
    return combine(minimum(lhs.extent, rhs.extent),
                   [](int64_t a, int64_t b) { return std::min(a, b); });
  case 4:
    return combine(maximum(lhs.extent, rhs.extent),
                   [](int64_t a, int64_t b) { return std::max(a, b); });
  default:
    return combine(lhs.extent / maximum(rhs.extent, 1),
                   [](int64_t a, int64_t b) {
                     return llvm::divideFloorSigned(a, std::max<int64_t>(b, 1));
                   });
  }
}

TEST(Extent, AgreesWithIntegersOnRandomFormulas) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 1500; ++trial) {
    auto [extent, evaluate] = makeFormula(random, 3);
    bool isProved = isNonNegative(extent);
    for (int64_t a = kMin[0]; a <= kMax[0]; ++a) {
      for (int64_t b = kMin[1]; b <= kMax[1]; ++b) {
        int64_t value = evaluate({a, b});
        ASSERT_EQ(extent.substitute([&](const Extent::Factor &symbol) {
          return symbol.name == "a" ? a : b;
        }),
                  value)
            << extent.str();
        ASSERT_TRUE(extent.getMin() <= value && value <= extent.getMax() &&
                    (!isProved || value >= 0))
            << extent.str();
      }
    }
  }
}

TEST(SizeFacts, SolvesForTheSum) {
  SizeFacts facts;
  Extent total = facts.getSymbol("total"), past = facts.getSymbol("past"),
         length = facts.getSymbol("length");
  ASSERT_TRUE(facts.requireEqual(past + length, total, ""));
  EXPECT_EQ(facts.getSymbol("total"), past + length);
  EXPECT_TRUE(facts.getRequirements().empty());
  EXPECT_FALSE(facts.requireEqual(total + 1, past + length, ""));
}

TEST(SizeFacts, TurnsRequirementsIntoBounds) {
  SizeFacts facts;
  Extent length = facts.getSymbol("length");
  ASSERT_TRUE(facts.requireEqual(minimum(length, 512), length, ""));
  ASSERT_TRUE(facts.requireAtMost(1, (length - 7) / 2 + 1, ""));
  EXPECT_EQ(facts.getSymbol("length"), Extent::getSymbol("length", 7, 512));
  EXPECT_TRUE(facts.getRequirements().empty());
  EXPECT_FALSE(facts.requireAtMost(513, length, ""));
}

TEST(SizeFacts, KeepsWhatBoundsCannotSay) {
  SizeFacts facts;
  Extent length = facts.getSymbol("length");
  ASSERT_TRUE(facts.requireEqual(length / 2 * 2, length, "even"));
  ASSERT_EQ(facts.getRequirements().size(), 1U);
  EXPECT_EQ(facts.getRequirements()[0].message, "even");
}
} // namespace
