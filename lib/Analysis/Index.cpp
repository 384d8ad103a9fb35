//===- Index.cpp - Symbolic indices with known ranges ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Index.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

using namespace llvm;
using namespace qdq;

static bool isDivision(const Atom *atom) {
  return atom->kind == Atom::Kind::Quotient ||
         atom->kind == Atom::Kind::Remainder;
}

using Replacements = SmallDenseMap<const Atom *, Index, 4>;

/// Puts what `replace` gives for an atom in its place, and looks into the
/// divisions for which it gives nothing. A chain of reshapes uses each dividend
/// twice, so without `done` its cost would be exponential.
static Index
replaceAtoms(const Index &index,
             function_ref<std::optional<Index>(const Atom *)> replace,
             Replacements &done) {
  Index sum = index.getOffset();
  for (const auto &[atom, coefficient] : index.getTerms()) {
    std::optional<Index> value = replace(atom);
    if (!value && !done.contains(atom)) {
      Index dividend = replaceAtoms(atom->dividend, replace, done);
      done[atom] = atom->kind == Atom::Kind::Quotient
                       ? dividend / atom->divisor
                       : dividend % atom->divisor;
    }
    sum = sum + (value ? *value : done[atom]) * coefficient;
  }
  return sum;
}

//===----------------------------------------------------------------------===//
// Queries
//===----------------------------------------------------------------------===//

Extent Index::getMin() const {
  Extent min = offset;
  for (const auto &[atom, coefficient] : terms)
    min += minimum(coefficient, 0) * (atom->extent - 1);
  return min;
}

Extent Index::getMax() const {
  Extent max = offset;
  for (const auto &[atom, coefficient] : terms)
    max += maximum(coefficient, 0) * (atom->extent - 1);
  return max;
}

int64_t Index::getDivisor() const {
  int64_t divisor = offset.getDivisor();
  for (const Term &term : terms)
    divisor = std::gcd(divisor, term.coefficient.getDivisor());
  return divisor;
}

const Atom *Index::getLane() const {
  for (const Term &term : terms)
    if (term.atom->lane)
      return term.atom->lane;
  return nullptr;
}

void Index::forEachVariable(function_ref<void(const Atom *)> visit) const {
  for (const Term &term : terms)
    for_each(term.atom->variables, visit);
}

bool Index::dependsOn(const Atom *variable) const {
  return any_of(terms, [&](const Term &term) {
    return is_contained(term.atom->variables, variable);
  });
}

const Atom *Index::getSoleAtom() const {
  bool isSole = offset == 0 && terms.size() == 1 && terms[0].coefficient == 1;
  return isSole ? terms[0].atom : nullptr;
}

int Index::compare(const Index &other) const {
  auto order = [](auto lhs, auto rhs) { return lhs < rhs ? -1 : 1; };
  if (offset != other.offset)
    return offset.compare(other.offset);
  if (terms.size() != other.terms.size())
    return order(terms.size(), other.terms.size());
  for (auto [lhs, rhs] : zip_equal(terms, other.terms)) {
    if (lhs.atom != rhs.atom)
      return order(lhs.atom->order, rhs.atom->order);
    if (lhs.coefficient != rhs.coefficient)
      return lhs.coefficient.compare(rhs.coefficient);
  }
  return 0;
}

void Index::print(raw_ostream &os) const {
  ListSeparator plus(" + ");
  for (const auto &[atom, coefficient] : terms) {
    os << plus;
    if (coefficient != 1)
      os << (coefficient.isNumber() ? coefficient.str()
                                    : "(" + coefficient.str() + ")")
         << " * ";
    if (!isDivision(atom)) {
      os << (atom->lane ? "lane" : "v") << atom->order.second;
      continue;
    }
    os << "((";
    atom->dividend.print(os);
    os << (atom->kind == Atom::Kind::Quotient ? ") / " : ") % ")
       << atom->divisor << ")";
  }
  if (offset != 0 || terms.empty())
    os << plus << offset;
}

Extent Index::getStep(const Atom *variable) const {
  if (!dependsOn(variable))
    return 0;
  auto valueAt = [&](int64_t value) -> Extent {
    auto replace = [&](const Atom *atom) -> std::optional<Index> {
      if (isDivision(atom))
        return std::nullopt;
      return atom == variable ? value : 0;
    };
    Replacements done;
    return replaceAtoms(*this, replace, done).getOffset();
  };
  return valueAt(1) - valueAt(0);
}

//===----------------------------------------------------------------------===//
// Sums
//===----------------------------------------------------------------------===//

Index Index::filter(function_ref<bool(const Term &)> keep) const {
  Index result;
  copy_if(terms, std::back_inserter(result.terms), keep);
  return result;
}

Index Index::substitute(const Atom *variable, const Index &replacement) const {
  if (!dependsOn(variable))
    return *this;
  auto replace = [&](const Atom *atom) -> std::optional<Index> {
    if (atom == variable)
      return replacement;
    if (is_contained(atom->variables, variable))
      return std::nullopt;
    return Index(atom);
  };
  Replacements done;
  return replaceAtoms(*this, replace, done);
}

