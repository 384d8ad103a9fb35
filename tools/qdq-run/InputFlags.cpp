//===- InputFlags.cpp - Turns --input flags into tensors ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "InputFlags.h"

#include "QDQ/Runtime/Npy.h"
#include "Support/Error.h"
#include "Support/Files.h"
#include "Tool.h"
#include "runtime/Executor/ValueTable.h"
#include "runtime/Tensors/Inputs.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

#include <cmath>

using namespace llvm;
using namespace qdq;

namespace {
enum class SourceKind { File, List, Value, Random };
} // namespace

static SourceKind classify(StringRef source) {
  if (source.split(':').first == "random")
    return SourceKind::Random;
  if (source.starts_with("["))
    return SourceKind::List;
  double number;
  bool isValue =
      source == "true" || source == "false" || to_float(source, number);
  // A file may be called `1`, too. A folder of that name is no input.
  bool isFile = sys::fs::exists(source) && !sys::fs::is_directory(source);
  return isValue && !isFile ? SourceKind::Value : SourceKind::File;
}

static bool hasOwnShape(SourceKind kind) {
  return kind == SourceKind::File || kind == SourceKind::List;
}

static std::string listNames(ArrayRef<DeclaredInput> inputs) {
  auto quote = [](const DeclaredInput &input) {
    return "'" + input.name + "'";
  };
  return inputs.empty() ? "none" : join(map_range(inputs, quote), ", ");
}

/// Which input `flag` names. Names and paths may both hold a `=`, so this takes
/// the longest name that fits.
static std::optional<size_t> findNamed(ArrayRef<DeclaredInput> inputs,
                                       StringRef flag) {
  std::optional<size_t> found;
  for (auto [index, input] : enumerate(inputs))
    if (flag.starts_with(input.name + "=") &&
        (!found || input.name.size() > inputs[*found].name.size()))
      found = index;
  return found;
}

