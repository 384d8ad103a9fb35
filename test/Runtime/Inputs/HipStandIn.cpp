//===- HipStandIn.cpp - HIP's interface, on the emulator ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Tests load this in place of libamdhip64.so, for what the real one of RealHip/
// cannot show: calls that fail, and other releases. Like a GPU, it runs
// launches only when the stream is waited for. The environment steers it:
//
//   QDQ_STAND_IN_TARGET=ID       the chip
//   QDQ_STAND_IN_FAIL=NAME[:N]   fail the Nth call of a function
//   QDQ_STAND_IN_COMGR=NAME      a library to open at the start
//   QDQ_STAND_IN_TRACE=1         print each call

#include "QDQ/Emulator/Emulator.h"
#include "runtime/Devices/Hip/Api.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/BinaryFormat/ELF.h"
#include "llvm/Support/CommandLine.h"

#include <cstdio>
#include <cstring>
#include <dlfcn.h>

using namespace llvm;
using namespace qdq;
using emulator::Address;
using emulator::Machine;
using hip::Status;

static constexpr auto kInvalidValue = Status(1), kOutOfMemory = Status(2),
                      kLaunchFailure = Status(719);

static StringRef getSetting(const char *name, const char *fallback) {
  const char *value = std::getenv(name);
  return value ? value : fallback;
}

namespace {
struct PendingLaunch {
  const emulator::Kernel *kernel;
  emulator::Dispatch dispatch;
  std::vector<uint8_t> arguments;
};

struct Driver {
  ~Driver() {
    if (liveHandles != 0)
      std::fprintf(stderr, "stand-in: leaked %d handles\n", liveHandles);
  }

  /// Runs `body`, unless this is the call that is to fail.
  Status call(StringRef name, function_ref<Error()> body) {
    if (!getSetting("QDQ_STAND_IN_TRACE", "").empty())
      errs() << "stand-in: " << name << '\n';
    auto [failing, number] = getSetting("QDQ_STAND_IN_FAIL", "").split(':');
    if (name == failing && utostr(++calls) == (number.empty() ? "1" : number))
      return name == "hipGetDeviceCount" ? Status::NoDevice
             : name == "hipMalloc"       ? kOutOfMemory
                                         : kLaunchFailure;
    Error error = body();
    if (!error)
      return Status::Success;
    errs() << "stand-in: " << toString(std::move(error)) << '\n';
    return kInvalidValue;
  }

  /// For the handles that only have to be distinct from null.
  template <typename Handle>
  Status create(StringRef name, Handle *handle) {
    return call(name, [&] {
      *handle = reinterpret_cast<Handle>(this);
      ++liveHandles;
      return Error::success();
    });
  }
  Status destroy(StringRef name) {
    --liveHandles;
    return call(name, Error::success);
  }

  StringRef target =
      getSetting("QDQ_STAND_IN_TARGET", "gfx942:sramecc+:xnack-");
  std::unique_ptr<Machine> machine = cantFail(Machine::create(target));
  std::vector<PendingLaunch> pending;
  unsigned calls = 0;
  int liveHandles = 0;
  /// The clock ticks a millisecond for each launch.
  float launchesSinceTimed = 0;
};
} // namespace

static Driver &getDriver() {
  static Driver driver;
  return driver;
}

