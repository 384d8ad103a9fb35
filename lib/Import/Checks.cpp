//===- Checks.cpp - Refuses bad values, now or at run time ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Checks.h"

#include "Import/Build/Arithmetic.h"

using namespace mlir;

namespace qdq::importer {

/// Calls `check` with each element of `integers`, if they can be seen now,
/// until it gives false. Returns whether the run has to check them too.
static bool checkVisible(Node &node, Term integers,
                         function_ref<bool(int64_t)> check) {
  if (integers.getNumElements() == 0)
    return false;
  std::optional<Tensor> known = node.values.tryEvaluate(integers);
  bool isConstant = known.has_value();
  if (!isConstant)
    known = node.values.peek(integers);
  for (int64_t i = 0, end = known ? known->getNumElements() : 0; i < end; ++i) {
    int64_t value = known->getInteger(i);
    // A u64 of 2^63 or more must not pass for a negative number.
    if (value < 0 && !isSignedInteger(integers.getType()))
      value = INT64_MAX;
    if (!check(value))
      break;
  }
  return !isConstant && !node.hasFailed();
}

/// Requires a range of `integers` as a relation of sizes, if they follow from
/// the symbols, or are constants with a symbolic bound. Returns whether it
/// could.
static bool requireOfSymbols(Node &node, Term integers, const Extent &least,
                             const Extent &most, StringRef message) {
  std::optional<Shape> values = node.values.shapes.getExtents(integers);
  if (least.isNumber() && most.isNumber() && (!values || toNumbers(*values)))
    return false;
  if (std::optional<Tensor> known = node.values.tryEvaluate(integers)) {
    int64_t low = INT64_MAX, high = INT64_MIN;
    for (int64_t i : llvm::seq(known->getNumElements())) {
      int64_t value = known->getInteger(i);
      value =
          value < 0 && !isSignedInteger(integers.getType()) ? INT64_MAX : value;
      low = std::min(low, value);
      high = std::max(high, value);
    }
    values = low <= high ? Shape{low, high} : Shape();
  }
  for (const Extent &value : values.value_or(Shape()))
    if (node.expect(isManageable(value), "{0}", message) &&
        node.builder.expectAtMost(least, value, "{0}", message))
      node.builder.expectAtMost(value, most, "{0}", message);
  return values.has_value();
}

static void assertRange(Term integers, const Extent &least, const Extent &most,
                        StringRef message) {
  auto isWithin = [&](Term element) {
    bool isSigned = isSignedInteger(element.getType());
    Term wide = element.to(ElementType::I64);
    return (wide >= (isSigned ? least : maximum(least, 0))) & (wide <= most);
  };
  assertOfEach(integers, isWithin, message);
}

void requireIndices(Node &node, Term indices, const Extent &size) {
  std::string message =
      "an index is out of range for an axis of size " + size.str();
  auto check = [&](int64_t index) {
    return node.expect(-size.getMax() <= index && index < size.getMax(),
                       "index {0} is out of range for an axis of size {1}",
                       index, size);
  };
  if (!requireOfSymbols(node, indices, -size, size - 1, message) &&
      checkVisible(node, indices, check))
    assertRange(indices, -size, size - 1, message);
}

void requireRange(Node &node, Term integers, const Extent &least,
                  const Extent &most, StringRef name, StringRef limit) {
  std::string message =
      llvm::formatv("{0} is out of range for {1}", name, limit);
  if (least.isNumber())
    message += llvm::formatv(": expected {0} to {1}", least, most);
  auto check = [&](int64_t value) {
    return node.expect(least.getMin() <= value && value <= most.getMax(),
                       "{0}, but got {1}", message, value);
  };
  if (!requireOfSymbols(node, integers, least, most, message) &&
      checkVisible(node, integers, check))
    assertRange(integers, least, most, message);
}

void requireNonzero(Node &node, Term divisors) {
  constexpr const char *message = "integer division by zero";
  auto check = [&](int64_t value) { return node.expect(value != 0, message); };
  if (std::optional<Shape> sizes = node.values.shapes.getExtents(divisors);
      sizes && llvm::all_of(*sizes, isNonNegative)) {
    for (const Extent &size : *sizes)
      node.builder.expectAtMost(1, size, message);
    return;
  }
  if (checkVisible(node, divisors, check))
    assertOfEach(divisors, [](Term divisor) { return divisor != 0; }, message);
}

} // namespace qdq::importer
