//===- InputShapes.cpp - From declared shapes and options to static ones --===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/InputShapes.h"

#include "Import/Build/Sizes.h"
#include "Support/Error.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

using namespace qdq;
using namespace qdq::importer;
using llvm::Error;
using llvm::Expected;

Error ImportOptions::addDimension(StringRef assignment) {
  auto [name, text] = assignment.rsplit('=');
  bool isRange = text.contains(':');
  auto [lowText, highText] = isRange ? text.split(':') : std::pair(text, text);
  int64_t low = 0, high = 0;
  if (name.empty() || lowText.getAsInteger(10, low) ||
      highText.getAsInteger(10, high) || low < 0 || high < low)
    return makeError("expected a dimension such as batch=8 or sequence=1:4096, "
                     "but got '{0}'",
                     assignment);
  // A name may contain commas, as `max(a,b)` does, but `a=1,b=2` is a mistake.
  if (name.contains('=') && name.contains(','))
    return makeError("expected one dimension at a time, but got '{0}'",
                     assignment);
  std::pair range(low, high);
  if (low < high && bounds.try_emplace(name, range).first->second != range)
    return makeError("dimension '{0}' is given two ranges", name);
  if (low == high && dimensions.try_emplace(name, low).first->second != low)
    return makeError("dimension '{0}' is given two sizes", name);
  return Error::success();
}

std::string importer::nameDimension(StringRef input, int64_t axis) {
  return (input + ":" + llvm::Twine(axis)).str();
}

std::string importer::describeBound(StringRef input, StringRef dimension,
                                    int64_t bound, bool isUpper) {
  return llvm::formatv(
      "expected dimension '{0}' of input '{1}' to be at {2} {3}", dimension,
      input, isUpper ? "most" : "least", bound);
}

static std::optional<Numbers> getGivenShape(const OnnxInput &input,
                                            const ImportOptions &options) {
  if (const Tensor *data = options.inputData.lookup(input.name))
    return Numbers(data->getShape());
  auto given = options.inputShapes.find(input.name);
  if (given != options.inputShapes.end())
    return given->second;
  return std::nullopt;
}

/// Checks `shape` against the declared one, and learns its symbols' sizes.
static Error matchShape(ArrayRef<OnnxDimension> declared,
                        ArrayRef<int64_t> shape,
                        llvm::StringMap<int64_t> &sizes) {
  bool matches = declared.size() == shape.size();
  SmallVector<std::string> expected;
  for (auto [axis, dimension] : llvm::enumerate(declared)) {
    std::optional<int64_t> size = dimension.size;
    if (sizes.contains(dimension.symbol))
      size = sizes.at(dimension.symbol);
    expected.push_back(dimension.symbol);
    if (size)
      expected.back() += (dimension.size ? "" : "=") + std::to_string(*size);
    matches = matches && (!size || *size == shape[axis]);
    if (matches && !size)
      sizes[dimension.symbol] = shape[axis];
  }
  if (matches)
    return Error::success();
  return makeError("expected shape [{0}], but got {1}",
                   llvm::join(expected, ", "), formatList(shape));
}

/// Every option must name something in the model.
static Error checkOptionNames(ArrayRef<OnnxInput> inputs,
                              const ImportOptions &options) {
  llvm::SetVector<StringRef> names, symbols;
  for (const OnnxInput &input : inputs) {
    names.insert(input.name);
    if (input.shape)
      for (const OnnxDimension &dimension : *input.shape)
        if (!dimension.size)
          symbols.insert(dimension.symbol);
  }
  auto check = [](auto given, const llvm::SetVector<StringRef> &known,
                  StringRef what) -> Error {
    for (StringRef name : given)
      if (!known.contains(name))
        return makeError("the model has no {0} '{1}'; it has {2}", what, name,
                         known.empty() ? "none" : llvm::join(known, ", "));
    return Error::success();
  };
  if (Error error =
          check(options.dimensions.keys(), symbols, "symbolic dimension"))
    return error;
  if (Error error = check(options.bounds.keys(), symbols, "symbolic dimension"))
    return error;
  if (Error error = check(options.inputShapes.keys(), names, "input"))
    return error;
  return check(options.inputData.keys(), names, "input");
}

/// Gives the dimensions of `input` their `sizes`, which must be within bounds.
static Error applySizes(OnnxInput &input, const llvm::StringMap<int64_t> &sizes,
                        const ImportOptions &options) {
  TensorSpec least{input.elementType};
  for (OnnxDimension &dimension : *input.shape) {
    auto [low, high] = options.bounds.lookup(dimension.symbol);
    if (!dimension.size && sizes.contains(dimension.symbol)) {
      int64_t size = sizes.at(dimension.symbol);
      if (options.bounds.contains(dimension.symbol) &&
          (size < low || size > high))
        return makeError("{0}, but got {1}",
                         describeBound(input.name, dimension.symbol,
                                       size < low ? low : high, size > high),
                         size);
      dimension.size = size;
    }
    least.shape.push_back(dimension.size.value_or(low));
  }
  return addContext("input '" + input.name + "'", least.verify());
}

Expected<std::vector<OnnxInput>>
importer::resolveInputs(ArrayRef<OnnxInput> inputs,
                        const ImportOptions &options) {
  if (Error error = checkOptionNames(inputs, options))
    return error;
  llvm::StringMap<int64_t> sizes = options.dimensions;
  for (const OnnxInput &input : inputs) {
    std::optional<Numbers> given = getGivenShape(input, options);
    if (!given && !input.shape)
      return makeError("input '{0}': the model does not state its shape",
                       input.name);
    if (given && input.shape)
      if (Error error = matchShape(*input.shape, *given, sizes))
        return addContext("input '" + input.name + "'", std::move(error));
    const Tensor *data = options.inputData.lookup(input.name);
    if (data && data->getElementType() != input.elementType)
      return makeError("input '{0}': expected elements of {1}, but got {2}",
                       input.name, getName(input.elementType),
                       getName(data->getElementType()));
  }

  std::vector<OnnxInput> resolved = inputs;
  for (OnnxInput &input : resolved) {
    if (!input.shape) {
      Numbers given = *getGivenShape(input, options);
      input.shape.emplace();
      for (int64_t size : given)
        input.shape->push_back({size, ""});
    }
    if (Error error = applySizes(input, sizes, options))
      return error;
  }
  return resolved;
}
