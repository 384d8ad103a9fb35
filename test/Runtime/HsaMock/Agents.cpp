//===- Agents.cpp - The system, its CPU and its GPUs ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Mock.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Process.h"

#include <array>
#include <chrono>

using namespace llvm;
using namespace qdq;
using namespace qdq::mock;

void mock::fail(const Twine &message) {
  errs() << ("mock: fault: " + message + "\n").str();
  std::_Exit(EXIT_FAILURE);
}

uint64_t mock::getTicks() {
  using namespace std::chrono;
  return nanoseconds(steady_clock::now().time_since_epoch()).count();
}

static std::unique_ptr<emulator::Machine> createMachine(const Agent &gpu) {
  auto machine = emulator::Machine::create(gpu.target);
  // A chip that the emulator lacks still needs memory, which any chip has.
  if (!machine) {
    consumeError(machine.takeError());
    machine = emulator::Machine::create("gfx942");
  }
  // A machine places each buffer after the last. This one is never read, and
  // only moves the rest to this GPU's range of addresses.
  static const uint8_t unread = 0;
  std::unique_ptr<emulator::Machine> result = require(std::move(machine));
  require(result->map({&unread, (gpu.index + 1) * kAddressesPerGpu},
                      "another GPU's memory"));
  return result;
}

static void addGpu(std::deque<Agent> &agents, StringRef target) {
  if (agents.size() > kMaxGpus)
    fail("expected at most " + Twine(kMaxGpus) + " GPUs");
  Agent &gpu = agents.emplace_back();
  gpu.index = agents.size() - 2;
  gpu.target = target;
  gpu.pools = {{&gpu, HSA_AMD_SEGMENT_GLOBAL,
                HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED},
               {&gpu, HSA_AMD_SEGMENT_GROUP, 0}};
  gpu.copyEngine = Engine::start();
  gpu.machine = createMachine(gpu);
  gpu.freeBytes = std::stoull(
      sys::Process::GetEnv("QDQ_MOCK_MEMORY").value_or("8000000000"));
}

std::deque<Agent> &mock::getAgents() {
  // Never destroyed, because HIP still calls in while the process exits.
  static auto *agents = [] {
    auto *agents = new std::deque<Agent>(1);
    Agent &cpu = agents->front();
    uint32_t fine = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED;
    cpu.pools = {{&cpu, HSA_AMD_SEGMENT_GLOBAL, fine},
                 {&cpu, HSA_AMD_SEGMENT_GLOBAL,
                  fine | HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT},
                 {&cpu, HSA_AMD_SEGMENT_GLOBAL,
                  HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED}};
    cpu.freeBytes = uint64_t(1) << 36;
    std::string targets = sys::Process::GetEnv("QDQ_MOCK_GPUS").value_or("");
    for (StringRef target : split(targets, ','))
      if (!target.empty())
        addGpu(*agents, target);
    return agents;
  }();
  return *agents;
}

hsa_status_t hsa_init() { return kSuccess; }
hsa_status_t hsa_shut_down() { return kSuccess; }

hsa_status_t hsa_system_get_info(hsa_system_info_t attribute, void *result) {
  switch (int(attribute)) {
  case HSA_SYSTEM_INFO_TIMESTAMP:
    return answer(result, getTicks());
  case HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY:
    return answer(result, kTicksPerSecond);
  case HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED:
  case HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT:
  case HSA_AMD_SYSTEM_INFO_VIRTUAL_MEM_API_SUPPORTED:
    return answer(result, false);
  default:
    fail("unknown attribute " + Twine(attribute) + " of the system");
  }
}

hsa_status_t hsa_system_extension_supported(uint16_t, uint16_t, uint16_t,
                                            bool *result) {
  return answer(result, false);
}

hsa_status_t hsa_agent_extension_supported(uint16_t, hsa_agent_t, uint16_t,
                                           uint16_t, bool *result) {
  return answer(result, false);
}

hsa_status_t hsa_system_get_major_extension_table(uint16_t, uint16_t,
                                                  size_t size, void *table) {
  std::memset(table, 0, size);
  return kSuccess;
}

hsa_status_t hsa_iterate_agents(hsa_status_t (*visit)(hsa_agent_t, void *),
                                void *data) {
  for (Agent &agent : getAgents())
    if (hsa_status_t status = visit(wrap<hsa_agent_t>(&agent), data))
      return status;
  return kSuccess;
}

