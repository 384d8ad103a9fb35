//===- CarriedValues.cpp - Tensors that control flow passes on ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Precision/CarriedValues.h"

#include "Transforms/Builders.h"
#include "Transforms/Matchers.h"
#include "Transforms/Precision/Half.h"
#include "Transforms/Precision/ScaledBody.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

static bool isHalf(Value value) {
  return isa<RankedTensorType, FloatType>(value.getType()) &&
         getElementTypeOrSelf(value).isF16();
}

static Value castTo(LocBuilder &builder, Value value, Type type) {
  return isa<ShapedType>(value.getType())
             ? castFloats(builder, value, type)
             : convertScalar(builder, {value}, type, /*exponent=*/0);
}

/// The operands of `op` and of its terminators that are in f16.
static SmallVector<OpOperand *> getCarriedHalves(Operation *op) {
  SmallVector<Operation *> passers = {op};
  for (Region &region : op->getRegions())
    for (Block &block : region)
      passers.push_back(block.getTerminator());
  SmallVector<OpOperand *> uses;
  for (Operation *passer : passers)
    for (OpOperand &use : passer->getOpOperands())
      if (isHalf(use.get()))
        uses.push_back(&use);
  return uses;
}

/// Makes `value` f32, and gives its users a cast of it.
static void retype(LocBuilder &builder, Value value) {
  if (!isHalf(value))
    return;
  SmallVector<OpOperand *> uses(llvm::make_pointer_range(value.getUses()));
  Type f32 = builder.getF32Type();
  auto tensor = dyn_cast<ShapedType>(value.getType());
  value.setType(tensor ? tensor.clone(f32) : f32);
  Value half = castTo(builder, value, builder.getF16Type());
  for (OpOperand *use : uses)
    use->set(half);
}

static void widenCarried(Operation *op) {
  for (OpOperand *use : getCarriedHalves(op)) {
    LocBuilder builder(op->getLoc(), use->getOwner());
    use->set(castTo(builder, use->get(), builder.getF32Type()));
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
        isGraphBlock(op->getBlock()) &&
        llvm::any_of(getCarriedHalves(op), mayOverflow))
      risky.push_back(op);
  });
  if (risky.empty())
    return ranges;
  llvm::for_each(risky, widenCarried);
  return RangeAnalysis(root, calibrations);
}
