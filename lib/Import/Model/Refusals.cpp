//===- Refusals.cpp - Finds all that blocks a model -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Model/Refusals.h"

#include "Import/Graph.h"
#include "Import/InputShapes.h"
#include "Import/Model/Trial.h"
#include "Import/OperatorTable.h"

#include "llvm/ADT/MapVector.h"

#include <map>

using namespace qdq;
using namespace qdq::importer;
using llvm::Error;
using llvm::Expected;
using onnx::AttributeProto;
using onnx::NodeProto;

namespace {
/// Tries every node. The outputs of one that is refused are taken from the
/// graph's `value_info`, or else guessed. What fails after a guess may be the
/// guess's fault, so it is reported only if its cause is plainly the node's
/// own.
class Search {
public:
  Search(const OnnxModel::File &file, mlir::MLIRContext &context,
         Symbols &symbols)
      : graph(file.proto.graph()), trial(file, context, symbols) {}

  void run(const ImportOptions &options);
  /// Leaves out what `said` has, and gives nothing if that is all.
  std::string describe(StringRef said) const;

private:
  void addInputs(const ImportOptions &options);
  void visit(const NodeProto &node);
  const AttributeProto *findFaultyAttribute(const NodeProto &node,
                                            StringRef reason);
  void guessOutputs(const NodeProto &node);
  void addUnknownOperators(const NodeProto &node);

  const onnx::GraphProto &graph;
  Trial trial;
  llvm::StringSet<> guessed;
  SmallVector<std::string> inputFaults;
  /// The nodes, by their operator and the reason.
  llvm::MapVector<std::string, SmallVector<const NodeProto *>,
                  std::map<std::string, unsigned>>
      refused;
  size_t numUnchecked = 0;
};
} // namespace

void Search::addInputs(const ImportOptions &options) {
  std::vector<OnnxInput> inputs;
  SmallVector<StringRef> names;
  for (const onnx::ValueInfoProto *proto : getTrueInputs(graph)) {
    Expected<OnnxInput> input = decodeInput(*proto);
    guessed.insert(proto->name());
    if (!input) {
      inputFaults.push_back(toString(
          addContext("input '" + proto->name() + "'", input.takeError())));
      continue;
    }
    inputs.push_back(std::move(*input));
    names.push_back(proto->name());
  }
  if (auto resolved = expectedToOptional(resolveInputs(inputs, options)))
    inputs = std::move(*resolved);
  for (auto [name, input] : llvm::zip_equal(names, inputs))
    if (!errorToBool(trial.addArgument(name, input, /*isForeign=*/false,
                                       options.inputData.lookup(input.name))))
      guessed.erase(name);
}

/// The attribute without which the node imports, if `reason` names it. That
/// import also gives the outputs, most likely with their true shapes.
const AttributeProto *Search::findFaultyAttribute(const NodeProto &node,
                                                  StringRef reason) {
  for (auto [index, attribute] : llvm::enumerate(node.attribute())) {
    if (!reason.contains(attribute.name()) || attribute.has_g())
      continue;
    NodeProto without = node;
    without.mutable_attribute()->DeleteSubrange(index, 1);
    if (!errorToBool(trial.importNode(without)))
      return &attribute;
  }
  return nullptr;
}

void Search::guessOutputs(const NodeProto &node) {
  for (const std::string &name : node.output()) {
    if (!errorToBool(trial.provide(name)))
      continue;
    guessed.insert(name);
    if (node.input_size() > 0)
      if (auto like = expectedToOptional(trial.scope.lookUp(node.input(0))))
        llvm::consumeError(trial.scope.define(name, *like));
  }
}

void Search::addUnknownOperators(const NodeProto &node) {
  if (std::string name = getOperatorName(node); !findOperator(name))
    refused[name + ": the operator is not supported"].push_back(&node);
  for (const AttributeProto &attribute : node.attribute())
    for (const NodeProto &inner : attribute.g().node())
      addUnknownOperators(inner);
}

void Search::visit(const NodeProto &node) {
  SmallVector<StringRef> uses;
  collectUses(node, uses);
  bool followsGuess = llvm::any_of(
      uses, [&](StringRef name) { return guessed.contains(name); });
  if (followsGuess)
    guessed.insert_range(node.output());
  guessed.erase("");

  bool isKnown = findOperator(getOperatorName(node));
  std::string reason = isKnown ? toString(trial.importNode(node)) : "";
  if (isKnown && reason.empty())
    return;
  // A whole import can do more for a branch, such as give it two ranks.
  if (!isKnown ||
      llvm::any_of(node.attribute(), std::mem_fn(&AttributeProto::has_g))) {
    addUnknownOperators(node);
    numUnchecked += isKnown;
    return guessOutputs(node);
  }

  const AttributeProto *faulty = findFaultyAttribute(node, reason);
  // A number, such as an axis, may be wrong only for the guessed shape.
  bool isCertain = !followsGuess ||
                   (faulty && (faulty->type() == AttributeProto::STRING ||
                               StringRef(reason).ends_with("not supported")));
  if (isCertain)
    refused[getOperatorName(node) + ": " + reason].push_back(&node);
  else
    ++numUnchecked;
  if (!faulty)
    guessOutputs(node);
}

void Search::run(const ImportOptions &options) {
  addInputs(options);
  if (auto nodes = expectedToOptional(sortNodes(graph)))
    for (const NodeProto *node : *nodes)
      visit(*node);
}

std::string Search::describe(StringRef said) const {
  constexpr size_t kMaxListed = 50;
  SmallVector<std::string> lines;
  for (const std::string &fault : inputFaults)
    if (!said.contains(fault))
      lines.push_back(fault);
  for (const auto &[cause, nodes] : refused) {
    auto [name, reason] = StringRef(cause).split(": ");
    auto isNamed = [&](const NodeProto *node) {
      return said.contains("'" + getNodeName(*node) + "'");
    };
    // One missing file of weights would otherwise be told for each layer.
    if (llvm::any_of(nodes, isNamed) ||
        (reason.starts_with("initializer") && said.contains("initializer")))
      continue;
    std::string &line = lines.emplace_back(
        llvm::formatv("node '{0}' ({1})", getNodeName(*nodes.front()), name));
    if (nodes.size() > 1)
      line += llvm::formatv(" and {0} more", nodes.size() - 1);
    line += ": " + reason.str();
  }
  if (size_t count = lines.size(); count > kMaxListed) {
    lines.truncate(kMaxListed);
    lines.push_back(llvm::formatv("{0} more causes", count - kMaxListed));
  }
  if (lines.empty())
    return "";
  if (numUnchecked > 0)
    lines.push_back(
        llvm::formatv("perhaps more, in {0} {1} that could not be checked",
                      numUnchecked, numUnchecked == 1 ? "node" : "nodes"));
  return "\nthe model is also blocked by:\n  " + llvm::join(lines, "\n  ");
}

Error importer::addOtherRefusals(Error first, const OnnxModel::File &file,
                                 const ImportOptions &options) {
  std::string said = toString(std::move(first));
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  Symbols symbols;
  // As in an import, what late nodes show of the sizes may cure an early one.
  Search(file, context, symbols).run(options);
  Search search(file, context, symbols);
  search.run(options);
  return makeError("{0}{1}", said, search.describe(said));
}
