//===- SizeFacts.cpp - What a model requires of its sizes -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Support/SizeFacts.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/Twine.h"

#include <cmath>
#include <set>

using namespace llvm;
using namespace qdq;
using Factor = Extent::Factor;

static double sumMagnitudes(const Extent &extent) {
  double sum = std::abs(double(extent.getOffset()));
  for (const Extent::Term &term : extent.getTerms())
    sum += std::abs(double(term.coefficient));
  return sum;
}

/// Takes the cost of each factor from `budget`.
static bool fitsBudget(const Extent &extent, int &budget) {
  for (const Extent::Term &term : extent.getTerms()) {
    for (const Extent::FactorRef &factor : term.factors) {
      // A proof takes each minimum and maximum both ways.
      bool branches = factor->kind == Factor::Kind::Minimum ||
                      factor->kind == Factor::Kind::Maximum;
      budget -= branches ? 4 : 1;
      if (budget < 0 || !fitsBudget(factor->lhs, budget) ||
          !fitsBudget(factor->rhs, budget))
        return false;
    }
  }
  return sumMagnitudes(extent) <= 0x1p48;
}

bool qdq::isManageable(const Extent &extent) {
  int budget = 256;
  return fitsBudget(extent, budget);
}

std::optional<Extent> qdq::multiplyChecked(const Extent &lhs,
                                           const Extent &rhs) {
  if (sumMagnitudes(lhs) * sumMagnitudes(rhs) > 0x1p60)
    return std::nullopt;
  return lhs * rhs;
}

Extent SizeFacts::addLateSymbol(StringRef name) {
  stages[name] = ++lastStage;
  return getSymbol(name);
}

Extent SizeFacts::getSymbol(StringRef name) {
  stages.try_emplace(name, lastStage);
  return values.try_emplace(name.str(), Extent::getSymbol(name)).first->second;
}

Extent SizeFacts::simplify(const Extent &extent) const {
  return extent.substitute([&](const Factor &symbol) {
    const auto *known = values.find(symbol.name);
    return known != values.end()
               ? known->second
               : Extent::getSymbol(symbol.name, symbol.min, symbol.max);
  });
}

Extents SizeFacts::simplify(ArrayRef<Extent> extents) const {
  return map_to_vector<4>(
      extents, [&](const Extent &extent) { return simplify(extent); });
}

static Extent replaceSymbol(const Extent &extent, StringRef name,
                            const Extent &value) {
  return extent.substitute([&](const Factor &symbol) {
    return symbol.name == name
               ? value
               : Extent::getSymbol(symbol.name, symbol.min, symbol.max);
  });
}

void SizeFacts::define(StringRef name, const Extent &value) {
  for (auto &entry : values)
    entry.second = replaceSymbol(entry.second, name, value);
  ++version;
}

/// Later symbols give way to earlier ones. But a value that cannot be negative
/// wins: `total = past + sequence` is better than `past = total - sequence`.
std::optional<std::pair<Extent, Extent>>
SizeFacts::solve(const Extent &difference) const {
  auto getStage = [&](const Extent &extent) {
    unsigned stage = 0;
    extent.forEachSymbol([&](const Factor &symbol) {
      stage = std::max(stage, stages.lookup(symbol.name));
    });
    return stage;
  };
  unsigned stage = getStage(difference);
  std::optional<std::pair<Extent, Extent>> best;
  for (const auto &[name, symbol] : values) {
    const Factor *factor = symbol.getSoleFactor();
    if (!factor || factor->name != name || stages.lookup(name) != stage)
      continue;
    Extent rest = replaceSymbol(difference, name, 0);
    std::optional<Extent> slope = divideExactly(difference - rest, symbol);
    if (!slope || !slope->isNumber() || *slope == 0)
      continue;
    std::optional<Extent> value = divideExactly(-rest, *slope);
    if (!value && getStage(rest) < stage)
      value = slope->getNumber() > 0 ? -rest / *slope : rest / -*slope;
    if (value &&
        (!best || isNonNegative(*value) || !isNonNegative(best->second)))
      best.emplace(symbol, *value);
  }
  return best;
}

bool SizeFacts::requireEqual(const Extent &lhs, const Extent &rhs,
                             const Twine &message) {
  Extent difference = simplify(lhs - rhs);
  if (difference.isNumber())
    return difference == 0;
  std::optional<std::pair<Extent, Extent>> solution = solve(difference);
  if (!solution)
    return requireAtMost(lhs, rhs, message) && requireAtMost(rhs, lhs, message);

  auto [symbol, value] = *solution;
  if (isLess(value, symbol.getMin()) || isLess(symbol.getMax(), value))
    return false;
  define(symbol.getSoleFactor()->name, value);
  // A quotient must leave no remainder.
  return requireEqual(lhs, rhs, message) &&
         requireAtMost(symbol.getMin(), value, message) &&
         (symbol.getMax() == Extent::kMaxSymbol ||
          requireAtMost(value, symbol.getMax(), message));
}

/// Cuts off each end of the symbol's range in which `slack` must be negative.
void SizeFacts::tighten(const Factor &symbol, const Extent &slack) {
  auto failsIn = [&](int64_t min, int64_t max) {
    return isLess(replaceSymbol(slack, symbol.name,
                                Extent::getSymbol(symbol.name, min, max)),
                  0);
  };
  int64_t min = symbol.min, max = symbol.max;
  for (bool isLow : {true, false}) {
    auto failsAtEnd = [&](int64_t count) {
      return count <= max - min && (isLow ? failsIn(min, min + count - 1)
                                          : failsIn(max - count + 1, max));
    };
    if (!failsAtEnd(1))
      continue;
    int64_t count = 0;
    for (int64_t step = (Extent::kMaxSymbol + 1) / 2; step > 0; step /= 2)
      if (failsAtEnd(count + step))
        count += step;
    (isLow ? min : max) += isLow ? count : -count;
  }
  if (min != symbol.min || max != symbol.max)
    define(symbol.name, Extent::getSymbol(symbol.name, min, max));
}

bool SizeFacts::requireAtMost(const Extent &lhs, const Extent &rhs,
                              const Twine &message) {
  Extent slack = simplify(rhs - lhs);
  if (isNonNegative(slack))
    return true;
  if (isLess(slack, 0))
    return false;
  requirements.push_back({slack, message.str()});

  std::set<std::string> names;
  slack.forEachSymbol([&](const Factor &symbol) { names.insert(symbol.name); });
  if (names.size() == 1) {
    Extent symbol = getSymbol(*names.begin());
    tighten(*symbol.getSoleFactor(), slack);
  }
  return !isLess(simplify(slack), 0);
}

std::vector<SizeFacts::Requirement> SizeFacts::getRequirements() const {
  std::vector<Requirement> open;
  std::set<Extent, Extent::Order> seen;
  for (const Requirement &requirement : requirements)
    if (Extent slack = simplify(requirement.slack);
        !isNonNegative(slack) && seen.insert(slack).second)
      open.push_back({slack, requirement.message});
  return open;
}
