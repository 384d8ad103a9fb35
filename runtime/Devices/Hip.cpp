//===- Hip.cpp - AMD GPUs, through HIP ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Runtime/Hip.h"

#include "Support/Error.h"
#include "runtime/Devices/HipLibrary.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace qdq;
using namespace llvm;

namespace {
class HipModel final : public LoadedModel {
public:
  HipModel(const hip::Library &hip, unsigned gpu, const Bundle &bundle,
           HipOptions options)
      : LoadedModel(bundle.inputs, bundle.outputs), hip(hip), gpu(gpu),
        options(std::move(options)) {}
  ~HipModel() override;

  Error load(const Bundle &bundle);

private:
  struct ReadyLaunch {
    Launch launch;
    hip::Function function = nullptr;
    std::vector<uint8_t> arguments;
  };

  Expected<std::vector<Tensor>> execute(ArrayRef<Tensor> arguments) override;
  Expected<double> timeRun(ArrayRef<Tensor> arguments) override;

  Error allocate(uint64_t size, const Twine &purpose, void *&address);
  Error allocateBuffers(const Bundle &bundle);
  Error upload(void *address, ArrayRef<uint8_t> bytes);
  Expected<double> runLaunches(MutableArrayRef<ReadyLaunch> range);

  const hip::Library &hip;
  unsigned gpu;
  HipOptions options;

  std::unique_ptr<hip::CodeObject> code;
  hip::Stream stream = nullptr;
  hip::Event start = nullptr, stop = nullptr;
  /// For each `Buffer::Kind`, an allocation for each port, or a single one.
  std::array<SmallVector<void *>, 4> allocations;
  std::vector<ReadyLaunch> launches;

  SmallVector<void *> &getAllocations(Buffer::Kind kind) {
    return allocations[unsigned(kind)];
  }
};
} // namespace

HipModel::~HipModel() {
  hip::ScopedGpu scope(hip, gpu);
  // A failure here has nobody to be reported to.
  auto release = [](auto function, auto *handle) {
    if (handle)
      function.pointer(handle);
  };
  release(hip.hipStreamSynchronize, stream);
  for (ArrayRef<void *> addresses : allocations)
    for (void *address : addresses)
      release(hip.hipFree, address);
  release(hip.hipEventDestroy, start);
  release(hip.hipEventDestroy, stop);
  release(hip.hipStreamDestroy, stream);
  code.reset();
}

/// Zeroes the memory, so that what a kernel reads past a tensor is defined.
Error HipModel::allocate(uint64_t size, const Twine &purpose, void *&address) {
  size = alignTo(std::max<uint64_t>(size, 1), kBufferAlignment);
  Error error = hip.call(hip.hipMalloc, &address, size);
  if (!error)
    error = hip.call(hip.hipMemset, address, 0, size);
  return addContext("cannot allocate " + Twine(size) + " bytes for " + purpose,
                    std::move(error));
}

Error HipModel::upload(void *address, ArrayRef<uint8_t> bytes) {
  if (bytes.empty())
    return Error::success();
  return hip.call(hip.hipMemcpyHtoD, address,
                  const_cast<uint8_t *>(bytes.data()), bytes.size());
}

Error HipModel::allocateBuffers(const Bundle &bundle) {
  for (auto [kind, ports] : {std::pair(Buffer::Kind::Input, getInputs()),
                             std::pair(Buffer::Kind::Output, getOutputs())})
    for (const Port &port : ports)
      if (Error error = allocate(port.spec.getByteSize(), "'" + port.name + "'",
                                 getAllocations(kind).emplace_back()))
        return error;
  if (Error error =
          allocate(bundle.getScratchSize(), "scratch",
                   getAllocations(Buffer::Kind::Scratch).emplace_back()))
    return error;
  void *&weights = getAllocations(Buffer::Kind::Weight).emplace_back();
  if (Error error = allocate(bundle.weights.size(), "the weights", weights))
    return error;
  return upload(weights, bundle.weights.getBytes());
}

