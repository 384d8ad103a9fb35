//===- Sources.cpp - Tensors that a flag names or spells out --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Driver/Sources.h"

#include "QDQ/Runtime/Npy.h"
#include "Support/Error.h"
#include "Support/Files.h"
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

bool qdq::hasOwnShape(StringRef source) {
  return is_contained({SourceKind::File, SourceKind::List}, classify(source));
}

std::string qdq::listInputs(ArrayRef<DeclaredInput> inputs) {
  auto quote = [](const DeclaredInput &input) {
    return "'" + input.name + "'";
  };
  return inputs.empty() ? "none" : join(map_range(inputs, quote), ", ");
}

std::optional<size_t> qdq::findNamedInput(ArrayRef<DeclaredInput> inputs,
                                          StringRef flag) {
  std::optional<size_t> found;
  for (auto [index, input] : enumerate(inputs))
    if (flag.starts_with(input.name + "=") &&
        (!found || input.name.size() > inputs[*found].name.size()))
      found = index;
  return found;
}

/// NumPy saves each of ml_dtypes' one-byte types as the same raw bytes, so only
/// the user can know whether they are of the input's `type`.
Expected<Tensor> SourceReader::decodeNpy(const MemoryBuffer &file,
                                         ElementType type) {
  if (std::optional<Tensor> typed =
          expectedToOptional(readNpy(file.getBuffer())))
    return std::move(*typed);
  Expected<Tensor> tensor = readNpy(file.getBuffer(), type);
  if (tensor && getBitWidth(type) <= 8)
    tell(
        {Message::Severity::Warning,
         (file.getBufferIdentifier() +
          ": the file does not name its type, and is read as " + getName(type) +
          "; to have that checked, save it as float32 or as a .pb file")
             .str()});
  return tensor;
}

Expected<Tensor> SourceReader::decodeTensor(const MemoryBuffer &file,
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

Expected<Tensor> SourceReader::readTensor(const DeclaredInput &input,
                                          StringRef path) {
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
  tell({Message::Severity::Note, (path + ": converted " + conversion).str()});
  return converted;
}

std::optional<SmallVector<int64_t>>
qdq::getKnownShape(const DeclaredInput &input, const ImportOptions &shapes) {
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
Expected<TensorSpec> SourceReader::chooseSpec(const DeclaredInput &input,
                                              ArrayRef<int64_t> knownShape) {
  TensorSpec spec{input.elementType, to_vector(knownShape)};
  for (auto [axis, size] : enumerate(spec.shape))
    if (size == -1)
      size = std::max<int64_t>(
          shapes.bounds.lookup((*input.shape)[axis].symbol).first, 1);
  if (Error error = spec.verify())
    return error;
  if (!equal(spec.shape, knownShape))
    tell({Message::Severity::Note,
          "input '" + input.name + "' is taken to be " + spec.str() +
              "; --dim and --shape choose other sizes"});
  return spec;
}

static Tensor makeFilled(const TensorSpec &spec, const Tensor &value) {
  Tensor filled(spec);
  for (int64_t index = 0, end = spec.getNumElements(); index < end; ++index)
    filled.setBits(index, value.getBits(0));
  return filled;
}

/// One value with no brackets, such as `1.0`, which every element takes.
Expected<Tensor> SourceReader::repeatValue(const DeclaredInput &input,
                                           StringRef text) {
  Expected<Tensor> value = parseTensor(text, input.elementType);
  std::optional<SmallVector<int64_t>> shape = getKnownShape(input, shapes);
  if (!value || !shape)
    return value;
  Expected<TensorSpec> spec = chooseSpec(input, *shape);
  if (!spec)
    return spec.takeError();
  return makeFilled(*spec, *value);
}

/// Where the shape is known, a flat list fills it, as does a single value.
Expected<Tensor> SourceReader::parseValues(const DeclaredInput &input,
                                           StringRef text) {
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

Expected<Tensor> SourceReader::drawValues(const DeclaredInput &input,
                                          StringRef source, uint64_t seed) {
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
  Expected<TensorSpec> spec = chooseSpec(input, *shape);
  if (!spec)
    return spec.takeError();
  return makeRandomTensor(*spec, seed, range);
}

Expected<Tensor> SourceReader::read(const DeclaredInput &input,
                                    StringRef source, uint64_t seed) {
  SourceKind kind = classify(source);
  if (kind == SourceKind::File) {
    files.push_back(source.str());
    return readTensor(input, source);
  }
  Expected<Tensor> tensor =
      kind == SourceKind::List    ? parseValues(input, source)
      : kind == SourceKind::Value ? repeatValue(input, source)
                                  : drawValues(input, source, seed);
  if (!tensor)
    return addContext("input '" + input.name + "'", tensor.takeError());
  if (Error error = checkInputShape(input, tensor->getShape()))
    return error;
  return tensor;
}

static Expected<StringMap<Tensor>> readConstants(ArrayRef<std::string> flags,
                                                 ArrayRef<DeclaredInput> inputs,
                                                 SourceReader &reader) {
  StringMap<Tensor> constants;
  for (StringRef flag : flags) {
    if (flag.rsplit('=').second.empty())
      return makeError("expected NAME=SOURCE, but got '{0}'", flag);
    std::optional<size_t> index = findNamedInput(inputs, flag);
    if (!index)
      return makeError("the model has no input '{0}'; it has {1}",
                       flag.split('=').first, listInputs(inputs));
    const DeclaredInput &input = inputs[*index];
    if (constants.contains(input.name))
      return makeError("input '{0}' is given twice", input.name);
    StringRef source = flag.drop_front(input.name.size() + 1);
    // The cache reads the file too, for its key.
    if (isPipeOrDevice(source))
      return makeError("expected '{0}' to be a file, not a pipe", source);
    if (Error error =
            reader.read(input, source, *index).moveInto(constants[input.name]))
      return error;
  }
  return constants;
}

ModelEdits qdq::getEdits(ArrayRef<std::string> outputs,
                         ArrayRef<std::string> constants,
                         SourceReader &reader) {
  ModelEdits edits;
  edits.outputs = outputs;
  edits.options = reader.shapes;
  if (!constants.empty())
    edits.chooseConstants =
        [flags = constants.vec(), &reader](
            ArrayRef<DeclaredInput> inputs) -> Expected<StringMap<Tensor>> {
      Expected<StringMap<Tensor>> values = readConstants(flags, inputs, reader);
      if (!values)
        return addContext("--constant", values.takeError());
      return values;
    };
  return edits;
}
