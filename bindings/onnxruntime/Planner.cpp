//===- Planner.cpp - Finds and compiles the parts that QDQ runs -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/onnxruntime/Planner.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"

using llvm::ArrayRef;

namespace qdq::provider {

/// A search for the node that the compiler refuses takes several compiles.
/// After this many searches, a part that fails is left as a whole.
constexpr int kMaxSearches = 16;

namespace {
/// A compiled part, or else why it is not.
struct Attempt {
  CompiledPart compiled;
  std::string error;
};

class Planner {
public:
  Planner(Graph &graph, const Options &options, const std::string &target)
      : graph(graph), options(options), target(target),
        units(formUnits(graph)) {}

  std::vector<PlannedPart> run();

private:
  Owned<QDQJob> createJob(const OnnxPart &part) const;
  Attempt &compile(const Nodes &nodes);
  Owned<QDQSurvey> survey(const Nodes &nodes);
  void learnShapes(const QDQSurvey &survey);
  void leaveCulprits(const Units &part);
  void searchForCulprit(const Units &part);

  Graph &graph;
  const Options &options;
  const std::string &target;
  std::vector<Unit> units;
  std::map<Nodes, Attempt> attempts;
  int numSearches = 0;
};
} // namespace

static size_t countLeft(const Nodes &nodes) {
  return llvm::count_if(nodes, std::mem_fn(&Node::isLeft));
}

static void leave(ArrayRef<Node *> nodes, const std::string &reason) {
  for (Node *node : nodes)
    if (!node->isLeft())
      node->refusal = reason;
}

Owned<QDQJob> Planner::createJob(const OnnxPart &part) const {
  auto job = create<QDQJob>(qdqJobCreateFromMemory, part.bytes.data(),
                            part.bytes.size(), /*name=*/nullptr);
  for (const auto &[location, bytes] : part.externalData)
    check(qdqJobAddExternalData(job.get(), location.c_str(), bytes.data(),
                                bytes.size()));
  return job;
}

Attempt &Planner::compile(const Nodes &nodes) {
  auto [entry, isNew] = attempts.try_emplace(nodes);
  Attempt &attempt = entry->second;
  if (!isNew)
    return attempt;

  OnnxPart part = writeOnnx(graph, nodes);
  Owned<QDQJob> job = createJob(part);
  check(qdqJobSetOption(job.get(), "target", target.c_str()));
  for (const auto &[name, value] : options.compilerOptions)
    check(qdqJobSetOption(job.get(), name.c_str(), value.c_str()));
  for (const auto &[name, bounds] : options.bounds) {
    std::string value =
        llvm::formatv("{0}={1}:{2}", name, bounds.first, bounds.second);
    if (llvm::is_contained(part.dimensions, name))
      check(qdqJobSetOption(job.get(), "dim", value.c_str()));
  }

  QDQBundle *bundle = nullptr;
  attempt.error = takeMessage(qdqJobCompile(job.get(), &bundle));
  attempt.compiled = {Owned<QDQBundle>(bundle), std::move(part.ports)};
  return attempt;
}

/// Leaves the nodes that the importer refuses. If it refuses the model as such,
/// for its opset say, that is all of them, and the result is null.
Owned<QDQSurvey> Planner::survey(const Nodes &nodes) {
  OnnxPart part = writeOnnx(graph, nodes, /*inputsAreForeign=*/graph.isNested);
  QDQSurvey *result = nullptr;
  if (QDQError *error = qdqJobSurvey(createJob(part).get(), &result)) {
    leave(nodes, takeMessage(error));
    return nullptr;
  }
  for (auto [index, node] : llvm::enumerate(nodes))
    if (const char *reason = qdqSurveyGetRefusal(result, index))
      leave(node, reason);
  return Owned<QDQSurvey>(result);
}

static Sizes readSizes(ArrayRef<QDQSize> given) {
  Sizes sizes;
  for (const QDQSize &size : given)
    sizes.push_back(size.formula ? Size{{}, size.formula} : Size{size.number});
  return sizes;
}

/// ONNX Runtime loses track of sizes at the first Reshape that is computed. The
/// importer does not, so a part's inputs get their shapes from it.
void Planner::learnShapes(const QDQSurvey &survey) {
  for (size_t index : llvm::seq(qdqSurveyGetNumValues(&survey))) {
    const QDQSurveyedValue &facts = *qdqSurveyGetValue(&survey, index);
    Value *value = graph.findValue(facts.name);
    if (!value)
      continue;
    value->shape = readSizes({facts.shape, facts.rank});
    if (facts.hasElements)
      value->elements = readSizes({facts.elements, facts.numElements});
  }
}

/// Finds the shortest start of `part` that fails, and leaves its last unit. The
/// steps double at first, so the work follows that length and not the part's.
void Planner::searchForCulprit(const Units &part) {
  auto getError = [&](size_t count) {
    Nodes nodes = getNodes(ArrayRef(part).take_front(count));
    return compile(nodes).error;
  };
  size_t good = 0, bad = part.size();
  while (good + 1 < bad) {
    size_t count = std::min(2 * good + 1, (good + bad) / 2);
    (getError(count).empty() ? good : bad) = count;
  }
  leave(part[good]->anchor, getError(bad));
}

/// Leaves at least one node of a part that does not compile.
void Planner::leaveCulprits(const Units &part) {
  Nodes nodes = getNodes(part);
  // A node may need at compile time what is now an input of its part.
  survey(nodes);
  if (countLeft(nodes) != 0)
    return;
  if (++numSearches <= kMaxSearches)
    searchForCulprit(part);
  else
    leave(nodes, compile(nodes).error);
}

std::vector<PlannedPart> Planner::run() {
  Nodes all;
  for (const Unit &unit : units)
    llvm::append_range(all, unit.nodes);
  for (Node *node : all)
    if (!node->isLeft())
      node->refusal = checkAttributes(*node);
  if (countLeft(all) == all.size())
    return {};

  // Most models compile as they are, and then the cache spares us the compiler.
  if (graph.isNested || countLeft(all) != 0 || !compile(all).error.empty())
    if (Owned<QDQSurvey> facts = survey(all))
      learnShapes(*facts);

  auto fails = [&](const Units &part) {
    return !compile(getNodes(part)).error.empty();
  };
  std::vector<Units> parts = formParts(units);
  while (llvm::any_of(parts, fails)) {
    llvm::for_each(llvm::make_filter_range(parts, fails),
                   [&](const Units &part) { leaveCulprits(part); });
    parts = formParts(units);
  }

  std::vector<PlannedPart> planned;
  for (const Units &part : parts) {
    Nodes nodes = getNodes(part);
    planned.push_back({nodes, std::move(compile(nodes).compiled)});
  }
  return planned;
}

std::vector<PlannedPart> planParts(Graph &graph, const Options &options,
                                   const std::string &target) {
  return Planner(graph, options, target).run();
}

std::string describeRefusals(const Graph &graph, bool isBrief) {
  using Kind = std::pair<std::string, std::string>;
  llvm::MapVector<Kind, std::vector<std::string>, std::map<Kind, unsigned>>
      groups;
  size_t count = 0;
  for (const Node &node : graph.nodes) {
    if (node.refusal.empty())
      continue;
    groups[{node.getOperatorName(), node.refusal}].push_back(node.name);
    ++count;
  }
  if (count == 0)
    return "";

  std::string text = llvm::formatv(
      "leaves {0} of {1} nodes to ONNX Runtime:", count, graph.nodes.size());
  for (const auto &[kind, names] : groups) {
    size_t shown = isBrief ? 1 : names.size();
    text +=
        llvm::formatv("\n  {0} '{1}'", kind.first,
                      llvm::join(ArrayRef(names).take_front(shown), "', '"));
    if (shown < names.size())
      text += llvm::formatv(" and {0} more", names.size() - shown);
    text += ": " + kind.second;
  }
  return text;
}

} // namespace qdq::provider
