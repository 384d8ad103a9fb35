//===- Scope.cpp - Imports the nodes of one graph -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Scope.h"

#include "Import/Graph.h"
#include "Import/Limits.h"
#include "Import/OperatorTable.h"
#include "QDQ/Dialect/QDQ/Tensors.h"
#include "Support/Text.h"

using llvm::Error;
using llvm::Expected;
using onnx::GraphProto;
using onnx::NodeProto;

namespace qdq::importer {

//===----------------------------------------------------------------------===//
// Names
//===----------------------------------------------------------------------===//

Scope::Scope(ImportState &state, const GraphProto &graph, Scope *parent)
    : state(state), graph(graph), parent(parent),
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
  Expected<TensorData> data =
      decodeTensor(proto, state.file.path, state.file.externalData);
  if (!data)
    return data.takeError();
  if (!data->owner)
    data->owner = state.file.shared_from_this();
  mlir::AsmResourceBlob blob(
      {reinterpret_cast<const char *>(data->bytes.data()), data->bytes.size()},
      llvm::divideCeil(getBitWidth(data->spec.elementType), 8),
      [owner = data->owner](void *, size_t, size_t) {},
      /*dataIsMutable=*/false);
  Builder &builder = state.builder;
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
    return state.values.getCurrent(term);
  if (const onnx::TensorProto *initializer = initializers.lookup(name)) {
    setLocation(state.builder, toUTF8(name));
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

Expected<Outputs> Scope::importSubgraph(const GraphProto &proto) {
  return Scope(state, proto, this).importGraph();
}

Outputs Scope::runOperator(StringRef name, Node &node) {
  return findOperator(name)->run(node);
}

static std::string describe(const NodeProto &node) {
  return "node '" + getNodeName(node) + "' (" + node.op_type() + ")";
}

Error Scope::importNode(const NodeProto &proto) {
  SmallVector<Term> inputs;
  for (const std::string &name : proto.input()) {
    Term &input = inputs.emplace_back();
    if (!name.empty())
      if (Error error = lookUp(name).moveInto(input))
        return error;
  }

  setLocation(state.builder, getNodeName(proto));
  state.builder.place = describe(proto);
  Node node(*this, state.builder, state.values, state.file.opset, proto,
            std::move(inputs));
  Outputs outputs = runOperator(getOperatorName(proto), node);
  node.expectAllRead();
  if (Error error = state.builder.takeError())
    return error;

  for (auto [index, name] : llvm::enumerate(proto.output())) {
    if (name.empty())
      continue;
    if (index >= outputs.size() || !outputs[index])
      return makeError("output {0} is not supported", index);
    if (Error error =
            define(name, state.values.shapes.simplify(outputs[index])))
      return error;
  }
  return Error::success();
}

Expected<Outputs> Scope::importGraph() {
  if (depth > kMaxNesting)
    return makeError("graphs are nested more than {0} deep", kMaxNesting);
  if (graph.sparse_initializer_size() > 0)
    return makeError("sparse initializers are not supported");
  if (Error error = checkOperators(graph, state.file.proto))
    return error;
  Expected<std::vector<const NodeProto *>> nodes = sortNodes(graph);
  if (!nodes)
    return nodes.takeError();

  for (const NodeProto *node : *nodes)
    if (Error error = importNode(*node))
      return addContext(describe(*node), std::move(error));

  Outputs outputs;
  for (const onnx::ValueInfoProto &output : graph.output())
    if (Error error = lookUp(output.name()).moveInto(outputs.emplace_back()))
      return addContext("the graph's outputs", std::move(error));
  return outputs;
}

} // namespace qdq::importer
