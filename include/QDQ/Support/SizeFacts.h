//===- SizeFacts.h - What a model requires of its sizes -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_SUPPORT_SIZEFACTS_H
#define QDQ_SUPPORT_SIZEFACTS_H

#include "QDQ/Support/Extent.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringMap.h"

namespace qdq {

/// Whether `extent` is small enough to compute with: sums of it cannot
/// overflow, and proofs about it are quick. Check what a model's own arithmetic
/// gives.
bool isManageable(const Extent &extent);
/// Nothing if a coefficient may overflow.
std::optional<Extent> multiplyChecked(const Extent &lhs, const Extent &rhs);

/// Collects what must hold of the symbols for a model to run, and learns from
/// it. For example, adding a `[total]` to a `[past + sequence]` tensor makes
/// `total` stand for that sum, and taking 3 rows of `height` raises its lower
/// bound to 3.
///
/// What it learns does not change the extents that it has handed out, so pass
/// those through `simplify` before comparing them.
class SizeFacts {
public:
  /// Must hold at run time, and does not follow from the symbols' values.
  struct Requirement {
    /// May not be negative.
    Extent slack;
    std::string message;
  };

  /// All that is known of the size called `name`, which is new if need be.
  Extent getSymbol(llvm::StringRef name);
  /// As `getSymbol`, for a size that a run learns only after all those so far.
  /// None of them will come to stand for a formula of it: `length = 4 * count`
  /// then gives `count`, and not `length`.
  Extent addLateSymbol(llvm::StringRef name);
  Extent simplify(const Extent &extent) const;
  Extents simplify(llvm::ArrayRef<Extent> extents) const;
  /// Changes whenever `simplify` may give another result.
  unsigned getVersion() const { return version; }

  /// These give false if the condition can never hold.
  [[nodiscard]] bool requireEqual(const Extent &lhs, const Extent &rhs,
                                  const llvm::Twine &message);
  [[nodiscard]] bool requireAtMost(const Extent &lhs, const Extent &rhs,
                                   const llvm::Twine &message);

  /// Together with each size having the value that `getSymbol` gives, these
  /// imply all that was required.
  std::vector<Requirement> getRequirements() const;

private:
  /// A symbol, and the only value for it that can make `difference` zero.
  std::optional<std::pair<Extent, Extent>>
  solve(const Extent &difference) const;
  void tighten(const Extent::Factor &symbol, const Extent &slack);
  void define(llvm::StringRef name, const Extent &value);

  /// In the order in which they were first asked for.
  llvm::MapVector<std::string, Extent, llvm::StringMap<unsigned>> values;
  std::vector<Requirement> requirements;
  /// For each symbol, how many late ones had been added when it was.
  llvm::StringMap<unsigned> stages;
  unsigned lastStage = 0;
  unsigned version = 0;
};

} // namespace qdq

#endif // QDQ_SUPPORT_SIZEFACTS_H
