//===- AlikeValues.cpp - Finds values that are computed alike -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Values/AlikeValues.h"

#include "mlir/IR/OperationSupport.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace qdq::importer {

Value AlikeValues::lookUp(Value value) const {
  Operation *leader = leaders.lookup(value.getDefiningOp());
  return leader ? leader->getResult(cast<OpResult>(value).getResultNumber())
                : value;
}

bool AlikeValues::areAlike(Operation *a, Operation *b) const {
  DenseMap<Value, Value> partners;
  auto compare = [&](Value lhs, Value rhs) {
    return success(partners.lookup(lhs) == rhs || lookUp(lhs) == lookUp(rhs));
  };
  return OperationEquivalence::isEquivalentTo(
      a, b, compare, [&](Value lhs, Value rhs) { partners[lhs] = rhs; },
      OperationEquivalence::IgnoreLocations);
}

/// The ops that define the `inputs` of `op` have their leaders.
Operation *AlikeValues::findLeader(Operation *op, ArrayRef<Value> inputs) {
  if (!isMemoryEffectFree(op))
    return op;
  llvm::hash_code hash = OperationEquivalence::computeHash(
      op, OperationEquivalence::ignoreHashValue,
      OperationEquivalence::ignoreHashValue,
      OperationEquivalence::IgnoreLocations);
  for (Value input : inputs)
    hash = llvm::hash_combine(hash, lookUp(input));
  SmallVector<Operation *, 1> &candidates = leadersByHash[hash];
  for (Operation *candidate : candidates)
    if (areAlike(op, candidate))
      return candidate;
  return candidates.emplace_back(op);
}

Value AlikeValues::getLeader(Value value) {
  // A graph may be too deep for recursion.
  SmallVector<Operation *> pending = {value.getDefiningOp()};
  auto isSettled = [&](Operation *op) { return !op || leaders.contains(op); };
  while (!pending.empty()) {
    Operation *op = pending.back();
    if (isSettled(op)) {
      pending.pop_back();
      continue;
    }
    SetVector<Value> inputs(llvm::from_range, op->getOperands());
    getUsedValuesDefinedAbove(op->getRegions(), inputs);
    for (Value input : inputs)
      if (!isSettled(input.getDefiningOp()))
        pending.push_back(input.getDefiningOp());
    if (pending.back() == op)
      leaders.insert({op, findLeader(op, inputs.getArrayRef())});
  }
  return lookUp(value);
}

} // namespace qdq::importer
