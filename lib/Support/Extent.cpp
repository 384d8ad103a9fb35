//===- Extent.cpp - The normal form of a symbolic size --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Support/Extent.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <cmath>
#include <numeric>

using namespace llvm;
using namespace qdq;
using Factor = Extent::Factor;
using FactorRef = Extent::FactorRef;
using Kind = Factor::Kind;

//===----------------------------------------------------------------------===//
// Order
//===----------------------------------------------------------------------===//

template <typename T>
static int compareValues(const T &lhs, const T &rhs) {
  return lhs < rhs ? -1 : rhs < lhs;
}

static int compareFactors(const FactorRef &lhs, const FactorRef &rhs) {
  if (lhs == rhs)
    return 0;
  if (int order =
          compareValues(std::tie(lhs->kind, lhs->name, lhs->min, lhs->max),
                        std::tie(rhs->kind, rhs->name, rhs->min, rhs->max)))
    return order;
  int order = lhs->lhs.compare(rhs->lhs);
  return order ? order : lhs->rhs.compare(rhs->rhs);
}

static bool isBefore(const FactorRef &lhs, const FactorRef &rhs) {
  return compareFactors(lhs, rhs) < 0;
}

/// The graded lexicographic order, which long division relies on.
static int compareMonomials(ArrayRef<FactorRef> lhs, ArrayRef<FactorRef> rhs) {
  if (lhs.size() != rhs.size())
    return compareValues(rhs.size(), lhs.size());
  for (auto [left, right] : zip_equal(lhs, rhs))
    if (int order = compareFactors(left, right))
      return order;
  return 0;
}

int Extent::compareTerms(const Extent &other) const {
  for (auto [lhs, rhs] : zip(getTerms(), other.getTerms())) {
    if (lhs.coefficient != rhs.coefficient)
      return compareValues(lhs.coefficient, rhs.coefficient);
    if (int order = compareMonomials(lhs.factors, rhs.factors))
      return order;
  }
  return compareValues(getTerms().size(), other.getTerms().size());
}

hash_code qdq::hash_value(const Extent &extent) {
  hash_code hash = llvm::hash_value(extent.getOffset());
  for (const Extent::Term &term : extent.getTerms())
    for (const FactorRef &factor : term.factors)
      hash = hash_combine(hash, term.coefficient, factor->name, factor->lhs);
  return hash;
}

//===----------------------------------------------------------------------===//
// Sums and products
//===----------------------------------------------------------------------===//

Extent Extent::getSum(int64_t offset, std::vector<Term> summands) {
  sort(summands, [](const Term &lhs, const Term &rhs) {
    return compareMonomials(lhs.factors, rhs.factors) < 0;
  });
  std::vector<Term> merged;
  for (Term &term : summands) {
    if (term.factors.empty())
      offset += uint64_t(term.coefficient);
    else if (!merged.empty() &&
             compareMonomials(merged.back().factors, term.factors) == 0)
      merged.back().coefficient += uint64_t(term.coefficient);
    else
      merged.push_back(std::move(term));
  }
  erase_if(merged, [](const Term &term) { return term.coefficient == 0; });
  Extent sum = offset;
  if (!merged.empty())
    sum.terms = std::make_shared<std::vector<Term>>(std::move(merged));
  return sum;
}

Extent Extent::get(Factor factor) {
  if (factor.min == factor.max)
    return factor.min;
  return get(std::make_shared<const Factor>(std::move(factor)));
}

Extent Extent::getSymbol(StringRef name, int64_t min, int64_t max) {
  assert(0 <= min && min <= max && "expected the bounds of a size");
  return get({Kind::Symbol, name.str(), 0, 0, min, max});
}

const Factor *Extent::getSoleFactor() const {
  if (offset != 0 || getTerms().size() != 1)
    return nullptr;
  const Term &term = terms->front();
  return term.coefficient == 1 && term.factors.size() == 1
             ? term.factors.front().get()
             : nullptr;
}

