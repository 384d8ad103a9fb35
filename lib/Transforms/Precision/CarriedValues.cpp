//===- CarriedValues.cpp - Tensors that control flow passes on ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Precision/CarriedValues.h"

#include "Transforms/Builders.h"
#include "Transforms/Precision/Half.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

static bool isHalfTensor(Value value) {
  return isa<RankedTensorType>(value.getType()) &&
         getElementTypeOrSelf(value).isF16();
}

/// The operands of `op` and of its terminators that are f16 tensors.
static SmallVector<OpOperand *> getCarriedHalves(Operation *op) {
  SmallVector<Operation *> passers = {op};
  for (Region &region : op->getRegions())
    for (Block &block : region)
      passers.push_back(block.getTerminator());
  SmallVector<OpOperand *> uses;
  for (Operation *passer : passers)
    for (OpOperand &use : passer->getOpOperands())
      if (isHalfTensor(use.get()))
        uses.push_back(&use);
  return uses;
}

/// Makes `value` an f32 tensor, and gives its users a cast of it.
static void retype(LocBuilder &builder, Value value) {
  if (!isHalfTensor(value))
    return;
  SmallVector<OpOperand *> uses(llvm::make_pointer_range(value.getUses()));
  value.setType(cast<ShapedType>(value.getType()).clone(builder.getF32Type()));
  Value half = castFloats(builder, value, builder.getF16Type());
  for (OpOperand *use : uses)
    use->set(half);
}

static void widenCarried(Operation *op) {
  for (OpOperand *use : getCarriedHalves(op)) {
    LocBuilder builder(op->getLoc(), use->getOwner());
    use->set(castFloats(builder, use->get(), builder.getF32Type()));
  }
  for (Region &region : op->getRegions()) {
    for (Block &block : region) {
      auto builder = LocBuilder::atBlockBegin(op->getLoc(), &block);
      for (Value argument : block.getArguments())
        retype(builder, argument);
    }
  }
  LocBuilder builder(op->getLoc(), op->getNextNode());
  for (Value result : op->getResults())
    retype(builder, result);
}

RangeAnalysis
transforms::analyzeAndWidenCarried(Operation *root,
                                   const Calibrations &calibrations) {
  RangeAnalysis ranges(root, calibrations);
  auto mayOverflow = [&](OpOperand *use) {
    RealRange range = ranges.get(use->get());
    // A cache stays in its type, and in its place.
    return range.origin == RealRange::Origin::Codes && mayOverflowHalf(range) &&
           !isa_and_present<UpdateCacheOp>(use->get().getDefiningOp());
  };
  SmallVector<Operation *> risky;
  root->walk([&](Operation *op) {
    if (isa<scf::IfOp, scf::ForOp, scf::WhileOp>(op) &&
        llvm::any_of(getCarriedHalves(op), mayOverflow))
      risky.push_back(op);
  });
  if (risky.empty())
    return ranges;
  llvm::for_each(risky, widenCarried);
  return RangeAnalysis(root, calibrations);
}
