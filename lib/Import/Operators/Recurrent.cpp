//===- Recurrent.cpp - RNN, GRU and LSTM, unrolled ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Formulas.h"
#include "Import/Build/Quantizers.h"
#include "Import/Checks.h"
#include "Import/Limits.h"
#include "Import/OperatorTable.h"

namespace qdq::importer {
namespace {
/// One direction of a layer. Weights and sums hold all gates along one axis: an
/// LSTM of width 8 has sums of [batch, 32].
struct Cell {
  Node &node;
  int64_t direction, numDirections, width;
  /// `x * W + bias` for the current time step.
  Term fromInput = {};

  /// This direction's part of an input, or zeros in `shape` if it is absent.
  Term get(size_t index, ArrayRef<Extent> shape, int64_t axis = 0) const;

  /// Only DynamicQuantizeLSTM has integer weights.
  bool isQuantized() const { return !node[1].isFloat(); }
  /// This direction's W (input 1) or R (input 2), as floats of [size, depth].
  Term getWeights(size_t index, int64_t size, const Extent &depth) const;
  Term project(Term x, Term weights, Term bias) const;

  Term getGate(Term gates, int64_t gate, int64_t axis = -1) const {
    return sliceAxis(gates, axis < 0 ? gates.getRank() - 1 : axis, gate * width,
                     width);
  }
};

/// A kind of layer. `step` takes the states to the next ones, given the
/// recurrent weights and their bias.
struct Layer {
  int64_t numGates, numStates;
  SmallVector<StringRef> activations;
  llvm::function_ref<Outputs(const Cell &, Terms, Term, Term)> step;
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

Term Cell::getWeights(size_t index, int64_t size, const Extent &depth) const {
  if (!isQuantized())
    return get(index, {size, depth});
  Term codes = get(index, {depth, size});
  Shape shape(node[6 + 2 * index].getShape().drop_front());
  Term scale = get(6 + 2 * index, shape), zeroPoint = get(7 + 2 * index, shape);
  return transpose(Quantizer::along(codes, 1, scale, zeroPoint, "a weight")
                       .dequantize(codes),
                   {1, 0});
}

Term Cell::project(Term x, Term weights, Term bias) const {
  if (isQuantized()) {
    Quantizer chosen = chooseQuantizer(x);
    x = chosen.dequantize(chosen.quantize(x, ElementType::U8));
  }
  return multiplyByTransposed(x, weights) + bias;
}

/// Runs one direction over `x`, of [time, batch, feature]. Gives the hidden
/// states at all times, then each last state, all with an axis for direction.
static Outputs runDirection(Cell cell, const Layer &layer, Term x,
                            bool isBackward, bool isBatchFirst) {
  int64_t numSteps = x.getDim(0).getNumber();
  Extent batch = x.getDim(1);
  int64_t size = layer.numGates * cell.width;
  Term weights = cell.getWeights(1, size, x.getDim(2));
  Term recurrence = cell.getWeights(2, size, cell.width);
  Term biases = cell.get(3, {2 * size}), lengths = cell.node[4];
  Term recurrentBias = sliceAxis(biases, 0, size, size);
  Term projected = cell.project(x, weights, sliceAxis(biases, 0, 0, size));
  SmallVector<Term> states, history(numSteps);
  for (int64_t i : llvm::seq(layer.numStates))
    states.push_back(cell.get(5 + i, {batch, cell.width}, isBatchFirst));

  for (int64_t count : llvm::seq(numSteps)) {
    int64_t time = isBackward ? numSteps - 1 - count : count;
    cell.fromInput = reshapeAxes(sliceAxis(projected, 0, time, 1), 0, 1, {});
    Outputs next = layer.step(cell, states, recurrence, recurrentBias);
    Term shown = next[0];
    if (lengths) {
      Term isLive = alignWith(lengths > time, 0, 2);
      shown = select(isLive, shown, 0);
      for (auto [state, previous] : llvm::zip_equal(next, states))
        state = select(isLive, state, previous);
    }
    if (cell.node.hasFailed())
      return {};
    states = next;
    history[time] = reshapeAxes(shown, 0, 0, {1, 1});
  }
  Outputs outputs = concat(history, 0);
  for (Term state : states) {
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
  Extent stated =
      node.has("hidden_size") ? 1 : node[2].getDim(node[1].isFloat() ? 2 : 1);
  int64_t width = node.getSize(
      "hidden_size", node.builder.expectNumber(stated, "hidden_size"));
  for (auto [i, name] : llvm::enumerate(node.getStrings("activations")))
    node.expect(name.equals_insensitive(
                    layer.activations[i % layer.activations.size()]),
                "activation {0} is not supported", name);
  // Sigmoid and Tanh have no parameters.
  node.ignore({"activation_alpha", "activation_beta"});
  Term x = isBatchFirst ? moveAxis(node[0], 1, 0) : node[0];
  int64_t numSteps =
      node.builder.expectNumber(x.getDim(0), "the number of time steps");
  if (node.hasFailed() ||
      (node[4] &&
       !node.builder.expectShape(node[4], x.getDim(1), "sequence_lens")) ||
      !node.expect(0 < numSteps && numSteps <= kMaxTimeSteps,
                   "expected from 1 to {0} time steps, but got {1}",
                   kMaxTimeSteps, numSteps))
    return {};
  if (node[4])
    requireRange(node, node[4], 0, x.getDim(0), "sequence_lens",
                 "the length of the input");

  int64_t numDirections = direction == "bidirectional" ? 2 : 1;
  Outputs outputs = runDirection({node, 0, numDirections, width}, layer, x,
                                 direction == "reverse", isBatchFirst);
  if (numDirections == 2) {
    Outputs backward = runDirection({node, 1, numDirections, width}, layer, x,
                                    /*isBackward=*/true, isBatchFirst);
    for (auto [output, second] : llvm::zip(outputs, backward))
      output = concat({output, second}, output.getRank() - 3);
  }
  if (isBatchFirst)
    for (Term &output : outputs)
      output = moveAxis(output, output.getRank() - 2, 0);
  return outputs;
}

static Outputs importRNN(Node &node) {
  auto step = [](const Cell &cell, Terms states, Term weights, Term bias) {
    return Outputs(
        tanh(cell.fromInput + cell.project(states[0], weights, bias)));
  };
  return importLayer(node, {1, 1, {"Tanh"}, step});
}

static Outputs importGRU(Node &node) {
  bool resetsLast = node.getFlag("linear_before_reset");
  auto step = [&](const Cell &cell, Terms states, Term weights, Term bias) {
    Term hidden = states[0], fromHidden = cell.project(hidden, weights, bias);
    Term gates = sigmoid(cell.fromInput + fromHidden);
    Term update = cell.getGate(gates, 0), reset = cell.getGate(gates, 1);
    Term recalled =
        resetsLast ? reset * cell.getGate(fromHidden, 2)
                   : cell.project(reset * hidden, cell.getGate(weights, 2, 0),
                                  cell.getGate(bias, 2));
    Term candidate = tanh(cell.getGate(cell.fromInput, 2) + recalled);
    return Outputs(mapWide({update, candidate, hidden}, [](Terms e) {
      return (1 - e[0]) * e[1] + e[0] * e[2];
    }));
  };
  return importLayer(node, {3, 1, {"Sigmoid", "Tanh"}, step});
}

static Outputs importLSTM(Node &node) {
  node.expect(!node.getFlag("input_forget"), "input_forget is not supported");
  auto step = [&](const Cell &cell, Terms states, Term weights, Term bias) {
    Term gates = cell.fromInput + cell.project(states[0], weights, bias);
    auto open = [&](int64_t index, Term memory) {
      Term gate = cell.getGate(gates, index);
      if (node[7])
        gate =
            gate + cell.getGate(cell.get(7, {3 * cell.width}), index) * memory;
      return sigmoid(gate);
    };
    Term memory =
        mapWide({open(2, states[1]), states[1], open(0, states[1]),
                 cell.getGate(gates, 3)},
                [](Terms e) { return e[0] * e[1] + e[2] * tanh(e[3]); });
    Term output = open(1, memory);
    return Outputs{output * tanh(memory), memory};
  };
  return importLayer(node, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, step});
}

ArrayRef<Operator> getRecurrentOperators() {
  constexpr const char *inputs =
      "float[3] float[3] float[3] float[2]? int[1]? float[3]?";
  constexpr const char *note =
      "unrolled; default activations, and no `clip` or `input_forget`";
  static constexpr Operator operators[] = {
      {"RNN", inputs, importRNN, note},
      {"GRU", inputs, importGRU, note},
      {"LSTM",
       "float[3] float[3] float[3] float[2]? int[1]? float[3]? float[3]? "
       "float[2]?",
       importLSTM, note},
      {"com.microsoft.DynamicQuantizeLSTM",
       "float[3] byte[3] byte[3] float[2]? int[1]? float[3]? float[3]? "
       "float[2]? float[1+] byte[1+] float[1+] byte[1+]",
       importLSTM, note},
  };
  return operators;
}

} // namespace qdq::importer