Error HipModel::load(const Bundle &bundle) {
  hip::ScopedGpu scope(hip, gpu);
  if (Error error = hip.call(hip.hipStreamCreate, &stream))
    return error;
  for (hip::Event *event : {&start, &stop})
    if (Error error = hip.call(hip.hipEventCreate, event))
      return error;
  if (Error error =
          hip::CodeObject::load(hip, bundle.code.getBytes()).moveInto(code))
    return error;
  if (Error error = allocateBuffers(bundle))
    return error;

  auto getAddress = [&](unsigned index) {
    const Buffer &buffer = bundle.buffers[index];
    bool isPort = buffer.kind == Buffer::Kind::Input ||
                  buffer.kind == Buffer::Kind::Output;
    void *base = getAllocations(buffer.kind)[isPort ? buffer.index : 0];
    return reinterpret_cast<uintptr_t>(base) + buffer.offset;
  };
  for (const Launch &launch : bundle.launches) {
    launches.push_back({launch, nullptr, launch.packArguments(getAddress)});
    if (Error error =
            code->getKernel(launch.kernel).moveInto(launches.back().function))
      return error;
  }
  return Error::success();
}

/// Waits for the launches, and returns the milliseconds that they took.
Expected<double> HipModel::runLaunches(MutableArrayRef<ReadyLaunch> range) {
  if (Error error = hip.call(hip.hipEventRecord, start, stream))
    return error;
  for (auto &[launch, function, arguments] : range) {
    size_t size = arguments.size();
    void *extra[] = {reinterpret_cast<void *>(hip::BufferPointer),
                     arguments.data(),
                     reinterpret_cast<void *>(hip::BufferSize), &size,
                     reinterpret_cast<void *>(hip::End)};
    if (Error error =
            hip.call(hip.hipModuleLaunchKernel, function, launch.grid[0],
                     launch.grid[1], launch.grid[2], launch.block[0],
                     launch.block[1], launch.block[2], launch.ldsBytes, stream,
                     /*kernelParams=*/nullptr, extra))
      return addContext("kernel '" + launch.kernel + "'", std::move(error));
  }
  if (Error error = hip.call(hip.hipEventRecord, stop, stream))
    return error;
  if (Error error = hip.call(hip.hipStreamSynchronize, stream))
    return error;
  float milliseconds = 0;
  if (Error error =
          hip.call(hip.hipEventElapsedTime, &milliseconds, start, stop))
    return error;
  return milliseconds;
}

Expected<std::vector<Tensor>> HipModel::execute(ArrayRef<Tensor> arguments) {
  hip::ScopedGpu scope(hip, gpu);
  for (auto [address, tensor] :
       zip_equal(getAllocations(Buffer::Kind::Input), arguments))
    if (Error error = upload(address, tensor.getBytes()))
      return error;
  if (Error error = runLaunches(launches).takeError())
    return error;

  std::vector<Tensor> results;
  for (auto [address, port] :
       zip_equal(getAllocations(Buffer::Kind::Output), getOutputs())) {
    std::vector<uint8_t> bytes(port.spec.getByteSize());
    if (!bytes.empty())
      if (Error error =
              hip.call(hip.hipMemcpyDtoH, bytes.data(), address, bytes.size()))
        return error;
    results.emplace_back(port.spec, std::move(bytes));
  }

  // The run above has warmed the GPU up for the one that is timed.
  if (options.onProfile) {
    for (ReadyLaunch &ready : launches) {
      Expected<double> milliseconds = runLaunches(ready);
      if (!milliseconds)
        return milliseconds.takeError();
      options.onProfile(ready.launch.kernel, *milliseconds);
    }
  }
  return results;
}

/// The inputs are still on the GPU, and copying is no part of the time.
Expected<double> HipModel::timeRun(ArrayRef<Tensor> arguments) {
  hip::ScopedGpu scope(hip, gpu);
  return runLaunches(launches);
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
  if (Error error = chooseGpu(gpu.index, bundle.target).takeError())
    return error;
  if (Error error = bundle.verify())
    return error;
  auto model = std::make_unique<HipModel>(
      cantFail(hip::Library::get()), gpu.index, bundle, std::move(options));
  if (Error error = model->load(bundle))
    return error;
  return model;
}
