//===- Hip.cpp - AMD GPUs, through HIP ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Runtime/Hip.h"

#include "Support/Error.h"
#include "runtime/Devices/HipLibrary.h"
#include "runtime/Devices/Stream.h"

using namespace qdq;
using namespace qdq::runtime;
using namespace llvm;

static void *toPointer(DeviceAddress address) {
  return reinterpret_cast<void *>(address);
}

namespace {
/// Makes HIP's calls on one GPU, whichever is the thread's current one.
struct GpuContext {
  template <typename Entry, typename... Arguments>
  Error call(Entry entry, Arguments... arguments) const {
    hip::ScopedGpu scope(hip, index);
    return hip.call(entry, arguments...);
  }
  /// For destructors, where a failure has nobody to be reported to.
  template <typename Entry, typename Handle>
  void release(Entry entry, Handle *handle) const {
    if (handle)
      consumeError(call(entry, handle));
  }

  const hip::Library &hip;
  unsigned index;
};

struct HipAllocation final : Allocation {
  explicit HipAllocation(GpuContext gpu) : gpu(gpu) {}
  ~HipAllocation() override {
    gpu.release(gpu.hip.hipFree, toPointer(address));
  }

  GpuContext gpu;
};

struct HipCode final : Code {
  explicit HipCode(GpuContext gpu) : gpu(gpu) {}
  ~HipCode() override {
    hip::ScopedGpu scope(gpu.hip, gpu.index);
    object.reset();
  }

  Expected<const void *> getKernel(const std::string &name) override {
    hip::ScopedGpu scope(gpu.hip, gpu.index);
    return object->getKernel(name);
  }

  GpuContext gpu;
  std::unique_ptr<hip::CodeObject> object;
};

class HipStream final : public Stream {
public:
  HipStream(Device &device, GpuContext gpu)
      : Stream(device), gpu(gpu), hip(gpu.hip) {}
  ~HipStream() override;

  Error initialize();

  Error launch(const KernelCall &call) override;
  Error copy(const CopyCall &call) override {
    return gpu.call(hip.hipMemcpyDtoDAsync, toPointer(call.to),
                    toPointer(call.from), call.size, stream);
  }
  Error wait() override { return gpu.call(hip.hipStreamSynchronize, stream); }
  Error startTimer() override {
    return gpu.call(hip.hipEventRecord, start, stream);
  }
  Expected<double> stopTimer() override;

private:
  GpuContext gpu;
  const hip::Library &hip;
  hip::Stream stream = nullptr;
  hip::Event start = nullptr, stop = nullptr;
  SmallVector<uint8_t, 256> arguments;
};

class GpuDevice final : public Device {
public:
  GpuDevice(const hip::Library &hip, const Gpu &gpu)
      : Device(DeviceKind::Hip, gpu.target, gpu.name), gpu{hip, gpu.index},
        hip(hip) {}

  Expected<std::unique_ptr<Allocation>> allocate(uint64_t size,
                                                 const Twine &purpose) override;
  Expected<std::unique_ptr<Code>> loadCode(const Bundle &bundle) override;
  Expected<std::unique_ptr<Stream>> createStream() override;

  Error upload(DeviceAddress to, ArrayRef<uint8_t> bytes) override {
    return gpu.call(hip.hipMemcpyHtoD, toPointer(to),
                    const_cast<uint8_t *>(bytes.data()), bytes.size());
  }
  Error download(MutableArrayRef<uint8_t> bytes, DeviceAddress from) override {
    return gpu.call(hip.hipMemcpyDtoH, bytes.data(), toPointer(from),
                    bytes.size());
  }
  Error clear(DeviceAddress start, uint64_t size) override {
    return gpu.call(hip.hipMemset, toPointer(start), 0, size);
  }

private:
  GpuContext gpu;
  const hip::Library &hip;
};
} // namespace

HipStream::~HipStream() {
  gpu.release(hip.hipStreamSynchronize, stream);
  gpu.release(hip.hipEventDestroy, start);
  gpu.release(hip.hipEventDestroy, stop);
  gpu.release(hip.hipStreamDestroy, stream);
}

Error HipStream::initialize() {
  if (Error error = gpu.call(hip.hipStreamCreate, &stream))
    return error;
  if (Error error = gpu.call(hip.hipEventCreate, &start))
    return error;
  return gpu.call(hip.hipEventCreate, &stop);
}

Error HipStream::launch(const KernelCall &call) {
  const Launch &launch = *call.launch;
  launch.packArguments(call.arguments, arguments);
  size_t size = arguments.size();
  void *extra[] = {reinterpret_cast<void *>(hip::BufferPointer),
                   arguments.data(), reinterpret_cast<void *>(hip::BufferSize),
                   &size, reinterpret_cast<void *>(hip::End)};
  auto *function = static_cast<hip::Function>(const_cast<void *>(call.kernel));
  if (Error error =
          gpu.call(hip.hipModuleLaunchKernel, function, call.grid[0],
                   call.grid[1], call.grid[2], launch.block[0], launch.block[1],
                   launch.block[2], call.ldsBytes, stream, nullptr, extra))
    return addContext("kernel '" + launch.kernel + "'", std::move(error));
  return Error::success();
}

Expected<double> HipStream::stopTimer() {
  if (Error error = gpu.call(hip.hipEventRecord, stop, stream))
    return error;
  if (Error error = wait())
    return error;
  float milliseconds = 0;
  if (Error error =
          gpu.call(hip.hipEventElapsedTime, &milliseconds, start, stop))
    return error;
  return milliseconds;
}

/// Zeroes the memory, so that what a kernel reads past a tensor is defined.
Expected<std::unique_ptr<Allocation>>
GpuDevice::allocate(uint64_t size, const Twine &purpose) {
  auto memory = std::make_unique<HipAllocation>(gpu);
  void *start = nullptr;
  Error error = gpu.call(hip.hipMalloc, &start, size);
  memory->address = reinterpret_cast<DeviceAddress>(start);
  if (!error)
    error = clear(memory->address, size);
  if (error)
    return addContext("cannot allocate " + Twine(size) + " bytes for " +
                          purpose,
                      std::move(error));
  return memory;
}

Expected<std::unique_ptr<Code>> GpuDevice::loadCode(const Bundle &bundle) {
  if (Error error = chooseGpu(gpu.index, bundle.target).takeError())
    return error;
  auto code = std::make_unique<HipCode>(gpu);
  hip::ScopedGpu scope(hip, gpu.index);
  if (Error error = hip::CodeObject::load(hip, bundle.code.getBytes())
                        .moveInto(code->object))
    return error;
  return code;
}

Expected<std::unique_ptr<Stream>> GpuDevice::createStream() {
  auto stream = std::make_unique<HipStream>(*this, gpu);
  if (Error error = stream->initialize())
    return error;
  return stream;
}

Expected<std::shared_ptr<Device>> qdq::createHipDevice(const Gpu &gpu) {
  Expected<const hip::Library &> hip = hip::Library::get();
  if (!hip)
    return hip.takeError();
  return std::make_shared<GpuDevice>(*hip, gpu);
}

Expected<HipDevice> HipDevice::open(std::optional<unsigned> index,
                                    StringRef target) {
  HipDevice device;
  if (Error error = chooseGpu(index, target).moveInto(device.gpu))
    return error;
  return device;
}

Expected<std::unique_ptr<LoadedModel>>
HipDevice::load(const Bundle &bundle, HipOptions options) const {
  Expected<std::shared_ptr<Device>> device = createHipDevice(gpu);
  if (!device)
    return device.takeError();
  return Session::create(*device, bundle, {std::move(options.onProfile)});
}
