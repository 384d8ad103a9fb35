//===- Memory.cpp - Pools, allocations and copies -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Mock.h"

#include "llvm/Support/MemAlloc.h"

using namespace llvm;
using namespace qdq;
using namespace qdq::mock;

constexpr size_t kPageSize = 4096;

static uintptr_t toAddress(const void *pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

static Agent &getOwner(const void *pointer) {
  size_t number = toAddress(pointer) / kAddressesPerGpu;
  return getAgents()[number < getAgents().size() ? number : 0];
}

//===----------------------------------------------------------------------===//
// Pools
//===----------------------------------------------------------------------===//

hsa_status_t hsa_amd_agent_iterate_memory_pools(
    hsa_agent_t agent, hsa_status_t (*visit)(hsa_amd_memory_pool_t, void *),
    void *data) {
  for (Pool &pool : unwrap<Agent>(agent).pools)
    if (hsa_status_t status = visit(wrap<hsa_amd_memory_pool_t>(&pool), data))
      return status;
  return kSuccess;
}

hsa_status_t hsa_amd_memory_pool_get_info(hsa_amd_memory_pool_t handle,
                                          hsa_amd_memory_pool_info_t attribute,
                                          void *result) {
  const Pool &pool = unwrap<Pool>(handle);
  size_t ldsBytes = (pool.owner->getChip() == "gfx950" ? 160 : 64) << 10;
  switch (attribute) {
  case HSA_AMD_MEMORY_POOL_INFO_SEGMENT:
    return answer(result, pool.segment);
  case HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS:
    return answer(result, pool.flags);
  case HSA_AMD_MEMORY_POOL_INFO_SIZE:
    return answer(result, pool.segment == HSA_AMD_SEGMENT_GROUP
                              ? ldsBytes
                              : pool.owner->freeBytes);
  case HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_GRANULE:
    return answer(result, kPageSize);
  default:
    fail("unknown attribute " + Twine(attribute) + " of a pool");
  }
}

/// Every agent reaches the host's memory, and only its owner a GPU's.
hsa_status_t hsa_amd_agent_memory_pool_get_info(
    hsa_agent_t agent, hsa_amd_memory_pool_t pool,
    hsa_amd_agent_memory_pool_info_t attribute, void *result) {
  const Agent *owner = unwrap<Pool>(pool).owner;
  switch (attribute) {
  case HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS:
    return answer(result, !owner->isGpu() || owner == &unwrap<Agent>(agent)
                              ? HSA_AMD_MEMORY_POOL_ACCESS_ALLOWED_BY_DEFAULT
                              : HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED);
  case HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS:
    return answer<uint32_t>(result, 1);
  case HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO:
    return answer(result, hsa_amd_memory_pool_link_info_t{});
  }
  fail("unknown attribute " + Twine(attribute) + " of an agent's pool");
}

//===----------------------------------------------------------------------===//
// Allocations
//===----------------------------------------------------------------------===//

hsa_status_t hsa_amd_memory_pool_allocate(hsa_amd_memory_pool_t pool,
                                          size_t size, uint32_t,
                                          void **pointer) {
  Agent &owner = *unwrap<Pool>(pool).owner;
  std::lock_guard<std::mutex> lock(owner.mutex);
  if (size > owner.freeBytes)
    return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  *pointer = owner.isGpu()
                 ? reinterpret_cast<void *>(
                       require(owner.machine->allocate(size, "an allocation")))
                 : allocate_buffer(size, kPageSize);
  owner.allocations[toAddress(*pointer)] = size;
  owner.freeBytes -= size;
  return kSuccess;
}

hsa_status_t hsa_amd_memory_pool_free(void *pointer) {
  if (!pointer)
    return kSuccess;
  Agent &owner = getOwner(pointer);
  std::lock_guard<std::mutex> lock(owner.mutex);
  auto allocation = owner.allocations.extract(toAddress(pointer));
  if (!allocation)
    fail("freeing an address that is not allocated");
  owner.freeBytes += allocation.mapped();
  if (owner.isGpu())
    require(owner.machine->release(toAddress(pointer)));
  else
    deallocate_buffer(pointer, allocation.mapped(), kPageSize);
  return kSuccess;
}

hsa_status_t hsa_amd_pointer_info(const void *pointer,
                                  hsa_amd_pointer_info_t *info,
                                  void *(*)(size_t), uint32_t *,
                                  hsa_agent_t **) {
  Agent &owner = getOwner(pointer);
  std::lock_guard<std::mutex> lock(owner.mutex);
  // HIP would take any other memory that HSA claims for a GPU's, and would not
  // wait for copies to it.
  info->type = HSA_EXT_POINTER_TYPE_UNKNOWN;
  auto next = owner.allocations.upper_bound(toAddress(pointer));
  if (next == owner.allocations.begin())
    return kSuccess;
  auto [start, size] = *std::prev(next);
  if (toAddress(pointer) - start < size) {
    info->type = HSA_EXT_POINTER_TYPE_HSA;
    info->agentBaseAddress = reinterpret_cast<void *>(start);
    info->sizeInBytes = size;
    info->agentOwner = wrap<hsa_agent_t>(&owner);
  }
  return kSuccess;
}

// Copies reach all of the host's memory, so there is nothing to pin or map.

hsa_status_t hsa_amd_agents_allow_access(uint32_t, const hsa_agent_t *,
                                         const uint32_t *, const void *) {
  return kSuccess;
}

hsa_status_t hsa_amd_memory_lock_to_pool(void *host, size_t, hsa_agent_t *, int,
                                         hsa_amd_memory_pool_t, uint32_t,
                                         void **pinned) {
  return answer(pinned, host);
}

hsa_status_t hsa_amd_memory_unlock(void *) { return kSuccess; }

//===----------------------------------------------------------------------===//
// Copies
//===----------------------------------------------------------------------===//

void mock::copyMemory(void *destination, const void *source, size_t size) {
  std::vector<uint8_t> bytes(size);
  if (Agent &from = getOwner(source); from.isGpu()) {
    std::lock_guard<std::mutex> lock(from.mutex);
    require(from.machine->read(toAddress(source), bytes));
  } else {
    std::memcpy(bytes.data(), source, size);
  }
  if (Agent &to = getOwner(destination); to.isGpu()) {
    std::lock_guard<std::mutex> lock(to.mutex);
    require(to.machine->write(toAddress(destination), bytes));
  } else {
    std::memcpy(destination, bytes.data(), size);
  }
}

hsa_status_t hsa_memory_copy(void *destination, const void *source,
                             size_t size) {
  copyMemory(destination, source, size);
  return kSuccess;
}

hsa_status_t hsa_amd_memory_async_copy(void *destination, hsa_agent_t,
                                       const void *source, hsa_agent_t,
                                       size_t size, uint32_t numDependencies,
                                       const hsa_signal_t *dependencies,
                                       hsa_signal_t completion) {
  Agent &gpu = getOwner(getOwner(source).isGpu() ? source : destination);
  if (!gpu.isGpu())
    fail("a GPU is asked to copy within the host's memory");
  std::vector signals(dependencies, dependencies + numDependencies);
  gpu.copyEngine->submit([=] {
    for (hsa_signal_t signal : signals)
      await(signal);
    uint64_t start = getTicks();
    copyMemory(destination, source, size);
    complete(completion, start);
  });
  return kSuccess;
}

hsa_status_t hsa_amd_memory_async_copy_on_engine(
    void *destination, hsa_agent_t to, const void *source, hsa_agent_t from,
    size_t size, uint32_t numDependencies, const hsa_signal_t *dependencies,
    hsa_signal_t completion, hsa_amd_sdma_engine_id_t, bool) {
  return hsa_amd_memory_async_copy(destination, to, source, from, size,
                                   numDependencies, dependencies, completion);
}

hsa_status_t hsa_amd_memory_copy_engine_status(hsa_agent_t, hsa_agent_t,
                                               uint32_t *freeEngines) {
  return answer<uint32_t>(freeEngines,
                          HSA_AMD_SDMA_ENGINE_0 | HSA_AMD_SDMA_ENGINE_1);
}
