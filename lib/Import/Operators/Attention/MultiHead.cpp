//===- MultiHead.cpp - ONNX Runtime's fusions of BERT's attention ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Formulas.h"
#include "Import/Build/Quantizers.h"
#include "Import/Checks.h"
#include "Import/OperatorTable.h"
#include "Import/Operators/Attention/Steps.h"

namespace qdq::importer {

/// Which keys a vector keeps, as [batch, key]. It starts with the end of each
/// sequence, and its length tells what follows. For a batch of 2:
///
///   [3, 2]                      nothing
///   [3, 2,  1, 0]               the start of each sequence
///   [3, 2,  0, 3, 6,  0, 3, 6]  offsets that only CUDA's kernels read
static Term keepRanges(Node &node, Term mask, const Extent &batch,
                       const Extent &numKeys) {
  Builder &builder = node.builder;
  Extent size = mask.getDim(0);
  if (size.isNumber())
    builder.expectNumber(batch, "the batch, which tells what the mask holds,");
  if (size != 2 * batch && size != 3 * batch + 2 &&
      !builder.expectEqual(
          size, batch,
          "expected a mask of {0}, {1} or {2} positions, but got {3}", batch,
          2 * batch, 3 * batch + 2, size))
    return builder.empty(ElementType::Bool, {batch, numKeys});
  Term bounds = mask.to(ElementType::I64),
       ends = sliceAxis(bounds, 0, 0, batch);
  Term starts = size == 2 * batch ? sliceAxis(bounds, 0, batch, batch)
                                  : builder.splat(ElementType::I64, batch, 0);
  Nest nest{{batch, numKeys},
            {{starts, builder.loops(1)}, {ends, builder.loops(1)}}};
  return builder.generate(nest, [&](Terms e) {
    return (e[0] <= builder.index(1)) & (builder.index(1) < e[1]);
  });
}

/// What padding adds to the scores, or null. The mask is a vector for
/// `keepRanges`, or has a 0 for padding in [batch, key] or [batch, query, key].
static Term getPenalties(Node &node, Term key, Term mask) {
  double penalty = node.getFloat("mask_filter_value", -10000);
  // A mask of [batch, 1] treats all keys alike, and softmax cancels that.
  if (!mask || (mask.getRank() == 2 && mask.getDim(1) == 1))
    return {};
  Extent numKeys = key.getDim(2);
  Term isKept = mask.getRank() == 1
                    ? keepRanges(node, mask, key.getDim(0), numKeys)
                    : mask > 0;
  const char *misfit =
      "expected a mask of rank 3 or less for {0} keys, but got shape {1}";
  std::string shown = formatList(mask.getShape());
  if (!node.expect(isKept.getRank() <= 3, misfit, numKeys, shown) ||
      !node.builder.expectEqual(isKept.getDim(-1), numKeys, misfit, numKeys,
                                shown))
    return {};
  Term penalties =
      select(isKept, 0, node.builder.scalar(key.getWideType(), penalty));
  return reshapeAxes(penalties, 1, 0, Shape(4 - isKept.getRank(), 1));
}

/// The first `numPast` keys and values come from a cache.
static Term attend(Node &node, Term query, Term key, Term value,
                   const Extent &numPast, Term mask, Term bias) {
  if (!expectHeads(node, query, key, value))
    return query;
  Attention attention(node, query, key, value);
  if (Term penalties = getPenalties(node, key, mask))
    attention.applyMask(penalties);
  if (bias && node.builder.expectEqual(
                  bias.getDim(3), key.getDim(2),
                  "expected an attention_bias for {0} keys, but got shape {1}",
                  key.getDim(2), formatList(bias.getShape())))
    attention.applyMask(bias);
  // Query i sees the cache and new keys 0 to i. The last query sees every key,
  // which matters where there are more new keys than queries.
  Builder &builder = node.builder;
  Extent numQueries = query.getDim(2), numKeys = key.getDim(2);
  if (node.getFlag("unidirectional") && !isAtMost(numQueries, 1)) {
    if (isAtMost(numKeys, numPast + numQueries)) {
      attention.startAt(numPast);
      attention.ahead = 0;
    } else {
      attention.applyMask(builder.generate({{numQueries, numKeys}}, [&](Terms) {
        Term own = builder.index(0);
        return (builder.index(1) <= own + numPast) | (own == numQueries - 1);
      }));
    }
  }
  return mergeHeads(attention.attend());
}

static Outputs importMultiHeadAttention(Node &node) {
  std::array<Term, 3> parts = {node[0], node[1], node[2]};
  if (!node.expect(node[1].getRank() <= 4 &&
                       node[1].getRank() == node[2].getRank(),
                   "packed keys and values are not supported"))
    return {};
  int64_t numHeads = node.getSize("num_heads");
  Extent start = 0;
  Term bias = node[3];
  for (Term &part : parts) {
    // Keys and values that come with a head axis already include their bias.
    if (part.getRank() != 3)
      continue;
    Extent size = part.getDim(2);
    if (bias && node.builder.expectAtMost(
                    start + size, bias.getDim(0),
                    "expected a bias for the query, key and value"))
      part = part + sliceAxis(bias, 0, start, size);
    start += size;
    part = splitHeads(part, numHeads);
  }
  auto [query, key, value] = parts;
  if (bias && node[1].getRank() == 3)
    node.builder.expectShape(bias, start, "the bias");
  // Without them, ONNX Runtime drops the past, against its own description.
  node.expect(!node[6] || (node.hasOutput(1) && node.hasOutput(2)),
              "expected the outputs present_key and present_value with a past");
  if (node[6])
    key = concat({node[6], key}, 2);
  if (node[7])
    value = concat({node[7], value}, 2);
  Extent numPast = node[6] ? node[6].getDim(2) : 0;
  return {attend(node, query, key, value, numPast, node[4], node[5]), key,
          value};
}

/// Projects `x` to queries, keys and values, and attends. `past` and the second
/// result stack the keys and the values.
static Outputs projectAndAttend(Node &node, Term x, Term weights, Term mask,
                                Term past, Term bias) {
  node.expect(!node.getFlag("do_rotary") &&
                  !node.getFlag("past_present_share_buffer"),
              "do_rotary and past_present_share_buffer are not supported");
  node.ignore({"rotary_embedding_dim"});
  // An end past the last key keeps them all, as in ONNX Runtime.
  if (mask && mask.getRank() == 1 && !isLess(mask.getDim(0), x.getDim(0)))
    requireRange(node,
                 sliceAxis(mask, 0, 0, minimum(mask.getDim(0), x.getDim(0))), 0,
                 INT32_MAX, "mask_index", "the end of a sequence");
  int64_t total =
      node.builder.expectNumber(weights.getDim(1), "the number of features");
  Numbers sizes = node.has("qkv_hidden_sizes")
                      ? node.getSizes("qkv_hidden_sizes", 3, 1)
                      : Numbers(3, total / 3);
  if ((node[2] && !node.builder.expectShape(node[2], {total}, "the bias")) ||
      !node.expect(llvm::sum_of(sizes) == total,
                   "cannot split {0} features into {1}", total,
                   formatList(sizes)) ||
      (past &&
       !node.builder.expectEqual(past.getDim(0), 2,
                                 "expected the past to stack keys and values")))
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
  Outputs outputs = attend(node, parts[0], parts[1], parts[2],
                           past ? past.getDim(3) : 0, mask, bias);
  if (node.hasOutput(1))
    outputs.push_back(concat(
        {reshapeAxes(parts[1], 0, 0, {1}), reshapeAxes(parts[2], 0, 0, {1})},
        0));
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
  constexpr const char *fused =
      "no rotary embedding, shared cache buffer or mask of rank 4";
  static constexpr Operator operators[] = {
      {"com.microsoft.MultiHeadAttention",
       "float[3] float[3+] float[3+] float[1]? int[1+]? float[4]? float[4]? "
       "float[4]?",
       importMultiHeadAttention,
       "no packed inputs, shared cache buffer or `qk` output"},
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
