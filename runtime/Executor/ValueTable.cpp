//===- ValueTable.cpp - The symbols and values of a run -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "runtime/Executor/ValueTable.h"

#include "Support/Error.h"

#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace qdq;
using namespace qdq::runtime;
using namespace llvm;

/// Gives false if there is no result. `checkedAdd` and its kin go through
/// APInt, too slowly for a step of a loop.
static bool compute(DerivedValue::Op op, int64_t lhs, int64_t rhs,
                    int64_t &result) {
  switch (op) {
  case DerivedValue::Op::Add:
    return !AddOverflow(lhs, rhs, result);
  case DerivedValue::Op::Subtract:
    return !SubOverflow(lhs, rhs, result);
  case DerivedValue::Op::Multiply:
    return !MulOverflow(lhs, rhs, result);
  case DerivedValue::Op::FloorDivide:
  case DerivedValue::Op::CeilDivide:
    if (rhs == 0 || divideSignedWouldOverflow(lhs, rhs))
      return false;
    result = op == DerivedValue::Op::FloorDivide ? divideFloorSigned(lhs, rhs)
                                                 : divideCeilSigned(lhs, rhs);
    return true;
  case DerivedValue::Op::Min:
    result = std::min(lhs, rhs);
    return true;
  case DerivedValue::Op::Max:
    result = std::max(lhs, rhs);
    return true;
  }
  llvm_unreachable("unknown op");
}

static bool passes(Condition::Test test, int64_t lhs, int64_t rhs) {
  switch (test) {
  case Condition::Test::Less:
    return lhs < rhs;
  case Condition::Test::LessOrEqual:
    return lhs <= rhs;
  case Condition::Test::Equal:
    return lhs == rhs;
  case Condition::Test::NotEqual:
    return lhs != rhs;
  }
  llvm_unreachable("unknown test");
}

void ValueTable::set(unsigned symbol, std::optional<int64_t> number) {
  if (std::exchange(symbols[symbol], number) == number)
    return;
  ++version;
  lastSet = symbol;
}

bool ValueTable::dependsOn(Amount amount, unsigned symbol) {
  if (amount.getKind() == Amount::Kind::Value)
    return binary_search(getDependents(symbol), amount.getIndex());
  return !amount.isFixed() && amount.getIndex() == symbol;
}

ArrayRef<unsigned> ValueTable::getDependents(unsigned symbol) {
  if (!dependents[symbol]) {
    // Operands are earlier values, for which `dependsOn` may already answer.
    std::vector<unsigned> &found = dependents[symbol].emplace();
    for (auto [index, value] : enumerate(plan.values))
      if (dependsOn(value.lhs, symbol) || dependsOn(value.rhs, symbol))
        found.push_back(index);
  }
  return *dependents[symbol];
}

void ValueTable::computeValue(unsigned index) {
  const DerivedValue &value = plan.values[index];
  auto load = [&](Amount amount, int64_t &number) {
    if (amount.isFixed()) {
      number = amount.getFixed();
      return true;
    }
    const std::optional<int64_t> &known =
        (amount.getKind() == Amount::Kind::Symbol ? symbols
                                                  : values)[amount.getIndex()];
    number = known.value_or(0);
    return known.has_value();
  };
  int64_t lhs, rhs, result;
  if (load(value.lhs, lhs) && load(value.rhs, rhs) &&
      compute(value.op, lhs, rhs, result))
    values[index] = result;
  else
    values[index].reset();
}

/// A step of a loop changes one symbol, and so only a few of a large plan's
/// values.
void ValueTable::computeValues() {
  bool hasOneChange = computedVersion != 0 && findOnlyChange(computedVersion);
  computedVersion = version;
  if (hasOneChange)
    for (unsigned index : getDependents(lastSet))
      computeValue(index);
  else
    for (unsigned index = 0; index < values.size(); ++index)
      computeValue(index);
}

std::optional<int64_t> ValueTable::find(Amount amount) {
  if (amount.isFixed())
    return amount.getFixed();
  if (amount.getKind() == Amount::Kind::Symbol)
    return symbols[amount.getIndex()];
  if (computedVersion != version)
    computeValues();
  return values[amount.getIndex()];
}

Error ValueTable::explainUnknown(Amount amount) {
  while (amount.getKind() == Amount::Kind::Value) {
    const DerivedValue &value = plan.values[amount.getIndex()];
    std::optional<int64_t> lhs = find(value.lhs), rhs = find(value.rhs);
    if (lhs && rhs)
      return makeError("the value '{0}' {1}, where {2}", value.name,
                       *rhs == 0 ? "divides by zero" : "overflows",
                       describeSymbols());
    amount = lhs ? value.rhs : value.lhs;
  }
  return makeError("the plan uses the symbol '{0}' before a step sets it",
                   plan.getName(amount));
}

Expected<int64_t> ValueTable::get(Amount amount) {
  if (std::optional<int64_t> number = find(amount))
    return *number;
  return explainUnknown(amount);
}

Expected<bool> ValueTable::holds(ArrayRef<Condition> guard) {
  for (const Condition &condition : guard) {
    std::optional<int64_t> lhs = find(condition.lhs), rhs = find(condition.rhs);
    if (!lhs || !rhs)
      return explainUnknown(lhs ? condition.rhs : condition.lhs);
    if (!passes(condition.test, *lhs, *rhs))
      return false;
  }
  return true;
}

Error ValueTable::check(ArrayRef<Requirement> requirements) {
  for (const Requirement &requirement : requirements) {
    Expected<bool> isMet = holds(requirement.condition);
    if (!isMet)
      return isMet.takeError();
    if (!*isMet)
      return makeError("{0}, where {1}", requirement.message,
                       describeSymbols({requirement.condition.lhs,
                                        requirement.condition.rhs}));
  }
  return Error::success();
}

Error ValueTable::checkBounds(unsigned symbol, int64_t number) const {
  const Symbol &bounds = plan.symbols[symbol];
  if (bounds.min <= number && number <= bounds.max)
    return Error::success();
  return makeError("expected '{0}' to be from {1} to {2}, but got {3}",
                   bounds.name, bounds.min, bounds.max, number);
}

std::string ValueTable::describeSymbols(ArrayRef<Amount> about) const {
  BitVector usedSymbols(symbols.size(), about.empty()),
      usedValues(values.size());
  auto use = [&](Amount amount) {
    if (!amount.isFixed())
      (amount.getKind() == Amount::Kind::Symbol ? usedSymbols : usedValues)
          .set(amount.getIndex());
  };
  for_each(about, use);
  for (int index = usedValues.find_last(); index >= 0;
       index = usedValues.find_prev(index)) {
    use(plan.values[index].lhs);
    use(plan.values[index].rhs);
  }

  SmallVector<std::string> parts;
  for (auto [index, symbol, number] : enumerate(plan.symbols, symbols))
    if (number && symbol.source != Symbol::Source::Alias &&
        symbol.source != Symbol::Source::Run &&
        (symbol.source != Symbol::Source::Buffer || usedSymbols[index]))
      parts.push_back(formatv("{0} = {1}", symbol.name, *number));
  return parts.empty() ? "no symbol is set" : join(parts, ", ");
}
