//===- OpenDevice.cpp - The choice of a device ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Runtime/Cpu.h"
#include "QDQ/Runtime/Hip.h"
#include "QDQ/Support/Host.h"
#include "Support/Error.h"

using namespace qdq;
using namespace llvm;

static Expected<std::shared_ptr<Device>>
openEmulator(const DeviceOptions &options) {
  if (options.target.empty())
    return makeError("the emulator needs a chip, as in --target=gfx942");
  if (!options.openEmulator)
    return makeError("{0} needs the emulator, which this program does not have",
                     options.target);
  return options.openEmulator(options.target, options.threads);
}

/// What `Auto` does on a machine that has no GPU for it.
static Expected<std::shared_ptr<Device>>
openWithoutGpu(const DeviceOptions &options, Error cause) {
  bool takesCpu = options.target.empty();
  if (Error other = handleErrors(std::move(cause), [&](const NoGpuError &why) {
        if (why.isWorthANote() && options.onNote)
          options.onNote(why.message() + "; running on the " +
                         (takesCpu ? "CPU" : "emulator"));
      }))
    return other;
  return takesCpu ? createCpuDevice(options.threads) : openEmulator(options);
}

Expected<std::shared_ptr<Device>>
qdq::openDevice(const DeviceOptions &options) {
  DeviceKind kind = options.kind;
  if (kind == DeviceKind::Reference)
    return makeError("the reference runs a model, and a bundle holds only "
                     "kernels");
  if (options.gpu && kind != DeviceKind::Auto && kind != DeviceKind::Hip)
    return makeError("only HIP's devices have numbers");
  if (options.gpu)
    kind = DeviceKind::Hip;

  bool isForCpu = isCpuTarget(options.target);
  if (kind == DeviceKind::Cpu && !isForCpu && !options.target.empty())
    return makeError("the bundle was built for {0}, not for a CPU",
                     options.target);
  if (kind == DeviceKind::Cpu || (kind == DeviceKind::Auto && isForCpu))
    return createCpuDevice(options.threads);
  if (isForCpu)
    return makeError("the bundle was built for {0}, not for a GPU",
                     options.target);
  if (kind == DeviceKind::Emulator)
    return openEmulator(options);

  Expected<Gpu> gpu = chooseGpu(options.gpu, options.target);
  if (gpu)
    return createHipDevice(*gpu);
  if (kind == DeviceKind::Hip)
    return gpu.takeError();
  return openWithoutGpu(options, gpu.takeError());
}
