//===- Devices.cpp - Opens devices ----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support.h"

#include <nanobind/stl/string.h>

using namespace qdq::python;

static Device adopt(QDQDeviceHandle *handle) {
  bool isGpu = qdqDeviceGetKind(handle) == QDQDeviceHip;
  if (isGpu)
    noteGpuInUse();
  return {{handle, {isGpu}}};
}

static Device openDevice(int kind, const std::string &target, int gpu,
                         unsigned threads) {
  bool mayTakeGpu = kind == QDQDeviceHip ||
                    (kind == QDQDeviceAuto && target.rfind("cpu", 0) != 0);
  if (mayTakeGpu)
    checkGpuIsUsable();
  RuntimeCall call;
  QDQDeviceHandle *handle;
  check(qdqDeviceOpen(QDQDevice(kind), target.c_str(), gpu, threads, &handle));
  return adopt(handle);
}

static Device openEmulator(const std::string &target, unsigned threads,
                           uint64_t instructionLimit) {
  RuntimeCall call;
  QDQDeviceHandle *handle;
  check(qdqDeviceOpenEmulator(target.c_str(), threads, instructionLimit,
                              &handle));
  return adopt(handle);
}

void qdq::python::bindDevices(nb::module_ &module) {
  nb::class_<Device>(module, "Device", nb::is_weak_referenceable())
      .def_static("open", openDevice)
      .def_static("open_emulator", openEmulator)
      .def_prop_ro("kind",
                   [](const Device &self) -> int {
                     return qdqDeviceGetKind(self.handle.get());
                   })
      .def_prop_ro("target",
                   [](const Device &self) {
                     return qdqDeviceGetTarget(self.handle.get());
                   })
      .def_prop_ro(
          "gpu",
          [](const Device &self) { return qdqDeviceGetGpu(self.handle.get()); })
      .def_prop_ro("note", [](const Device &self) {
        return qdqDeviceGetNote(self.handle.get());
      });
}
