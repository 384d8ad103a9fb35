//===- Factory.cpp - The library's entry points, and its device -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/onnxruntime/Memory.h"
#include "bindings/onnxruntime/Provider.h"

#include "llvm/ADT/STLExtras.h"

using namespace qdq::provider;
using llvm::ArrayRef;
using llvm::StringRef;

constexpr const char *kTargetVariable = "QDQ_PROVIDER_TARGET";

namespace {
/// ONNX Runtime asks once, when the library is registered, in which memory a
/// provider wants its tensors. So that is when the GPU is chosen, and all
/// sessions then share it. With no GPU, tensors stay in the host's memory, and
/// each session may have any device.
class Factory : public OrtEpFactory {
public:
  explicit Factory(const OrtLogger &logger);

private:
  void setCallbacks();
  OrtEpDevice *describeDevice(ArrayRef<const OrtHardwareDevice *> hardware);
  OrtEp *createProvider(const OrtSessionOptions &session,
                        const OrtLogger &logger) const;

  /// From the environment, for sessions that name no device and no target.
  std::string defaultTarget;
  /// Both are null if there is no GPU.
  SharedDevice gpu;
  Ort::MemoryInfo gpuMemory{nullptr};
};
} // namespace

static SharedDevice openDevice(QDQDevice kind, const std::string &target,
                               unsigned threads) {
  return create<QDQDeviceHandle>(qdqDeviceOpen, kind,
                                 target.empty() ? nullptr : target.c_str(),
                                 /*gpu=*/-1, threads);
}

Factory::Factory(const OrtLogger &logger) : OrtEpFactory{kApiVersion} {
  setCallbacks();
  if (const char *target = std::getenv(kTargetVariable))
    defaultTarget = target;
  SharedDevice device = openDevice(QDQDeviceAuto, defaultTarget, /*threads=*/0);
  if (const char *note = qdqDeviceGetNote(device.get()))
    log(Ort::Logger(&logger), ORT_LOGGING_LEVEL_WARNING, note);
  if (qdqDeviceGetKind(device.get()) == QDQDeviceCpu)
    return;
  gpu = std::move(device);
  gpuMemory = Ort::MemoryInfo("QDQ", OrtMemoryInfoDeviceType_GPU, kVendorId,
                              /*device_id=*/0, OrtDeviceMemoryType_DEFAULT,
                              /*alignment=*/0, OrtDeviceAllocator);
}

/// A provider must name a piece of hardware, and may be the only one to know of
/// the GPU: ONNX Runtime does not see it in every container.
OrtEpDevice *
Factory::describeDevice(ArrayRef<const OrtHardwareDevice *> hardware) {
  auto getRank = [&](const OrtHardwareDevice *given) {
    Ort::ConstHardwareDevice device(given);
    if (gpu && device.Type() == OrtHardwareDeviceType_GPU &&
        device.VendorId() == kVendorId)
      return 0;
    return device.Type() == OrtHardwareDeviceType_CPU ? 1 : 2;
  };
  const OrtHardwareDevice *best =
      *llvm::min_element(hardware, [&](auto *lhs, auto *rhs) {
        return getRank(lhs) < getRank(rhs);
      });

  Ort::KeyValuePairs metadata;
  metadata.Add("target", gpu ? qdqDeviceGetTarget(gpu.get()) : "cpu");
  const OrtEpApi &api = Ort::GetEpApi();
  OrtEpDevice *device = nullptr;
  Ort::ThrowOnError(api.CreateEpDevice(this, best, metadata,
                                       /*ep_options=*/nullptr, &device));
  if (gpu)
    Ort::ThrowOnError(api.EpDevice_AddAllocatorInfo(device, gpuMemory));
  return device;
}

/// Whether `options` ask for nothing but `device`.
static bool isContentWith(const Options &options,
                          const QDQDeviceHandle &device) {
  auto getChip = [](StringRef target) { return target.split(':').first; };
  return llvm::is_contained({QDQDeviceAuto, qdqDeviceGetKind(&device)},
                            options.device) &&
         (options.target.empty() ||
          getChip(options.target) == getChip(qdqDeviceGetTarget(&device)));
}

