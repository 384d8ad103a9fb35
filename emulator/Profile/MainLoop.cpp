//===- MainLoop.cpp - The loop that does a launch's work ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "emulator/Profile/MainLoop.h"

using namespace llvm;

namespace qdq::emulator {

InstructionCounts countSlots(ArrayRef<const Instruction *> slots,
                             ArrayRef<uint64_t> executions) {
  InstructionCounts counts;
  for (auto [instruction, count] : zip_equal(slots, executions)) {
    if (count == 0)
      continue;
    counts[instruction->kind] += count;
    counts.multiplyAdds += count * instruction->multiplyAdds;
    counts.dotProducts += instruction->isDotProduct ? count : 0;
  }
  return counts;
}

namespace {
/// The slots from a backward branch's target up to the branch.
struct Loop {
  bool contains(size_t slot) const { return begin <= slot && slot < end; }

  size_t begin = 0, end = 0;
  /// How often the branch ran.
  uint64_t trips = 0;
  InstructionCounts counts;
};
} // namespace

static SmallVector<Loop> findLoops(ArrayRef<const Instruction *> slots,
                                   ArrayRef<uint64_t> executions) {
  SmallVector<Loop> loops;
  for (size_t end = 1; end <= slots.size(); ++end) {
    if (executions[end - 1] == 0 || slots[end - 1]->branchOffset >= 0)
      continue;
    size_t length = -slots[end - 1]->branchOffset / 4;
    if (length <= end)
      loops.push_back({end - length, end, executions[end - 1],
                       countSlots(slots.slice(end - length, length),
                                  executions.slice(end - length, length))});
  }
  return loops;
}

/// The shortest loop that does more than half of the work: of the multiply-adds
/// if there are any, and else of the instructions.
static const Loop *findMainLoop(ArrayRef<Loop> loops,
                                const InstructionCounts &all) {
  auto getWork = [&](const InstructionCounts &counts) {
    return all.multiplyAdds != 0 ? counts.multiplyAdds : counts.getTotal();
  };
  const Loop *best = nullptr;
  for (const Loop &loop : loops)
    if (2 * getWork(loop.counts) > getWork(all) &&
        (!best || loop.end - loop.begin < best->end - best->begin))
      best = &loop;
  return best;
}

/// A loop whose body branches may have several ways back. Their ranges share
/// their start with `main`, or overlap it without enclosing it. A branch that
/// each wave takes just once is only a way in.
static Loop addOtherWaysBack(Loop main, ArrayRef<Loop> loops, uint64_t waves) {
  for (const Loop &other : loops) {
    bool startsInside = main.contains(other.begin);
    if (other.trips <= waves || startsInside == main.contains(other.end - 1))
      continue;
    main.begin = std::min(main.begin, other.begin);
    main.end = std::max(main.end, other.end);
  }
  return main;
}

/// The loops whose stalls count. Attention may have one for masked blocks and
/// one for the rest, or one for each half of the waves. A loop around those
/// that only runs twice, as over two tiles, has nothing but their prologue.
static SmallVector<Loop> findBusyLoops(const Loop &main, ArrayRef<Loop> loops,
                                       const KernelProfile &profile) {
  uint64_t waves = profile.workgroups * profile.wavesPerWorkgroup;
  if (main.counts.multiplyAdds == 0)
    return {addOtherWaysBack(main, loops, waves)};
  auto isBusy = [&](const Loop &loop) {
    return 8 * loop.counts.multiplyAdds >= profile.instructions.multiplyAdds;
  };
  auto hasBusyLoop = [&](const Loop &outer) {
    return any_of(loops, [&](const Loop &inner) {
      return outer.begin < inner.begin && inner.end < outer.end &&
             isBusy(inner);
    });
  };
  SmallVector<Loop> busy;
  for (const Loop &loop : loops)
    if (hasBusyLoop(loop)
            ? &loop == &main && loop.trips > 2 * waves
            : &loop == &main || (isBusy(loop) && loop.trips > waves))
      busy.push_back(addOtherWaysBack(loop, loops, waves));
  return busy;
}

/// A loop on the vector unit always has some arithmetic for addresses between a
/// load and its wait. A real prefetch has most of a trip there.
static uint64_t countUnhidden(const Awaits &awaits, const Loop &loop) {
  if (loop.counts.multiplyAdds != 0)
    return awaits.countWithNoMatrix;
  double trip = double(loop.counts[InstructionClass::Vector]) / loop.trips;
  return awaits.vectorInstructions <= awaits.count * trip / 4 ? awaits.count
                                                              : 0;
}

void describeMainLoop(const Kernel &kernel, ArrayRef<uint64_t> executions,
                      const AwaitTable &awaits, KernelProfile &profile) {
  ArrayRef<const Instruction *> slots = kernel.program->getSlots();
  SmallVector<Loop> loops = findLoops(slots, executions);
  const Loop *main = findMainLoop(loops, profile.instructions);
  if (!main)
    return;
  profile.mainLoop = main->counts;

  SmallVector<Loop> busy = findBusyLoops(*main, loops, profile);
  auto locate = [&](uint64_t slot) -> Stall::Place {
    return {4 * int64_t(slot - kernel.program->getSlot(kernel.entry)),
            slots[slot]->text};
  };
  // The first trip may wait for a load from before the loop, which is no fault.
  auto isInLoop = [&](std::pair<uint64_t, uint64_t> pair) {
    return any_of(busy, [&](const Loop &loop) {
      return loop.contains(pair.first) && loop.contains(pair.second);
    });
  };
  for (const auto &[pair, times] : awaits)
    if (isInLoop(pair))
      if (uint64_t count = countUnhidden(times, *main))
        profile.stalls.push_back(
            {locate(pair.first), locate(pair.second), count});
  sort(profile.stalls, [](const Stall &lhs, const Stall &rhs) {
    return std::tie(lhs.wait.offset, lhs.load.offset) <
           std::tie(rhs.wait.offset, rhs.load.offset);
  });
}

} // namespace qdq::emulator
