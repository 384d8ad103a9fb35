//===- Prefetch.cpp - Issues a loop's global loads one trip early ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Builder/Prefetch.h"

#include "Conversion/LinalgToGPU/Builder/AddressSpace.h"

#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/Transforms/Transforms.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"

using namespace mlir;

void qdq::markPrefetch(ImplicitLocOpBuilder &builder) {
  // The mark stays, to keep LLVM's scheduler from sinking the loads again.
  amdgpu::SchedBarrierOp::create(builder, amdgpu::sched_barrier_opt_enum::none);
}

static bool isGlobalLoad(Operation *op) {
  if (auto load = dyn_cast<vector::LoadOp>(op))
    return qdq::isGlobal(load.getBase());
  return isa<amdgpu::RawBufferLoadOp>(op);
}

namespace {
/// Sorts a loop's ops into those that run a trip ahead and the rest.
class Stages {
public:
  explicit Stages(scf::ForOp loop);

  /// Each op with its stage, in the order in which they run.
  std::vector<std::pair<Operation *, unsigned>> schedule;

private:
  bool isKnownAhead(Value value) const {
    Operation *op = value.getDefiningOp();
    return value.getParentBlock() != body || value == body->getArgument(0) ||
           knownAhead.contains(op);
  }
  void moveAhead(Operation *op);

  Block *body;
  /// The pure ops that depend on nothing but the trip's number.
  DenseSet<Operation *> knownAhead;
  DenseSet<Operation *> ahead;
  SmallVector<Operation *> pending;
  DenseMap<Operation *, SmallVector<Operation *>> issuedAt;
};
} // namespace

void Stages::moveAhead(Operation *op) {
  if (!op || op->getBlock() != body || !ahead.insert(op).second)
    return;
  for (Value operand : op->getOperands())
    moveAhead(operand.getDefiningOp());
  pending.push_back(op);
}

Stages::Stages(scf::ForOp loop) : body(loop.getBody()) {
  for (Operation &op : body->without_terminator()) {
    bool operandsAreKnown = llvm::all_of(
        op.getOperands(), [&](Value value) { return isKnownAhead(value); });
    if (isa<amdgpu::SchedBarrierOp>(op)) {
      issuedAt[&op] = std::exchange(pending, {});
    } else if (operandsAreKnown && isGlobalLoad(&op)) {
      // The casts that GPUBuilder puts after each load go with it.
      Operation *words = &op;
      while (words->hasOneUse() &&
             !getElementTypeOrSelf(words->getResult(0)).isInteger(32))
        words = *words->user_begin();
      moveAhead(words);
    } else if (operandsAreKnown && op.getNumRegions() == 0 && isPure(&op)) {
      knownAhead.insert(&op);
    } else if (auto select = dyn_cast<arith::SelectOp>(op);
               select && isKnownAhead(select.getCondition())) {
      // A bounds test shares its indices with the load that it guards.
      moveAhead(select.getCondition().getDefiningOp());
    }
  }
  for (Operation *op : pending)
    ahead.erase(op);

  for (Operation &op : body->without_terminator()) {
    for (Operation *early : issuedAt.lookup(&op))
      schedule.emplace_back(early, 0);
    if (!ahead.contains(&op))
      schedule.emplace_back(&op, 1);
  }
}

/// Global loads move too, since a kernel writes nothing that it reads.
static void hoistInvariants(scf::ForOp loop) {
  moveLoopInvariantCode(
      loop.getLoopRegions(),
      [&](Value value, Region *) { return loop.isDefinedOutsideOfLoop(value); },
      [](Operation *op, Region *) { return isPure(op) || isGlobalLoad(op); },
      [&](Operation *op, Region *) { op->moveBefore(loop); });
}

void qdq::applyPrefetches(Operation *function) {
  scf::PipeliningOption options;
  options.getScheduleFn = [](scf::ForOp loop, auto &schedule) {
    schedule = Stages(loop).schedule;
  };
  // Every marked loop has a first trip, so nothing needs a predicate.
  options.supportDynamicLoops = true;
  options.predicateFn = [](RewriterBase &, Operation *op, Value) { return op; };
  IRRewriter rewriter(function->getContext());
  function->walk([&](scf::ForOp loop) {
    if (loop.getOps<amdgpu::SchedBarrierOp>().empty())
      return;
    hoistInvariants(loop);
    rewriter.setInsertionPoint(loop);
    // A loop that cannot be pipelined is left as it is, and still right.
    (void)scf::pipelineForLoop(rewriter, loop, options);
  });
}
