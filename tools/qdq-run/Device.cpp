//===- Device.cpp - The device that the flags choose ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Device.h"

#include "QDQ/Support/Chip.h"

#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::tool;

LogicalResult Device::open(DeviceKind requested) {
  std::string &target = compileOptions.target;
  if (requested == DeviceKind::Cpu || target == "cpu")
    return fail("there is no CPU back end yet; --device=reference runs a model "
                "on the host, without optimizing it");
  if (!target.empty() && failed(report(lookUpChip(target).takeError())))
    return failure();

  kind = requested;
  if (kind == DeviceKind::Auto || kind == DeviceKind::Hip) {
    llvm::Error error = HipDevice::open().moveInto(gpu);
    if (error && kind == DeviceKind::Hip)
      return report(std::move(error));
    llvm::consumeError(std::move(error));
    kind = gpu              ? DeviceKind::Hip
           : target.empty() ? DeviceKind::Reference
                            : DeviceKind::Emulator;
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
  if (gpu) {
    HipOptions options;
    if (profiles)
      options.onProfile = [this](StringRef kernel, double milliseconds) {
        times.emplace_back(kernel, milliseconds);
      };
    return report(gpu->load(bundle, std::move(options)));
  }

  emulator::Options options = emulatorOptions;
  options.onProgress = [this](const emulator::Progress &state) {
    progress.show(llvm::formatv(
        "emulating: launch {0} of {1}, workgroup {2} of {3}, {4}",
        state.launch + 1, state.numLaunches, state.finishedWorkgroups,
        state.numWorkgroups, state.kernel));
  };
  if (profiles)
    options.onProfile = [this](emulator::KernelProfile profile) {
      counts.push_back(std::move(profile));
    };
  return report(emulator::load(std::move(bundle), std::move(options)));
}

void Device::printProfile(raw_ostream &os, bool asJSON) const {
  if (!gpu)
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
