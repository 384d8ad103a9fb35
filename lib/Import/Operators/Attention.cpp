//===- Attention.cpp - Attention and rotary embeddings --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Formulas.h"
#include "Import/Build/Quantizers.h"
#include "Import/OperatorTable.h"

namespace qdq::importer {

// Attention works on tensors of [batch, head, position, feature].

/// [batch, position, head * feature] -> [batch, head, position, feature]
static Term splitHeads(Term x, int64_t numHeads) {
  x.getBuilder().expect(x.getDim(2) % numHeads == 0,
                        "cannot split {0} features into {1} heads", x.getDim(2),
                        numHeads);
  return moveAxis(reshapeAxes(x, 2, 1, {numHeads, x.getDim(2) / numHeads}), 2,
                  1);
}

static Term mergeHeads(Term x) {
  return reshapeAxes(moveAxis(x, 1, 2), 2, 2, x.getDim(1) * x.getDim(3));
}

/// A tensor of [batch, position] that holds `first[batch] + position`.
static Term countFrom(Term first, int64_t count) {
  Builder &builder = first.getBuilder();
  Shape shape = {first.getDim(0), count};
  return builder.generate({shape, {{first, builder.loops(1)}}},
                          [&](Terms e) { return e[0] + builder.index(1); });
}

//===----------------------------------------------------------------------===//
// Rotary embeddings
//===----------------------------------------------------------------------===//

/// Turns pairs of the leading features of `x` by angles that are given as
/// [batch, position, pair]. A pair is two neighbours if `isInterleaved`, and
/// else lies half of those features apart.
static Term rotate(Term x, Term cosines, Term sines, bool isInterleaved) {
  Builder &builder = x.getBuilder();
  int64_t numPairs = cosines.getDim(2), rest = x.getDim(3) - 2 * numPairs;
  if (!builder.expect(rest >= 0, "cannot rotate {0} of {1} features",
                      2 * numPairs, x.getDim(3)))
    return x;
  int64_t memberAxis = isInterleaved ? 4 : 3;
  Term pairs =
      reshapeAxes(sliceAxis(x, 3, 0, 2 * numPairs), 3, 1,
                  isInterleaved ? Shape{numPairs, 2} : Shape{2, numPairs});
  auto align = [&](Term angles) {
    return reshapeAxes(reshapeAxes(angles, 1, 0, 1), memberAxis, 0, 1);
  };
  Term partners = sliceAxis(pairs, memberAxis, 1, 2, -1);
  Term turned =
      mapWide({pairs, partners, align(cosines), align(sines)}, [&](Terms e) {
        Term across = e[1] * e[3];
        Term isFirst = builder.index(memberAxis) == 0;
        return e[0] * e[2] + select(isFirst, -across, across);
      });
  return concat({reshapeAxes(turned, 3, 2, 2 * numPairs),
                 sliceAxis(x, 3, 2 * numPairs, rest)},
                3);
}

/// Rotates by the rows of two tables at `positions`, of [batch, position].
static Term rotateAt(Term x, Term positions, Term cosines, Term sines,
                     bool isInterleaved) {
  if (!x.getBuilder().expect(cosines.getRank() == 2 &&
                                 sines.getShape() == cosines.getShape(),
                             "expected two caches of one shape and rank 2"))
    return x;
  Term rows = gather(cosines, 0, positions);
  return rotate(x, rows, gather(sines, 0, positions), isInterleaved);
}

/// Both RotaryEmbedding operators, which differ in the order of their inputs.
static Outputs embedPositions(Node &node, Term positions, Term cosines,
                              Term sines) {
  Term x = node[0];
  bool isInterleaved = node.getFlag("interleaved"), isFlat = x.getRank() == 3;
  int64_t width = 2 * cosines.getDim(-1),
          numHeads = node.getInt("num_heads", 0);
  int64_t stated = node.getInt("rotary_embedding_dim", 0);
  if (!node.expect(x.getRank() <= 4, "expected an input of rank 3 or 4") ||
      !node.builder.expectShape(sines, cosines.getShape(), "sin_cache") ||
      !node.expect(width > 0 && 0 <= stated && stated <= width,
                   "expected caches for {0} features, but they hold {1}",
                   stated, width))
    return {};
  if (isFlat)
    x = splitHeads(x, numHeads > 0 ? numHeads
                                   : std::max<int64_t>(x.getDim(2) / width, 1));
  int64_t numPairs = std::min(stated ? stated : x.getDim(3), width) / 2;
  cosines = sliceAxis(cosines, cosines.getRank() - 1, 0, numPairs);
  sines = sliceAxis(sines, sines.getRank() - 1, 0, numPairs);

  if (positions) {
    // A single position is that of the first token.
    if (positions.getRank() < 2)
      positions =
          countFrom(reshape(positions, 1).to(ElementType::I64), x.getDim(2));
    node.expectIndicesWithin(positions, cosines.getDim(0));
  }
  if (!node.expect(positions ? positions.getRank() == 2
                             : cosines.getRank() == 3,
                   "expected positions of rank 2, or else caches of rank 3"))
    return {};
  Term y = positions ? rotateAt(x, positions, cosines, sines, isInterleaved)
                     : rotate(x, cosines, sines, isInterleaved);
  return isFlat ? mergeHeads(y) : y;
}

static Outputs importContribRotaryEmbedding(Node &node) {
  node.expect(node.getFloat("scale", 1) == 1 &&
                  !node.getFlag("is_packed_batching"),
              "scale and packed batching are not supported");
  return embedPositions(node, node[1], node[2], node[3]);
}

//===----------------------------------------------------------------------===//
// Attention
//===----------------------------------------------------------------------===//

/// Splits the head axis into the key's heads and the query heads that share
/// each, so that keys and values broadcast instead of being repeated.
static Term groupHeads(Term x, int64_t numKeyHeads) {
  if (x.getRank() < 3)
    return x;
  int64_t heads = x.getDim(-3), groups = heads == 1 ? 1 : numKeyHeads;
  return reshapeAxes(x, x.getRank() - 3, 1, {groups, heads / groups});
}

static Term ungroupHeads(Term x) {
  return reshapeAxes(x, 1, 2, x.getDim(1) * x.getDim(2));
}

static bool expectHeads(Node &node, Term query, Term key, Term value) {
  return node.expect(
      key.getDim(1) > 0 && query.getDim(1) % key.getDim(1) == 0 &&
          key.getShape().drop_back() == value.getShape().drop_back(),
      "a query, key and value of shapes {0}, {1} and {2} do not fit",
      formatList(query.getShape()), formatList(key.getShape()),
      formatList(value.getShape()));
}

/// The scaled scores, with grouped heads and at least 32 bits.
static Term getScores(Node &node, Term query, Term key) {
  double scale = node.getFloat("scale", 0);
  Term grouped = groupHeads(query, key.getDim(1));
  return contract(getMatmulNest(grouped, groupHeads(key, key.getDim(1)),
                                /*transposeA=*/false, /*transposeB=*/true)) *
         (scale == 0 ? 1 / std::sqrt(query.getDim(3)) : scale);
}

static Term applySoftcap(Node &node, Term scores) {
  double cap = node.getFloat("softcap", 0);
  if (cap <= 0)
    return scores;
  return map(scores, [&](Term score) { return tanh(score / cap) * cap; });
}

/// Gives no weight to the keys that are not visible. `isVisible` takes the
/// query's and the key's position, then the batch's element of each vector.
static Term hideKeys(Term scores, Terms perBatch, Body isVisible) {
  SmallVector<Term> operands = {scores};
  for (Term vector : perBatch)
    operands.push_back(alignWith(vector, 0, 5));
  return map(operands, [&](Terms e) {
    SmallVector<Term> arguments = scores.getBuilder().indices(2, 3);
    llvm::append_range(arguments, e.drop_front());
    return select(isVisible(arguments), e[0], -kInfinity);
  });
}

static Term weighValues(Term weights, Term value) {
  Term narrow = weights.to(value.getType());
  Term y = contract(getMatmulNest(narrow, groupHeads(value, value.getDim(1))));
  return ungroupHeads(y.to(value.getType()));
}

/// Adds a float mask, or applies a boolean one. Keys past its end are hidden.
static Term applyMask(Term scores, Term mask) {
  Shape shape(scores.getShape());
  bool isBoolean = mask.getType() == ElementType::Bool;
  mask = pad(mask, 0, scores.getDim(4) - mask.getDim(-1),
             mask.literal(-kInfinity));
  Term masked = map(scores, groupHeads(mask, scores.getDim(1)),
                    [&](Term score, Term entry) {
                      return isBoolean ? select(entry, score, -kInfinity)
                                       : score + entry.to(score.getType());
                    });
  return scores.getBuilder().expectShape(masked, shape, "the masked scores")
             ? masked
             : scores;
}

static Outputs importAttention(Node &node) {
  Term query = node[0], key = node[1], value = node[2];
  Term mask = node[3], lengths = node[6];
  bool isFlat = query.getRank() == 3;
  int64_t stage = node.getInt("qk_matmul_output_mode", 0);
  node.ignore({"q_num_heads", "kv_num_heads", "softmax_precision"});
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
  int64_t numPast = node[4] ? node[4].getDim(2) : 0;
  if (node[4])
    key = concat({node[4], key}, 2);
  if (node[5])
    value = concat({node[5], value}, 2);
  if (!expectHeads(node, query, key, value))
    return {};

  Term scores = getScores(node, query, key),
       capped = applySoftcap(node, scores);
  Term masked = mask ? applyMask(capped, mask) : capped;
  if (lengths || behind >= 0 || ahead >= 0)
    masked = hideKeys(masked, lengths ? Terms(lengths) : Terms(), [&](Terms e) {
      // The queries come after the past, or end where the valid keys do.
      Term distance =
          (lengths ? e[0] + e[2] - query.getDim(2) : e[0] + numPast) - e[1];
      Term isNear = (distance <= (behind < 0 ? kInfinity : behind)) &
                    (-distance <= (ahead < 0 ? kInfinity : ahead));
      return lengths ? isNear & (e[1] < e[2]) : isNear;
    });
  Term weights = softmax(masked, 4);
  // A query that can see no key gives zeros.
  if (mask || lengths || behind >= 0)
    weights = select(reduceAxes(masked, 4, kMaximum) == -kInfinity, 0, weights);
  Term y = weighValues(weights, value);
  Term exposed = std::array{scores, capped, masked, weights}[stage];
  return {isFlat ? mergeHeads(y) : y, key, value,
          ungroupHeads(exposed).to(query.getType())};
}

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

//===----------------------------------------------------------------------===//
// ONNX Runtime's fusions of BERT's and GPT-2's attention
//===----------------------------------------------------------------------===//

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

ArrayRef<Operator> getAttentionOperators() {
  constexpr const char *fused = "no rotary embedding or shared cache buffer";
  static constexpr Operator operators[] = {
      {"Attention",
       "float[3+] float[3+] float[3+] ordered[1+]? float[4]? float[4]? int[1]?",
       importAttention},
      {"RotaryEmbedding", "float[3+] float[2+] float[2+] int?",
       [](Node &node) {
         return embedPositions(node, node[3], node[1], node[2]);
       }},
      {"com.microsoft.RotaryEmbedding", "float[3+] int float[2] float[2]",
       importContribRotaryEmbedding},
      {"com.microsoft.GroupQueryAttention",
       "float[3] float[3]? float[3]? float[4]? float[4]? int int float[2]? "
       "float[2]? int[2]? float[4]? float[1]?",
       importGroupQueryAttention,
       "`total_sequence_length` must be known at compile time; the cache holds "
       "floats"},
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
