//===- Emulator.cpp - Runs a bundle on an emulated GPU --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Emulator/Emulator.h"

#include "Support/Error.h"
#include "emulator/State/Memory.h"

#include "llvm/ADT/ScopeExit.h"

using namespace llvm;

namespace qdq::emulator {
namespace {
class EmulatedModel final : public LoadedModel {
public:
  explicit EmulatedModel(Bundle bundle)
      : LoadedModel(bundle.inputs, bundle.outputs), bundle(std::move(bundle)) {}

  Error initialize(Options options);

private:
  /// The memory of one run. Each starts afresh, so that none can depend on what
  /// the last one left behind.
  struct Memory {
    std::vector<std::vector<uint8_t>> paddedInputs;
    std::vector<Address> inputs, outputs, buffers;
    Address weights = 0, scratch = 0;
    std::vector<Address> all;
  };

  Expected<std::vector<Tensor>> execute(ArrayRef<Tensor> arguments) override;
  Error allocate(ArrayRef<Tensor> arguments, Memory &memory);

  Bundle bundle;
  std::unique_ptr<Machine> machine;
  /// One for each launch.
  std::vector<const Kernel *> kernels;
  size_t currentLaunch = 0;
};
} // namespace

Error EmulatedModel::initialize(Options options) {
  if (Error error = bundle.verify())
    return error;
  if (options.onProgress)
    options.onProgress = [this,
                          report = options.onProgress](Progress progress) {
      progress.launch = currentLaunch;
      progress.numLaunches = bundle.launches.size();
      report(progress);
    };
  if (Error error =
          Machine::create(bundle.target, std::move(options)).moveInto(machine))
    return error;
  if (bundle.launches.empty())
    return Error::success();

  Expected<const CodeObject *> code = machine->load(bundle.code.getBytes());
  if (!code)
    return code.takeError();
  for (const Launch &launch : bundle.launches)
    if (Error error = Machine::getKernel(**code, launch.kernel)
                          .moveInto(kernels.emplace_back()))
      return error;
  return Error::success();
}

static std::string describePort(StringRef kind, const Port &port,
                                unsigned index) {
  if (port.name.empty())
    return formatv("{0} {1}", kind, index);
  return formatv("{0} '{1}'", kind, port.name);
}

Error EmulatedModel::allocate(ArrayRef<Tensor> arguments, Memory &memory) {
  auto keep = [&](Expected<Address> address, Address &result) -> Error {
    if (!address)
      return address.takeError();
    memory.all.push_back(result = *address);
    return Error::success();
  };
  if (Error error = keep(machine->map(bundle.weights.getBytes(), "the weights"),
                         memory.weights))
    return error;
  if (Error error =
          keep(machine->allocate(bundle.getScratchSize(), "the scratch arena"),
               memory.scratch))
    return error;
  for (const Tensor &argument : arguments) {
    std::vector<uint8_t> &bytes =
        memory.paddedInputs.emplace_back(argument.getBytes().vec());
    bytes.resize(alignTo(bytes.size(), kBufferAlignment),
                 static_cast<uint8_t>(kPoison));
    if (Error error =
            keep(machine->map(bytes, "an input"), memory.inputs.emplace_back()))
      return error;
  }
  for (auto [index, port] : enumerate(bundle.outputs))
    if (Error error =
            keep(machine->allocate(
                     alignTo(port.spec.getByteSize(), kBufferAlignment),
                     describePort("output", port, index)),
                 memory.outputs.emplace_back()))
      return error;

  // Views give each buffer its own bounds, while those that overlap still do.
  for (auto [index, buffer] : enumerate(bundle.buffers)) {
    Address base = memory.scratch;
    std::string name = formatv("scratch buffer {0}", index);
    if (buffer.kind == Buffer::Kind::Weight) {
      base = memory.weights;
      name = formatv("weight buffer {0}", index);
    } else if (buffer.kind == Buffer::Kind::Input) {
      base = memory.inputs[buffer.index];
      name = describePort("input", bundle.inputs[buffer.index], buffer.index);
    } else if (buffer.kind == Buffer::Kind::Output) {
      base = memory.outputs[buffer.index];
      name = describePort("output", bundle.outputs[buffer.index], buffer.index);
    }
    if (Error error =
            keep(machine->createView(base + buffer.offset, buffer.size, name),
                 memory.buffers.emplace_back()))
      return error;
  }
  return Error::success();
}

Expected<std::vector<Tensor>>
EmulatedModel::execute(ArrayRef<Tensor> arguments) {
  Memory memory;
  scope_exit releaseAll([&] {
    for (Address address : reverse(memory.all))
      cantFail(machine->release(address));
  });
  if (Error error = allocate(arguments, memory))
    return error;

  for (auto [index, launch] : enumerate(bundle.launches)) {
    currentLaunch = index;
    std::vector<uint8_t> packed = launch.packArguments(
        [&](unsigned buffer) { return memory.buffers[buffer]; });
    if (Error error = machine->launch(
            *kernels[index], {launch.grid, launch.block, launch.ldsBytes,
                              packed, launch.usefulMultiplyAdds}))
      return error;
  }

  std::vector<Tensor> results;
  for (auto [port, address] : zip_equal(bundle.outputs, memory.outputs)) {
    std::vector<uint8_t> bytes(port.spec.getByteSize());
    if (Error error = machine->read(address, bytes))
      return error;
    results.emplace_back(port.spec, std::move(bytes));
  }
  return results;
}

Expected<std::unique_ptr<LoadedModel>> load(Bundle bundle, Options options) {
  auto model = std::make_unique<EmulatedModel>(std::move(bundle));
  if (Error error = model->initialize(std::move(options)))
    return error;
  return model;
}

} // namespace qdq::emulator