/// The terms, and then any offset as a term with no factor.
static std::vector<Extent::Term> getSummands(const Extent &extent) {
  std::vector<Extent::Term> summands = extent.getTerms();
  if (extent.getOffset() != 0)
    summands.push_back({extent.getOffset(), {}});
  return summands;
}

Extent Extent::add(const Extent &lhs, const Extent &rhs) {
  if (!lhs.terms || !rhs.terms) {
    Extent sum = lhs.terms ? lhs : rhs;
    sum.offset = int64_t(uint64_t(lhs.offset) + uint64_t(rhs.offset));
    return sum;
  }
  std::vector<Term> summands = getSummands(lhs);
  append_range(summands, rhs.getTerms());
  return getSum(rhs.offset, std::move(summands));
}

Extent Extent::multiply(const Extent &lhs, const Extent &rhs) {
  if (lhs == 1 || rhs == 1)
    return lhs == 1 ? rhs : lhs;
  if (lhs == 0 || rhs == 0)
    return 0;
  if (lhs.isNumber())
    return multiply(rhs, lhs);
  // A small number keeps the order of the terms, and wraps none to 0.
  if (rhs.isNumber() && isInt<32>(rhs.offset) &&
      all_of(*lhs.terms,
             [](const Term &term) { return isInt<32>(term.coefficient); })) {
    auto scaled = std::make_shared<std::vector<Term>>(*lhs.terms);
    for (Term &term : *scaled)
      term.coefficient *= rhs.offset;
    Extent product = Extent(lhs.offset) * rhs;
    product.terms = std::move(scaled);
    return product;
  }
  std::vector<Term> products, rights = getSummands(rhs);
  for (const Term &left : getSummands(lhs)) {
    for (const Term &right : rights) {
      Term &product = products.emplace_back();
      product.coefficient =
          int64_t(uint64_t(left.coefficient) * uint64_t(right.coefficient));
      std::merge(left.factors.begin(), left.factors.end(),
                 right.factors.begin(), right.factors.end(),
                 std::back_inserter(product.factors), isBefore);
    }
  }
  return getSum(0, std::move(products));
}

Extent qdq::getProduct(ArrayRef<Extent> extents) {
  Extent product = 1;
  for (const Extent &extent : extents)
    product *= extent;
  return product;
}

//===----------------------------------------------------------------------===//
// Division
//===----------------------------------------------------------------------===//

int64_t Extent::getDivisor() const {
  int64_t divisor = std::abs(offset);
  for (const Term &term : getTerms())
    divisor = std::gcd(divisor, term.coefficient);
  return divisor;
}

std::optional<Extent> qdq::divideExactly(const Extent &lhs, const Extent &rhs) {
  if (lhs == 0)
    return 0;
  if (rhs == 0 || lhs.getDivisor() % rhs.getDivisor() != 0)
    return std::nullopt;
  if (lhs.isNumber() && rhs.isNumber())
    return lhs.getNumber() / rhs.getNumber();
  if (lhs.isNumber())
    return std::nullopt;
  if (rhs == 1 || lhs == rhs)
    return rhs == 1 ? lhs : 1;
  if (rhs.isNumber()) {
    auto scaled = std::make_shared<std::vector<Extent::Term>>(*lhs.terms);
    for (Extent::Term &term : *scaled)
      term.coefficient /= rhs.offset;
    Extent quotient = lhs.offset / rhs.offset;
    quotient.terms = std::move(scaled);
    return quotient;
  }

  Extent::Term divisor = getSummands(rhs).front();
  Extent quotient, rest = lhs;
  while (rest != 0) {
    Extent::Term leading = getSummands(rest).front();
    Extent::Term digit{leading.coefficient / divisor.coefficient, {}};
    std::set_difference(leading.factors.begin(), leading.factors.end(),
                        divisor.factors.begin(), divisor.factors.end(),
                        std::back_inserter(digit.factors), isBefore);
    if (leading.coefficient % divisor.coefficient != 0 ||
        digit.factors.size() + divisor.factors.size() != leading.factors.size())
      return std::nullopt;
    Extent part = Extent::getSum(0, {digit});
    quotient += part;
    rest -= part * rhs;
  }
  return quotient;
}

