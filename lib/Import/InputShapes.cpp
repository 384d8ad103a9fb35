//===- InputShapes.cpp - From declared shapes and options to static ones --===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/InputShapes.h"

#include "Import/Build/Builder.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

using namespace qdq;
using namespace qdq::importer;
using llvm::Error;
using llvm::Expected;

Error ImportOptions::addDimension(StringRef assignment) {
  auto [name, text] = assignment.rsplit('=');
  int64_t size = 0;
  if (name.empty() || text.getAsInteger(10, size) || size < 0)
    return makeError("expected a dimension such as batch=8, but got '{0}'",
                     assignment);
  // A name may contain commas, as `max(a,b)` does, but `a=1,b=2` is a mistake.
  if (name.contains('=') && name.contains(','))
    return makeError("expected one dimension at a time, but got '{0}'",
                     assignment);
  if (dimensions.try_emplace(name, size).first->second != size)
    return makeError("dimension '{0}' is given two sizes", name);
  return Error::success();
}

static std::optional<Shape> getGivenShape(const OnnxInput &input,
                                          const ImportOptions &options) {
  if (const Tensor *data = options.inputData.lookup(input.name))
    return Shape(data->getShape());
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
  if (Error error = check(options.inputShapes.keys(), names, "input"))
    return error;
  return check(options.inputData.keys(), names, "input");
}

Expected<std::vector<TensorSpec>>
importer::resolveInputs(ArrayRef<OnnxInput> inputs,
                        const ImportOptions &options) {
  if (Error error = checkOptionNames(inputs, options))
    return error;
  llvm::StringMap<int64_t> sizes = options.dimensions;
  for (const OnnxInput &input : inputs) {
    std::optional<Shape> given = getGivenShape(input, options);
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

  std::vector<TensorSpec> specs;
  llvm::SetVector<StringRef> unbound;
  for (const OnnxInput &input : inputs) {
    TensorSpec &spec = specs.emplace_back(TensorSpec{input.elementType});
    if (!input.shape)
      spec.shape = *getGivenShape(input, options);
    else
      for (const OnnxDimension &dimension : *input.shape) {
        if (!dimension.size && !sizes.contains(dimension.symbol))
          unbound.insert(dimension.symbol);
        spec.shape.push_back(
            dimension.size.value_or(sizes.lookup(dimension.symbol)));
      }
    if (Error error = spec.verify())
      return addContext("input '" + input.name + "'", std::move(error));
  }
  if (!unbound.empty())
    return makeError("symbolic dimensions need a size: --dim={0}=N",
                     llvm::join(unbound, "=N --dim="));
  return specs;
}
