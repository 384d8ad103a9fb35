//===- Device.h - A GPU, the CPU or the emulator --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_DEVICE_H
#define QDQ_RUNTIME_DEVICE_H

#include "QDQ/Runtime/LoadedModel.h"

#include <functional>

namespace qdq {

namespace runtime {
class Allocation;
class Code;
class Stream;
} // namespace runtime

enum class DeviceKind {
  /// The CPU for its own targets. Otherwise the first GPU that suits the
  /// target; without one, the emulator if there is a target, or else the CPU.
  Auto,
  Hip,
  Emulator,
  Cpu,
  /// Runs a graph and not a bundle, so it is no `Device`: see `loadReference`.
  Reference,
};

/// An address in a device's memory. On the CPU, it is a pointer.
using DeviceAddress = uint64_t;

/// Allocates, copies, loads code and launches. Any number of threads, models
/// and buffers may share one.
class Device {
public:
  virtual ~Device();

  /// `Hip`, `Emulator` or `Cpu`.
  DeviceKind getKind() const { return kind; }
  /// A target id such as `gfx942:sramecc+:xnack-`, or `cpu`.
  llvm::StringRef getTarget() const { return target; }
  /// The product's name for a GPU, or else `emulator` or `cpu`.
  llvm::StringRef getName() const { return name; }

  // `Model`, `Session` and `Buffer` are built on the rest. What these create
  // must not outlive the device.

  /// `size` is a positive multiple of `kBufferAlignment`. `purpose`, such as
  /// "output 'y'", is for errors.
  virtual llvm::Expected<std::unique_ptr<runtime::Allocation>>
  allocate(uint64_t size, const llvm::Twine &purpose) = 0;
  /// By default, allocates and uploads.
  virtual llvm::Expected<std::unique_ptr<runtime::Allocation>>
  loadWeights(const Blob &weights);
  /// Refuses a bundle that was built for another target.
  virtual llvm::Expected<std::unique_ptr<runtime::Code>>
  loadCode(const Bundle &bundle) = 0;
  virtual llvm::Expected<std::unique_ptr<runtime::Stream>> createStream() = 0;

  // These return when they are done. None is given an empty range.
  virtual llvm::Error upload(DeviceAddress to,
                             llvm::ArrayRef<uint8_t> bytes) = 0;
  virtual llvm::Error download(llvm::MutableArrayRef<uint8_t> bytes,
                               DeviceAddress from) = 0;
  virtual llvm::Error clear(DeviceAddress start, uint64_t size) = 0;

protected:
  Device(DeviceKind kind, llvm::StringRef target, llvm::StringRef name)
      : kind(kind), target(target), name(name) {}

private:
  DeviceKind kind;
  std::string target;
  std::string name;
};

struct DeviceOptions {
  DeviceKind kind = DeviceKind::Auto;
  /// What the device must run, as in `Bundle::target`: one of them, if it lists
  /// several. Leave it empty to choose a device first, and then compile for it.
  std::string target;
  /// Which of HIP's GPUs. By default, the first that suits.
  std::optional<unsigned> gpu;
  /// Of the CPU or the emulator. Zero means one for each core that the process
  /// may use.
  unsigned threads = 0;
  /// The runtime does not link the emulator. To offer it, call
  /// `emulator::createDevice` here.
  std::function<llvm::Expected<std::shared_ptr<Device>>(llvm::StringRef target,
                                                        unsigned threads)>
      openEmulator;
  /// Told why `Auto` passed over a GPU that the user may expect to be used.
  std::function<void(const llvm::Twine &note)> onNote;
};

llvm::Expected<std::shared_ptr<Device>>
openDevice(const DeviceOptions &options = {});

} // namespace qdq

#endif // QDQ_RUNTIME_DEVICE_H
