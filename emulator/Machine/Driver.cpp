//===- Driver.cpp - A machine behind the runtime's interface --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "emulator/Machine/Driver.h"

#include "runtime/Devices/Cores.h"

#include "llvm/Support/Threading.h"

using namespace llvm;

namespace qdq::emulator {
namespace {
struct Counts final : runtime::LaunchCounts {
  std::string print(ProfileFormat format,
                    const RunTraffic &traffic) const override {
    std::string text;
    raw_string_ostream os(text);
    (format == ProfileFormat::JSON ? printProfileJSON
                                   : printProfileTable)(launches, os, traffic);
    return text;
  }

  std::vector<KernelProfile> launches;
};

class MachineDriver final : public runtime::EmulatorDriver {
public:
  Error initialize(StringRef target, Options options);

  bool isSampling() const override { return samples; }

  Failure allocate(uint64_t size, StringRef name, Address &buffer) override {
    return describe(machine->allocate(size, name).moveInto(buffer));
  }
  Failure map(ArrayRef<uint8_t> bytes, StringRef name,
              Address &buffer) override {
    return describe(machine->map(bytes, name).moveInto(buffer));
  }
  Failure createView(Address start, uint64_t size, StringRef name,
                     bool isReadOnly, Address &view) override {
    return describe(
        machine->createView(start, size, name, isReadOnly).moveInto(view));
  }
  void release(Address buffer) override { cantFail(machine->release(buffer)); }

  Failure write(Address start, ArrayRef<uint8_t> bytes) override {
    return describe(machine->write(start, bytes));
  }
  Failure read(Address start, MutableArrayRef<uint8_t> bytes) override {
    return describe(machine->read(start, bytes));
  }
  Failure copy(const runtime::CopyCall &call) override {
    return describe(machine->copy(call.to, call.from, call.size));
  }
  Failure discard(Address start, uint64_t size) override {
    return describe(machine->discard(start, size));
  }

  Failure load(ArrayRef<uint8_t> hsaco, const void *&code) override {
    return describe(machine->load(hsaco).moveInto(code));
  }
  Failure getKernel(const void *code, StringRef name,
                    const void *&kernel) override {
    return describe(
        Machine::getKernel(*static_cast<const CodeObject *>(code), name)
            .moveInto(kernel));
  }
  std::unique_ptr<runtime::LaunchCounts> createCounts() override {
    return std::make_unique<Counts>();
  }
  Failure launch(const runtime::KernelCall &call, ArrayRef<uint8_t> arguments,
                 size_t index, size_t count, bool isWhole,
                 runtime::LaunchCounts *counts) override {
    currentLaunch = index;
    numLaunches = count;
    return describe(machine->launch(
        *static_cast<const Kernel *>(call.kernel),
        {call.grid, call.launch->block, call.ldsBytes, arguments,
         call.usefulMultiplyAdds, call.launch->nodes, isWhole},
        counts ? &static_cast<Counts *>(counts)->launches.emplace_back()
               : nullptr));
  }

private:
  static Failure describe(Error error) {
    return error ? Failure(toString(std::move(error))) : std::nullopt;
  }

  std::unique_ptr<Machine> machine;
  bool samples = false;
  size_t currentLaunch = 0, numLaunches = 0;
};
} // namespace

Error MachineDriver::initialize(StringRef target, Options options) {
  samples = options.sampledWorkgroups != 0;
  if (options.threads == 0)
    options.threads =
        runtime::limitToCpuQuota(hardware_concurrency().compute_thread_count());
  if (options.onProgress)
    options.onProgress = [this,
                          report = options.onProgress](Progress progress) {
      progress.launch = currentLaunch;
      progress.numLaunches = numLaunches;
      report(progress);
    };
  return Machine::create(target, std::move(options)).moveInto(machine);
}

Expected<std::unique_ptr<runtime::EmulatorDriver>>
createDriver(StringRef target, Options options) {
  auto driver = std::make_unique<MachineDriver>();
  if (Error error = driver->initialize(target, std::move(options)))
    return error;
  return driver;
}

} // namespace qdq::emulator
