//===- Partition.h - Groups the nodes that QDQ takes into parts -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_BINDINGS_ONNXRUNTIME_PARTITION_H
#define QDQ_BINDINGS_ONNXRUNTIME_PARTITION_H

#include "bindings/onnxruntime/Graph.h"

namespace qdq::provider {

/// Nodes, each after those that it reads from.
using Nodes = std::vector<Node *>;

/// Nodes that one provider must run together: an operator, with the
/// DequantizeLinear nodes before it and the QuantizeLinear nodes after it. Cut
/// apart, neither side could compute on the integers.
struct Unit {
  Node *anchor;
  Nodes nodes;
};
using Units = std::vector<const Unit *>;

/// Each unit comes after those that it reads from.
std::vector<Unit> formUnits(Graph &graph);

/// Leaves all of a unit to ONNX Runtime if one of its nodes is left, and groups
/// the other units into as few parts as can be. No path leaves a part and
/// enters it again.
std::vector<Units> formParts(llvm::ArrayRef<Unit> units);

Nodes getNodes(llvm::ArrayRef<const Unit *> units);

} // namespace qdq::provider

#endif // QDQ_BINDINGS_ONNXRUNTIME_PARTITION_H
