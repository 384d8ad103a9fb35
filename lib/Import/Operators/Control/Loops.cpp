//===- Loops.cpp - Loop, Scan and SequenceMap -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Control/Draws.h"
#include "Import/Control/Regions.h"
#include "Import/Control/Sequence.h"
#include "Import/Limits.h"
#include "Import/OperatorTable.h"

namespace qdq::importer {

using Form = Sequence::Form;

/// Runs `loop` over a `body` whose carried values may be sequences. A list that
/// an iteration changes is packed, and the loop is built again.
static SmallVector<Term>
carryValues(Builder &builder, SmallVector<Term> initial, LoopBody body,
            llvm::function_ref<SmallVector<Term>(Terms, LoopBody)> loop) {
  SmallVector<std::pair<size_t, Packing>> wanted;
  auto carryParts = [&](const Extent &step, Terms parts) {
    wanted.clear();
    SmallVector<Term> before = takeValues(initial, parts);
    Iteration next = body(step, before);
    for (auto [number, after] : llvm::enumerate(next.carried)) {
      if (builder.hasFailed())
        break;
      Term old = before[number];
      if (old.isTensor() && after.isTensor())
        continue;
      if (isSequence(old) && isSequence(after) &&
          builder.expectSameType(old, after) &&
          (Sequence::get(old).form != Form::List ||
           !haveSameForm(old, after))) {
        Packing packing = Packing::find(
            {Sequence::get(old), Sequence::get(after)}, /*isCarried=*/true);
        after = packing.pack(Sequence::get(after)).toTerm();
        if (!builder.hasFailed() && !haveSameForm(old, after))
          wanted.emplace_back(number, packing);
      }
      builder.expect(haveSameForm(old, after),
                     "expected each iteration to keep the form of what it "
                     "carries, but {0} becomes {1}",
                     describeForm(old), describeForm(after));
    }
    next.carried = getParts(next.carried);
    return next;
  };

  // A sequence goes from a list to a stack, and from that to a ragged one.
  for (size_t attempt = 0;; ++attempt) {
    SmallVector<Term> results = loop(getParts(initial), carryParts);
    if (!builder.hasFailed()) {
      Terms rest = results;
      SmallVector<Term> values = takeValues(initial, rest);
      llvm::append_range(values, rest);
      return values;
    }
    if (wanted.empty() || attempt == 2 * initial.size())
      return {};
    builder.recover();
    for (auto &[number, packing] : std::exchange(wanted, {})) {
      for (Extent &size : packing.shape)
        size = builder.symbols.simplify(size);
      initial[number] = packing.pack(Sequence::get(initial[number])).toTerm();
    }
  }
}

static SmallVector<Term> carryFor(Builder &builder, const Extent &count,
                                  SmallVector<Term> initial, LoopBody body) {
  return carryValues(builder, std::move(initial), body,
                     [&](Terms parts, LoopBody ofParts) {
                       return repeatFor(builder, count, parts, ofParts);
                     });
}

/// Parts a body's `outputs` into what it carries and its scan outputs.
static Iteration splitOutputs(Node &node, Terms outputs, size_t numCarried) {
  if (node.hasFailed() ||
      !node.expect(outputs.size() >= numCarried,
                   "expected the body to give {0} carried values, but got {1}",
                   numCarried, outputs.size()))
    return {};
  Iteration next{SmallVector<Term>(outputs.take_front(numCarried))};
  for (Term row : outputs.drop_front(numCarried)) {
    node.expect(row.isTensor(), "expected a scan output to be a tensor");
    next.rows.push_back({row});
  }
  return next;
}

//===----------------------------------------------------------------------===//
// Loop
//===----------------------------------------------------------------------===//

namespace {
class LoopImporter {
public:
  explicit LoopImporter(Node &node) : node(node), builder(node.builder) {}
  Outputs run();

private:
  bool isAlwaysTrue(Term test);
  std::optional<Extent> findCount();
  Iteration iterate(const Extent &step, Terms values);
  SmallVector<Term> buildFor();
  SmallVector<Term> buildWhile();
  SmallVector<Term> buildLoop();
  bool peel();