OrtEp *Factory::createProvider(const OrtSessionOptions &session,
                               const OrtLogger &logger) const {
  Options options = Options::read(session);
  if (options.device == QDQDeviceAuto && options.target.empty())
    options.target = defaultTarget;
  if (gpu && !isContentWith(options, *gpu))
    fail(ORT_INVALID_ARGUMENT,
         "{0} keeps its tensors on a {1}; for another device, set {2}=cpu "
         "before its library is registered",
         kProviderName, qdqDeviceGetTarget(gpu.get()), kTargetVariable);
  SharedDevice device =
      gpu ? gpu : openDevice(options.device, options.target, options.threads);
  return new Provider(std::move(options), std::move(device), logger);
}

static Factory &getFactory(OrtEpFactory *self) {
  return *static_cast<Factory *>(self);
}

void Factory::setCallbacks() {
  GetName = [](const OrtEpFactory *) noexcept { return kProviderName; };
  GetVendor = [](const OrtEpFactory *) noexcept { return "QDQ"; };
  GetVendorId = [](const OrtEpFactory *) noexcept { return kVendorId; };
  GetVersion = [](const OrtEpFactory *) noexcept { return QDQ_VERSION; };
  IsStreamAware = [](const OrtEpFactory *) noexcept { return false; };

  GetSupportedDevices = [](OrtEpFactory *self,
                           const OrtHardwareDevice *const *hardware,
                           size_t numHardware, OrtEpDevice **devices,
                           size_t maxDevices, size_t *numDevices) noexcept {
    return guard([&] {
      *numDevices = 0;
      if (numHardware != 0 && maxDevices != 0)
        devices[(*numDevices)++] =
            getFactory(self).describeDevice({hardware, numHardware});
    });
  };

  CreateEp = [](OrtEpFactory *self, const OrtHardwareDevice *const *,
                const OrtKeyValuePairs *const *, size_t,
                const OrtSessionOptions *session, const OrtLogger *logger,
                OrtEp **provider) noexcept {
    return guard([&] {
      *provider = getFactory(self).createProvider(*session, *logger);
    });
  };
  ReleaseEp = [](OrtEpFactory *, OrtEp *provider) noexcept {
    delete static_cast<Provider *>(provider);
  };

  CreateAllocator = [](OrtEpFactory *self, const OrtMemoryInfo *,
                       const OrtKeyValuePairs *,
                       OrtAllocator **allocator) noexcept {
    Factory &factory = getFactory(self);
    return guard([&] {
      *allocator = factory.gpu ? new Allocator(factory.gpu, *factory.gpuMemory)
                               : nullptr;
    });
  };
  ReleaseAllocator = [](OrtEpFactory *, OrtAllocator *allocator) noexcept {
    delete static_cast<Allocator *>(allocator);
  };

  CreateDataTransfer = [](OrtEpFactory *self,
                          OrtDataTransferImpl **transfer) noexcept {
    Factory &factory = getFactory(self);
    return guard([&] {
      *transfer = factory.gpu
                      ? new DataTransfer(factory.gpu, *factory.gpuMemory)
                      : nullptr;
    });
  };
}

// NOLINTBEGIN(readability-identifier-naming)

extern "C" OrtStatus *CreateEpFactories(const char *, const OrtApiBase *base,
                                        const OrtLogger *logger,
                                        OrtEpFactory **factories,
                                        size_t maxFactories,
                                        size_t *numFactories) {
  const OrtApi *api = base->GetApi(kApiVersion);
  if (!api)
    return base->GetApi(1)->CreateStatus(
        ORT_FAIL, "QDQExecutionProvider needs ONNX Runtime 1.24 or later");
  Ort::InitApi(api);
  return guard([&] {
    *numFactories = 0;
    if (maxFactories != 0) {
      factories[0] = new Factory(*logger);
      *numFactories = 1;
    }
  });
}

extern "C" OrtStatus *ReleaseEpFactory(OrtEpFactory *factory) {
  delete static_cast<Factory *>(factory);
  return nullptr;
}

// NOLINTEND(readability-identifier-naming)
