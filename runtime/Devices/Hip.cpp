//===- Hip.cpp - AMD GPUs, through HIP ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Runtime/Hip.h"

#include "Support/Error.h"
#include "runtime/Devices/Hip/Stream.h"

using namespace qdq;
using namespace qdq::runtime;
using namespace llvm;
using hip::toPointer;

namespace {
struct HipAllocation final : Allocation {
  explicit HipAllocation(hip::Context gpu) : gpu(gpu) {}
  ~HipAllocation() override {
    gpu.release(gpu.hip.hipFree, toPointer(address));
  }

  hip::Context gpu;
};

struct HipCode final : Code {
  explicit HipCode(hip::Context gpu) : gpu(gpu) {}
  ~HipCode() override {
    hip::ScopedGpu scope(gpu.hip, gpu.index);
    object.reset();
  }

  Expected<const void *> getKernel(const std::string &name) override {
    hip::ScopedGpu scope(gpu.hip, gpu.index);
    return object->getKernel(name);
  }

  hip::Context gpu;
  std::unique_ptr<hip::CodeObject> object;
};

class GpuDevice final : public Device {
public:
  GpuDevice(const hip::Library &hip, const Gpu &gpu)
      : Device(DeviceKind::Hip, gpu.target, gpu.name), gpu{hip, gpu.index},
        hip(hip), isIntegrated(gpu.isIntegrated) {}

  Error initialize() {
    return HipStream::create(*this, gpu).moveInto(transfers);
  }

  Expected<std::unique_ptr<Allocation>> allocate(uint64_t size,
                                                 const Twine &purpose) override;
  Expected<std::unique_ptr<Allocation>>
  loadWeights(const Blob &weights) override;
  Expected<std::unique_ptr<Code>> loadCode(const Bundle &bundle) override;
  Expected<std::unique_ptr<Stream>> createStream() override {
    return HipStream::create(*this, gpu);
  }

  Error upload(DeviceAddress to, ArrayRef<uint8_t> bytes) override {
    return finish(transfers->upload(to, bytes));
  }
  Error download(MutableArrayRef<uint8_t> bytes, DeviceAddress from) override {
    return finish(transfers->download(bytes, from));
  }
  Error clear(DeviceAddress start, uint64_t size) override {
    return finish(transfers->clear(start, size));
  }

private:
  Error finish(Error queued) {
    return queued ? std::move(queued) : transfers->wait();
  }

  hip::Context gpu;
  const hip::Library &hip;
  bool isIntegrated;
  /// For what belongs to no session.
  std::unique_ptr<HipStream> transfers;
};
} // namespace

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

/// An integrated GPU's memory is the host's, so there the weights move, a piece
/// at a time, and leave no copy behind.
Expected<std::unique_ptr<Allocation>>
GpuDevice::loadWeights(const Blob &weights) {
  constexpr uint64_t kPieceBytes = 16 << 20;
  if (!isIntegrated || weights.size() == 0)
    return Device::loadWeights(weights);
  // Checking their hash has brought them all into memory.
  weights.evict();
  Expected<std::unique_ptr<Allocation>> memory =
      allocate(alignTo(weights.size(), kBufferAlignment), "the weights");
  for (uint64_t done = 0; memory && done < weights.size();
       done += kPieceBytes) {
    Blob piece =
        weights.slice(done, std::min(kPieceBytes, weights.size() - done));
    if (Error error = upload((*memory)->address + done, piece.getBytes()))
      return error;
    piece.evict();
  }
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

Expected<std::shared_ptr<Device>> qdq::createHipDevice(const Gpu &gpu) {
  Expected<const hip::Library &> hip = hip::Library::get();
  if (!hip)
    return hip.takeError();
  auto device = std::make_shared<GpuDevice>(*hip, gpu);
  if (Error error = device->initialize())
    return error;
  return device;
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
