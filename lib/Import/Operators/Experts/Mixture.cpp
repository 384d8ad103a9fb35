//===- Mixture.cpp - MoE and QMoE -----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Activations.h"
#include "Import/Build/Formulas.h"
#include "Import/OperatorTable.h"
#include "Import/Operators/Experts/Projection.h"
#include "Import/Operators/Experts/Routing.h"
#include "QDQ/Dialect/QDQ/QDQ.h"

namespace qdq::importer {
namespace {
/// Where the linear half of a gated activation comes from.
enum class Gating { None, Separate, Interleaved, Concatenated };

class Mixture {
public:
  Mixture(Node &node, bool isQuantized);
  Outputs import();

private:
  bool readProjections();
  int64_t getInnerSize();
  bool runsOnCpuKernel();
  Term getShares(const Choice &choice);
  Term project(const Tiles &tiles, Term rows, const Projection &projection);
  Term activate(Term gate, Term linear);
  Term runExperts(const Tiles &tiles, Term tokens);

  Node &node;
  bool isQuantized;
  StringRef activation;
  Gating gating = Gating::None;
  double alpha, beta, limit;
  bool limitsAfterActivation;
  int64_t accuracyLevel, numExperts;
  Projection first, down, up;
};
} // namespace

Mixture::Mixture(Node &node, bool isQuantized)
    : node(node), isQuantized(isQuantized),
      activation(
          node.getChoice("activation_type", {"relu", "gelu", "silu", "identity",
                                             "relu2", "swiglu", "geglu"})),
      alpha(node.getFloat("activation_alpha", 1)),
      beta(node.getFloat("activation_beta", 0)),
      limit(node.getFloat("swiglu_limit", kInfinity)),
      limitsAfterActivation(node.getFlag("swiglu_limit_after_activation")),
      accuracyLevel(isQuantized ? node.getInt("accuracy_level", 0) : 0),
      numExperts(node.builder.expectNumber(node[2].getDim(0),
                                           "the number of experts")) {
  int64_t fusion = node.getInt("swiglu_fusion", 0);
  node.expect(0 <= fusion && fusion <= 2,
              "expected swiglu_fusion to be 0, 1 or 2, but got {0}", fusion);
  bool isGated = activation.ends_with("glu");
  if (node[isQuantized ? 8 : 6]) {
    gating = Gating::Separate;
    node.expect(!isGated || fusion == 0,
                "expected no fc3 with a swiglu_fusion of {0}", fusion);
  } else if (isGated) {
    // Files from before the attribute have interleaved weights.
    gating = fusion == 2 ? Gating::Concatenated : Gating::Interleaved;
  }
}

/// The size of an expert's hidden layer, which the weights of fc2 give.
int64_t Mixture::getInnerSize() {
  Term weights = node[isQuantized ? 5 : 4];
  Extent count = weights.getDim(1) * weights.getDim(2);
  if (isQuantized && !weights.isFloat())
    count = count * 8 / getCodeBits(node, Projection::Down);
  return node.builder.expectNumber(count / node[0].getDim(-1),
                                   "the size of an expert");
}

/// Takes the columns [g0, l0, g1, l1] of each expert to [g0, g1, l0, l1]. For
/// constants that is free, and the activation then reads whole vectors.
static Term deinterleave(Term x) {
  Term pairs = reshapeAxes(x, 1, 1, {x.getDim(1) / 2, 2});
  return reshape(moveAxis(pairs, 2, 1), x.getShape());
}

bool Mixture::readProjections() {
  int64_t outer =
      node.builder.expectNumber(node[0].getDim(-1), "the size of a token");
  int64_t inner = getInnerSize();
  if (!node.expectSizes(Numbers{numExperts, outer, inner},
                        "each size of the experts", 1) ||
      node.hasFailed())
    return false;
  auto read = isQuantized ? Projection::readQuantized : Projection::readFloat;
  bool isFused = gating != Gating::None && gating != Gating::Separate;
  first = read(node, Projection::First,
               {numExperts, isFused ? 2 * inner : inner, outer});
  if (first && gating == Gating::Interleaved)
    for (Term *part : {&first.weights, &first.bias})
      *part = *part ? deinterleave(*part) : Term();
  down = read(node, Projection::Down, {numExperts, outer, inner});
  up = read(node, Projection::Up, {numExperts, inner, outer});
  return !node.hasFailed();
}

/// Whether ONNX Runtime's general CPU kernel takes the node, and so decides
/// what it means. That one has no sparse mixer, and always normalizes QMoE's
/// softmax.
bool Mixture::runsOnCpuKernel() {
  if (isQuantized) {
    int64_t bits = getCodeBits(node, Projection::First);
    if (bits == 3 || bits != getCodeBits(node, Projection::Down) ||
        node.getString("quant_type", "int") != "int")
      return false;
  }
  if (activation == "swiglu")
    return node.getInt("swiglu_fusion", 0) == 1 && !limitsAfterActivation;
  return gating == Gating::None && activation != "relu2";
}

Term Mixture::getShares(const Choice &choice) {
  bool normalizes = node.getFlag("normalize_routing_weights");
  bool isSparse = node.getFlag("use_sparse_mixer") && !runsOnCpuKernel();
  if (Term weights = node[14])
    return node.builder.expectShape(weights, choice.logits.getShape(),
                                    "router_weights")
               ? choice.shareByWeights(weights, normalizes)
               : choice.scores;
  if (isSparse && node.expect(choice.scores.getDim(1) == 2,
                              "expected k to be 2 with the sparse mixer"))
    return choice.shareBySparseMixer();
  return choice.shareBySoftmax(normalizes ||
                               (isQuantized && runsOnCpuKernel()));
}

/// Multiplies each tile of `rows` by its expert's matrix, in f32.
Term Mixture::project(const Tiles &tiles, Term rows,
                      const Projection &projection) {
  Term y = contract(getMatmulNest(rows, tiles.pick(projection.weights),
                                  /*transposeA=*/false, /*transposeB=*/true));
  if (accuracyLevel != 0)
    y.getValue().getDefiningOp()->setDiscardableAttr(
        QDQDialect::accuracyLevelAttrName,
        node.builder.getI64IntegerAttr(accuracyLevel));
  if (projection.factor)
    y = y * alignWith(tiles.pick(projection.factor).widen(), 0, 3);
  if (projection.bias)
    y = addBias(y, reshapeAxes(tiles.pick(projection.bias), 1, 0, {1}));
  return y;
}

/// On scalars. Without gating, `linear` is null.
Term Mixture::activate(Term gate, Term linear) {
  if (activation == "swiglu") {
    if (limit == kInfinity)
      return swish(gate, alpha) * (linear + beta);
    gate = limitsAfterActivation ? minimum(swish(gate, alpha), limit)
                                 : swish(minimum(gate, limit), alpha);
    return gate * (clamp(linear, -limit, limit) + beta);
  }
  if (activation == "gelu" || activation == "geglu")
    gate = tanhGelu(gate);
  else if (activation == "silu")
    gate = swish(gate);
  else if (activation != "identity")
    gate = activation == "relu2" ? square(relu(gate)) : relu(gate);
  return linear ? gate * linear : gate;
}

/// Gives [tile, row, column].
Term Mixture::runExperts(const Tiles &tiles, Term tokens) {
  Term rows = tiles.distribute(tokens), sums = project(tiles, rows, first);
  Extent size = down.weights.getDim(2);
  SmallVector<Term> halves = {sums};
  if (gating == Gating::Separate)
    halves.push_back(project(tiles, rows, up));
  else if (gating != Gating::None)
    halves = {sliceAxis(sums, 2, 0, size), sliceAxis(sums, 2, size, size)};
  Term hidden = map(halves, [&](Terms e) {
    return activate(e[0], e.size() > 1 ? e[1] : Term()).to(tokens.getType());
  });
  return project(tiles, hidden, down);
}

Outputs Mixture::import() {
  Term x = node[0];
  int64_t k = node.getSize("k", 1);
  Extent numTokens = multiplySizes(x.getShape().drop_back());
  if (!node.expect(k <= numExperts,
                   "expected k to be at most the {0} experts, but got {1}",
                   numExperts, k) ||
      !node.expect(x.getType() != ElementType::F64,
                   "expected f32, f16 or bf16, but got f64") ||
      !node.builder.expectShape(node[1], {numTokens, numExperts},
                                "router_probs") ||
      !readProjections())
    return {};
  // These matter only to projections that the node has, and to integers.
  node.ignore({"expert_weight_bits", "fc1_expert_weight_bits",
               "fc2_expert_weight_bits", "fc3_expert_weight_bits"});

  Choice choice(node[1], k);
  Term shares = getShares(choice);
  Tiles tiles(choice.experts, numExperts);
  Term results = runExperts(tiles, reshape(x, {numTokens, x.getDim(-1)}));
  return reshape(tiles.combine(results, shares).to(x.getType()), x.getShape());
}

ArrayRef<Operator> getMixtureOperators() {
  static constexpr Operator operators[] = {
      {"com.microsoft.MoE",
       "float[2+] float[2] float[3] float[2]? float[3] float[2]? float[3]? "
       "float[2]?",
       [](Node &node) {
         return Mixture(node, /*isQuantized=*/false).import();
       }},
      {"com.microsoft.QMoE",
       "float[2+] float[2] code[3] any? float[2]? code[3] any? float[2]? "
       "code[3]? any? float[2]? byte[2+]? byte[2+]? byte[2+]? float[2]? "
       "float[1]? float[1]?",
       [](Node &node) { return Mixture(node, /*isQuantized=*/true).import(); },
       "no prepacked integers, and no `wfp4afp8`"},
  };
  return operators;
}

} // namespace qdq::importer
