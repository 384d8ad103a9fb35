//===- ChannelBlockSize.cpp - Finds how channels were blocked -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Operators/Fused/ChannelBlockSize.h"

#include "onnx/onnx_pb.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringMap.h"

using llvm::StringRef;
using onnx::NodeProto;

namespace qdq::importer {

static bool isBlocked(const NodeProto &node) {
  return node.domain() == "com.microsoft.nchwc";
}

static std::optional<int64_t> findInt(const NodeProto &node, StringRef name) {
  for (const onnx::AttributeProto &attribute : node.attribute())
    if (attribute.name() == name)
      return attribute.i();
  return std::nullopt;
}

static void collectBlockedNodes(onnx::GraphProto &graph,
                                std::vector<NodeProto *> &nodes) {
  for (NodeProto &node : *graph.mutable_node()) {
    if (isBlocked(node))
      nodes.push_back(&node);
    for (onnx::AttributeProto &attribute : *node.mutable_attribute())
      if (attribute.has_g())
        collectBlockedNodes(*attribute.mutable_g(), nodes);
  }
}

static std::optional<int64_t> findBlockSize(const onnx::GraphProto &graph,
                                            llvm::ArrayRef<NodeProto *> nodes) {
  for (const NodeProto *node : nodes)
    if (std::optional<int64_t> stated = findInt(*node, kChannelBlockSize))
      return stated;

  llvm::StringMap<const onnx::TensorProto *> weights;
  for (const onnx::TensorProto &tensor : graph.initializer())
    if (tensor.dims_size() == 4)
      weights[tensor.name()] = &tensor;
  llvm::StringMap<int64_t> numFilters;
  for (const NodeProto *node : nodes) {
    if (node->op_type() != "Conv" || node->input_size() < 2 ||
        node->output_size() < 1 || !weights.contains(node->input(1)))
      continue;
    // Filters are padded to whole blocks. So are channels, unless they are
    // fewer than a block.
    const auto &shape = weights[node->input(1)]->dims();
    if (shape[0] % 16 != 0 || (shape[1] > 16 && shape[1] % 16 != 0))
      return 8;
    if (8 < shape[1] && shape[1] < 16)
      return 16;
    numFilters[node->output(0)] = shape[0];
  }
  for (const NodeProto *node : nodes)
    if (std::optional<int64_t> channels = findInt(*node, "channels");
        channels && node->input_size() > 0 &&
        numFilters.lookup(node->input(0)) - 8 >= *channels)
      return 16;
  return std::nullopt;
}

void noteChannelBlockSize(onnx::GraphProto &graph) {
  std::vector<NodeProto *> nodes;
  collectBlockedNodes(graph, nodes);
  std::optional<int64_t> size =
      nodes.empty() ? std::nullopt : findBlockSize(graph, nodes);
  for (NodeProto *node : nodes) {
    if (!size || findInt(*node, kChannelBlockSize))
      continue;
    onnx::AttributeProto &attribute = *node->add_attribute();
    attribute.set_name(kChannelBlockSize.str());
    attribute.set_type(onnx::AttributeProto::INT);
    attribute.set_i(*size);
  }
}

} // namespace qdq::importer
