//===- Kernels.cpp - Loads code objects and runs their kernels ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Mock.h"
#include "emulator/Machine/CodeObject.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <list>

using namespace llvm;
using namespace qdq;
using namespace qdq::mock;

namespace {
/// A packet names its kernel by the address of one of these.
struct KernelSymbol {
  std::string name;
  Agent *gpu;
  /// Null for one of HIP's own kernels.
  const emulator::Kernel *kernel = nullptr;
};

struct Executable {
  Agent *gpu = nullptr;
  std::string image;
  /// Null until one of its kernels is asked for.
  const emulator::CodeObject *code = nullptr;
  std::list<KernelSymbol> symbols;
};
} // namespace

//===----------------------------------------------------------------------===//
// Loading
//===----------------------------------------------------------------------===//

hsa_status_t
hsa_code_object_reader_create_from_memory(const void *image, size_t size,
                                          hsa_code_object_reader_t *reader) {
  auto *copy = new std::string(static_cast<const char *>(image), size);
  return answer(reader, wrap<hsa_code_object_reader_t>(copy));
}

hsa_status_t hsa_code_object_reader_destroy(hsa_code_object_reader_t reader) {
  delete &unwrap<std::string>(reader);
  return kSuccess;
}

hsa_status_t hsa_executable_create_alt(hsa_profile_t,
                                       hsa_default_float_rounding_mode_t,
                                       const char *,
                                       hsa_executable_t *executable) {
  return answer(executable, wrap<hsa_executable_t>(new Executable));
}

hsa_status_t hsa_executable_destroy(hsa_executable_t executable) {
  delete &unwrap<Executable>(executable);
  return kSuccess;
}

hsa_status_t hsa_executable_load_agent_code_object(
    hsa_executable_t executable, hsa_agent_t agent,
    hsa_code_object_reader_t reader, const char *, hsa_loaded_code_object_t *) {
  unwrap<Executable>(executable) = {&unwrap<Agent>(agent),
                                    unwrap<std::string>(reader)};
  return kSuccess;
}

hsa_status_t hsa_executable_freeze(hsa_executable_t, const char *) {
  return kSuccess;
}

/// HIP looks here for global variables, of which our kernels have none.
hsa_status_t hsa_executable_iterate_symbols(
    hsa_executable_t,
    hsa_status_t (*)(hsa_executable_t, hsa_executable_symbol_t, void *),
    void *) {
  return kSuccess;
}

hsa_status_t
hsa_executable_get_symbol_by_name(hsa_executable_t handle,
                                  const char *descriptor, const hsa_agent_t *,
                                  hsa_executable_symbol_t *result) {
  auto &executable = unwrap<Executable>(handle);
  StringRef name = descriptor;
  if (!name.consume_back(".kd"))
    return HSA_STATUS_ERROR_INVALID_SYMBOL_NAME;

  Agent &gpu = *executable.gpu;
  std::lock_guard<std::mutex> lock(gpu.mutex);
  KernelSymbol &symbol =
      executable.symbols.emplace_back(KernelSymbol{name.str(), &gpu});
  if (!name.starts_with("__amd_rocclr_")) {
    if (!executable.code)
      executable.code =
          require(gpu.machine->load(arrayRefFromStringRef(executable.image)));
    symbol.kernel =
        require(emulator::Machine::getKernel(*executable.code, name));
  }
  return answer(result, wrap<hsa_executable_symbol_t>(&symbol));
}

hsa_status_t
hsa_executable_symbol_get_info(hsa_executable_symbol_t symbol,
                               hsa_executable_symbol_info_t attribute,
                               void *result) {
  switch (attribute) {
  case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT:
    return answer(result, symbol.handle);
  case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_DYNAMIC_CALLSTACK:
    return answer(result, false);
  default:
    fail("unknown attribute " + Twine(attribute) + " of a symbol");
  }
}

//===----------------------------------------------------------------------===//
// Running
//===----------------------------------------------------------------------===//

/// HIP fills and copies memory with kernels of its own. They reach into the
/// host's memory, as the emulator cannot, so this has their effect instead.
static void imitateHipKernel(StringRef name, const void *arguments) {
  struct Fill {
    char *start;
    const char *pattern;
    uint32_t patternElements, elementSize;
    char *end;
  };
  struct Copy {
    const void *source;
    void *destination;
    uint64_t size;
  };

  if (name == "__amd_rocclr_fillBufferAligned") {
    const auto &fill = *static_cast<const Fill *>(arguments);
    size_t period = size_t(fill.patternElements) * fill.elementSize;
    std::vector<char> bytes(fill.end - fill.start);
    for (size_t i = 0; i < bytes.size(); ++i)
      bytes[i] = fill.pattern[i % period];
    copyMemory(fill.start, bytes.data(), bytes.size());
  } else if (name == "__amd_rocclr_copyBuffer") {
    const auto &copy = *static_cast<const Copy *>(arguments);
    copyMemory(copy.destination, copy.source, copy.size);
  } else {
    fail("no imitation of " + name);
  }
}

static emulator::Dispatch decode(const hsa_kernel_dispatch_packet_t &packet,
                                 const emulator::Kernel &kernel) {
  emulator::Dispatch dispatch;
  dispatch.block = {packet.workgroup_size_x, packet.workgroup_size_y,
                    packet.workgroup_size_z};
  // A packet counts threads, where the emulator counts workgroups.
  dispatch.grid = {packet.grid_size_x, packet.grid_size_y, packet.grid_size_z};
  for (auto [extent, block] : zip_equal(dispatch.grid, dispatch.block)) {
    if (extent % block != 0)
      fail("'" + kernel.name + "' has a partial workgroup");
    extent /= block;
  }

  const auto &descriptor = kernel.descriptor;
  if (packet.group_segment_size < descriptor.group_segment_fixed_size ||
      packet.private_segment_size < descriptor.private_segment_fixed_size)
    fail("'" + kernel.name + "' is given too little LDS or scratch");
  dispatch.ldsBytes =
      packet.group_segment_size - descriptor.group_segment_fixed_size;

  // A device address is the emulator's own, so pointers pass like scalars.
  dispatch.arguments = {
      static_cast<const uint8_t *>(packet.kernarg_address),
      kernel.explicitArgumentBytes.value_or(descriptor.kernarg_size)};
  return dispatch;
}

void mock::runKernel(Agent &gpu, const hsa_kernel_dispatch_packet_t &packet) {
  const auto &symbol =
      unwrap<KernelSymbol>(hsa_executable_symbol_t{packet.kernel_object});
  if (symbol.gpu != &gpu)
    fail(formatv("'{0}' was loaded on GPU {1}, but is queued on GPU {2}",
                 symbol.name, symbol.gpu->index, gpu.index));
  if (!symbol.kernel)
    return imitateHipKernel(symbol.name, packet.kernarg_address);

  if (std::getenv("QDQ_MOCK_TRACE"))
    errs() << formatv("mock: GPU {0} runs {1}\n", gpu.index, symbol.name).str();
  std::lock_guard<std::mutex> lock(gpu.mutex);
  require(gpu.machine->launch(*symbol.kernel, decode(packet, *symbol.kernel)));
}
