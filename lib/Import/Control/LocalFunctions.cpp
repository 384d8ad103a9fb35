//===- LocalFunctions.cpp - Expands a model's own functions ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Control/LocalFunctions.h"

#include "Import/Graph.h"
#include "Import/Limits.h"
#include "Import/OperatorTable.h"
#include "Support/Text.h"

#include "google/protobuf/unknown_field_set.h"

#include <map>

using llvm::Error;
using onnx::AttributeProto;
using onnx::FunctionProto;
using onnx::GraphProto;
using onnx::NodeProto;

namespace qdq::importer {

/// The importer accepts any attribute with this prefix.
constexpr llvm::StringLiteral kOpsetAttribute = "__qdq_opset";

int64_t getNodeOpset(const NodeProto &node, int64_t modelOpset) {
  for (const AttributeProto &attribute : node.attribute())
    if (attribute.name() == kOpsetAttribute)
      return std::clamp<int64_t>(attribute.i(), 1, kNewestOpset);
  return modelOpset;
}

//===----------------------------------------------------------------------===//
// Newer fields
//===----------------------------------------------------------------------===//

// Debian 12's ONNX headers are older than these, so they are unknown fields.
constexpr int kOverloadOfNode = 8, kDefaultsOfFunction = 11,
              kOverloadOfFunction = 13;

/// The contents of each occurrence of a field that is a string or a message,
/// whether or not the headers know it.
static SmallVector<std::string> getField(const google::protobuf::Message &proto,
                                         int number) {
  SmallVector<std::string> values;
  const google::protobuf::Reflection &reflection = *proto.GetReflection();
  if (const auto *field = proto.GetDescriptor()->FindFieldByNumber(number)) {
    if (!field->is_repeated())
      return {reflection.GetString(proto, field)};
    for (int i : llvm::seq(reflection.FieldSize(proto, field)))
      values.push_back(
          reflection.GetRepeatedMessage(proto, field, i).SerializeAsString());
  }
  const auto &unknown = reflection.GetUnknownFields(proto);
  for (int i : llvm::seq(unknown.field_count()))
    if (const auto &field = unknown.field(i);
        field.number() == number &&
        field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED)
      values.emplace_back(field.length_delimited());
  return values;
}

/// A domain, a name and an overload.
using Signature = std::tuple<std::string, std::string, std::string>;

static Signature getSignature(StringRef domain, StringRef name,
                              ArrayRef<std::string> overload) {
  return {isStandardDomain(domain) ? "" : domain.str(), name.str(),
          overload.empty() ? "" : overload.back()};
}

//===----------------------------------------------------------------------===//
// One call
//===----------------------------------------------------------------------===//

namespace {
/// Rewrites copies of a function's nodes for one call.
class Instance {
public:
  Instance(const FunctionProto &function, const NodeProto &call,
           std::string prefix);
  void rewrite(NodeProto &node);
  std::string rename(const std::string &name) const {
    if (name.empty())
      return name;
    return names.contains(name) ? names.at(name) : prefix + name;
  }

private:
  void rewrite(GraphProto &graph);

  std::string prefix;
  llvm::StringMap<std::string> names;
  llvm::StringMap<AttributeProto> arguments;
  std::optional<int64_t> opset;
};
} // namespace

Instance::Instance(const FunctionProto &function, const NodeProto &call,
                   std::string prefix)
    : prefix(std::move(prefix)) {
  for (auto [index, name] : llvm::enumerate(function.input()))
    names[name] = int(index) < call.input_size() ? call.input(index) : "";
  for (auto [name, given] : llvm::zip(function.output(), call.output()))
    if (!given.empty())
      names.try_emplace(name, given);
  for (const std::string &bytes : getField(function, kDefaultsOfFunction))
    if (AttributeProto absent; absent.ParseFromString(bytes))
      arguments[absent.name()] = absent;
  for (const AttributeProto &given : call.attribute())
    arguments[given.name()] = given;
  for (const onnx::OperatorSetIdProto &set : function.opset_import())
    if (isStandardDomain(set.domain()))
      opset = set.version();
}

void Instance::rewrite(GraphProto &graph) {
  for (auto *values : {graph.mutable_input(), graph.mutable_output()})
    for (onnx::ValueInfoProto &value : *values)
      value.set_name(rename(value.name()));
  for (onnx::TensorProto &initializer : *graph.mutable_initializer())
    initializer.set_name(rename(initializer.name()));
  for (NodeProto &node : *graph.mutable_node())
    rewrite(node);
}

void Instance::rewrite(NodeProto &node) {
  node.set_name(prefix + getNodeName(node));
  for (auto *values : {node.mutable_input(), node.mutable_output()})
    for (std::string &name : *values)
      name = rename(name);

  google::protobuf::RepeatedPtrField<AttributeProto> attributes;
  attributes.Swap(node.mutable_attribute());
  for (AttributeProto &attribute : attributes) {
    if (attribute.ref_attr_name().empty()) {
      if (attribute.has_g())
        rewrite(*attribute.mutable_g());
      node.add_attribute()->Swap(&attribute);
    } else if (arguments.contains(attribute.ref_attr_name())) {
      // A graph that the caller gives keeps the caller's names.
      AttributeProto &given = *node.add_attribute();
      given = arguments.at(attribute.ref_attr_name());
      given.set_name(attribute.name());
    }
  }
  if (opset) {
    AttributeProto &note = *node.add_attribute();
    note.set_name(kOpsetAttribute.str());
    note.set_type(AttributeProto::INT);
    note.set_i(*opset);
  }
}

//===----------------------------------------------------------------------===//
// The model
//===----------------------------------------------------------------------===//

namespace {
class Inliner {
public:
  explicit Inliner(const onnx::ModelProto &model);
  Error expand(GraphProto &graph);

private:
  void addPrefixes(const GraphProto &graph);
  Error append(NodeProto &node, GraphProto &graph);
  Error appendCall(const NodeProto &call, const FunctionProto &function,
                   GraphProto &graph);

