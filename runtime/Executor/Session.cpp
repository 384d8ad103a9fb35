//===- Session.cpp - Runs a model -----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Runtime/Session.h"

#include "runtime/Executor/ExclusiveUse.h"
#include "runtime/Executor/Executor.h"

#include "llvm/ADT/STLExtras.h"

using namespace qdq;
using namespace qdq::runtime;
using namespace llvm;

Session::Session(std::shared_ptr<const Model> model, SessionOptions options)
    : LoadedModel(model->getPlan().inputs, model->getPlan().outputs),
      model(std::move(model)), options(std::move(options)),
      inputBindings(getInputs().size()), outputBindings(getOutputs().size()) {}

Session::~Session() = default;

Expected<std::unique_ptr<Session>>
Session::create(std::shared_ptr<const Model> model, SessionOptions options) {
  std::unique_ptr<Session> session(new Session(model, std::move(options)));
  if (Error error = Executor::create(*model).moveInto(session->executor))
    return error;
  return session;
}

Expected<std::unique_ptr<Session>>
Session::create(std::shared_ptr<Device> device, const Bundle &bundle,
                SessionOptions options) {
  Expected<std::shared_ptr<const Model>> model =
      Model::load(std::move(device), bundle);
  if (!model)
    return model.takeError();
  return create(std::move(*model), std::move(options));
}

Error Session::run(ArrayRef<InputBinding> inputs,
                   ArrayRef<OutputBinding> outputs) {
  ExclusiveUse use(isBusy);
  if (Error error = use.check())
    return error;
  return executor->run(inputs, outputs);
}

Error Session::runInPlace(ArrayRef<const void *> arguments,
                          ArrayRef<void *> results) {
  ExclusiveUse use(isBusy);
  if (Error error = use.check())
    return error;
  if (Error error = checkPointers(arguments.size(), results.size()))
    return error;
  const Ports &ports = executor->getPorts();
  for (auto [index, data] : enumerate(arguments))
    inputBindings[index] = HostInput{
        {static_cast<const uint8_t *>(data), *ports.getInput(index).size}};
  for (auto [index, data] : enumerate(results))
    outputBindings[index] = MutableArrayRef(static_cast<uint8_t *>(data),
                                            *ports.getOutput(index).size);
  return executor->run(inputBindings, outputBindings);
}

Error Session::inferOutputs(ArrayRef<InputBinding> inputs) {
  ExclusiveUse use(isBusy);
  if (Error error = use.check())
    return error;
  return executor->getPorts().measure(inputs);
}

const TensorSpec &Session::getOutputSpec(unsigned index) const {
  return executor->getPorts().getOutput(index).spec;
}

const Buffer *Session::getOutput(unsigned index) const {
  return executor->getPorts().getKeptOutput(index);
}

RunTraffic Session::getTraffic() const { return executor->getTraffic(); }

Error Session::reset() {
  ExclusiveUse use(isBusy);
  if (Error error = use.check())
    return error;
  executor->getPorts().resetStates();
  return Error::success();
}

Expected<std::vector<Tensor>> Session::execute(ArrayRef<Tensor> arguments) {
  ExclusiveUse use(isBusy);
  if (Error error = use.check())
    return error;
  timedInputs.clear();
  for (auto [binding, tensor] : zip_equal(inputBindings, arguments))
    binding = HostInput{tensor.getBytes(), tensor.getShape()};
  Ports &ports = executor->getPorts();
  if (Error error = ports.measure(inputBindings))
    return error;

  // An output is computed straight into its tensor if its size is known, and it
  // need not first hold an input, which may be larger. The session keeps
  // others.
  std::vector<std::vector<uint8_t>> bytes(outputBindings.size());
  std::vector<bool> isAliased(outputBindings.size());
  for (const Alias &alias : model->getPlan().aliases)
    isAliased[alias.output] = true;
  for (auto [index, binding] : enumerate(outputBindings)) {
    std::optional<uint64_t> size = ports.getOutput(index).size;
    binding = std::monostate();
    if (size && !isAliased[index]) {
      bytes[index].resize(*size);
      binding = MutableArrayRef(bytes[index]);
    }
  }
  if (Error error = executor->run(inputBindings, outputBindings))
    return error;
  if (options.onProfile)
    if (Error error = notifyProfile())
      return error;

  std::vector<Tensor> results;
  for (auto [index, binding] : enumerate(outputBindings)) {
    if (!std::holds_alternative<std::monostate>(binding))
      results.emplace_back(getOutputSpec(index), std::move(bytes[index]));
    else if (Error error =
                 getOutput(index)->read().moveInto(results.emplace_back()))
      return error;
  }
  return results;
}

/// Times what a caller who keeps its tensors on the device would see.
Expected<double> Session::timeRun(ArrayRef<Tensor> arguments) {
  ExclusiveUse use(isBusy);
  if (Error error = use.check())
    return error;
  for (const Tensor &tensor : arguments.drop_front(timedInputs.size())) {
    Expected<Buffer> buffer = Buffer::create(model->getDevice(), tensor);
    if (!buffer)
      return buffer.takeError();
    timedInputs.push_back(std::move(*buffer));
  }
  for (auto [binding, buffer] : zip_equal(inputBindings, timedInputs))
    binding = &buffer;
  fill(outputBindings, std::monostate());

  Executor::Timing timing;
  if (Error error = executor->run(inputBindings, outputBindings, &timing))
    return error;
  return timing.milliseconds;
}
