//===- Compare.cpp - When two tensors agree -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Verify/Compare.h"

#include "QDQ/Dialect/QDQ/QDQ.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/Format.h"

#include <cmath>

using namespace mlir;
using namespace qdq;
using namespace qdq::verify;

Tolerance::Tolerance(ModuleOp module, bool exact) : exact(exact) {
  module.walk([&](Operation *op) {
    for (Type type : op->getResultTypes())
      if (Type element = getElementTypeOrSelf(type); element.isBF16())
        relative = std::max(relative, 3e-2);
      else if (element.isF16())
        relative = std::max(relative, 4e-3);
  });
}

/// A code's position among the codes of its type, in order of value.
static double getOrdinal(const Tensor &codes, int64_t index) {
  double value = codes.getDouble(index);
  ElementType type = codes.getElementType();
  if (!isFloat(type) || !std::isfinite(value))
    return value;
  return std::copysign(encodeElement(type, std::abs(value)), value);
}

/// The least and the greatest of zero and the finite elements.
static std::pair<double, double> getRange(const Tensor &tensor) {
  double least = 0, greatest = 0;
  for (int64_t index : llvm::seq(tensor.getNumElements())) {
    if (double value = tensor.getDouble(index); std::isfinite(value)) {
      least = std::min(least, value);
      greatest = std::max(greatest, value);
    }
  }
  return {least, greatest};
}

namespace {
struct Measurement : Comparison {
  /// The sums of the squares of the expected values and of the errors.
  double signal = 0, noise = 0;
  /// The largest expected magnitude.
  double peak = 0;

  Measurement(const Tensor &actual, const Tensor &expected, bool inSteps);

  /// Each element is bounded too, since one wrong element in a million would
  /// hardly move the norm.
  bool isClose(Tolerance tolerance) const {
    return noise <= tolerance.relative * tolerance.relative * signal &&
           maxError <= tolerance.getElementError(peak);
  }
  /// Few values lie near a tie, while a wrong rounding mode moves about half of
  /// the codes, and a wrong zero point all of them.
  bool isWithinOneStep(int64_t numExcused = 0) const {
    return maxError <= 1 && numDifferent - numExcused <= 4 + numElements / 4;
  }
};
} // namespace

Measurement::Measurement(const Tensor &actual, const Tensor &expected,
                         bool inSteps) {
  isInSteps = inSteps;
  numElements = expected.getNumElements();
  if (actual.getShape() != expected.getShape()) {
    differsInShape = true;
    numDifferent = numElements = std::max<int64_t>(numElements, 1);
    maxError = noise = INFINITY;
    worstActual = actual.getSpec().str();
    worstExpected = expected.getSpec().str();
    return;
  }
  auto get = [&](const Tensor &tensor, int64_t index) {
    return inSteps ? getOrdinal(tensor, index) : tensor.getDouble(index);
  };
  for (int64_t index = 0; index < numElements; ++index) {
    double want = get(expected, index);
    if (std::isfinite(want)) {
      signal += want * want;
      peak = std::max(peak, std::abs(want));
    }
    if (actual.getBits(index) == expected.getBits(index))
      continue;
    double got = get(actual, index);
    if (std::isnan(got) && std::isnan(want))
      continue;
    double error = std::isnan(got - want) ? INFINITY : std::abs(got - want);
    noise += error * error;
    if (numDifferent++ == 0 || error > maxError) {
      maxError = error;
      worstIndex = index;
    }
  }
  if (numDifferent == 0)
    return;
  worstActual = actual.formatElement(worstIndex);
  worstExpected = expected.formatElement(worstIndex);
  if (!inSteps && isFloat(expected.getElementType()))
    decibels = 10 * std::log10(noise == 0 ? INFINITY : signal / noise);
}

static bool holdsCodes(Value value, ElementType type) {
  return value.getDefiningOp<QuantizeOp>() ||
         (isFloat(type) && getBitWidth(type) <= 8);
}

Comparison verify::compare(Value value, const Tensor &actual,
                           const Tensor &expected, Tolerance tolerance) {
  ElementType type = expected.getElementType();
  bool isCodes = holdsCodes(value, type);
  Measurement result(actual, expected, isCodes);
  if (tolerance.exact || !(isCodes || isFloat(type)))
    result.agrees = result.numDifferent == 0;
  else
    result.agrees =
        isCodes ? result.isWithinOneStep() : result.isClose(tolerance);
  return result;
}

