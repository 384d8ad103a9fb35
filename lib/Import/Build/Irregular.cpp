//===- Irregular.cpp - Ranks, scans and scatters --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Irregular.h"

#include "QDQ/Dialect/Irregular/Irregular.h"

namespace qdq::importer {

/// As in NumPy, a sum of booleans is their maximum, and a product their
/// minimum.
static irregular::Combiner getCombiner(Combining how, ElementType type) {
  using irregular::Combiner;
  bool isUnsigned = !isFloat(type) && !isSignedInteger(type);
  bool isBool = type == ElementType::Bool;
  switch (how) {
  case Combining::Replace:
    return Combiner::Replace;
  case Combining::Add:
    return isBool ? Combiner::UnsignedMaximum : Combiner::Add;
  case Combining::Multiply:
    return isBool ? Combiner::UnsignedMinimum : Combiner::Multiply;
  case Combining::Maximum:
    return isUnsigned ? Combiner::UnsignedMaximum : Combiner::Maximum;
  case Combining::Minimum:
    return isUnsigned ? Combiner::UnsignedMinimum : Combiner::Minimum;
  }
  llvm_unreachable("unknown way to combine");
}

/// Creates an op whose result is like its last operand, `init`.
template <typename Op, typename... Operands>
static Term create(Term init, Operands... operands) {
  Builder &builder = init.getBuilder();
  if (builder.hasFailed() || init.getNumElements() == 0)
    return init;
  return builder.define(Op::create(builder, init.getValue().getType(),
                                   operands..., init.getValue()),
                        init.getType(), init.getShape());
}

/// Merges the axes before `axis`, and those after it.
static Term flattenAround(Term x, int64_t axis) {
  ArrayRef<Extent> shape = x.getShape();
  return reshape(x, {multiplySizes(shape.take_front(axis)), shape[axis],
                     multiplySizes(shape.drop_front(axis + 1))});
}

static void expectSortable(Builder &builder, const Extent &length) {
  builder.expectAtMost(length, INT32_MAX,
                       "cannot sort {0} elements; the limit is {1}", length,
                       INT32_MAX);
}

Ranking topK(Term x, int64_t axis, const Extent &k, bool wantsLargest) {
  Builder &builder = x.getBuilder();
  expectSortable(builder, x.getDim(axis));
  int64_t last = x.getRank() - 1;
  Term rows = moveAxis(x, axis, last);
  Shape shape(rows.getShape().drop_back());
  Extent count = multiplySizes(shape);
  rows = reshapeAxes(rows, 0, last, count);
  Term positions = create<irregular::TopKOp>(
      builder.empty(ElementType::I64, {count, k}),
      getCombiner(wantsLargest ? Combining::Maximum : Combining::Minimum,
                  x.getType()),
      rows.getValue());
  positions = moveAxis(reshapeAxes(positions, 0, 1, shape), last, axis);
  return {gatherElements(x, axis, positions), positions};
}

Term scan(Term x, int64_t axis, Combining how, bool isExclusive,
          bool isReversed) {
  Term columns = flattenAround(x, axis);
  Term y = create<irregular::ScanOp>(
      x.getBuilder().empty(x.getType(), columns.getShape()),
      getCombiner(how, x.getType()), isExclusive, isReversed,
      columns.getValue());
  return reshape(y, x.getShape());
}

/// `indices` already has the shape that the op takes.
static Term scatter(Term x, int64_t axis, Term indices, Term updates,
                    Combining how) {
  if (!x.getBuilder().expectSameType(x, updates) ||
      updates.getNumElements() == 0)
    return x;
  mlir::Value columns = flattenAround(updates, axis).getValue();
  Term y = create<irregular::ScatterOp>(
      flattenAround(x, axis), getCombiner(how, x.getType()), indices.getValue(),
      columns, /*order=*/mlir::Value());
  return reshape(y, x.getShape());
}

Term scatterElements(Term x, int64_t axis, Term indices, Term updates,
                     Combining how) {
  return scatter(x, axis, flattenAround(indices, axis), updates, how);
}

Term scatterRows(Term x, int64_t axis, Term indices, Term updates,
                 Combining how) {
  Extent outer = multiplySizes(x.getShape().take_front(axis));
  return scatter(x, axis, broadcastTo(indices, {outer, indices.getDim(0)}),
                 updates, how);
}

Term suppress(Term boxes, Term scores, const Extent &k, Term maxOverlap,
              Term minScore) {
  Builder &builder = boxes.getBuilder();
  expectSortable(builder, scores.getDim(2));
  return create<irregular::SuppressOp>(
      builder.empty(ElementType::I32, {scores.getDim(0), scores.getDim(1), k}),
      boxes.getValue(), scores.getValue(), maxOverlap.getValue(),
      minScore.getValue(), /*order=*/mlir::Value());
}

} // namespace qdq::importer