static Address toAddress(void *pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

static Status describe(const hip::PropertiesLayout &layout, char *properties) {
  return getDriver().call(layout.function, [&] {
    std::strcpy(properties, "Stand-in");
    std::strcpy(properties + layout.targetOffset,
                getDriver().target.str().c_str());
    return Error::success();
  });
}

static Error runPending() {
  for (PendingLaunch &launch : std::exchange(getDriver().pending, {})) {
    ++getDriver().launchesSinceTimed;
    launch.dispatch.arguments = launch.arguments;
    if (Error error =
            getDriver().machine->launch(*launch.kernel, launch.dispatch))
      return error;
  }
  return Error::success();
}

/// A transfer comes after the launches so far.
static Status transfer(StringRef name, function_ref<Error(Machine &)> body) {
  return getDriver().call(name, [&] {
    Error error = runPending();
    return error ? std::move(error) : body(*getDriver().machine);
  });
}

extern "C" {

// With these, a definition below that differs from the runtime's is an error.
#define DECLARE(name, ...) Status name(__VA_ARGS__);
QDQ_FOR_EACH_HIP_FUNCTION(DECLARE)
#undef DECLARE

Status hipGetDeviceProperties(char *properties, int device) {
  return describe(hip::kRocm5Properties, properties);
}

#if QDQ_STAND_IN_ROCM >= 6
Status hipGetDevicePropertiesR0600(char *properties, int device) {
  return describe(hip::kRocm6Properties, properties);
}
#endif

const char *hipGetErrorString(Status status) {
  return status == Status::NoDevice ? "no ROCm-capable device is detected"
         : status == kOutOfMemory   ? "out of memory"
         : status == kLaunchFailure ? "unspecified launch failure"
                                    : "invalid argument";
}

Status hipGetDeviceCount(int *count) {
  // As HIP starts, it may open comgr, which resets the flags of its LLVM.
  if (StringRef comgr = getSetting("QDQ_STAND_IN_COMGR", ""); !comgr.empty())
    dlopen(comgr.data(), RTLD_NOW);
  cl::ResetAllOptionOccurrences();
  *count = 1;
  return getDriver().call(__func__, Error::success);
}

Status hipGetDevice(int *index) {
  *index = 0;
  return Status::Success;
}

Status hipSetDevice(int index) {
  return index == 0 ? Status::Success : kInvalidValue;
}

Status hipRuntimeGetVersion(int *version) {
  *version = QDQ_STAND_IN_ROCM * 10'000'000 + 200'000;
  return Status::Success;
}

Status hipMalloc(void **pointer, size_t size) {
  return getDriver().call(__func__, [&]() -> Error {
    Expected<Address> address = getDriver().machine->allocate(size, "a buffer");
    if (!address)
      return address.takeError();
    *pointer = reinterpret_cast<void *>(*address);
    ++getDriver().liveHandles;
    return Error::success();
  });
}

Status hipFree(void *pointer) {
  --getDriver().liveHandles;
  return getDriver().call(__func__, [&] {
    return getDriver().machine->release(toAddress(pointer));
  });
}

Status hipMemsetAsync(void *pointer, int value, size_t size, hip::Stream) {
  return transfer(__func__, [&](Machine &machine) {
    return machine.write(toAddress(pointer), std::vector<uint8_t>(size, value));
  });
}

Status hipMemcpyHtoDAsync(void *device, void *host, size_t size, hip::Stream) {
  return transfer(__func__, [&](Machine &machine) {
    return machine.write(toAddress(device),
                         {static_cast<uint8_t *>(host), size});
  });
}

Status hipMemcpyDtoHAsync(void *host, void *device, size_t size, hip::Stream) {
  return transfer(__func__, [&](Machine &machine) {
    return machine.read(toAddress(device),
                        {static_cast<uint8_t *>(host), size});
  });
}

Status hipMemcpyDtoDAsync(void *to, void *from, size_t size, hip::Stream) {
  return transfer(__func__, [&](Machine &machine) {
    return machine.copy(toAddress(to), toAddress(from), size);
  });
}

Status hipModuleLoadData(hip::Module *module, const void *image) {
  return getDriver().call(__func__, [&]() -> Error {
    // The linker puts the section headers last.
    const auto *header = static_cast<const ELF::Elf64_Ehdr *>(image);
    size_t size = header->e_shoff + header->e_shnum * sizeof(ELF::Elf64_Shdr);
    auto code =
        getDriver().machine->load({static_cast<const uint8_t *>(image), size});
    if (!code)
      return code.takeError();
    *module = reinterpret_cast<hip::Module>(
        const_cast<emulator::CodeObject *>(*code));
    ++getDriver().liveHandles;
    return Error::success();
  });
}

Status hipModuleUnload(hip::Module) { return getDriver().destroy(__func__); }

Status hipModuleGetFunction(hip::Function *function, hip::Module module,
                            const char *name) {
  return getDriver().call(__func__, [&]() -> Error {
    auto kernel = Machine::getKernel(
        *reinterpret_cast<emulator::CodeObject *>(module), name);
    if (!kernel)
      return kernel.takeError();
    *function = reinterpret_cast<hip::Function>(
        const_cast<emulator::Kernel *>(*kernel));
    return Error::success();
  });
}

Status hipModuleLaunchKernel(hip::Function function, unsigned gridX,
                             unsigned gridY, unsigned gridZ, unsigned blockX,
                             unsigned blockY, unsigned blockZ,
                             unsigned ldsBytes, hip::Stream stream,
                             void **parameters, void **extra) {
  return getDriver().call(__func__, [&]() -> Error {
    if (!stream || parameters || toAddress(extra[0]) != hip::BufferPointer ||
        toAddress(extra[2]) != hip::BufferSize ||
        toAddress(extra[4]) != hip::End)
      return createStringError("malformed launch");
    auto *arguments = static_cast<uint8_t *>(extra[1]);
    getDriver().pending.push_back(
        {reinterpret_cast<emulator::Kernel *>(function),
         {{gridX, gridY, gridZ}, {blockX, blockY, blockZ}, ldsBytes},
         {arguments, arguments + *static_cast<size_t *>(extra[3])}});
    return Error::success();
  });
}

Status hipStreamCreate(hip::Stream *stream) {
  return getDriver().create(__func__, stream);
}

Status hipStreamDestroy(hip::Stream) { return getDriver().destroy(__func__); }

Status hipStreamSynchronize(hip::Stream) {
  return getDriver().call(__func__, runPending);
}

Status hipEventCreate(hip::Event *event) {
  return getDriver().create(__func__, event);
}

Status hipEventDestroy(hip::Event) { return getDriver().destroy(__func__); }

Status hipEventRecord(hip::Event, hip::Stream) {
  return getDriver().call(__func__, Error::success);
}

Status hipEventElapsedTime(float *milliseconds, hip::Event, hip::Event) {
  *milliseconds = std::exchange(getDriver().launchesSinceTimed, 0);
  return getDriver().call(__func__, Error::success);
}

// It has no graphs, which QDQ must then do without.

Status hipGraphCreate(hip::Graph *graph, unsigned) {
  return getDriver().create(__func__, graph);
}

Status hipGraphDestroy(hip::Graph) { return getDriver().destroy(__func__); }

Status hipGraphAddKernelNode(hip::GraphNode *, hip::Graph,
                             const hip::GraphNode *, size_t,
                             const hip::KernelNodeParams *) {
  return kInvalidValue;
}

Status hipGraphAddMemcpyNode1D(hip::GraphNode *, hip::Graph,
                               const hip::GraphNode *, size_t, void *, void *,
                               size_t, hip::CopyKind) {
  return kInvalidValue;
}

Status hipGraphInstantiate(hip::GraphExec *, hip::Graph, hip::GraphNode *,
                           char *, size_t) {
  return kInvalidValue;
}

Status hipGraphExecDestroy(hip::GraphExec) { return kInvalidValue; }

Status hipGraphLaunch(hip::GraphExec, hip::Stream) { return kInvalidValue; }

} // extern "C"
