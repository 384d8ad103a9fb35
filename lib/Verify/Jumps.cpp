//===- Jumps.cpp - Where a tiny error becomes a large one -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Verify/Jumps.h"

#include "QDQ/Dialect/Irregular/Irregular.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

static bool holdsFloats(Value value) {
  return isa<FloatType>(getElementTypeOrSelf(value));
}

/// Whether `test` only chooses between two branches that meet where it changes,
/// as in `x < y ? y : x` and `x > 0 ? x : 0.1 * x`.
static bool joinsBranches(arith::CmpFOp test) {
  return llvm::all_of(test->getUsers(), [&](Operation *user) {
    auto choice = dyn_cast<arith::SelectOp>(user);
    auto isBranch = [&](Value value) {
      return llvm::is_contained(choice->getOperands(), value);
    };
    return choice && isBranch(test.getLhs()) &&
           (isBranch(test.getRhs()) ||
            matchPattern(test.getRhs(), m_AnyZeroFloat()));
  });
}

static bool isJump(Operation *op) {
  if (auto test = dyn_cast<arith::CmpFOp>(op))
    return !joinsBranches(test);
  if (isa<arith::TruncFOp, arith::ScalingTruncFOp>(op))
    return getElementTypeOrSelf(op->getResult(0)).getIntOrFloatBitWidth() <= 8;
  if (isa<arith::BitcastOp, tensor::BitcastOp, qdq::irregular::SuppressOp,
          qdq::irregular::TopKOp>(op))
    return holdsFloats(op->getOperand(0));
  return isa<arith::FPToSIOp, arith::FPToUIOp, arith::RemFOp, math::Atan2Op,
             math::CeilOp, math::CopySignOp, math::FloorOp, math::RoundEvenOp,
             math::RoundOp, math::TruncOp>(op);
}

SmallVector<Value> qdq::verify::getJumpInputs(Operation *op) {
  SetVector<Value> worklist;
  op->walk([&](Operation *inner) {
    if (isJump(inner))
      worklist.insert_range(inner->getOperands());
  });

  // Follow the scalars back to the tensors of the graph that they come from.
  SmallVector<Value> inputs;
  for (size_t next = 0; next < worklist.size(); ++next) {
    Value value = worklist[next];
    Operation *parent = value.getParentBlock()->getParentOp();
    if (parent == op->getParentOp() && isa<TensorType>(value.getType())) {
      if (holdsFloats(value))
        inputs.push_back(value);
    } else if (Operation *producer = value.getDefiningOp()) {
      worklist.insert_range(producer->getOperands());
    } else if (auto loops = dyn_cast<linalg::LinalgOp>(parent)) {
      worklist.insert(
          loops->getOperand(cast<BlockArgument>(value).getArgNumber()));
    }
  }
  return inputs;
}

/// Whether `op` is a scan or a scatter that adds or multiplies floats.
static bool accumulatesFloats(Operation *op) {
  auto rounds = [](auto own) {
    return own && holdsFloats(own) &&
           (own.getCombiner() == qdq::irregular::Combiner::Add ||
            own.getCombiner() == qdq::irregular::Combiner::Multiply);
  };
  return rounds(dyn_cast<qdq::irregular::ScanOp>(op)) ||
         rounds(dyn_cast<qdq::irregular::ScatterOp>(op));
}

bool qdq::verify::isInexact(Operation *op) {
  WalkResult search = op->walk([](Operation *inner) {
    bool rounds = isa<arith::AddFOp, arith::SubFOp, arith::MulFOp,
                      arith::DivFOp, linalg::SoftmaxOp>(inner) ||
                  accumulatesFloats(inner) ||
                  (isa_and_present<math::MathDialect>(inner->getDialect()) &&
                   !isJump(inner) && !isa<math::AbsFOp>(inner));
    return rounds ? WalkResult::interrupt() : WalkResult::advance();
  });
  return search.wasInterrupted();
}
