//===- Scope.cpp - Imports the nodes of one graph -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Scope.h"

#include "Import/Limits.h"
#include "Import/OperatorTable.h"
#include "QDQ/Dialect/QDQ/Tensors.h"

#include "llvm/Support/JSON.h"

#include <map>

using llvm::Error;
using llvm::Expected;
using onnx::GraphProto;
using onnx::NodeProto;

namespace qdq::importer {

std::string toText(StringRef name) {
  return llvm::json::isUTF8(name) ? name.str() : llvm::json::fixUTF8(name);
}

static std::string getOperatorName(const NodeProto &node) {
  return isStandardDomain(node.domain()) ? node.op_type()
                                         : node.domain() + "." + node.op_type();
}

/// A node with no name goes by its first output, which is unique.
static std::string getNodeName(const NodeProto &node) {
  return toText(node.name().empty() && node.output_size() > 0 ? node.output(0)
                                                              : node.name());
}

void listNodes(const GraphProto &graph, std::vector<OnnxNode> &nodes) {
  for (const NodeProto &node : graph.node()) {
    nodes.push_back({getNodeName(node), toText(getOperatorName(node))});
    for (const onnx::AttributeProto &attribute : node.attribute())
      listNodes(attribute.g(), nodes);
  }
}

Error checkOperators(const GraphProto &graph, const onnx::ModelProto &model) {
  std::map<std::string, SmallVector<const NodeProto *>> unsupported;
  for (const NodeProto &node : graph.node())
    if (std::string name = getOperatorName(node); !findOperator(name))
      unsupported[name].push_back(&node);
  if (unsupported.empty())
    return Error::success();

  std::string list;
  for (const auto &[name, nodes] : unsupported)
    list += llvm::formatv("\n  {0}: {1} {2} '{3}'", toText(name), nodes.size(),
                          nodes.size() == 1 ? "node," : "nodes, such as",
                          getNodeName(*nodes.front()));
  if (model.functions_size() > 0)
    list += "\nthe model has functions; expand them with "
            "onnx.inliner.inline_local_functions";
  return makeError("unsupported operators:{0}", list);
}

//===----------------------------------------------------------------------===//
// Ordering
//===----------------------------------------------------------------------===//

/// Adds the names that `node` reads, also from within its branches.
static void collectUses(const NodeProto &node, SmallVector<StringRef> &uses) {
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
    for (const onnx::ValueInfoProto &output : attribute.g().output())
      innerUses.push_back(output.name());
    llvm::copy_if(innerUses, std::back_inserter(uses),
                  [&](StringRef name) { return !innerNames.contains(name); });
  }
}

/// Puts each node after those it reads from, and otherwise keeps the order.
static Expected<std::vector<const NodeProto *>>
sortNodes(const GraphProto &graph) {
  llvm::StringMap<const NodeProto *> producers;
  for (const NodeProto &node : graph.node())
    for (const std::string &output : node.output())
      if (!output.empty())
        producers.try_emplace(output, &node);

  std::vector<const NodeProto *> order;
  llvm::DenseMap<const NodeProto *, bool> isPlaced;
  // The nodes that wait, each with the names that it has yet to look at.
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

//===----------------------------------------------------------------------===//
// Names
//===----------------------------------------------------------------------===//

Scope::Scope(Session &session, const GraphProto &graph, Scope *parent)
    : session(session), graph(graph), parent(parent),
      depth(parent ? parent->depth + 1 : 0) {
  for (const onnx::TensorProto &initializer : graph.initializer())
    initializers[initializer.name()] = &initializer;
}

Error Scope::define(StringRef name, Term term) {
  if (initializers.contains(name) || !terms.try_emplace(name, term).second)
    return makeError("value '{0}' is defined twice", name);
  return Error::success();
}

Expected<Term> Scope::importTensor(const onnx::TensorProto &proto) {
  Expected<TensorData> data = decodeTensor(proto, session.file.path);
  if (!data)
    return data.takeError();
  if (!data->owner)
    data->owner = session.file.shared_from_this();
  mlir::AsmResourceBlob blob(
      {reinterpret_cast<const char *>(data->bytes.data()), data->bytes.size()},
      llvm::divideCeil(getBitWidth(data->spec.elementType), 8),
      [owner = data->owner](void *, size_t, size_t) {},
      /*dataIsMutable=*/false);
  Builder &builder = session.builder;
  return Term(
      builder,
      createConstant(builder, builder.getLoc(), data->spec, std::move(blob)),
      data->spec.elementType);
}

static void setLocation(Builder &builder, StringRef name) {
  builder.setLoc(mlir::NameLoc::get(builder.getStringAttr(name)));
}

Expected<Term> Scope::lookUp(StringRef name) {
  if (Term term = terms.lookup(name))
    return session.values.getCurrent(term);
  if (const onnx::TensorProto *initializer = initializers.lookup(name)) {
    setLocation(session.builder, toText(name));
    Expected<Term> term = importTensor(*initializer);
    if (!term)
      return addContext("initializer '" + name + "'", term.takeError());
    return terms[name] = *term;
  }
  if (parent)
    return parent->lookUp(name);
  return makeError("value '{0}' is used but never defined", name);
}

//===----------------------------------------------------------------------===//
// Nodes
//===----------------------------------------------------------------------===//

Error Scope::importNode(const NodeProto &proto) {
  SmallVector<Term> inputs;
  for (const std::string &name : proto.input()) {
    Term &input = inputs.emplace_back();
    if (!name.empty())
      if (Error error = lookUp(name).moveInto(input))
        return error;
  }

  setLocation(session.builder, getNodeName(proto));
  Node node(*this, proto, std::move(inputs));
  Outputs outputs = findOperator(getOperatorName(proto))->run(node);
  node.expectAllAttributesConsulted();
  if (Error error = session.builder.takeError())
    return error;

  for (auto [index, name] : llvm::enumerate(proto.output())) {
    if (name.empty())
      continue;
    if (index >= outputs.size() || !outputs[index])
      return makeError("output {0} is not supported", index);
    if (Error error = define(name, outputs[index]))
      return error;
  }
  return Error::success();
}

Expected<Outputs> Scope::importGraph() {
  if (depth > kMaxNesting)
    return makeError("graphs are nested more than {0} deep", kMaxNesting);
  if (graph.sparse_initializer_size() > 0)
    return makeError("sparse initializers are not supported");
  if (Error error = checkOperators(graph, session.file.proto))
    return error;
  Expected<std::vector<const NodeProto *>> nodes = sortNodes(graph);
  if (!nodes)
    return nodes.takeError();

  for (const NodeProto *node : *nodes)
    if (Error error = importNode(*node))
      return addContext("node '" + getNodeName(*node) + "' (" +
                            node->op_type() + ")",
                        std::move(error));

  Outputs outputs;
  for (const onnx::ValueInfoProto &output : graph.output())
    if (Error error = lookUp(output.name()).moveInto(outputs.emplace_back()))
      return addContext("the graph's outputs", std::move(error));
  return outputs;
}

} // namespace qdq::importer
