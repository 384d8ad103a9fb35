//===- Stream.h - What a device gives the executor ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_DEVICES_STREAM_H
#define QDQ_RUNTIME_DEVICES_STREAM_H

#include "QDQ/Runtime/Device.h"
#include "QDQ/Runtime/Profile.h"

#include <chrono>

namespace qdq::runtime {

/// Memory on a device, which the destructor frees.
class Allocation {
public:
  Allocation() = default;
  Allocation(const Allocation &) = delete;
  virtual ~Allocation();

  DeviceAddress address = 0;
};

/// A bundle's kernels on a device.
class Code {
public:
  virtual ~Code();

  /// A handle that only the device understands.
  virtual llvm::Expected<const void *> getKernel(const std::string &name) = 0;
};

/// A launch of the plan with all its numbers known.
struct KernelCall {
  const Launch *launch = nullptr;
  const void *kernel = nullptr;
  /// Never empty in a batch.
  std::array<uint32_t, 3> grid = {};
  uint32_t ldsBytes = 0;
  uint64_t usefulMultiplyAdds = 0;
  /// For each argument, its address, or its bits extended with zeros.
  std::vector<uint64_t> arguments;
  /// For each argument that is an address, the bytes that the kernel may touch.
  std::vector<uint64_t> extents;
};

/// In a batch, the two ranges are never empty and never overlap.
struct CopyCall {
  DeviceAddress from = 0;
  DeviceAddress to = 0;
  uint64_t size = 0;
};

using Command = std::variant<KernelCall, CopyCall>;

/// Consecutive steps that need nothing from the host: all of a run, unless the
/// plan has control flow. A batch stays at one address for as long as its
/// stream lives, so a device may record it once and replay it until `version`
/// changes.
struct Batch {
  const BundlePlan *plan = nullptr;
  std::vector<const Command *> commands;
  /// The commands' tables, which are uploaded before them. They stay at one
  /// place on both sides, and their contents may change under one `version`.
  llvm::ArrayRef<uint8_t> tables;
  DeviceAddress tablesAddress = 0;
  uint64_t version = 0;
};

/// What the emulator counted in some launches.
class LaunchCounts {
public:
  virtual ~LaunchCounts() = default;

  virtual std::string print(ProfileFormat format,
                            const RunTraffic &traffic) const = 0;
};

/// A session's queue of work on a device, used by one thread at a time. The
/// work is done in order, by the time that `wait` returns.
class Stream {
public:
  explicit Stream(Device &device) : device(device) {}
  virtual ~Stream();

  /// The call and the batch may change as soon as these return, but for the
  /// batch's tables, which last until the next `wait`.
  virtual llvm::Error launch(const KernelCall &call) = 0;
  virtual llvm::Error copy(const CopyCall &call) = 0;
  /// By default, issues the commands one by one.
  virtual llvm::Error submit(const Batch &batch);

  /// `bytes` are never empty, and last until the next `wait`. By default, these
  /// wait and then have the device copy.
  virtual llvm::Error upload(DeviceAddress to, llvm::ArrayRef<uint8_t> bytes);
  virtual llvm::Error download(llvm::MutableArrayRef<uint8_t> bytes,
                               DeviceAddress from);
  llvm::Error uploadTables(const Batch &batch);

  virtual llvm::Error wait() { return llvm::Error::success(); }

  /// Gives the milliseconds that the work between the two took, once it is
  /// done. By default, on the host's clock.
  virtual llvm::Error startTimer();
  virtual llvm::Expected<double> stopTimer();
  /// Counts what the launches from now on execute, for as long as the stream
  /// lives. Null if the device can only be timed.
  virtual const LaunchCounts *startCounting() { return nullptr; }

  /// Says that nothing may rely on what these bytes hold. The emulator then
  /// reports a kernel that does.
  virtual llvm::Error discard(DeviceAddress start, uint64_t size) {
    return llvm::Error::success();
  }
  /// False if launches skip workgroups, as the emulator's do when it samples.
  /// Later kernels then see wrong data, so a failed check means nothing.
  virtual bool runsWholeGrids() const { return true; }

private:
  Device &device;
  std::chrono::steady_clock::time_point timerStart;
};

} // namespace qdq::runtime

#endif // QDQ_RUNTIME_DEVICES_STREAM_H
