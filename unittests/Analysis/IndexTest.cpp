//===- IndexTest.cpp - Symbolic indices against plain integers ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Index.h"

#include "gtest/gtest.h"

#include <random>

using namespace qdq;

TEST(IndexTest, ReshapesCancel) {
  IndexSpace space;
  Index position = space.addVariable(2 * 3 * 5 * 7);
  Indices digits = delinearize(position, {2, 3, 5, 7});
  EXPECT_EQ(linearize(digits, {2, 3, 5, 7}), position);
  EXPECT_EQ(delinearize(linearize(digits, {2, 3, 5, 7}), {6, 35})[1],
            position % 35);
}

TEST(IndexTest, AlignedLanesShareAQuotient) {
  IndexSpace space;
  Index thread = space.addVariable(1000), lane = space.getLane(8);
  Index position = thread * 8 + lane;
  EXPECT_EQ(position / 32, thread / 4);
  EXPECT_EQ(position % 32, thread % 4 * 8 + lane);
  EXPECT_NE((position / 12).getLane(), nullptr);
}

TEST(IndexTest, FollowsALongChainOfTransposesAndReshapes) {
  IndexSpace space;
  Index start = space.addVariable(60), position = start;
  int64_t fromOne = 1;
  for (int step = 0; step < 100; ++step) {
    position = position % 6 * 10 + position / 6;
    fromOne = fromOne % 6 * 10 + fromOne / 6;
  }
  EXPECT_EQ(position.substitute(getVariable(start), 1), Index(fromOne));
  EXPECT_EQ(position.getStep(getVariable(start)), fromOne);
}

TEST(IndexTest, KnowsItsRange) {
  IndexSpace space;
  Index index = space.addVariable(10) * 4 - space.addVariable(3) * 2 + 6;
  EXPECT_EQ(index.getMin(), 2);
  EXPECT_EQ(index.getMax(), 42);
  EXPECT_EQ(index.getDivisor(), 2);
}

TEST(IndexTest, SimplificationKeepsEveryValue) {
  constexpr int64_t kRows = 12, kColumns = 10;
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    IndexSpace space;
    Index row = space.addVariable(kRows), column = space.addVariable(kColumns);
    struct Expression {
      Index index;
      std::vector<int64_t> values;
    };
    std::vector<Expression> known = {{row, {}}, {column, {}}};
    for (int64_t point = 0; point < kRows * kColumns; ++point) {
      known[0].values.push_back(point / kColumns);
      known[1].values.push_back(point % kColumns);
    }

    for (int step = 0; step < 10; ++step) {
      Expression next = known[random() % known.size()];
      const Expression &other = known[random() % known.size()];
      unsigned kind = random() % 4;
      auto factor = int64_t(random() % 8 + 1);
      next.index = kind == 0   ? next.index * factor + other.index
                   : kind == 1 ? next.index - other.index + factor
                   : kind == 2 ? next.index / factor
                               : next.index % factor;
      for (auto [value, operand] : llvm::zip_equal(next.values, other.values))
        value = kind == 0   ? value * factor + operand
                : kind == 1 ? value - operand + factor
                : kind == 2 ? llvm::divideFloorSigned(value, factor)
                            : llvm::mod(value, factor);

      for (auto [point, value] : llvm::enumerate(next.values)) {
        ASSERT_EQ(next.index.substitute(getVariable(row), point / kColumns)
                      .substitute(getVariable(column), point % kColumns),
                  Index(value));
        ASSERT_LE(next.index.getMin().getNumber(), value);
        ASSERT_GE(next.index.getMax().getNumber(), value);
      }
      known.push_back(std::move(next));
    }
  }
}

TEST(IndexTest, ReshapesOfSymbolicSizesCancel) {
  IndexSpace space;
  Extents shape = {Extent::getSymbol("batch"), Extent::getSymbol("length"), 12};
  Indices at = space.addVariables(shape);
  EXPECT_EQ(delinearize(linearize(at, shape), shape), at);
  EXPECT_TRUE(linearize(at, shape).isBelow(getProduct(shape)));

  Index position = space.addVariable(getProduct(shape));
  EXPECT_EQ(linearize(delinearize(position, shape), shape), position);
}

TEST(IndexTest, ARowBeforeTheLastStaysInItsBatch) {
  IndexSpace space;
  Extent batch = Extent::getSymbol("batch"),
         length = Extent::getSymbol("length");
  Index tile = space.addVariable(batch * length - 5);
  EXPECT_TRUE(((tile + 2) / length).isBelow(batch));
  EXPECT_TRUE(((tile + 5) / length).isBelow(batch));
  EXPECT_FALSE(((tile + 6) / length).isBelow(batch));
}
