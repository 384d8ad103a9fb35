//===- Linear.cpp - Attention and convolution with a state ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Activations.h"
#include "Import/Build/Formulas.h"
#include "Import/Control/Regions.h"
#include "Import/OperatorTable.h"

namespace qdq::importer {
namespace {
/// With a `state_window` of W, a state has a leading axis for the states after
/// each of the last W tokens, so that a decoder can go back to one of them.
class StateWindow {
public:
  explicit StateWindow(Node &node);

  explicit operator bool() const { return size > 0; }

  /// The last state in the input at `index`, or zeros if that is absent.
  Term readLast(size_t index, Shape shape, ElementType type) const;
  /// Clears the `states` from before the first of `length` tokens.
  Term clearEarly(Term states, const Extent &length) const;

  Node &node;
  int64_t size;
};
} // namespace

StateWindow::StateWindow(Node &node)
    : node(node), size(node.isContrib() ? node.getInt("state_window", 0) : 0) {
  if (!node.expect(0 <= size && size <= 8,
                   "expected state_window to be from 0 to 8, but got {0}",
                   size))
    size = 0;
}

Term StateWindow::readLast(size_t index, Shape shape, ElementType type) const {
  Term past = node[index];
  Shape stated = shape;
  if (size > 0)
    stated.insert(stated.begin(), size);
  if (!past || !node.builder.expectShape(past, stated, "past_state"))
    return node.builder.splat(type, shape, 0);
  return size > 0 ? reshape(sliceAxis(past, 0, size - 1, 1), shape) : past;
}

Term StateWindow::clearEarly(Term states, const Extent &length) const {
  return map(states, [&](Term element) {
    return select(node.builder.index(0) + maximum(length, 1) < double(size), 0,
                  element);
  });
}

//===----------------------------------------------------------------------===//
// CausalConvWithState
//===----------------------------------------------------------------------===//

/// A depthwise convolution of `history`, which is [batch, channel, time], with
/// no padding.
static Term convolveDepthwise(Term history, Term weight, const Extent &length,
                              int64_t dilation) {
  Builder &builder = history.getBuilder();
  Indices loops = builder.loops(4);
  Term taps = reshapeAxes(weight, 1, 1, {});
  return contract(
      {{history.getDim(0), history.getDim(1), length, taps.getDim(1)},
       {{history, {loops[0], loops[1], loops[2] + loops[3] * dilation}},
        {taps, {loops[1], loops[3]}}},
       {3}});
}

static Outputs importCausalConvWithState(Node &node) {
  Builder &builder = node.builder;
  Term x = node[0], weight = node[1], bias = node[2];
  bool isLast = false;
  int64_t dilation = 1;
  if (node.isContrib()) {
    isLast = node.getFlag("channels_last");
    dilation = node.getSize("dilation", 1);
    for (auto [name, absent] : {std::pair("ndim", 1),
                                {"input_channels", 0},
                                {"input_channel_offset", 0},
                                {"state_length", 0},
                                {"state_channels_last", -1},
                                {"state_update_capacity", 0}})
      node.expect(node.getInt(name, absent) == absent,
                  "only {0} = {1} is supported", name, absent);
  }
  StateWindow window(node);
  bool activates =
      node.getChoice("activation", {"none", "silu", "swish"}) != "none";
  int64_t timeAxis = isLast ? 1 : 2;
  int64_t numTaps = builder.expectNumber(weight.getDim(2), "the kernel's size");
  Extent length = x.getDim(timeAxis);
  Extent channels =
      isLast ? multiplySizes(x.getShape().drop_front(2)) : x.getDim(1);
  if (!node.expect(isLast || x.getRank() == 3,
                   "expected an input of rank 3, but got {0}", x.getRank()) ||
      !node.expectSizes(ArrayRef(numTaps), "the kernel's size", 1) ||
      !builder.expectShape(weight, {channels, 1, numTaps}, "the weight") ||
      (bias && !builder.expectShape(bias, channels, "the bias")))
    return {};

  int64_t kept = (numTaps - 1) * dilation;
  Shape stateShape(x.getShape());
  stateShape[timeAxis] = kept;
  Term history =
      concat({window.readLast(3, stateShape, x.getType()), x}, timeAxis);
  if (node.hasFailed())
    return {};

  Term y = isLast ? moveAxis(reshapeAxes(history, 2, x.getRank() - 2, channels),
                             2, 1)
                  : history;
  y = addBias(convolveDepthwise(y, weight, length, dilation),
              bias ? alignWith(bias, 1, 3) : bias);
  y = map(y,
          [&](Term e) { return (activates ? swish(e) : e).to(x.getType()); });
  if (isLast)
    y = reshape(moveAxis(y, 1, 2), x.getShape());
  if (!window)
    return {y, sliceAxis(history, timeAxis, length, kept)};

  Shape low(x.getRank(), 0), high = low;
  low[timeAxis] = window.size - 1;
  history = pad(history, low, high, x.literal(0));
  auto states = llvm::map_to_vector(llvm::seq(window.size), [&](int64_t slot) {
    return reshapeAxes(sliceAxis(history, timeAxis, length + slot, kept), 0, 0,
                       {1});
  });
  return {y, window.clearEarly(concat(states, 0), length)};
}

//===----------------------------------------------------------------------===//
// LinearAttention
//===----------------------------------------------------------------------===//

namespace {
/// For each head, a state S of [key, value] follows the tokens:
///
///   S = decay * S
///   S = S + outer(key, rate * (value - key * S))   with a rate
///   S = S + outer(key, value)                      without
///   output = scale * query * S
class Recurrence {
public:
  explicit Recurrence(Node &node);

