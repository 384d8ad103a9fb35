//===- Accumulators.cpp - Sums that do not drift --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// A reduction leaves the order of its terms open, and the loops' own order is
// the least accurate: 50,176 times 0.1 comes to 5020.1 in f32, and to 256 in
// f16. The answer that every order approximates is the exact sum.

#include "Verify/Reference/Lowering.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

/// The op that adds a term to `accumulator`, or multiplies it by one, if the
/// body only yields that. A body that does more, such as rounding each partial
/// sum, prescribes an order, and runs as it is written.
static Operation *findCombiner(BlockArgument accumulator, Value yielded) {
  Operation *op = yielded.getDefiningOp();
  if (!accumulator.hasOneUse() || !yielded.hasOneUse() ||
      op != *accumulator.user_begin())
    return nullptr;
  unsigned position = accumulator.use_begin()->getOperandNumber();
  bool isCombiner = isa<arith::AddFOp, arith::MulFOp>(op) ||
                    (isa<arith::SubFOp>(op) && position == 0) ||
                    (isa<math::FmaOp>(op) && position == 2);
  return isCombiner ? op : nullptr;
}

static void widen(linalg::GenericOp op, OpOperand &init) {
  BlockArgument accumulator = op.getMatchingBlockArgument(&init);
  Type narrow = accumulator.getType();
  Operation *combiner =
      findCombiner(accumulator, op.getMatchingYieldValue(&init)->get());
  if (!combiner || !(narrow.isF32() || narrow.isF16() || narrow.isBF16()))
    return;

  ImplicitLocOpBuilder builder(op.getLoc(), combiner);
  Type f64 = builder.getF64Type();
  for (OpOperand &term : combiner->getOpOperands())
    if (term.get() != accumulator)
      term.set(arith::ExtFOp::create(builder, f64, term.get()));
  accumulator.setType(f64);
  combiner->getResult(0).setType(f64);

  OpResult result = op.getTiedOpResult(&init);
  auto type = cast<ShapedType>(result.getType());
  builder.setInsertionPoint(op);
  init.set(arith::ExtFOp::create(builder, type.clone(f64), init.get()));
  result.setType(type.clone(f64));
  builder.setInsertionPointAfter(op);
  auto rounded = arith::TruncFOp::create(builder, type, result);
  result.replaceAllUsesExcept(rounded, rounded);
}

void qdq::reference::widenAccumulators(ModuleOp module) {
  module.walk([](linalg::GenericOp op) {
    if (op.getNumReductionLoops() > 0)
      for (OpOperand &init : op.getDpsInitsMutable())
        widen(op, init);
  });
}
