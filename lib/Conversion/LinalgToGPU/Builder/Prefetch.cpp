//===- Prefetch.cpp - Issues a loop's global loads one trip early ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Builder/Prefetch.h"

#include "Conversion/LinalgToGPU/Builder/AddressSpace.h"
#include "Conversion/LinalgToGPU/Builder/GuardedLoads.h"

#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/Transforms/Transforms.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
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
      // GPUBuilder casts each load to the type in which it is to be carried.
      moveAhead(op.hasOneUse() && isa<vector::BitCastOp>(*op.user_begin())
                    ? *op.user_begin()
                    : &op);
    } else if (operandsAreKnown && isa<amdgpu::GatherToLDSOp>(op)) {
      moveAhead(&op);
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
    SmallVector<Operation *> group = issuedAt.lookup(&op);
    // The first trip's loads get a copy of the mark. LLVM counts its waits for
    // the worst way into the loop, so if it reordered those, every trip would
    // wait for the loads that it has just issued.
    if (!group.empty())
      group.push_back(OpBuilder(&op).clone(op));
    for (Operation *early : group)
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

/// LLVM makes a scalar load of an aligned address that a whole wave shares.
/// Those complete in any order, so a wait for one, or for LDS, is a wait for
/// all. Buffer loads complete in order, and can stay in flight.
static void avoidScalarLoads(scf::ForOp loop) {
  for (auto load : llvm::to_vector(loop.getOps<vector::LoadOp>())) {
    uint64_t bytes = load.getVectorType().getNumElements();
    if (!qdq::isGlobal(load.getBase()) ||
        load.getAlignment().value_or(1) < std::min<uint64_t>(bytes, 4))
      continue;
    ImplicitLocOpBuilder builder(load.getLoc(), load);
    Value perLane = arith::ConstantIntOp::create(builder, 0, 32);
    Value perWave = arith::IndexCastUIOp::create(builder, builder.getI32Type(),
                                                 load.getIndices().front());
    load.replaceAllUsesWith(
        amdgpu::RawBufferLoadOp::create(builder, load.getType(), load.getBase(),
                                        perLane, /*boundsCheck=*/true,
                                        /*indexOffset=*/nullptr, perWave)
            .getResult());
    load.erase();
  }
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
    flattenGuardedLoads(loop.getBody());
    hoistInvariants(loop);
    // With 32-bit indices, all other aligned loads are buffer loads already.
    if (loop.getInductionVar().getType().isInteger(32))
      avoidScalarLoads(loop);
    rewriter.setInsertionPoint(loop);
    // A loop that cannot be pipelined is left as it is, and still right.
    (void)scf::pipelineForLoop(rewriter, loop, options);
  });
}
