//===- Normalization.cpp - Softmax and the norms --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Formulas.h"
#include "Import/Build/Quantizers.h"
#include "Import/Checks.h"
#include "Import/OperatorTable.h"

namespace qdq::importer {

/// Before opset 13, softmax ran over all the axes from `axis` on.
static Axes getSoftmaxAxes(Node &node) {
  int64_t rank = node[0].getRank();
  if (node.opset < 13)
    return getAxisRange(node.getAxis(rank, 1), rank);
  return {node.getAxis(rank, -1)};
}

static Outputs importSoftmax(Node &node) {
  return softmax(node[0], getSoftmaxAxes(node));
}

static Outputs importLogSoftmax(Node &node) {
  Axes axes = getSoftmaxAxes(node);
  Term shifted = mapBelowMaximum(node[0], axes, [](Term e) { return e; });
  return (shifted - log(sum(shifted, axes, exp))).to(node[0].getType());
}

namespace {
/// A tensor about to be scaled to unit variance, in at least 32 bits.
struct Statistics {
  Term centered;
  /// Null for the norms that do not center.
  Term mean;
  Term variance;
};
} // namespace

static Term center(Term x, Term average) {
  return map(x, average, [](Term e, Term middle) {
    Term wide = e.widen();
    return wide - middle.to(wide.getType());
  });
}

static Statistics measure(Term x, ArrayRef<int64_t> axes, bool centers = true) {
  Term average = centers ? mean(x, axes) : Term();
  Term centered = centers ? center(x, average) : x;
  return {centered, average, mean(centered, axes, square)};
}

static Term getInverseDeviation(Node &node, Term variance,
                                double defaultEpsilon = 1e-5f) {
  double epsilon = node.getFloat("epsilon", defaultEpsilon);
  return map(variance, [&](Term e) { return 1 / sqrt(e.widen() + epsilon); });
}

/// `centered * inverseDeviation * scale + bias`, where the bias may be null.
static Term rescale(Term centered, Term inverseDeviation, Term scale, Term bias,
                    ElementType type) {
  SmallVector<Term> operands = {centered, inverseDeviation, scale};
  if (bias)
    operands.push_back(bias);
  Term y = map(operands, [&](Terms e) {
    ElementType wide = centered.getWideType();
    Term result = e[0].to(wide);
    for (Term factor : e.slice(1, 2))
      result = result * factor.to(wide);
    return (bias ? result + e[3].to(wide) : result).to(type);
  });
  y.getBuilder().expectShape(y, centered.getShape(), "the scaled result");
  return y;
}

/// Gives the result, the mean (if it `centers`) and the inverse deviation.
static Outputs normalizeLayer(Node &node, Term x, Term scale, Term bias,
                              bool centers, double defaultEpsilon = 1e-5f) {
  Axes axes = getAxisRange(node.getAxis(x.getRank(), -1), x.getRank());
  Statistics statistics =
      measure(node.applyPrecision("stash_type", x), axes, centers);
  Term inverse = getInverseDeviation(node, statistics.variance, defaultEpsilon);
  ElementType type = (centers ? x : scale).getType();
  ElementType stash = node.getType("stash_type", ElementType::F32);
  if (!node.expect(isFloat(stash) && getBitWidth(stash) >= 16,
                   "expected a stash_type of 16 bits or more, but got {0}",
                   getName(stash)))
    stash = ElementType::F32;
  return {rescale(statistics.centered, inverse, scale, bias, type),
          centers ? statistics.mean.to(stash) : Term(), inverse.to(stash)};
}

static Outputs importLayerNormalization(Node &node) {
  return normalizeLayer(node, node[0], node[1], node[2], /*centers=*/true);
}

static Outputs importRMSNormalization(Node &node) {
  Outputs outputs =
      normalizeLayer(node, node[0], node[1], Term(), /*centers=*/false);
  return {outputs.front(), outputs.back()};
}

/// Normalizes the sum of an input, a skip connection and an optional bias. That
/// sum is the fourth result.
static Outputs normalizeSum(Node &node, Term beta, Term bias, bool centers) {
  Term total = node[0] + node[1];
  if (bias)
    total = total + bias;
  node.builder.expectShape(total, node[0].getShape(), "the sum with skip");
  Outputs outputs = normalizeLayer(node, total, node[2], beta, centers, 1e-12f);
  outputs.push_back(total);
  return outputs;
}

/// BERT's embeddings of words, positions and segments, summed and normalized.
/// `decode` gives the floats of a part of one of the inputs 2 to 6.
static Outputs embed(Node &node, Term positions,
                     llvm::function_ref<Term(size_t, Term)> decode) {
  Builder &builder = node.builder;
  Term words = node[0], segments = node[1], mask = node[7];
  if (!node.expect(!segments || node[4],
                   "expected an embedding for the segment ids") ||
      (segments &&
       !builder.expectShape(segments, words.getShape(), "segment_ids")) ||
      (mask && !builder.expectShape(mask, words.getShape(), "the mask")) ||
      (positions &&
       !builder.expectEqual(positions.getDim(1), words.getDim(1),
                            "expected a position for each of {0} tokens",
                            words.getDim(1))))
    return {};
  if (node[4] && !segments)
    segments = builder.splat(words.getType(), {1}, 0);
  if (!positions) {
    if (!words.getDim(1).isNumber())
      builder.expectAtMost(words.getDim(1), node[3].getDim(0),
                           "expected at most {0} tokens", node[3].getDim(0));
    positions = builder.generate({{words.getDim(1)}},
                                 [&](Terms) { return builder.index(0); });
  }
  auto lookUp = [&](size_t table, Term ids) {
    requireRange(node, ids, 0, node[table].getDim(0) - 1, "an index",
                 "its embedding table");
    return decode(table, gather(node[table], 0, ids));
  };
  Term total = lookUp(2, words);
  total = total + lookUp(3, positions);
  if (segments)
    total = total + lookUp(4, segments);
  Term gamma = decode(5, node[5]), beta = decode(6, node[6]);
  Term y =
      normalizeLayer(node, total, gamma, beta, /*centers=*/true, 1e-12f)[0];

  // It only tells shape inference whether the lengths are an output.
  node.ignore({"mask_index_type"});
  Term lengths =
      mask ? reshape(sum((mask == 1).to(ElementType::I32), 1), mask.getDim(0))
           : builder.splat(ElementType::I32, words.getDim(0), 0);
  return {y, lengths, total};
}

static Outputs importEmbedLayerNormalization(Node &node) {
  return embed(node, node[8], [](size_t, Term floats) { return floats; });
}

static Outputs importQEmbedLayerNormalization(Node &node) {
  if (!node.expect(!node[4] || node[10], "expected a scale for the segments"))
    return {};
  return embed(node, Term(), [&](size_t index, Term codes) {
    return Quantizer::perTensor(node[index + 6], node[index + 11])
        .dequantize(codes);
  });
}

/// The input at `index`, which has an element for each channel of the first.
static Term getPerChannel(Node &node, size_t index) {
  node.builder.expectShape(node[index], node[0].getDim(1),
                           "input " + std::to_string(index));
  return alignWith(node[index], 1, node[0].getRank());
}

static Term rescaleChannels(Node &node, Term centered, Term variance) {
  Term inverse = getInverseDeviation(node, variance);
  Term scale = getPerChannel(node, 1), bias = getPerChannel(node, 2);
  return rescale(centered, inverse, scale, bias, node[0].getType());
}

static Outputs importBatchNormalization(Node &node) {
  node.ignore({"momentum", "is_test"});
  node.expect(!node.getFlag("training_mode") && node.getFlag("spatial", true),
              "only inference with statistics for each channel is supported");
  Term centered = center(node[0], getPerChannel(node, 3));
  return rescaleChannels(node, centered, getPerChannel(node, 4));
}

static Outputs importInstanceNormalization(Node &node) {
  Statistics statistics = measure(node[0], getAxisRange(2, node[0].getRank()));
  return rescaleChannels(node, statistics.centered, statistics.variance);
}

static Outputs importGroupNormalization(Node &node) {
  Term x = node[0];
  int64_t groups = node.getSize("num_groups");
  Extent channels = x.getDim(1);
  if (!node.builder.expectEqual(
          channels % groups, 0,
          "expected num_groups to divide {0} channels, but got {1}", channels,
          groups))
    return {};
  Term grouped = reshapeAxes(x, 1, 1, {groups, channels / groups});
  Statistics statistics = measure(node.applyPrecision("stash_type", grouped),
                                  getAxisRange(2, grouped.getRank()));
  // Opset 18 has a scale and a bias for each group, later ones for each
  // channel.
  auto align = [&](Term parameter) {
    Shape shape = {groups, node.opset < 21 && parameter.getDim(0) == groups
                               ? 1
                               : channels / groups};
    return alignWith(reshape(parameter, shape), 1, grouped.getRank());
  };
  Term inverse = getInverseDeviation(node, statistics.variance);
  Term scale = align(node[1]), bias = align(node[2]);
  return reshape(
      rescale(statistics.centered, inverse, scale, bias, x.getType()),
      x.getShape());
}

static Outputs importMeanVarianceNormalization(Node &node) {
  Term x = node[0];
  Axes axes = node.normalizeAxes(
      node.has("axes") ? node.getInts("axes") : Axes{0, 2, 3}, x.getRank());
  Statistics statistics =
      measure(x, axes.empty() ? getAxisRange(0, x.getRank()) : axes);
  Term deviation = sqrt(statistics.variance) + node.getFloat("epsilon", 1e-9);
  return (statistics.centered / deviation).to(x.getType());
}

static Outputs importLpNormalization(Node &node) {
  Term x = node[0];
  int64_t axis = node.getAxis(x.getRank(), -1), p = node.getInt("p", 2);
  node.expect(p == 1 || p == 2, "expected p to be 1 or 2, but got {0}", p);
  Term norm = p == 1 ? sum(x, axis, absolute) : sqrt(sum(x, axis, square));
  return mapWide({x, norm},
                 [](Terms e) { return select(e[1] == 0, 0, e[0] / e[1]); });
}

static Outputs importLRN(Node &node) {
  Term x = node[0];
  int64_t size = node.getSize("size"), rank = x.getRank();
  double alpha = node.getFloat("alpha", 1e-4f),
         beta = node.getFloat("beta", 0.75);
  double bias = node.getFloat("bias", 1);
  Shape low(rank, 0), high(rank, 0);
  low[1] = (size - 1) / 2;
  high[1] = size / 2;
  Indices indices = node.builder.loops(rank);
  indices[1] = indices[1] + node.builder.getAffineDimExpr(rank);
  Nest nest{Shape(x.getShape()),
            {{pad(x, low, high, x.literal(0)), indices}},
            {rank}};
  nest.bounds.push_back(size);
  Term energy = reduce(nest, kSum, x.getWideType(),
                       [](Terms e) { return square(e[0].widen()); });
  return mapWide({x, energy}, [&](Terms e) {
    return e[0] / pow(bias + alpha / size * e[1], beta);
  });
}

ArrayRef<Operator> getNormalizationOperators() {
  static constexpr Operator operators[] = {
      {"Softmax", "float[1+]", importSoftmax},
      {"LogSoftmax", "float[1+]", importLogSoftmax},
      {"LayerNormalization", "float[1+] float float?",
       importLayerNormalization},
      {"RMSNormalization", "float[1+] float", importRMSNormalization},
      {"SimplifiedLayerNormalization", "float[1+] float",
       importRMSNormalization},
      {"BatchNormalization", "float[2+] float float float float",
       importBatchNormalization, "not in training mode"},
      {"InstanceNormalization", "float[2+] float float",
       importInstanceNormalization},
      {"GroupNormalization", "float[2+] float[1] float[1]",
       importGroupNormalization},
      {"MeanVarianceNormalization", "float", importMeanVarianceNormalization},
      {"LpNormalization", "float[1+]", importLpNormalization},
      {"LRN", "float[2+]", importLRN},
      {"com.microsoft.EmbedLayerNormalization",
       "int[2] int[2]? float[2] float[2] float[2]? float[1] float[1] int[2]? "
       "int[2]?",
       importEmbedLayerNormalization},
      {"com.microsoft.QEmbedLayerNormalization",
       "int[2] int[2]? byte[2] byte[2] byte[2]? byte[1] byte[1] int[2]? float "
       "float float? float float byte byte byte? byte byte",
       importQEmbedLayerNormalization},
      {"com.microsoft.SkipLayerNormalization",
       "float[1+] float float float? float?",
       [](Node &node) {
         return normalizeSum(node, node[3], node[4], /*centers=*/true);
       }},
      {"com.microsoft.SkipSimplifiedLayerNormalization",
       "float[1+] float float float?",
       [](Node &node) {
         return normalizeSum(node, Term(), node[3], /*centers=*/false);
       }},
  };
  return operators;
}

} // namespace qdq::importer
