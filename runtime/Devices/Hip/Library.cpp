//===- Library.cpp - HIP, loaded at run time ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "runtime/Devices/Hip/Library.h"

#include "QDQ/Runtime/NoGpuError.h"
#include "Support/Error.h"
#include "runtime/Devices/Hip/Isolation.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/BinaryFormat/ELF.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"

#include <cstring>
#include <dlfcn.h>
#include <mutex>

using namespace llvm;
using namespace qdq;
using namespace qdq::hip;

//===----------------------------------------------------------------------===//
// Loading
//===----------------------------------------------------------------------===//

/// Some builds of HIP link comgr. The others open it when they start, which
/// would not isolate it, so this gets there first.
static void openComgr(void *hip) {
  Dl_info info;
  if (dlsym(hip, "amd_comgr_get_version") ||
      !dladdr(dlsym(hip, "hipMalloc"), &info))
    return;
  std::string besideHip = (sys::path::parent_path(info.dli_fname) + "/").str();
  for (const std::string &folder : {besideHip, std::string()}) {
    bool isFound = false;
    // ROCm 6.4 and 7 have version 3; ROCm 5 and earlier 6 have version 2.
    for (const char *name : {"libamd_comgr.so.3", "libamd_comgr.so.2"})
      isFound |= openIsolated(folder + name) != nullptr;
    if (isFound)
      return;
  }
}

/// The library is never closed: it starts threads and registers exit handlers.
static Expected<void *> openHip() {
  std::string rocm = sys::Process::GetEnv("ROCM_PATH").value_or("/opt/rocm");
  std::string reason = "it is not on the library path or in " + rocm + "/lib";
  bool isInstalled = false;
  for (const std::string &folder : {std::string(), rocm + "/lib/"}) {
    for (const char *version : {".7", ".6", ".5", ""}) {
      std::string path = folder + "libamdhip64.so" + version;
      if (void *handle = openIsolated(path)) {
        openComgr(handle);
        return handle;
      }
      // Being absent says less than being there and failing to load.
      if (StringRef message = dlerror();
          !message.starts_with(path + ": cannot open")) {
        reason = message.str();
        isInstalled = true;
      }
    }
  }
  return make_error<NoGpuError>("cannot load HIP (libamdhip64.so): " + reason,
                                /*isWorthANote=*/isInstalled);
}

Error Library::bind(void *handle) {
  SmallVector<StringRef> missing;
  auto bindOne = [&](const char *name, auto &pointer) {
    pointer =
        reinterpret_cast<std::decay_t<decltype(pointer)>>(dlsym(handle, name));
    if (!pointer)
      missing.push_back(name);
  };

#define BIND(name, ...) bindOne(#name, name.pointer);
  QDQ_FOR_EACH_HIP_FUNCTION(BIND)
#undef BIND
  bindOne("hipGetErrorString", getErrorString);
  PropertiesLayout layout = dlsym(handle, kRocm6Properties.function)
                                ? kRocm6Properties
                                : kRocm5Properties;
  getProperties.name = layout.function;
  propertiesLayout = layout;
  bindOne(layout.function, getProperties.pointer);
  if (missing.empty())
    return Error::success();
  return make_error<NoGpuError>("the HIP library lacks " + join(missing, ", "),
                                /*isWorthANote=*/true);
}

Expected<const Library &> Library::get() {
  static std::mutex mutex;
  static Library library;
  static bool isLoaded = false;

  std::lock_guard<std::mutex> lock(mutex);
  if (!isLoaded) {
    Expected<void *> handle = openHip();
    if (!handle)
      return handle.takeError();
    if (Error error = library.bind(*handle))
      return error;
    isLoaded = true;
  }
  return library;
}

VersionTuple Library::getVersion() const {
  // For example, 50221153 is 5.2.21153.
  int version = 0;
  hipRuntimeGetVersion.pointer(&version);
  return VersionTuple(version / 10'000'000, version / 100'000 % 100);
}

Error Library::check(const char *function, Status status) const {
  if (status == Status::Success)
    return Error::success();
  const char *message = getErrorString(status);
  return makeError("{0} failed: {1} ({2})", function,
                   message ? message : "unknown status", int(status));
}

//===----------------------------------------------------------------------===//
// ScopedGpu
//===----------------------------------------------------------------------===//

// Neither call can fail for a GPU that HIP has listed.
ScopedGpu::ScopedGpu(const Library &hip, unsigned index)
    : hip(hip), index(index) {
  hip.hipGetDevice.pointer(&previous);
  if (previous != this->index)
    hip.hipSetDevice.pointer(this->index);
}

ScopedGpu::~ScopedGpu() {
  if (previous != index)
    hip.hipSetDevice.pointer(previous);
}

//===----------------------------------------------------------------------===//
// CodeObject
//===----------------------------------------------------------------------===//

/// HIP is given no length, and trusts the offsets in the file's header.
static bool isWholeCodeObject(ArrayRef<uint8_t> code) {
  ELF::Elf64_Ehdr header;
  if (code.size() < sizeof(header))
    return false;
  std::memcpy(&header, code.data(), sizeof(header));
  return header.checkMagic() && header.e_machine == ELF::EM_AMDGPU &&
         SaturatingMultiplyAdd<uint64_t>(header.e_shnum, header.e_shentsize,
                                         header.e_shoff) <= code.size();
}

/// An old HIP refuses our code objects with a status that does not say why.
static Error adviseUpgrade(const Library &hip, Error error) {
  VersionTuple version = hip.getVersion();
  if (version.getMajor() >= 6)
    return error;
  return makeError("{0}; the kernels are of code object version 5, for which "
                   "HIP {1} may be too old: install ROCm 6 or later, or "
                   "run on the CPU",
                   toString(std::move(error)), version.getAsString());
}

Expected<std::unique_ptr<CodeObject>>
CodeObject::load(const Library &hip, ArrayRef<uint8_t> hsaco) {
  if (!isWholeCodeObject(hsaco))
    return makeError("kernels.hsaco is not a whole AMDGPU code object");
  std::unique_ptr<CodeObject> code(new CodeObject(hip, hsaco));
  // HIP may set this even though it fails.
  Module module = nullptr;
  if (Error error =
          hip.call(hip.hipModuleLoadData, &module, code->image.data()))
    return adviseUpgrade(hip, std::move(error));
  code->module = module;
  return code;
}

CodeObject::~CodeObject() {
  if (module)
    hip.hipModuleUnload.pointer(module);
}

Expected<Function> CodeObject::getKernel(const std::string &name) const {
  Function function = nullptr;
  if (Error error =
          hip.call(hip.hipModuleGetFunction, &function, module, name.c_str()))
    return addContext("kernel '" + name + "'", std::move(error));
  return function;
}
