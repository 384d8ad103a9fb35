//===- Npy.cpp - NumPy's .npy files ---------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Runtime/Npy.h"

#include "Support/Error.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/EndianStream.h"

#include <cstring>

using namespace qdq;
using namespace llvm;

static constexpr StringLiteral kMagic = "\x93NUMPY";

/// NumPy's type codes, without the byte order.
static constexpr std::pair<StringLiteral, ElementType> kTypeCodes[] = {
    {"b1", ElementType::Bool}, {"i1", ElementType::I8},
    {"u1", ElementType::U8},   {"i2", ElementType::I16},
    {"u2", ElementType::U16},  {"i4", ElementType::I32},
    {"u4", ElementType::U32},  {"i8", ElementType::I64},
    {"u8", ElementType::U64},  {"f2", ElementType::F16},
    {"f4", ElementType::F32},  {"f8", ElementType::F64},
};

/// Empty for a type that NumPy lacks.
static StringRef getTypeCode(ElementType type) {
  for (auto [code, candidate] : kTypeCodes)
    if (candidate == type)
      return code;
  return "";
}

static unsigned getItemSize(ElementType type) {
  return divideCeil(getBitWidth(type), 8u);
}

namespace {
struct Header {
  std::optional<StringRef> descriptor;
  std::optional<bool> fortranOrder;
  std::optional<SmallVector<int64_t>> shape;
};

/// Reads the Python dictionary literal that describes the array.
class HeaderParser {
public:
  explicit HeaderParser(StringRef text) : text(text) {}

  Expected<Header> parse() {
    Header header;
    if (consume("{") &&
        parseListUntil("}", [&] { return parseEntry(header); }) &&
        header.descriptor && header.fortranOrder && header.shape)
      return header;
    if (consume("["))
      return makeError("expected an array of numbers, but it has named fields");
    return makeError("the .npy header is malformed: expected 'descr', "
                     "'fortran_order' and 'shape'");
  }

private:
  bool consume(StringRef token) {
    text = text.ltrim();
    return text.consume_front(token);
  }

  bool parseListUntil(StringRef end, function_ref<bool()> parseItem) {
    while (!consume(end)) {
      if (!parseItem())
        return false;
      if (!consume(","))
        return consume(end);
    }
    return true;
  }

  std::optional<StringRef> parseString() {
    for (StringRef quote : {"'", "\""}) {
      if (!consume(quote))
        continue;
      StringRef string;
      std::tie(string, text) = text.split(quote);
      return string;
    }
    return std::nullopt;
  }

  bool parseDimension(SmallVector<int64_t> &shape) {
    if (text.consumeInteger(10, shape.emplace_back()))
      return false;
    // Python 2 wrote long integers as `3L`.
    consume("L");
    return true;
  }

  bool parseEntry(Header &header) {
    std::optional<StringRef> key = parseString();
    if (!consume(":"))
      return false;
    if (key == "descr")
      return (header.descriptor = parseString()).has_value();
    if (key == "fortran_order") {
      header.fortranOrder = consume("True");
      return *header.fortranOrder || consume("False");
    }
    SmallVector<int64_t> &shape = header.shape.emplace();
    return key == "shape" && consume("(") &&
           parseListUntil(")", [&] { return parseDimension(shape); });
  }

  StringRef text;
};
} // namespace

bool qdq::isNpy(StringRef contents) { return contents.starts_with(kMagic); }

/// Parses the header, and leaves only the data in `contents`.
static Expected<Header> consumeHeader(StringRef &contents) {
  if (!contents.consume_front(kMagic))
    return makeError("not a .npy file");
  if (contents.size() < 2)
    return makeError("the file ends within its .npy header");
  unsigned version = uint8_t(contents.front());
  if (version < 1 || version > 3)
    return makeError("expected .npy version 1, 2 or 3, but got {0}", version);
  contents = contents.drop_front(2);

  size_t lengthSize = version == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, contents.data(), std::min(lengthSize, contents.size()));
  if (contents.size() < lengthSize + length)
    return makeError("the file ends within its .npy header");
  StringRef text = contents.substr(lengthSize, length);
  contents = contents.drop_front(lengthSize + length);
  return HeaderParser(text).parse();
}

static Expected<ElementType> parseType(StringRef descriptor,
                                       std::optional<ElementType> rawType) {
  StringRef code = descriptor.ltrim("<>|=");
  for (auto [candidate, type] : kTypeCodes)
    if (candidate == code)
      return type;
  // ml_dtypes' float8_e5m2 is the one type that is saved as `f1`.
  if (code == "f1")
    return ElementType::F8E5M2;
  if (descriptor == "<V1" && rawType == ElementType::F8E5M2)
    return makeError("expected f8E5M2, which NumPy saves as '<f1', but the "
                     "dtype is '<V1': another 8-bit or smaller type");
  if (rawType && getTypeCode(*rawType).empty() &&
      code == "V" + utostr(getItemSize(*rawType)))
    return *rawType;
  std::string escaped;
  raw_string_ostream(escaped).write_escaped(descriptor.take_front(16));
  return makeError("expected an array of booleans, integers or real floats, "
                   "but its dtype is '{0}'",
                   escaped);
}

