//===- ValueTable.cpp - Turns symbolic sizes into a bundle's values -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/Export/ValueTable.h"

#include "QDQ/Dialect/Plan/RunSymbol.h"
#include "Support/Text.h"

using namespace qdq;
using Op = DerivedValue::Op;

Amount ValueTable::apply(Op op, Amount lhs, Amount rhs) {
  plan.values.push_back(
      {"%" + std::to_string(plan.values.size()), op, lhs, rhs});
  return Amount::value(plan.values.size() - 1);
}

Amount ValueTable::getFactor(const Extent::Factor &factor) {
  using Kind = Extent::Factor::Kind;
  if (factor.kind == Kind::Symbol) {
    auto [entry, isNew] = symbols.try_emplace(factor.name, plan.symbols.size());
    Symbol::Source source = factor.name == plan::kRunSymbol
                                ? Symbol::Source::Run
                                : Symbol::Source::Shape;
    if (isNew)
      plan.symbols.push_back(
          {toUTF8(factor.name), source, factor.min, factor.max});
    return Amount::symbol(entry->second);
  }
  Amount lhs = get(factor.lhs);
  if (factor.kind == Kind::Quotient)
    return apply(Op::FloorDivide, lhs, get(maximum(factor.rhs, 1)));
  return apply(factor.kind == Kind::Minimum ? Op::Min : Op::Max, lhs,
               get(factor.rhs));
}

unsigned ValueTable::define(const Extent &symbol, Symbol::Source source) {
  unsigned index = get(symbol).getIndex();
  plan.symbols[index].source = source;
  plan.symbols[index].min = symbol.getMin();
  plan.symbols[index].max = symbol.getMax();
  return index;
}

/// Peels off one operation at a time, so that extents share their first terms.
Amount ValueTable::get(const Extent &extent) {
  if (extent.isNumber())
    return extent.getNumber();
  if (auto known = amounts.find(extent); known != amounts.end())
    return known->second;
  if (const Extent::Factor *factor = extent.getSoleFactor())
    return amounts[extent] = getFactor(*factor);

  const Extent::Term &last = extent.getTerms().back();
  Extent summand = last.coefficient;
  for (const Extent::FactorRef &factor : last.factors)
    summand *= Extent::get(factor);
  if (extent.getOffset() != 0)
    summand = extent.getOffset();
  bool isSum = summand != extent;
  Extent rhs = isSum                   ? summand
               : last.coefficient != 1 ? last.coefficient
                                       : Extent::get(last.factors.back());
  Amount lhs = get(isSum ? extent - rhs : *divideExactly(extent, rhs));
  return amounts[extent] = apply(isSum ? Op::Add : Op::Multiply, lhs, get(rhs));
}
