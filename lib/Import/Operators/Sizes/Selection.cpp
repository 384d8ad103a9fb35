//===- Selection.cpp - Results whose length the elements decide -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Irregular.h"
#include "Import/Limits.h"
#include "Import/OperatorTable.h"

namespace qdq::importer {

static Term flatten(Term x) { return reshape(x, x.getNumElements()); }

static Term countUp(Builder &builder, const Extent &count) {
  return builder.generate({{count}}, [&](Terms) { return builder.index(0); });
}

/// The positions at which a vector of booleans is true, in order. Each goes to
/// the place that the number of those before it gives.
static Term findTrue(Term mask) {
  Builder &builder = mask.getBuilder();
  Extent length = mask.getDim(0);
  if (length == 0)
    return builder.empty(ElementType::I64, {0});
  Term total = reduce({{length}, {{mask, builder.loops(1)}}, {0}}, kSum,
                      ElementType::I64,
                      [](Terms e) { return e[0].to(ElementType::I64); });
  Extent count = builder.readSize(total, length);
  // A count fits in 32 bits, however long the mask is.
  Term before = scan(mask.to(ElementType::I32), 0, Combining::Add,
                     /*isExclusive=*/true);
  Term places = select(mask, before, -1).to(ElementType::I64);
  return scatterElements(builder.splat(ElementType::I64, count, 0), 0, places,
                         countUp(builder, length));
}

static Outputs importNonZero(Node &node) {
  Builder &builder = node.builder;
  Term x = node[0];
  Term positions = findTrue(flatten(x.to(ElementType::Bool)));
  Nest nest{{x.getRank(), positions.getDim(0)},
            {{positions, builder.loops(1, /*first=*/1)}}};
  return builder.generate(nest, [&](Terms e) {
    Term rest = e[0], coordinate = rest.literal(0);
    for (int64_t axis : llvm::reverse(llvm::seq(x.getRank()))) {
      Extent size = maximum(x.getDim(axis), 1);
      Term isOwn = builder.index(0) == axis;
      coordinate = select(isOwn, axis == 0 ? rest : rest % size, coordinate);
      rest = rest / size;
    }
    return coordinate;
  });
}

static Outputs importCompress(Node &node) {
  Term x = node.has("axis") ? node[0] : flatten(node[0]), mask = node[1];
  int64_t axis = node.getAxis(x.getRank(), 0);
  if (node.hasFailed())
    return {};
  mask = sliceAxis(mask, 0, 0, minimum(mask.getDim(0), x.getDim(axis)));
  return gather(x, axis, findTrue(mask));
}

//===----------------------------------------------------------------------===//
// Unique
//===----------------------------------------------------------------------===//

namespace {
/// A vector in ascending order, as runs of equal elements. For [7, 5, 7], the
/// order is [1, 0, 2], the starts are [1, 1, 0], and the numbers are [1, 0, 1].
struct Runs {
  explicit Runs(Term keys);

  /// Where each sorted element came from.
  Term order;
  /// Whether each sorted element starts a run.
  Term starts;
  /// For each element of the vector, the number of its run.
  Term numbers;
};
} // namespace

Runs::Runs(Term keys) {
  Builder &builder = keys.getBuilder();
  Extent length = keys.getDim(0);
  if (keys.getType() == ElementType::Bool)
    keys = keys.to(ElementType::I32);
  Ranking sorted = topK(keys, 0, length, /*wantsLargest=*/false);
  order = sorted.positions;
  starts = map(sorted.values, [&](Term own) {
    Term index = builder.index(0);
    Term before = extract(sorted.values, maximum(index - 1, 0));
    // All NaNs are one value, and they come last.
    Term differs = (own != before) & (before == before);
    return differs | (index == 0);
  });
  numbers =
      scatterElements(builder.splat(ElementType::I64, length, 0), 0, order,
                      scan(starts.to(ElementType::I64), 0, Combining::Add) - 1);
}

/// For each row of a matrix, a number that orders the rows as a dictionary
/// would.
///
/// Each round ranks all the elements, and joins the ranks of two columns into
/// one key. The matrix halves each time, so all the sorts cost twice the first.
static Term rankRows(Term rows) {
  Builder &builder = rows.getBuilder();
  Extent height = rows.getDim(0);
  int64_t widest = rows.getDim(1).getMax();
  if (!rows.getDim(1).isNumber() && widest > kMaxSymbolicSlice) {
    widest = kMaxSymbolicSlice;
    builder.expectAtMost(rows.getDim(1), widest,
                         "expected slices of at most {0} elements", widest);
  }
  if (!isAtMost(1, rows.getDim(1)))
    rows = pad(rows, {0}, {maximum(1 - rows.getDim(1), 0)}, rows.literal(0));
  for (; widest > 1 && !builder.hasFailed(); widest = (widest + 1) / 2) {
    Extent width = rows.getDim(1), half = divideCeil(width, 2);
    Term ranks = reshape(Runs(flatten(rows)).numbers, {height, width});
    rows = builder.generate({{height, half}}, [&](Terms) {
      Term row = builder.index(0), column = builder.index(1) * 2;
      Term left = extract(ranks, {row, minimum(column, width - 1)});
      Term right = extract(ranks, {row, minimum(column + 1, width - 1)});
      return (left << 32) + right;
    });
  }
  return reshape(sliceAxis(rows, 1, 0, 1), height);
}

static Outputs importUnique(Node &node) {
  Builder &builder = node.builder;
  Term x = node.has("axis") ? node[0] : flatten(node[0]);
  int64_t axis = node.getAxis(x.getRank(), 0);
  bool isSorted = node.getFlag("sorted", true);
  if (node.hasFailed())
    return {};
  Extent length = x.getDim(axis);
  if (length == 0) {
    Term none = builder.empty(ElementType::I64, {0});
    return {x, none, none, none};
  }

  Term slices = moveAxis(x, axis, 0);
  Runs runs(rankRows(reshape(
      slices, {length, multiplySizes(slices.getShape().drop_front())})));
  Term starts = findTrue(runs.starts);
  Extent count = starts.getDim(0);
  // The sort is stable, so a run starts with its first occurrence.
  Term firsts = gather(runs.order, 0, starts), inverse = runs.numbers;
  Term lengths = map(starts, [&](Term start) {
    Term next = builder.index(0) + 1;
    Term end = extract(starts, minimum(next, count - 1));
    return select(next < count, end, length) - start;
  });
  if (!isSorted) {
    Runs byPlace(firsts);
    firsts = gather(firsts, 0, byPlace.order);
    lengths = gather(lengths, 0, byPlace.order);
    inverse = gather(byPlace.numbers, 0, inverse);
  }
  return {gather(x, axis, firsts), firsts, inverse, lengths};
}

ArrayRef<Operator> getSelectionOperators() {
  static constexpr Operator operators[] = {
      {"NonZero", "ordered", importNonZero},
      {"Compress", "any bool[1]", importCompress},
      {"Unique", "ordered", importUnique, "all NaNs count as one value"},
  };
  return operators;
}

} // namespace qdq::importer
