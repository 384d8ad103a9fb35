//===- ControlFlowTest.cpp - Reads, calls, branches and loops -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "PlanTest.h"

using namespace qdq;
using namespace llvm;

/// The positive elements of x: an output whose size comes from the data.
static constexpr StringLiteral kSelect = R"(
  "symbols": [{"name": "n"}, {"name": "count", "from": "buffer", "max": 500}],
  "values": [{"name": "xBytes", "op": "mul", "lhs": "n", "rhs": 4},
             {"name": "room", "op": "add", "lhs": "xBytes", "rhs": 4},
             {"name": "yBytes", "op": "mul", "lhs": "count", "rhs": 4}],
  "inputs": [{"name": "x", "type": "i32", "shape": ["n"]}],
  "outputs": [{"name": "y", "type": "i32", "shape": ["count"]}],
  "buffers": [{"kind": "input", "size": "xBytes"},
              {"kind": "scratch", "size": "room"},
              {"kind": "scratch", "offset": 4, "size": "yBytes"},
              {"kind": "scratch", "offset": 4096, "size": "yBytes"},
              {"kind": "output", "size": "yBytes"}],
  "launches": [{"kernel": "select", "grid": [1, 1, 1], "block": [1, 1, 1],
    "arguments": [{"buffer": 0}, {"type": "i32", "value": "n"}, {"buffer": 1}]}],
  "programs": [{"name": "main", "steps": [
    {"launch": 0}, {"read": 1, "type": "i32", "to": "count"},
    {"copy": 2, "to": 3}, {"copy": 3, "to": 4}]}])";

TEST_P(PlanTest, ReadsTheSizeOfAnOutput) {
  load(kSelect);
  // The first run outgrows its scratch arena after the read.
  EXPECT_EQ(run({{3, -1, 0, 4}}), (Ints{3, 4}));
  EXPECT_EQ(run({{-1}}), Ints());
  EXPECT_EQ(run({Ints(300, 7)}), Ints(300, 7));
  EXPECT_TRUE(failsWith(tryRun({Ints(501, 7)}),
                        "expected 'count' to be from 0 to 500, but got 501"));

  Tensor x = makeVector({5, 0, 6});
  ASSERT_TRUE(succeeds(session->inferOutputs({onHost(x)})));
  EXPECT_EQ(session->getOutputSpec(0).shape[0], Port::kDynamic);
  Ints small(1), large(3);
  EXPECT_TRUE(failsWith(session->run({onHost(x)}, {asBytes(small)}),
                        "output 'y' needs 8 bytes, but was given 4"));
  ASSERT_TRUE(succeeds(session->run({onHost(x)}, {asBytes(large)})));
  EXPECT_EQ(session->getOutputSpec(0).str(), "2xi32");
  EXPECT_EQ(large, (Ints{5, 6, 0}));
}

TEST_P(PlanTest, RefusesStepsThatGoOutOfBounds) {
  const char *const edits[][3] = {
      {R"({"launch": 0}, )", R"({"copy": 2, "to": 3}, )",
       "uses the symbol 'count' before a step sets it"},
      {R"({"launch": 0}, )", R"({"copy": 0, "to": 4}, )",
       "the shape of output 'y': the plan uses the symbol 'count' before"},
      {R"("copy": 2)", R"("copy": 1)", "the 12 bytes of buffers[1] to the 8"},
      {R"("offset": 4096)", R"("offset": 8)", "buffers[3], which overlaps it"},
      {R"("output", "size")", R"("output", "offset": 4, "size")",
       "8 bytes at offset 4 do not fit in the 8 bytes of its tensor"},
      {R"("read": 1, "type": "i32")", R"("read": 0, "type": "u64")",
       "expected 'count' to be from 0 to 500, but got 8589934593"},
  };
  for (const auto &[from, to, message] : edits) {
    load(edit(kSelect, from, to));
    EXPECT_TRUE(failsWith(tryRun({{1, 2}}), message)) << to;
  }
  load(edit(kSelect, R"("read": 1, "type": "i32")",
            R"("read": 0, "type": "u64")"));
  EXPECT_TRUE(failsWith(tryRun({{1}}), "cannot read u64 from the 4 bytes"));
  EXPECT_TRUE(failsWith(tryRun({{-1, -1}}), "'count' to be at most 500"));
}

