//===- BadPlanTest.cpp - Plans that are refused as they are read ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "PlanTest.h"

#include "runtime/Bundle/PlanJson.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace qdq;
using namespace llvm;

/// Has one of everything.
static constexpr StringLiteral kPlan = R"(
  "symbols": [{"name": "n", "min": 1}, {"name": "k", "from": "buffer"},
              {"name": "i", "from": "loop"}],
  "values": [{"name": "v", "op": "mul", "lhs": "n", "rhs": 4},
             {"name": "w", "op": "add", "lhs": "v", "rhs": "k"}],
  "requirements": [{"condition": ["v", "<", 99], "message": "too long"}],
  "inputs": [{"name": "x", "type": "i32", "shape": ["n", 2]}],
  "outputs": [{"name": "y", "type": "i32", "shape": ["w", 2]},
              {"name": "z", "type": "i8", "shape": []}],
  "aliases": [{"input": 0, "output": 0}],
  "states": [{"output": 0, "input": 0}],
  "buffers": [{"kind": "input", "size": "v"}, {"kind": "output", "size": "w"}],
  "checks": ["bad\u0001\t\"index\" é"],
  "launches": [{"kernel": "add", "grid": ["n", 1, 1], "block": [1, 1, 1],
                "lds_bytes": "v", "arguments": [
    {"check": 0}, {"type": "u16", "value": "w"}, {"type": "f32", "value": 0.1}]}],
  "programs": [
    {"name": "main", "guard": [["n", "!=", 3]], "steps": [
      {"read": 0, "type": "i64", "to": "k"}, {"call": ["leaf"]},
      {"if": [], "else": ["leaf"]},
      {"while": [["i", "<", "k"]], "counter": "i", "do": ["leaf"]}]},
    {"name": "leaf", "steps": [{"launch": 0}, {"copy": 0, "to": 1}]}],
  "entry": ["main"])";

