//===- Range.cpp - Evenly spaced numbers ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Movement.h"
#include "Import/Limits.h"
#include "Import/OperatorTable.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace qdq::importer {

/// Counts are cut off here, so that they fit an integer.
constexpr double kEndless = 0x1p60;

static std::optional<double> tryGetNumber(Node &node, size_t index) {
  std::optional<Tensor> known = node.values.evaluateSizes(node[index]);
  return known ? std::optional(known->getDouble(0)) : std::nullopt;
}

/// How far the range goes in the direction of its step, if sizes give that or
/// its `stride` is 1.
static std::optional<Extent> measure(Node &node, bool rises, int64_t stride) {
  auto [low, high] = rises ? std::pair(0, 1) : std::pair(1, 0);
  std::optional<Extent> first = node.tryGetExtent(low),
                        end = node.tryGetExtent(high);
  if (first && end)
    return *end - *first;
  if (node[0].isFloat())
    return std::nullopt;
  auto load = [&](size_t index) {
    return getCell(node.values.getCurrent(node[index]), 0).to(ElementType::I64);
  };
  Term distance = load(high) - load(low);
  if (stride == 1)
    return node.values.data.readPositivePart(distance);
  Integers known = node.values.data.peek(distance);
  return known.empty() ? std::nullopt : known.front().size;
}

static Extent readCount(Node &node) {
  // Integers past 2^53 may still be near each other.
  ElementType exact = node[0].isFloat() ? ElementType::F64 : ElementType::I64;
  Term steps = computeCell(node.builder, [&] {
    auto load = [&](size_t index) {
      return getOnlyElement(node.values.getCurrent(node[index])).to(exact);
    };
    Term start = load(0), distance = (load(1) - start).to(ElementType::F64);
    return apply<mlir::math::CeilOp>(distance / load(2).to(ElementType::F64));
  });
  auto hasEnd = [](Term count) { return absolute(count) < kInfinity; };
  assertOfEach(steps, hasEnd, "the range has no end");
  return node.builder.readSize(map(steps, [&](Term count) {
    return select(hasEnd(count), clamp(count, 0, kEndless), 0)
        .to(ElementType::I64);
  }));
}

/// How many numbers a Range gives.
static Extent countSteps(Node &node) {
  std::optional<double> start = tryGetNumber(node, 0),
                        limit = tryGetNumber(node, 1),
                        delta = tryGetNumber(node, 2);
  if (start && limit && delta) {
    double count = std::ceil((*limit - *start) / *delta);
    if (!node.expect(*delta != 0 && count < kEndless,
                     "the range from {0} to {1} in steps of {2} has no end",
                     *start, *limit, *delta))
      return 0;
    return int64_t(std::max(count, 0.0));
  }
  double stride = std::abs(delta.value_or(0));
  if (stride == std::trunc(stride) && 1 <= stride && stride <= kMaxStatedSize)
    if (std::optional<Extent> distance = measure(node, *delta > 0, stride))
      return maximum(divideCeil(*distance, int64_t(stride)), 0);
  return readCount(node);
}

static Outputs importRange(Node &node) {
  for (auto [operand, what] : llvm::zip_equal(
           node.getInputs(), std::array{"the start", "the limit", "the step"}))
    if (!node.builder.expectEqual(operand.getNumElements(), 1,
                                  "expected {0} to be one number, but got {1}",
                                  what, operand.getNumElements()))
      return {};
  Extent count = countSteps(node);
  if (node.hasFailed())
    return {};
  auto read = [&](size_t index) {
    Term scalar = getOnlyElement(node.values.getCurrent(node[index]));
    return node.applyPrecision("stash_type", scalar.widen());
  };
  Term first = read(0), step = read(2);
  return node.builder.generate({Shape{count}}, [&](Terms) {
    return (first + node.builder.index(0).to(first.getType()) * step)
        .to(node[0].getType());
  });
}

ArrayRef<Operator> getRangeOperators() {
  static constexpr Operator operators[] = {
      {"Range", "number number number", importRange},
  };
  return operators;
}

} // namespace qdq::importer
