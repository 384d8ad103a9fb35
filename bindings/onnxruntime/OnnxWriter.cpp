//===- OnnxWriter.cpp - Writes some nodes as a model of their own ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/onnxruntime/OnnxWriter.h"

#include "bindings/onnxruntime/Message.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

using llvm::ArrayRef;
using llvm::StringRef;

namespace qdq::provider {

// The numbers that onnx.proto gives to the fields of each message.
namespace {
// clang-format off
struct ModelProto { enum { IrVersion = 1, Graph = 7, OpsetImport = 8 }; };
struct OperatorSetIdProto { enum { Domain = 1, Version = 2 }; };
struct GraphProto {
  enum { Node = 1, Initializer = 5, Input = 11, Output = 12, ValueInfo = 13 };
};
struct NodeProto {
  enum { Input = 1, Output, Name, OpType, Attribute, Domain = 7 };
};
struct AttributeProto {
  enum { Name = 1, Float, Int, String, Tensor, Floats = 7, Ints, Strings, Type = 20 };
  /// Its type is numbered one below the field that holds its value.
  static int getType(unsigned field) { return field - 1; }
};
struct TensorProto {
  enum { Dims = 1, DataType, Name = 8, RawData, ExternalData = 13, DataLocation };
  enum { External = 1 };
};
struct EntryProto { enum { Key = 1, Value }; };
struct ValueInfoProto { enum { Name = 1, Type }; };
struct TypeProto { enum { TensorType = 1 }; };
struct TensorTypeProto { enum { ElemType = 1, Shape }; };
struct ShapeProto { enum { Dim = 1 }; };
struct DimensionProto { enum { Value = 1, Param }; };
// clang-format on
} // namespace

//===----------------------------------------------------------------------===//
// Nodes
//===----------------------------------------------------------------------===//

static Message writeTensorType(int64_t type, ArrayRef<int64_t> shape) {
  Message tensor;
  for (int64_t size : shape)
    tensor.addInteger(TensorProto::Dims, size);
  return tensor.addInteger(TensorProto::DataType, type);
}

static void addTo(Message &attribute, unsigned field, int64_t value) {
  attribute.addInteger(field, value);
}
static void addTo(Message &attribute, unsigned field, float value) {
  attribute.addFloat(field, value);
}
template <typename T>
static void addTo(Message &attribute, unsigned field, const T &value) {
  attribute.add(field, value);
}

template <typename T>
static Message makeAttribute(StringRef name, unsigned field,
                             const std::vector<T> &values) {
  Message attribute;
  attribute.add(AttributeProto::Name, name);
  for (const T &value : values)
    addTo(attribute, field, value);
  return attribute.addInteger(AttributeProto::Type,
                              AttributeProto::getType(field));
}

template <typename T>
static Message writeScalar(Ort::ConstOpAttr source, unsigned field) {
  std::vector<T> values(1);
  check(source.GetValue(values[0]));
  return makeAttribute(source.GetName(), field, values);
}

template <typename T>
static Message writeList(Ort::ConstOpAttr source, unsigned field) {
  std::vector<T> values;
  check(source.GetValueArray(values));
  return makeAttribute(source.GetName(), field, values);
}

static Message writeTensor(Ort::ConstOpAttr source) {
  Ort::Value value;
  check(source.GetTensorAttributeAsOrtValue(value));
  Ort::TensorTypeAndShapeInfo info = value.GetTensorTypeAndShapeInfo();
  Message tensor = writeTensorType(info.GetElementType(), info.GetShape());
  tensor.add(TensorProto::RawData,
             llvm::toStringRef(getBytes(value.GetConst())));
  return makeAttribute<Message>(source.GetName(), AttributeProto::Tensor,
                                {tensor});
}

static Message writeAttribute(Ort::ConstOpAttr source) {
  switch (source.GetType()) {
  case ORT_OP_ATTR_FLOAT:
    return writeScalar<float>(source, AttributeProto::Float);
  case ORT_OP_ATTR_INT:
    return writeScalar<int64_t>(source, AttributeProto::Int);
  case ORT_OP_ATTR_STRING:
    return writeScalar<std::string>(source, AttributeProto::String);
  case ORT_OP_ATTR_FLOATS:
    return writeList<float>(source, AttributeProto::Floats);
  case ORT_OP_ATTR_INTS:
    return writeList<int64_t>(source, AttributeProto::Ints);
  case ORT_OP_ATTR_STRINGS:
    return writeList<std::string>(source, AttributeProto::Strings);
  case ORT_OP_ATTR_TENSOR:
    return writeTensor(source);
  case ORT_OP_ATTR_GRAPH:
    fail(ORT_NOT_IMPLEMENTED, "the provider takes no branch or loop, but may "
                              "take the nodes within one");
  default:
    fail(ORT_NOT_IMPLEMENTED, "the type of attribute '{0}' is not supported",
         source.GetName());
  }
}

std::string checkAttributes(const Node &node) {
  Ort::Status status(guard(
      [&] { llvm::for_each(node.source.GetAttributes(), writeAttribute); }));
  return status.IsOK() ? "" : status.GetErrorMessage();
}

/// The importer knows no operator in this domain, so it refuses such a node.
constexpr const char *kLeftDomain = "left to ONNX Runtime";

static Message writeNode(const Node &node) {
  Message message;
  for (const Value *input : node.inputs)
    message.add(NodeProto::Input, input ? input->name : "");
  for (const Value *output : node.outputs)
    message.add(NodeProto::Output, output ? output->name : "");
  message.add(NodeProto::Name, node.name).add(NodeProto::OpType, node.type);
  if (node.isLeft())
    return message.add(NodeProto::Domain, kLeftDomain);

  // The cache goes by the model's bytes, so they must not follow a hash table.
  std::map<std::string, Ort::ConstOpAttr> attributes;
  for (Ort::ConstOpAttr attribute : node.source.GetAttributes())
    attributes.emplace(attribute.GetName(), attribute);
  for (const auto &[name, attribute] : attributes)
    message.add(NodeProto::Attribute, writeAttribute(attribute));
  return message.add(NodeProto::Domain, node.domain);
}

//===----------------------------------------------------------------------===//
// Values
//===----------------------------------------------------------------------===//

static Message writeValueInfo(const Value &value) {
  Message tensor, shape, info;
  tensor.addInteger(TensorTypeProto::ElemType, value.type);
  for (const Size &size : value.shape.value_or(Sizes()))
    shape.add(ShapeProto::Dim,
              size.number
                  ? Message().addInteger(DimensionProto::Value, *size.number)
                  : Message().add(DimensionProto::Param, size.name));
  if (value.shape)
    tensor.add(TensorTypeProto::Shape, shape);
  info.add(ValueInfoProto::Name, value.name);
  if (value.type != ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED)
    info.add(ValueInfoProto::Type,
             Message().add(TypeProto::TensorType, tensor));
  return info;
}

static std::vector<int64_t> getNumbers(const Sizes &shape) {
  std::vector<int64_t> numbers;
  for (const Size &size : shape)
    numbers.push_back(*size.number);
  return numbers;
}

static Message writeInitializer(const Value &value, StringRef location) {
  return writeTensorType(value.type, getNumbers(*value.shape))
      .add(TensorProto::Name, value.name)
      .add(TensorProto::ExternalData, Message()
                                          .add(EntryProto::Key, "location")
                                          .add(EntryProto::Value, location))
      .addInteger(TensorProto::DataLocation, TensorProto::External);
}

//===----------------------------------------------------------------------===//
// Shapes that another part computed
//===----------------------------------------------------------------------===//

namespace {
/// Exporters compute `[batch, sequence, 12, 32]` once, and give it to a Reshape
/// in every layer. A later part would get that as data, which the compiler
/// cannot use as a shape. So the part computes it again, from its own inputs.
class ShapeWriter {
public:
  ShapeWriter(Message &graph, ArrayRef<const Value *> inputs) : graph(graph) {
    for (const Value *input : inputs)
      if (input->shape)
        for (auto [axis, size] : llvm::enumerate(*input->shape))
          if (!size.number)
            origins.try_emplace(size.name, input, axis);
  }

