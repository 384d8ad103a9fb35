//===- Library.h - HIP, loaded at run time --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_DEVICES_HIP_LIBRARY_H
#define QDQ_RUNTIME_DEVICES_HIP_LIBRARY_H

#include "runtime/Devices/Hip/Api.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/VersionTuple.h"

#include <memory>
#include <vector>

namespace qdq::hip {

/// The functions of `libamdhip64.so`.
class Library {
public:
  /// Loads HIP, which then stays for the life of the process. Fails with a
  /// `NoGpuError`.
  static llvm::Expected<const Library &> get();

  template <typename... Parameters>
  struct Entry {
    const char *name = nullptr;
    Status (*pointer)(Parameters...) = nullptr;
  };

#define DECLARE(name, ...) Entry<__VA_ARGS__> name = {#name};
  QDQ_FOR_EACH_HIP_FUNCTION(DECLARE)
#undef DECLARE
  Entry<void *, int> getProperties;
  /// Of what `getProperties` writes.
  PropertiesLayout propertiesLayout = {};

  template <typename... Parameters, typename... Arguments>
  llvm::Error call(Entry<Parameters...> entry, Arguments... arguments) const {
    return check(entry.name, entry.pointer(arguments...));
  }
  /// Turns what `function` returned into an error.
  llvm::Error check(const char *function, Status status) const;

  llvm::VersionTuple getVersion() const;

private:
  llvm::Error bind(void *handle);

  const char *(*getErrorString)(Status) = nullptr;
};

/// HIP works on the calling thread's current GPU. This makes `index` that GPU
/// for a scope, and then gives the host program its own back.
class ScopedGpu {
public:
  ScopedGpu(const Library &hip, unsigned index);
  ScopedGpu(const ScopedGpu &) = delete;
  ~ScopedGpu();

private:
  const Library &hip;
  int index;
  int previous = 0;
};

/// Makes HIP's calls on one GPU, whichever is the thread's current one.
struct Context {
  template <typename Entry, typename... Arguments>
  llvm::Error call(Entry entry, Arguments... arguments) const {
    ScopedGpu scope(hip, index);
    return hip.call(entry, arguments...);
  }
  /// For destructors, where a failure has nobody to be reported to.
  template <typename Entry, typename Handle>
  void release(Entry entry, Handle *handle) const {
    if (handle)
      consumeError(call(entry, handle));
  }

  const Library &hip;
  unsigned index;
};

inline void *toPointer(uint64_t address) {
  return reinterpret_cast<void *>(address);
}

/// The kernels of an hsaco, loaded onto the current GPU.
class CodeObject {
public:
  static llvm::Expected<std::unique_ptr<CodeObject>>
  load(const Library &hip, llvm::ArrayRef<uint8_t> hsaco);
  CodeObject(const CodeObject &) = delete;
  ~CodeObject();

  llvm::Expected<Function> getKernel(const std::string &name) const;

private:
  CodeObject(const Library &hip, llvm::ArrayRef<uint8_t> hsaco)
      : hip(hip), image(hsaco) {}

  const Library &hip;
  /// A copy on the heap, which HIP may read until it unloads the module. Given
  /// a mapped file, HIP 5.6 to 6.3 would open it again by the name that
  /// /proc/self/maps shows, cut at its first space.
  std::vector<uint8_t> image;
  Module module = nullptr;
};

} // namespace qdq::hip

#endif // QDQ_RUNTIME_DEVICES_HIP_LIBRARY_H
