//===- GroupQuery.cpp - The attention of ONNX Runtime's decoders ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Formulas.h"
#include "Import/Checks.h"
#include "Import/OperatorTable.h"
#include "Import/Operators/Attention/CacheFormat.h"
#include "Import/Operators/Attention/Rotary.h"
#include "Import/Operators/Attention/Steps.h"

namespace qdq::importer {

/// The next cache, of `capacity` positions. Each sequence has its `numPast`
/// positions of `past`, then those of `fresh`, then zeros.
static Term appendToCache(Term past, Term fresh, Term numPast,
                          const Extent &capacity) {
  if (!past || past.getDim(2) == 0)
    return fresh;
  Shape shape(fresh.getShape());
  shape[2] = past.getDim(2);
  if (!fresh.getBuilder().expectShape(past, shape, "the cache"))
    return fresh;
  Term cache =
      pad(past, {0, 0}, {capacity - past.getDim(2), 0}, fresh.literal(0));
  return updateCache(cache, fresh, numPast, 2, Tail::Cleared);
}

/// The query, key and value, which may come packed in the first input.
static std::array<Term, 3> splitProjections(Node &node) {
  int64_t heads = node.getSize("num_heads");
  int64_t keyHeads = node.getSize("kv_num_heads");
  node.expect(bool(node[1]) == bool(node[2]),
              "expected key and value together");
  if (node[1] && node[2])
    return {splitHeads(node[0], heads), splitHeads(node[1], keyHeads),
            splitHeads(node[2], keyHeads)};
  Term all = splitHeads(node[0], heads + 2 * keyHeads);
  return {sliceAxis(all, 1, 0, heads), sliceAxis(all, 1, heads, keyHeads),
          sliceAxis(all, 1, heads + keyHeads, keyHeads)};
}

/// Refuses the features that we lack, and accepts the attributes that only
/// those features would use.
static void refuseMissingFeatures(Node &node) {
  node.expect(!node.getFlag("sliding_window_cache"),
              "sliding_window_cache is not supported");
  node.expect(node.getInt("qk_output", 0) == 0, "qk_output is not supported");
  node.ignore({"qk_norm_epsilon", "q_norm_epsilon", "k_norm_epsilon"});
}

/// `ifPrompt()` where all of the sequence's tokens are new, and else `ifNot()`.
static Term chooseByPrompt(Builder &builder, const Extent &numOld,
                           llvm::function_ref<Term()> ifPrompt,
                           llvm::function_ref<Term()> ifNot) {
  if (numOld == 0)
    return ifPrompt();
  if (isAtMost(1, numOld))
    return ifNot();
  Term first = ifPrompt(), second = ifNot();
  return map(first, second, [&](Term a, Term b) {
    return select(builder.size(ElementType::I64, numOld) == 0, a,
                  b.to(a.getType()));
  });
}

/// The positions at which the new tokens are rotated, as [batch, token].
static Term getPositions(Node &node, Term numBefore, const Extent &numNew,
                         const Extent &numOld) {
  Term given = node[9];
  if (!given)
    return countFrom(numBefore, numNew);
  // In a prompt, all sequences count up from the very first element.
  auto countFromFirst = [&] {
    Extent count = given.getNumElements();
    if (!node.builder.expectAtMost(1, count,
                                   "expected position_ids not to be empty"))
      return given;
    Term first = sliceAxis(reshape(given, count), 0, 0, 1);
    return countFrom(first.to(ElementType::I64), numNew);
  };
  return chooseByPrompt(node.builder, numOld, countFromFirst,
                        [&] { return given; });
}

/// A function that is imported with the data of its inputs is specialized to
/// it.
static Extent getTotalLength(Node &node) {
  if (std::optional<Extent> total = node.tryGetExtent(6))
    return *total;
  if (llvm::expectedToOptional(node.values.evaluate(node[6])))
    return int64_t(std::clamp(
        node.getConstantScalar(6, "total_sequence_length"), -0x1p60, 0x1p60));
  node.builder.expectEqual(
      node[6].getNumElements(), 1,
      "expected total_sequence_length to be one number, but got {0}",
      node[6].getNumElements());
  return node.builder.readSize(node[6], /*most=*/{}, "total_sequence_length");
}

/// Unless `causal` is 0, hides the keys after each query and before its window.
static void limitReach(Node &node, Attention &attention) {
  int64_t window = node.getInt("local_window_size", -1);
  node.expect(window != 0, "expected local_window_size not to be 0");
  if (!node.getFlag("causal", true)) {
    node.expect(window < 0, "expected no local_window_size where causal is 0");
    return;
  }
  attention.ahead = 0;
  attention.behind = window < 0 ? -1 : window - 1;
}

static Outputs importGroupQueryAttention(Node &node) {
  refuseMissingFeatures(node);
  auto [query, key, value] = splitProjections(node);
  Term pastKey = node[3], pastValue = node[4], bias = node[10];
  Builder &builder = node.builder;
  Extent batch = query.getDim(0), numNew = query.getDim(2);
  // A layer that shares the cache of an earlier one brings no keys of its own.
  Extent numAdded = key.getDim(2), numCached = pastKey ? pastKey.getDim(2) : 0;
  if (numAdded != 0)
    builder.expectEqual(numAdded, numNew,
                        "expected {0} new keys or none, but got {1}", numNew,
                        numAdded);
  const char *unequal = "expected past_key and past_value to have one length";
  if (node.expect(bool(pastKey) == bool(pastValue), unequal) && pastKey)
    builder.expectEqual(pastValue.getDim(2), numCached, unequal);
  Extent longest = getTotalLength(node), room = numCached + numAdded;
  for (const auto &[lhs, rhs] : {std::pair<Extent, Extent>(1, numNew),
                                 {numNew, longest},
                                 {longest, room}})
    builder.expectAtMost(
        lhs, rhs, "expected total_sequence_length to be from {0} to {1}{2}",
        numNew, room, longest.isNumber() ? ", but got " + longest.str() : "");
  if (bias)
    builder.expectAtMost(longest, bias.getDim(3),
                         "expected an attention_bias for all {0} keys",
                         longest);
  if (!expectHeads(node, query, key, value) || node.hasFailed())
    return {};
  // With no past, the checks above leave it no other value.
  longest = numCached == 0 ? numNew : builder.symbols.simplify(longest);
  Extent capacity = maximum(longest, numCached);

  // A prompt is padded at its end, so it starts at 0 whatever its length.
  Extent numOld = longest - numNew;
  requireRange(node, node[5], minimum(numOld, 1) * (numNew - 1), longest - 1,
               "seqlens_k", "total_sequence_length");
  Term lengths = reshape(node[5], batch).to(ElementType::I64) + 1;
  Term numBefore = chooseByPrompt(
      builder, numOld,
      [&] { return builder.splat(ElementType::I64, batch, 0); },
      [&] { return lengths - numNew; });
  bool isInterleaved = node.getFlag("rotary_interleaved");
  if (node.getFlag("do_rotary")) {
    const char *tooShort = "expected rotary caches for {0} positions";
    if (!node.expect(node[7] && node[8], tooShort, longest) ||
        !builder.expectAtMost(longest, node[7].getDim(0), tooShort, longest))
      return {};
    Term positions = getPositions(node, numBefore, numNew, numOld);
    // Positions that follow from the lengths are within the cache already.
    if (node[9])
      requirePositions(node, positions, node[7]);
    query = rotateAt(query, positions, node[7], node[8], isInterleaved);
    if (numAdded != 0)
      key = rotateAt(key, positions, node[7], node[8], isInterleaved);
  } else {
    node.ignoreInputs({7, 8, 9});
  }
  Term numKept = numAdded != 0 ? numBefore : lengths;
  CacheFormat keyFormat(node, "k", key, pastKey, node[12]);
  CacheFormat valueFormat(node, "v", value, pastValue, node[13]);
  if (node.hasFailed())
    return {};
  key = appendToCache(pastKey, keyFormat.encode(key), numKept, capacity);
  value =
      appendToCache(pastValue, valueFormat.encode(value), numKept, capacity);

  Attention attention(node, query,
                      keyFormat.decode(sliceAxis(key, 2, 0, longest)),
                      valueFormat.decode(sliceAxis(value, 2, 0, longest)));
  attention.lengths = lengths;
  if (numOld != 0)
    attention.starts = numBefore;
  limitReach(node, attention);
  attention.applySoftcap();
  if (bias)
    attention.applyMask(bias, capacity);
  if (node.getInt("smooth_softmax", 0) == 1)
    attention.sinks = builder.splat(ElementType::F32, query.getDim(1), 0);
  if (node[11] && builder.expectShape(node[11], query.getDim(1), "head_sink"))
    attention.sinks = node[11];
  return {mergeHeads(attention.attend()), key, value};
}

ArrayRef<Operator> getGroupQueryAttentionOperators() {
  static constexpr Operator operators[] = {
      {"com.microsoft.GroupQueryAttention",
       "float[3] float[3]? float[3]? any[4]? any[4]? int int float[2]? "
       "float[2]? int[2]? float[4]? float[1]? float? float?",
       importGroupQueryAttention,
       "no windowed cache, norm weights, `query_seqlens` or "
       "`qk_output`"},
  };
  return operators;
}

} // namespace qdq::importer
