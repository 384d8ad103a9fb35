//===- TensorProto.cpp - Decodes and encodes ONNX's tensors ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/TensorProto.h"

#include "Support/Error.h"
#include "Support/ModelPaths.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace llvm;
using namespace qdq;
using namespace qdq::importer;

/// The numbers of `TensorProto.DataType`, which the installed header may not
/// have names for.
static constexpr std::pair<int, ElementType> typeCodes[] = {
    {1, ElementType::F32},         {2, ElementType::U8},
    {3, ElementType::I8},          {4, ElementType::U16},
    {5, ElementType::I16},         {6, ElementType::I32},
    {7, ElementType::I64},         {9, ElementType::Bool},
    {10, ElementType::F16},        {11, ElementType::F64},
    {12, ElementType::U32},        {13, ElementType::U64},
    {16, ElementType::BF16},       {17, ElementType::F8E4M3FN},
    {18, ElementType::F8E4M3FNUZ}, {19, ElementType::F8E5M2},
    {20, ElementType::F8E5M2FNUZ}, {21, ElementType::U4},
    {22, ElementType::I4},         {23, ElementType::F4E2M1FN},
    {24, ElementType::F8E8M0FNU},  {25, ElementType::U2},
    {26, ElementType::I2},
};

Expected<ElementType> importer::decodeElementType(int64_t code) {
  for (auto [known, type] : typeCodes)
    if (known == code)
      return type;
  if (code == int(code) && onnx::TensorProto::DataType_IsValid(code))
    return makeError("element type {0} is not supported",
                     onnx::TensorProto::DataType_Name(int(code)));
  return makeError("element type {0} is not supported", code);
}

static Error checkByteCount(const TensorSpec &spec, uint64_t count) {
  if (count == spec.getByteSize())
    return Error::success();
  return makeError("expected {0} bytes of data for {1}, but got {2}",
                   spec.getByteSize(), spec.str(), count);
}

static TensorData own(TensorSpec spec, std::vector<uint8_t> bytes) {
  auto owner = std::make_shared<std::vector<uint8_t>>(std::move(bytes));
  return {std::move(spec), *owner, owner};
}

//===----------------------------------------------------------------------===//
// External data
//===----------------------------------------------------------------------===//

namespace {
/// Where a tensor is in a file of external data.
struct ExternalRange {
  StringRef location;
  uint64_t offset, length;

  Error checkWithin(uint64_t fileSize) const {
    if (offset <= fileSize && length <= fileSize - offset)
      return Error::success();
    return makeError("expected {0} bytes at offset {1} of external data '{2}', "
                     "but the file has {3} bytes",
                     length, offset, location, fileSize);
  }
};
} // namespace

static Expected<ExternalRange> decodeRange(const onnx::TensorProto &proto,
                                           const TensorSpec &spec) {
  ExternalRange range{"", 0, spec.getByteSize()};
  for (const onnx::StringStringEntryProto &entry : proto.external_data()) {
    StringRef key = entry.key(), value = entry.value();
    if (key == "location")
      range.location = value;
    else if ((key == "offset" && value.getAsInteger(10, range.offset)) ||
             (key == "length" && value.getAsInteger(10, range.length)))
      return makeError("expected a number of bytes as {0}, but got '{1}'", key,
                       value);
  }
  if (Error error = checkByteCount(spec, range.length))
    return error;
  return range;
}

static Expected<TensorData> mapRange(const ExternalRange &range,
                                     const TensorSpec &spec,
                                     StringRef modelPath) {
  Expected<SmallString<128>> path =
      locateExternalData(range.location, modelPath);
  if (!path)
    return path.takeError();
  uint64_t fileSize = 0;
  if (std::error_code error = sys::fs::file_size(*path, fileSize))
    return createFileError(range.location, error);
  if (Error error = range.checkWithin(fileSize))
    return error;
  auto mapped = MemoryBuffer::getFileSlice(*path, range.length, range.offset);
  if (!mapped)
    return createFileError(range.location, mapped.getError());
  ArrayRef<uint8_t> bytes = arrayRefFromStringRef((*mapped)->getBuffer());
  return TensorData{spec, bytes, std::move(*mapped)};
}

static Expected<TensorData> borrowRange(const ExternalRange &range,
                                        const TensorSpec &spec,
                                        const OnnxExternalData &externalData) {
  auto file = externalData.find(range.location);
  if (file == externalData.end())
    return makeError("external data needs a model that is read from a file");
  if (Error error = range.checkWithin(file->second.size()))
    return error;
  return TensorData{spec, file->second.slice(range.offset, range.length)};
}