TEST_P(PlanTest, BranchesOnData) {
  // y = x + 100 if flag, else x; and then y += 1 in a call.
  load(R"(
    "symbols": [{"name": "flag", "from": "buffer", "max": 1}],
    "inputs": [{"name": "flag", "type": "i32", "shape": [1]},
               {"name": "x", "type": "i32", "shape": [2]}],
    "outputs": [{"name": "y", "type": "i32", "shape": [2]}],
    "buffers": [{"kind": "input", "size": 1},
                {"kind": "input", "index": 1, "size": 8},
                {"kind": "output", "size": 8}],
    "launches": [
      {"kernel": "add", "grid": [2, 1, 1], "block": [1, 1, 1],
       "arguments": [{"buffer": 1}, {"type": "i32", "value": 100}, {"buffer": 2}]},
      {"kernel": "add", "grid": [2, 1, 1], "block": [1, 1, 1],
       "arguments": [{"buffer": 2}, {"type": "i32", "value": 1}, {"buffer": 2}]}],
    "programs": [
      {"name": "main", "steps": [
        {"read": 0, "type": "bool", "to": "flag"},
        {"if": [["flag", "!=", 0]], "then": ["add"], "else": ["copy"]},
        {"if": [["flag", "==", 0]], "then": ["bump"]},
        {"call": ["bump"]}]},
      {"name": "add", "steps": [{"launch": 0}]},
      {"name": "copy", "steps": [{"copy": 1, "to": 2}]},
      {"name": "bump", "steps": [{"launch": 1}]}])");
  EXPECT_EQ(run({{1}, {10, 20}}), (Ints{111, 121}));
  EXPECT_EQ(run({{0}, {10, 20}}), (Ints{12, 22}));
}

TEST_P(PlanTest, LoopsOverRows) {
  // y[i] = total += x[i], as a recurrent layer would.
  load(R"(
    "symbols": [{"name": "n"}, {"name": "i", "from": "loop"}],
    "values": [{"name": "offset", "op": "mul", "lhs": "i", "rhs": 4}],
    "inputs": [{"name": "x", "type": "i32", "shape": ["n"]}],
    "outputs": [{"name": "y", "type": "i32", "shape": ["n"]}],
    "buffers": [{"kind": "input", "offset": "offset", "size": 4},
                {"kind": "output", "offset": "offset", "size": 4},
                {"kind": "scratch", "size": 4}, {"kind": "weight", "size": 4}],
    "launches": [{"kernel": "sum", "grid": [1, 1, 1], "block": [1, 1, 1],
                  "arguments": [{"buffer": 0}, {"buffer": 2}, {"buffer": 2}]}],
    "programs": [
      {"name": "main", "steps": [
        {"copy": 3, "to": 2},
        {"while": [["i", "<", "n"]], "counter": "i", "do": ["row"]}]},
      {"name": "row", "steps": [{"launch": 0}, {"copy": 2, "to": 1}]}])");
  EXPECT_EQ(run({{1, 2, 3}}), (Ints{11, 13, 16}));
  EXPECT_EQ(run({Ints()}), Ints());
  EXPECT_EQ(run({{5}}), Ints{15});
}

TEST_P(PlanTest, LoopsUntilTheDataSaysStop) {
  // while (x != 0) { y.append(x); x += step; }
  load(R"(
    "symbols": [{"name": "x", "from": "buffer", "min": -1000},
                {"name": "i", "from": "loop", "max": 100},
                {"name": "step", "from": "buffer", "min": -1}],
    "values": [{"name": "offset", "op": "mul", "lhs": "i", "rhs": 4},
               {"name": "goesOn", "op": "min", "lhs": "x", "rhs": 1},
               {"name": "rows", "op": "add", "lhs": "i", "rhs": "goesOn"}],
    "inputs": [{"name": "x", "type": "i32", "shape": [2]}],
    "outputs": [{"name": "y", "type": "i32", "shape": ["rows"]}],
    "buffers": [{"kind": "input", "size": 4}, {"kind": "scratch", "size": 4},
                {"kind": "output", "offset": "offset", "size": 4},
                {"kind": "input", "offset": 4, "size": 4}],
    "launches": [{"kernel": "add", "grid": [1, 1, 1], "block": [1, 1, 1],
      "arguments": [{"buffer": 1}, {"type": "i32", "value": "step"}, {"buffer": 1}]}],
    "programs": [
      {"name": "main", "steps": [
        {"copy": 0, "to": 1}, {"read": 1, "type": "i32", "to": "x"},
        {"read": 3, "type": "i32", "to": "step"},
        {"while": [["x", "!=", 0]], "counter": "i", "do": ["body"]}]},
      {"name": "body", "steps": [
        {"copy": 1, "to": 2}, {"launch": 0},
        {"read": 1, "type": "i32", "to": "x"}]}])");
  EXPECT_EQ(run({{3, -1}}), (Ints{3, 2, 1}));
  EXPECT_TRUE(failsWith(tryRun({{3, 0}}), "the loop over 'i' has not ended "
                                          "after 100 iterations"));
  load(R"(
    "symbols": [{"name": "i", "from": "loop"}],
    "values": [{"name": "rows", "op": "add", "lhs": "i", "rhs": 1},
               {"name": "offset", "op": "mul", "lhs": "i", "rhs": 4}],
    "inputs": [], "outputs": [{"name": "y", "type": "i32", "shape": ["rows"]}],
    "buffers": [{"kind": "output", "offset": "offset", "size": 4},
                {"kind": "weight", "size": 4}],
    "launches": [],
    "programs": [
      {"name": "main", "steps": [
        {"while": [["i", "<", 299]], "counter": "i", "do": ["append"]},
        {"call": ["append"]}]},
      {"name": "append", "steps": [{"copy": 1, "to": 0}]}])");
  // The output moves several times as it grows.
  EXPECT_EQ(run({}), Ints(300, 10));
}
