//===- Guards.cpp - Turns undefined behaviour into assertions -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Checks/Guards.h"

#include "Transforms/Builders.h"
#include "Transforms/Checks/SymbolicRanges.h"
#include "Transforms/Matchers.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

namespace {
/// An operand for some values of which its op is undefined.
struct Hazard {
  OpOperand *operand;
  /// The size of the axis that it indexes, or nothing for a divisor.
  std::optional<Extent> size;
};
} // namespace

std::string transforms::describeBadIndex(const Extent &size) {
  // A size that could not be traced has no name to show.
  std::string text = size.str();
  return StringRef(text).contains('\0')
             ? "an index is out of range"
             : "an index is out of range for an axis of size " + text;
}

static bool isScalarDivision(Operation &op) {
  return isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
             arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp>(op) &&
         op.getResult(0).getType().isIntOrIndex();
}

/// Whether `index`, an operand of `user`, stays below a symbolic `size`.
static bool isInBounds(SymbolicRanges &ranges, Value index, Operation *user,
                       const Extent &size) {
  if (auto guard = index.getDefiningOp<arith::MinUIOp>())
    if (ranges.sizes.getExtent(guard.getRhs()) == maximum(size - 1, 0))
      return true;
  return ranges.isWithin(index, user, 0, size - 1);
}

static SmallVector<Hazard> findHazards(Block &block, FunctionRanges &ranges) {
  SmallVector<Hazard> hazards;
  SymbolicRanges *symbolic = ranges.getSymbolic(block.getParentOp());
  for (Operation &op : block) {
    if (isScalarDivision(op) &&
        ranges.numbers.get(op.getOperand(1)).umin().isZero() &&
        !(symbolic &&
          symbolic->isWithin(op.getOperand(1), &op, 1, std::nullopt)))
      hazards.push_back({&op.getOpOperand(1), std::nullopt});
    auto extract = dyn_cast<tensor::ExtractOp>(op);
    if (!extract)
      continue;
    for (auto [axis, index, stated] :
         llvm::enumerate(extract.getIndicesMutable(),
                         extract.getTensor().getType().getShape())) {
      if (ShapedType::isStatic(stated)
              ? ranges.numbers.get(index.get()).umax().ult(stated)
              : !symbolic)
        continue;
      Extent size = symbolic
                        ? symbolic->sizes.getSize(extract.getTensor(), axis)
                        : stated;
      if (!symbolic || !isInBounds(*symbolic, index.get(), &op, size))
        hazards.push_back({&index, size});
    }
  }
  return hazards;
}

/// Whether all that `op` does is to compute one scalar.
static bool computesScalar(Operation *op) {
  return op->getNumResults() == 1 && op->getNumRegions() == 0 &&
         !isa<ShapedType>(op->getResult(0).getType()) && isMemoryEffectFree(op);
}

/// For each hazard's op, a condition under which selects discard its result.
/// The conditions are computed at the end of `block`.
static DenseMap<Operation *, Value> findWhenUnused(Block &block,
                                                   ArrayRef<Hazard> hazards) {
  SmallVector<Operation *> ops(llvm::make_pointer_range(block));
  ImplicitLocOpBuilder builder(block.getParentOp()->getLoc(),
                               block.getTerminator());
  Value no = arith::ConstantIntOp::create(builder, 0, /*width=*/1);
  Value yes = arith::ConstantIntOp::create(builder, 1, /*width=*/1);

  // Only the hazards and the scalars that follow from them need a condition.
  DenseMap<Operation *, Value> isUnused;
  for (const Hazard &hazard : hazards)
    isUnused[hazard.operand->getOwner()] = yes;
  auto isTracked = [&](Value value) {
    return isUnused.contains(value.getDefiningOp());
  };
  for (Operation *op : ops)
    if (computesScalar(op) && llvm::any_of(op->getOperands(), isTracked))
      isUnused[op] = yes;

  // A value is unused if each of its uses is.
  auto addUse = [&](OpOperand &use) {
    Value isIgnored = isUnused.lookup_or(use.getOwner(), no);
    auto select = dyn_cast<arith::SelectOp>(use.getOwner());
    if (select && isUnused.contains(select) && use.getOperandNumber() > 0) {
      Value takesOther = select.getCondition();
      if (&use == &select.getTrueValueMutable())
        takesOther = builder.createOrFold<arith::XOrIOp>(takesOther, yes);
      isIgnored = builder.createOrFold<arith::OrIOp>(takesOther, isIgnored);
    }
    Value &all = isUnused[use.get().getDefiningOp()];
    all = builder.createOrFold<arith::AndIOp>(isIgnored, all);
  };
  for (Operation *op : llvm::reverse(ops)) {
    op->walk([&](Operation *user) {
      for (OpOperand &use : user->getOpOperands())
        if (isTracked(use.get()))
          addUse(use);
    });
  }
  return isUnused;
}

static void guard(const Hazard &hazard, Value isUnused) {
  Operation *op = hazard.operand->getOwner();
  Value value = hazard.operand->get();
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  auto getConstant = [&](int64_t number) -> Value {
    return arith::ConstantOp::create(
        builder, builder.getIntegerAttr(value.getType(), number));
  };

  Value isValid;
  std::string message = "integer division by zero";
  if (hazard.size) {
    Value size, last;
    if (hazard.size->isNumber()) {
      size = getConstant(hazard.size->getNumber());
      last = getConstant(std::max<int64_t>(hazard.size->getNumber() - 1, 0));
    } else {
      Value tensor = op->getOperand(0);
      // Sizes are computed outside the body.
      LocBuilder outer(op->getLoc(), op->getContext());
      outer.setInsertionPointAfterValue(tensor);
      size = getValueOrCreateConstantIndexOp(
          outer, op->getLoc(),
          createSize(outer, tensor, hazard.operand->getOperandNumber() - 1));
      Value below = arith::SubIOp::create(outer, size, createIndex(outer, 1));
      last = arith::MaxSIOp::create(outer, below, createIndex(outer, 0));
    }
    // As an unsigned number, a negative index is too large.
    isValid =
        arith::CmpIOp::create(builder, arith::CmpIPredicate::ult, value, size);
    hazard.operand->set(arith::MinUIOp::create(builder, value, last));
    message = describeBadIndex(*hazard.size);
  } else {
    isValid = arith::CmpIOp::create(builder, arith::CmpIPredicate::ugt, value,
                                    getConstant(0));
    hazard.operand->set(arith::MaxUIOp::create(builder, value, getConstant(1)));
  }

  if (!matchPattern(isUnused, m_Zero())) {
    builder.setInsertionPoint(op->getBlock()->getTerminator());
    isValid = builder.createOrFold<arith::OrIOp>(isValid, isUnused);
  }
  cf::AssertOp::create(builder, isValid, message);
}

void transforms::guardUndefinedOps(Operation *root) {
  FunctionRanges ranges;
  root->walk([&](Block *block) {
    if (!isa<linalg::GenericOp, tensor::GenerateOp>(block->getParentOp()) &&
        !isGraphBlock(block))
      return;
    SmallVector<Hazard> hazards = findHazards(*block, ranges);
    if (hazards.empty())
      return;
    DenseMap<Operation *, Value> isUnused = findWhenUnused(*block, hazards);
    for (const Hazard &hazard : hazards)
      guard(hazard, isUnused[hazard.operand->getOwner()]);
  });
}
