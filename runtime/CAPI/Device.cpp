//===- Device.cpp - Devices in the C API ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Support/Version.h"
#include "Support/Error.h"
#include "runtime/CAPI/Support.h"
#include "runtime/Devices/EmulatorDriver.h"

#include <climits>
#include <dlfcn.h>

using namespace llvm;
using namespace qdq;

/// The folder that this library was loaded from, whatever the current one is.
static Expected<std::string> findOwnFolder() {
  Dl_info info;
  void *self = nullptr;
  char folder[PATH_MAX];
  if (dladdr1(reinterpret_cast<void *>(&findOwnFolder), &info, &self,
              RTLD_DL_LINKMAP) == 0 ||
      dlinfo(self, RTLD_DI_ORIGIN, folder) != 0)
    return makeError("cannot find the folder of libQDQ.so");
  return std::string(folder);
}

static Expected<std::shared_ptr<Device>> loadEmulator(StringRef target,
                                                      unsigned threads) {
  Expected<std::string> folder = findOwnFolder();
  if (!folder)
    return folder.takeError();
  // It is never closed: LLVM, which it loads, registers exit handlers.
  void *library =
      dlopen((*folder + "/libQDQ-emulator.so").c_str(), RTLD_NOW | RTLD_LOCAL);
  void *entry = library ? dlsym(library, "qdqCreateEmulatorDriver") : nullptr;
  if (!entry)
    return makeError("cannot load the emulator for {0}: {1}", target,
                     dlerror());

  std::string message;
  std::unique_ptr<runtime::EmulatorDriver> driver(
      reinterpret_cast<decltype(&runtime::qdqCreateEmulatorDriver)>(entry)(
          getVersion(), target.str().c_str(), threads, &message));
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
                                           int gpu, unsigned threads) {
  if (unsigned(kind) > QDQDeviceCpu)
    return makeError("expected a QDQDevice, but got {0}", int(kind));
  QDQDeviceHandle handle;
  DeviceOptions options{DeviceKind(kind), target.str()};
  if (gpu >= 0)
    options.gpu = gpu;
  options.threads = threads;
  options.openEmulator = loadEmulator;
  options.onNote = [&](const Twine &note) { handle.note = note.str(); };
  if (Error error = qdq::openDevice(options).moveInto(handle.device))
    return error;
  return handle;
}

QDQError *qdqDeviceOpen(QDQDevice kind, const char *target, int gpu,
                        unsigned threads, QDQDeviceHandle **device) {
  return capi::create(
      device, [&]() -> Expected<std::unique_ptr<QDQDeviceHandle>> {
        Expected<QDQDeviceHandle> handle =
            capi::openDevice(kind, target ? target : "", gpu, threads);
        if (!handle)
          return handle.takeError();
        return std::make_unique<QDQDeviceHandle>(std::move(*handle));
      });
}

void qdqDeviceDestroy(QDQDeviceHandle *device) { delete device; }

QDQDevice qdqDeviceGetKind(const QDQDeviceHandle *device) {
  return QDQDevice(device->device->getKind());
}

const char *qdqDeviceGetTarget(const QDQDeviceHandle *device) {
  return device->device->getTarget().data();
}

const char *qdqDeviceGetNote(const QDQDeviceHandle *device) {
  return device->note.empty() ? nullptr : device->note.c_str();
}
