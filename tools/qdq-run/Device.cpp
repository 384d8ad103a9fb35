//===- Device.cpp - The device that the flags choose ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Device.h"

#include "Driver/Driver.h"
#include "QDQ/Pipelines/Report.h"
#include "QDQ/Runtime/Session.h"
#include "QDQ/Target/Cpu.h"
#include "Support/Error.h"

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

llvm::Expected<std::shared_ptr<Device>>
ChosenDevice::openFor(DeviceKind requested, std::optional<unsigned> gpu,
                      StringRef target) {
  DeviceOptions options{requested, target.str(), gpu, threads};
  options.openEmulator = [this](StringRef chip, unsigned hostThreads) {
    return openEmulator(chip, hostThreads);
  };
  options.onNote = [](const Twine &text) { note(text); };
  return qdq::openDevice(options);
}

llvm::Expected<std::string>
ChosenDevice::findTarget(DeviceKind requested, std::optional<unsigned> gpu,
                         StringRef targets) {
  auto found = openFor(requested, gpu, targets);
  if (!found)
    return found.takeError();
  return (*found)->getTarget().str();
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

  if (failed(report(openFor(requested, gpu, target).moveInto(device))))
    return failure();

  if (jobOptions.getSwitch("tune") == true) {
    llvm::Error error = jobOptions.set("tune-threads", std::to_string(threads));
    if (!error && gpu)
      error = jobOptions.set("tune-gpu", std::to_string(*gpu));
    if (failed(report(std::move(error))))
      return failure();
  }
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
  options.seed = seed;
  options.onProgress = [](size_t finishedOps, size_t numOps) {
    showProgress("reference: op " + Twine(finishedOps + 1) + " of " +
                 Twine(numOps));
  };
  return options;
}

FailureOr<Bundle> ChosenDevice::compile(ModuleOp module) {
  cantFail(jobOptions.set("target", compileOptions.target));
  FailureOr<Compiled> compiled =
      report(compileThroughCache(module, jobOptions, compileOptions.report));
  if (failed(compiled))
    return failure();
  // Later loads are the pieces that a verification looks into.
  if (jobOptions.getSwitch("tune") == true)
    jobOptions.unset("tune");
  printMessages(compiled->messages);
  showProgress("");
  return std::move(compiled->bundle);
}

FailureOr<std::unique_ptr<LoadedModel>> ChosenDevice::load(ModuleOp module) {
  if (getKind() == DeviceKind::Reference)
    return loadReference(module, getReferenceOptions());
  FailureOr<Bundle> bundle = compile(module);
  if (failed(bundle))
    return failure();
  return load(*bundle);
}

FailureOr<std::unique_ptr<LoadedModel>>
ChosenDevice::load(const Bundle &bundle) {
  FailureOr<std::shared_ptr<const Model>> model =
      report(Model::load(device, bundle));
  if (failed(model))
    return failure();
  (*model)->setSeed(seed);
  return report<std::unique_ptr<LoadedModel>>(Session::create(*model));
}

LogicalResult ChosenDevice::printProfile(LoadedModel &model,
                                         ArrayRef<Tensor> inputs,
                                         ProfileFormat format, raw_ostream &os,
                                         Report &account) const {
  auto &session = static_cast<Session &>(model);
  if (getKind() == DeviceKind::Emulator) {
    for (const emulator::KernelProfile &launch : counts)
      account.recordMeasurement(launch.nodes, launch.instructions.getTotal(),
                                Report::Unit::Instructions);
    (format == ProfileFormat::JSON
         ? emulator::printProfileJSON
         : emulator::printProfileTable)(counts, os, session.getTraffic());
    return success();
  }

  auto bindings = llvm::map_to_vector(inputs, [](const Tensor &tensor) {
    return InputBinding(HostInput{tensor.getBytes(), tensor.getShape()});
  });
  FailureOr<std::vector<LaunchTime>> times =
      report(session.timeLaunches(bindings));
  if (failed(times))
    return failure();
  for (const LaunchTime &launch : *times)
    account.recordMeasurement(launch.nodes, launch.milliseconds,
                              Report::Unit::Milliseconds);
  qdq::printProfile(*times, format, os);
  return success();
}
