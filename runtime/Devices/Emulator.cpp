//===- Emulator.cpp - The emulator as a device ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/Error.h"
#include "runtime/Devices/EmulatorDriver.h"
#include "runtime/Devices/Steering.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/ScopeExit.h"

#include <map>
#include <mutex>

using namespace qdq;
using namespace qdq::runtime;
using namespace llvm;

static Error toError(const EmulatorDriver::Failure &failure) {
  return failure ? createStringError(*failure) : Error::success();
}

namespace {
/// The machine serves one thread at a time, so sessions take turns.
class SharedDriver {
public:
  explicit SharedDriver(std::unique_ptr<EmulatorDriver> driver)
      : driver(std::move(driver)) {}

  struct Turn {
    std::unique_lock<std::mutex> lock;
    EmulatorDriver *driver;
    EmulatorDriver *operator->() const { return driver; }
  };
  /// `shared->call()` holds the lock for the call.
  Turn operator->() { return {std::unique_lock(mutex), driver.get()}; }

private:
  std::mutex mutex;
  std::unique_ptr<EmulatorDriver> driver;
};

struct EmulatorAllocation final : Allocation {
  EmulatorAllocation(SharedDriver &driver, DeviceAddress buffer, Blob mapped)
      : driver(driver), mapped(std::move(mapped)) {
    address = buffer;
  }
  ~EmulatorAllocation() override { driver->release(address); }

  SharedDriver &driver;
  Blob mapped;
};

struct EmulatorCode final : Code {
  explicit EmulatorCode(SharedDriver &driver) : driver(driver) {}

  Expected<const void *> getKernel(const std::string &name) override {
    const void *kernel = nullptr;
    if (Error error = toError(driver->getKernel(code, name, kernel)))
      return error;
    return kernel;
  }

  SharedDriver &driver;
  const void *code = nullptr;
};

class EmulatorStream final : public Stream {
public:
  EmulatorStream(Device &device, SharedDriver &driver)
      : Stream(device), driver(driver) {}

  Error launch(const KernelCall &call) override {
    return launch(call, call.arguments, /*index=*/0, /*count=*/1);
  }
  Error copy(const CopyCall &call) override {
    return toError(driver->copy(call));
  }
  Error submit(const Batch &batch) override;
  Error discard(DeviceAddress start, uint64_t size) override {
    return toError(driver->discard(start, size));
  }
  bool runsWholeGrids() const override { return !driver->isSampling(); }
  const LaunchCounts *startCounting() override {
    counts = driver->createCounts();
    return counts.get();
  }

private:
  Error launch(const KernelCall &call, ArrayRef<uint64_t> words, size_t index,
               size_t count);

  SharedDriver &driver;
  std::unique_ptr<LaunchCounts> counts;
  /// Of the session's plan, once it has submitted a batch.
  std::optional<BitVector> steeringLaunches;
};

class EmulatorDevice final : public Device {
public:
  EmulatorDevice(StringRef target, std::unique_ptr<EmulatorDriver> driver)
      : Device(DeviceKind::Emulator, target, "emulator"),
        driver(std::move(driver)) {}

  Expected<std::unique_ptr<Allocation>> allocate(uint64_t size,
                                                 const Twine &purpose) override;
  Expected<std::unique_ptr<Allocation>>
  loadWeights(const Blob &weights) override;
  Expected<std::unique_ptr<Code>> loadCode(const Bundle &bundle) override;
  Expected<std::unique_ptr<Stream>> createStream() override {
    return std::make_unique<EmulatorStream>(*this, driver);
  }

  Error upload(DeviceAddress to, ArrayRef<uint8_t> bytes) override {
    return toError(driver->write(to, bytes));
  }
  Error download(MutableArrayRef<uint8_t> bytes, DeviceAddress from) override {
    return toError(driver->read(from, bytes));
  }
  Error clear(DeviceAddress start, uint64_t size) override {
    return upload(start, std::vector<uint8_t>(size));
  }

private:
  SharedDriver driver;
};
} // namespace

