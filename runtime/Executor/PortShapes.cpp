//===- PortShapes.cpp - The shapes of a run's inputs and outputs ----------===//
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

bool Ports::startsAsZeros(unsigned input, const InputBinding &binding) const {
  const State *state = inputs[input].state;
  return state && state->status == State::Status::Initial &&
         std::holds_alternative<std::monostate>(binding);
}

/// `shape` has the port's rank and its fixed dimensions.
Error Ports::setInputShape(unsigned index, ArrayRef<int64_t> shape) {
  const Port &port = plan.inputs[index];
  InputSlot &slot = inputs[index];
  slot.spec.shape.assign(shape.begin(), shape.end());
  if (Error error = slot.spec.verify())
    return addContext(plan.describeInput(index), std::move(error));
  slot.size = slot.spec.getByteSize();

  for (auto [axis, size] : enumerate(shape)) {
    Amount dimension = port.getDimension(axis);
    if (dimension.getKind() != Amount::Kind::Symbol)
      continue;
    if (Error error = values.checkBounds(dimension.getIndex(), size))
      return addContext("dimension " + Twine(axis) + " of " +
                            plan.describeInput(index),
                        std::move(error));
    std::optional<SymbolOrigin> &origin = origins[dimension.getIndex()];
    if (!origin)
      origin = SymbolOrigin{index, unsigned(axis), size};
    else if (origin->size != size)
      return makeError("dimension {0} of {1} is {2} and dimension {3} of {4} "
                       "is {5}, but both are '{6}'",
                       origin->axis, plan.describeInput(origin->input),
                       origin->size, axis, plan.describeInput(index), size,
                       plan.getName(dimension));
  }
  return Error::success();
}

Error Ports::measureInput(unsigned index, const InputBinding &binding) {
  const Port &port = plan.inputs[index];
  InputSlot &slot = inputs[index];
  auto takeShape = [&](ElementType type, ArrayRef<int64_t> shape) -> Error {
    if (type != port.spec.elementType || !port.acceptsShape(shape))
      return makeError("expected {0} to be {1}, but got {2}",
                       plan.describeInput(index), port.describeType(),
                       TensorSpec{type, SmallVector<int64_t>(shape)});
    return port.isFixed() ? Error::success() : setInputShape(index, shape);
  };

  if (const auto *host = std::get_if<HostInput>(&binding)) {
    if (!host->shape && !port.isFixed())
      return makeError("expected a shape for {0}, which is {1}",
                       plan.describeInput(index), port.describeType());
    if (host->shape)
      if (Error error = takeShape(port.spec.elementType, *host->shape))
        return error;
    if (host->bytes.size() != slot.size)
      return makeError("expected {0} bytes for {1} ({2}), but got {3}",
                       *slot.size, plan.describeInput(index), slot.spec,
                       host->bytes.size());
    return Error::success();
  }

  const Buffer *buffer = nullptr;
  if (const auto *given = std::get_if<const Buffer *>(&binding))
    buffer = *given;
  else if (slot.state && slot.state->status == State::Status::Spoiled)
    return makeError("a run failed while it updated the state {0}; reset the "
                     "session, or give the state again",
                     plan.describeInput(index));
  else if (slot.state)
    buffer = &slot.state->current;
  if (!buffer)
    return makeError("expected a tensor for {0}", plan.describeInput(index));
  if (&buffer->getDevice() != &device)
    return makeError("the buffer for {0} is on another device than the model",
                     plan.describeInput(index));
  return takeShape(buffer->spec.elementType, buffer->spec.shape);
}

Error Ports::checkDerivedDimensions(unsigned index) {
  const Port &port = plan.inputs[index];
  for (auto [axis, size] : enumerate(inputs[index].spec.shape)) {
    Amount dimension = port.getDimension(axis);
    Expected<int64_t> expected = values.get(dimension);
    if (!expected)
      return expected.takeError();
    if (*expected != size)
      return makeError("expected dimension {0} of {1} to be '{2}', which is "
                       "{3} where {4}, but got {5}",
                       axis, plan.describeInput(index), plan.getName(dimension),
                       *expected, values.describeSymbols(), size);
  }
  return Error::success();
}

Error Ports::computeShape(const Port &port, Slot &slot) {
  if (port.isFixed())
    return Error::success();
  slot.size.reset();
  bool isKnown = true;
  for (auto [axis, size] : enumerate(slot.spec.shape)) {
    std::optional<int64_t> number = values.find(port.getDimension(axis));
    isKnown &= number.has_value();
    size = number.value_or(Port::kDynamic);
  }
  if (!isKnown)
    return Error::success();
  if (Error error = slot.spec.verify())
    return addContext("tensor '" + port.name + "', where " +
                          values.describeSymbols(),
                      std::move(error));
  slot.size = slot.spec.getByteSize();
  return Error::success();
}

Error Ports::measureOutputs() {
  for (auto [port, slot] : zip_equal(plan.outputs, outputs))
    if (Error error = computeShape(port, slot))
      return error;
  return Error::success();
}

Error Ports::explainUnknownSize(unsigned output) {
  for (Amount size : plan.outputs[output].dynamicSizes)
    if (Error error = values.get(size).takeError())
      return addContext("the shape of " + plan.describeOutput(output),
                        std::move(error));
  llvm_unreachable("every dimension is known");
}

Error Ports::measure(ArrayRef<InputBinding> bindings) {
  if (bindings.size() != inputs.size())
    return makeError("expected {0} inputs, but got {1}", inputs.size(),
                     bindings.size());
  fill(origins, std::nullopt);
  for (auto [index, binding] : enumerate(bindings))
    if (!startsAsZeros(index, binding))
      if (Error error = measureInput(index, binding))
        return error;

  // A dimension that only new states have starts at its least.
  for (auto [index, symbol, origin] : enumerate(plan.symbols, origins)) {
    if (symbol.source == Symbol::Source::Shape)
      values.set(index, origin ? origin->size : symbol.min);
    // An alias keeps its value for now, so a run like the last changes none.
    else if (symbol.source != Symbol::Source::Alias)
      values.set(index, std::nullopt);
  }
  if (Error error = values.check(plan.requirements))
    return error;

  for (auto [index, port, binding] : enumerate(plan.inputs, bindings)) {
    if (port.isFixed())
      continue;
    if (startsAsZeros(index, binding))
      if (Error error = computeShape(port, inputs[index]))
        return error;
    if (Error error = checkDerivedDimensions(index))
      return error;
  }
  return measureOutputs();
}
