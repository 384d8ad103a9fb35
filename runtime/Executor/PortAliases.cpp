//===- PortAliases.cpp - Outputs in the memory of inputs ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/Error.h"
#include "runtime/Executor/Ports.h"

#include "llvm/ADT/STLExtras.h"

using namespace qdq;
using namespace qdq::runtime;
using namespace llvm;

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
    // An output that is yet to be sized may fill all that it has. One that
    // needs more will move, or be refused.
    uint64_t size = slot.memory->getCapacity();
    uint64_t inherited = slot.sharedInput ? *slot.sharedInput->size : 0;
    if (plan.outputs[index].isFixed())
      size = std::min(std::max(*slot.size, inherited), size);
    add(slot, size, /*isOutput=*/true, index);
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

/// Gives each output what it starts with: its alias's input, or nothing.
Error Ports::fillOutputs() {
  for (OutputSlot &slot : outputs) {
    const InputSlot *input = slot.sharedInput;
    if (State *state = slot.state; state && input && !input->isShared) {
      state->status = State::Status::Spoiled;
      state->zerosStart = std::max(state->zerosStart, *input->size);
    }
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

/// Gives the input of `alias` memory of its own after all.
Error Ports::moveAside(const Alias &alias) {
  InputSlot &input = inputs[alias.input];
  DeviceAddress shared = input.memory->getAddress();
  input.memory = input.own.storage.get();
  input.isShared = false;
  outputs[alias.output].sharedInput = nullptr;
  if (Error error = input.memory->reserve(
          *input.size, [&] { return plan.describeInput(alias.input); });
      error || *input.size == 0)
    return error;
  return stream.copy({shared, input.memory->getAddress(), *input.size});
}

/// Clears all spare capacity at once, so that most runs have nothing to clear.
Error Ports::extendWithZeros(State &state, uint64_t from, uint64_t to) {
  Storage &memory = *state.current.storage;
  uint64_t capacity = memory.getCapacity();
  if (from < to &&
      (state.zerosCapacity != capacity || state.zerosStart > from)) {
    if (Error error = device.clear(memory.getAddress() + from, capacity - from))
      return error;
    state.zerosStart = from;
    state.zerosCapacity = capacity;
  }
  state.zerosStart = std::max(state.zerosStart, to);
  return Error::success();
}

Error Ports::settleAliases() {
  for (const Alias &alias : plan.aliases) {
    InputSlot &input = inputs[alias.input];
    OutputSlot &output = outputs[alias.output];
    if (!output.size || std::exchange(output.isSettled, true))
      continue;
    // No step can write to an output before its size is known.
    if (output.state)
      output.state->status = State::Status::Spoiled;
    if (alias.isRequired && output.state)
      if (Error error =
              extendWithZeros(*output.state, *input.size, *output.size))
        return error;
    if (!alias.symbol)
      continue;
    if (input.isShared && output.spec.shape != input.spec.shape)
      if (Error error = moveAside(alias))
        return error;
    values.set(*alias.symbol, input.isShared);
  }
  return Error::success();
}
