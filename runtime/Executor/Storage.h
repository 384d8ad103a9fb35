//===- Storage.h - Device memory that can grow ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_EXECUTOR_STORAGE_H
#define QDQ_RUNTIME_EXECUTOR_STORAGE_H

#include "runtime/Devices/Stream.h"

#include "llvm/ADT/STLFunctionalExtras.h"

namespace qdq::runtime {

/// The memory of a tensor or of the scratch arena. It starts with none.
class Storage {
public:
  explicit Storage(std::shared_ptr<Device> device)
      : device(std::move(device)) {}

  Device &getDevice() const { return *device; }
  DeviceAddress getAddress() const { return address; }
  uint64_t getCapacity() const { return capacity; }

  /// Stands for memory of the caller's from now on, which cannot grow.
  void borrow(DeviceAddress start, uint64_t size) {
    address = start;
    capacity = size;
    isBorrowed = true;
  }

  /// Says that it may gain a little in each run. Each move costs a recording of
  /// the run, so it then starts with room to spare.
  void expectGrowth() { leastCapacity = 256 * 1024; }

  /// The same if its contents move with it, which is slow. It also gets a
  /// quarter more than is asked for, so a long prompt leaves room for an
  /// answer.
  void leaveRoom() {
    expectGrowth();
    leavesRoom = true;
  }

  /// Whether it has memory, of at least `size` bytes.
  bool fits(uint64_t size) const {
    return (allocation || isBorrowed) && size <= capacity;
  }

  /// Makes it fit `size`, which may move it. The contents are lost, unless
  /// there is a `keeper` to copy them. `describe` names it for errors.
  llvm::Error reserve(uint64_t size, llvm::function_ref<std::string()> describe,
                      Stream *keeper = nullptr) {
    return fits(size) ? llvm::Error::success() : grow(size, describe(), keeper);
  }

private:
  llvm::Error grow(uint64_t size, llvm::StringRef purpose, Stream *keeper);

  std::shared_ptr<Device> device;
  std::unique_ptr<Allocation> allocation;
  DeviceAddress address = 0;
  uint64_t capacity = 0, leastCapacity = 1;
  bool isBorrowed = false, leavesRoom = false;
};

} // namespace qdq::runtime

#endif // QDQ_RUNTIME_EXECUTOR_STORAGE_H
