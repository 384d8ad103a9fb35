//===- Device.cpp - The device that the flags choose ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Device.h"

#include "QDQ/Runtime/Cpu.h"
#include "QDQ/Target/Cpu.h"
#include "Support/Error.h"

#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::tool;

LogicalResult Device::open(DeviceKind requested) {
  std::string &target = compileOptions.target;
  if (!target.empty() && failed(report(verifyTarget(target))))
    return failure();

  kind = requested == DeviceKind::Auto && isCpuTarget(target) ? DeviceKind::Cpu
                                                              : requested;
  if (kind != DeviceKind::Reference && !target.empty() &&
      (kind == DeviceKind::Cpu) != isCpuTarget(target))
    return fail(target + (isCpuTarget(target)
                              ? " needs --device=cpu"
                              : " is a GPU, and cannot run on --device=cpu"));
  if (kind == DeviceKind::Auto || kind == DeviceKind::Hip) {
    llvm::Error error = HipDevice::open().moveInto(gpu);
    if (error && kind == DeviceKind::Hip)
      return report(std::move(error));
    llvm::consumeError(std::move(error));
    kind = gpu              ? DeviceKind::Hip
           : target.empty() ? DeviceKind::Cpu
                            : DeviceKind::Emulator;
  }
  if (kind == DeviceKind::Cpu) {
    const Cpu &cpu = cantFail(lookUpCpu(target.empty() ? "cpu" : target));
    target = cpu.name;
    return report(addContext("cannot run kernels for " + target,
                             checkHost(cpu.getRequirements())));
  }
  if (gpu && target.empty())
    target = gpu->getChip();
  if (kind == DeviceKind::Emulator && target.empty())
    return fail("the emulator needs a chip, as in --target=gfx942");
  return success();
}

std::string Device::describe() const {
  if (gpu)
    return ("hip (" + gpu->getName() + ", " + gpu->getTarget() + ")").str();
  if (kind == DeviceKind::Emulator)
    return "emulator (" + compileOptions.target + ")";
  if (kind == DeviceKind::Cpu)
    return "cpu (" + StringRef(compileOptions.target).split(':').second.str() +
           ")";
  return "reference";
}

ReferenceOptions Device::getReferenceOptions() {
  ReferenceOptions options;
  options.onProgress = [this](size_t finishedOps, size_t numOps) {
    progress.show("reference: op " + Twine(finishedOps + 1) + " of " +
                  Twine(numOps));
  };
  return options;
}

FailureOr<std::unique_ptr<LoadedModel>> Device::load(ModuleOp module) {
  if (kind == DeviceKind::Reference)
    return loadReference(module, getReferenceOptions());
  FailureOr<Bundle> bundle = compile(module, compileOptions);
  if (failed(bundle))
    return failure();
  return load(std::move(*bundle));
}

FailureOr<std::unique_ptr<LoadedModel>> Device::load(Bundle bundle) {
  std::function<void(StringRef, double)> onProfile;
  if (isProfiling)
    onProfile = [this](StringRef kernel, double milliseconds) {
      times.emplace_back(kernel, milliseconds);
    };
  if (gpu)
    return report(gpu->load(bundle, {onProfile}));
  if (kind == DeviceKind::Cpu)
    return report(loadOnCpu(bundle, {threads, onProfile}));

  emulator::Options options = emulatorOptions;
  options.threads = threads;
  options.onProgress = [this](const emulator::Progress &state) {
    progress.show(llvm::formatv(
        "emulating: launch {0} of {1}, workgroup {2} of {3}, {4}",
        state.launch + 1, state.numLaunches, state.finishedWorkgroups,
        state.numWorkgroups, state.kernel));
  };
  if (isProfiling)
    options.onProfile = [this](emulator::KernelProfile profile) {
      counts.push_back(std::move(profile));
    };
  return report(emulator::load(std::move(bundle), std::move(options)));
}

void Device::printProfile(raw_ostream &os, bool asJSON) const {
  if (kind == DeviceKind::Emulator)
    return asJSON ? emulator::printProfileJSON(counts, os)
                  : emulator::printProfileTable(counts, os);

  if (asJSON) {
    llvm::json::Array kernels;
    for (const auto &[kernel, milliseconds] : times)
      kernels.push_back(llvm::json::Object{{"kernel", kernel},
                                           {"milliseconds", milliseconds}});
    llvm::json::Value profile = llvm::json::Object{
        {"format_version", 1}, {"kernels", std::move(kernels)}};
    os << llvm::formatv("{0:2}\n", profile);
    return;
  }
  os << "        ms  kernel\n";
  for (const auto &[kernel, milliseconds] : times)
    os << llvm::formatv("{0,10:f3}  {1}\n", milliseconds, kernel);
}
