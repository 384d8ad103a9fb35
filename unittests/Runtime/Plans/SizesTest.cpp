//===- SizesTest.cpp - Symbols, values, guards and checks -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "PlanTest.h"

using namespace qdq;
using namespace llvm;

/// y = a + b + n, through scratch.
static constexpr StringLiteral kSum = R"(
  "symbols": [{"name": "n", "max": 1000}],
  "values": [{"name": "bytes", "op": "mul", "lhs": "n", "rhs": 4}],
  "inputs": [{"name": "a", "type": "i32", "shape": ["n"]},
             {"name": "b", "type": "i32", "shape": ["n"]}],
  "outputs": [{"name": "y", "type": "i32", "shape": ["n"]}],
  "buffers": [{"kind": "input", "index": 0, "size": "bytes"},
              {"kind": "input", "index": 1, "size": "bytes"},
              {"kind": "scratch", "offset": "bytes", "size": "bytes"},
              {"kind": "output", "size": "bytes"}],
  "launches": [
    {"kernel": "sum", "grid": ["n", 1, 1], "block": [1, 1, 1],
     "arguments": [{"buffer": 0}, {"buffer": 1}, {"buffer": 2}]},
    {"kernel": "add", "grid": ["n", 1, 1], "block": [1, 1, 1],
     "arguments": [{"buffer": 2}, {"type": "i32", "value": "n"}, {"buffer": 3}]}
  ])";

TEST_P(PlanTest, OnePlanServesEverySize) {
  load(kSum);
  for (int size : {3, 0, 1, 200, 2, 200})
    EXPECT_EQ(run({Ints(size, 1), Ints(size, 20)}), Ints(size, 21 + size));
}

TEST_P(PlanTest, NamesTheInputThatBreaksASymbol) {
  load(kSum);
  EXPECT_TRUE(failsWith(tryRun({Ints(1001), Ints(1001)}),
                        "dimension 0 of input 'a': expected 'n' to be from 0 "
                        "to 1000, but got 1001"));
  EXPECT_TRUE(failsWith(tryRun({Ints(2), Ints(3)}),
                        "dimension 0 of input 'a' is 2 and dimension 0 of "
                        "input 'b' is 3, but both are 'n'"));
  Tensor matrix({ElementType::I32, {1, 2}});
  EXPECT_TRUE(failsWith(session->run({matrix, matrix}).takeError(),
                        "input 'a' to be ?xi32, but got 1x2xi32"));
  HostInput shapeless{matrix.getBytes()};
  EXPECT_TRUE(failsWith(session->run({shapeless, shapeless}, {{}}),
                        "expected a shape for input 'a'"));
  EXPECT_TRUE(failsWith(session->runInPlace({&matrix, &matrix}, {nullptr}),
                        "a pointer alone does not describe it"));
  EXPECT_EQ(run({{1}, {2}}), Ints{4});
}

TEST_P(PlanTest, ChecksADimensionThatIsAValue) {
  load(edit(kSum, R"("b", "type": "i32", "shape": ["n"])",
            R"("b", "type": "i32", "shape": ["bytes"])"));
  EXPECT_EQ(run({{1}, {2, 0, 0, 0}}), Ints{4});
  EXPECT_TRUE(failsWith(tryRun({{1}, {2}}),
                        "expected dimension 0 of input 'b' to be 'bytes', "
                        "which is 4 where n = 1, but got 1"));
}

TEST_P(PlanTest, ChecksRequirements) {
  load(edit(kSum, R"("inputs")", R"("requirements": [
    {"condition": [8, "<=", "bytes"], "message": "'conv' needs 2 rows"}],
    "inputs")"));
  EXPECT_TRUE(
      failsWith(tryRun({{1}, {2}}), "'conv' needs 2 rows, where n = 1"));
  EXPECT_EQ(run({{1, 1}, {2, 2}}), (Ints{5, 5}));
}

TEST_P(PlanTest, InfersTheShapesOfOutputs) {
  load(kSum);
  Tensor x = makeVector({1, 2, 3});
  ASSERT_TRUE(succeeds(session->inferOutputs({onHost(x), onHost(x)})));
  EXPECT_EQ(session->getOutputSpec(0).str(), "3xi32");

  Ints small(2), large(4, -1);
  EXPECT_TRUE(failsWith(session->run({onHost(x), onHost(x)}, {asBytes(small)}),
                        "output 'y' needs 12 bytes, but was given 8"));
  ASSERT_TRUE(succeeds(session->run({onHost(x), onHost(x)}, {asBytes(large)})));
  EXPECT_EQ(large, (Ints{5, 7, 9, -1}));
}

