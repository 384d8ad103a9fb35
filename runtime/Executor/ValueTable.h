//===- ValueTable.h - The symbols and values of a run ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_EXECUTOR_VALUETABLE_H
#define QDQ_RUNTIME_EXECUTOR_VALUETABLE_H

#include "QDQ/Runtime/Plan.h"

namespace qdq::runtime {

/// A symbol is unknown until it is set. A value is unknown if an operand is, or
/// if it overflows or divides by zero. That is an error only once the value is
/// used, since it may belong to a program that does not run.
class ValueTable {
public:
  explicit ValueTable(const BundlePlan &plan)
      : plan(plan), symbols(plan.symbols.size()), values(plan.values.size()),
        dependents(plan.symbols.size()) {}

  void set(unsigned symbol, std::optional<int64_t> number);
  /// Changes whenever a symbol does.
  uint64_t getVersion() const { return version; }

  /// The symbol that has changed since `earlier`, if there was just one change.
  std::optional<unsigned> findOnlyChange(uint64_t earlier) const {
    return earlier + 1 == version ? std::optional(lastSet) : std::nullopt;
  }
  bool dependsOn(Amount amount, unsigned symbol);

  std::optional<int64_t> find(Amount amount);
  /// Says why, if it is unknown.
  llvm::Expected<int64_t> get(Amount amount);
  llvm::Expected<bool> holds(llvm::ArrayRef<Condition> guard);

  /// Fails with the message of the first that does not hold.
  llvm::Error check(llvm::ArrayRef<Requirement> requirements);
  /// Fails if `number` is outside the bounds of `symbol`.
  llvm::Error checkBounds(unsigned symbol, int64_t number) const;
  /// The symbols that are set, as in "batch = 2, sequence = 7". A model may
  /// read thousands, so of those it gives only what `about` needs, if anything.
  std::string describeSymbols(llvm::ArrayRef<Amount> about = {}) const;

private:
  void computeValue(unsigned index);
  void computeValues();
  llvm::ArrayRef<unsigned> getDependents(unsigned symbol);
  llvm::Error explainUnknown(Amount amount);

  const BundlePlan &plan;
  std::vector<std::optional<int64_t>> symbols, values;
  uint64_t version = 1, computedVersion = 0;
  unsigned lastSet = 0;
  /// For each symbol that was asked about, the values that depend on it, in
  /// order.
  std::vector<std::optional<std::vector<unsigned>>> dependents;
};

} // namespace qdq::runtime

#endif // QDQ_RUNTIME_EXECUTOR_VALUETABLE_H
