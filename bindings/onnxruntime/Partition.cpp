//===- Partition.cpp - Groups the nodes that QDQ takes into parts ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/onnxruntime/Partition.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/STLExtras.h"

using llvm::ArrayRef;

namespace qdq::provider {

//===----------------------------------------------------------------------===//
// Units
//===----------------------------------------------------------------------===//

static Node *getSoleConsumer(const Node &node) {
  const Value *output = node.outputs.size() == 1 ? node.outputs[0] : nullptr;
  if (!output || output->isGraphOutput || output->consumers.empty() ||
      !llvm::all_equal(output->consumers))
    return nullptr;
  return output->consumers.front();
}

/// Whether a node waits for nothing but its first input.
static bool hasConstantParameters(const Node &node) {
  return !node.inputs.empty() && node.inputs[0] &&
         llvm::none_of(llvm::drop_begin(node.inputs),
                       [](Value *input) { return input && input->producer; });
}

static bool isQuantize(const Node *node) {
  return node && node->type == "QuantizeLinear" && hasConstantParameters(*node);
}

/// The operator that a DequantizeLinear belongs to. ONNX Runtime has given each
/// reader a copy of its own.
static Node *findLaterPartner(const Node &node) {
  return node.type == "DequantizeLinear" ? getSoleConsumer(node) : nullptr;
}

/// The node that a QuantizeLinear belongs to, or an activation before one.
static Node *findEarlierPartner(const Node &node) {
  bool isActivation = (node.type == "Relu" || node.type == "Clip") &&
                      hasConstantParameters(node) &&
                      isQuantize(getSoleConsumer(node));
  if (!isQuantize(&node) && !isActivation)
    return nullptr;
  Node *producer = node.inputs[0]->producer;
  return producer && !findLaterPartner(*producer) ? producer : nullptr;
}

// A unit takes its anchor's place in the order. That moves a node later only if
// nothing outside the unit reads it, and earlier only if it waits for nothing
// outside the unit.
std::vector<Unit> formUnits(Graph &graph) {
  llvm::DenseMap<const Node *, Node *> anchors;
  for (Node &node : graph.nodes) {
    Node *partner = findEarlierPartner(node);
    anchors.try_emplace(&node, partner ? anchors.lookup(partner) : &node);
  }
  for (Node &node : llvm::reverse(graph.nodes))
    if (Node *partner = findLaterPartner(node))
      anchors[&node] = anchors.lookup(partner);

  std::vector<Unit> units;
  llvm::DenseMap<const Node *, size_t> positions;
  for (Node &node : graph.nodes) {
    if (anchors.lookup(&node) == &node) {
      positions[&node] = units.size();
      units.push_back({&node});
    }
  }
  for (Node &node : graph.nodes)
    units[positions.at(anchors.at(&node))].nodes.push_back(&node);
  return units;
}

Nodes getNodes(ArrayRef<const Unit *> units) {
  Nodes nodes;
  for (const Unit *unit : units)
    llvm::append_range(nodes, unit->nodes);
  return nodes;
}

//===----------------------------------------------------------------------===//
// Parts
//===----------------------------------------------------------------------===//

static void leaveTogether(const Unit &unit) {
  if (llvm::none_of(unit.nodes, std::mem_fn(&Node::isLeft)))
    return;
  for (Node *node : unit.nodes)
    if (!node->isLeft())
      node->refusal = "it is kept with a quantized operator that is left";
}

// A unit's depth is the most times that a path from it to the graph's outputs
// leaves QDQ. Units of one depth form a part, so a path that leaves a part
// comes back at a smaller depth, if at all.
//
// Counting from the outputs puts each unit as late as it can be. So what a part
// computes from constants and shapes stays beside its readers, where the
// compiler can fold it.
std::vector<Units> formParts(ArrayRef<Unit> units) {
  llvm::for_each(units, leaveTogether);

  llvm::DenseMap<const Node *, size_t> depths;
  std::map<size_t, Units, std::greater<>> parts;
  for (const Unit &unit : llvm::reverse(units)) {
    bool isOurs = !unit.anchor->isLeft();
    size_t depth = 0;
    for (const Node *node : unit.nodes)
      for (const Value *output : node->outputs)
        if (output)
          for (const Node *consumer : output->consumers)
            depth = std::max(depth, depths.lookup(consumer) +
                                        (isOurs && consumer->isLeft()));
    for (const Node *node : unit.nodes)
      depths[node] = depth;
    if (isOurs)
      parts[depth].push_back(&unit);
  }

  std::vector<Units> result;
  for (const auto &[depth, part] : parts)
    result.emplace_back(part.rbegin(), part.rend());
  return result;
}

} // namespace qdq::provider