Extent qdq::getCommonDivisor(const Extent &lhs, const Extent &rhs) {
  int64_t number = std::gcd(lhs.getDivisor(), rhs.getDivisor());
  if (lhs.isNumber() && rhs.isNumber())
    return number;
  for (const auto &[part, whole] : {std::pair(lhs, rhs), std::pair(rhs, lhs)}) {
    if (part.isNumber())
      continue;
    Extent primitive = *divideExactly(part, part.getDivisor());
    if (primitive.getTerms().front().coefficient < 0)
      primitive = -primitive;
    if (isMultipleOf(whole, primitive))
      return primitive * number;
  }

  std::vector<Extent::Term> summands = getSummands(lhs);
  append_range(summands, getSummands(rhs));
  Extent::Term common{number, summands.front().factors};
  for (const Extent::Term &term : summands) {
    auto candidates = std::exchange(common.factors, {});
    std::set_intersection(candidates.begin(), candidates.end(),
                          term.factors.begin(), term.factors.end(),
                          std::back_inserter(common.factors), isBefore);
  }
  return Extent::getSum(0, {common});
}

Extent Extent::divide(const Extent &lhs, const Extent &rhs) {
  if (!rhs.isNumber()) {
    if (std::optional<Extent> exact = divideExactly(lhs, rhs))
      return *exact;
    if (isNonNegative(lhs) && isLess(lhs, rhs))
      return 0;
    return get({Kind::Quotient, "", lhs, rhs,
                std::min<int64_t>(lhs.getMin(), 0),
                std::max<int64_t>(lhs.getMax(), 0)});
  }
  int64_t divisor = std::max<int64_t>(rhs.offset, 1);
  if (lhs.isNumber())
    return divideFloorSigned(lhs.offset, divisor);

  // (8 * a + 2 * b + 7) / 4 = 2 * a + 1 + (b + 1) / 2
  std::vector<Term> wholes, rests;
  int64_t common = divisor;
  for (const Term &term : lhs.getTerms()) {
    if (term.coefficient % divisor == 0) {
      wholes.push_back({term.coefficient / divisor, term.factors});
    } else {
      rests.push_back(term);
      common = std::gcd(common, term.coefficient);
    }
  }
  for (Term &term : rests)
    term.coefficient /= common;
  Extent whole = getSum(divideFloorSigned(lhs.offset, divisor), wholes);
  Extent rest = getSum(mod(lhs.offset, divisor) / common, rests);
  divisor /= common;

  // (a / 2 + 1) / 3 = (a + 2) / 6
  Extent variable = rest - rest.offset;
  if (const Factor *inner = variable.getSoleFactor();
      inner && inner->kind == Kind::Quotient && inner->rhs.isNumber() &&
      isInt<32>(divisor) && isInt<32>(inner->rhs.offset))
    return whole +
           (inner->lhs + inner->rhs * rest.offset) / (inner->rhs * divisor);
  return whole + get({Kind::Quotient, "", rest, divisor,
                      divideFloorSigned(rest.getMin(), divisor),
                      divideFloorSigned(rest.getMax(), divisor)});
}

//===----------------------------------------------------------------------===//
// Minima and maxima
//===----------------------------------------------------------------------===//

Extent qdq::minimum(const Extent &lhs, const Extent &rhs) {
  if (isAtMost(lhs, rhs))
    return lhs;
  if (isAtMost(rhs, lhs))
    return rhs;
  auto [first, second] = std::minmax(lhs, rhs, Extent::Order());
  return Extent::get({Kind::Minimum, "", first, second,
                      std::min(lhs.getMin(), rhs.getMin()),
                      std::min(lhs.getMax(), rhs.getMax())});
}

