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
openEmulator(const DeviceOptions &options, ArrayRef<StringRef> chips) {
  if (chips.empty())
    return makeError("the emulator needs a chip, as in --target=gfx942");
  if (!options.openEmulator)
    return makeError("{0} needs the emulator, which this program does not have",
                     chips.front());
  return options.openEmulator(chips.front(), options.threads);
}

/// What `Auto` does on a machine that has no GPU for it.
static Expected<std::shared_ptr<Device>>
openWithoutGpu(const DeviceOptions &options, ArrayRef<StringRef> chips,
               bool takesCpu, Error cause) {
  auto note = [&](const ErrorInfoBase &why) {
    if (options.onNote)
      options.onNote(why.message() + "; running on the " +
                     (takesCpu ? "CPU" : "emulator"));
  };
  Error other = handleErrors(std::move(cause), [&](const NoGpuError &why) {
    if (why.isWorthANote())
      note(why);
  });
  // A bundle for chips and CPUs is meant to run beside any other GPU too.
  if (takesCpu && !chips.empty())
    handleAllErrors(std::move(other), note);
  else if (other)
    return other;
  return takesCpu ? createCpuDevice(options.threads)
                  : openEmulator(options, chips);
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

  SmallVector<StringRef> chips;
  StringRef(options.target).split(chips, ',', -1, /*KeepEmpty=*/false);
  bool takesCpu = chips.empty() || any_of(chips, isCpuTarget);
  erase_if(chips, isCpuTarget);
  bool takesGpu = options.target.empty() || !chips.empty();
  if (kind == DeviceKind::Cpu && !takesCpu)
    return makeError("the bundle was built for {0}, not for a CPU",
                     options.target);
  if (kind == DeviceKind::Cpu || (kind == DeviceKind::Auto && !takesGpu))
    return createCpuDevice(options.threads);
  if (!takesGpu)
    return makeError("the bundle was built for {0}, not for a GPU",
                     options.target);
  if (kind == DeviceKind::Emulator)
    return openEmulator(options, chips);

  Expected<Gpu> gpu = chooseGpu(options.gpu, options.target);
  if (gpu)
    return createHipDevice(*gpu);
  if (kind == DeviceKind::Hip)
    return gpu.takeError();
  return openWithoutGpu(options, chips, takesCpu, gpu.takeError());
}
