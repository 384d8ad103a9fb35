//===- Inputs.cpp - Tensors to run a model on -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "runtime/Tensors/Inputs.h"

#include "Support/Error.h"

#include "llvm/ADT/StringExtras.h"

#include <cmath>
#include <random>

using namespace qdq;
using namespace llvm;

/// Whether an integer of `type` can hold the one with these bits and this sign.
static bool fits(ElementType type, uint64_t bits, bool isNegative) {
  unsigned width = type == ElementType::Bool ? 1 : getBitWidth(type);
  if (isNegative)
    return isSignedInteger(type) && isIntN(width, int64_t(bits));
  return isUIntN(width - isSignedInteger(type), bits);
}

static std::optional<uint64_t> encodeInteger(ElementType type, uint64_t bits,
                                             bool isNegative) {
  if (!isFloat(type))
    return fits(type, bits, isNegative) ? std::optional(bits) : std::nullopt;
  uint64_t magnitude = isNegative ? -bits : bits;
  double value = std::copysign(double(magnitude), isNegative ? -1 : 1);
  uint64_t code = encodeElement(type, value);
  bool fitsDouble = bit_width(magnitude) - countr_zero(magnitude) <= 53;
  if (fitsDouble && decodeElement(type, code) == value)
    return code;
  return std::nullopt;
}

static std::optional<uint64_t> encodeReal(ElementType type, double value) {
  // The greatest 64-bit integers decode to the power of two above them.
  if (!isFloat(type) &&
      value >= std::ldexp(1, getBitWidth(type) - isSignedInteger(type)))
    return std::nullopt;
  uint64_t code = encodeElement(type, value);
  double stored = decodeElement(type, code);
  // Rounding to a quantized float would hide that the data was not quantized.
  bool mayRound = isFloat(type) && getBitWidth(type) >= 16;
  if (stored == value || (std::isnan(stored) && std::isnan(value)) ||
      (mayRound && std::isfinite(stored)))
    return code;
  return std::nullopt;
}

Expected<Tensor> qdq::convertTensor(const Tensor &tensor, ElementType type) {
  Tensor result({type, tensor.getSpec().shape});
  bool hadValues = false, hasValues = false;
  for (int64_t index = 0, end = tensor.getNumElements(); index < end; ++index) {
    double value = tensor.getDouble(index);
    std::optional<uint64_t> code =
        isFloat(tensor.getElementType())
            ? encodeReal(type, value)
            : encodeInteger(type, tensor.getInteger(index), value < 0);
    if (!code)
      return makeError("element {0} is {1}, which {2} cannot hold", index,
                       tensor.formatElement(index), getName(type));
    result.setBits(index, *code);
    hadValues |= value != 0;
    hasValues = hasValues || result.getDouble(index) != 0;
  }
  if (hadValues && !hasValues)
    return makeError("every element is too small for {0}", getName(type));
  return result;
}

static std::optional<uint64_t> parseElement(StringRef word, ElementType type) {
  if (word == "true" || word == "false")
    return encodeInteger(type, word == "true", /*isNegative=*/false);
  if (!isFloat(type)) {
    if (uint64_t bits; to_integer(word, bits, 10))
      return encodeInteger(type, bits, /*isNegative=*/false);
    if (int64_t value; to_integer(word, value, 10))
      return encodeInteger(type, value, value < 0);
  }
  double value;
  if (word.empty() || !to_float(word, value))
    return std::nullopt;
  if (std::optional<uint64_t> code = encodeReal(type, value))
    return code;
  // Narrow floats print with the digits that an f32 needs, and no more.
  return isFloat(type) ? encodeReal(type, float(value)) : std::nullopt;
}

/// Consumes a list nested `shape.size()` deep. Sizes that are negative in
/// `shape` are set from the first list at their depth.
static Error parseList(StringRef &text, MutableArrayRef<int64_t> shape,
                       ElementType type, std::vector<uint64_t> &codes) {
  auto consume = [&](StringRef token) {
    text = text.ltrim();
    return text.consume_front(token);
  };
  if (shape.empty()) {
    StringRef word = text.substr(0, text.find_first_of(",]"));
    text = text.drop_front(word.size());
    std::optional<uint64_t> code = parseElement(word.trim(), type);
    if (!code)
      return makeError("expected a value that {0} can hold, but got '{1}'",
                       getName(type), word.trim());
    codes.push_back(*code);
    return Error::success();
  }

  if (!consume("["))
    return makeError("expected '[' before '{0}'", text.take_front(16));
  int64_t size = 0;
  for (; !consume("]"); ++size) {
    if (size != 0 && !consume(","))
      return makeError("expected ',' or ']' before '{0}'", text.take_front(16));
    if (Error error = parseList(text, shape.drop_front(), type, codes))
      return error;
  }
  if (shape.front() >= 0 && shape.front() != size)
    return makeError("expected a list of {0} items, but got {1}", shape.front(),
                     size);
  shape.front() = size;
  return Error::success();
}

Expected<Tensor> qdq::parseTensor(StringRef text, ElementType type) {
  size_t rank = text.substr(0, text.find_first_not_of("[ \t\r\n")).count('[');
  if (rank > kMaxRank)
    return makeError("nested more than {0} levels deep", kMaxRank);
  TensorSpec spec{type, SmallVector<int64_t>(rank, -1)};
  std::vector<uint64_t> codes;
  if (Error error = parseList(text, spec.shape, type, codes))
    return error;
  if (!text.trim().empty())
    return makeError("expected nothing after the list, but got '{0}'", text);

  Tensor tensor(std::move(spec));
  for (auto [index, code] : enumerate(codes))
    tensor.setBits(index, code);
  return tensor;
}

/// Empty for the types that take every code.
static std::optional<RandomRange> getDefaultRange(ElementType type) {
  unsigned width = getBitWidth(type);
  if (type == ElementType::F8E8M0FNU)
    return RandomRange{0.25, 4};
  if (isFloat(type))
    return width > 8 ? std::optional(RandomRange{-1, 1}) : std::nullopt;
  if (width > 16)
    return RandomRange{0, width == 32 ? 255.0 : 1.0};
  return std::nullopt;
}

Tensor qdq::makeRandomTensor(const TensorSpec &spec, uint64_t seed,
                             std::optional<RandomRange> range) {
  if (!range)
    range = getDefaultRange(spec.elementType);
  // The standard fixes this engine's output, but not that of its distributions.
  std::mt19937_64 engine(seed);
  Tensor tensor(spec);
  for (int64_t index = 0, end = spec.getNumElements(); index < end; ++index) {
    if (!range) {
      do
        tensor.setBits(index, engine());
      while (!std::isfinite(tensor.getDouble(index)));
      continue;
    }
    double unit = std::ldexp(double(engine() >> 11), -53);
    double span = range->high - range->low;
    tensor.setDouble(index, isFloat(spec.elementType)
                                ? range->low + unit * span
                                : std::floor(range->low + unit * (span + 1)));
  }
  return tensor;
}
