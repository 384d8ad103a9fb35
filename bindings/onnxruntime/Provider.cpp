//===- Provider.cpp - The provider of one session -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/onnxruntime/Provider.h"

#include "bindings/onnxruntime/Context.h"
#include "bindings/onnxruntime/Kernel.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

using llvm::ArrayRef;

namespace qdq::provider {

Provider::Provider(Options options, SharedDevice device,
                   const OrtLogger &logger)
    : OrtEp{kApiVersion}, options(std::move(options)),
      device(std::move(device)), logger(&logger) {
  GetName = [](const OrtEp *) noexcept { return kProviderName; };
  GetCapability = [](OrtEp *self, const OrtGraph *graph,
                     OrtEpGraphSupportInfo *support) noexcept {
    return guard([&] {
      static_cast<Provider *>(self)->claimParts(Ort::ConstGraph(graph),
                                                *support);
    });
  };
  Compile = [](OrtEp *self, const OrtGraph **graphs, const OrtNode **fusedNodes,
               size_t count, OrtNodeComputeInfo **kernels,
               OrtNode **contextNodes) noexcept {
    return guard([&] {
      static_cast<Provider *>(self)->createKernels({graphs, count}, fusedNodes,
                                                   kernels, contextNodes);
    });
  };
  ReleaseNodeComputeInfos = [](OrtEp *, OrtNodeComputeInfo **kernels,
                               size_t count) noexcept {
    for (OrtNodeComputeInfo *kernel : ArrayRef(kernels, count))
      delete static_cast<Kernel *>(kernel);
  };
}

//===----------------------------------------------------------------------===//
// Claiming
//===----------------------------------------------------------------------===//

void Provider::checkDimensionNames(Ort::ConstGraph source) const {
  std::set<std::string> names;
  std::vector<Ort::ConstValueInfo> ports = source.GetInputs();
  llvm::append_range(ports, source.GetOutputs());
  for (Ort::ConstValueInfo port : ports)
    if (port.TypeInfo().GetONNXType() == ONNX_TYPE_TENSOR)
      for (const char *name :
           port.TypeInfo().GetTensorTypeAndShapeInfo().GetSymbolicDimensions())
        names.insert(name ? name : "");
  for (const auto &[name, bounds] : options.bounds)
    if (name.empty() || !names.count(name))
      fail(ORT_INVALID_ARGUMENT,
           "option 'dim.{0}': no input or output of the model has that "
           "dimension",
           name);
}

std::vector<PlannedPart> Provider::findParts(Graph &graph,
                                             Ort::ConstGraph source) {
  // An EPContext model is loaded with no compiler, so what was left stays left.
  if (llvm::any_of(graph.nodes, isOwnContextNode)) {
    std::vector<PlannedPart> parts;
    for (Node &node : graph.nodes)
      if (isOwnContextNode(node) && !node.isTaken)
        parts.push_back(
            {{&node},
             readContextNode(node, options.context, source.GetModelPath())});
    return parts;
  }

  if (!graph.isNested)
    checkDimensionNames(source);
  else if (options.context.isEnabled)
    for (Node &node : graph.nodes)
      node.refusal = "an EPContext model cannot hold parts of a subgraph";
  return planParts(graph, options,
                   options.target.empty() ? qdqDeviceGetTarget(device.get())
                                          : options.target);
}

void Provider::takeNotes(const Graph &graph, ArrayRef<PlannedPart> parts) {
  notes = {
      {ORT_LOGGING_LEVEL_WARNING,
       describeRefusals(graph, /*isBrief=*/logger.GetLoggingSeverityLevel() >
                                   ORT_LOGGING_LEVEL_INFO)}};
  for (const PlannedPart &part : parts) {
    const QDQBundle *bundle = part.compiled.bundle.get();
    for (size_t index : llvm::seq(qdqBundleGetNumWarnings(bundle)))
      notes.emplace_back(ORT_LOGGING_LEVEL_WARNING,
                         qdqBundleGetWarning(bundle, index));
    const char *origin = isOwnContextNode(*part.nodes.front()) ? "precompiled"
                         : qdqBundleIsFromCache(bundle)        ? "cached"
                                                               : "compiled";
    notes.emplace_back(
        ORT_LOGGING_LEVEL_INFO,
        llvm::formatv(
            "takes {0} of {1} nodes, from '{2}' to '{3}', {4} for {5}",
            part.nodes.size(), graph.nodes.size(), part.nodes.front()->name,
            part.nodes.back()->name, origin, qdqBundleGetTarget(bundle)));
  }
}

void Provider::logNotes() {
  for (const auto &[level, text] : std::exchange(notes, {}))
    if (!text.empty() &&
        (level != ORT_LOGGING_LEVEL_WARNING || warnings.insert(text).second))
      log(logger, level, text);
}

static void claim(ArrayRef<Node *> nodes, OrtEpGraphSupportInfo &support) {
  std::vector<const OrtNode *> sources;
  for (const Node *node : nodes)
    sources.push_back(node->source);
  // The bundle holds the weights, so ONNX Runtime may let go of its own.
  OrtNodeFusionOptions fusion{
      kApiVersion,
      /*drop_constant_initializers=*/!isOwnContextNode(*nodes.front())};
  Ort::ThrowOnError(Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(
      &support, sources.data(), sources.size(), &fusion));
}

void Provider::claimParts(Ort::ConstGraph source,
                          OrtEpGraphSupportInfo &support) {
  Graph graph(source, options);
  std::vector<PlannedPart> parts;
  try {
    parts = findParts(graph, source);
  } catch (const Ort::Exception &error) {
    // ONNX Runtime only logs an error from here, and runs the model without us.
    // One from `createKernels` fails the session, so it is given a node.
    auto node = llvm::find_if_not(graph.nodes, std::mem_fn(&Node::isTaken));
    if (node == graph.nodes.end() ||
        !llvm::is_contained({ORT_INVALID_ARGUMENT, ORT_INVALID_GRAPH},
                            error.GetOrtErrorCode()))
      throw;
    mistake = error;
    return claim(&*node, support);
  }
  takeNotes(graph, parts);
  if (parts.empty())
    logNotes();

  claimed.clear();
  for (PlannedPart &part : parts) {
    claim(part.nodes, support);
    claimed[part.nodes.front()->source.GetId()] = std::move(part.compiled);
  }
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

static CompiledPart takePart(std::map<size_t, CompiledPart> &claimed,
                             Ort::ConstGraph graph) {
  for (Ort::ConstNode node : graph.GetNodes())
    if (auto entry = claimed.extract(node.GetId()))
      return std::move(entry.mapped());
  fail(ORT_EP_FAIL, "{0} did not claim the nodes of '{1}'", kProviderName,
       graph.GetName());
}

void Provider::createKernels(ArrayRef<const OrtGraph *> graphs,
                             const OrtNode **fusedNodes,
                             OrtNodeComputeInfo **kernels,
                             OrtNode **contextNodes) {
  if (mistake)
    throw *mistake;
  logNotes();
  for (auto [index, given] : llvm::enumerate(graphs)) {
    Ort::ConstGraph graph(given);
    Ort::ConstNode fused(fusedNodes[index]);
    CompiledPart part = takePart(claimed, graph);
    kernels[index] = new Kernel(part, fused, *device);
    if (options.context.isEnabled)
      contextNodes[index] =
          writeContextNode(part, fused.GetName(), numContextNodes++,
                           options.context, graph.GetModelPath())
              .release();
  }
}

} // namespace qdq::provider
