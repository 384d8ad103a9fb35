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
  for (StatePair pair : plan.states)
    inputs[pair.input].state = outputs[pair.output].state =
        &states.emplace_back(model.getDevice());
  for (const Alias &alias : plan.aliases)
    if (State *state = inputs[alias.input].state)
      state->isUpdatedInPlace = true;
}

const Buffer *Ports::getKeptOutput(unsigned index) const {
  const OutputSlot &slot = outputs[index];
  if (slot.state && slot.state->status == State::Status::Set)
    return &slot.state->current;
  return slot.isKept ? &slot.own : nullptr;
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

Error Ports::placeInput(unsigned index, const InputBinding &binding) {
  InputSlot &slot = inputs[index];
  const auto *host = std::get_if<HostInput>(&binding);
  if (host && isHost) {
    slot.host.borrow(reinterpret_cast<DeviceAddress>(host->bytes.data()),
                     *slot.size);
    slot.memory = &slot.host;
    return Error::success();
  }
  const auto *given = std::get_if<const Buffer *>(&binding);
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
  slot.isKept = false;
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

void Ports::findSharedInputs() {
  for (const Alias &alias : plan.aliases) {
    InputSlot &input = inputs[alias.input];
    OutputSlot &output = outputs[alias.output];
    input.isShared = input.memory->getAddress() == output.memory->getAddress();
    if (input.isShared || alias.isRequired)
      output.sharedInput = &input;
  }
}

Error Ports::checkOverlaps() {
  spans.clear();
  auto add = [&](const Slot &slot, uint64_t size, bool isOutput, size_t index) {
    DeviceAddress start = slot.memory->getAddress();
    if (size != 0)
      spans.push_back({start, start + size, isOutput, unsigned(index)});
  };
  for (auto [index, slot] : enumerate(inputs))
    if (!slot.isShared)
      add(slot, *slot.size, /*isOutput=*/false, index);
  for (auto [index, slot] : enumerate(outputs)) {
    // An output that is yet to be sized may fill all that it has.
    uint64_t capacity = slot.memory->getCapacity();
    uint64_t size = plan.outputs[index].isFixed()
                        ? std::min(*slot.size, capacity)
                        : capacity;
    add(slot, std::max(size, slot.sharedInput ? *slot.sharedInput->size : 0),
        /*isOutput=*/true, index);
  }
  sort(spans,
       [](const Span &lhs, const Span &rhs) { return lhs.start < rhs.start; });

  auto describe = [&](const Span &span) {
    return span.isOutput ? plan.describeOutput(span.index)
                         : plan.describeInput(span.index);
  };
  // Of the spans so far, the one that ends last, and the last output.
  const Span *furthest = nullptr, *lastOutput = nullptr;
  for (const Span &span : spans) {
    const Span *rival = span.isOutput ? furthest : lastOutput;
    if (rival && span.start < rival->end)
      return makeError("{0} overlaps {1}, and the bundle does not allow that",
                       describe(span.isOutput ? span : *rival),
                       describe(span.isOutput ? *rival : span));
    if (!furthest || span.end > furthest->end)
      furthest = &span;
    if (span.isOutput)
      lastOutput = &span;
  }
  return Error::success();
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

/// Gives each output what it starts with: its alias's input, or nothing.
Error Ports::fillOutputs() {
  for (OutputSlot &slot : outputs) {
    if (slot.state && slot.state->isUpdatedInPlace)
      slot.state->status = State::Status::Spoiled;
    const InputSlot *input = slot.sharedInput;
    DeviceAddress start = slot.memory->getAddress();
    if (input && !input->isShared && *input->size != 0)
      if (Error error =
              stream.copy({input->memory->getAddress(), start, *input->size}))
        return error;
    if (!input && hasRun && !isHost)
      if (Error error = stream.discard(start, slot.size.value_or(0)))
        return error;
  }
  for (const Alias &alias : plan.aliases)
    if (outputs[alias.output].sharedInput)
      inputs[alias.input].memory = outputs[alias.output].memory;
  hasRun = true;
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
  updateAddresses();
  return Error::success();
}

/// Copies an output to where the caller wants it, unless it is there.
Error Ports::deliver(unsigned index) {
  OutputSlot &slot = outputs[index];
  if (!slot.size)
    return explainUnknownSize(index);
  if (*slot.size == 0)
    return Error::success();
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
