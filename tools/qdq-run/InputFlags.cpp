//===- InputFlags.cpp - Turns --input flags into tensors ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "InputFlags.h"

#include "Driver/Sources.h"
#include "Support/Error.h"
#include "Tool.h"
#include "runtime/Executor/ValueTable.h"

#include "llvm/Support/FileSystem.h"

using namespace llvm;
using namespace qdq;

/// The source of each input. Unnamed ones fill, in order, those left over,
/// but a state takes one only if there is one to spare, and may stay empty.
static Expected<std::vector<StringRef>>
assignSources(ArrayRef<DeclaredInput> inputs, const std::vector<bool> &isState,
              ArrayRef<std::string> flags) {
  std::vector<StringRef> sources(inputs.size());
  SmallVector<StringRef> unnamed;
  for (StringRef flag : flags) {
    if (std::optional<size_t> index = findNamedInput(inputs, flag)) {
      if (!sources[*index].empty())
        return makeError("input '{0}' is given twice", inputs[*index].name);
      sources[*index] = flag.drop_front(inputs[*index].name.size() + 1);
      if (sources[*index].empty() && isState[*index])
        return makeError("expected a file or values after '{0}'", flag);
    } else if (flag.contains('=') && !sys::fs::exists(flag)) {
      return makeError("the model has no input '{0}'; it has {1}",
                       flag.split('=').first, listInputs(inputs));
    } else {
      unnamed.push_back(flag);
    }
  }
  if (flags.size() > inputs.size())
    return makeError("got {0} --input flags, but the model's inputs are {1}",
                     flags.size(), listInputs(inputs));

  ArrayRef<StringRef> rest = unnamed;
  size_t needed = 0;
  for (auto [index, source] : enumerate(sources))
    needed += source.empty() && !isState[index];
  for (auto [index, input, source] : enumerate(inputs, sources)) {
    if (isState[index] && rest.size() <= needed)
      continue;
    needed -= source.empty() && !isState[index];
    if (source.empty() && !rest.empty())
      source = rest.consume_front();
    if (source.empty())
      return makeError("input '{0}' is missing; give it as --input={0}=FILE or "
                       "--input={0}=random",
                       input.name);
  }
  return sources;
}

static Error checkShapeFlag(StringRef name, const Tensor &tensor,
                            const ImportOptions &shapes) {
  auto flag = shapes.inputShapes.find(name);
  if (flag == shapes.inputShapes.end() ||
      equal(flag->second, tensor.getShape()))
    return Error::success();
  return makeError("expected input '{0}' to have the shape [{1}] that --shape "
                   "gives, but got [{2}]",
                   name, iterator_range(flag->second),
                   iterator_range(tensor.getShape()));
}

/// Lets the symbols that `tensor` fixes shape the inputs that are read later.
static void bindSymbols(const DeclaredInput &input, const Tensor &tensor,
                        ImportOptions &shapes) {
  if (!input.shape)
    return;
  for (auto [dimension, size] : zip(*input.shape, tensor.getShape()))
    if (!dimension.symbol.empty())
      shapes.dimensions.try_emplace(dimension.symbol, size);
}

/// Gives the symbols that are still open their least sizes, as a session does,
/// and works out the dimensions that follow from them.
static void bindDerivedSizes(const BundlePlan &plan, ImportOptions &shapes) {
  runtime::ValueTable values(plan);
  for (auto [index, symbol] : enumerate(plan.symbols))
    if (symbol.source == Symbol::Source::Shape)
      values.set(
          index,
          shapes.dimensions.try_emplace(symbol.name, symbol.min).first->second);
  for (const Port &port : plan.inputs)
    for (Amount size : port.dynamicSizes)
      if (std::optional<int64_t> number = values.find(size))
        shapes.dimensions.try_emplace(plan.getName(size), *number);
}

/// Zeros. An open size is its lower bound, so that a cache starts empty.
static Expected<Tensor> makeInitialState(const DeclaredInput &input,
                                         const ImportOptions &shapes) {
  std::optional<SmallVector<int64_t>> shape = getKnownShape(input, shapes);
  if (!shape)
    return makeError("its rank is unknown; give its shape with --shape");
  TensorSpec spec{input.elementType, *shape};
  if (input.shape)
    for (auto [size, dimension] : zip(spec.shape, *input.shape))
      if (size == -1)
        size = shapes.bounds.lookup(dimension.symbol).first;
  if (Error error = spec.verify())
    return error;
  if (Error error = checkInputShape(input, spec.shape))
    return error;
  return Tensor(spec);
}

Expected<std::vector<Tensor>>
tool::readInputs(ArrayRef<DeclaredInput> inputs,
                 const std::vector<bool> &isState, const BundlePlan *plan,
                 ArrayRef<std::string> flags, ImportOptions shapes,
                 uint64_t seed, std::vector<std::string> &files) {
  std::vector<StringRef> sources(inputs.size());
  if (!flags.empty()) {
    if (Error error = assignSources(inputs, isState, flags).moveInto(sources))
      return error;
  } else if (is_contained(isState, false)) {
    for (auto [index, source] : enumerate(sources))
      source = isState[index] ? "" : "random";
    note("no --input given; using random data with seed " + Twine(seed));
  }

  SourceReader reader(shapes, printMessages);
  std::vector<Tensor> tensors(inputs.size());
  // Data with a shape of its own goes first, and fixes the symbols of the rest.
  for (bool isShaped : {true, false}) {
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (sources[index].empty() || hasOwnShape(sources[index]) != isShaped)
        continue;
      if (Error error = reader
                            .read(inputs[index], sources[index],
                                  seed * inputs.size() + index)
                            .moveInto(tensors[index]))
        return error;
      if (Error error =
              checkShapeFlag(inputs[index].name, tensors[index], shapes))
        return error;
      bindSymbols(inputs[index], tensors[index], shapes);
    }
  }

  append_range(files, reader.files);
  if (plan)
    bindDerivedSizes(*plan, shapes);
  for (auto [input, source, tensor] : zip_equal(inputs, sources, tensors))
    if (source.empty())
      if (Error error = makeInitialState(input, shapes).moveInto(tensor))
        return addContext("state '" + input.name + "'", std::move(error));
  return tensors;
}
