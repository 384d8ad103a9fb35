//===- Gates.cpp - Fused biases, gates and norms --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Activations.h"
#include "Import/Build/Formulas.h"
#include "Import/OperatorTable.h"

namespace qdq::importer {

/// The softmax runs over all the axes from `axis` on. The bias has fewer rows
/// than the data: each serves a run of rows, or they repeat as a whole.
static Outputs importBiasSoftmax(Node &node) {
  Term x = node[0], bias = node[1];
  int64_t axis = node.getAxis(x.getRank(), 1);
  bool servesRuns = node.getInt("is_inner_broadcast") != 0;
  Extent rows = multiplySizes(x.getShape().take_front(axis));
  Extent length = multiplySizes(x.getShape().drop_front(axis));
  // The fusion leaves both shapes as they were for the Add.
  Extent ownRows = multiplySizes(
      bias.getShape().drop_back(std::min(bias.getRank(), x.getRank() - axis)));
  std::optional<Extent> copies = divideExactly(rows, ownRows);
  const char *misfit = "a bias of shape {0} does not fit data of shape {1}";
  std::string own = formatList(bias.getShape()), all = formatList(x.getShape());
  if (!node.expect(copies.has_value(), misfit, own, all) ||
      !node.builder.expectEqual(bias.getNumElements(), ownRows * length, misfit,
                                own, all))
    return {};
  Shape shape = {*copies, ownRows, length}, biasShape = {1, ownRows, length};
  if (servesRuns) {
    std::swap(shape[0], shape[1]);
    std::swap(biasShape[0], biasShape[1]);
  }
  return reshape(softmax(reshape(x, shape) + reshape(bias, biasShape), {2}),
                 x.getShape());
}

static Outputs importBiasAdd(Node &node) { return node[0] + node[1] + node[2]; }

/// The two halves of the last axis.
static std::pair<Term, Term> splitInHalves(Term x) {
  Extent size = x.getDim(-1), half = size / 2;
  x.getBuilder().expectEqual(size % 2, 0,
                             "expected an even last size, but got {0}", size);
  int64_t axis = x.getRank() - 1;
  return {sliceAxis(x, axis, 0, half), sliceAxis(x, axis, half, half)};
}

static Outputs importBiasSplitGelu(Node &node) {
  auto [linear, gate] = splitInHalves(node[0] + node[1]);
  return mapWide({linear, gate}, [](Terms e) { return e[0] * gelu(e[1]); });
}

static Outputs importStandardSwiGLU(Node &node) {
  double alpha = node.getFloat("alpha", 1);
  node.builder.expectShape(node[1], node[0].getShape(), "B");
  return mapWide({node[0], node[1]},
                 [&](Terms e) { return swish(e[0], alpha) * e[1]; });
}

static Outputs importSwiGLU(Node &node) {
  double alpha = node.getFloat("activation_alpha", 1);
  double beta = node.getFloat("activation_beta", 0);
  double limit = node.getFloat("limit", 0);
  bool roundsGate = node.getInt("round_activation", 0) != 0;
  auto [gates, ups] =
      node[1] ? std::pair(node[0], node[1]) : splitInHalves(node[0]);
  node.builder.expectShape(ups, gates.getShape(), "up");
  return mapWide({gates, ups}, [&](Terms e) {
    Term gate = swish(limit > 0 ? minimum(e[0], limit) : e[0], alpha);
    Term up = limit > 0 ? clamp(e[1], -limit, limit) : e[1];
    if (roundsGate)
      gate = gate.to(node[0].getType()).widen();
    return gate * (beta == 0 ? up : up + beta);
  });
}

static Outputs importScaledSiLU(Node &node) {
  Term x = node[0];
  Term scale = node.builder.scalar(x.getWideType(), node.getFloat("alpha", 1));
  if (node[1])
    scale = getOnlyElement(node[1]).to(x.getWideType());
  Term scaled = (x.widen() * scale).to(x.getType());
  return scaled * sigmoid(scaled);
}

static Outputs importGatedAdd(Node &node) {
  Term y = node[0] + node[1] * node[2];
  node.builder.expectShape(y, node[0].getShape(), "the gated sum");
  return y;
}

/// The decay and the rate of a linear attention.
static Outputs importLinearAttentionGate(Node &node) {
  Term decay = mapWide({node[0], node[1], node[2]},
                       [](Terms e) { return e[2] * softplus(e[0] + e[1]); });
  return {decay, node[3] ? sigmoid(node[3]) : Term()};
}

/// Normalizes each run of the last axis that is as long as the scale.
static Outputs importGatedRMSNorm(Node &node) {
  Term x = node[0], scale = node[1];
  bool isSigmoid =
      node.getChoice("activation", {"silu", "swish", "sigmoid"}) == "sigmoid";
  double epsilon = node.getFloat("epsilon", 1e-5f);
  Extent size = scale.getDim(0);
  if (!node.builder.expectShape(node[2], x.getShape(), "the gate") ||
      !node.builder.expectEqual(
          x.getDim(-1) % size, 0,
          "expected the last size to be a multiple of {0}, but got {1}", size,
          x.getDim(-1)))
    return {};
  Term heads = reshapeAxes(x, x.getRank() - 1, 1, {x.getDim(-1) / size, size});
  Term inverse = map(mean(heads, x.getRank(), square),
                     [&](Term e) { return 1 / sqrt(e + epsilon); });
  Term y = mapWide({heads, inverse, scale, reshape(node[2], heads.getShape())},
                   [&](Terms e) {
                     Term scaled = e[0] * e[1] * e[2];
                     return scaled * (isSigmoid ? sigmoid(e[3]) : swish(e[3]));
                   });
  return reshape(y, x.getShape());
}

/// GroupNormalization of `x`, perhaps with its channels last and a SiLU.
static Term normalizeGroups(Node &node, Term x) {
  int64_t channels = node.getFlag("channels_last", true) ? x.getRank() - 1 : 1;
  int64_t groups = node.getSize("groups");
  bool activates = node.getFlag("activation");
  double epsilon = node.getFloat("epsilon", 1e-5f);
  Term first = moveAxis(x, channels, 1);
  Extent count = first.getDim(1);
  if (!node.builder.expectEqual(
          count % groups, 0,
          "expected groups to divide {0} channels, but got {1}", count,
          groups) ||
      !node.builder.expectShape(node[1], count, "gamma") ||
      !node.builder.expectShape(node[2], count, "beta"))
    return x;
  Term grouped = reshapeAxes(first, 1, 1, {groups, count / groups}).widen();
  Axes axes = getAxisRange(2, grouped.getRank());
  Term centered = grouped - mean(grouped, axes);
  Term inverse = map(mean(centered, axes, square),
                     [&](Term e) { return 1 / sqrt(e + epsilon); });
  auto align = [&](Term parameter) {
    return alignWith(reshape(parameter, {groups, count / groups}), 1,
                     grouped.getRank());
  };
  Term y = mapWide({centered, inverse, align(node[1]), align(node[2])},
                   [&](Terms e) {
                     Term scaled = e[0] * e[1] * e[2] + e[3];
                     return activates ? swish(scaled) : scaled;
                   });
  return moveAxis(reshape(y.to(x.getType()), first.getShape()), 1, channels);
}

/// The skip has the shape of the input, or one value for each image and
/// channel.
static Outputs importSkipGroupNorm(Node &node) {
  Term x = node[0], skip = node[3];
  bool isLast = node.getFlag("channels_last", true);
  if (skip.getRank() == 2)
    skip = reshapeAxes(skip, isLast ? 1 : 2, 0, Shape(x.getRank() - 2, 1));
  Term total = x + skip;
  if (node[4])
    total = total + (isLast ? node[4] : alignWith(node[4], 1, x.getRank()));
  node.builder.expectShape(total, x.getShape(), "the sum with skip");
  return {normalizeGroups(node, total), total};
}

ArrayRef<Operator> getFusedGateOperators() {
  static constexpr Operator operators[] = {
      {"SwiGLU", "float float", importStandardSwiGLU},
      {"com.microsoft.SwiGLU", "float[1+] float[1+]?", importSwiGLU},
      {"com.microsoft.BiasSoftmax", "float[1+] float", importBiasSoftmax},
      {"com.microsoft.BiasAdd", "float float float", importBiasAdd},
      {"com.microsoft.BiasSplitGelu", "float[1+] float[1]",
       importBiasSplitGelu},
      {"com.microsoft.ScaledSiLU", "float float?", importScaledSiLU},
      {"com.microsoft.GatedAdd", "float float float", importGatedAdd,
       "no `gate_weight`"},
      {"com.microsoft.LinearAttentionGate", "float float[1] float[1] float?",
       importLinearAttentionGate},
      {"com.microsoft.GatedRMSNorm", "float[1+] float[1] float",
       importGatedRMSNorm},
      {"com.microsoft.GroupNorm", "float[3+] float[1] float[1]",
       [](Node &node) -> Outputs { return normalizeGroups(node, node[0]); }},
      {"com.microsoft.SkipGroupNorm",
       "float[3+] float[1] float[1] float[2+] float[1]?", importSkipGroupNorm},
  };
  return operators;
}

} // namespace qdq::importer
