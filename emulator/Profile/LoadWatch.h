//===- LoadWatch.h - Sees how soon a wave awaits its loads ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMULATOR_PROFILE_LOADWATCH_H
#define QDQ_EMULATOR_PROFILE_LOADWATCH_H

#include "QDQ/Emulator/InstructionClass.h"

#include "llvm/ADT/DenseMap.h"

#include <deque>

namespace qdq::emulator {

/// The times that one wait ended with one global load, and the work that the
/// waves had done since they issued it.
struct Awaits {
  uint64_t count = 0;
  uint64_t countWithNoMatrix = 0;
  /// Summed over all `count`.
  uint64_t vectorInstructions = 0;
};
/// By the slots of the wait and of the load.
using AwaitTable = llvm::DenseMap<std::pair<uint64_t, uint64_t>, Awaits>;

/// Follows one wave's global loads, from their issue to the waits for them.
class LoadWatch {
public:
  void step(uint64_t slot, InstructionClass kind) {
    now.slot = slot;
    now.matrix += kind == InstructionClass::Matrix;
    now.vector += kind == InstructionClass::Vector;
  }

  /// The running instruction joins the queue of vector memory.
  void issue() { queue.emplace_back(); }
  /// The running instruction turns out to load from a buffer.
  void markLoad(bool isScalar);

  void awaitVector(unsigned outstanding, AwaitTable &table);
  void awaitScalar(AwaitTable &table);

private:
  struct Moment {
    uint64_t slot = 0, matrix = 0, vector = 0;
  };
  void record(std::optional<Moment> load, AwaitTable &table) const;

  Moment now;
  /// The oldest first. Stores and scratch accesses only hold a place.
  std::deque<std::optional<Moment>> queue;
  std::optional<Moment> lastScalarLoad;
};

} // namespace qdq::emulator

#endif // QDQ_EMULATOR_PROFILE_LOADWATCH_H