/// y = [op(lhs, rhs)], where lhs is read from the input.
static std::string getArithmetic(StringRef op, int64_t rhs) {
  return edit(edit(R"(
    "symbols": [{"name": "lhs", "from": "buffer", "min": -100}],
    "values": [{"name": "v", "op": "OP", "lhs": "lhs", "rhs": RHS}],
    "inputs": [{"name": "x", "type": "i32", "shape": [1]}],
    "outputs": [{"name": "y", "type": "i32", "shape": [1]}],
    "buffers": [{"kind": "input", "size": 4}, {"kind": "output", "size": 4}],
    "launches": [{"kernel": "iota", "grid": [1, 1, 1], "block": [1, 1, 1],
                  "arguments": [{"type": "i64", "value": "v"},
                                {"type": "i16", "value": "lhs"}, {"buffer": 1}]}],
    "programs": [{"name": "main", "steps": [
      {"read": 0, "type": "i32", "to": "lhs"}, {"launch": 0}]}])",
                   "OP", op),
              "RHS", std::to_string(rhs));
}

TEST_P(PlanTest, ComputesValues) {
  struct Case {
    const char *op;
    int ofSeven, ofMinusSeven;
  };
  for (auto [op, ofSeven, ofMinusSeven] :
       {Case{"add", 9, -5}, Case{"sub", 5, -9}, Case{"mul", 14, -14},
        Case{"floor_div", 3, -4}, Case{"ceil_div", 4, -3}, Case{"min", 2, -7},
        Case{"max", 7, 2}}) {
    load(getArithmetic(op, 2));
    EXPECT_EQ(run({{7}}), Ints{ofSeven}) << op;
    EXPECT_EQ(run({{-7}}), Ints{ofMinusSeven}) << op;
  }
}

TEST_P(PlanTest, RefusesValuesThatCannotBeComputedOrPassed) {
  load(getArithmetic("ceil_div", 0));
  EXPECT_TRUE(failsWith(tryRun({{7}}), "'v' divides by zero, where lhs = 7"));
  load(getArithmetic("mul", INT64_MAX));
  EXPECT_TRUE(failsWith(tryRun({{2}}), "'v' overflows, where lhs = 2"));
  EXPECT_EQ(run({{0}}), Ints{0});
  load(getArithmetic("add", 0));
  EXPECT_TRUE(failsWith(tryRun({{40000}}), "40000 does not fit in i16"));
  EXPECT_TRUE(failsWith(tryRun({{-101}}), "'lhs' to be from -100 to"));
}

TEST_P(PlanTest, ChecksRangesOnceTheyAreKnown) {
  const char *const edits[][3] = {
      {R"("output", "size")", R"("output", "offset": 200, "size")",
       "80 bytes at offset 200 do not fit in the 256 bytes of its padded"},
      {R"("input", "index": 1)", R"("weight")", "the 16 bytes of weights.bin"},
      {R"("rhs": 4)", R"("rhs": -4)", "-80 bytes at offset 0 do not fit"},
      {R"("rhs": 4)", R"("rhs": 4000000000000)", "do not fit"},
  };
  for (const auto &[from, to, message] : edits) {
    load(edit(kSum, from, to));
    EXPECT_TRUE(failsWith(tryRun({Ints(20), Ints(20)}), message)) << to;
  }
  load(edit(edit(kSum, R"("grid": ["n")", R"("grid": ["huge")"), R"(4}],)",
            R"(4}, {"name": "huge", "op": "mul", "lhs": "n", "rhs": 3e9}],)"));
  EXPECT_TRUE(failsWith(tryRun({{1}, {1}}),
                        "kernel 'sum': expected 1 to 2147483647 workgroups"));
}

TEST_P(PlanTest, AnEmptyBufferMayStillBeRead) {
  load(R"(
    "symbols": [{"name": "n"}],
    "inputs": [{"name": "x", "type": "i32", "shape": ["n"]}],
    "outputs": [{"name": "y", "type": "i32", "shape": [64]}],
    "buffers": [{"kind": "input", "size": "n"}, {"kind": "output", "size": 256}],
    "launches": [{"kernel": "add", "grid": [64, 1, 1], "block": [1, 1, 1],
      "arguments": [{"buffer": 0}, {"type": "i32", "value": 3}, {"buffer": 1}]}]
  )");
  EXPECT_EQ(run({Ints()}), Ints(64, 3));
}