TEST(BadPlan, NamesThePlaceAndTheCause) {
  ASSERT_TRUE(succeeds(readPlan(kPlan, "cpu").takeError()));
  const char *const edits[][3] = {
      {R"("min": 1)", R"("min": 9, "max": 8)", "symbols[0]: expected min to"},
      {R"("min": 1)", R"("min": -1)", "min to be at least 0, but got -1"},
      {R"("loop")", R"("loop", "min": 1)", "a counter's min to be 0"},
      {R"("loop")", R"("clock")",
       "buffer, loop, alias or run at plan.symbols[2].from"},
      {R"("loop"})", R"("loop"}, {"name": "v"})", "the name 'v' is taken"},
      {R"("loop"})", R"("loop"}, {"name": "m"})", "'m' is no dimension of any"},
      {R"("lhs": "n")", R"("lhs": "w")", "earlier value at plan.values[0].lhs"},
      {R"("lhs": "n")", R"("lhs": "v")", "earlier value at plan.values[0].lhs"},
      {R"("rhs": 4)", R"("rhs": 0.5)", "expected a signed 64-bit integer"},
      {R"("mul")", R"("pow")", "min or max at plan.values[0].op"},
      {R"(["v", "<")", R"(["w", "<")", "requirements[0]: 'w' is not known"},
      {R"("<", 99)", R"(">", 99)", "expected <, <=, == or !="},
      {R"("<", 99)", R"("<")", "expected a condition such as"},
      {R"(["n", 2])", R"(["n", "w"])", "shape of input 'x' has 'w', which is"},
      {R"(["n", 2])", R"(["n", -1])", "no negative dimension"},
      {R"(["n", 2])", R"(["n", 1e15])", "tensor 'x': expected at most 64 GiB"},
      {R"("output": 0})", R"("output": 2})", "aliases[0]: expected an output"},
      {R"("output": 0})", R"("output": 0}, {"input": 0, "output": 1})",
       "may have only one alias"},
      {R"("output": 0})", R"("output": 1})", "may alias only each other"},
      {R"("output": 0})", R"("output": 0, "symbol": "n"})",
       "symbol 'n' to be from 'alias'"},
      {R"("output": 0})", R"("output": 0, "required": true, "symbol": "n"})",
       "a required alias to have no symbol"},
      {R"("input": 0})", R"("input": 0, "outer_axis": 2})",
       "cannot have axis 2 outermost"},
      {R"("input": 0})", R"("input": 1})", "states[0]: expected an input"},
      {R"("input": 0})", R"("input": 0}, {"input": 0, "output": 1})",
       "may be in only one state"},
      {R"(["w", 2])", R"(["w", 3])", "?x3xi32 cannot become an input of ?x2x"},
      {R"("size": "v")", R"("size": -1)", "buffers[0]: -1 bytes at offset 0"},
      {R"({"check": 0})", R"({"check": 1})", "expected a check index below 1"},
      {R"("u16")", R"("f16")", "an integer type of whole bytes, but got f16"},
      {R"("lds_bytes": "v")", R"("lds_bytes": -1)", "lds_bytes to be a 32-bit"},
      {R"(["n", 1, 1])", R"([0, 1, 1])", "workgroups along x, but got 0"},
      {R"("read": 0)", R"("read": 2)", "steps[0]: expected a buffer index"},
      {R"("i64")", R"("i4")", "an integer type of whole bytes, but got i4"},
      {R"("to": "k")", R"("to": "n")", "symbol 'n' to be from 'buffer'"},
      {R"("to": "k")", R"("to": "v")", "the name of a symbol at plan.programs"},
      {R"("counter": "i")", R"("counter": "k")", "'k' to be from 'loop'"},
      {R"(["leaf"])", R"(["main"])", "only later ones, and 'main' is not"},
      {R"("else": ["leaf"])", R"("else": ["main"])", "only later ones"},
      {R"("do": ["leaf"])", R"("do": ["main"])", "only later ones"},
      {R"(["leaf"])", R"(["twig"])", "name of a program at plan.programs[0]"},
      {R"({"launch": 0})", R"({"launch": 1})", "a launch index below 1"},
      {R"({"launch": 0})", R"({"jump": 0})", "expected a launch, copy, read"},
      {R"({"launch": 0})", R"({"launch": 0, "to": 1})", "unknown key"},
      {R"("to": 1)", R"("to": 0)", "copy to input 'x', which is read-only"},
      {R"("to": 1)", R"("to": 2)", "a buffer index below 2, but got 2"},
      {R"("to": 1}]})", R"("to": 1}]}, {"name": "leaf", "steps": []})",
       "programs[2]: the name 'leaf' is taken"},
      {R"("entry": ["main"])", R"("entry": [])", "a program at plan.entry"},
  };
  for (const auto &[from, to, message] : edits)
    EXPECT_TRUE(
        failsWith(readPlan(edit(kPlan, from, to), "cpu").takeError(), message))
        << to;
}

TEST(BadPlan, CannotOverflowTheStack) {
  std::string plan = R"("inputs": [], "outputs": [], "buffers": [],
                        "launches": [], "programs": [)";
  for (int depth = 0; depth < 100; ++depth)
    plan += formatv(R"({{"name": "p{0}", "steps": [{{"call": ["p{1}"]}]},)",
                    depth, depth + 1);
  plan += R"({"name": "p100", "steps": []}])";
  EXPECT_TRUE(failsWith(readPlan(plan, "cpu").takeError(),
                        "calls nest more than 64 deep"));
}

static std::string print(StringRef target) {
  std::string text;
  raw_string_ostream os(text);
  printPlan(take(readPlan(kPlan, target)), os);
  return text;
}

static Error parse(StringRef text) {
  FileRecords files;
  return parsePlan(text, files).takeError();
}

TEST(PlanHash, CoversEveryDigitOnEveryTarget) {
  for (StringRef target : {"cpu:avx2", "gfx942"}) {
    std::string text = print(target);
    ASSERT_TRUE(succeeds(parse(text)));
    for (size_t position = 0; position < text.size(); ++position) {
      if (!isDigit(text[position]))
        continue;
      std::string edited = text;
      edited[position] += text[position] == '0' ? 1 : -1;
      EXPECT_TRUE(errorToBool(parse(edited))) << edited;
    }
    EXPECT_TRUE(failsWith(parse(edit(text, "too long", "too wide")),
                          "does not match its plan_hash"));
  }
}

TEST(PlanHash, IgnoresHowTheFileIsLaidOut) {
  json::Value plan = take(json::parse(print("gfx942")));
  EXPECT_TRUE(succeeds(parse(formatv("{0}", plan).str())));
  EXPECT_TRUE(succeeds(parse(formatv("{0:7}", plan).str())));
}