Index Index::addTerms(const Index &other) const {
  Index sum = offset + other.offset;
  ArrayRef<Term> lhs = terms, rhs = other.terms;
  while (!lhs.empty() && !rhs.empty()) {
    if (rhs.front().atom->order < lhs.front().atom->order)
      std::swap(lhs, rhs);
    Term term = lhs.consume_front();
    if (term.atom == rhs.front().atom)
      term.coefficient += rhs.consume_front().coefficient;
    if (term.coefficient != 0)
      sum.terms.push_back(term);
  }
  append_range(sum.terms, lhs.empty() ? rhs : lhs);
  return sum;
}

/// Undoes one step of a delinearization, if there is one:
///
///   x % c + c * (x / c)     -> x
///   x % c + c * (x / c % d) -> x % (c * d)
bool Index::joinDigits() {
  auto contains = [&](const Index &part) {
    return !part.isConstant() && all_of(part.terms, [&](const Term &wanted) {
      return !isDivision(wanted.atom) || any_of(terms, [&](const Term &term) {
        return term.atom == wanted.atom &&
               term.coefficient == wanted.coefficient;
      });
    });
  };
  auto countDivisions = [](const Index &index) {
    return count_if(index.terms,
                    [](const Term &term) { return isDivision(term.atom); });
  };

  for (const auto &[low, scale] : terms) {
    if (low->kind != Atom::Kind::Remainder)
      continue;
    Extent base = low->divisor;
    if (none_of(terms, [&, scale = scale](const Term &term) {
          return isDivision(term.atom) &&
                 isMultipleOf(term.coefficient, scale * base);
        }))
      continue;

    auto replace = [&, low = low, scale = scale](const Index &high,
                                                 const Index &joined) {
      Index scaled = high * (scale * base);
      if (countDivisions(scaled) == 0 || !contains(scaled))
        return false;
      Index result = addTerms(scaled * -1)
                         .addTerms(Index(low) * -scale)
                         .addTerms(joined * scale);
      if (result == *this)
        return false;
      *this = result;
      return true;
    };
    Index quotient = low->dividend / base;
    if (replace(quotient, low->dividend))
      return true;
    for (const auto &[high, coefficient] : terms)
      if (high->kind == Atom::Kind::Remainder && coefficient == scale * base &&
          quotient % high->divisor == Index(high) &&
          replace(Index(high), low->dividend % (base * high->divisor)))
        return true;
  }
  return false;
}

Index qdq::operator+(const Index &lhs, const Index &rhs) {
  Index sum = lhs.addTerms(rhs);
  if (lhs.isConstant() || rhs.isConstant())
    return sum;
  // A join can uncover another, but never more than there are digits.
  for (size_t budget = 2 * sum.terms.size(); budget && sum.joinDigits();)
    --budget;
  return sum;
}

Index Index::operator*(const Extent &factor) const {
  if (factor == 0)
    return 0;
  Index product = *this;
  product.offset *= factor;
  for (Term &term : product.terms)
    term.coefficient *= factor;
  return product;
}

//===----------------------------------------------------------------------===//
// Division
//===----------------------------------------------------------------------===//

/// Gives (whole, rest) such that this is `whole * divisor + rest`, no term of
/// `rest` is a multiple of `divisor`, and its minimum is small and not
/// negative.
std::pair<Index, Index> Index::splitMultiples(const Extent &divisor) const {
  Index whole, rest = offset;
  for (const Term &term : terms) {
    if (std::optional<Extent> multiple =
            divideExactly(term.coefficient, divisor))
      whole.terms.push_back({term.atom, *multiple});
    else
      rest.terms.push_back(term);
  }
  Extent min = rest.getMin();
  // A quotient of two symbolic sizes would only stand in the way of proofs.
  if (divisor.isNumber() || !isNonNegative(min) || isMultipleOf(min, divisor))
    whole.offset = min / divisor;
  rest.offset -= whole.offset * divisor;
  return {whole, rest};
}

/// `high * base + low`, with `low` in [0, base).
struct Index::Split {
  Index high;
  Extent base;
  Index low;
};

/// Finds the largest base that divides `divisor` and leaves a low part that
/// cannot carry.
std::optional<Index::Split> Index::splitBelow(const Extent &divisor) const {
  Extents magnitudes;
  for (const Term &term : terms)
    magnitudes.push_back(term.coefficient);
  sort(magnitudes, [](const Extent &lhs, const Extent &rhs) {
    int64_t left = std::abs(lhs.estimate()), right = std::abs(rhs.estimate());
    return left != right ? left > right : lhs.compare(rhs) < 0;
  });

  Extent base = divisor;
  for (const Extent &magnitude : magnitudes) {
    base = getCommonDivisor(base, magnitude);
    if (base == 1)
      break;
    auto [high, low] = splitMultiples(base);
    if (low.isBelow(base))
      return Split{high, base, low};
  }
  return std::nullopt;
}

