//===- Products.cpp - Products with what follows them ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Operators/Fused/Products.h"

#include "Import/Build/Activations.h"
#include "Import/Build/Formulas.h"
#include "Import/OperatorTable.h"

namespace qdq::importer {
namespace {
/// An operator that ONNX Runtime fuses into the one before it.
struct FusedActivation {
  StringRef name;
  /// Its attributes, in the order of `activation_params`.
  SmallVector<StringRef, 2> parameters;
  Term (*formula)(Term x, double first, double second);
};
} // namespace

/// Null if the node has no activation.
static const FusedActivation *findActivation(Node &node) {
  using Number = double;
  static const FusedActivation activations[] = {
      {"Relu", {}, [](Term x, Number, Number) { return relu(x); }},
      {"Tanh", {}, [](Term x, Number, Number) { return tanh(x); }},
      {"Sigmoid", {}, [](Term x, Number, Number) { return sigmoid(x); }},
      {"Softplus", {}, [](Term x, Number, Number) { return softplus(x); }},
      {"Softsign", {}, [](Term x, Number, Number) { return softsign(x); }},
      {"HardSwish", {}, [](Term x, Number, Number) { return hardSwish(x); }},
      {"LeakyRelu",
       {"alpha"},
       [](Term x, Number alpha, Number) { return leakyRelu(x, alpha); }},
      {"ThresholdedRelu",
       {"alpha"},
       [](Term x, Number alpha, Number) { return thresholdedRelu(x, alpha); }},
      {"Elu",
       {"alpha"},
       [](Term x, Number alpha, Number) { return elu(x, alpha); }},
      {"Selu",
       {"alpha", "gamma"},
       [](Term x, Number alpha, Number gamma) {
         return gamma * elu(x, alpha);
       }},
      {"HardSigmoid", {"alpha", "beta"}, hardSigmoid},
      {"ScaledTanh",
       {"alpha", "beta"},
       [](Term x, Number alpha, Number beta) {
         return alpha * tanh(beta * x);
       }},
      {"ParametricSoftplus",
       {"alpha", "beta"},
       [](Term x, Number alpha, Number beta) {
         return alpha * softplus(beta * x);
       }},
      {"Clip",
       {"min", "max"},
       [](Term x, Number low, Number high) { return clamp(x, low, high); }},
  };
  StringRef name = node.getString("activation", "");
  for (const FusedActivation &activation : activations)
    if (activation.name == name)
      return &activation;
  node.expect(name.empty(), "activation '{0}' is not supported", name);
  return nullptr;
}

static Term activate(Term x, const FusedActivation &activation,
                     SmallVector<double> parameters) {
  parameters.resize(2);
  return mapWide(x, [&](Terms e) {
    return activation.formula(e[0], parameters[0], parameters[1]);
  });
}

Term finishConvolution(Node &node, Term y, Term addend) {
  if (addend && node.builder.expectShape(addend, y.getShape(), "the addend"))
    y = y + addend;
  SmallVector<double> parameters = node.getFloats("activation_params");
  const FusedActivation *activation = findActivation(node);
  if (!activation ||
      !node.expect(parameters.size() >= activation->parameters.size(),
                   "expected {0} activation_params for {1}, but got {2}",
                   activation->parameters.size(), activation->name,
                   parameters.size()))
    return y;
  return activate(y, *activation, parameters);
}

static Outputs importFusedConv(Node &node) {
  Term y = node.importAs("Conv", {node[0], node[1], node[2]});
  return finishConvolution(node, y, node[3]);
}

static Outputs importFusedGemm(Node &node) {
  Term y = node.importAs("Gemm", {node[0], node[1], node[2]});
  const FusedActivation *activation = findActivation(node);
  if (!activation)
    return y;
  return activate(
      y, *activation,
      llvm::map_to_vector(activation->parameters, [&](StringRef name) {
        return node.getFloat(("activation_" + name).str());
      }));
}

static Outputs importGemmFastGelu(Node &node) {
  Term product = node.importAs("MatMul", {node[0], node[1]});
  return node.importAs("com.microsoft.FastGelu", {product, node[2]});
}

//===----------------------------------------------------------------------===//
// Channels last
//===----------------------------------------------------------------------===//

// The transposes cost nothing: the compiler chooses each layout for itself.
static Term toChannelsFirst(Term x) {
  return x ? moveAxis(x, x.getRank() - 1, 1) : x;
}
static Term toChannelsLast(Term x) { return moveAxis(x, 1, x.getRank() - 1); }

static Outputs importQLinearConv(Node &node) {
  bool isLast = node.getFlag("channels_last");
  SmallVector<Term> inputs(node.getInputs());
  if (isLast)
    inputs.front() = toChannelsFirst(inputs.front());
  Term y = node.importAs("QLinearConv", inputs);
  return isLast ? toChannelsLast(y) : y;
}

static Outputs importNhwcMaxPool(Node &node) {
  return toChannelsLast(node.importAs("MaxPool", toChannelsFirst(node[0])));
}

/// Here the weights have their channels last too.
static Outputs importNhwcConv(Node &node) {
  Term x = toChannelsFirst(node[0]), weight = toChannelsFirst(node[1]);
  return toChannelsLast(node.importAs("Conv", {x, weight, node[2]}));
}

static Outputs importNhwcFusedConv(Node &node) {
  Term y = node.importAs("Conv", {toChannelsFirst(node[0]), node[1], node[2]});
  return finishConvolution(node, toChannelsLast(y), node[3]);
}

ArrayRef<Operator> getFusedProductOperators() {
  constexpr const char *fusedConv = "float[3+] float[3+] float[1]? float[3+]?";
  static constexpr Operator operators[] = {
      {"com.microsoft.FusedConv", fusedConv, importFusedConv},
      {"com.microsoft.FusedGemm", "float[1+] float[2] float?", importFusedGemm},
      {"com.microsoft.GemmFastGelu", "float[1+] float[1+] float[1]?",
       importGemmFastGelu},
      {"com.microsoft.QLinearConv",
       "byte[3+] float byte? byte[3+] float byte? float byte? int[1]?",
       importQLinearConv},
      {"com.microsoft.NhwcMaxPool", "number[3+]", importNhwcMaxPool},
      {"com.microsoft.NhwcConv", "float[3+] float[3+] float[1]?",
       importNhwcConv},
      {"com.microsoft.NhwcFusedConv", fusedConv, importNhwcFusedConv},
  };
  return operators;
}

} // namespace qdq::importer
