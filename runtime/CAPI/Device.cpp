//===- Device.cpp - Devices in the C API ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Runtime/Gpus.h"
#include "QDQ/Support/Version.h"
#include "Support/Error.h"
#include "runtime/CAPI/Support.h"
#include "runtime/Devices/EmulatorDriver.h"

using namespace llvm;
using namespace qdq;

static Expected<std::shared_ptr<Device>>
loadEmulator(StringRef target, unsigned threads, uint64_t instructionLimit) {
  Expected<void *> entry =
      capi::loadFunction("libQDQ-emulator.so", "qdqCreateEmulatorDriver");
  if (!entry)
    return addContext("cannot load the emulator for " + target,
                      entry.takeError());

  std::string message;
  std::unique_ptr<runtime::EmulatorDriver> driver(
      reinterpret_cast<decltype(&runtime::qdqCreateEmulatorDriver)>(*entry)(
          getVersion(), target.str().c_str(), threads, instructionLimit,
          &message));
  if (!driver)
    return createStringError(message);
  return runtime::createEmulatorDevice(target, std::move(driver));
}

static_assert(QDQDeviceAuto == unsigned(DeviceKind::Auto) &&
                  QDQDeviceHip == unsigned(DeviceKind::Hip) &&
                  QDQDeviceEmulator == unsigned(DeviceKind::Emulator) &&
                  QDQDeviceCpu == unsigned(DeviceKind::Cpu),
              "QDQDevice must mirror DeviceKind");

Expected<QDQDeviceHandle> capi::openDevice(QDQDevice kind, StringRef target,
                                           int gpu, unsigned threads,
                                           uint64_t instructionLimit) {
  if (unsigned(kind) > QDQDeviceCpu)
    return makeError("expected a QDQDevice, but got {0}", int(kind));
  QDQDeviceHandle handle;
  DeviceOptions options{DeviceKind(kind), target.str()};
  if (gpu >= 0)
    options.gpu = gpu;
  options.threads = threads;
  options.openEmulator = [&](StringRef chip, unsigned hostThreads) {
    return loadEmulator(chip, hostThreads, instructionLimit);
  };
  options.onNote = [&](const Twine &note) { handle.note = note.str(); };
  if (Error error = qdq::openDevice(options).moveInto(handle.device))
    return error;
  if (handle.device->getKind() == DeviceKind::Hip) {
    Expected<Gpu> chosen = chooseGpu(options.gpu, target);
    if (!chosen)
      return chosen.takeError();
    handle.gpu = chosen->index;
  }
  return handle;
}

static QDQError *createDevice(QDQDevice kind, const char *target, int gpu,
                              unsigned threads, uint64_t instructionLimit,
                              QDQDeviceHandle **device) {
  return capi::create(
      device, [&]() -> Expected<std::unique_ptr<QDQDeviceHandle>> {
        Expected<QDQDeviceHandle> handle = capi::openDevice(
            kind, target ? target : "", gpu, threads, instructionLimit);
        if (!handle)
          return handle.takeError();
        return std::make_unique<QDQDeviceHandle>(std::move(*handle));
      });
}

QDQError *qdqDeviceOpen(QDQDevice kind, const char *target, int gpu,
                        unsigned threads, QDQDeviceHandle **device) {
  return createDevice(kind, target, gpu, threads, /*instructionLimit=*/0,
                      device);
}

QDQError *qdqDeviceOpenEmulator(const char *target, unsigned threads,
                                uint64_t instructionLimit,
                                QDQDeviceHandle **device) {
  return createDevice(QDQDeviceEmulator, target, /*gpu=*/-1, threads,
                      instructionLimit, device);
}

void qdqDeviceDestroy(QDQDeviceHandle *device) { delete device; }

QDQDevice qdqDeviceGetKind(const QDQDeviceHandle *device) {
  return QDQDevice(device->device->getKind());
}

const char *qdqDeviceGetTarget(const QDQDeviceHandle *device) {
  return device->device->getTarget().data();
}

int qdqDeviceGetGpu(const QDQDeviceHandle *device) { return device->gpu; }

const char *qdqDeviceGetNote(const QDQDeviceHandle *device) {
  return device->note.empty() ? nullptr : device->note.c_str();
}
