//===- GroupQuery.cpp - The attention of ONNX Runtime's decoders ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Formulas.h"
#include "Import/OperatorTable.h"
#include "Import/Operators/Attention/Rotary.h"
#include "Import/Operators/Attention/Steps.h"

namespace qdq::importer {

/// A cache of `capacity` positions: for each batch, `numPast` from `past`, then
/// `fresh`, then zeros.
static Term appendToCache(Term past, Term fresh, Term numPast,
                          int64_t capacity) {
  Builder &builder = fresh.getBuilder();
  Shape shape(fresh.getShape());
  if (past) {
    shape[2] = past.getDim(2);
    if (!builder.expectShape(past, shape, "the cache"))
      return fresh;
  }
  shape[2] = capacity;
  return builder.generate({shape, {{numPast, builder.loops(1)}}}, [&](Terms e) {
    SmallVector<Term> position = builder.indices(4);
    Term time = position[2], age = time - e[0];
    auto read = [&](Term from, Term index) {
      position[2] = clamp(index, 0, from.getDim(2) - 1);
      return extract(from, position);
    };
    Term element = select(age < fresh.getDim(2), read(fresh, age), 0);
    bool hasPast = past && past.getDim(2) > 0;
    return hasPast ? select(age < 0, read(past, time), element) : element;
  });
}

/// The query, key and value, which may come packed in the first input.
static std::array<Term, 3> splitProjections(Node &node) {
  int64_t heads = node.getSize("num_heads");
  int64_t keyHeads = node.getSize("kv_num_heads");
  if (node[1] && node[2])
    return {splitHeads(node[0], heads), splitHeads(node[1], keyHeads),
            splitHeads(node[2], keyHeads)};
  Term all = splitHeads(node[0], heads + 2 * keyHeads);
  return {sliceAxis(all, 1, 0, heads), sliceAxis(all, 1, heads, keyHeads),
          sliceAxis(all, 1, heads + keyHeads, keyHeads)};
}

/// Softmax with one more score for each head, which has no value to weigh.
static Term softmaxWithSink(Term scores, Term sink) {
  Term shift = maximum(reduceAxes(scores, 4, kMaximum), sink);
  Term weights = exp(scores - shift), total = sum(weights, 4);
  return weights / (total + exp(sink - shift));
}

static Outputs importGroupQueryAttention(Node &node) {
  auto [query, key, value] = splitProjections(node);
  int64_t window = node.getInt("local_window_size", -1);
  bool isInterleaved = node.getFlag("rotary_interleaved");
  bool isSmooth = node.getInt("smooth_softmax", 0) == 1;
  node.expect(!node.getFlag("qk_output"), "qk_output is not supported");
  int64_t batch = query.getDim(0), numNew = query.getDim(2);
  double longest = node.getConstantScalar(6, "total_sequence_length");
  node.expect(0 < numNew && numNew <= longest && longest < 0x1p31,
              "expected total_sequence_length to cover the {0} new tokens",
              numNew);
  if (!expectHeads(node, query, key, value) || node.hasFailed())
    return {};
  int64_t capacity =
      std::max<int64_t>(longest, node[3] ? node[3].getDim(2) : 0);
  node.expectIndicesWithin(node[5], capacity);

  // A prompt is padded at its end, so it starts at 0 whatever its length.
  Term lengths = reshape(node[5], batch).to(ElementType::I64) + 1;
  Term numPast = numNew == longest
                     ? node.builder.splat(ElementType::I64, batch, 0)
                     : lengths - numNew;
  if (node.getFlag("do_rotary")) {
    if (!node.expect(node[7] && node[8] && longest <= node[7].getDim(0),
                     "expected rotary caches for {0:F0} positions", longest))
      return {};
    Term positions = node[9] ? node[9] : countFrom(numPast, numNew);
    query = rotateAt(query, positions, node[7], node[8], isInterleaved);
    key = rotateAt(key, positions, node[7], node[8], isInterleaved);
  }
  key = appendToCache(node[3], key, numPast, capacity);
  value = appendToCache(node[4], value, numPast, capacity);

  Term scores = applySoftcap(node, getScores(node, query, key));
  if (node[10])
    scores = applyMask(scores, node[10]);
  scores = hideKeys(scores, {numPast, lengths}, [&](Terms e) {
    // A padding token looks where the last real one does.
    Term distance = minimum(e[0] + e[2], e[3] - 1) - e[1];
    return (distance >= 0) & (distance < (window < 0 ? kInfinity : window));
  });
  Term sink = isSmooth ? scores.literal(0) : Term();
  if (node[11])
    sink = groupHeads(alignWith(node[11].widen(), 0, 3), key.getDim(1));
  Term weights = sink ? softmaxWithSink(scores, sink) : softmax(scores, 4);
  return {mergeHeads(weighValues(weights, value)), key, value};
}

ArrayRef<Operator> getGroupQueryAttentionOperators() {
  static constexpr Operator operators[] = {
      {"com.microsoft.GroupQueryAttention",
       "float[3] float[3]? float[3]? float[4]? float[4]? int int float[2]? "
       "float[2]? int[2]? float[4]? float[1]?",
       importGroupQueryAttention,
       "`total_sequence_length` must be known at compile time; the cache holds "
       "floats"},
  };
  return operators;
}

} // namespace qdq::importer
