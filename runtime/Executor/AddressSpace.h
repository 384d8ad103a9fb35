//===- AddressSpace.h - Where a plan's buffers are ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_EXECUTOR_ADDRESSSPACE_H
#define QDQ_RUNTIME_EXECUTOR_ADDRESSSPACE_H

#include "runtime/Executor/Ports.h"

#include "llvm/ADT/MapVector.h"

#include <map>

namespace qdq::runtime {

/// A range within a port, the weights, a scratch arena or the status words.
/// Those may move from run to run, so it follows their address.
struct Range {
  const DeviceAddress *base = nullptr;
  uint64_t offset = 0;
  uint64_t size = 0;

  DeviceAddress getAddress() const { return *base + offset; }
};

/// Turns a plan's buffers into ranges of one session's memory, and checks their
/// bounds. It owns the scratch arenas and the status words.
class AddressSpace {
public:
  AddressSpace(const Model &model, Stream &stream, ValueTable &values,
               Ports &ports);

  /// Kernels may touch the padding of a port. Copies and reads may not, since
  /// the host memory that the CPU computes in has none.
  enum class Padding { Allowed, Refused };
  /// A scratch buffer has memory only after the next `reserveScratch`.
  llvm::Expected<Range> locateBuffer(unsigned index, Padding padding);
  Range locateStatusWord(unsigned check) const;

  /// Grows each arena to hold all that was located in it, keeping its contents.
  llvm::Error reserveScratch();
  /// Changes whenever the base of a range does.
  uint64_t getVersion() const { return version + ports.getVersion(); }

  /// Allocates what does not depend on sizes.
  llvm::Error initialize();
  /// Readies the scratch arenas and the status words for a run.
  llvm::Error beginRun();
  /// Waits for the device, and fails with the message of the first check that a
  /// kernel has set. Does nothing if the plan has no checks.
  llvm::Error checkStatus();
  /// Says that a run has ended with no word set.
  void endRun() { mayStatusBeSet = false; }

private:
  const Model &model;
  const BundlePlan &plan;
  Stream &stream;
  ValueTable &values;
  Ports &ports;

  struct Arena {
    Storage storage;
    DeviceAddress address = 0;
  };
  std::map<unsigned, Arena> arenas;
  /// The sizes that located buffers need, where an arena is smaller.
  llvm::SmallMapVector<Arena *, uint64_t, 2> wanted;
  /// `filler` stands in for the buffers that turn out to be empty.
  Storage status, filler;
  DeviceAddress statusAddress = 0, fillerAddress = 0;
  std::vector<uint32_t> statusWords;
  bool mayStatusBeSet = true;
  bool hasRun = false;
  uint64_t version = 0;
};

} // namespace qdq::runtime

#endif // QDQ_RUNTIME_EXECUTOR_ADDRESSSPACE_H
