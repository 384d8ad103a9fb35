//===- EmulatorDriver.h - What the runtime asks of the emulator -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_DEVICES_EMULATORDRIVER_H
#define QDQ_RUNTIME_DEVICES_EMULATORDRIVER_H

#include "runtime/Devices/Stream.h"

namespace qdq::runtime {

/// An emulated GPU: see `emulator::Machine`, whose functions these are.
///
/// libQDQ.so loads the emulator from another library, and the two have their
/// own copies of LLVM's support library. An `llvm::Error` of one means nothing
/// to the other, so a failure crosses as its message.
class EmulatorDriver {
public:
  using Failure = std::optional<std::string>;

  virtual ~EmulatorDriver() = default;

  virtual bool isSampling() const = 0;

  virtual Failure allocate(uint64_t size, llvm::StringRef name,
                           DeviceAddress &buffer) = 0;
  virtual Failure map(llvm::ArrayRef<uint8_t> bytes, llvm::StringRef name,
                      DeviceAddress &buffer) = 0;
  virtual Failure createView(DeviceAddress start, uint64_t size,
                             llvm::StringRef name, bool isReadOnly,
                             DeviceAddress &view) = 0;
  virtual void release(DeviceAddress buffer) = 0;

  virtual Failure write(DeviceAddress start, llvm::ArrayRef<uint8_t> bytes) = 0;
  virtual Failure read(DeviceAddress start,
                       llvm::MutableArrayRef<uint8_t> bytes) = 0;
  virtual Failure copy(const CopyCall &call) = 0;
  virtual Failure discard(DeviceAddress start, uint64_t size) = 0;

  virtual Failure load(llvm::ArrayRef<uint8_t> hsaco, const void *&code) = 0;
  virtual Failure getKernel(const void *code, llvm::StringRef name,
                            const void *&kernel) = 0;
  virtual std::unique_ptr<LaunchCounts> createCounts() = 0;
  /// `arguments` are packed. `index` of `count` is for showing progress. The
  /// launch is added to `counts`, which are this driver's, unless they are
  /// null. One that `isWhole` is never sampled.
  virtual Failure launch(const KernelCall &call,
                         llvm::ArrayRef<uint8_t> arguments, size_t index,
                         size_t count, bool isWhole, LaunchCounts *counts) = 0;
};

std::shared_ptr<Device>
createEmulatorDevice(llvm::StringRef target,
                     std::unique_ptr<EmulatorDriver> driver);

/// The one function of libQDQ-emulator.so. The two libraries must be of the
/// same `version`. An `instructionLimit` of zero is the usual one. On failure,
/// it gives null and a `message`.
extern "C" EmulatorDriver *qdqCreateEmulatorDriver(const char *version,
                                                   const char *target,
                                                   unsigned threads,
                                                   uint64_t instructionLimit,
                                                   std::string *message);

} // namespace qdq::runtime

#endif // QDQ_RUNTIME_DEVICES_EMULATORDRIVER_H
