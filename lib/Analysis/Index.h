//===- Index.h - Symbolic indices with known ranges -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_ANALYSIS_INDEX_H
#define QDQ_ANALYSIS_INDEX_H

#include "QDQ/Support/Extent.h"

#include "mlir/IR/Value.h"
#include "llvm/ADT/SmallVector.h"

#include <deque>
#include <map>

namespace qdq {

struct Atom;
class IndexSpace;

/// A constant plus multiples of atoms, kept in a normal form. Constants are
/// extents: the same throughout a launch, though perhaps symbolic.
///
/// Division and remainder use the atoms' ranges, which affine maps lack. That
/// is how a chain of reshapes, slices and transposes collapses to the plain
/// address that shows an access to be contiguous and aligned.
class Index {
public:
  struct Term {
    const Atom *atom;
    Extent coefficient;
  };

  Index(int64_t offset = 0) : offset(offset) {}
  Index(Extent offset) : offset(std::move(offset)) {}
  explicit Index(const Atom *atom) : terms({{atom, 1}}) {}

  const Extent &getOffset() const { return offset; }
  /// In the order in which their variables were made.
  llvm::ArrayRef<Term> getTerms() const { return terms; }
  bool isConstant() const { return terms.empty(); }

  Extent getMin() const;
  Extent getMax() const;
  /// Whether every value is known to lie in [0, extent).
  bool isBelow(const Extent &extent) const {
    return isNonNegative(getMin()) && isLess(getMax(), extent);
  }
  /// The largest number known to divide every value; 0 for the constant 0.
  int64_t getDivisor() const;

  /// The lane variable that this depends on, if any. There is at most one.
  const Atom *getLane() const;
  /// Calls `visit` for each variable, possibly more than once.
  void forEachVariable(llvm::function_ref<void(const Atom *)> visit) const;
  bool dependsOn(const Atom *variable) const;

  /// The terms that `keep` accepts, without the offset.
  Index filter(llvm::function_ref<bool(const Term &)> keep) const;
  Index substitute(const Atom *variable, const Index &replacement) const;
  /// The value when `variable` is 1 and every other variable is 0, less the
  /// value when all are 0.
  Extent getStep(const Atom *variable) const;

  friend Index operator+(const Index &lhs, const Index &rhs);
  friend Index operator-(const Index &lhs, const Index &rhs) {
    return lhs + rhs * -1;
  }
  Index operator*(const Extent &factor) const;
  /// Rounds towards minus infinity; `divisor` is positive.
  Index operator/(const Extent &divisor) const;
  Index operator%(const Extent &divisor) const;

  bool operator==(const Index &other) const { return compare(other) == 0; }
  bool operator!=(const Index &other) const { return compare(other) != 0; }
  bool operator<(const Index &other) const { return compare(other) < 0; }

  void print(llvm::raw_ostream &os) const;

private:
  int compare(const Index &other) const;
  Index addTerms(const Index &other) const;
  bool joinDigits();
  const Atom *getSoleAtom() const;

  struct Split;
  std::optional<Split> splitBelow(const Extent &divisor) const;
  std::pair<Index, Index> splitMultiples(const Extent &divisor) const;

  Extent offset;
  llvm::SmallVector<Term, 3> terms;
};

Index operator+(const Index &lhs, const Index &rhs);

using Indices = llvm::SmallVector<Index, 4>;

/// An integer in [0, extent) that sums cannot express.
struct Atom {
  enum class Kind {
    Variable,
    /// A variable that takes each of its values in one element of a vector.
    Lane,
    Quotient,
    Remainder
  };

  /// The elements of a lane's vector.
  int64_t getWidth() const { return extent.getNumber(); }

  Kind kind;
  Extent extent;
  /// Whether all threads of a wave agree on it.
  bool isUniform = false;
  /// What a variable holds at run time; null during analysis.
  mlir::Value value;
  /// Of a quotient or a remainder. Never negative.
  Index dividend;
  Extent divisor;

  IndexSpace *space = nullptr;
  const Atom *lane = nullptr;
  /// The variables in it, each once. A variable has itself.
  llvm::SmallVector<const Atom *, 2> variables;
  /// The number of the newest variable in it, then its own.
  std::pair<unsigned, unsigned> order;
};

/// Owns and uniques the atoms of one analysis or one kernel.
class IndexSpace {
public:
  IndexSpace() = default;
  IndexSpace(const IndexSpace &) = delete;

  /// A new variable in [0, extent), or 0 if it can be nothing else.
  Index addVariable(const Extent &extent, mlir::Value value = {},
                    bool isUniform = false);
  /// One variable for each dimension.
  Indices addVariables(llvm::ArrayRef<Extent> extents);
  /// The position of an element in a vector of `width`.
  Index getLane(int64_t width);

private:
  friend class Index;
  Index getDivision(Atom::Kind kind, const Index &dividend,
                    const Extent &divisor);
  Atom &addAtom(Atom::Kind kind, Extent extent);

  std::deque<Atom> atoms;
  std::map<int64_t, const Atom *> lanes;
  std::map<std::tuple<Atom::Kind, Index, Index>, const Atom *> divisions;
};

/// The atom of an index that `addVariable` or `getLane` gave, or null for 0.
inline const Atom *getVariable(const Index &index) {
  return index.isConstant() ? nullptr : index.getTerms().front().atom;
}

const Atom *getLane(llvm::ArrayRef<Index> indices);

/// The row-major position of `indices` in `shape`.
Index linearize(llvm::ArrayRef<Index> indices, llvm::ArrayRef<Extent> shape);
/// Undoes `linearize`. A position past the end overflows the first index.
Indices delinearize(const Index &position, llvm::ArrayRef<Extent> shape);

} // namespace qdq

#endif // QDQ_ANALYSIS_INDEX_H