  Shape getStateShape() const {
    return {values.getDim(0), numHeads, keySize, values.getDim(3)};
  }
  /// The state after the token at `time`, in f32.
  Term update(Term state, const Extent &time) const;
  /// That token's output, as [batch, head, query, value].
  Term read(Term state, const Extent &time) const;

private:
  Term splitHeads(Term x, const Extent &count, StringRef what);
  Term shareHeads(Term x, StringRef what);

  Node &node;
  int64_t numHeads, keySize;
  double scale;
  /// Each is [batch, time, head, element], and the last two may be null. The
  /// queries have one more axis, for those that share a head.
  Term queries, keys, values, decays, rates;
};
} // namespace

/// Takes [batch, time, count * size] to [batch, time, count, size].
Term Recurrence::splitHeads(Term x, const Extent &count, StringRef what) {
  Extent size = x.getDim(2) / count;
  Shape shape = {node[0].getDim(0), node[0].getDim(1), count * size};
  if (!node.builder.expectShape(x, shape, what))
    x = node.builder.empty(x.getType(), shape);
  return reshapeAxes(x, 2, 1, {count, size});
}

/// Repeats the heads of `x`, if it has fewer than the state.
Term Recurrence::shareHeads(Term x, StringRef what) {
  Extent count = x.getDim(2);
  node.builder.expectEqual(numHeads % count, 0,
                           "expected the {0} heads of {1} to divide {2}", count,
                           what, numHeads);
  return count == numHeads ? x : repeat(x, 2, numHeads / count);
}

Recurrence::Recurrence(Node &node)
    : node(node), numHeads(node.getSize("kv_num_heads")) {
  Builder &builder = node.builder;
  auto getWidth = [&](size_t index) {
    return builder.expectNumber(node[index].getDim(2), "the size of a token");
  };
  int64_t numQueryHeads = node.getSize("q_num_heads");
  keySize = std::max<int64_t>(getWidth(0) / numQueryHeads, 1);
  scale = node.getFloat("scale", 0);
  if (scale == 0)
    scale = 1 / std::sqrt(double(keySize));
  node.ignore({"chunk_size"});

  // Only ONNX Runtime lets the state have more heads than the queries or keys.
  queries = splitHeads(node[0], numQueryHeads, "the query");
  if (node.isContrib() && numQueryHeads < numHeads)
    queries = shareHeads(queries, "the query");
  else
    node.expect(numQueryHeads % numHeads == 0,
                "expected kv_num_heads to divide {0}, but got {1}",
                numQueryHeads, numHeads);
  int64_t numKeyHeads =
      node.isContrib() ? std::max<int64_t>(getWidth(1) / keySize, 1) : numHeads;
  keys = shareHeads(splitHeads(node[1], numKeyHeads, "the key"), "the key");
  node.expect(getWidth(1) == numKeyHeads * keySize && getWidth(0) > 0,
              "expected keys of {0} elements, like the queries", keySize);
  values = splitHeads(node[2], numHeads, "the value");
  if (node.hasFailed())
    return;
  queries =
      reshapeAxes(queries, 2, 1, {numHeads, queries.getDim(2) / numHeads});

  StringRef rule = node.getChoice("update_rule",
                                  {"gated_delta", "gated", "delta", "linear"});
  if (node.isContrib())
    node.ignoreInputs({4, 5});
  auto has = [&](size_t index, StringRef name) {
    return node.expect(bool(node[index]), "expected {0} for the rule '{1}'",
                       name, rule);
  };
  if (rule.starts_with("gated") && has(4, "a decay") &&
      node.expect(getWidth(4) == numHeads || getWidth(4) == numHeads * keySize,
                  "expected a decay for each head or for each element of its "
                  "key, but got {0}",
                  getWidth(4)))
    decays = exp(splitHeads(node[4], numHeads, "the decay").widen());
  if (rule.ends_with("delta") && has(5, "a beta") &&
      node.expect(getWidth(5) == numHeads || getWidth(5) == 1,
                  "expected one beta or one for each head, but got {0}",
                  getWidth(5)))
    rates = splitHeads(node[5], getWidth(5), "beta");
}

static Term getToken(Term x, const Extent &time) {
  return reshapeAxes(sliceAxis(x, 1, time, 1), 1, 1, {}).widen();
}

Term Recurrence::update(Term state, const Extent &time) const {
  Term key = alignWith(getToken(keys, time), 0, 4);
  Term value = reshapeAxes(getToken(values, time), 2, 0, {1});
  if (decays)
    state = state * alignWith(getToken(decays, time), 0, 4);
  if (rates)
    value = alignWith(getToken(rates, time), 0, 4) *
            (value - sum(state * key, {2}));
  return map({state, key, value}, [](Terms e) { return e[0] + e[1] * e[2]; });
}

Term Recurrence::read(Term state, const Extent &time) const {
  Term query = alignWith(getToken(queries, time), 0, 5);
  Term total = sum(query * reshapeAxes(state, 2, 0, {1}), {3});
  return map(reshapeAxes(total, 3, 1, {}),
             [&](Term e) { return (e * scale).to(queries.getType()); });
}

static Outputs importLinearAttention(Node &node) {
  StateWindow window(node);
  Recurrence recurrence(node);
  if (node.hasFailed())
    return {};
  ElementType type = node[0].getType();
  Shape shape = recurrence.getStateShape();
  Term past = window.readLast(3, shape, type);

  // The state comes last, after those that the window keeps.
  SmallVector<Term> initial(std::max<int64_t>(window.size, 1), past.widen());
  Extent length = node[0].getDim(1);
  SmallVector<Term> results = repeatFor(
      node.builder, length, initial, [&](const Extent &time, Terms states) {
        Iteration next{SmallVector<Term>(states.drop_front())};
        next.carried.push_back(recurrence.update(states.back(), time));
        next.rows.push_back({recurrence.read(next.carried.back(), time)});
        return next;
      });
  if (node.hasFailed())
    return {};
  Term y = moveAxis(results.pop_back_val(), 0, 1);
  y = reshapeAxes(y, 2, 3, multiplySizes(y.getShape().drop_front(2)));
  if (!window)
    return {y, results.front().to(past.getType())};
  for (Term &state : results)
    state = reshapeAxes(state.to(past.getType()), 0, 0, {1});
  return {y, window.clearEarly(concat(results, 0), length)};
}

ArrayRef<Operator> getLinearAttentionOperators() {
  constexpr const char *attention =
      "float[3] float[3] float[3] float[4+]? float[3]? float[3]?";
  constexpr const char *convolution = "float[3+] float[3] float[1]? float[3+]?";
  static constexpr Operator operators[] = {
      {"LinearAttention", attention, importLinearAttention},
      {"CausalConvWithState", convolution, importCausalConvWithState},
      {"com.microsoft.LinearAttention", attention, importLinearAttention},
      {"com.microsoft.CausalConvWithState", convolution,
       importCausalConvWithState,
       "one spatial axis, and none of the slices, state layouts and captures "
       "that only CUDA has"},
  };
  return operators;
}

} // namespace qdq::importer
