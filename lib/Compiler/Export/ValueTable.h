//===- ValueTable.h - Turns symbolic sizes into a bundle's values ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_COMPILER_EXPORT_VALUETABLE_H
#define QDQ_COMPILER_EXPORT_VALUETABLE_H

#include "QDQ/Runtime/Plan.h"
#include "QDQ/Support/Extent.h"

#include "llvm/ADT/StringMap.h"

#include <map>

namespace qdq {

/// Adds to a plan the symbols and the straight-line code that compute extents.
class ValueTable {
public:
  explicit ValueTable(BundlePlan &plan) : plan(plan) {}

  Amount get(const Extent &extent);
  /// The place in the plan of `symbol`, which `source` sets.
  unsigned define(const Extent &symbol, Symbol::Source source);

private:
  Amount getFactor(const Extent::Factor &factor);
  Amount apply(DerivedValue::Op op, Amount lhs, Amount rhs);

  BundlePlan &plan;
  /// By name, since a program may know tighter bounds than the first to use it.
  llvm::StringMap<unsigned> symbols;
  std::map<Extent, Amount, Extent::Order> amounts;
};

} // namespace qdq

#endif // QDQ_COMPILER_EXPORT_VALUETABLE_H
