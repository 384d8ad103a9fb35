//===- Device.cpp - The device that the flags choose ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Device.h"

#include "Driver/Driver.h"
#include "QDQ/Runtime/Session.h"
#include "QDQ/Target/Cpu.h"
#include "Support/Error.h"

#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::tool;

llvm::Expected<std::shared_ptr<Device>>
ChosenDevice::openEmulator(StringRef target, unsigned hostThreads) {
  emulator::Options options = emulatorOptions;
  options.threads = hostThreads;
  options.onProgress = [](const emulator::Progress &state) {
    showProgress(llvm::formatv(
        "emulating: launch {0} of {1}, workgroup {2} of {3}, {4}",
        state.launch + 1, state.numLaunches, state.finishedWorkgroups,
        state.numWorkgroups, state.kernel));
  };
  if (isProfiling)
    options.onProfile = [this](emulator::KernelProfile profile) {
      if (isProfiling)
        counts.push_back(std::move(profile));
    };
  return emulator::createDevice(target, std::move(options));
}

LogicalResult ChosenDevice::open(DeviceKind requested,
                                 std::optional<unsigned> gpu) {
  std::string &target = compileOptions.target;
  if (!target.empty() && failed(report(verifyTarget(target))))
    return failure();
  if (requested == DeviceKind::Reference)
    return success();
  if (requested != DeviceKind::Auto && !target.empty() &&
      (requested == DeviceKind::Cpu) != isCpuTarget(target))
    return fail(target + (isCpuTarget(target)
                              ? " needs --device=cpu"
                              : " is a GPU, and cannot run on --device=cpu"));

  DeviceOptions options{requested, target, gpu, threads};
  options.openEmulator = [this](StringRef chip, unsigned hostThreads) {
    return openEmulator(chip, hostThreads);
  };
  options.onNote = [](const Twine &text) { note(text); };
  if (failed(report(qdq::openDevice(options).moveInto(device))))
    return failure();

  if (target.empty())
    target = device->getTarget().split(':').first;
  if (getKind() != DeviceKind::Cpu)
    return success();
  // Say so now, and not after a long compile.
  const Cpu &cpu = cantFail(lookUpCpu(target));
  target = cpu.name;
  return report(addContext("cannot run kernels for " + target,
                           checkHost(cpu.getRequirements())));
}

std::string ChosenDevice::describe() const {
  switch (getKind()) {
  case DeviceKind::Hip:
    return ("hip (" + device->getName() + ", " + device->getTarget() + ")")
        .str();
  case DeviceKind::Emulator:
    return "emulator (" + compileOptions.target + ")";
  case DeviceKind::Cpu:
    return "cpu (" + StringRef(compileOptions.target).split(':').second.str() +
           ")";
  default:
    return "reference";
  }
}

ReferenceOptions ChosenDevice::getReferenceOptions() {
  ReferenceOptions options;
  options.onProgress = [](size_t finishedOps, size_t numOps) {
    showProgress("reference: op " + Twine(finishedOps + 1) + " of " +
                 Twine(numOps));
  };
  return options;
}

FailureOr<std::unique_ptr<LoadedModel>> ChosenDevice::load(ModuleOp module) {
  if (getKind() == DeviceKind::Reference)
    return loadReference(module, getReferenceOptions());
  cantFail(jobOptions.set("target", compileOptions.target));
  FailureOr<Compiled> compiled =
      report(compileThroughCache(module, jobOptions, compileOptions.report));
  if (failed(compiled))
    return failure();
  printMessages(compiled->messages);
  showProgress("");
  return load(compiled->bundle);
}

FailureOr<std::unique_ptr<LoadedModel>>
ChosenDevice::load(const Bundle &bundle) {
  SessionOptions options;
  if (isProfiling && getKind() != DeviceKind::Emulator)
    options.onProfile = [this](StringRef kernel, double milliseconds) {
      times.emplace_back(kernel, milliseconds);
    };
  return report<std::unique_ptr<LoadedModel>>(
      Session::create(device, bundle, std::move(options)));
}

void ChosenDevice::printProfile(raw_ostream &os, bool asJSON) const {
  if (getKind() == DeviceKind::Emulator)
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
