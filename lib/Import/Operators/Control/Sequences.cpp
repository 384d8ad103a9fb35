//===- Sequences.cpp - Sequences and optionals ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Irregular.h"
#include "Import/Checks.h"
#include "Import/Control/Sequence.h"
#include "Import/Limits.h"
#include "Import/OperatorTable.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

#include <numeric>

namespace qdq::importer {

using Form = Sequence::Form;

/// Input `index`, counted from the front. It is at most `last`, and that if it
/// is absent.
static Extent getPosition(Node &node, size_t index, const Sequence &sequence,
                          const Extent &last) {
  Builder &builder = node.builder;
  Extent length = sequence.getLength(), position = last;
  if (node[index]) {
    Integers given = node.getIntegers(index);
    if (!node.expect(given.size() == 1 &&
                         isManageable(given[0].size.value_or(0)),
                     "expected one position within the sequence"))
      return 0;
    if (std::optional<Extent> known = given[0].size)
      position = *known + indicateAtMost(*known, -1) * length;
    else
      position = builder.readSize(map(given[0].data, [&](Term number) {
        return select(number < 0, number + length, number);
      }));
  }
  const char *misfit = "position {0} is out of range for a sequence of {1}";
  builder.expectAtMost(0, position, misfit, position - length, length);
  builder.expectAtMost(position, last, misfit, position, length);
  return builder.symbols.simplify(position);
}

static Outputs importSequenceEmpty(Node &node) {
  return Sequence{&node.builder, Form::List,
                  node.getType("dtype", ElementType::F32)}
      .toTerm();
}

static Outputs importSequenceConstruct(Node &node) {
  for (Term element : node.getInputs())
    node.builder.expectSameType(node[0], element);
  return Sequence{&node.builder, Form::List, node[0].getType(),
                  SmallVector<Term>(node.getInputs())}
      .toTerm();
}

static Outputs importSequenceLength(Node &node) {
  return node.builder.extents(ElementType::I64,
                              Sequence::get(node[0]).getLength(), {});
}

static Outputs importSequenceAt(Node &node) {
  Sequence sequence = Sequence::get(node[0]);
  Extent position = getPosition(node, 1, sequence, sequence.getLength() - 1);
  return node.hasFailed() ? Outputs() : sequence.getElement(position);
}

static Outputs importSequenceInsert(Node &node) {
  Sequence sequence = Sequence::get(node[0]);
  Extent position = getPosition(node, 2, sequence, sequence.getLength());
  if (!node.builder.expectSameType(node[0], node[1]) || node.hasFailed())
    return {};
  return sequence.splice(position, 0, node[1]).toTerm();
}

static Outputs importSequenceErase(Node &node) {
  Sequence sequence = Sequence::get(node[0]);
  Extent position = getPosition(node, 1, sequence, sequence.getLength() - 1);
  if (node.hasFailed())
    return {};
  return sequence.splice(position, 1, /*element=*/{}).toTerm();
}

static Outputs importConcatFromSequence(Node &node) {
  Sequence sequence = Sequence::get(node[0]);
  bool isNew = node.getFlag("new_axis");
  if (!node.builder.expectFit(!sequence.parts.empty(), "the sequence is empty"))
    return {};
  int64_t rank = sequence.parts[0].getRank() - (sequence.form == Form::Stacked);
  int64_t axis = node.getAxis(rank + isNew);
  if (node.hasFailed())
    return {};
  return isNew ? moveAxis(sequence.stack(), 0, axis)
               : sequence.concatenate(axis);
}

//===----------------------------------------------------------------------===//
// Splitting
//===----------------------------------------------------------------------===//

/// The one number in all elements of `sizes`, if that can be told. PyTorch
/// splits an axis of symbolic size by a ConstantOfShape.
static std::optional<int64_t> findEqualSize(Node &node, Term sizes) {
  if (auto copy = sizes.getValue().getDefiningOp<mlir::linalg::GenericOp>();
      copy && copy.getNumDpsInputs() == 1 &&
      copy.getBody()->getTerminator()->getOperand(0) ==
          copy.getBody()->getArgument(0))
    sizes = {node.builder, copy.getInputs()[0], sizes.getType()};
  std::optional<Tensor> known = node.values.tryEvaluate(sizes);
  if (!known || known->getNumElements() == 0)
    return std::nullopt;
  for (int64_t i : llvm::seq(known->getNumElements()))
    if (known->getInteger(i) != known->getInteger(0))
      return std::nullopt;
  return known->getInteger(0);
}

static Sequence splitEvenly(Term x, int64_t axis, const Extent &count,
                            int64_t each) {
  x.getBuilder().expectEqual(x.getDim(axis), count * each,
                             "cannot split {0} elements into {1} of {2}",
                             x.getDim(axis), count, each);
  Term all = moveAxis(reshapeAxes(x, axis, 1, {count, each}), axis, 0);
  return {&x.getBuilder(), Form::Stacked, x.getType(), {all}};
}

static Sequence splitAt(Term x, int64_t axis, Term bounds) {
  return {&x.getBuilder(),
          Form::Ragged,
          x.getType(),
          {moveAxis(x, axis, 0), bounds},
          axis};
}

static Sequence splitInto(Term x, int64_t axis, ArrayRef<int64_t> sizes) {
  Sequence pieces{&x.getBuilder(), Form::List, x.getType()};
  int64_t total = std::accumulate(sizes.begin(), sizes.end(), int64_t(0));
  if (!x.getBuilder().expectEqual(x.getDim(axis), total,
                                  "cannot split {0} elements into sizes {1}",
                                  x.getDim(axis), formatList(sizes)))
    return pieces;
  int64_t start = 0;
  for (int64_t size : sizes)
    pieces.parts.push_back(
        sliceAxis(x, axis, std::exchange(start, start + size), size));
  return pieces;
}

/// Pieces of one size, of which the last may be shorter.
static Sequence splitByScalar(Node &node, Term x, int64_t axis) {
  Builder &builder = node.builder;
  Extent total = x.getDim(axis), each = node.getExtent(1, "split");
  if (node.hasFailed() || !node.expectSizes(ArrayRef(each), "split", 1))
    return {};
  Extent count = divideCeil(total, each);
  if (each.isNumber() && count * each == total)
    return splitEvenly(x, axis, count, each.getNumber());
  if (each.isNumber() && total.isNumber() && isAtMost(count, kMaxUnrolled)) {
    Numbers sizes(count.getNumber(), each.getNumber());
    sizes.back() = (total % each).getNumber();
    return splitInto(x, axis, sizes);
  }
  return splitAt(x, axis, builder.generate({Shape{count + 1}}, [&](Terms) {
    return minimum(builder.index(0) * each, total);
  }));
}

static Sequence splitByVector(Node &node, Term x, int64_t axis) {
  Term sizes = node[1];
  Extent count = sizes.getDim(0), total = x.getDim(axis);
  if (std::optional<int64_t> each = findEqualSize(node, sizes))
    return node.expectSizes(ArrayRef(*each), "split", 0)
               ? splitEvenly(x, axis, count, *each)
               : Sequence{};
  if (isAtMost(count, kMaxUnrolled) && node.values.tryEvaluate(sizes)) {
    Numbers known = node.getConstantInts(1, "split");
    return node.expectSizes(known, "split", 0) ? splitInto(x, axis, known)
                                               : Sequence{};
  }
  requireRange(node, sizes, 0, total, "split", "the axis");
  Term bounds = concat({node.builder.integers(0),
                        scan(sizes.to(ElementType::I64), 0, Combining::Add)},
                       0);
  assertOfEach(
      sliceAxis(bounds, 0, count, 1), [&](Term sum) { return sum == total; },
      "the sizes in split do not add up to that of the axis");
  return splitAt(x, axis, bounds);
}

static Outputs importSplitToSequence(Node &node) {
  Term x = node[0];
  int64_t axis = node.getAxis(x.getRank(), 0);
  bool keepsAxis = node.getFlag("keepdims", true);
  if (node.hasFailed() ||
      (node[1] &&
       !node.expect(node[1].getRank() <= 1,
                    "expected split to have rank 0 or 1, but got {0}",
                    node[1].getRank())))
    return {};
  Sequence pieces;
  if (node[1])
    pieces = node[1].getRank() == 0 ? splitByScalar(node, x, axis)
                                    : splitByVector(node, x, axis);
  else if (keepsAxis)
    pieces = splitEvenly(x, axis, x.getDim(axis), 1);
  else
    pieces = {
        &node.builder, Form::Stacked, x.getType(), {moveAxis(x, axis, 0)}};
  return node.hasFailed() ? Outputs() : pieces.toTerm();
}

//===----------------------------------------------------------------------===//
// Optionals
//===----------------------------------------------------------------------===//

static bool isPresent(Term optional) {
  return optional && (optional.isTensor() || isSequence(optional));
}

static Outputs importOptional(Node &node) {
  node.ignore({"type"});
  return node[0]
             ? node[0]
             : Sequence{&node.builder, Form::Absent, ElementType::F32}.toTerm();
}

static Outputs importOptionalHasElement(Node &node) {
  return node.builder.splat(ElementType::Bool, {}, isPresent(node[0]));
}

static Outputs importOptionalGetElement(Node &node) {
  node.builder.expectFit(isPresent(node[0]), "the optional holds nothing");
  return node[0];
}

ArrayRef<Operator> getSequenceOperators() {
  static constexpr Operator operators[] = {
      {"SequenceEmpty", "", importSequenceEmpty},
      {"SequenceConstruct", "any*", importSequenceConstruct},
      {"SequenceLength", "sequence", importSequenceLength},
      {"SequenceAt", "sequence int", importSequenceAt},
      {"SequenceInsert", "sequence any int?", importSequenceInsert},
      {"SequenceErase", "sequence int?", importSequenceErase},
      {"ConcatFromSequence", "sequence", importConcatFromSequence},
      {"SplitToSequence", "any[1+] int?", importSplitToSequence},
      {"Optional", "value?", importOptional},
      {"OptionalHasElement", "value?", importOptionalHasElement},
      {"OptionalGetElement", "value", importOptionalGetElement},
  };
  return operators;
}

} // namespace qdq::importer