/// ml_dtypes gives each element of a packed type a byte, and clears the spare
/// bits. Bytes that use them, other than to extend a sign, are of another type.
static Error checkSpareBits(ArrayRef<uint8_t> bytes, ElementType type) {
  unsigned width = getBitWidth(type);
  auto isWide = [&](uint8_t byte) { return !isUIntN(width, byte); };
  auto isSignExtended = [&](uint8_t byte) {
    return isIntN(width, int8_t(byte));
  };
  const uint8_t *wide = find_if(bytes, isWide);
  if (wide == bytes.end() ||
      (isSignedInteger(type) && all_of(bytes, isSignExtended)))
    return Error::success();
  return makeError("expected {0}, but element {1} is the byte {2:x2}, which "
                   "has more than {3} bits: the file holds another type",
                   getName(type), wide - bytes.begin(), unsigned(*wide), width);
}

/// Reorders items from column-major to row-major.
static std::vector<uint8_t>
toRowMajor(ArrayRef<uint8_t> data, ArrayRef<int64_t> shape, unsigned itemSize) {
  std::vector<uint8_t> result(data.size());
  for (size_t source = 0; source < data.size() / itemSize; ++source) {
    size_t target = 0, rest = source;
    for (int64_t size : shape) {
      target = target * size + rest % size;
      rest /= size;
    }
    std::memcpy(&result[target * itemSize], &data[source * itemSize], itemSize);
  }
  return result;
}

Expected<Tensor> qdq::readNpy(StringRef contents,
                              std::optional<ElementType> rawType) {
  Expected<Header> header = consumeHeader(contents);
  if (!header)
    return header.takeError();
  Expected<ElementType> type = parseType(*header->descriptor, rawType);
  if (!type)
    return type.takeError();
  TensorSpec spec{*type, *header->shape};
  if (Error error = spec.verify())
    return error;
  unsigned itemSize = getItemSize(*type);
  uint64_t size = uint64_t(spec.getNumElements()) * itemSize;
  if (contents.size() != size)
    return makeError("expected {0} bytes of data for {1}, but got {2}", size,
                     spec, contents.size());

  ArrayRef<uint8_t> data = arrayRefFromStringRef(contents);
  std::vector<uint8_t> bytes = *header->fortranOrder
                                   ? toRowMajor(data, spec.shape, itemSize)
                                   : data.vec();
  if (header->descriptor->starts_with(">"))
    for (auto item = bytes.begin(); item != bytes.end(); item += itemSize)
      std::reverse(item, item + itemSize);
  if (*type == ElementType::Bool)
    for (uint8_t &byte : bytes)
      byte = byte != 0;
  if (!isPacked(*type))
    return Tensor(std::move(spec), std::move(bytes));
  if (Error error = checkSpareBits(bytes, *type))
    return error;
  return Tensor::pack(std::move(spec), bytes);
}

static Tensor widenForNumPy(const Tensor &tensor) {
  TensorSpec spec = tensor.getSpec();
  if (isFloat(spec.elementType))
    spec.elementType = ElementType::F32;
  else
    spec.elementType =
        isSignedInteger(spec.elementType) ? ElementType::I8 : ElementType::U8;
  Tensor wide(spec);
  for (int64_t index = 0, end = wide.getNumElements(); index < end; ++index)
    wide.setDouble(index, tensor.getDouble(index));
  return wide;
}

void qdq::writeNpy(const Tensor &tensor, raw_ostream &os) {
  StringRef code = getTypeCode(tensor.getElementType());
  if (code.empty())
    return writeNpy(widenForNumPy(tensor), os);

  std::string header = formatv(
      "{{'descr': '{0}{1}', 'fortran_order': False, 'shape': ({2}{3}), }",
      code.ends_with("1") ? '|' : '<', code, iterator_range(tensor.getShape()),
      tensor.getShape().size() == 1 ? "," : "");
  // The data starts at a multiple of 64, after a newline.
  size_t prefixSize = kMagic.size() + 4;
  header.resize(alignTo(prefixSize + header.size() + 1, 64) - prefixSize, ' ');
  header.back() = '\n';

  os << kMagic << '\1' << '\0';
  support::endian::write<uint16_t>(os, header.size(), endianness::little);
  os << header << toStringRef(tensor.getBytes());
}