/// The source of each input. Unnamed ones fill, in order, those left over,
/// but a state takes one only if there is one to spare, and may stay empty.
static Expected<std::vector<StringRef>>
assignSources(ArrayRef<DeclaredInput> inputs, const std::vector<bool> &isState,
              ArrayRef<std::string> flags) {
  std::vector<StringRef> sources(inputs.size());
  SmallVector<StringRef> unnamed;
  for (StringRef flag : flags) {
    if (std::optional<size_t> index = findNamed(inputs, flag)) {
      if (!sources[*index].empty())
        return makeError("input '{0}' is given twice", inputs[*index].name);
      sources[*index] = flag.drop_front(inputs[*index].name.size() + 1);
      if (sources[*index].empty() && isState[*index])
        return makeError("expected a file or values after '{0}'", flag);
    } else if (flag.contains('=') && !sys::fs::exists(flag)) {
      return makeError("the model has no input '{0}'; it has {1}",
                       flag.split('=').first, listNames(inputs));
    } else {
      unnamed.push_back(flag);
    }
  }
  if (flags.size() > inputs.size())
    return makeError("got {0} --input flags, but the model's inputs are {1}",
                     flags.size(), listNames(inputs));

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

/// NumPy saves each of ml_dtypes' one-byte types as the same raw bytes, so only
/// the user can know whether they are of the input's `type`.
static Expected<Tensor> decodeNpy(const MemoryBuffer &file, ElementType type) {
  if (std::optional<Tensor> typed =
          expectedToOptional(readNpy(file.getBuffer())))
    return std::move(*typed);
  Expected<Tensor> tensor = readNpy(file.getBuffer(), type);
  if (tensor && getBitWidth(type) <= 8)
    tool::warn(file.getBufferIdentifier() +
               ": the file does not name its type, and is read as " +
               getName(type) +
               "; to have that checked, save it as float32 or as a .pb file");
  return tensor;
}

static Expected<Tensor> decodeTensor(const MemoryBuffer &file,
                                     ElementType type) {
  StringRef path = file.getBufferIdentifier();
  if (file.getBuffer().starts_with("PK\3\4"))
    return makeError("expected one array, but this is an archive such as .npz; "
                     "save each array with numpy.save");
  if (isNpy(file.getBuffer()) || path.ends_with_insensitive(".npy"))
    return decodeNpy(file, type);
  Expected<Tensor> tensor = readOnnxTensor(file);
  if (tensor || path.ends_with_insensitive(".pb"))
    return tensor;
  return addContext("expected a .npy or a .pb file", tensor.takeError());
}

static Expected<Tensor> readTensor(const DeclaredInput &input, StringRef path) {
  Expected<std::unique_ptr<MemoryBuffer>> file = readFile(path);
  if (!file)
    return file.takeError();
  Expected<Tensor> tensor = decodeTensor(**file, input.elementType);
  if (!tensor)
    return addContext(path, tensor.takeError());
  if (Error error = checkInputShape(input, tensor->getShape()))
    return addContext(path, std::move(error));
  if (tensor->getElementType() == input.elementType)
    return tensor;

  std::string conversion = formatv("from {0} to {1} for input '{2}'",
                                   getName(tensor->getElementType()),
                                   getName(input.elementType), input.name);
  Expected<Tensor> converted = convertTensor(*tensor, input.elementType);
  if (!converted)
    return addContext(path + ": cannot convert " + conversion,
                      converted.takeError());
  tool::note(path + ": converted " + conversion);
  return converted;
}

/// The shape that the model and the flags give `input`; open sizes are -1.
static std::optional<SmallVector<int64_t>>
getKnownShape(const DeclaredInput &input, const ImportOptions &shapes) {
  if (shapes.inputShapes.contains(input.name))
    return shapes.inputShapes.at(input.name);
  if (!input.shape)
    return std::nullopt;
  return map_to_vector(*input.shape, [&](const OnnxDimension &dimension) {
    if (dimension.size || !shapes.dimensions.contains(dimension.symbol))
      return dimension.size.value_or(-1);
    return shapes.dimensions.at(dimension.symbol);
  });
}

/// The shape for data that has none of its own. An open size is taken to be 1,
/// or its lower bound.
static Expected<TensorSpec> chooseSpec(const DeclaredInput &input,
                                       ArrayRef<int64_t> knownShape,
                                       const ImportOptions &shapes) {
  TensorSpec spec{input.elementType, to_vector(knownShape)};
  for (auto [axis, size] : enumerate(spec.shape))
    if (size == -1)
      size = std::max<int64_t>(
          shapes.bounds.lookup((*input.shape)[axis].symbol).first, 1);
  if (Error error = spec.verify())
    return error;
  if (!equal(spec.shape, knownShape))
    tool::note("input '" + input.name + "' is taken to be " + spec.str() +
               "; --dim and --shape choose other sizes");
  return spec;
}

static Tensor makeFilled(const TensorSpec &spec, const Tensor &value) {
  Tensor filled(spec);
  for (int64_t index = 0, end = spec.getNumElements(); index < end; ++index)
    filled.setBits(index, value.getBits(0));
  return filled;
}

/// One value with no brackets, such as `1.0`, which every element takes.
static Expected<Tensor> repeatValue(const DeclaredInput &input, StringRef text,
                                    const ImportOptions &shapes) {
  Expected<Tensor> value = parseTensor(text, input.elementType);
  std::optional<SmallVector<int64_t>> shape = getKnownShape(input, shapes);
  if (!value || !shape)
    return value;
  Expected<TensorSpec> spec = chooseSpec(input, *shape, shapes);
  if (!spec)
    return spec.takeError();
  return makeFilled(*spec, *value);
}

/// Where the shape is known, a flat list fills it, as does a single value.
static Expected<Tensor> parseValues(const DeclaredInput &input, StringRef text,
                                    const ImportOptions &shapes) {
  Expected<Tensor> tensor = parseTensor(text, input.elementType);
  std::optional<SmallVector<int64_t>> shape = getKnownShape(input, shapes);
  if (!tensor || tensor->getShape().size() != 1 || !shape ||
      is_contained(*shape, -1))
    return tensor;
  TensorSpec spec{input.elementType, *shape};
  if (Error error = spec.verify())
    return error;
  if (tensor->getNumElements() == spec.getNumElements())
    return Tensor(spec, std::move(*tensor).takeBytes());
  if (tensor->getNumElements() != 1)
    return tensor;
  return makeFilled(spec, *tensor);
}

static Expected<Tensor> drawValues(const DeclaredInput &input, StringRef source,
                                   const ImportOptions &shapes, uint64_t seed) {
  std::optional<RandomRange> range;
  if (source.consume_front("random:")) {
    auto [low, high] = source.split(':');
    range.emplace();
    if (high.empty() || !to_float(low, range->low) ||
        !to_float(high, range->high) || range->low > range->high ||
        !std::isfinite(range->high - range->low))
      return makeError(
          "expected random:LOW:HIGH with LOW <= HIGH, but got 'random:{0}'",
          source);
  }

  std::optional<SmallVector<int64_t>> shape = getKnownShape(input, shapes);
  if (!shape)
    return makeError("its rank is unknown; give its shape with --shape");
  Expected<TensorSpec> spec = chooseSpec(input, *shape, shapes);
  if (!spec)
    return spec.takeError();
  return makeRandomTensor(*spec, seed, range);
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

  auto read = [&](size_t index) -> Expected<Tensor> {
    const DeclaredInput &input = inputs[index];
    StringRef source = sources[index];
    SourceKind kind = classify(source);
    if (kind == SourceKind::File) {
      files.push_back(source.str());
      return readTensor(input, source);
    }
    Expected<Tensor> tensor =
        kind == SourceKind::List ? parseValues(input, source, shapes)
        : kind == SourceKind::Value
            ? repeatValue(input, source, shapes)
            : drawValues(input, source, shapes, seed * inputs.size() + index);
    if (!tensor)
      return addContext("input '" + input.name + "'", tensor.takeError());
    if (Error error = checkInputShape(input, tensor->getShape()))
      return error;
    return tensor;
  };

  std::vector<Tensor> tensors(inputs.size());
  // Data with a shape of its own goes first, and fixes the symbols of the rest.
  for (bool isShaped : {true, false}) {
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (sources[index].empty() ||
          hasOwnShape(classify(sources[index])) != isShaped)
        continue;
      if (Error error = read(index).moveInto(tensors[index]))
        return error;
      if (Error error =
              checkShapeFlag(inputs[index].name, tensors[index], shapes))
        return error;
      bindSymbols(inputs[index], tensors[index], shapes);
    }
  }

  if (plan)
    bindDerivedSizes(*plan, shapes);
  for (auto [input, source, tensor] : zip_equal(inputs, sources, tensors))
    if (source.empty())
      if (Error error = makeInitialState(input, shapes).moveInto(tensor))
        return addContext("state '" + input.name + "'", std::move(error));
  return tensors;
}
