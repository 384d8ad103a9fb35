//===- Standard.cpp - ONNX's own Attention --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Formulas.h"
#include "Import/Checks.h"
#include "Import/OperatorTable.h"
#include "Import/Operators/Attention/Steps.h"

namespace qdq::importer {

/// Sets the scores of the keys that `attention` hides to minus infinity.
static Term hideKeys(Term scores, const Attention &attention) {
  Builder &builder = scores.getBuilder();
  auto orElse = [&](Term vector, double otherwise) {
    return vector ? alignWith(vector, 0, 4)
                  : builder.scalar(ElementType::I64, otherwise);
  };
  auto getReach = [](int64_t reach) {
    return reach < 0 ? kInfinity : double(reach);
  };
  return map({scores, orElse(attention.starts, 0),
              orElse(attention.lengths, kInfinity)},
             [&](Terms e) {
               Term key = builder.index(3),
                    distance = builder.index(2) + e[1] - key;
               Term isNear = (distance <= getReach(attention.behind)) &
                             (-distance <= getReach(attention.ahead));
               return select(isNear & (key < e[2]), e[0], -kInfinity);
             });
}

static Outputs importAttention(Node &node) {
  Term query = node[0], key = node[1], value = node[2];
  Term mask = node[3], lengths = node[6];
  bool isFlat = query.getRank() == 3;
  int64_t stage = node.getInt("qk_matmul_output_mode", 0);
  // Inputs of rank 4 show their heads themselves.
  node.ignore({"q_num_heads", "kv_num_heads"});
  int64_t behind = node.getInt("left_window_size", -1);
  int64_t ahead = node.getInt("right_window_size", -1);
  if (node.getFlag("is_causal"))
    ahead = 0;
  if (!node.expect(
          0 <= stage && stage <= 3,
          "expected qk_matmul_output_mode to be from 0 to 3, but got {0}",
          stage) ||
      !node.expect(query.getRank() <= 4 && key.getRank() == query.getRank() &&
                       value.getRank() == query.getRank(),
                   "expected Q, K and V to all have rank 3 or all rank 4"))
    return {};
  if (isFlat) {
    query = splitHeads(query, node.getSize("q_num_heads"));
    key = splitHeads(key, node.getSize("kv_num_heads"));
    value = splitHeads(value, node.getSize("kv_num_heads"));
  }
  Extent numPast = node[4] ? node[4].getDim(2) : 0;
  if (node[4])
    key = concat({node[4], key}, 2);
  if (node[5])
    value = concat({node[5], value}, 2);
  if (!expectHeads(node, query, key, value))
    return {};
  if (lengths) {
    if (!node.builder.expectShape(lengths, key.getDim(0), "nonpad_kv_seqlen"))
      return {};
    requireRange(node, lengths, 0, key.getDim(2), "nonpad_kv_seqlen",
                 "the length of the keys");
  }

  Attention attention(node, node.applyPrecision("softmax_precision", query),
                      node.applyPrecision("softmax_precision", key), value);
  attention.behind = behind;
  attention.ahead = ahead;
  attention.allowsEmpty = mask || lengths || behind >= 0;
  // The first query stands just after the past; with `lengths`, the last one
  // stands at the last valid key.
  if (lengths) {
    attention.lengths = lengths.to(ElementType::I64);
    attention.starts = attention.lengths - query.getDim(2);
  } else {
    attention.startAt(numPast);
  }

  // The last output shows the scores at one stage.
  Term exposed;
  auto expose = [&](int64_t reached) {
    if (node.hasOutput(3) && std::min<int64_t>(stage, 2) == reached)
      exposed = attention.spellOutScores();
  };
  expose(0);
  attention.applySoftcap();
  expose(1);
  if (mask)
    attention.applyMask(mask);
  expose(2);
  if (exposed && stage >= 2)
    exposed = hideKeys(exposed, attention);
  if (exposed && stage == 3) {
    Term weights = softmax(exposed, 3);
    exposed =
        attention.allowsEmpty
            ? select(reduceAxes(exposed, 3, kMaximum) == -kInfinity, 0, weights)
            : weights;
  }
  Term y = attention.attend();
  Outputs outputs = {isFlat ? mergeHeads(y) : y, key, value};
  if (exposed)
    outputs.push_back(exposed.to(query.getType()));
  return outputs;
}

ArrayRef<Operator> getStandardAttentionOperators() {
  static constexpr Operator operators[] = {
      {"Attention",
       "float[3+] float[3+] float[3+] ordered[1+]? float[4]? float[4]? int[1]?",
       importAttention},
  };
  return operators;
}

} // namespace qdq::importer
