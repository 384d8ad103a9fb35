//===- Cpu.cpp - The host's CPU as a device -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Runtime/Cpu.h"

#include "QDQ/Support/Host.h"
#include "Support/Error.h"
#include "runtime/Bundle/Pages.h"
#include "runtime/Devices/Cores.h"
#include "runtime/Devices/Stream.h"
#include "runtime/Devices/ThreadPool.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Alignment.h"
#include "llvm/Support/Threading.h"
#include "llvm/Support/raw_ostream.h"

#include <cstring>
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace qdq;
using namespace qdq::runtime;
using namespace llvm;

constexpr uint64_t kPageSize = 4096;

static void *toPointer(DeviceAddress address) {
  return reinterpret_cast<void *>(address);
}

namespace {
struct CpuAllocation final : Allocation {
  /// One or the other holds the bytes.
  Pages pages;
  Blob blob;
};

/// A shared library that is loaded from memory.
class CpuCode final : public Code {
public:
  ~CpuCode() override {
    if (handle)
      dlclose(handle);
  }

  Error open(ArrayRef<uint8_t> code);

  Expected<const void *> getKernel(const std::string &name) override {
    if (const void *kernel = dlsym(handle, name.c_str()))
      return kernel;
    return makeError("the bundle has no kernel '{0}'", name);
  }

private:
  void *handle = nullptr;
};

class CpuStream final : public Stream {
public:
  CpuStream(Device &device, ThreadPool &pool) : Stream(device), pool(pool) {}

  Error launch(const KernelCall &call) override;
  Error copy(const CopyCall &call) override {
    std::memcpy(toPointer(call.to), toPointer(call.from), call.size);
    return Error::success();
  }

private:
  ThreadPool &pool;
  /// One of `workspaceSize` bytes for each thread.
  Pages workspaces;
  uint64_t workspaceSize = 0;
};

class CpuDevice final : public Device {
public:
  explicit CpuDevice(unsigned threads)
      : Device(DeviceKind::Cpu, "cpu", "cpu"), pool(threads) {}

  Expected<std::unique_ptr<Allocation>> allocate(uint64_t size,
                                                 const Twine &purpose) override;
  Expected<std::unique_ptr<Allocation>>
  loadWeights(const Blob &weights) override;
  Expected<std::unique_ptr<Code>> loadCode(const Bundle &bundle) override;
  Expected<std::unique_ptr<Stream>> createStream() override {
    return std::make_unique<CpuStream>(*this, pool);
  }

  Error upload(DeviceAddress to, ArrayRef<uint8_t> bytes) override {
    std::memmove(toPointer(to), bytes.data(), bytes.size());
    return Error::success();
  }
  Error download(MutableArrayRef<uint8_t> bytes, DeviceAddress from) override {
    std::memmove(bytes.data(), toPointer(from), bytes.size());
    return Error::success();
  }
  Error clear(DeviceAddress start, uint64_t size) override {
    std::memset(toPointer(start), 0, size);
    return Error::success();
  }

private:
  ThreadPool pool;
};
} // namespace

/// A path to `file` that no other file has had. Given a path that it has seen,
/// the loader returns that library again without looking, and descriptors are
/// reused. So the path spells the inode in binary, with steps that lead
/// nowhere: descriptor 7 of inode 0b101 is `/proc/self/fd/.//./7`.
static std::string getUniquePath(int file, ino_t inode) {
  std::string path = "/proc/self/fd/";
  for (; inode != 0; inode >>= 1)
    path += inode & 1 ? "./" : "/";
  return path + std::to_string(file);
}

Error CpuCode::open(ArrayRef<uint8_t> code) {
  // Kernels may call these, which the host program need not have linked.
  for (const char *name : {"libm.so.6", "libgcc_s.so.1"})
    dlopen(name, RTLD_NOW | RTLD_GLOBAL);

  int file = memfd_create("qdq-kernels", MFD_CLOEXEC);
  if (file < 0)
    return errorCodeToError(errnoAsErrorCode());
  scope_exit closeFile([&] { close(file); });
  struct stat status;
  if (fstat(file, &status) != 0)
    return errorCodeToError(errnoAsErrorCode());
  raw_fd_ostream os(file, /*shouldClose=*/false, /*unbuffered=*/true);
  os << toStringRef(code);
  if (std::error_code error = os.error()) {
    os.clear_error();
    return errorCodeToError(error);
  }
  handle = dlopen(getUniquePath(file, status.st_ino).c_str(), RTLD_NOW);
  return handle ? Error::success() : makeError("{0}", dlerror());
}

