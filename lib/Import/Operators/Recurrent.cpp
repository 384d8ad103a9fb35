//===- Recurrent.cpp - RNN, GRU and LSTM ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Activations.h"
#include "Import/Build/Formulas.h"
#include "Import/Build/Quantizers.h"
#include "Import/Checks.h"
#include "Import/Control/Regions.h"
#include "Import/OperatorTable.h"

namespace qdq::importer {

//===----------------------------------------------------------------------===//
// Activations
//===----------------------------------------------------------------------===//

namespace {
struct Activation {
  llvm::StringLiteral name;
  Term (*formula)(Term x, double alpha, double beta);
  /// Only for the parameters that it has. They start as the defaults.
  std::optional<double> alpha = {}, beta = {};

  Term operator()(Term x) const {
    return formula(x, alpha.value_or(0), beta.value_or(0));
  }
};
} // namespace

template <Term (*Formula)(Term)>
static Term withNoParameter(Term x, double, double) {
  return Formula(x);
}

static constexpr Activation knownActivations[] = {
    {"Sigmoid", withNoParameter<sigmoid>},
    {"Tanh", withNoParameter<tanh>},
    {"Relu", withNoParameter<relu>},
    {"Softsign", withNoParameter<softsign>},
    {"Softplus", withNoParameter<softplus>},
    {"Affine", [](Term x, double a, double b) { return a * x + b; }, 1, 0},
    {"ScaledTanh", [](Term x, double a, double b) { return a * tanh(b * x); },
     1, 1},
    {"HardSigmoid", hardSigmoid, 0.2f, 0.5f},
    {"LeakyRelu", [](Term x, double a, double) { return leakyRelu(x, a); },
     0.01f},
    {"ThresholdedRelu",
     [](Term x, double a, double) { return thresholdedRelu(x, a); }, 1},
    {"Elu", [](Term x, double a, double) { return elu(x, a); }, 1},
};

/// Those of each direction in turn. An activation that has a parameter takes
/// the next of the list.
static SmallVector<Activation>
getActivations(Node &node, ArrayRef<StringRef> usual, int64_t numDirections) {
  SmallVector<StringRef> names = node.getStrings("activations");
  size_t count = usual.size() * numDirections;
  if (names.empty())
    for (size_t i : llvm::seq(count))
      names.push_back(usual[i % usual.size()]);
  // RNN's default has two, whatever the direction.
  node.expect(names.size() == count || names.size() == 2 * usual.size(),
              "expected {0} activations, but got {1}", count, names.size());
  SmallVector<double> alphas = node.getFloats("activation_alpha"),
                      betas = node.getFloats("activation_beta");
  ArrayRef<double> nextAlphas = alphas, nextBetas = betas;
  SmallVector<Activation> activations;
  for (StringRef name : names) {
    const Activation *known =
        llvm::find_if(knownActivations, [&](const Activation &activation) {
          return name.equals_insensitive(activation.name);
        });
    if (!node.expect(known != std::end(knownActivations),
                     "activation {0} is not supported", name))
      break;
    Activation &own = activations.emplace_back(*known);
    if (own.alpha && !nextAlphas.empty())
      own.alpha = nextAlphas.consume_front();
    if (own.beta && !nextBetas.empty())
      own.beta = nextBetas.consume_front();
  }
  return activations;
}

//===----------------------------------------------------------------------===//
// What all layers share
//===----------------------------------------------------------------------===//

namespace {
/// One direction of a layer. Weights and sums hold all gates along one axis: an
/// LSTM of width 8 has sums of [batch, 32].
struct Cell {
  Node &node;
  int64_t direction, numDirections, width;
  ArrayRef<Activation> activations;
  std::optional<double> clip;
  /// R, and its bias.
  Term recurrence = {}, bias = {};

  /// This direction's part of an input, or zeros in `shape` if it is absent.
  Term get(size_t index, ArrayRef<Extent> shape, int64_t axis = 0) const;

  Term getRecurrence(int64_t size) const;
  Term project(Term x, Term weights) const;

