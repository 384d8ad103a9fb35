//===- Graph.cpp - ONNX Runtime's graph, in a form to work on -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/onnxruntime/Graph.h"

#include "llvm/ADT/STLExtras.h"

namespace qdq::provider {

llvm::ArrayRef<uint8_t> getBytes(Ort::ConstValue tensor) {
  return {static_cast<const uint8_t *>(tensor.GetTensorRawData()),
          tensor.GetTensorSizeInBytes()};
}

static Sizes readShape(Ort::ConstTensorTypeAndShapeInfo tensor,
                       const Options &options) {
  Sizes shape;
  for (auto [number, name] :
       llvm::zip_equal(tensor.GetShape(), tensor.GetSymbolicDimensions())) {
    Size &size = shape.emplace_back(Size{{}, name ? name : ""});
    auto bounds = options.bounds.find(size.name);
    if (number >= 0)
      size.number = number;
    else if (bounds != options.bounds.end() &&
             bounds->second.first == bounds->second.second)
      size.number = bounds->second.first;
  }
  return shape;
}

static void readType(Value &value, Ort::ConstValueInfo source,
                     const Options &options) {
  // The output of an operator with no inference may have no type at all.
  const OrtTypeInfo *info = nullptr;
  if (!Ort::Status(Ort::GetApi().GetValueInfoTypeInfo(source, &info)).IsOK() ||
      !info || Ort::ConstTypeInfo(info).GetONNXType() != ONNX_TYPE_TENSOR)
    return;
  auto tensor = Ort::ConstTypeInfo(info).GetTensorTypeAndShapeInfo();
  value.type = tensor.GetElementType();
  if (tensor.HasShape())
    value.shape = readShape(tensor, options);
}

Value *Graph::addValue(Ort::ConstValueInfo source, const Options &options) {
  if (!source)
    return nullptr;
  auto [entry, isNew] = values.try_emplace(source.GetName());
  Value &value = entry->second;
  if (!isNew)
    return &value;
  value.name = entry->first;
  value.isGraphOutput = source.IsGraphOutput();
  readType(value, source, options);
  if (source.IsConstantInitializer() &&
      value.type != ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) {
    Ort::ConstValue tensor;
    check(source.GetInitializer(tensor));
    value.constant = getBytes(tensor);
    value.shape.emplace();
    for (int64_t size : tensor.GetTensorTypeAndShapeInfo().GetShape())
      value.shape->push_back({size});
  }
  return &value;
}

Graph::Graph(Ort::ConstGraph source, const Options &options)
    : opsets(source.GetOperatorSets()),
      isNested(source.GetParentNode() != nullptr) {
  for (Ort::ConstNode original : source.GetNodes()) {
    Node &node = nodes.emplace_back(Node{original, original.GetName(),
                                         original.GetOperatorType(),
                                         original.GetDomain()});
    for (Ort::ConstValueInfo input : original.GetInputs())
      node.inputs.push_back(addValue(input, options));
    for (Ort::ConstValueInfo input : original.GetImplicitInputs())
      node.captures.push_back(addValue(input, options));
    for (Ort::ConstValueInfo output : original.GetOutputs())
      node.outputs.push_back(addValue(output, options));

    for (Value *input : llvm::concat<Value *>(node.inputs, node.captures))
      if (input)
        input->consumers.push_back(&node);
    for (Value *output : node.outputs) {
      if (!output)
        continue;
      output->producer = &node;
      if (node.name.empty())
        node.name = output->name;
    }
    node.isTaken = !original.GetEpName().empty();
  }
}

Value *Graph::findValue(const std::string &name) {
  auto entry = values.find(name);
  return entry == values.end() ? nullptr : &entry->second;
}

} // namespace qdq::provider