Error CpuStream::launch(const KernelCall &call) {
  if (call.ldsBytes > workspaceSize) {
    // Whole pages keep one thread's prefetches out of another's workspace.
    uint64_t size = alignTo(call.ldsBytes, kPageSize);
    if (Error error = workspaces.allocate(size * pool.getNumThreads()))
      return addContext("cannot allocate a workspace of " + Twine(size) +
                            " bytes for each thread",
                        std::move(error));
    workspaceSize = size;
  }

  // See docs/Bundle.md.
  using Kernel = void (*)(void *const *arguments, void *workspace,
                          int64_t begin, int64_t end);
  auto kernel = reinterpret_cast<Kernel>(const_cast<void *>(call.kernel));
  const auto *arguments =
      reinterpret_cast<void *const *>(call.arguments.data());
  pool.run(call.grid[0], [&](unsigned thread, int64_t begin, int64_t end) {
    kernel(arguments, workspaces.data() + thread * workspaceSize, begin, end);
  });
  return Error::success();
}

Expected<std::unique_ptr<Allocation>>
CpuDevice::allocate(uint64_t size, const Twine &purpose) {
  auto memory = std::make_unique<CpuAllocation>();
  if (Error error = memory->pages.allocate(size))
    return addContext("cannot allocate " + Twine(size) + " bytes for " +
                          purpose,
                      std::move(error));
  memory->address = reinterpret_cast<DeviceAddress>(memory->pages.data());
  return memory;
}

Expected<std::unique_ptr<Allocation>>
CpuDevice::loadWeights(const Blob &weights) {
  // A file of a few kilobytes is read to the heap, where vectors would straddle
  // cache lines.
  const uint8_t *start = weights.getBytes().data();
  if (!isAddrAligned(Align(kBufferAlignment), start))
    return Device::loadWeights(weights);

  auto memory = std::make_unique<CpuAllocation>();
  memory->blob = weights;
  memory->address = reinterpret_cast<DeviceAddress>(start);
  return memory;
}

Expected<std::unique_ptr<Code>> CpuDevice::loadCode(const Bundle &bundle) {
  if (!isCpuTarget(bundle.target))
    return makeError("the bundle was built for {0}, not for a CPU",
                     bundle.target);
  if (Error error = checkHost(bundle.cpuFeatures))
    return addContext("cannot run kernels for " + bundle.target,
                      std::move(error));
  for (const Launch &launch : bundle.launches)
    if (!(launch.grid[1] == 1 && launch.grid[2] == 1))
      return makeError("expected the grid of '{0}' to be 1 along y and z, as "
                       "on a CPU it must",
                       launch.kernel);

  auto code = std::make_unique<CpuCode>();
  if (Error error = code->open(bundle.code.getBytes()))
    return addContext("cannot load the kernels", std::move(error));
  return code;
}

Expected<std::shared_ptr<Device>> qdq::createCpuDevice(unsigned threads) {
  if (threads > CpuOptions::kMaxThreads)
    return makeError("expected at most {0} threads, but got {1}",
                     CpuOptions::kMaxThreads, threads);
  if (threads == 0)
    threads = limitToCpuQuota(
        heavyweight_hardware_concurrency().compute_thread_count());
  return std::make_shared<CpuDevice>(threads);
}

Expected<std::unique_ptr<LoadedModel>> qdq::loadOnCpu(const Bundle &bundle,
                                                      CpuOptions options) {
  Expected<std::shared_ptr<Device>> device = createCpuDevice(options.threads);
  if (!device)
    return device.takeError();
  return Session::create(*device, bundle, {std::move(options.onProfile)});
}
