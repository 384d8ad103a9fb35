//===- ExtentBounds.cpp - Proves inequalities of symbolic sizes -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Support/Extent.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <cmath>

using namespace llvm;
using namespace qdq;
using Factor = Extent::Factor;
using Kind = Factor::Kind;

/// Stands for any number that is larger.
constexpr int64_t kUnbounded = int64_t(1) << 61;

static int64_t multiplySaturating(int64_t lhs, int64_t rhs) {
  int64_t product;
  if (MulOverflow(lhs, rhs, product))
    return (lhs < 0) == (rhs < 0) ? kUnbounded : -kUnbounded;
  return std::clamp(product, -kUnbounded, kUnbounded);
}

std::pair<int64_t, int64_t> Extent::getRange() const {
  // An unbounded term leaves its side unbounded, whatever the others add.
  auto add = [](int64_t sum, int64_t term, int64_t infinity) {
    return sum == infinity || term == infinity
               ? infinity
               : std::clamp(sum + term, -kUnbounded, kUnbounded);
  };
  int64_t min = std::clamp(offset, -kUnbounded, kUnbounded), max = min;
  for (const Term &term : getTerms()) {
    int64_t low = term.coefficient, high = low;
    for (const FactorRef &factor : term.factors)
      std::tie(low, high) =
          std::minmax({multiplySaturating(low, factor->min),
                       multiplySaturating(low, factor->max),
                       multiplySaturating(high, factor->min),
                       multiplySaturating(high, factor->max)});
    min = add(min, low, -kUnbounded);
    max = add(max, high, kUnbounded);
  }
  return {min, max};
}

static double sumMagnitudes(const Extent &extent) {
  double sum = std::abs(double(extent.getOffset()));
  for (const Extent::Term &term : extent.getTerms())
    sum += std::abs(double(term.coefficient));
  return sum;
}

static unsigned getDepth(const Factor &factor) {
  unsigned depth = 0;
  for (const Extent *operand : {&factor.lhs, &factor.rhs})
    for (const Extent::Term &term : operand->getTerms())
      for (const Extent::FactorRef &inner : term.factors)
        depth = std::max(depth, getDepth(*inner) + 1);
  return depth;
}

/// The value where each symbol is as near to `wanted` as its bounds allow, or
/// nothing if that overflows.
static std::optional<int64_t> evaluateNear(const Extent &extent,
                                           int64_t wanted) {
  int64_t sum = extent.getOffset();
  for (const Extent::Term &term : extent.getTerms()) {
    int64_t product = term.coefficient;
    for (const Extent::FactorRef &factor : term.factors) {
      int64_t value = std::clamp(wanted, factor->min, factor->max);
      if (factor->kind != Kind::Symbol) {
        std::optional<int64_t> lhs = evaluateNear(factor->lhs, wanted),
                               rhs = evaluateNear(factor->rhs, wanted);
        if (!lhs || !rhs)
          return std::nullopt;
        value = factor->kind == Kind::Minimum ? std::min(*lhs, *rhs)
                : factor->kind == Kind::Maximum
                    ? std::max(*lhs, *rhs)
                    : divideFloorSigned(*lhs, std::max<int64_t>(*rhs, 1));
      }
      if (MulOverflow(product, value, product))
        return std::nullopt;
    }
    if (AddOverflow(sum, product, sum))
      return std::nullopt;
  }
  return sum;
}

/// Eliminates one factor at a time. With the extent as `rest + factor * slope`,
/// the factor gives way to a lower bound if the slope is never negative, to an
/// upper bound if it is never positive, and to both otherwise. For example, in
/// `n - 8 * floordiv(n, 8)` the slope is -8 and the bound `n / 8`, which leaves
/// 0.
bool qdq::isNonNegative(const Extent &extent) {
  if (extent.isNumber())
    return extent.getNumber() >= 0;
  if (auto [min, max] = extent.getRange(); min >= 0 || max < 0)
    return min >= 0;
  // Most claims are false, and an example shows that sooner than a search.
  for (int64_t wanted : {0, 1, 1001})
    if (evaluateNear(extent, wanted).value_or(0) < 0)
      return false;

  // The deepest goes first, so that its operands can still cancel.
  Extent::FactorRef factor;
  for (const Extent::Term &term : extent.getTerms())
    for (const Extent::FactorRef &candidate : term.factors)
      if (!factor || getDepth(*candidate) > getDepth(*factor))
        factor = candidate;
  Extent variable = Extent::get(factor);
  Extent slope;
  for (const Extent::Term &term : extent.getTerms())
    slope += divideExactly(Extent::getSum(0, {term}), variable).value_or(0);
  Extent rest = extent - variable * slope;
  bool rises = isNonNegative(slope), falls = !rises && isNonNegative(-slope);

  // With `bound / divisor` for the factor. An integer above -1 is not negative.
  auto holdsAt = [&](const Extent &bound, int64_t divisor = 1) {
    return sumMagnitudes(rest) * double(divisor) +
                   sumMagnitudes(bound) * sumMagnitudes(slope) <
               double(kUnbounded) &&
           isNonNegative(rest * divisor + bound * slope + (divisor - 1));
  };
  auto holdsBetween = [&](const Extent &low, const Extent &high,
                          int64_t divisor = 1) {
    return (falls || holdsAt(low, divisor)) &&
           (rises || holdsAt(high, divisor));
  };
  const Extent &lhs = factor->lhs, &rhs = factor->rhs;
  if (factor->kind == Kind::Minimum || factor->kind == Kind::Maximum) {
    bool isEitherEnough = factor->kind == Kind::Minimum ? falls : rises;
    return isEitherEnough ? holdsAt(lhs) || holdsAt(rhs)
                          : holdsAt(lhs) && holdsAt(rhs);
  }
  if (factor->kind == Kind::Quotient && rhs.isNumber() &&
      holdsBetween(lhs - rhs + 1, lhs, rhs.getNumber()))
    return true;
  return holdsBetween(factor->min, factor->max);
}
