//===- OnnxModel.cpp - From a file to a function --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Control/Draws.h"
#include "Import/Control/LocalFunctions.h"
#include "Import/Graph.h"
#include "Import/InputShapes.h"
#include "Import/Limits.h"
#include "Import/Model/Edits.h"
#include "Import/Model/Refusals.h"
#include "Import/Operators/Fused/ChannelBlockSize.h"
#include "Import/Scope.h"
#include "Support/Files.h"
#include "Support/Text.h"

#include "google/protobuf/wire_format_lite.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::importer;
using llvm::Error;
using llvm::Expected;

/// Calls `visit` on each occurrence of a field that holds a message, up to any
/// damage in `message`.
static void forEachField(StringRef message, int number,
                         function_ref<void(StringRef)> visit) {
  using Wire = google::protobuf::internal::WireFormatLite;
  google::protobuf::io::CodedInputStream stream(message.bytes_begin(),
                                                message.size());
  while (uint32_t tag = stream.ReadTag()) {
    int size = 0;
    if (tag != Wire::MakeTag(number, Wire::WIRETYPE_LENGTH_DELIMITED)) {
      if (!Wire::SkipField(&stream, tag))
        return;
    } else if (stream.ReadVarintSizeAsInt(&size) && stream.Skip(size)) {
      visit(message.substr(stream.CurrentPosition() - size, size));
    } else {
      return;
    }
  }
}

/// Refuses what is plainly not a model, or too large, before it is parsed: a
/// node takes a hundred times the memory that it may take in the file.
static Error screen(StringRef bytes) {
  if (bytes.empty())
    return makeError("the file is empty");
  if (bytes.starts_with("version https://git-lfs"))
    return makeError("the file is a Git LFS pointer, not an ONNX model; fetch "
                     "the model with 'git lfs pull'");
  if (bytes.size() > INT_MAX)
    return makeError("a model file holds at most 2 GiB; save the weights as "
                     "external data");
  int64_t numNodes = 0;
  forEachField(bytes, onnx::ModelProto::kGraphFieldNumber,
               [&](StringRef graph) {
                 forEachField(graph, onnx::GraphProto::kNodeFieldNumber,
                              [&](StringRef) { ++numNodes; });
               });
  if (numNodes > kMaxNodes)
    return makeError("expected at most {0} nodes, but got {1}", kMaxNodes,
                     numNodes);
  return Error::success();
}

static Expected<int64_t> getOpset(const onnx::ModelProto &model) {
  for (const onnx::OperatorSetIdProto &set : model.opset_import()) {
    if (!isStandardDomain(set.domain()))
      continue;
    if (set.version() < 1 || set.version() > kNewestOpset)
      return makeError("expected an opset from 1 to {0}, but got {1}",
                       kNewestOpset, set.version());
    return set.version();
  }
  for (const onnx::NodeProto &node : model.graph().node())
    if (isStandardDomain(node.domain()))
      return makeError("the model does not state its opset");
  return kNewestOpset;
}

/// Whether `name` is only a converter's way to say that a dimension has none.
static bool isPlaceholder(StringRef name) {
  return llvm::is_contained({"", "?", "-1", "none"}, name.trim().lower());
}

Expected<OnnxInput> importer::decodeInput(const onnx::ValueInfoProto &proto) {
  if (!proto.type().has_tensor_type())
    return makeError("only tensors are supported, not sequences, maps or "
                     "optional values");
  const onnx::TypeProto::Tensor &tensor = proto.type().tensor_type();
  OnnxInput input{toUTF8(proto.name())};
  if (Error error =
          decodeElementType(tensor.elem_type()).moveInto(input.elementType))
    return error;
  if (!tensor.has_shape())
    return input;

  input.shape.emplace();
  for (auto [axis, dim] : llvm::enumerate(tensor.shape().dim())) {
    OnnxDimension &dimension = input.shape->emplace_back();
    if (dim.has_dim_value() && dim.dim_value() >= 0)
      dimension.size = dim.dim_value();
    else if (isPlaceholder(dim.dim_param()))
      dimension.symbol = nameDimension(input.name, axis);
    else
      dimension.symbol = toUTF8(dim.dim_param());
  }
  return input;
}

Expected<std::shared_ptr<OnnxModel::File>>
importer::parseModel(StringRef bytes) {
  if (Error error = screen(bytes))
    return error;
  auto file = std::make_shared<OnnxModel::File>();
  if (!file->proto.ParseFromArray(bytes.data(), bytes.size()))
    return makeError("cannot parse the file: it is truncated, damaged or not "
                     "an ONNX model");
  if (file->proto.graph().output_size() == 0)
    return makeError(file->proto.has_graph() ? "the graph has no outputs"
                                             : "the file holds no graph");
  if (Error error = getOpset(file->proto).moveInto(file->opset))
    return error;
  noteChannelBlockSize(*file->proto.mutable_graph());
  return file;
}

static Expected<std::shared_ptr<OnnxModel::File>>
parseFile(StringRef bytes, const ModelEdits &edits, StringRef path,
          OnnxExternalData externalData) {
  std::shared_ptr<OnnxModel::File> file;
  if (Error error = parseModel(bytes).moveInto(file))
    return error;
  file->path = path;
  file->externalData = std::move(externalData);
  if (Error error = inlineLocalFunctions(file->proto))
    return error;
  onnx::GraphProto &graph = *file->proto.mutable_graph();
  numberNamesakes(graph);
  if (Error error = applyEdits(edits, graph))
    return error;
  // Before all else, so that nobody prepares inputs for a model that cannot
  // run.
  if (Error error = checkOperators(graph))
    return addOtherRefusals(std::move(error), *file, edits.options);
  for (const onnx::ValueInfoProto *input : getTrueInputs(graph))
    if (Error error = decodeInput(*input).moveInto(file->inputs.emplace_back()))
      return addOtherRefusals(
          addContext("input '" + input->name() + "'", std::move(error)), *file,
          edits.options);
  return file;
}

Expected<OnnxModel> OnnxModel::parse(llvm::MemoryBufferRef buffer,
                                     OnnxExternalData externalData,
                                     const ModelEdits &edits) {
  auto file = parseFile(buffer.getBuffer(), edits, /*path=*/"",
                        std::move(externalData));
  if (!file)
    return file.takeError();
  return OnnxModel(std::move(*file));
}

Expected<OnnxModel> OnnxModel::open(StringRef path, const ModelEdits &edits) {
  auto buffer = readFile(path);
  if (!buffer)
    return buffer.takeError();
  SmallString<128> absolute = path;
  if (std::error_code error = llvm::sys::fs::make_absolute(absolute))
    return makeError("{0}: {1}", path, error.message());
  auto file = parseFile((*buffer)->getBuffer(), edits, absolute, {});
  if (!file)
    return addContext(path, file.takeError());
  return OnnxModel(std::move(*file));
}

ArrayRef<OnnxInput> OnnxModel::getInputs() const { return file->inputs; }

std::vector<OnnxNode> OnnxModel::getNodes() const {
  std::vector<OnnxNode> nodes;
  importer::listNodes(file->proto.graph(), nodes);
  return nodes;
}