  Node &node;
  Builder &builder;
  /// Scalars in tensors. With no trip count, `limit` is null.
  Term limit, condition;
  SmallVector<Term> carried;
  /// For each scan output, the rows of the iterations that are written out.
  SmallVector<SmallVector<Term>> peeledRows;
  int64_t numPeeled = 0;
  /// Whether the body's condition may be false.
  bool mayBreak = false;
};
} // namespace

bool LoopImporter::isAlwaysTrue(Term test) {
  if (std::optional<Tensor> known = node.values.tryEvaluate(test))
    return known->getInteger(0) != 0;
  return node.values.shapes.getExtents(test) == Shape{1};
}

/// The iterations that remain unless the body ends the loop, if no data decides
/// that.
std::optional<Extent> LoopImporter::findCount() {
  auto find = [&](Term scalar) -> std::optional<Extent> {
    if (std::optional<Tensor> known = node.values.tryEvaluate(scalar))
      return std::clamp<int64_t>(known->getInteger(0), 0, Extent::kMaxSymbol);
    std::optional<Shape> sizes = node.values.shapes.getExtents(scalar);
    if (!sizes || !isManageable(sizes->front()))
      return std::nullopt;
    return sizes->front();
  };
  std::optional<Extent> most = limit ? find(limit) : Extent(Extent::kMaxSymbol),
                        starts = find(condition);
  if (!most || !starts)
    return std::nullopt;
  return maximum(*most - numPeeled, 0) * *starts;
}

/// `goesOn` is a tensor here.
Iteration LoopImporter::iterate(const Extent &step, Terms values) {
  SmallVector<Term> inputs = {
      builder.extents(ElementType::I64, step + numPeeled, {}),
      builder.splat(ElementType::Bool, {}, 1)};
  llvm::append_range(inputs, values);
  Outputs outputs = node.importGraph("body", inputs);
  if (node.hasFailed() ||
      !node.expect(!outputs.empty() && outputs[0].isTensor() &&
                       outputs[0].getType() == ElementType::Bool,
                   "expected the body's first output to be a condition"))
    return {};
  Iteration next =
      splitOutputs(node, Terms(outputs).drop_front(), values.size());
  next.goesOn = reshape(outputs[0], {});
  return next;
}

SmallVector<Term> LoopImporter::buildFor() {
  std::optional<Extent> count = findCount();
  if (!count)
    count = builder.readSize(
        select(condition, maximum(limit, numPeeled) - numPeeled, 0));
  return carryFor(builder, *count, carried,
                  [&](const Extent &step, Terms values) {
                    notePeeledIterations(builder, numPeeled);
                    return iterate(step, values);
                  });
}

SmallVector<Term> LoopImporter::buildWhile() {
  auto allows = [&](Term test, const Extent &step) {
    Term holds = getOnlyElement(test);
    return limit ? holds & (getOnlyElement(limit) > step + numPeeled) : holds;
  };
  Term starts = allows(condition, 0);
  return carryValues(
      builder, carried,
      [&](const Extent &step, Terms values) {
        notePeeledIterations(builder, numPeeled);
        Iteration next = iterate(step, values);
        if (node.hasFailed())
          return next;
        mayBreak = !isAlwaysTrue(next.goesOn);
        next.goesOn = allows(next.goesOn, step + 1);
        return next;
      },
      [&](Terms parts, LoopBody body) {
        return repeatWhile(starts, parts, body);
      });
}

/// Only the finished body shows whether its condition stays true. A loop that
/// just counts is then built anew, since it needs no wait for the device.
SmallVector<Term> LoopImporter::buildLoop() {
  SmallVector<Term> results = buildWhile();
  if (node.hasFailed() || mayBreak ||
      !node.expect(bool(limit), "the loop never ends: it has no trip count, "
                                "and its condition stays true"))
    return results;
  return buildFor();
}

/// Writes out the next iteration, if it surely runs. Only the first may be
/// required to, as when it takes a scalar to a vector.
bool LoopImporter::peel() {
  std::optional<Extent> count = findCount();
  bool isFew = count && count->isNumber() &&
               count->getNumber() + numPeeled < kMaxUnrolled;
  if (count == Extent(0) || !isAlwaysTrue(condition) ||
      (numPeeled > 0 && !isFew))
    return false;
  constexpr const char *message =
      "expected a first iteration, which gives the carried values their form";
  if (count)
    builder.expectAtMost(1, *count, message);
  else
    assertOfEach(limit, [](Term most) { return most > 0; }, message);
  WrittenOutIteration iteration(builder, numPeeled);
  Iteration next = iterate(0, carried);
  if (node.hasFailed())
    return false;
  carried = next.carried;
  condition = next.goesOn;
  peeledRows.resize(next.rows.size());
  for (auto [rows, row] : llvm::zip_equal(peeledRows, next.rows))
    rows.push_back(reshapeAxes(row.tensor, 0, 0, {1}));
  ++numPeeled;
  return true;
}

Outputs LoopImporter::run() {
  if (node[0])
    limit = reshape(node[0], {}).to(ElementType::I64);
  condition =
      node[1] ? reshape(node[1], {}) : builder.splat(ElementType::Bool, {}, 1);
  if (node.getInputs().size() > 2)
    llvm::append_range(carried, node.getInputs().drop_front(2));
  if (!node.expect(
          llvm::all_of(carried, [](Term value) { return bool(value); }),
          "expected a first value for all that the loop carries") ||
      node.hasFailed())
    return {};

  SmallVector<Term> results;
  while (!node.hasFailed()) {
    results = numPeeled > 0 && findCount() == Extent(0) ? carried : buildLoop();
    std::optional<Builder::Failure> failure = builder.recover();
    if (!failure)
      break;
    // A body that takes rows of an empty tensor is fine if it never runs.
    if (failure->isMisfit && findCount() == Extent(0) &&
        node.getNumOutputs() <= int64_t(carried.size()))
      return {carried.begin(), carried.end()};
    if (!peel())
      builder.fail(*failure);
  }
  if (node.hasFailed())
    return {};

  results.resize(std::max(results.size(), carried.size() + peeledRows.size()));
  for (auto [rows, rest] :
       llvm::zip(peeledRows, llvm::drop_begin(results, carried.size()))) {
    if (rest)
      rows.push_back(rest);
    rest = concat(rows, 0);
  }
  return {results.begin(), results.end()};
}

//===----------------------------------------------------------------------===//
// Scan
//===----------------------------------------------------------------------===//

/// A list of `count` integers, which are 0 by default.
static Numbers getList(Node &node, StringRef name, size_t count) {
  Numbers list = node.getInts(name);
  if (list.empty() || !node.expect(list.size() == count,
                                   "expected {0} values in {1}, but got {2}",
                                   count, name, list.size()))
    return Numbers(count, 0);
  return list;
}

static Numbers getDirections(Node &node, StringRef name, size_t count) {
  Numbers directions = getList(node, name, count);
  for (int64_t direction : directions)
    node.expect(direction == 0 || direction == 1,
                "expected {0} to hold 0 or 1, but got {1}", name, direction);
  return directions;
}

static Term takeIndex(Term x, int64_t axis, const Extent &index) {
  return reshapeAxes(sliceAxis(x, axis, index, 1), axis, 1, {});
}

/// Gives the last states, and then the scan outputs along their first axes.
static SmallVector<Term> runScan(Node &node, Terms states, Terms scanned,
                                 ArrayRef<int64_t> axes,
                                 ArrayRef<int64_t> directions) {
  Extent count = scanned[0].getDim(axes[0]);
  for (auto [x, axis] : llvm::zip_equal(scanned, axes))
    node.builder.expectEqual(
        x.getDim(axis), count,
        "expected the scan inputs to have one length, but got {0} and {1}",
        count, x.getDim(axis));
  return repeatFor(
      node.builder, count, states, [&](const Extent &step, Terms carried) {
        SmallVector<Term> inputs(carried);
        for (auto [x, axis, isBackward] :
             llvm::zip_equal(scanned, axes, directions))
          inputs.push_back(takeIndex(node.builder.refine(x), axis,
                                     isBackward ? count - 1 - step : step));
        Iteration next =
            splitOutputs(node, node.importGraph("body", inputs), states.size());
        for (Term state : next.carried)
          node.expect(state.isTensor(), "expected a state to be a tensor");
        for (auto [row, isReversed] : llvm::zip_equal(
                 next.rows, getDirections(node, "scan_output_directions",
                                          next.rows.size())))
          row.isReversed = isReversed;
        return next;
      });
}

/// In opset 8 all tensors have a batch axis first, and the next is scanned.
static SmallVector<Term> runBatchedScan(Node &node, Terms states,
                                        Terms scanned) {
  Builder &builder = node.builder;
  Numbers directions = getDirections(node, "directions", scanned.size());
  for (Term x : scanned)
    node.expect(x.getRank() >= 2, "expected scan inputs of rank 2 or more");
  for (Term state : states)
    node.expect(state.getRank() >= 1, "expected states with a batch axis");
  if (node.hasFailed())
    return {};
  Extent batch = scanned[0].getDim(0), longest = scanned[0].getDim(1);
  Term lengths = node[0];
  if (lengths)
    builder.expectShape(lengths, batch, "sequence_lens");
  for (Term x : llvm::concat<const Term>(states, scanned))
    builder.expectEqual(x.getDim(0), batch,
                        "expected one batch size, but got {0} and {1}", batch,
                        x.getDim(0));
  return repeatFor(builder, batch, {}, [&](const Extent &entry, Terms) {
    auto take = [&](Term x) { return takeIndex(builder.refine(x), 0, entry); };
    SmallVector<Term> own = llvm::map_to_vector(scanned, take);
    Extent length = longest;
    if (lengths) {
      length = builder.readSize(take(lengths), longest);
      for (Term &x : own)
        x = sliceAxis(x, 0, 0, length);
    }
    Iteration next;
    for (Term result : runScan(node, llvm::map_to_vector(states, take), own,
                               Axes(own.size(), 0), directions)) {
      if (next.rows.size() >= states.size()) {
        Shape low(result.getRank(), 0), high = low;
        high[0] = longest - length;
        result = pad(result, low, high, result.literal(0));
      }
      next.rows.push_back({result});
    }
    return next;
  });
}

static Outputs importScan(Node &node) {
  bool isBatched = node.opset < 9;
  Terms inputs = node.getInputs();
  if (isBatched && !inputs.empty())
    inputs.consume_front();
  size_t numScanned = node.getSize("num_scan_inputs");
  if (!node.expect(llvm::all_of(inputs, [](Term x) { return bool(x); }) &&
                       numScanned <= inputs.size(),
                   "expected the states, and then {0} scan inputs", numScanned))
    return {};
  Terms states = inputs.drop_back(numScanned),
        scanned = inputs.take_back(numScanned);
  if (isBatched) {
    SmallVector<Term> results = runBatchedScan(node, states, scanned);
    return {results.begin(), results.end()};
  }

  Axes axes = getList(node, "scan_input_axes", numScanned);
  for (auto [axis, x] : llvm::zip_equal(axes, scanned))
    axis = node.normalizeAxis(axis, x.getRank());
  Numbers directions = getDirections(node, "scan_input_directions", numScanned);
  if (node.hasFailed())
    return {};
  SmallVector<Term> results = runScan(node, states, scanned, axes, directions);
  if (node.hasFailed())
    return {};
  auto stacked = llvm::MutableArrayRef(results).drop_front(states.size());
  for (auto [y, axis] : llvm::zip_equal(
           stacked, getList(node, "scan_output_axes", stacked.size())))
    y = moveAxis(y, 0, node.normalizeAxis(axis, y.getRank()));
  return {results.begin(), results.end()};
}

//===----------------------------------------------------------------------===//
// SequenceMap
//===----------------------------------------------------------------------===//

static Outputs importSequenceMap(Node &node) {
  Builder &builder = node.builder;
  Extent length = Sequence::get(node[0]).getLength();
  bool hasList = false;
  for (Term input : node.getInputs()) {
    if (!input || input.isTensor() ||
        !node.expect(isSequence(input), "expected no absent value"))
      continue;
    Sequence other = Sequence::get(input);
    hasList |= other.form == Form::List;
    builder.expectEqual(other.getLength(), length,
                        "expected sequences of one length, but got {0} and {1}",
                        length, other.getLength());
  }
  if (node.hasFailed())
    return {};
  // Gives `results`, each with the body's output for `position` at its end.
  auto append = [&](const Extent &position, Terms results) {
    SmallVector<Term> inputs;
    for (Term input : node.getInputs())
      inputs.push_back(!input || input.isTensor()
                           ? input
                           : Sequence::get(input).getElement(position));
    Iteration next;
    for (auto [number, row] : llvm::enumerate(
             splitOutputs(node, node.importGraph("body", inputs), 0).rows)) {
      if (node.hasFailed())
        break;
      Sequence old = results.empty()
                         ? Sequence{&builder, Form::List, row.tensor.getType()}
                         : Sequence::get(results[number]);
      next.carried.push_back(
          old.splice(old.getLength(), 0, row.tensor).toTerm());
    }
    return next;
  };

  SmallVector<Term> results;
  length = builder.symbols.simplify(length);
  if (hasList && length.isNumber() && length != 0) {
    for (int64_t position = 0;
         position < length.getNumber() && !node.hasFailed(); ++position) {
      WrittenOutIteration iteration(builder, position);
      results = append(position, results).carried;
    }
    return {results.begin(), results.end()};
  }
  // Only the body tells the types of the sequences, which start empty.
  SmallVector<ElementType> types;
  repeatFor(builder, length, {}, [&](const Extent &step, Terms) {
    types = llvm::map_to_vector(append(step, {}).carried,
                                std::mem_fn(&Term::getType));
    node.expect(false, "the body has been seen");
    return Iteration();
  });
  if (types.empty())
    return {};
  builder.recover();
  for (ElementType type : types)
    results.push_back(Sequence{&builder, Form::List, type}.toTerm());
  results = carryFor(builder, length, results, append);
  return {results.begin(), results.end()};
}

ArrayRef<Operator> getLoopOperators() {
  static constexpr Operator operators[] = {
      {"Loop", "int? bool? value*?",
       [](Node &node) { return LoopImporter(node).run(); }},
      {"Scan", "any? any*?", importScan},
      {"SequenceMap", "sequence value*?", importSequenceMap},
  };
  return operators;
}

} // namespace qdq::importer