Index Index::operator/(const Extent &divisor) const {
  assert(divisor.getMax() > 0 && "expected a positive divisor");
  auto [whole, rest] = splitMultiples(divisor);
  if (rest.isConstant())
    return whole + rest.offset / divisor;
  if (rest.isBelow(divisor))
    return whole;
  if (std::optional<Split> split = rest.splitBelow(divisor))
    return whole + split->high / (divisor / split->base);

  if (const Atom *atom = rest.getSoleAtom()) {
    if (atom->kind == Atom::Kind::Quotient)
      return whole + atom->dividend / (atom->divisor * divisor);
    if (atom->kind == Atom::Kind::Remainder &&
        isMultipleOf(atom->divisor, divisor))
      return whole + atom->dividend / divisor % (atom->divisor / divisor);
  }
  IndexSpace *space = rest.terms.front().atom->space;
  return whole + space->getDivision(Atom::Kind::Quotient, rest, divisor);
}

Index Index::operator%(const Extent &divisor) const {
  assert(divisor.getMax() > 0 && "expected a positive divisor");
  Index rest = splitMultiples(divisor).second;
  if (rest.isConstant())
    return rest.offset % divisor;
  if (rest.isBelow(divisor))
    return rest;
  // Joining digits here would rebuild the very remainder being taken apart.
  if (std::optional<Split> split = rest.splitBelow(divisor))
    return (split->high % (divisor / split->base) * split->base)
        .addTerms(split->low);

  const Atom *atom = rest.getSoleAtom();
  if (atom && atom->kind == Atom::Kind::Remainder &&
      isMultipleOf(atom->divisor, divisor))
    return atom->dividend % divisor;
  IndexSpace *space = rest.terms.front().atom->space;
  return space->getDivision(Atom::Kind::Remainder, rest, divisor);
}

//===----------------------------------------------------------------------===//
// IndexSpace
//===----------------------------------------------------------------------===//

Atom &IndexSpace::addAtom(Atom::Kind kind, Extent extent) {
  Atom &atom = atoms.emplace_back();
  atom.kind = kind;
  atom.extent = std::move(extent);
  atom.space = this;
  if (!isDivision(&atom))
    atom.variables = {&atom};
  atom.order = {atoms.size(), atoms.size()};
  return atom;
}

Index IndexSpace::addVariable(const Extent &extent, mlir::Value value,
                              bool isUniform) {
  if (isAtMost(extent, 1))
    return 0;
  Atom &atom = addAtom(Atom::Kind::Variable, extent);
  atom.value = value;
  atom.isUniform = isUniform;
  return Index(&atom);
}

Indices IndexSpace::addVariables(ArrayRef<Extent> extents) {
  return map_to_vector<4>(
      extents, [&](const Extent &extent) { return addVariable(extent); });
}

Index IndexSpace::getLane(int64_t width) {
  if (width == 1)
    return 0;
  const Atom *&lane = lanes[width];
  if (!lane) {
    Atom &atom = addAtom(Atom::Kind::Lane, width);
    lane = atom.lane = &atom;
  }
  return Index(lane);
}

/// A bound on the quotients of what is below `end`. For `batch * length - 5` by
/// `length` it is `batch`, since the exact one would prove nothing.
static Extent countQuotients(const Extent &end, const Extent &divisor) {
  Extent limit = end;
  if (!divisor.isNumber() && end.getOffset() < 0 && !isMultipleOf(end, divisor))
    limit -= end.getOffset();
  return divideExactly(limit, divisor).value_or(divideCeil(end, divisor));
}

Index IndexSpace::getDivision(Atom::Kind kind, const Index &dividend,
                              const Extent &divisor) {
  const Atom *&division = divisions[{kind, dividend, divisor}];
  if (!division) {
    Atom &atom =
        addAtom(kind, kind == Atom::Kind::Quotient
                          ? countQuotients(dividend.getMax() + 1, divisor)
                          : divisor);
    atom.dividend = dividend;
    atom.divisor = divisor;
    atom.lane = dividend.getLane();
    dividend.forEachVariable([&](const Atom *variable) {
      if (!is_contained(atom.variables, variable))
        atom.variables.push_back(variable);
    });
    atom.isUniform = all_of(dividend.getTerms(), [](const Index::Term &term) {
      return term.atom->isUniform;
    });
    atom.order.first = dividend.getTerms().back().atom->order.first;
    division = &atom;
  }
  return Index(division);
}

const Atom *qdq::getLane(ArrayRef<Index> indices) {
  for (const Index &index : indices)
    if (const Atom *lane = index.getLane())
      return lane;
  return nullptr;
}

Index qdq::linearize(ArrayRef<Index> indices, ArrayRef<Extent> shape) {
  Index position;
  for (auto [index, size] : zip_equal(indices, shape))
    position = position * size + index;
  return position;
}

Indices qdq::delinearize(const Index &position, ArrayRef<Extent> shape) {
  Indices indices(shape.size());
  size_t first =
      find_if(shape, [](const Extent &size) { return !isAtMost(size, 1); }) -
      shape.begin();
  Index rest = position;
  for (size_t dim = shape.size(); dim-- > first;) {
    Extent size = shape[dim] == 0 ? 1 : shape[dim];
    indices[dim] = dim == first ? rest : rest % size;
    rest = rest / size;
  }
  return indices;
}
