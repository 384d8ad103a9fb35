//===- BundleFuzzer.cpp - Fuzzes plan.json's reader and executor ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Fuzzer.h"
#include "QDQ/Runtime/Session.h"
#include "runtime/Bundle/PlanJson.h"
#include "runtime/Devices/Stream.h"

#include "llvm/ADT/STLExtras.h"

#include <cstring>

using namespace llvm;
using namespace qdq;
using namespace qdq::runtime;

constexpr uint64_t kMaxBytes = 1 << 16;

static uint8_t *toPointer(DeviceAddress address) {
  return reinterpret_cast<uint8_t *>(address);
}

namespace {
struct HeapAllocation final : Allocation {
  std::vector<uint8_t> bytes;
};

struct NoCode final : Code {
  Expected<const void *> getKernel(const std::string &) override {
    return this;
  }
};

/// Its kernels touch both ends of each buffer, and count up in the first byte
/// so that read steps see various numbers.
struct HeapStream final : Stream {
  using Stream::Stream;

  Error launch(const KernelCall &call) override {
    for (auto [address, extent] : zip_equal(call.arguments, call.extents))
      if (extent != 0)
        toPointer(address)[0] += 1 + toPointer(address)[extent - 1] % 2;
    return Error::success();
  }
  Error copy(const CopyCall &call) override {
    std::memcpy(toPointer(call.to), toPointer(call.from), call.size);
    return Error::success();
  }
};

/// Its memory is on the heap, where AddressSanitizer sees a stray access.
struct HeapDevice final : Device {
  HeapDevice() : Device(DeviceKind::Emulator, "", "") {}

  Expected<std::unique_ptr<Allocation>> allocate(uint64_t size,
                                                 const Twine &) override {
    if (size > kMaxBytes)
      return createStringError("out of memory");
    auto memory = std::make_unique<HeapAllocation>();
    memory->bytes.resize(size);
    memory->address = reinterpret_cast<DeviceAddress>(memory->bytes.data());
    return memory;
  }
  Expected<std::unique_ptr<Code>> loadCode(const Bundle &) override {
    return std::make_unique<NoCode>();
  }
  Expected<std::unique_ptr<Stream>> createStream() override {
    return std::make_unique<HeapStream>(*this);
  }
  Error upload(DeviceAddress to, ArrayRef<uint8_t> bytes) override {
    copy(bytes, toPointer(to));
    return Error::success();
  }
  Error download(MutableArrayRef<uint8_t> bytes, DeviceAddress from) override {
    std::memcpy(bytes.data(), toPointer(from), bytes.size());
    return Error::success();
  }
  Error clear(DeviceAddress start, uint64_t size) override {
    std::memset(toPointer(start), 0, size);
    return Error::success();
  }
};
} // namespace

/// Runs at a few sizes in one session, with the states given and then left out.
static void execute(Bundle bundle) {
  for (Symbol &symbol : bundle.symbols)
    if (symbol.source == Symbol::Source::Loop)
      symbol.max = std::min<int64_t>(symbol.max, 4);
  auto device = std::make_shared<HeapDevice>();
  auto session = expectedToOptional(Session::create(device, bundle));
  if (!session)
    return;

  for (int64_t size : {1, 0, 90, 3}) {
    std::vector<Buffer> buffers;
    for (const Port &port : bundle.inputs) {
      TensorSpec spec = port.spec;
      replace(spec.shape, Port::kDynamic, size);
      buffers.push_back(expectedToOptional(Buffer::create(device, spec))
                            .value_or(Buffer(device)));
    }
    std::vector<InputBinding> inputs;
    for (const Buffer &buffer : buffers)
      inputs.push_back(&buffer);
    std::vector<OutputBinding> outputs(bundle.outputs.size());
    consumeError((*session)->run(inputs, outputs));
    for (StatePair state : bundle.states)
      inputs[state.input] = {};
    consumeError((*session)->run(inputs, outputs));
  }
}

static std::string print(const Bundle &bundle) {
  std::string text;
  raw_string_ostream os(text);
  printPlan(bundle, os);
  return text;
}

/// A plan that verifies must be safe to run, and must survive being written.
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  FileRecords files;
  std::optional<Bundle> bundle = expectedToOptional(
      parsePlan({reinterpret_cast<const char *>(data), size}, files));
  if (!bundle)
    return 0;
  bundle->weights =
      std::vector<uint8_t>(files.weights.size.value_or(0) % kMaxBytes);
  if (errorToBool(bundle->verify()))
    return 0;
  execute(*bundle);

  std::string text = print(*bundle);
  Bundle reread = cantFail(parsePlan(text, files));
  reread.weights = bundle->weights;
  if (print(reread) != text)
    report_fatal_error("a plan changed on its way through a file");
  return 0;
}
