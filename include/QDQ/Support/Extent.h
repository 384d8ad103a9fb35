//===- Extent.h - A size that may be known only at run time ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_SUPPORT_EXTENT_H
#define QDQ_SUPPORT_EXTENT_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/raw_ostream.h"

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace qdq {

/// A polynomial with integer coefficients over bounded symbols, such as
/// `64 * batch * (past + sequence)`. A quotient, a minimum or a maximum that
/// cannot be simplified counts as one more variable.
///
/// A number converts to an extent, but not back, so the C++ compiler finds each
/// place that assumes a number. There is no `<` either: a caller asks what can
/// be proved, with `isAtMost`, or what is likely, with `estimate`.
///
/// Coefficients wrap like unsigned integers, so callers keep them far below
/// 2^63.
class Extent {
public:
  struct Factor;
  using FactorRef = std::shared_ptr<const Factor>;
  /// A coefficient times one or more factors.
  struct Term {
    int64_t coefficient;
    llvm::SmallVector<FactorRef, 2> factors;
  };

  /// The upper bound of a symbol that is given none.
  static constexpr int64_t kMaxSymbol = INT32_MAX;

  Extent(int64_t number = 0) : offset(number) {}
  static Extent getSymbol(llvm::StringRef name, int64_t min = 0,
                          int64_t max = kMaxSymbol);

  static Extent get(FactorRef factor) {
    return getSum(0, {Term{1, {std::move(factor)}}});
  }

  bool isNumber() const { return !terms; }
  int64_t getNumber() const {
    assert(isNumber() && "expected a size that is known at compile time");
    return offset;
  }
  /// The factor that this consists of, if it is nothing else.
  const Factor *getSoleFactor() const;

  /// The extent is the sum of these.
  int64_t getOffset() const { return offset; }
  llvm::ArrayRef<Term> getTerms() const {
    return terms ? llvm::ArrayRef(*terms) : llvm::ArrayRef<Term>();
  }

  /// Bounds on every value, though not always the tightest.
  int64_t getMin() const { return terms ? getRange().first : offset; }
  int64_t getMax() const { return terms ? getRange().second : offset; }
  /// The largest number known to divide every value; 0 for the number 0.
  int64_t getDivisor() const;
  /// A typical value, for cost models. No result may depend on it.
  int64_t estimate() const { return terms ? estimateSymbolic() : offset; }

  /// Puts what `replace` gives in the place of each symbol, and simplifies.
  Extent substitute(llvm::function_ref<Extent(const Factor &)> replace) const;
  /// Calls `visit` for each symbol, possibly more than once.
  void forEachSymbol(llvm::function_ref<void(const Factor &)> visit) const;

  friend Extent operator+(const Extent &lhs, const Extent &rhs) {
    return lhs.terms || rhs.terms
               ? add(lhs, rhs)
               : int64_t(uint64_t(lhs.offset) + uint64_t(rhs.offset));
  }
  friend Extent operator*(const Extent &lhs, const Extent &rhs) {
    return lhs.terms || rhs.terms
               ? multiply(lhs, rhs)
               : int64_t(uint64_t(lhs.offset) * uint64_t(rhs.offset));
  }
  Extent operator-() const { return *this * -1; }
  friend Extent operator-(const Extent &lhs, const Extent &rhs) {
    return lhs + -rhs;
  }
  /// Rounds towards minus infinity. A divisor below 1 counts as 1.
  friend Extent operator/(const Extent &lhs, const Extent &rhs) {
    return divide(lhs, rhs);
  }
  friend Extent operator%(const Extent &lhs, const Extent &rhs) {
    return lhs - lhs / rhs * rhs;
  }
  Extent &operator+=(const Extent &other) { return *this = *this + other; }
  Extent &operator-=(const Extent &other) { return *this = *this - other; }
  Extent &operator*=(const Extent &other) { return *this = *this * other; }

  /// Whether the two are the same polynomial. So `a != b` does not prove that
  /// they differ: `batch != 1` holds, though the batch may be 1 at run time.
  friend bool operator==(const Extent &lhs, const Extent &rhs) {
    return lhs.compare(rhs) == 0;
  }
  friend bool operator!=(const Extent &lhs, const Extent &rhs) {
    return lhs.compare(rhs) != 0;
  }
  /// An order for containers, which says nothing about symbolic values.
  int compare(const Extent &other) const {
    if (offset != other.offset)
      return offset < other.offset ? -1 : 1;
    return terms == other.terms ? 0 : compareTerms(other);
  }
  struct Order {
    bool operator()(const Extent &lhs, const Extent &rhs) const {
      return lhs.compare(rhs) < 0;
    }
  };

  /// As in `2 * batch + floordiv(width + 1, 2)`. By default a symbol is its
  /// name.
  void print(llvm::raw_ostream &os,
             llvm::function_ref<void(const Factor &)> printSymbol = {}) const;
  std::string str() const;

private:
  friend Extent minimum(const Extent &lhs, const Extent &rhs);
  friend Extent maximum(const Extent &lhs, const Extent &rhs);
  friend std::optional<Extent> divideExactly(const Extent &lhs,
                                             const Extent &rhs);
  friend Extent getCommonDivisor(const Extent &lhs, const Extent &rhs);
  friend bool isNonNegative(const Extent &extent);

  /// Sorts and merges `summands`, of which any may have no factor.
  static Extent getSum(int64_t offset, std::vector<Term> summands);
  static Extent get(Factor factor);
  static Extent add(const Extent &lhs, const Extent &rhs);
  static Extent multiply(const Extent &lhs, const Extent &rhs);
  static Extent divide(const Extent &lhs, const Extent &rhs);
  int compareTerms(const Extent &other) const;
  std::pair<int64_t, int64_t> getRange() const;
  int64_t estimateSymbolic() const;

  int64_t offset;
  /// Null for a number. Higher degrees come first.
  std::shared_ptr<const std::vector<Term>> terms;
};

/// A variable of a polynomial.
struct Extent::Factor {
  enum class Kind { Symbol, Quotient, Minimum, Maximum };

  Kind kind;
  /// Of a symbol, whose bounds are part of its identity too.
  std::string name;
  /// The operands of any other kind.
  Extent lhs, rhs;
  int64_t min = 0, max = 0;
};

using Extents = llvm::SmallVector<Extent, 4>;

Extent minimum(const Extent &lhs, const Extent &rhs);
Extent maximum(const Extent &lhs, const Extent &rhs);
inline Extent divideCeil(const Extent &lhs, const Extent &rhs) {
  return (lhs + rhs - 1) / rhs;
}
inline Extent roundUp(const Extent &extent, int64_t multiple) {
  return divideCeil(extent, multiple) * multiple;
}
Extent getProduct(llvm::ArrayRef<Extent> extents);

/// The polynomial that gives `lhs` when multiplied by `rhs`, if there is one.
std::optional<Extent> divideExactly(const Extent &lhs, const Extent &rhs);
inline bool isMultipleOf(const Extent &lhs, const Extent &rhs) {
  return divideExactly(lhs, rhs).has_value();
}
/// A polynomial that divides both; for numbers, the greatest.
Extent getCommonDivisor(const Extent &lhs, const Extent &rhs);

/// Whether it can be proved, for all values of the symbols.
bool isNonNegative(const Extent &extent);
inline bool isAtMost(const Extent &lhs, const Extent &rhs) {
  return lhs.isNumber() && rhs.isNumber() ? lhs.getNumber() <= rhs.getNumber()
                                          : isNonNegative(rhs - lhs);
}
inline bool isLess(const Extent &lhs, const Extent &rhs) {
  return lhs.isNumber() && rhs.isNumber() ? lhs.getNumber() < rhs.getNumber()
                                          : isNonNegative(rhs - lhs - 1);
}

inline Extents toExtents(llvm::ArrayRef<int64_t> numbers) {
  return {numbers.begin(), numbers.end()};
}
/// Gives nothing if any is symbolic.
std::optional<llvm::SmallVector<int64_t>>
toNumbers(llvm::ArrayRef<Extent> extents);

llvm::hash_code
hash_value(const Extent &extent); // NOLINT(readability-identifier-naming)
// NOLINTNEXTLINE(readability-identifier-naming)
inline llvm::hash_code hash_value(const Extents &extents) {
  return llvm::hash_combine_range(extents);
}
inline llvm::raw_ostream &operator<<(llvm::raw_ostream &os,
                                     const Extent &extent) {
  extent.print(os);
  return os;
}

} // namespace qdq

#endif // QDQ_SUPPORT_EXTENT_H