static Expected<TensorData>
findExternalData(const onnx::TensorProto &proto, const TensorSpec &spec,
                 StringRef modelPath, const OnnxExternalData &externalData) {
  Expected<ExternalRange> range = decodeRange(proto, spec);
  if (!range)
    return range.takeError();
  Expected<TensorData> data = modelPath.empty()
                                  ? borrowRange(*range, spec, externalData)
                                  : mapRange(*range, spec, modelPath);
  Align alignment(divideCeil(getBitWidth(spec.elementType), 8));
  if (data && !isAddrAligned(alignment, data->bytes.data()))
    return own(spec, data->bytes.vec());
  return data;
}

//===----------------------------------------------------------------------===//
// Data in the message
//===----------------------------------------------------------------------===//

/// Each entry of a typed field holds an element, or a byte of packed ones, in
/// its low bytes.
template <typename T>
static Expected<TensorData>
decodeField(const google::protobuf::RepeatedField<T> &field,
            const TensorSpec &spec) {
  size_t width = divideCeil(getBitWidth(spec.elementType), 8);
  if (Error error = checkByteCount(spec, field.size() * width))
    return error;
  if (width == sizeof(T))
    return TensorData{
        spec,
        {reinterpret_cast<const uint8_t *>(field.data()), spec.getByteSize()}};
  std::vector<uint8_t> bytes(spec.getByteSize());
  for (int i = 0; i < field.size(); ++i)
    std::memcpy(&bytes[i * width], &field[i], width);
  return own(spec, std::move(bytes));
}

static Expected<TensorData> findInlineData(const onnx::TensorProto &proto,
                                           const TensorSpec &spec) {
  if (!proto.raw_data().empty()) {
    if (Error error = checkByteCount(spec, proto.raw_data().size()))
      return error;
    return TensorData{spec, arrayRefFromStringRef(proto.raw_data())};
  }
  switch (spec.elementType) {
  case ElementType::F32:
    return decodeField(proto.float_data(), spec);
  case ElementType::F64:
    return decodeField(proto.double_data(), spec);
  case ElementType::I64:
    return decodeField(proto.int64_data(), spec);
  case ElementType::U32:
  case ElementType::U64:
    return decodeField(proto.uint64_data(), spec);
  default:
    return decodeField(proto.int32_data(), spec);
  }
}

Expected<TensorData>
importer::decodeTensor(const onnx::TensorProto &proto, StringRef modelPath,
                       const OnnxExternalData &externalData) {
  Expected<ElementType> type = decodeElementType(proto.data_type());
  if (!type)
    return type.takeError();
  TensorSpec spec{*type, to_vector(proto.dims())};
  if (Error error = spec.verify())
    return error;
  Expected<TensorData> data =
      proto.data_location() == onnx::TensorProto::EXTERNAL
          ? findExternalData(proto, spec, modelPath, externalData)
          : findInlineData(proto, spec);
  if (!data || *type != ElementType::Bool)
    return data;
  std::vector<uint8_t> truths = data->bytes;
  for (uint8_t &truth : truths)
    truth = truth != 0;
  return own(spec, std::move(truths));
}

onnx::TensorProto importer::encodeTensor(const Tensor &tensor, StringRef name) {
  onnx::TensorProto proto;
  proto.set_name(name.str());
  proto.mutable_dims()->Add(tensor.getShape().begin(), tensor.getShape().end());
  for (auto [code, type] : typeCodes)
    if (type == tensor.getElementType())
      proto.set_data_type(code);
  proto.set_raw_data(tensor.getBytes().data(), tensor.getBytes().size());
  return proto;
}

//===----------------------------------------------------------------------===//
// Tensor files
//===----------------------------------------------------------------------===//

Expected<Tensor> qdq::readOnnxTensor(MemoryBufferRef buffer) {
  onnx::TensorProto proto;
  if (buffer.getBufferSize() > INT_MAX ||
      !proto.ParseFromArray(buffer.getBufferStart(), buffer.getBufferSize()) ||
      !proto.has_data_type())
    return makeError("cannot parse the file as an ONNX tensor");
  Expected<TensorData> data = decodeTensor(proto, /*modelPath=*/"");
  if (!data)
    return data.takeError();
  std::vector<uint8_t> bytes = data->bytes;
  if (unsigned lastBits =
          data->spec.getNumElements() * getBitWidth(data->spec.elementType) % 8)
    bytes.back() &= maskTrailingOnes<uint8_t>(lastBits);
  return Tensor(data->spec, std::move(bytes));
}

Error qdq::writeOnnxTensor(const Tensor &tensor, StringRef name,
                           raw_ostream &os) {
  onnx::TensorProto proto = importer::encodeTensor(tensor, name);
  if (proto.ByteSizeLong() > INT_MAX)
    return makeError("a .pb file holds at most 2 GiB, but {0} is larger",
                     tensor.getSpec().str());
  os << proto.SerializeAsString();
  return Error::success();
}
