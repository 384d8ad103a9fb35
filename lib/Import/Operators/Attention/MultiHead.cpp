//===- MultiHead.cpp - ONNX Runtime's fusions of BERT's attention ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Formulas.h"
#include "Import/Build/Quantizers.h"
#include "Import/OperatorTable.h"
#include "Import/Operators/Attention/Steps.h"

namespace qdq::importer {

/// Adds `mask_filter_value` to the scores of padding. The mask has a 0 for each
/// such key, or else is a vector of the sequences' ends and maybe their starts.
static Term penalizePadding(Node &node, Term scores, Term mask) {
  Builder &builder = node.builder;
  double penalty = node.getFloat("mask_filter_value", -10000);
  if (!mask)
    return scores;
  int64_t batch = scores.getDim(0);
  Term isKept;
  if (mask.getRank() == 1) {
    Term bounds = mask.to(ElementType::I64);
    if (mask.getDim(0) == batch)
      bounds = pad(bounds, 0, batch, bounds.literal(0));
    if (!builder.expectShape(bounds, 2 * batch, "a mask of ends and starts"))
      return scores;
    Nest nest{{batch, scores.getDim(4)}};
    for (int64_t first : {batch, int64_t(0)})
      nest.inputs.push_back(
          {sliceAxis(bounds, 0, first, batch), builder.loops(1)});
    isKept = builder.generate(nest, [&](Terms e) {
      return (e[0] <= builder.index(1)) & (builder.index(1) < e[1]);
    });
  } else if (node.expect(mask.getRank() <= 3,
                         "a mask of rank {0} is not supported",
                         mask.getRank())) {
    isKept = mask > 0;
  } else {
    return scores;
  }
  Term penalties = select(isKept, 0, scores.literal(penalty));
  return applyMask(
      scores, reshapeAxes(penalties, 1, 0, Shape(4 - isKept.getRank(), 1)));
}

static Term attend(Node &node, Term query, Term key, Term value, Term mask,
                   Term bias) {
  if (!expectHeads(node, query, key, value))
    return query;
  Term scores = penalizePadding(node, getScores(node, query, key), mask);
  if (bias)
    scores = applyMask(scores, bias);
  int64_t numPast = key.getDim(2) - query.getDim(2);
  if (node.getFlag("unidirectional"))
    scores =
        hideKeys(scores, {}, [&](Terms e) { return e[1] <= e[0] + numPast; });
  return mergeHeads(weighValues(softmax(scores, 4), value));
}

static Outputs importMultiHeadAttention(Node &node) {
  int64_t numHeads = node.getSize("num_heads"), start = 0;
  std::array<Term, 3> parts = {node[0], node[1], node[2]};
  for (Term &part : parts) {
    // Keys and values that come with a head axis have had their bias.
    if (part.getRank() != 3)
      continue;
    int64_t size = part.getDim(2);
    if (node[3] && node.expect(start + size <= node[3].getDim(0),
                               "expected a bias for the query, key and value"))
      part = part + sliceAxis(node[3], 0, start, size);
    start += size;
    part = splitHeads(part, numHeads);
  }
  auto [query, key, value] = parts;
  if (!node.expect(key.getRank() == 4 && node[1].getRank() == node[2].getRank(),
                   "packed keys and values are not supported"))
    return {};
  if (node[6])
    key = concat({node[6], key}, 2);
  if (node[7])
    value = concat({node[7], value}, 2);
  return {attend(node, query, key, value, node[4], node[5]), key, value};
}

/// Projects `x` to queries, keys and values, and attends. `past` and the second
/// result stack the keys and the values.
static Outputs projectAndAttend(Node &node, Term x, Term weights, Term mask,
                                Term past, Term bias) {
  node.expect(!node.getFlag("do_rotary") &&
                  !node.getFlag("past_present_share_buffer"),
              "do_rotary and past_present_share_buffer are not supported");
  int64_t total = weights.getDim(1);
  Shape sizes = node.has("qkv_hidden_sizes")
                    ? node.getSizes("qkv_hidden_sizes", 3, 1)
                    : Shape(3, total / 3);
  if (!node.expect(llvm::sum_of(sizes) == total,
                   "cannot split {0} features into {1}", total,
                   formatList(sizes)) ||
      !node.expect(!past || past.getDim(0) == 2,
                   "expected the past to stack keys and values"))
    return {};
  Term all = contract(getMatmulNest(x, weights));
  all = (node[2] ? all + node[2].widen() : all).to(x.getType());
  if (!node.builder.expectShape(all, {x.getDim(0), x.getDim(1), total},
                                "the projections"))
    return {};

  SmallVector<Term> parts;
  for (int64_t i = 0, start = 0; i < 3; start += sizes[i++]) {
    Term part = splitHeads(sliceAxis(all, 2, start, sizes[i]),
                           node.getSize("num_heads"));
    if (past && i > 0)
      part = concat({reshapeAxes(sliceAxis(past, 0, i - 1, 1), 0, 1, {}), part},
                    2);
    parts.push_back(part);
  }
  Outputs outputs = attend(node, parts[0], parts[1], parts[2], mask, bias);
  if (node.hasOutput(1))
    outputs.push_back(concat(
        {reshapeAxes(parts[1], 0, 0, 1), reshapeAxes(parts[2], 0, 0, 1)}, 0));
  return outputs;
}

static Outputs importContribAttention(Node &node) {
  return projectAndAttend(node, node[0], node[1], node[3], node[4], node[5]);
}

static Outputs importQAttention(Node &node) {
  ElementType real = node[2].getType();
  Term x = Quantizer::perTensor(node[3], node[6]).dequantize(node[0], real);
  Term weights = Quantizer::along(node[1], 1, node[4], node[7], "the weight")
                     .dequantize(node[1], real);
  return projectAndAttend(node, x, weights, node[5], node[8], Term());
}

ArrayRef<Operator> getMultiHeadAttentionOperators() {
  constexpr const char *fused = "no rotary embedding or shared cache buffer";
  static constexpr Operator operators[] = {
      {"com.microsoft.MultiHeadAttention",
       "float[3] float[3+] float[3+] float[1]? int[1+]? float[4]? float[4]? "
       "float[4]?",
       importMultiHeadAttention, "no packed inputs or shared cache buffer"},
      {"com.microsoft.Attention",
       "float[3] float[2] float[1]? int[1+]? float[5]? float[4]?",
       importContribAttention, fused},
      {"com.microsoft.QAttention",
       "byte[3] byte[2] float[1] float float int[1+]? byte? byte? float[5]?",
       importQAttention, fused},
  };
  return operators;
}

} // namespace qdq::importer
