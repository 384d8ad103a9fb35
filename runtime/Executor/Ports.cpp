//===- Ports.cpp - Where a run's inputs and outputs are -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "runtime/Executor/Ports.h"

#include "Support/Error.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace qdq;
using namespace qdq::runtime;
using namespace llvm;

using HostOutput = MutableArrayRef<uint8_t>;

Ports::Slot::Slot(const Port &port, const std::shared_ptr<Device> &device)
    : Place{port.spec}, host(device), own(device) {
  if (port.isFixed())
    size = spec.getByteSize();
}

Ports::Ports(const Model &model, Stream &stream, ValueTable &values)
    : plan(model.getPlan()), device(*model.getDevice()), stream(stream),
      values(values), isHost(device.getKind() == DeviceKind::Cpu),
      origins(plan.symbols.size()) {
  for (const Port &port : plan.inputs)
    inputs.emplace_back(port, model.getDevice());
  for (const Port &port : plan.outputs)
    outputs.emplace_back(port, model.getDevice());
  spans.reserve(inputs.size() + outputs.size());

  states.reserve(plan.states.size());
  for (StatePair pair : plan.states) {
    State &state = states.emplace_back(model.getDevice());
    inputs[pair.input].state = outputs[pair.output].state = &state;
    state.current.outerAxis = state.next.outerAxis =
        inputs[pair.input].own.outerAxis = pair.outerAxis;
  }
  for (const Alias &alias : plan.aliases) {
    State *state = inputs[alias.input].state;
    if (!state)
      continue;
    state->isUpdatedInPlace = true;
    if (plan.inputs[alias.input].dynamicSizes !=
        plan.outputs[alias.output].dynamicSizes)
      state->current.storage->leaveRoom();
  }
  if (plan.hasTables())
    expectGrowth();
}

void Ports::expectGrowth() {
  for (auto [port, slot] : zip_equal(plan.inputs, inputs)) {
    if (port.isFixed())
      continue;
    if (!slot.state) {
      slot.own.storage->expectGrowth();
      continue;
    }
    slot.state->current.storage->expectGrowth();
    slot.state->next.storage->expectGrowth();
  }
}

const Buffer *Ports::getKeptOutput(unsigned index) const {
  const OutputSlot &slot = outputs[index];
  if (slot.state && slot.state->status == State::Status::Set)
    return &slot.state->current;
  return slot.isKept ? &slot.own : nullptr;
}

void Ports::addTraffic(RunTraffic &traffic) const {
  for (const InputSlot &slot : inputs)
    if (!slot.state)
      traffic.bytesToDevice += slot.size.value_or(0);
  for (const OutputSlot &slot : outputs) {
    if (slot.state)
      continue;
    traffic.bytesToHost += slot.size.value_or(0);
    if (slot.sharedInput && !slot.sharedInput->isShared)
      traffic.bytesCopied += slot.sharedInput->size.value_or(0);
  }
}

bool Ports::isSpoiled() const {
  return any_of(states, [](const State &state) {
    return state.status == State::Status::Spoiled;
  });
}

void Ports::resetStates() {
  for (State &state : states)
    state.status = State::Status::Initial;
}

//===----------------------------------------------------------------------===//
// Before the first step
//===----------------------------------------------------------------------===//

/// A caller that keeps its memory from run to run need not have it checked
/// again.
bool Ports::repeatsLastRun(ArrayRef<InputBinding> inputBindings,
                           ArrayRef<OutputBinding> outputBindings) const {
  auto isAt = [](const Slot &slot, ArrayRef<uint8_t> bytes) {
    return slot.address == reinterpret_cast<DeviceAddress>(bytes.data()) &&
           slot.host.getCapacity() == bytes.size();
  };
  auto isSameInput = [&](const Slot &slot, const InputBinding &binding) {
    const auto *host = std::get_if<HostInput>(&binding);
    return host && isAt(slot, host->bytes) &&
           (!host->shape || *host->shape == ArrayRef(slot.spec.shape));
  };
  auto isSameOutput = [&](const Slot &slot, const OutputBinding &binding) {
    const auto *host = std::get_if<HostOutput>(&binding);
    return host && isAt(slot, *host);
  };
  return areAllDirect && equal(inputs, inputBindings, isSameInput) &&
         equal(outputs, outputBindings, isSameOutput);
}