  /// Of sums, or of R along `axis` 0.
  Term getGates(Term all, int64_t first, int64_t count = 1,
                int64_t axis = -1) const {
    return sliceAxis(all, axis < 0 ? all.getRank() - 1 : axis, first * width,
                     count * width);
  }
  /// Applies an activation to a scalar sum.
  Term activate(size_t number, Term sum) const {
    return activations[number](clip ? clamp(sum, -*clip, *clip) : sum);
  }
};

/// A kind of layer.
struct Layer {
  int64_t numGates, numStates;
  SmallVector<StringRef> activations;
  /// Takes the states to the next ones, given `x * W` and the biases.
  llvm::function_ref<SmallVector<Term>(const Cell &, Term, Terms)> step;
  /// Whether the step adds R's bias itself.
  bool addsBias = false;
};
} // namespace

Term Cell::get(size_t index, ArrayRef<Extent> shape, int64_t axis) const {
  Term all = node[index];
  if (!all || !node.builder.expectEqual(
                  all.getDim(axis), numDirections,
                  "expected input {0} to have {1} directions, but got {2}",
                  index, numDirections, all.getDim(axis)))
    return node.builder.splat(node[0].getType(), shape, 0);
  Term own = reshapeAxes(sliceAxis(all, axis, direction, 1), axis, 1, {});
  node.builder.expectShape(own, shape,
                           "a direction of input " + std::to_string(index));
  return own;
}

/// Only DynamicQuantizeLSTM has integer weights.
static bool isQuantized(Node &node) { return !node[1].isFloat(); }

/// `x` times the transpose of `weights`, which are floats.
static Term multiply(Node &node, Term x, Term weights) {
  if (isQuantized(node)) {
    Quantizer chosen = chooseQuantizer(x);
    x = chosen.dequantize(chosen.quantize(x, ElementType::U8));
  }
  return multiplyByTransposed(x, weights);
}

static Term dequantizeWeights(Term codes, Term scale, Term zeroPoint) {
  return transpose(Quantizer::along(codes, 1, scale, zeroPoint, "a weight")
                       .dequantize(codes),
                   {1, 0});
}

/// This direction's R, as floats of [size, width].
Term Cell::getRecurrence(int64_t size) const {
  if (!isQuantized(node))
    return get(2, {size, width});
  Term codes = get(2, {width, size});
  Shape shape(node[10].getShape().drop_front());
  Term scale = get(10, shape), zeroPoint = get(11, shape);
  return dequantizeWeights(codes, scale, zeroPoint);
}

Term Cell::project(Term x, Term weights) const {
  return multiply(node, x, weights);
}

/// `x * W` and the biases, of [time, batch, directions * size]. One matmul
/// serves all steps and both directions.
static Term projectInputs(Node &node, const Layer &layer, Term x,
                          int64_t numDirections, int64_t size) {
  Builder &builder = node.builder;
  Extent depth = x.getDim(2), columns = numDirections * size;
  Shape shape = {numDirections, size, depth};
  if (isQuantized(node))
    std::swap(shape[1], shape[2]);
  if (!builder.expectShape(node[1], shape, "W") ||
      (node[3] &&
       !builder.expectShape(node[3], {numDirections, 2 * size}, "B")))
    return x;
  auto perColumn = [&](Term parameter) {
    builder.expectEqual(parameter.getDim(0), numDirections,
                        "expected W's parameters to have {0} directions, but "
                        "got {1}",
                        numDirections, parameter.getDim(0));
    if (parameter.getNumElements() == 1)
      return parameter;
    return reshape(
        broadcastTo(alignWith(parameter, 0, 2), {numDirections, size}),
        columns);
  };
  Term weights;
  if (isQuantized(node)) {
    Term scale = perColumn(node[8]), zeroPoint = perColumn(node[9]);
    weights = dequantizeWeights(
        reshape(moveAxis(node[1], 0, 1), {depth, columns}), scale, zeroPoint);
  } else {
    weights = reshape(node[1], {columns, depth});
  }
  Term sums = multiply(node, x, weights);
  if (!node[3])
    return sums;
  Term bias = sliceAxis(node[3], 1, 0, size);
  if (!layer.addsBias)
    bias = bias + sliceAxis(node[3], 1, size, size);
  return sums + reshape(bias, columns);
}

/// Runs one direction over the `projected` inputs. Gives the hidden states at
/// all times, then each last state, all with an axis for direction.
static Outputs runDirection(Cell cell, const Layer &layer, Term projected,
                            bool isBackward, bool isBatchFirst) {
  Node &node = cell.node;
  Extent numSteps = projected.getDim(0), batch = projected.getDim(1);
  int64_t size = layer.numGates * cell.width;
  cell.recurrence = cell.getRecurrence(size);
  cell.bias = sliceAxis(cell.get(3, {2 * size}), 0, size, size);
  Term lengths = node[4];
  SmallVector<Term> initial;
  for (int64_t i : llvm::seq(layer.numStates))
    initial.push_back(cell.get(5 + i, {batch, cell.width}, isBatchFirst));

  auto advance = [&](const Extent &step, Terms states) {
    Extent time = isBackward ? numSteps - 1 - step : step;
    Term fromInput =
        reshapeAxes(slice(projected, {time, 0, cell.direction * size},
                          {1, batch, size}, {1, 1, 1}),
                    0, 1, {});
    Iteration next{layer.step(cell, fromInput, states)};
    Term shown = next.carried[0];
    if (lengths) {
      Term isLive = alignWith(lengths > time, 0, 2);
      shown = select(isLive, shown, 0);
      for (auto [state, previous] : llvm::zip_equal(next.carried, states))
        state = select(isLive, state, previous);
    }
    next.rows.push_back({shown, isBackward});
    return next;
  };
  SmallVector<Term> results =
      repeatFor(node.builder, numSteps, initial, advance);
  if (node.hasFailed())
    return {};
  Outputs outputs = reshapeAxes(results.pop_back_val(), 1, 0, {1});
  for (Term state : results) {
    // An empty sequence gives zeros, and not its initial state.
    if (lengths)
      state = select(alignWith(lengths > 0, 0, 2), state, 0);
    outputs.push_back(reshapeAxes(state, 0, 0, {1}));
  }
  return outputs;
}

static Outputs importLayer(Node &node, const Layer &layer) {
  bool isBatchFirst = node.getFlag("layout");
  StringRef direction =
      node.getChoice("direction", {"forward", "reverse", "bidirectional"});
  int64_t numDirections = direction == "bidirectional" ? 2 : 1;
  Extent stated =
      node.has("hidden_size") ? 1 : node[2].getDim(node[1].isFloat() ? 2 : 1);
  int64_t width = node.getSize(
      "hidden_size", node.builder.expectNumber(stated, "hidden_size"));
  SmallVector<Activation> activations =
      getActivations(node, layer.activations, numDirections);
  std::optional<double> clip;
  if (node.has("clip"))
    clip = node.getFloat("clip");
  node.expect(clip.value_or(1) > 0, "expected clip to be positive");
  Term x = isBatchFirst ? moveAxis(node[0], 1, 0) : node[0];
  if (node.hasFailed() ||
      (node[4] &&
       !node.builder.expectShape(node[4], x.getDim(1), "sequence_lens")))
    return {};
  if (node[4])
    requireRange(node, node[4], 0, x.getDim(0), "sequence_lens",
                 "the length of the input");

  Term projected =
      projectInputs(node, layer, x, numDirections, layer.numGates * width);
  if (node.hasFailed())
    return {};
  auto run = [&](int64_t number, bool isBackward) {
    ArrayRef own =
        ArrayRef(activations).drop_front(number * layer.activations.size());
    return runDirection({node, number, numDirections, width, own, clip}, layer,
                        projected, isBackward, isBatchFirst);
  };
  Outputs outputs = run(0, direction == "reverse");
  if (numDirections == 2) {
    Outputs backward = run(1, /*isBackward=*/true);
    for (auto [output, second] : llvm::zip(outputs, backward))
      output = concat({output, second}, output.getRank() - 3);
  }
  if (isBatchFirst)
    for (Term &output : outputs)
      output = moveAxis(output, output.getRank() - 2, 0);
  return outputs;
}

//===----------------------------------------------------------------------===//
// The layers
//===----------------------------------------------------------------------===//

static Outputs importRNN(Node &node) {
  auto step = [](const Cell &cell, Term fromInput, Terms states) {
    return SmallVector<Term>{
        mapWide({fromInput, cell.project(states[0], cell.recurrence)},
                [&](Terms e) { return cell.activate(0, e[0] + e[1]); })};
  };
  return importLayer(node, {1, 1, {"Tanh"}, step});
}

/// The gates are update, reset and candidate.
static Outputs importGRU(Node &node) {
  bool resetsLast = node.getFlag("linear_before_reset");
  auto step = [&](const Cell &cell, Term fromInput, Terms states) {
    Term hidden = states[0];
    Term fromHidden =
        resetsLast ? cell.project(hidden, cell.recurrence) + cell.bias
                   : cell.project(hidden, cell.getGates(cell.recurrence, 0, 2,
                                                        /*axis=*/0));
    auto open = [&](int64_t gate) {
      return mapWide(
          {cell.getGates(fromInput, gate), cell.getGates(fromHidden, gate)},
          [&](Terms e) { return cell.activate(0, e[0] + e[1]); });
    };
    Term update = open(0), reset = open(1);
    Term recalled =
        resetsLast
            ? reset * cell.getGates(fromHidden, 2)
            : cell.project(reset * hidden,
                           cell.getGates(cell.recurrence, 2, 1, /*axis=*/0));
    return SmallVector<Term>{mapWide(
        {update, hidden, cell.getGates(fromInput, 2), recalled}, [&](Terms e) {
          Term candidate = cell.activate(1, e[2] + e[3]);
          Term fresh = (1 - e[0]) * candidate;
          return fresh + e[0] * e[1];
        })};
  };
  return importLayer(node, {3, 1, {"Sigmoid", "Tanh"}, step, resetsLast});
}

/// The gates are input, output, forget and candidate.
static Outputs importLSTM(Node &node) {
  bool isCoupled = node.getFlag("input_forget");
  auto step = [&](const Cell &cell, Term fromInput, Terms states) {
    Term sums = fromInput + cell.project(states[0], cell.recurrence);
    auto getSum = [&](int64_t gate, Term memory) {
      Term sum = cell.getGates(sums, gate);
      if (!node[7])
        return sum;
      return sum + cell.getGates(cell.get(7, {3 * cell.width}), gate) * memory;
    };
    Term old = states[1];
    Term memory =
        mapWide({old, getSum(0, old), getSum(2, old), cell.getGates(sums, 3)},
                [&](Terms e) {
                  Term input = cell.activate(0, e[1]);
                  Term kept =
                      (isCoupled ? 1 - input : cell.activate(0, e[2])) * e[0];
                  return kept + input * cell.activate(1, e[3]);
                });
    Term hidden = mapWide({getSum(1, memory), memory}, [&](Terms e) {
      Term output = cell.activate(0, e[0]);
      return output * cell.activations[2](e[1]);
    });
    return SmallVector<Term>{hidden, memory};
  };
  return importLayer(node, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, step});
}

ArrayRef<Operator> getRecurrentOperators() {
  constexpr const char *inputs =
      "float[3] float[3] float[3] float[2]? int[1]? float[3]?";
  static constexpr Operator operators[] = {
      {"RNN", inputs, importRNN},
      {"GRU", inputs, importGRU},
      {"LSTM",
       "float[3] float[3] float[3] float[2]? int[1]? float[3]? float[3]? "
       "float[2]?",
       importLSTM},
      {"com.microsoft.DynamicQuantizeLSTM",
       "float[3] byte[3] byte[3] float[2]? int[1]? float[3]? float[3]? "
       "float[2]? float[1+] byte[1+] float[1+] byte[1+]",
       importLSTM},
  };
  return operators;
}

} // namespace qdq::importer
