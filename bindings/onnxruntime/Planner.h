//===- Planner.h - Finds and compiles the parts that QDQ runs -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_BINDINGS_ONNXRUNTIME_PLANNER_H
#define QDQ_BINDINGS_ONNXRUNTIME_PLANNER_H

#include "bindings/onnxruntime/OnnxWriter.h"

namespace qdq::provider {

/// What it takes to run a part, with nothing borrowed from the graph.
struct CompiledPart {
  Owned<QDQBundle> bundle;
  Ports ports;
};

struct PlannedPart {
  Nodes nodes;
  CompiledPart compiled;
};

/// Compiles as much of `graph` as it can for `target`, and gives every other
/// node its refusal.
///
/// ONNX Runtime has no way back once a provider has claimed a node. So a node
/// is claimed only after the part that holds it has compiled.
std::vector<PlannedPart> planParts(Graph &graph, const Options &options,
                                   const std::string &target);

/// Lists the refused nodes by operator and reason; empty if there are none.
/// With `isBrief`, it names only the first node of each group.
std::string describeRefusals(const Graph &graph, bool isBrief);

} // namespace qdq::provider

#endif // QDQ_BINDINGS_ONNXRUNTIME_PLANNER_H
