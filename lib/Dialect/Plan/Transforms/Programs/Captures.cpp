//===- Captures.cpp - What a region takes from around it ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Plan/Transforms/Programs/Captures.h"

#include "Analysis/OpSemantics.h"
#include "QDQ/Dialect/Plan/Plan.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace qdq;

/// Whether `op` is a few steps that give more bytes than any operand has, as a
/// dequantize is.
static bool expandsCheaply(Operation *op) {
  constexpr double kMaxOps = 8;
  if (!isa<linalg::GenericOp>(op) || op->getNumResults() != 1 ||
      isReduction(op) || getOpsPerElement(op) > kMaxOps)
    return false;
  auto countBytes = [](Value value) {
    return plan::getStorageBytes(value.getType()).estimate();
  };
  return llvm::all_of(getSources(op), [&](Value source) {
    return countBytes(source) < countBytes(op->getResult(0));
  });
}

/// Whether kernels would sooner compute `value` than read it.
static bool isCopied(Value value, ConstantSizes &constants) {
  Operation *op = value.getDefiningOp();
  if (!isa<ShapedType>(value.getType()))
    return true;
  if (!op || isa<plan::PlanDialect>(op->getDialect()) || plan::isStored(op))
    return false;
  return isa<tensor::EmptyOp, linalg::FillOp>(op) || isView(op) ||
         expandsCheaply(op) || constants.isConstant(value);
}

Captures::Captures(MutableArrayRef<Region> regions, ConstantSizes &constants) {
  SetVector<Value> needed;
  getUsedValuesDefinedAbove(regions, needed);
  SetVector<Operation *, SmallVector<Operation *>> ops;
  for (size_t next = 0; next < needed.size(); ++next) {
    Value value = needed[next];
    if (!isCopied(value, constants)) {
      inputs.insert(value);
    } else if (Operation *op = value.getDefiningOp(); ops.insert(op)) {
      needed.insert_range(op->getOperands());
      getUsedValuesDefinedAbove(op->getRegions(), needed);
    }
  }
  copied = ops.takeVector();
  llvm::sort(copied, [](Operation *lhs, Operation *rhs) {
    return lhs->isBeforeInBlock(rhs);
  });
}
