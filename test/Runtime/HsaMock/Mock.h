//===- Mock.h - HSA, on the emulator --------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// This library takes the place of libhsa-runtime64.so.1, the layer between HIP
// and the kernel driver, so that the real HIP and comgr run with no GPU. It
// reads the AQL packets that HIP queues, and runs their kernels on the
// emulator. The environment steers it:
//
//   QDQ_MOCK_GPUS=ID,ID,...   the GPUs' target ids; there are none by default
//   QDQ_MOCK_MEMORY=BYTES     the memory of each GPU
//   QDQ_MOCK_APU=1            the GPUs say that they are integrated
//   QDQ_MOCK_TRACE=1          print each kernel as it runs
//
// As on a card, queues run beside the host, and the host cannot dereference a
// device address. So a missing wait or a misplaced pointer fails here too.

#ifndef QDQ_TEST_RUNTIME_HSAMOCK_MOCK_H
#define QDQ_TEST_RUNTIME_HSAMOCK_MOCK_H

#include "QDQ/Emulator/Emulator.h"

#include <cstring>
#include <deque>
#include <functional>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <map>
#include <mutex>

namespace qdq::mock {

constexpr hsa_status_t kSuccess = HSA_STATUS_SUCCESS;

/// Ends the process, as a fault on a GPU does.
[[noreturn]] void fail(const llvm::Twine &message);

inline void require(llvm::Error error) {
  if (error)
    fail(toString(std::move(error)));
}

template <typename T>
T require(llvm::Expected<T> value) {
  require(value.takeError());
  return std::move(*value);
}

/// HSA's handles are structs of one integer. Ours hold an object's address.
template <typename Handle, typename Object>
Handle wrap(Object *object) {
  return {reinterpret_cast<uintptr_t>(object)};
}

template <typename Object, typename Handle>
Object &unwrap(Handle handle) {
  return *reinterpret_cast<Object *>(handle.handle);
}

/// Writes the result of one of HSA's `get_info` functions.
template <typename T>
hsa_status_t answer(void *result, T value) {
  std::memcpy(result, &value, sizeof(value));
  return kSuccess;
}

inline hsa_status_t answerText(void *result, const std::string &text) {
  std::memcpy(result, text.c_str(), text.size() + 1);
  return kSuccess;
}

//===----------------------------------------------------------------------===//
// Agents and their memory
//===----------------------------------------------------------------------===//

struct Agent;
class Engine;

struct Pool {
  Agent *owner;
  hsa_amd_segment_t segment;
  uint32_t flags;
};

/// The CPU or a GPU.
struct Agent {
  bool isGpu() const { return machine != nullptr; }
  llvm::StringRef getChip() const {
    return llvm::StringRef(target).split(':').first;
  }

  /// Among the GPUs.
  unsigned index = 0;
  std::string target;
  std::vector<Pool> pools;
  Engine *copyEngine = nullptr;

  /// Guards what follows.
  std::mutex mutex;
  std::unique_ptr<emulator::Machine> machine;
  /// The size at each address.
  std::map<uintptr_t, size_t> allocations;
  size_t freeBytes = 0;
};

/// The CPU, and then each GPU.
std::deque<Agent> &getAgents();

/// The addresses of GPU `i` start at `(i + 1) * kAddressesPerGpu`, where the
/// host has nothing.
constexpr uint64_t kAddressesPerGpu = uint64_t(1) << 43;
constexpr unsigned kMaxGpus = 6;

/// Either address may be the host's or a GPU's.
void copyMemory(void *destination, const void *source, size_t size);

//===----------------------------------------------------------------------===//
// Work
//===----------------------------------------------------------------------===//

/// A thread that does its jobs in order, like a queue of a GPU.
class Engine {
public:
  static Engine *start();
  void submit(std::function<void()> job);

private:
  std::deque<std::function<void()>> jobs;
};

constexpr uint64_t kTicksPerSecond = 1'000'000'000;
uint64_t getTicks();

/// Waits until `signal` is zero. Like `complete`, it ignores a null signal.
void await(hsa_signal_t signal);
/// Decrements `signal`, for work that began at `startTicks` and has now ended.
void complete(hsa_signal_t signal, uint64_t startTicks);
/// A signal that calls `ring` with each value that is stored to it.
hsa_signal_t createDoorbell(std::function<void(int64_t)> ring);

void runKernel(Agent &gpu, const hsa_kernel_dispatch_packet_t &packet);

} // namespace qdq::mock

#endif // QDQ_TEST_RUNTIME_HSAMOCK_MOCK_H
