//===- EqualConstants.cpp - Weights that programs share -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/Export/EqualConstants.h"

#include "mlir/IR/Operation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

using namespace mlir;
using namespace qdq;

bool EqualConstants::areEqual(Operation *lhs, Operation *rhs) const {
  DenseMap<Value, Value> inner;
  return OperationEquivalence::isEquivalentTo(
      lhs, rhs,
      [&](Value one, Value other) {
        return success(inner.lookup(one) == other ||
                       getLeader(one) == getLeader(other));
      },
      [&](Value one, Value other) { inner[one] = other; },
      OperationEquivalence::IgnoreLocations);
}

void EqualConstants::add(Block &body) {
  for (Operation &op : body) {
    if (op.getNumResults() == 0 || !isMemoryEffectFree(&op))
      continue;
    size_t hash = OperationEquivalence::computeHash(
        &op, [&](Value operand) { return hash_value(getLeader(operand)); },
        OperationEquivalence::ignoreHashValue,
        OperationEquivalence::IgnoreLocations);
    auto [begin, end] = byHash.equal_range(hash);
    auto twin = std::find_if(
        begin, end, [&](auto entry) { return areEqual(entry.second, &op); });
    if (twin == end) {
      byHash.emplace(hash, &op);
      continue;
    }
    for (auto [own, first] :
         llvm::zip_equal(op.getResults(), twin->second->getResults()))
      leaders[own] = first;
  }
}
