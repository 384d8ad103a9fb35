//===- Cpu.cpp - The host's CPU as a device -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Runtime/Cpu.h"

#include "QDQ/Support/Host.h"
#include "Support/Error.h"
#include "runtime/Devices/ThreadPool.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Alignment.h"
#include "llvm/Support/Threading.h"
#include "llvm/Support/raw_ostream.h"

#include <chrono>
#include <cstring>
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

using namespace qdq;
using namespace llvm;
using Clock = std::chrono::steady_clock;

static double getMillisecondsSince(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start)
      .count();
}

namespace {
/// Pages of zeros. Large ones spare a kernel that streams through its weights a
/// miss in the TLB every 4 KiB.
class Pages {
public:
  Pages() = default;
  Pages(const Pages &) = delete;
  ~Pages() {
    if (mapping != MAP_FAILED)
      munmap(mapping, mappedSize);
  }

  Error allocate(uint64_t size) {
    constexpr uint64_t kLargePage = 2 << 20;
    mappedSize = alignTo(size, kLargePage) + kLargePage;
    mapping = mmap(nullptr, mappedSize, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
      return makeError("cannot allocate {0} bytes: {1}", size,
                       std::strerror(errno));
    madvise(mapping, mappedSize, MADV_HUGEPAGE);
    start = static_cast<uint8_t *>(mapping) +
            offsetToAlignedAddr(mapping, Align(kLargePage));
    return Error::success();
  }
  uint8_t *data() const { return start; }

private:
  void *mapping = MAP_FAILED;
  uint64_t mappedSize = 0;
  uint8_t *start = nullptr;
};

/// A shared library that is loaded from memory.
class Library {
public:
  Library() = default;
  Library(const Library &) = delete;
  ~Library() {
    if (handle)
      dlclose(handle);
    // Only now, since the loader knows a library by its path.
    if (file >= 0)
      close(file);
  }

  Error open(ArrayRef<uint8_t> code);
  void *find(const std::string &name) const {
    return dlsym(handle, name.c_str());
  }

private:
  int file = -1;
  void *handle = nullptr;
};

class CpuModel final : public LoadedModel {
public:
  CpuModel(const Bundle &bundle, CpuOptions options)
      : LoadedModel(bundle.inputs, bundle.outputs), pool(options.threads),
        onProfile(std::move(options.onProfile)) {}

  Error load(const Bundle &bundle);

  Error runInPlace(ArrayRef<const void *> inputs,
                   ArrayRef<void *> outputs) override;

protected:
  Expected<std::vector<Tensor>> execute(ArrayRef<Tensor> arguments) override;
  Expected<double> timeRun(ArrayRef<Tensor> arguments) override;

private:
  /// See docs/Bundle.md.
  using Kernel = void (*)(void *const *arguments, void *workspace,
                          int64_t begin, int64_t end);
  struct Step {
    Kernel kernel;
    int64_t items;
    std::vector<void *> arguments;
    std::string name;
  };
  /// An argument that points into the caller's memory.
  struct PortArgument {
    void **slot;
    Buffer buffer;
  };

  void launch(const Step &step);
  void profile();

  Library library;
  /// The weights, the scratch arena and each thread's workspace.
  Pages memory;
  uint8_t *workspaces = nullptr;
  uint64_t workspaceSize = 0;
  std::vector<Step> steps;
  std::vector<PortArgument> portArguments;
  ThreadPool pool;
  decltype(CpuOptions::onProfile) onProfile;