/// Copies a tensor that is given in another order than the kernels read it in.
Error Ports::reorderInput(unsigned index, const InputBinding &binding) {
  InputSlot &slot = inputs[index];
  slot.own.spec = slot.spec;
  slot.memory = slot.own.storage.get();
  if (Error error = slot.memory->reserve(
          *slot.size, [&] { return plan.describeInput(index); }))
    return error;
  if (const auto *host = std::get_if<HostInput>(&binding))
    return slot.own.write(host->bytes);
  Expected<Tensor> contents = std::get<const Buffer *>(binding)->read();
  return contents ? slot.own.write(contents->getBytes()) : contents.takeError();
}

Error Ports::placeInput(unsigned index, const InputBinding &binding) {
  InputSlot &slot = inputs[index];
  const auto *host = std::get_if<HostInput>(&binding);
  const auto *given = std::get_if<const Buffer *>(&binding);
  if ((host || given) &&
      (given ? (*given)->outerAxis : 0) != slot.own.outerAxis)
    return reorderInput(index, binding);
  if (host && isHost) {
    slot.host.borrow(reinterpret_cast<DeviceAddress>(host->bytes.data()),
                     *slot.size);
    slot.memory = &slot.host;
    return Error::success();
  }
  const Buffer &buffer = given  ? **given
                         : host ? slot.own
                                : slot.state->current;
  slot.memory = buffer.storage.get();
  // Other runs may be reading the caller's buffer, so an empty one, which may
  // have no memory, does not get any.
  if (given && !slot.memory->fits(0))
    slot.memory = slot.own.storage.get();
  if (Error error = slot.memory->reserve(
          *slot.size, [&] { return plan.describeInput(index); }))
    return error;

  DeviceAddress start = slot.memory->getAddress();
  if (*slot.size == 0)
    return Error::success();
  if (startsAsZeros(index, binding))
    return device.clear(start, *slot.size);
  if (!host)
    return Error::success();
  if (Error error =
          stream.discard(start + *slot.size,
                         alignTo(*slot.size, kBufferAlignment) - *slot.size))
    return error;
  return stream.upload(start, host->bytes);
}

Error Ports::placeOutput(unsigned index, const OutputBinding &binding) {
  OutputSlot &slot = outputs[index];
  slot.binding = binding;
  slot.sharedInput = nullptr;
  slot.isKept = slot.isSettled = false;
  auto *const *given = std::get_if<Buffer *>(&binding);
  if (given && (!*given || &(*given)->getDevice() != &device))
    return makeError("the buffer for {0} is on another device than the model",
                     plan.describeOutput(index));
  if (const auto *host = std::get_if<HostOutput>(&binding)) {
    slot.host.borrow(reinterpret_cast<DeviceAddress>(host->data()),
                     host->size());
    if (isHost && !slot.state) {
      slot.memory = &slot.host;
      return Error::success();
    }
  }

  if (State *state = slot.state)
    slot.memory =
        (state->isUpdatedInPlace ? state->current : state->next).storage.get();
  else
    slot.memory = (given ? **given : slot.own).storage.get();
  // It needs an address, to be told apart from the others.
  if (slot.memory->fits(0))
    return Error::success();
  return slot.memory->reserve(slot.size.value_or(0),
                              [&] { return plan.describeOutput(index); });
}

Error Ports::reserveOutputs(bool keepsContents) {
  for (unsigned index = 0; index < outputs.size(); ++index) {
    OutputSlot &slot = outputs[index];
    auto describe = [&] { return plan.describeOutput(index); };
    const InputSlot *input = slot.sharedInput;
    uint64_t size = slot.size.value_or(0);
    // Host memory that gets a copy later is found too small now.
    if (std::holds_alternative<HostOutput>(slot.binding))
      if (Error error = slot.host.reserve(size, describe))
        return error;
    // A state's memory holds the last run's state until this one spoils it.
    bool holdsData = keepsContents || (input && input->isShared) ||
                     (slot.state && slot.state->isUpdatedInPlace);
    if (Error error =
            slot.memory->reserve(std::max(size, input ? *input->size : 0),
                                 describe, holdsData ? &stream : nullptr))
      return error;
  }
  return Error::success();
}

void Ports::updateAddresses() {
  auto update = [&](Slot &slot) {
    DeviceAddress address = slot.memory->getAddress();
    version += std::exchange(slot.address, address) != address;
  };
  for_each(inputs, update);
  for_each(outputs, update);
}