  /// Defines `value`, unless one of its elements is not to be had.
  bool tryWrite(const Value &value);

private:
  std::string addNode(StringRef type, ArrayRef<std::string> inputs,
                      std::optional<Message> attribute = {},
                      std::string output = {});
  std::string addIntegers(ArrayRef<int64_t> numbers);
  std::string makeName() { return "qdq.shape." + std::to_string(numNames++); }

  Message &graph;
  /// For each name of a size, an input and an axis that have it.
  std::map<std::string, std::pair<const Value *, int64_t>> origins;
  unsigned numNames = 0;
};
} // namespace

std::string ShapeWriter::addNode(StringRef type, ArrayRef<std::string> inputs,
                                 std::optional<Message> attribute,
                                 std::string output) {
  if (output.empty())
    output = makeName();
  Message node;
  for (const std::string &input : inputs)
    node.add(NodeProto::Input, input);
  node.add(NodeProto::Output, output).add(NodeProto::OpType, type);
  if (attribute)
    node.add(NodeProto::Attribute, *attribute);
  graph.add(GraphProto::Node, node);
  return output;
}

std::string ShapeWriter::addIntegers(ArrayRef<int64_t> numbers) {
  std::string name = makeName();
  StringRef bytes(reinterpret_cast<const char *>(numbers.data()),
                  numbers.size() * sizeof(int64_t));
  graph.add(GraphProto::Initializer,
            writeTensorType(ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64,
                            int64_t(numbers.size()))
                .add(TensorProto::Name, name)
                .add(TensorProto::RawData, bytes));
  return name;
}

bool ShapeWriter::tryWrite(const Value &value) {
  auto isAtHand = [&](const Size &size) {
    return size.number || origins.count(size.name);
  };
  if (!value.elements || value.elements->empty() ||
      !llvm::all_of(*value.elements, isAtHand))
    return false;

  std::vector<std::string> pieces;
  for (const Size &size : *value.elements) {
    if (size.number) {
      pieces.push_back(addIntegers(*size.number));
      continue;
    }
    auto [input, axis] = origins.at(size.name);
    pieces.push_back(
        addNode("Gather", {addNode("Shape", input->name), addIntegers(axis)}));
  }
  auto integer = [](StringRef name, int64_t number) {
    return makeAttribute<int64_t>(name, AttributeProto::Int, {number});
  };
  std::string list = addNode("Concat", pieces, integer("axis", 0));
  std::string shaped =
      addNode("Reshape", {list, addIntegers(getNumbers(*value.shape))});
  addNode("Cast", shaped, integer("to", value.type), value.name);
  return true;
}

//===----------------------------------------------------------------------===//
// The model
//===----------------------------------------------------------------------===//

static std::string writeModel(const Graph &source, const Message &graph) {
  Message model;
  model.addInteger(ModelProto::IrVersion, 10).add(ModelProto::Graph, graph);
  // ONNX Runtime lists every domain that it knows, and only this one matters.
  for (const Ort::OperatorSet &opset : source.opsets)
    if (opset.domain.empty())
      model.add(
          ModelProto::OpsetImport,
          Message().addInteger(OperatorSetIdProto::Version, opset.version));
  return model.getBytes();
}

OnnxPart writeOnnx(const Graph &source, ArrayRef<Node *> nodes,
                   bool inputsAreForeign) {
  llvm::DenseSet<const Node *> members(llvm::from_range, nodes);
  auto isOutside = [&](const Node *node) { return !members.contains(node); };

  OnnxPart part;
  auto addDimensions = [&](const Value &port) {
    for (const Size &size : port.shape.value_or(Sizes()))
      if (!size.number)
        part.dimensions.push_back(size.name);
  };
  Message graph;
  llvm::SetVector<const Value *> constants, inputs;
  for (const Node *node : nodes) {
    graph.add(GraphProto::Node, writeNode(*node));
    for (const Value *input : node->inputs)
      if (input && isOutside(input->producer))
        (input->constant ? constants : inputs).insert(input);
    for (const Value *output : node->outputs) {
      if (!output)
        continue;
      bool isPort =
          output->isGraphOutput || llvm::any_of(output->consumers, isOutside);
      graph.add(isPort ? GraphProto::Output : GraphProto::ValueInfo,
                writeValueInfo(*output));
      if (!isPort)
        continue;
      part.ports.outputs.push_back(output->name);
      addDimensions(*output);
    }
  }

  for (const Value *constant : constants) {
    std::string location = std::to_string(part.externalData.size());
    graph.add(GraphProto::Initializer, writeInitializer(*constant, location));
    part.externalData[location] = *constant->constant;
  }
  ShapeWriter shapes(graph, inputs.getArrayRef());
  for (const Value *input : inputs) {
    if (shapes.tryWrite(*input))
      continue;
    if (inputsAreForeign)
      graph.add(GraphProto::Node, Message()
                                      .add(NodeProto::Output, input->name)
                                      .add(NodeProto::OpType, "Input")
                                      .add(NodeProto::Domain, kLeftDomain));
    graph.add(inputsAreForeign ? GraphProto::ValueInfo : GraphProto::Input,
              writeValueInfo(*input));
    part.ports.inputs.push_back(input->name);
    addDimensions(*input);
  }
  part.bytes = writeModel(source, graph);
  return part;
}

} // namespace qdq::provider
