//===- Loss.cpp - How far predictions are from their labels ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Formulas.h"
#include "Import/Checks.h"
#include "Import/OperatorTable.h"

namespace qdq::importer {

/// From `logs` of [N, C, ...] in at least 32 bits, and the node's labels of
/// [N, ...] and weights of [C].
static Term computeLoss(Node &node, Term logs) {
  Builder &builder = node.builder;
  Term labels = node[1].to(ElementType::I64), weights = node[2];
  StringRef reduction = node.getChoice("reduction", {"mean", "sum", "none"});
  Extent classes = logs.getDim(1);
  Shape shape(logs.getShape());
  shape.erase(shape.begin() + 1);
  if (!builder.expectShape(labels, shape, "the labels") ||
      (weights && !(builder.expectShape(weights, classes, "the weights") &&
                    builder.expectSameType(node[0], weights))) ||
      !builder.expectAtMost(1, classes, "expected at least one class"))
    return node[0];

  Term counts = node.has("ignore_index")
                    ? labels != double(node.getInt("ignore_index"))
                    : builder.splat(ElementType::Bool, shape, 1);
  labels = select(counts, labels, 0);
  requireRange(node, labels, 0, classes - 1, "label", "the last class");
  Term picked =
      reshape(gatherElements(logs, 1, reshapeAxes(labels, 1, 0, {1})), shape);
  Term shares = weights ? select(counts, gather(weights, 0, labels).widen(), 0)
                        : counts.to(logs.getType());
  Term losses = select(counts, -picked * shares, 0);
  if (reduction != "none") {
    Axes all = getAxisRange(0, shape.size());
    losses = sum(losses, all);
    losses =
        reshape(reduction == "mean" ? losses / sum(shares, all) : losses, {});
  }
  return losses.to(node[0].getType());
}

static Outputs importLikelihoodLoss(Node &node) {
  return computeLoss(node, node[0].widen());
}

static Outputs importCrossEntropyLoss(Node &node) {
  Term shifted = mapBelowMaximum(node[0], {1}, [](Term x) { return x; });
  Term logs = shifted - log(sum(shifted, {1}, exp));
  return {computeLoss(node, logs), logs.to(node[0].getType())};
}

ArrayRef<Operator> getLossOperators() {
  static constexpr Operator operators[] = {
      {"NegativeLogLikelihoodLoss", "float[2+] int[1+] float[1]?",
       importLikelihoodLoss},
      {"SoftmaxCrossEntropyLoss", "float[2+] int[1+] float[1]?",
       importCrossEntropyLoss},
  };
  return operators;
}

} // namespace qdq::importer