Error EmulatorStream::launch(const KernelCall &call, ArrayRef<uint64_t> words,
                             size_t index, size_t count) {
  SmallVector<uint8_t> packed;
  call.launch->packArguments(words, packed);
  bool isWhole = steeringLaunches && steeringLaunches->test(index);
  return toError(
      driver->launch(call, packed, index, count, isWhole, counts.get()));
}

/// Numbers what an argument points to: the plan's buffers, then its checks.
static std::optional<size_t> getPointee(const BundlePlan &plan,
                                        const Argument &argument) {
  if (const auto *buffer = std::get_if<BufferArgument>(&argument))
    return buffer->index;
  if (const auto *check = std::get_if<CheckArgument>(&argument))
    return plan.buffers.size() + check->index;
  return std::nullopt;
}

/// Kernels get views, which give each buffer its own name and bounds, while
/// those that overlap still do.
Error EmulatorStream::submit(const Batch &batch) {
  if (Error error = uploadTables(batch))
    return error;
  const BundlePlan &plan = *batch.plan;
  if (!steeringLaunches && !plan.launches.empty())
    steeringLaunches = findSteeringLaunches(plan);
  // In the plan's order, which is then the order of a profile's buffers.
  std::map<size_t, std::pair<DeviceAddress, uint64_t>> ranges;
  for (const Command *command : batch.commands)
    if (const auto *call = std::get_if<KernelCall>(command))
      for (auto [argument, address, extent] :
           zip_equal(call->launch->arguments, call->arguments, call->extents))
        if (std::optional<size_t> pointee = getPointee(plan, argument))
          ranges[*pointee] = {address, extent};

  std::map<size_t, DeviceAddress> views;
  scope_exit releaseViews([&] {
    for (auto [pointee, view] : reverse(views))
      driver->release(view);
  });
  for (auto [pointee, range] : ranges) {
    bool isBuffer = pointee < plan.buffers.size();
    DeviceAddress view = 0;
    if (Error error = toError(driver->createView(
            range.first, range.second,
            isBuffer ? plan.describeBuffer(pointee) : "the status words",
            isBuffer && plan.buffers[pointee].isReadOnly(), view)))
      return error;
    views[pointee] = view;
  }

  for (const Command *command : batch.commands) {
    const auto *call = std::get_if<KernelCall>(command);
    if (!call) {
      if (Error error = copy(std::get<CopyCall>(*command)))
        return error;
      continue;
    }
    std::vector<uint64_t> words = call->arguments;
    for (auto [argument, word] : zip_equal(call->launch->arguments, words))
      if (std::optional<size_t> pointee = getPointee(plan, argument))
        word = views[*pointee];
    if (Error error = launch(*call, words, call->launch - plan.launches.data(),
                             plan.launches.size()))
      return error;
  }
  return Error::success();
}

Expected<std::unique_ptr<Allocation>>
EmulatorDevice::allocate(uint64_t size, const Twine &purpose) {
  DeviceAddress buffer = 0;
  if (Error error = toError(driver->allocate(size, purpose.str(), buffer)))
    return error;
  return std::make_unique<EmulatorAllocation>(driver, buffer, Blob());
}

Expected<std::unique_ptr<Allocation>>
EmulatorDevice::loadWeights(const Blob &weights) {
  DeviceAddress buffer = 0;
  if (Error error =
          toError(driver->map(weights.getBytes(), "the weights", buffer)))
    return error;
  return std::make_unique<EmulatorAllocation>(driver, buffer, weights);
}

Expected<std::unique_ptr<Code>> EmulatorDevice::loadCode(const Bundle &bundle) {
  if (StringRef(bundle.target).split(':').first != getTarget().split(':').first)
    return makeError("the bundle was built for {0}, but the emulator runs {1}",
                     bundle.target, getTarget());
  auto code = std::make_unique<EmulatorCode>(driver);
  if (!bundle.launches.empty())
    if (Error error = toError(driver->load(bundle.code.getBytes(), code->code)))
      return error;
  return code;
}

std::shared_ptr<Device>
runtime::createEmulatorDevice(StringRef target,
                              std::unique_ptr<EmulatorDriver> driver) {
  return std::make_shared<EmulatorDevice>(target, std::move(driver));
}
