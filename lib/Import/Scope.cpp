//===- Scope.cpp - Imports the nodes of one graph -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Scope.h"

#include "Import/Control/LocalFunctions.h"
#include "Import/Graph.h"
#include "Import/Limits.h"
#include "Import/OperatorTable.h"
#include "QDQ/Dialect/QDQ/Tensors.h"
#include "Support/Text.h"

#include "llvm/Support/SaveAndRestore.h"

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
      depth(parent ? parent->depth + 1 : 0),
      block(state.builder.getInsertionBlock()) {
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
    // One that a branch uses first is for the other branch too.
    mlir::OpBuilder::InsertionGuard guard(state.builder);
    if (state.builder.getInsertionBlock() != block)
      state.builder.setInsertionPointToStart(block);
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

Expected<Term> Scope::use(StringRef name) {
  Expected<Term> term = lookUp(name);
  if (term && parent)
    return state.builder.refine(*term);
  return term;
}

//===----------------------------------------------------------------------===//
// Nodes
//===----------------------------------------------------------------------===//

Expected<Outputs> Scope::importSubgraph(const GraphProto &proto, Terms inputs) {
  Scope inner(state, proto, this);
  SmallVector<const onnx::ValueInfoProto *> declared = getTrueInputs(proto);
  if (declared.size() != inputs.size())
    return makeError("expected {0} inputs, but got {1}", inputs.size(),
                     declared.size());
  for (auto [input, term] : llvm::zip_equal(declared, inputs))
    if (Error error = inner.define(input->name(), term))
      return error;
  Expected<Outputs> outputs = inner.importGraph();
  if (outputs && fork)
    return importFollowers(*outputs);
  return outputs;
}

Outputs Scope::runOperator(StringRef name, Node &node) {
  return findOperator(name)->run(node);
}

static std::string describe(const NodeProto &node) {
  return "node '" + getNodeName(node) + "' (" + node.op_type() + ")";
}

Error Scope::importNode(const NodeProto &proto) {
  disputed.clear();
  if (parent && ++state.numInnerNodes > kMaxNodes)
    return makeError("branches and loops take more than {0} nodes to import",
                     kMaxNodes);
  SmallVector<Term> inputs;
  for (const std::string &name : proto.input()) {
    Term &input = inputs.emplace_back();
    if (!name.empty())
      if (Error error = use(name).moveInto(input))
        return error;
  }

  setLocation(state.builder, getNodeName(proto));
  state.builder.place = describe(proto);
  Node node(*this, state.builder, state.values,
            getNodeOpset(proto, state.file.opset), proto, std::move(inputs));
  Outputs outputs = runOperator(getOperatorName(proto), node);
  node.expectAllRead();
  if (Error error = state.builder.takeError())
    return error;

  SmallVector<StringRef> names =
      fork ? fork->getResults() : llvm::to_vector_of<StringRef>(proto.output());
  for (auto [index, name] : llvm::enumerate(names)) {
    if (name.empty())
      continue;
    if (index >= outputs.size() || !outputs[index])
      return makeError("output {0} is not supported", index);
    if (!parent && state.namedSizes)
      state.namedSizes->apply(name, outputs[index]);
    if (Error error =
            define(name, state.values.shapes.simplify(outputs[index])))
      return error;
  }
  return state.builder.takeError();
}

Error Scope::importNodes(NodeList nodes, ArrayRef<StringRef> kept) {
  std::vector<const NodeProto *> rest;
  while (!nodes.empty()) {
    const NodeProto &node = *nodes.consume_front();
    Error error = importNode(node);
    if (error && !disputed.empty()) {
      Fork grown(node, nodes, kept);
      error = importFork(grown, std::move(error));
      rest = grown.getRest();
      nodes = rest;
    }
    if (error)
      return addContext(describe(node), std::move(error));
  }
  return Error::success();
}

Expected<Outputs> Scope::importGraph() {
  if (depth > kMaxNesting)
    return makeError("graphs are nested more than {0} deep", kMaxNesting);
  if (graph.sparse_initializer_size() > 0)
    return makeError("sparse initializers are not supported");
  if (Error error = checkOperators(graph))
    return error;
  Expected<std::vector<const NodeProto *>> nodes = sortNodes(graph);
  if (!nodes)
    return nodes.takeError();

  auto kept = llvm::map_to_vector(
      graph.output(), [](const onnx::ValueInfoProto &output) -> StringRef {
        return output.name();
      });
  if (Error error = importNodes(*nodes, kept))
    return error;

  Outputs outputs;
  for (StringRef name : kept)
    if (Error error = use(name).moveInto(outputs.emplace_back()))
      return addContext("the graph's outputs", std::move(error));
  return outputs;
}

//===----------------------------------------------------------------------===//
// Branches that disagree
//===----------------------------------------------------------------------===//

StringRef Scope::noteDisagreement(const NodeProto &node, size_t index) {
  if (fork)
    return disputed.emplace_back(fork->getResults()[index]);
  return disputed.emplace_back(
      index < size_t(node.output_size()) ? StringRef(node.output(index)) : "");
}

/// Imports an If again, with more and more of the nodes after it, for as long
/// as its `error` is a disagreement.
Error Scope::importFork(Fork &grown, Error error) {
  while (error && !disputed.empty()) {
    std::optional<std::vector<const NodeProto *>> before = grown.grow(disputed);
    if (!before)
      return error;
    llvm::consumeError(std::move(error));
    if (Error earlier = importNodes(*before, grown.getUses())) {
      disputed.clear();
      return earlier;
    }
    llvm::SaveAndRestore<const Fork *> inFork(fork, &grown);
    error = importNode(grown.getBranch());
  }
  return error;
}

/// Goes on from the `outputs` of one branch of the fork to its results.
Expected<Outputs> Scope::importFollowers(Terms outputs) {
  Scope inner(state, GraphProto::default_instance(), this);
  for (auto [name, term] : llvm::zip(fork->getBranch().output(), outputs))
    if (!name.empty())
      if (Error error = inner.define(name, term))
        return error;
  if (Error error =
          inner.importNodes(fork->getFollowers(), fork->getResults())) {
    llvm::append_range(disputed, inner.disputed);
    return error;
  }
  Outputs results;
  for (StringRef name : fork->getResults())
    if (Error error = inner.use(name).moveInto(results.emplace_back()))
      return error;
  return results;
}

} // namespace qdq::importer