  /// The inputs and outputs of `timeRun`, which it fills after each `execute`.
  Pages timedMemory;
  std::vector<void *> timedPorts;
};
} // namespace

Error Library::open(ArrayRef<uint8_t> code) {
  // Kernels may call these, which the host program need not have linked.
  for (const char *name : {"libm.so.6", "libgcc_s.so.1"})
    dlopen(name, RTLD_NOW | RTLD_GLOBAL);

  file = memfd_create("qdq-kernels", MFD_CLOEXEC);
  if (file < 0)
    return errorCodeToError(errnoAsErrorCode());
  raw_fd_ostream os(file, /*shouldClose=*/false, /*unbuffered=*/true);
  os << toStringRef(code);
  if (std::error_code error = os.error()) {
    os.clear_error();
    return errorCodeToError(error);
  }
  handle = dlopen(("/proc/self/fd/" + Twine(file)).str().c_str(), RTLD_NOW);
  return handle ? Error::success() : makeError("{0}", dlerror());
}

Error CpuModel::load(const Bundle &bundle) {
  if (Error error = library.open(bundle.code.getBytes()))
    return addContext("cannot load the kernels", std::move(error));

  // Whole pages keep one thread's prefetches out of another's workspace.
  constexpr uint64_t kPage = 4096;
  for (const Launch &launch : bundle.launches)
    workspaceSize = std::max(workspaceSize, alignTo(launch.ldsBytes, kPage));
  uint64_t scratch = alignTo(bundle.weights.size(), kPage);
  uint64_t shared = scratch + alignTo(bundle.getScratchSize(), kPage);
  if (Error error =
          memory.allocate(shared + workspaceSize * pool.getNumThreads()))
    return error;
  copy(bundle.weights.getBytes(), memory.data());
  workspaces = memory.data() + shared;

  steps.resize(bundle.launches.size());
  for (auto [step, launch] : zip_equal(steps, bundle.launches)) {
    step = {reinterpret_cast<Kernel>(library.find(launch.kernel)),
            launch.grid[0], std::vector<void *>(launch.arguments.size()),
            launch.kernel};
    if (!step.kernel)
      return makeError("the bundle has no kernel '{0}'", launch.kernel);
    for (auto [slot, argument] : zip_equal(step.arguments, launch.arguments)) {
      const auto *pointer = std::get_if<BufferArgument>(&argument);
      if (!pointer)
        return makeError("expected only buffers as the arguments of '{0}'",
                         launch.kernel);
      const Buffer &buffer = bundle.buffers[pointer->index];
      if (buffer.kind == Buffer::Kind::Weight)
        slot = memory.data() + buffer.offset;
      else if (buffer.kind == Buffer::Kind::Scratch)
        slot = memory.data() + scratch + buffer.offset;
      else
        portArguments.push_back({&slot, buffer});
    }
  }
  return Error::success();
}

void CpuModel::launch(const Step &step) {
  pool.run(step.items, [&](unsigned thread, int64_t begin, int64_t end) {
    step.kernel(step.arguments.data(), workspaces + thread * workspaceSize,
                begin, end);
  });
}

Error CpuModel::runInPlace(ArrayRef<const void *> inputs,
                           ArrayRef<void *> outputs) {
  if (Error error = checkCounts(inputs.size(), outputs.size()))
    return error;
  for (const auto &[slot, buffer] : portArguments) {
    void *port = buffer.kind == Buffer::Kind::Input
                     ? const_cast<void *>(inputs[buffer.index])
                     : outputs[buffer.index];
    *slot = static_cast<uint8_t *>(port) + buffer.offset;
  }
  for (const Step &step : steps)
    launch(step);
  return Error::success();
}

/// Repeats whole runs, so that each kernel finds the caches as it usually does.
void CpuModel::profile() {
  constexpr size_t kMaxRuns = 51;
  constexpr double kBudgetMilliseconds = 500;
  std::vector<std::vector<double>> times(steps.size());
  Clock::time_point first = Clock::now();
  for (size_t run = 0;
       run < kMaxRuns &&
       (run == 0 || getMillisecondsSince(first) < kBudgetMilliseconds);
       ++run) {
    for (auto [step, own] : zip_equal(steps, times)) {
      Clock::time_point start = Clock::now();
      launch(step);
      own.push_back(getMillisecondsSince(start));
    }
  }
  for (auto [step, own] : zip_equal(steps, times)) {
    sort(own);
    onProfile(step.name, own[own.size() / 2]);
  }
}

Expected<std::vector<Tensor>> CpuModel::execute(ArrayRef<Tensor> arguments) {
  timedPorts.clear();
  std::vector<Tensor> results;
  SmallVector<const void *> inputs;
  SmallVector<void *> outputs;
  for (const Tensor &argument : arguments)
    inputs.push_back(argument.getBytes().data());
  for (const Port &port : getOutputs())
    results.emplace_back(port.spec);
  for (Tensor &result : results)
    outputs.push_back(result.getMutableBytes().data());
  if (Error error = runInPlace(inputs, outputs))
    return error;
  if (onProfile)
    profile();
  return results;
}

/// Times what a caller who keeps its buffers would see.
Expected<double> CpuModel::timeRun(ArrayRef<Tensor> arguments) {
  if (timedPorts.empty()) {
    SmallVector<uint64_t> offsets = {0};
    for (const Port &port : concat<const Port>(getInputs(), getOutputs()))
      offsets.push_back(
          alignTo(offsets.back() + port.spec.getByteSize(), kBufferAlignment));
    if (!timedMemory.data())
      if (Error error = timedMemory.allocate(offsets.back()))
        return error;
    offsets.pop_back();
    for (uint64_t offset : offsets)
      timedPorts.push_back(timedMemory.data() + offset);
    for (auto [argument, port] : zip(arguments, timedPorts))
      copy(argument.getBytes(), static_cast<uint8_t *>(port));
  }

  Clock::time_point start = Clock::now();
  ArrayRef<void *> ports = timedPorts;
  if (Error error = runInPlace(ports.take_front(arguments.size()),
                               ports.drop_front(arguments.size())))
    return error;
  return getMillisecondsSince(start);
}

Expected<std::unique_ptr<LoadedModel>> qdq::loadOnCpu(const Bundle &bundle,
                                                      CpuOptions options) {
  if (!isCpuTarget(bundle.target))
    return makeError("the bundle was built for {0}, not for a CPU",
                     bundle.target);
  if (Error error = checkHost(bundle.cpuFeatures))
    return addContext("cannot run kernels for " + bundle.target,
                      std::move(error));
  if (Error error = bundle.verify())
    return error;
  if (options.threads > CpuOptions::kMaxThreads)
    return makeError("expected at most {0} threads, but got {1}",
                     CpuOptions::kMaxThreads, options.threads);
  options.threads =
      heavyweight_hardware_concurrency(options.threads).compute_thread_count();

  auto model = std::make_unique<CpuModel>(bundle, std::move(options));
  if (Error error = model->load(bundle))
    return error;
  return model;
}
