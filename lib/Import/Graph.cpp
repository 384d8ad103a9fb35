//===- Graph.cpp - The names and the order of nodes -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Graph.h"

#include "Import/OperatorTable.h"
#include "Support/Text.h"

#include <map>

using llvm::Error;
using llvm::Expected;
using onnx::GraphProto;
using onnx::NodeProto;

namespace qdq::importer {

std::string getOperatorName(const NodeProto &node) {
  return isStandardDomain(node.domain()) ? node.op_type()
                                         : node.domain() + "." + node.op_type();
}

std::string getNodeName(const NodeProto &node) {
  return toUTF8(node.name().empty() && node.output_size() > 0 ? node.output(0)
                                                              : node.name());
}

void listNodes(const GraphProto &graph, std::vector<OnnxNode> &nodes) {
  for (const NodeProto &node : graph.node()) {
    nodes.push_back({getNodeName(node), toUTF8(getOperatorName(node))});
    for (const onnx::AttributeProto &attribute : node.attribute())
      listNodes(attribute.g(), nodes);
  }
}

SmallVector<const onnx::ValueInfoProto *>
getTrueInputs(const GraphProto &graph) {
  llvm::StringSet<> initialized;
  for (const onnx::TensorProto &initializer : graph.initializer())
    initialized.insert(initializer.name());
  SmallVector<const onnx::ValueInfoProto *> inputs;
  for (const onnx::ValueInfoProto &input : graph.input())
    if (!initialized.contains(input.name()))
      inputs.push_back(&input);
  return inputs;
}

Error checkOperators(const GraphProto &graph) {
  std::map<std::string, SmallVector<const NodeProto *>> unsupported;
  for (const NodeProto &node : graph.node())
    if (std::string name = getOperatorName(node); !findOperator(name))
      unsupported[name].push_back(&node);
  if (unsupported.empty())
    return Error::success();

  std::string list;
  for (const auto &[name, nodes] : unsupported)
    list += llvm::formatv("\n  {0}: {1} {2} '{3}'", toUTF8(name), nodes.size(),
                          nodes.size() == 1 ? "node," : "nodes, such as",
                          getNodeName(*nodes.front()));
  return makeError("unsupported operators:{0}", list);
}

//===----------------------------------------------------------------------===//
// Ordering
//===----------------------------------------------------------------------===//

void collectUses(const NodeProto &node, SmallVector<StringRef> &uses) {
  llvm::append_range(uses, node.input());
  for (const onnx::AttributeProto &attribute : node.attribute()) {
    SmallVector<StringRef> innerUses;
    llvm::StringSet<> innerNames;
    for (const NodeProto &inner : attribute.g().node()) {
      collectUses(inner, innerUses);
      innerNames.insert_range(inner.output());
    }
    for (const onnx::TensorProto &initializer : attribute.g().initializer())
      innerNames.insert(initializer.name());
    for (const onnx::ValueInfoProto &input : attribute.g().input())
      innerNames.insert(input.name());
    for (const onnx::ValueInfoProto &output : attribute.g().output())
      innerUses.push_back(output.name());
    llvm::copy_if(innerUses, std::back_inserter(uses),
                  [&](StringRef name) { return !innerNames.contains(name); });
  }
}

Expected<std::vector<const NodeProto *>> sortNodes(const GraphProto &graph) {
  llvm::StringMap<const NodeProto *> producers;
  for (const NodeProto &node : graph.node())
    for (const std::string &output : node.output())
      if (!output.empty())
        producers.try_emplace(output, &node);

  std::vector<const NodeProto *> order;
  llvm::DenseMap<const NodeProto *, bool> isPlaced;
  // The stack of a depth-first search: nodes, each with its unvisited inputs.
  std::vector<std::pair<const NodeProto *, SmallVector<StringRef>>> path;
  auto enter = [&](const NodeProto *node) {
    if (isPlaced.try_emplace(node, false).second)
      collectUses(*node,
                  path.emplace_back(node, SmallVector<StringRef>()).second);
  };
  for (const NodeProto &root : graph.node()) {
    enter(&root);
    while (!path.empty()) {
      auto &[node, uses] = path.back();
      if (uses.empty()) {
        isPlaced[node] = true;
        order.push_back(node);
        path.pop_back();
        continue;
      }
      StringRef name = uses.pop_back_val();
      const NodeProto *producer = producers.lookup(name);
      if (!producer)
        continue;
      if (!isPlaced.lookup_or(producer, true))
        return makeError("the graph has a cycle through '{0}' and node '{1}'",
                         name, getNodeName(*node));
      enter(producer);
    }
  }
  return order;
}

} // namespace qdq::importer
