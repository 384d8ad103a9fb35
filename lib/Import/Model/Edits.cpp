//===- Edits.cpp - Cuts a graph, and fixes its inputs ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Model/Edits.h"

#include "Import/Graph.h"
#include "Import/TensorProto.h"
#include "Support/Error.h"
#include "Support/Text.h"

#include "llvm/ADT/StringSet.h"

using namespace llvm;
using namespace qdq;
using namespace qdq::importer;
using onnx::GraphProto;
using onnx::NodeProto;

template <typename Proto, typename Predicate>
static void eraseIf(google::protobuf::RepeatedPtrField<Proto> &list,
                    Predicate isUnwanted) {
  list.erase(llvm::remove_if(list, isUnwanted), list.end());
}

/// An input that has an initializer is offered too, as in ONNX Runtime.
static Error fixInputs(const ModelEdits &edits, GraphProto &graph) {
  std::vector<OnnxInput> inputs;
  for (const onnx::ValueInfoProto &proto : graph.input())
    if (std::optional<OnnxInput> input = expectedToOptional(decodeInput(proto)))
      inputs.push_back(std::move(*input));
  Expected<StringMap<Tensor>> constants = edits.chooseConstants(inputs);
  if (!constants)
    return constants.takeError();
  eraseIf(*graph.mutable_initializer(), [&](const onnx::TensorProto &proto) {
    return constants->contains(toUTF8(proto.name()));
  });
  for (const onnx::ValueInfoProto &proto : graph.input())
    if (auto found = constants->find(toUTF8(proto.name()));
        found != constants->end())
      *graph.add_initializer() = encodeTensor(found->second, proto.name());
  return Error::success();
}

static Error describeUnknown(StringRef name, ArrayRef<StringRef> known) {
  if (known.empty())
    return makeError("the model has no tensor '{0}'", name);
  // Exporters name a tensor after its node, as in `/fc/Gemm_output_0`.
  auto getDistance = [&](StringRef other) {
    return std::pair(!other.starts_with(name), name.edit_distance(other));
  };
  StringRef nearest = *min_element(known, [&](StringRef lhs, StringRef rhs) {
    return getDistance(lhs) < getDistance(rhs);
  });
  return makeError("the model has no tensor '{0}'; the nearest name is '{1}'",
                   name, toUTF8(nearest));
}

Expected<SmallVector<StringRef>>
importer::parseOutputNames(ArrayRef<std::string> lists,
                           ArrayRef<StringRef> known) {
  SmallVector<StringRef> names;
  for (StringRef list : lists) {
    // A name may have a comma too.
    SmallVector<StringRef> parts;
    list.split(parts, ',', /*MaxSplit=*/is_contained(known, list) ? 0 : -1);
    for (StringRef name : parts) {
      if (!is_contained(known, name))
        name = name.trim();
      if (!is_contained(known, name))
        return describeUnknown(name, known);
      if (is_contained(names, name))
        return makeError("'{0}' is named twice", name);
      names.push_back(name);
    }
  }
  return names;
}

static Error cut(ArrayRef<std::string> lists, GraphProto &graph) {
  SmallVector<StringRef> known;
  StringMap<const NodeProto *> producers;
  for (const onnx::ValueInfoProto &input : graph.input())
    known.push_back(input.name());
  for (const onnx::TensorProto &initializer : graph.initializer())
    known.push_back(initializer.name());
  for (const NodeProto &node : graph.node())
    for (const std::string &name : node.output())
      if (!name.empty() && producers.try_emplace(name, &node).second)
        known.push_back(name);
  Expected<SmallVector<StringRef>> outputs = parseOutputNames(lists, known);
  if (!outputs)
    return addContext("--outputs", outputs.takeError());

  StringSet<> needed;
  for (SmallVector<StringRef> pending = *outputs; !pending.empty();) {
    StringRef name = pending.pop_back_val();
    if (needed.insert(name).second && producers.contains(name))
      collectUses(*producers.at(name), pending);
  }
  needed.erase("");

  graph.clear_output();
  for (StringRef name : *outputs)
    graph.add_output()->set_name(name.str());
  auto isNeeded = [&](StringRef name) { return needed.contains(name); };
  eraseIf(*graph.mutable_node(), [&](const NodeProto &node) {
    return none_of(node.output(), isNeeded);
  });
  eraseIf(*graph.mutable_input(), [&](const onnx::ValueInfoProto &input) {
    return !isNeeded(input.name());
  });
  return Error::success();
}

Error importer::applyEdits(const ModelEdits &edits, GraphProto &graph) {
  if (edits.chooseConstants)
    if (Error error = fixInputs(edits, graph))
      return error;
  return edits.outputs.empty() ? Error::success() : cut(edits.outputs, graph);
}
