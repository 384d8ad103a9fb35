//===- Tensor.cpp - Tensors in host memory --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Support/Tensor.h"

#include "Support/Error.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/raw_ostream.h"

#include <charconv>
#include <cmath>
#include <cstring>

using namespace qdq;
using namespace llvm;

static_assert(endianness::native == endianness::little,
              "tensors are read in place as little-endian");

int64_t TensorSpec::getNumElements() const { return product_of(shape); }

uint64_t TensorSpec::getByteSize() const {
  return divideCeil(uint64_t(getNumElements()) * getBitWidth(elementType), 8u);
}

Error TensorSpec::verify() const {
  if (shape.size() > kMaxRank)
    return makeError("expected a rank of at most {0}, but got {1}", kMaxRank,
                     shape.size());
  // Zeros are left out, so that an empty tensor's strides cannot overflow.
  uint64_t bits = getBitWidth(elementType);
  for (int64_t size : shape) {
    if (size < 0)
      return makeError("expected no negative dimension, but got {0}", size);
    bits = SaturatingMultiply<uint64_t>(bits, std::max<int64_t>(size, 1));
  }
  if (bits / 8 > kMaxTensorBytes)
    return makeError(
        "expected at most {0} GiB, but a tensor of {1} is too large",
        kMaxTensorBytes >> 30, str());
  return Error::success();
}

std::string TensorSpec::str() const {
  std::string text;
  for (int64_t size : shape)
    text += std::to_string(size) + "x";
  return text + getName(elementType).str();
}

raw_ostream &qdq::operator<<(raw_ostream &os, const TensorSpec &spec) {
  return os << spec.str();
}

Tensor::Tensor(TensorSpec spec)
    : spec(std::move(spec)), bytes(this->spec.getByteSize()) {}

Tensor::Tensor(TensorSpec spec, std::vector<uint8_t> bytes)
    : spec(std::move(spec)), bytes(std::move(bytes)) {
  assert(this->bytes.size() == this->spec.getByteSize() && "wrong byte size");
  // Files and devices may leave anything in the spare bits.
  if (unsigned used = getNumElements() * getBitWidth(getElementType()) % 8)
    this->bytes.back() &= maskTrailingOnes<uint8_t>(used);
}

Tensor Tensor::fromDoubles(TensorSpec spec, ArrayRef<double> values) {
  Tensor tensor(std::move(spec));
  assert(int64_t(values.size()) == tensor.getNumElements() && "wrong count");
  for (auto [index, value] : enumerate(values))
    tensor.setDouble(index, value);
  return tensor;
}

// Every narrow weight passes through these two, which a constant width lets the
// compiler vectorize.
template <unsigned Width, unsigned PerByte = 8 / Width>
static void packBytes(ArrayRef<uint8_t> elements, uint8_t *__restrict bytes) {
  auto packByte = [&](size_t byte, unsigned count) {
    for (unsigned slot = 0; slot < count; ++slot)
      bytes[byte] |= (elements.data()[byte * PerByte + slot] % (1U << Width))
                     << slot * Width;
  };
  size_t whole = elements.size() / PerByte;
  for (size_t byte = 0; byte < whole; ++byte)
    packByte(byte, PerByte);
  packByte(whole, elements.size() % PerByte);
}

template <unsigned Width, unsigned PerByte = 8 / Width>
static std::vector<uint8_t> unpackBytes(ArrayRef<uint8_t> bytes, size_t count) {
  std::vector<uint8_t> elements(bytes.size() * PerByte);
  uint8_t *next = elements.data();
  for (uint8_t byte : bytes)
    for (unsigned slot = 0; slot < PerByte; ++slot)
      *next++ = (byte >> slot * Width) % (1U << Width);
  elements.resize(count);
  return elements;
}