double verify::getDistance(Value value, const Tensor &actual,
                           const Tensor &expected) {
  ElementType type = expected.getElementType();
  bool isCodes = holdsCodes(value, type);
  Measurement result(actual, expected, isCodes);
  return isCodes || isFloat(type) || result.differsInShape
             ? std::sqrt(result.noise)
             : double(result.numDifferent);
}

/// Whether the tolerance could take the input of each code that moved past the
/// tie in between. With a step of 1, that lets 2.499 round to 3, but not 2.3.
static bool movesOnlyNearTies(const Measurement &codes, Reals reals,
                              Tolerance tolerance) {
  // Any number of values may be at a tie to within f32's rounding: a tanh that
  // saturates at -1 and 1 is quantized dynamically to -127.5 and 127.5.
  constexpr double kRoundingError = 1e-6;
  int64_t numAtTies = 0;
  auto [least, greatest] = getRange(reals.input);
  double slack = tolerance.getElementError(std::max(-least, greatest));
  for (int64_t index : llvm::seq(codes.numElements)) {
    double got = reals.actual.getDouble(index);
    double want = reals.expected.getDouble(index);
    if (got == want || (std::isnan(got) && std::isnan(want)))
      continue;
    double tie = (got + want) / 2;
    double distance = std::abs(reals.input.getDouble(index) - tie);
    if (std::isnan(distance) || distance > slack)
      return false;
    numAtTies += distance <= kRoundingError * std::abs(tie);
  }
  return codes.isWithinOneStep(numAtTies);
}

Comparison verify::compareCodes(const Tensor &actual, const Tensor &expected,
                                Reals reals, Tolerance tolerance) {
  Measurement result(actual, expected, /*inSteps=*/true);
  result.agrees = result.numDifferent == 0;
  if (result.agrees || result.differsInShape)
    return result;
  Measurement asReals(reals.actual, reals.expected, /*inSteps=*/false);
  result.decibels = asReals.decibels;
  if (tolerance.exact)
    return result;

  // A step may be smaller than the tolerance: one unit in the last place of an
  // f16 can be 32 steps of a 16-bit code.
  double numSteps = std::ldexp(1, getBitWidth(actual.getElementType()));
  bool hasFineSteps = tolerance.getElementError(numSteps) > 1;
  result.agrees = movesOnlyNearTies(result, reals, tolerance) ||
                  (hasFineSteps && asReals.isClose(tolerance));
  return result;
}

Comparison verify::compareZeroPoints(const Tensor &actual,
                                     const Tensor &expected,
                                     const Tensor &input, Tolerance tolerance) {
  Measurement result(actual, expected, /*inSteps=*/true);
  ElementType type = expected.getElementType();
  double lowestCode = decodeElement(type, encodeElement(type, -INFINITY));
  double numSteps = std::ldexp(1, getBitWidth(type)) - 1;
  auto [least, greatest] = getRange(input);
  double unrounded = lowestCode - least / (greatest - least) * numSteps;
  result.agrees =
      result.numDifferent == 0 ||
      (!tolerance.exact && std::abs(actual.getDouble(0) - unrounded) <=
                               0.5 + tolerance.getElementError(numSteps));
  return result;
}

raw_ostream &qdq::operator<<(raw_ostream &os, const Comparison &comparison) {
  if (comparison.differsInShape)
    return os << "it is " << comparison.worstActual << ", expected "
              << comparison.worstExpected;
  if (comparison.numDifferent == 0)
    return os << "all " << comparison.numElements << " elements are identical";
  os << comparison.numDifferent << " of " << comparison.numElements
     << " elements differ, by up to "
     << llvm::format(comparison.isInSteps ? "%.0f" : "%.3g",
                     comparison.maxError);
  if (comparison.isInSteps)
    os << (comparison.maxError == 1 ? " step" : " steps");
  if (comparison.decibels)
    os << llvm::format(" (%.1f dB)", *comparison.decibels);
  return os << "; element " << comparison.worstIndex << " is "
            << comparison.worstActual << ", expected "
            << comparison.worstExpected;
}