  std::map<Signature, const FunctionProto *> functions;
  /// Whatever comes before a slash in any name.
  llvm::StringSet<> prefixes;
  SmallVector<const FunctionProto *> callers;
  int64_t numNodes = 0, numBytes = 0;
};
} // namespace

Inliner::Inliner(const onnx::ModelProto &model) {
  for (const FunctionProto &function : model.functions())
    functions.try_emplace(getSignature(function.domain(), function.name(),
                                       getField(function, kOverloadOfFunction)),
                          &function);
  addPrefixes(model.graph());
}

void Inliner::addPrefixes(const GraphProto &graph) {
  auto add = [&](StringRef name) {
    for (size_t slash = 0; (slash = name.find('/', slash)) != StringRef::npos;)
      prefixes.insert(name.take_front(++slash));
  };
  for (const onnx::ValueInfoProto &input : graph.input())
    add(input.name());
  for (const onnx::TensorProto &initializer : graph.initializer())
    add(initializer.name());
  for (const NodeProto &node : graph.node()) {
    llvm::for_each(node.output(), add);
    for (const AttributeProto &attribute : node.attribute())
      addPrefixes(attribute.g());
  }
}

Error Inliner::appendCall(const NodeProto &call, const FunctionProto &function,
                          GraphProto &graph) {
  std::string name = toUTF8(function.name());
  if (llvm::is_contained(callers, &function))
    return makeError("function '{0}' calls itself", name);
  if (callers.size() == kMaxNesting)
    return makeError("functions are nested more than {0} deep", kMaxNesting);
  if (call.input_size() > function.input_size() ||
      call.output_size() > function.output_size())
    return makeError("function '{0}' has {1} inputs and {2} outputs, but got "
                     "{3} and {4}",
                     name, function.input_size(), function.output_size(),
                     call.input_size(), call.output_size());
  for (const onnx::OperatorSetIdProto &set : function.opset_import())
    if (isStandardDomain(set.domain()) &&
        (set.version() < 1 || set.version() > kNewestOpset))
      return makeError("expected an opset from 1 to {0}, but got {1}",
                       kNewestOpset, set.version());

  std::string prefix = getNodeName(call) + "/";
  if (!prefixes.insert(prefix).second)
    do
      prefix = llvm::formatv("{0}#{1}/", getNodeName(call), ++numNodes);
    while (!prefixes.insert(prefix).second);
  Instance instance(function, call, prefix);
  callers.push_back(&function);
  for (NodeProto node : function.node()) {
    instance.rewrite(node);
    // A few nested functions can stand for more than any memory holds.
    if (++numNodes > kMaxNodes || (numBytes += node.ByteSizeLong()) > INT_MAX)
      return makeError("the functions expand to more than {0} nodes or 2 GiB",
                       kMaxNodes);
    if (Error error = append(node, graph))
      return error;
  }
  callers.pop_back();

  // An output may be an input, or be given twice.
  for (auto [own, given] : llvm::zip(function.output(), call.output())) {
    if (given.empty() || instance.rename(own) == given)
      continue;
    NodeProto &copy = *graph.add_node();
    copy.set_op_type("Identity");
    copy.add_input(instance.rename(own));
    copy.add_output(given);
  }
  return Error::success();
}

Error Inliner::append(NodeProto &node, GraphProto &graph) {
  // A model may define an operator for the sake of runtimes that lack it.
  auto called = functions.find(getSignature(node.domain(), node.op_type(),
                                            getField(node, kOverloadOfNode)));
  bool isCall =
      called != functions.end() && !findOperator(getOperatorName(node));
  for (AttributeProto &attribute : *node.mutable_attribute())
    if (attribute.has_g())
      if (Error error = expand(*attribute.mutable_g()))
        return error;
  if (!isCall) {
    graph.add_node()->Swap(&node);
    return Error::success();
  }
  bool isOutermost = callers.empty();
  Error error = appendCall(node, *called->second, graph);
  if (!error || !isOutermost)
    return error;
  return addContext("node '" + getNodeName(node) + "'", std::move(error));
}

Error Inliner::expand(GraphProto &graph) {
  google::protobuf::RepeatedPtrField<NodeProto> nodes;
  nodes.Swap(graph.mutable_node());
  for (NodeProto &node : nodes)
    if (Error error = append(node, graph))
      return error;
  return Error::success();
}

Error inlineLocalFunctions(onnx::ModelProto &model) {
  if (model.functions().empty())
    return Error::success();
  Error error = Inliner(model).expand(*model.mutable_graph());
  model.clear_functions();
  return error;
}

} // namespace qdq::importer