TEST_P(PlanTest, GuardsChooseTheFirstVariantThatHolds) {
  load(R"(
    "symbols": [{"name": "n"}],
    "inputs": [{"name": "x", "type": "i32", "shape": ["n"]}],
    "outputs": [{"name": "y", "type": "i32", "shape": [1]}],
    "buffers": [{"kind": "output", "size": 4}, {"kind": "weight", "size": 4},
                {"kind": "weight", "offset": 4, "size": 4},
                {"kind": "weight", "offset": 8, "size": 4}],
    "launches": [],
    "programs": [
      {"name": "one", "guard": [["n", "==", 1]], "steps": [{"copy": 1, "to": 0}]},
      {"name": "few", "guard": [[0, "<", "n"], ["n", "<=", 4]],
       "steps": [{"copy": 2, "to": 0}]},
      {"name": "many", "guard": [["n", "!=", 0]], "steps": [{"copy": 3, "to": 0}]}],
    "entry": ["one", "few", "many"])");
  EXPECT_EQ(run({Ints(1)}), Ints{10});
  EXPECT_EQ(run({Ints(4)}), Ints{20});
  EXPECT_EQ(run({Ints(5)}), Ints{30});
  EXPECT_TRUE(failsWith(tryRun({Ints()}), "none of the programs [one, few, "
                                          "many] has a guard that holds where "
                                          "n = 0"));
}

/// Two layers share one kernel, and each has its own two checks.
static constexpr StringLiteral kChecked = R"(
  "symbols": [{"name": "first", "from": "buffer", "min": 1}],
  "inputs": [{"name": "a", "type": "i32", "shape": [2]},
             {"name": "b", "type": "i32", "shape": [2]}],
  "outputs": [{"name": "y", "type": "i32", "shape": [2]}],
  "buffers": [{"kind": "input", "index": 0, "size": 8},
              {"kind": "input", "index": 1, "size": 8},
              {"kind": "output", "size": 8}],
  "checks": ["a is negative", "a is zero", "b is negative", "b is zero"],
  "launches": [
    {"kernel": "check", "grid": [2, 1, 1], "block": [1, 1, 1],
     "arguments": [{"buffer": 0}, {"check": 0}, {"buffer": 2}]},
    {"kernel": "check", "grid": [2, 1, 1], "block": [1, 1, 1],
     "arguments": [{"buffer": 1}, {"check": 2}, {"buffer": 2}]}],
  "programs": [{"name": "main", "steps": [{"launch": 0}, {"launch": 1}]}])";

TEST_P(PlanTest, AFailedCheckFailsOnlyItsOwnRun) {
  load(kChecked);
  EXPECT_TRUE(failsWith(tryRun({{1, 2}, {3, 0}}), "b is zero"));
  EXPECT_EQ(run({{1, 2}, {3, 4}}), (Ints{3, 4}));
  EXPECT_TRUE(failsWith(tryRun({{1, 0}, {-3, 4}}), "a is zero"));
  EXPECT_TRUE(failsWith(tryRun({{1, 2}, {-3, 4}}), "b is negative"));
  EXPECT_EQ(run({{1, 2}, {5, 6}}), (Ints{5, 6}));
}

TEST_P(PlanTest, ChecksComeBeforeARead) {
  load(edit(kChecked, R"({"launch": 1})",
            R"({"read": 2, "type": "i32", "to": "first"})"));
  EXPECT_TRUE(failsWith(tryRun({{-1, 2}, {3, 4}}), "a is negative"));
}

/// y[i] = table[i] + 100, twice over, so that the table changes within a run.
static constexpr StringLiteral kTable = R"(
  "symbols": [{"name": "n"}, {"name": "i", "from": "loop"}],
  "values": [{"name": "bytes", "op": "mul", "lhs": "n", "rhs": 4},
             {"name": "offset", "op": "mul", "lhs": "i", "rhs": 12}],
  "inputs": [{"name": "x", "type": "i32", "shape": ["n"]}],
  "outputs": [{"name": "y", "type": "i32", "shape": [6]}],
  "buffers": [{"kind": "output", "offset": "offset", "size": 12}],
  "launches": [
    {"kernel": "add", "grid": [3, 1, 1], "block": [1, 1, 1],
     "arguments": [{"type": "i32", "table": ["bytes", -7, "i"]},
                   {"type": "i32", "value": 100}, {"buffer": 0}]}
  ],
  "programs": [
    {"name": "main",
     "steps": [{"while": [["i", "<", 2]], "counter": "i", "do": ["body"]}]},
    {"name": "body", "steps": [{"launch": 0}]}
  ])";

TEST_P(PlanTest, ATableFollowsTheSymbols) {
  load(kTable);
  for (int n : {1, 2, 2, 5})
    EXPECT_EQ(run({Ints(n)}),
              (Ints{100 + 4 * n, 93, 100, 100 + 4 * n, 93, 101}));
}

TEST_P(PlanTest, RefusesASizeThatOverflowsItsTable) {
  load(edit(kTable, R"("i32", "table")", R"("i8", "table")"));
  EXPECT_TRUE(
      failsWith(tryRun({Ints(32)}), "the argument 128 does not fit in i8"));
}
