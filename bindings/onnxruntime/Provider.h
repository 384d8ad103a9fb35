//===- Provider.h - The provider of one session ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_BINDINGS_ONNXRUNTIME_PROVIDER_H
#define QDQ_BINDINGS_ONNXRUNTIME_PROVIDER_H

#include "bindings/onnxruntime/Planner.h"

#include <set>

namespace qdq::provider {

/// ONNX Runtime first asks which nodes of a graph we take, and then for the
/// kernel of each part. It does so for each subgraph too, the innermost first.
class Provider : public OrtEp {
public:
  Provider(Options options, SharedDevice device, const OrtLogger &logger);

private:
  void claimParts(Ort::ConstGraph source, OrtEpGraphSupportInfo &support);
  std::vector<PlannedPart> findParts(Graph &graph, Ort::ConstGraph source);
  void checkDimensionNames(Ort::ConstGraph source) const;
  void takeNotes(const Graph &graph, llvm::ArrayRef<PlannedPart> parts);
  void logNotes();
  void createKernels(llvm::ArrayRef<const OrtGraph *> graphs,
                     const OrtNode **fusedNodes, OrtNodeComputeInfo **kernels,
                     OrtNode **contextNodes);

  Options options;
  SharedDevice device;
  Ort::Logger logger;

  /// The parts that were last claimed, by the id of each one's first node.
  std::map<size_t, CompiledPart> claimed;
  /// A mistake of the user's that the next `createKernels` is to throw.
  std::optional<Ort::Exception> mistake;
  size_t numContextNodes = 0;
  /// On the graph that was last offered. They wait for its kernels, since a
  /// graph with functions is offered again once those are inlined.
  std::vector<std::pair<OrtLoggingLevel, std::string>> notes;
  std::set<std::string> warnings;
};

} // namespace qdq::provider

#endif // QDQ_BINDINGS_ONNXRUNTIME_PROVIDER_H