Tensor Tensor::pack(TensorSpec spec, ArrayRef<uint8_t> unpacked) {
  if (!isPacked(spec.elementType) && spec.elementType != ElementType::Bool)
    return Tensor(std::move(spec), unpacked.vec());
  Tensor tensor(std::move(spec));
  assert(int64_t(unpacked.size()) == tensor.getNumElements() && "wrong count");
  if (tensor.getElementType() == ElementType::Bool)
    packBytes<1, 1>(unpacked, tensor.bytes.data());
  else if (getBitWidth(tensor.getElementType()) == 2)
    packBytes<2>(unpacked, tensor.bytes.data());
  else
    packBytes<4>(unpacked, tensor.bytes.data());
  return tensor;
}

std::vector<uint8_t> Tensor::unpack() const {
  if (!isPacked(spec.elementType))
    return bytes;
  return getBitWidth(spec.elementType) == 2
             ? unpackBytes<2>(bytes, getNumElements())
             : unpackBytes<4>(bytes, getNumElements());
}

uint64_t Tensor::getBits(int64_t index) const {
  unsigned width = getBitWidth(spec.elementType);
  uint64_t bit = uint64_t(index) * width;
  assert(bit / 8 < bytes.size() && "index out of range");
  if (width <= 8)
    return (bytes[bit / 8] >> bit % 8) & maskTrailingOnes<uint8_t>(width);
  uint64_t bits = 0;
  std::memcpy(&bits, &bytes[bit / 8], width / 8);
  return bits;
}

void Tensor::setBits(int64_t index, uint64_t bits) {
  unsigned width = getBitWidth(spec.elementType);
  uint64_t bit = uint64_t(index) * width;
  assert(bit / 8 < bytes.size() && "index out of range");
  if (spec.elementType == ElementType::Bool)
    bits &= 1;
  uint8_t &byte = bytes[bit / 8];
  if (width > 8) {
    std::memcpy(&byte, &bits, width / 8);
    return;
  }
  unsigned mask = maskTrailingOnes<unsigned>(width) << bit % 8;
  byte = (byte & ~mask) | ((bits << bit % 8) & mask);
}

int64_t Tensor::getInteger(int64_t index) const {
  assert(!isFloat(spec.elementType) && "not an integer tensor");
  uint64_t bits = getBits(index);
  if (isSignedInteger(spec.elementType))
    return SignExtend64(bits, getBitWidth(spec.elementType));
  return int64_t(bits);
}

double Tensor::getDouble(int64_t index) const {
  return decodeElement(spec.elementType, getBits(index));
}

void Tensor::setDouble(int64_t index, double value) {
  setBits(index, encodeElement(spec.elementType, value));
}

std::string Tensor::formatElement(int64_t index) const {
  if (spec.elementType == ElementType::Bool)
    return getBits(index) ? "true" : "false";
  if (isSignedInteger(spec.elementType))
    return std::to_string(getInteger(index));
  if (!isFloat(spec.elementType))
    return std::to_string(getBits(index));

  double value = getDouble(index);
  if (std::isnan(value))
    return "nan";
  // Narrow floats print as f32 does: 448 reads better than the shorter 450.
  char text[32];
  char *end = spec.elementType == ElementType::F64
                  ? std::to_chars(text, std::end(text), value).ptr
                  : std::to_chars(text, std::end(text), float(value)).ptr;
  return std::string(text, end);
}

/// Prints the slice of `tensor` that has the given `shape` and starts at the
/// element `next`, which it advances.
static void printSlice(raw_ostream &os, const Tensor &tensor,
                       ArrayRef<int64_t> shape, int64_t &next, int64_t limit) {
  if (shape.empty()) {
    os << tensor.formatElement(next++);
    return;
  }
  os << '[';
  for (int64_t position = 0; position < shape.front(); ++position) {
    os << (position ? ", " : "");
    if (next >= limit) {
      os << "...";
      break;
    }
    printSlice(os, tensor, shape.drop_front(), next, limit);
  }
  os << ']';
}

void Tensor::print(raw_ostream &os, int64_t maxElements) const {
  os << spec << " = ";
  int64_t next = 0;
  if (bytes.empty())
    os << "[]";
  else
    printSlice(os, *this, spec.shape, next, maxElements);
}
