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
  Term presentKey = key, presentValue = value;
  Extent numKeys = key.getDim(2);
  if (lengths) {
    if (!node.builder.expectShape(lengths, key.getDim(0), "nonpad_kv_seqlen"))
      return {};
    requireRange(node, lengths, 0, numKeys, "nonpad_kv_seqlen",
                 "the length of the keys");
    // The last output has a score for every key.
    if (!node.hasOutput(3)) {
      Extent numLive = countLiveKeys(node, lengths, Lengths::Counts, numKeys);
      key = sliceAxis(key, 2, 0, numLive);
      value = sliceAxis(value, 2, 0, numLive);
    }
    // A NaN in the padding would survive its weight of zero.
    value = map(value, alignWith(lengths, 0, 4), [&](Term x, Term length) {
      return select(node.builder.index(2) < length.to(ElementType::I64), x, 0);
    });
  }

  Term scores = getScores(node, query, key),
       capped = applySoftcap(node, scores);
  Term masked = mask ? applyMask(capped, mask, numKeys) : capped;
  if (lengths || behind >= 0 || ahead >= 0)
    masked = hideKeys(masked, lengths ? Terms(lengths) : Terms(), [&](Terms e) {
      // How far the key lies behind the query. The first query stands just
      // after the past; with `lengths`, the last one stands at the last valid
      // key.
      Term distance =
          (lengths ? e[0] + e[2] - query.getDim(2) : e[0] + numPast) - e[1];
      Term isNear = (distance <= (behind < 0 ? kInfinity : behind)) &
                    (-distance <= (ahead < 0 ? kInfinity : ahead));
      return lengths ? isNear & (e[1] < e[2]) : isNear;
    });
  Term weights = softmax(node.applyPrecision("softmax_precision", masked), 4);
  // A query that can see no key gives zeros.
  if (mask || lengths || behind >= 0)
    weights = select(reduceAxes(masked, 4, kMaximum) == -kInfinity, 0, weights);
  Term y = weighValues(weights, value);
  Term exposed = std::array{scores, capped, masked, weights}[stage];
  return {isFlat ? mergeHeads(y) : y, presentKey, presentValue,
          ungroupHeads(exposed).to(query.getType())};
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