hsa_status_t hsa_agent_get_info(hsa_agent_t handle, hsa_agent_info_t attribute,
                                void *result) {
  const Agent &agent = unwrap<Agent>(handle);
  switch (int(attribute)) {
  case HSA_AGENT_INFO_DEVICE:
    return answer(result,
                  agent.isGpu() ? HSA_DEVICE_TYPE_GPU : HSA_DEVICE_TYPE_CPU);
  case HSA_AGENT_INFO_NAME:
    return answerText(result, agent.getChip().str());
  case HSA_AMD_AGENT_INFO_PRODUCT_NAME:
    return answerText(result, "Mock " + utostr(agent.index));
  case HSA_AMD_AGENT_INFO_UUID:
    return answerText(result, "GPU-000000000000000" + utostr(agent.index));
  case HSA_AMD_AGENT_INFO_BDFID:
  case HSA_AMD_AGENT_INFO_DRIVER_NODE_ID:
    return answer<uint32_t>(result, agent.index + 1);
  case HSA_AGENT_INFO_PROFILE:
    return answer(result, HSA_PROFILE_BASE);
  case HSA_AGENT_INFO_VERSION_MAJOR:
  case HSA_AGENT_INFO_VERSION_MINOR:
    return answer<uint16_t>(result, 1);

  // HIP holds launches to these limits.
  case HSA_AGENT_INFO_WAVEFRONT_SIZE:
    return answer<uint32_t>(result,
                            agent.getChip().starts_with("gfx9") ? 64 : 32);
  case HSA_AGENT_INFO_WORKGROUP_MAX_SIZE:
    return answer<uint32_t>(result, 1024);
  case HSA_AGENT_INFO_WORKGROUP_MAX_DIM:
    return answer(result, std::array<uint16_t, 3>{1024, 1024, 1024});
  case HSA_AGENT_INFO_QUEUE_MAX_SIZE:
    return answer<uint32_t>(result, 4096);

  // HIP needs these only to be positive.
  case HSA_AGENT_INFO_CACHE_SIZE:
    return answer(result, std::array<uint32_t, 4>{1 << 14, 1 << 22, 0, 0});
  case HSA_AMD_AGENT_INFO_CACHELINE_SIZE:
  case HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT:
  case HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT:
  case HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY:
  case HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU:
  case HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY:
  case HSA_AMD_AGENT_INFO_MEMORY_WIDTH:
    return answer<uint32_t>(result, 64);
  case HSA_AMD_AGENT_INFO_NUM_SDMA_ENG:
  case HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU:
    return answer<uint32_t>(result, 2);
  case HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY:
    return answer(result, kTicksPerSecond);

  case HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES: {
    bool isApu = sys::Process::GetEnv("QDQ_MOCK_APU") == "1";
    return answer(result, uint64_t(isApu)
                              << HSA_AMD_MEMORY_PROPERTY_AGENT_IS_APU);
  }

  // No optional feature is on offer.
  case HSA_AGENT_INFO_EXTENSIONS:
    return answer(result, std::array<uint8_t, 128>{});
  case HSA_AMD_AGENT_INFO_HDP_FLUSH:
    return answer(result, hsa_amd_hdp_flush_t{});
  case HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES:
  case HSA_AMD_AGENT_INFO_SVM_DIRECT_HOST_ACCESS:
    return answer(result, false);
  case HSA_AMD_AGENT_INFO_ASIC_REVISION:
  case HSA_AMD_AGENT_INFO_CHIP_ID:
  case HSA_AMD_AGENT_INFO_DOMAIN:
    return answer<uint32_t>(result, 0);
  default:
    fail("unknown attribute " + Twine(attribute) + " of an agent");
  }
}

/// A GPU has one instruction set, which shares its handle.
hsa_status_t hsa_agent_iterate_isas(hsa_agent_t agent,
                                    hsa_status_t (*visit)(hsa_isa_t, void *),
                                    void *data) {
  return visit({agent.handle}, data);
}

hsa_status_t hsa_isa_get_info_alt(hsa_isa_t isa, hsa_isa_info_t attribute,
                                  void *result) {
  std::string name = "amdgcn-amd-amdhsa--" + unwrap<Agent>(isa).target;
  switch (attribute) {
  case HSA_ISA_INFO_NAME_LENGTH:
    return answer<uint32_t>(result, name.size() + 1);
  case HSA_ISA_INFO_NAME:
    return answerText(result, name);
  default:
    fail("unknown attribute " + Twine(attribute) + " of an instruction set");
  }
}

hsa_status_t hsa_amd_coherency_set_type(hsa_agent_t, hsa_amd_coherency_type_t) {
  return kSuccess;
}
