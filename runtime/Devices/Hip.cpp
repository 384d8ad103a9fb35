//===- Hip.cpp - AMD GPUs, through HIP ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Runtime/Hip.h"

#include "Support/Error.h"
#include "runtime/Devices/HipLibrary.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/BinaryFormat/ELF.h"
#include "llvm/Support/Process.h"

#include <cstring>
#include <dlfcn.h>

using namespace qdq;
using namespace llvm;
using hip::Status;

//===----------------------------------------------------------------------===//
// The library
//===----------------------------------------------------------------------===//

struct qdq::HipLibrary {
  template <typename... Parameters>
  struct Function {
    const char *name = nullptr;
    Status (*pointer)(Parameters...) = nullptr;
  };

#define DECLARE(name, ...) Function<__VA_ARGS__> name = {#name};
  QDQ_FOR_EACH_HIP_FUNCTION(DECLARE)
#undef DECLARE
  Function<void *, int> getProperties;
  size_t targetOffset = 0;
  const char *(*getErrorString)(Status) = nullptr;

  template <typename... Parameters, typename... Arguments>
  Error call(Function<Parameters...> function, Arguments... arguments) const {
    Status status = function.pointer(arguments...);
    if (status == Status::Success)
      return Error::success();
    const char *message = getErrorString(status);
    return makeError("{0} failed: {1} ({2})", function.name,
                     message ? message : "unknown status", int(status));
  }
};

/// The library is never closed: it starts threads and registers exit handlers.
static Expected<void *> openLibrary() {
  std::string rocm = sys::Process::GetEnv("ROCM_PATH").value_or("/opt/rocm");
  std::string reason = "it is not on the library path or in " + rocm + "/lib";
  for (const std::string &folder : {std::string(), rocm + "/lib/"}) {
    for (const char *version : {".7", ".6", ".5", ""}) {
      std::string path = folder + "libamdhip64.so" + version;
      if (void *handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL))
        return handle;
      // Being absent says less than being there and failing to load.
      if (StringRef message = dlerror();
          !message.starts_with(path + ": cannot"))
        reason = message.str();
    }
  }
  return makeError("cannot load HIP (libamdhip64.so): {0}", reason);
}

static Expected<std::shared_ptr<const HipLibrary>> loadLibrary() {
  Expected<void *> handle = openLibrary();
  if (!handle)
    return handle.takeError();
  SmallVector<StringRef> missing;
  auto bind = [&](const char *name, auto &pointer) {
    pointer =
        reinterpret_cast<std::decay_t<decltype(pointer)>>(dlsym(*handle, name));
    if (!pointer)
      missing.push_back(name);
  };

  auto hip = std::make_shared<HipLibrary>();
#define BIND(name, ...) bind(#name, hip->name.pointer);
  QDQ_FOR_EACH_HIP_FUNCTION(BIND)
#undef BIND
  bind("hipGetErrorString", hip->getErrorString);
  hip::PropertiesLayout layout = dlsym(*handle, hip::kRocm6Properties.function)
                                     ? hip::kRocm6Properties
                                     : hip::kRocm5Properties;
  hip->getProperties.name = layout.function;
  hip->targetOffset = layout.targetOffset;
  bind(layout.function, hip->getProperties.pointer);
  if (!missing.empty())
    return makeError("the HIP library lacks {0}", join(missing, ", "));
  return hip;
}

Expected<HipDevice> HipDevice::open() {
  HipDevice device;
  if (Error error = loadLibrary().moveInto(device.hip))
    return error;
  const HipLibrary &hip = *device.hip;

  int count = 0;
  if (Error error = hip.call(hip.hipGetDeviceCount, &count))
    return addContext("HIP finds no AMD GPU", std::move(error));
  if (count == 0)
    return makeError("HIP finds no AMD GPU");

  alignas(std::max_align_t) char properties[hip::kPropertiesSize] = {};
  if (Error error = hip.call(hip.getProperties, properties, /*device=*/0))
    return error;
  auto getText = [&](size_t offset) {
    const char *text = properties + offset;
    return std::string(text, strnlen(text, hip::kPropertyTextSize));
  };
  device.name = getText(0);
  device.target = getText(hip.targetOffset);
  if (!device.getTarget().starts_with("gfx"))
    return makeError("HIP does not name the chip of '{0}'", device.name);
  return device;
}

//===----------------------------------------------------------------------===//
// A model on the GPU
//===----------------------------------------------------------------------===//

namespace {
class HipModel final : public LoadedModel {
public:
  HipModel(std::shared_ptr<const HipLibrary> library, const Bundle &bundle,
           HipOptions options)
      : LoadedModel(bundle.inputs, bundle.outputs), library(std::move(library)),
        hip(*this->library), options(std::move(options)), code(bundle.code) {}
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

  std::shared_ptr<const HipLibrary> library;
  const HipLibrary &hip;
  HipOptions options;
  /// HIP may read the code object for as long as the module is loaded.
  Blob code;

  hip::Module module = nullptr;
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
  release(hip.hipModuleUnload, module);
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
  if (Error error = hip.call(hip.hipStreamCreate, &stream))
    return error;
  for (hip::Event *event : {&start, &stop})
    if (Error error = hip.call(hip.hipEventCreate, event))
      return error;
  if (Error error =
          hip.call(hip.hipModuleLoadData, &module, code.getBytes().data()))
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
            hip.call(hip.hipModuleGetFunction, &launches.back().function,
                     module, launch.kernel.c_str()))
      return addContext("kernel '" + launch.kernel + "'", std::move(error));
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
  return runLaunches(launches);
}

/// A setting that a bundle leaves open suits a GPU either way.
static bool runsOn(StringRef bundleTarget, StringRef deviceTarget) {
  SmallVector<StringRef> offered(split(deviceTarget, ':'));
  return all_of(split(bundleTarget, ':'),
                [&](StringRef part) { return is_contained(offered, part); });
}

/// HIP is given no length, and trusts the offsets in the file's header.
static bool isWholeCodeObject(ArrayRef<uint8_t> code) {
  ELF::Elf64_Ehdr header;
  if (code.size() < sizeof(header))
    return false;
  std::memcpy(&header, code.data(), sizeof(header));
  return header.checkMagic() && header.e_machine == ELF::EM_AMDGPU &&
         SaturatingMultiplyAdd<uint64_t>(header.e_shnum, header.e_shentsize,
                                         header.e_shoff) <= code.size();
}

Expected<std::unique_ptr<LoadedModel>>
HipDevice::load(const Bundle &bundle, HipOptions options) const {
  if (!runsOn(bundle.target, target))
    return makeError("the bundle was built for {0}, but the GPU is {1} ({2}); "
                     "compile with --target={3}",
                     bundle.target, target, name, getChip());
  if (Error error = bundle.verify())
    return error;
  if (!isWholeCodeObject(bundle.code.getBytes()))
    return makeError("kernels.hsaco is not a whole AMDGPU code object");
  auto model = std::make_unique<HipModel>(hip, bundle, std::move(options));
  if (Error error = model->load(bundle))
    return error;
  return model;
}