Error Ports::begin(ArrayRef<InputBinding> inputBindings,
                   ArrayRef<OutputBinding> outputBindings) {
  if (repeatsLastRun(inputBindings, outputBindings))
    return Error::success();
  areAllDirect = false;
  if (Error error = measure(inputBindings))
    return error;
  if (outputBindings.size() != outputs.size())
    return makeError("expected {0} outputs, but got {1}", outputs.size(),
                     outputBindings.size());
  for (auto [index, binding] : enumerate(inputBindings))
    if (Error error = placeInput(index, binding))
      return error;
  for (auto [index, binding] : enumerate(outputBindings))
    if (Error error = placeOutput(index, binding))
      return error;
  findSharedInputs();
  if (Error error = checkOverlaps())
    return error;
  if (Error error = reserveOutputs(/*keepsContents=*/false))
    return error;
  if (Error error = fillOutputs())
    return error;
  if (Error error = settleAliases())
    return error;
  updateAddresses();

  auto isDirect = [](const Slot &slot) { return slot.memory == &slot.host; };
  areAllDirect = plan.symbols.empty() && plan.values.empty() &&
                 plan.aliases.empty() && all_of(inputs, isDirect) &&
                 all_of(outputs, isDirect);
  return Error::success();
}

//===----------------------------------------------------------------------===//
// During and after the steps
//===----------------------------------------------------------------------===//

Error Ports::resizeOutputs() {
  if (Error error = measureOutputs())
    return error;
  if (Error error = reserveOutputs(/*keepsContents=*/true))
    return error;
  if (Error error = settleAliases())
    return error;
  updateAddresses();
  return Error::success();
}

/// Gives the caller a state that is not row-major in the session.
Error Ports::deliverReordered(unsigned index) {
  OutputSlot &slot = outputs[index];
  Buffer &held =
      slot.state->isUpdatedInPlace ? slot.state->current : slot.state->next;
  held.spec = slot.spec;
  if (Error error = stream.wait())
    return error;
  if (const auto *host = std::get_if<HostOutput>(&slot.binding))
    return held.read(host->take_front(*slot.size));

  Expected<Tensor> contents = held.read();
  if (!contents)
    return contents.takeError();
  Storage &destination = *std::get<Buffer *>(slot.binding)->storage;
  if (Error error = destination.reserve(
          *slot.size, [&] { return plan.describeOutput(index); }))
    return error;
  return device.upload(destination.getAddress(), contents->getBytes());
}

/// Copies an output to where the caller wants it, unless it is there.
Error Ports::deliver(unsigned index) {
  OutputSlot &slot = outputs[index];
  if (!slot.size)
    return explainUnknownSize(index);
  if (*slot.size == 0 || std::holds_alternative<std::monostate>(slot.binding))
    return Error::success();
  if (slot.state && slot.state->current.outerAxis != 0)
    return deliverReordered(index);
  if (const auto *host = std::get_if<HostOutput>(&slot.binding);
      host && slot.memory != &slot.host)
    return stream.download(host->take_front(*slot.size), slot.address);

  auto *const *given = std::get_if<Buffer *>(&slot.binding);
  if (!given || (*given)->storage.get() == slot.memory)
    return Error::success();
  // The buffer may be an input too, which steps that are still queued read.
  Storage &destination = *(*given)->storage;
  if (Error error = destination.reserve(
          *slot.size, [&] { return plan.describeOutput(index); }, &stream))
    return error;
  return stream.copy({slot.address, destination.getAddress(), *slot.size});
}

Error Ports::finish() {
  if (areAllDirect)
    return stream.wait();
  for (unsigned index = 0; index < outputs.size(); ++index)
    if (Error error = deliver(index))
      return error;
  if (Error error = stream.wait())
    return error;

  for (OutputSlot &slot : outputs) {
    if (auto *const *given = std::get_if<Buffer *>(&slot.binding))
      (*given)->spec = slot.spec;
    if (State *state = slot.state) {
      if (!state->isUpdatedInPlace)
        std::swap(state->current, state->next);
      state->current.spec = slot.spec;
      state->status = State::Status::Set;
    } else if (std::holds_alternative<std::monostate>(slot.binding)) {
      slot.own.spec = slot.spec;
      slot.isKept = true;
    }
  }
  return Error::success();
}
