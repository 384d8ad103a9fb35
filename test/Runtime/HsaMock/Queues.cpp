//===- Queues.cpp - Rings of AQL packets ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Mock.h"

#include <atomic>
#include <thread>

using namespace llvm;
using namespace qdq;
using namespace qdq::mock;

namespace {
/// Section 2.9 of the HSA Platform System Architecture Specification.
union Packet {
  uint16_t header;
  hsa_kernel_dispatch_packet_t dispatch;
  hsa_barrier_and_packet_t barrier;
  hsa_amd_barrier_value_packet_t valueBarrier;
};
static_assert(sizeof(Packet) == 64);

/// The host writes packets at `writeIndex` and rings the doorbell with the
/// index of the last. The GPU follows with `readIndex`.
struct Queue : hsa_queue_t {
  Queue(Agent &gpu, uint32_t numPackets);
  void runThrough(uint64_t lastIndex);

  Agent &gpu;
  std::vector<Packet> packets;
  mutable std::atomic<uint64_t> writeIndex = 0;
  std::atomic<uint64_t> readIndex = 0;
};
} // namespace

Queue::Queue(Agent &gpu, uint32_t numPackets)
    : hsa_queue_t(), gpu(gpu),
      packets(numPackets, Packet{HSA_PACKET_TYPE_INVALID}) {
  base_address = packets.data();
  size = numPackets;
  doorbell_signal =
      createDoorbell([this, engine = Engine::start()](int64_t index) {
        engine->submit([this, index] { runThrough(index); });
      });
}

/// Reads a packet's type, once the thread that reserved it has written it.
static uint8_t awaitType(const Packet &packet) {
  while (true) {
    uint8_t type = __atomic_load_n(&packet.header, __ATOMIC_ACQUIRE);
    if (type != HSA_PACKET_TYPE_INVALID)
      return type;
    std::this_thread::yield();
  }
}

static void awaitValue(const hsa_amd_barrier_value_packet_t &barrier) {
  if (barrier.header.AmdFormat != HSA_AMD_PACKET_TYPE_BARRIER_VALUE)
    fail("unknown vendor packet " + Twine(barrier.header.AmdFormat));
  if (barrier.signal.handle)
    hsa_signal_wait_scacquire(
        barrier.signal, hsa_signal_condition_t(barrier.cond), barrier.value,
        UINT64_MAX, HSA_WAIT_STATE_BLOCKED);
}

void Queue::runThrough(uint64_t lastIndex) {
  for (; readIndex <= lastIndex; ++readIndex) {
    Packet &packet = packets[readIndex % size];
    uint8_t type = awaitType(packet);
    uint64_t start = getTicks();
    if (type == HSA_PACKET_TYPE_KERNEL_DISPATCH)
      runKernel(gpu, packet.dispatch);
    else if (type == HSA_PACKET_TYPE_BARRIER_AND)
      for_each(packet.barrier.dep_signal, await);
    else if (type == HSA_PACKET_TYPE_VENDOR_SPECIFIC)
      awaitValue(packet.valueBarrier);
    else
      fail("unknown packet " + Twine(type));
    // Every kind of packet ends with this signal.
    complete(packet.dispatch.completion_signal, start);
    packet.header = HSA_PACKET_TYPE_INVALID;
  }
}

hsa_status_t hsa_queue_create(hsa_agent_t agent, uint32_t size,
                              hsa_queue_type32_t,
                              void (*)(hsa_status_t, hsa_queue_t *, void *),
                              void *, uint32_t, uint32_t, hsa_queue_t **queue) {
  *queue = new Queue(unwrap<Agent>(agent), size);
  return kSuccess;
}

/// HIP reuses a few queues for all its streams, so they are not worth freeing.
hsa_status_t hsa_queue_destroy(hsa_queue_t *) { return kSuccess; }

uint64_t hsa_queue_add_write_index_screlease(const hsa_queue_t *queue,
                                             uint64_t count) {
  return static_cast<const Queue *>(queue)->writeIndex.fetch_add(count);
}

uint64_t hsa_queue_load_write_index_relaxed(const hsa_queue_t *queue) {
  return static_cast<const Queue *>(queue)->writeIndex;
}

uint64_t hsa_queue_load_read_index_scacquire(const hsa_queue_t *queue) {
  return static_cast<const Queue *>(queue)->readIndex;
}

uint64_t hsa_queue_load_read_index_relaxed(const hsa_queue_t *queue) {
  return hsa_queue_load_read_index_scacquire(queue);
}