Extent qdq::maximum(const Extent &lhs, const Extent &rhs) {
  if (isAtMost(rhs, lhs))
    return lhs;
  if (isAtMost(lhs, rhs))
    return rhs;
  auto [first, second] = std::minmax(lhs, rhs, Extent::Order());
  return Extent::get({Kind::Maximum, "", first, second,
                      std::max(lhs.getMin(), rhs.getMin()),
                      std::max(lhs.getMax(), rhs.getMax())});
}

//===----------------------------------------------------------------------===//
// Symbols
//===----------------------------------------------------------------------===//

static Extent substituteIn(const Factor &factor,
                           function_ref<Extent(const Factor &)> replace) {
  if (factor.kind == Kind::Symbol)
    return replace(factor);
  Extent lhs = factor.lhs.substitute(replace),
         rhs = factor.rhs.substitute(replace);
  if (factor.kind == Kind::Quotient)
    return lhs / rhs;
  return factor.kind == Kind::Minimum ? minimum(lhs, rhs) : maximum(lhs, rhs);
}

Extent Extent::substitute(function_ref<Extent(const Factor &)> replace) const {
  Extent sum = offset;
  for (const Term &term : getTerms()) {
    Extent product = term.coefficient;
    for (const FactorRef &factor : term.factors)
      product *= substituteIn(*factor, replace);
    sum += product;
  }
  return sum;
}

void Extent::forEachSymbol(function_ref<void(const Factor &)> visit) const {
  for (const Term &term : getTerms()) {
    for (const FactorRef &factor : term.factors) {
      if (factor->kind == Kind::Symbol)
        visit(*factor);
      factor->lhs.forEachSymbol(visit);
      factor->rhs.forEachSymbol(visit);
    }
  }
}

int64_t Extent::estimateSymbolic() const {
  // Large for a batch and small for a sequence or an image's side, since a
  // name does not say which a symbol is.
  static constexpr int64_t kTypicalSize = 64;
  return substitute([](const Factor &symbol) -> Extent {
           // A multiple of 4 ends just short of the greatest size.
           if (symbol.max > kMaxSymbol / 2)
             return std::max(symbol.min, kTypicalSize);
           return symbol.min + (symbol.max - symbol.min + 3) / 4;
         })
      .getNumber();
}

std::optional<SmallVector<int64_t>> qdq::toNumbers(ArrayRef<Extent> extents) {
  SmallVector<int64_t> numbers;
  for (const Extent &extent : extents) {
    if (!extent.isNumber())
      return std::nullopt;
    numbers.push_back(extent.getNumber());
  }
  return numbers;
}

void Extent::print(raw_ostream &os,
                   function_ref<void(const Factor &)> printSymbol) const {
  auto printFactor = [&](const FactorRef &factor) {
    if (factor->kind == Kind::Symbol)
      return printSymbol ? printSymbol(*factor) : void(os << factor->name);
    os << (factor->kind == Kind::Quotient  ? "floordiv("
           : factor->kind == Kind::Minimum ? "min("
                                           : "max(");
    factor->lhs.print(os, printSymbol);
    factor->rhs.print(os << ", ", printSymbol);
    os << ")";
  };
  if (isNumber()) {
    os << offset;
    return;
  }
  for (auto [number, term] : enumerate(getSummands(*this))) {
    if (number > 0)
      os << (term.coefficient < 0 ? " - " : " + ");
    int64_t coefficient =
        number > 0 ? std::abs(term.coefficient) : term.coefficient;
    if (coefficient != 1 || term.factors.empty())
      os << coefficient << (term.factors.empty() ? "" : " * ");
    interleave(term.factors, os, printFactor, " * ");
  }
}

std::string Extent::str() const {
  std::string text;
  raw_string_ostream os(text);
  print(os);
  return text;
}
