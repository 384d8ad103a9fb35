//===- PlanMemory.cpp - Gives each kernel's result a place ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/GrowingSymbols.h"
#include "QDQ/Dialect/Plan/Passes.h"
#include "QDQ/Dialect/Plan/Programs.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <deque>
#include <map>

namespace qdq {
#define GEN_PASS_DEF_PLANMEMORYPASS
#include "QDQ/Dialect/Plan/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;

/// What `hipMalloc` guarantees, and more than any access needs.
constexpr int64_t kAlignment = 256;

namespace {
/// Hands out the lowest range of bytes that is free.
class Arena {
public:
  int64_t allocate(int64_t size) {
    int64_t offset = 0;
    for (auto [begin, end] : taken) {
      if (offset + size <= begin)
        break;
      offset = llvm::alignTo(end, kAlignment);
    }
    taken[offset] = offset + size;
    peak = std::max<int64_t>(peak, llvm::alignTo(offset + size, kAlignment));
    return offset;
  }
  void release(int64_t offset) { taken.erase(offset); }
  int64_t getSize() const { return peak; }

private:
  std::map<int64_t, int64_t> taken;
  int64_t peak = 0;
};

/// Holds tensors of symbolic size, each in a slot that is as large as the
/// largest of its tenants. So the offsets are right for all sizes.
class Slots {
public:
  struct Slot {
    /// The slot that ends where this one starts.
    const Slot *below;
    Extent size = 0;
    bool isTaken = false;
    bool mayGrow = true;
  };

  Slot *allocate(const Extent &size) {
    auto canTake = [&](const Slot *slot) {
      return !slot->isTaken && (slot->mayGrow || isAtMost(size, slot->size));
    };
    // The free slot that would grow least, and of those the smallest.
    auto getCost = [&](const Slot *slot) {
      return std::tuple(!canTake(slot), !isAtMost(size, slot->size),
                        std::abs(size.estimate() - slot->size.estimate()));
    };
    auto *best =
        llvm::min_element(stack, [&](const Slot *lhs, const Slot *rhs) {
          return getCost(lhs) < getCost(rhs);
        });
    Slot *slot = best != stack.end() && canTake(*best)
                     ? *best
                     : stack.emplace_back(&all.emplace_back(Slot{getTop()}));
    if (slot->mayGrow)
      slot->size = maximum(slot->size, size);
    slot->isTaken = true;
    return slot;
  }
  const Slot *getTop() const { return stack.empty() ? nullptr : stack.back(); }
  /// Keeps the offsets so far from depending on a size that is read only now.
  /// New slots take the place of the free ones at the top, so a model that
  /// reads a size for each expert needs room for one expert.
  void freeze() {
    while (!stack.empty() && !stack.back()->isTaken)
      stack.pop_back();
    for (Slot *slot : stack)
      slot->mayGrow = false;
  }
  /// Once all is allocated.
  static Extent getEnd(const Slot *slot) {
    Extent end;
    for (; slot; slot = slot->below)
      end += roundUp(slot->size, kAlignment);
    return end;
  }

private:
  std::deque<Slot> all;
  /// The slots that may still get tenants, by rising offset.
  SmallVector<Slot *> stack;
};

struct PlanMemoryPass : qdq::impl::PlanMemoryPassBase<PlanMemoryPass> {
  void runOnOperation() override;
};
} // namespace

void PlanMemoryPass::runOnOperation() {
  if (getOperation().isDeclaration())
    return;
  Block &body = getOperation().front();
  DenseMap<Value, Operation *> lastReaders;
  for (Operation &op : body)
    for (Value operand : op.getOperands())
      lastReaders[plan::getFirstTenant(operand)] = &op;
  DenseMap<Value, int64_t> resultNumbers;
  for (OpOperand &result : body.getTerminator()->getOpOperands())
    resultNumbers[plan::getFirstTenant(result.get())] =
        result.getOperandNumber();

  Arena arena;
  Slots slots;
  // Offsets that moved with each token would spoil a recorded run.
  GrowingSymbols growing(getOperation());
  DenseMap<Value, int64_t> offsets;
  DenseMap<Value, Slots::Slot *> homes;
  SmallVector<std::pair<plan::ScratchOp, const Slots::Slot *>> tenants;
  auto release = [&](Value tensor) {
    if (offsets.contains(tensor))
      arena.release(offsets[tensor]);
    else if (homes.contains(tensor))
      homes[tensor]->isTaken = false;
  };
  auto place = [&](OpResult result) -> Value {
    ImplicitLocOpBuilder builder(result.getLoc(), result.getOwner());
    Type type = result.getType();
    if (!plan::getMeasures(result).empty())
      return plan::ArenaOp::create(builder, type);
    if (resultNumbers.contains(result))
      return plan::OutputOp::create(builder, type, resultNumbers[result]);
    Extent bytes = plan::getStorageBytes(type);
    if (bytes == 0)
      return plan::ScratchOp::create(builder, type, Extent());
    if (bytes.isNumber()) {
      offsets[result] = arena.allocate(bytes.getNumber());
      return plan::ScratchOp::create(builder, type, offsets[result]);
    }
    homes[result] = slots.allocate(growing.leaveRoom(bytes));
    tenants.emplace_back(plan::ScratchOp::create(builder, type, Extent()),
                         homes[result]);
    return tenants.back().first;
  };
  // A called function's memory follows the slots that there are by then.
  SmallVector<std::pair<plan::ProgramCall, const Slots::Slot *>> frames;
  for (Operation &op : body) {
    SmallVector<Value> inputs;
    if (auto call = dyn_cast<plan::ProgramCall>(op)) {
      inputs = call.getInputs();
      call.getDestinationsMutable().assign(
          llvm::map_to_vector(op.getResults(), place));
      frames.emplace_back(call, slots.getTop());
    }
    if (plan::setsSymbols(&op))
      slots.freeze();
    if (auto dispatch = dyn_cast<plan::DispatchOp>(op)) {
      inputs = dispatch.getInputs();
      for (auto [result, destination] : llvm::zip_equal(
               dispatch.getResults(), dispatch.getDestinationsMutable())) {
        Operation *placeholder = destination.get().getDefiningOp();
        if (isa_and_present<plan::StatusOp>(placeholder) ||
            plan::getFirstTenant(result) != result)
          continue;
        destination.set(place(result));
        if (placeholder && isOpTriviallyDead(placeholder))
          placeholder->erase();
      }
    } else if (!isa<plan::ProgramCall>(op)) {
      continue;
    }

    // Inputs are freed only after the results have their places, since a kernel
    // may still read an input when it has begun to write.
    for (Value input : llvm::map_range(inputs, plan::getFirstTenant))
      if (lastReaders[input] == &op)
        release(input);
    for (Value result : op.getResults())
      if (result.use_empty())
        release(plan::getFirstTenant(result));
  }
  for (auto [call, top] : frames)
    call.setFrameAttr(
        plan::getSizeAttr(&getContext(), arena.getSize() + Slots::getEnd(top)));
  for (auto [scratch, slot] : tenants)
    scratch.setOffsetAttr(plan::getSizeAttr(
        &getContext(), arena.getSize() + Slots::getEnd(slot->below)));
  for (auto size : llvm::make_early_inc_range(body.getOps<plan::SizeOp>()))
    if (size->use_empty())
      size.erase();
}
