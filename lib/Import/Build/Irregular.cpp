//===- Irregular.cpp - Ranks, scans and scatters --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Irregular.h"

namespace qdq::importer {

static Combiner getCombiner(Combining how) {
  constexpr Combiner combiners[] = {kMaximum, kSum, kProduct, kMaximum,
                                    kMinimum};
  return combiners[unsigned(how)];
}

/// The loops that visit, for each element of a result of `shape`, all of `x`
/// along `axis`.
static Nest getPairNest(ArrayRef<Extent> shape, Term x, int64_t axis) {
  int64_t rank = x.getRank();
  Indices indices = x.getBuilder().loops(rank);
  indices[axis] = x.getBuilder().getAffineDimExpr(rank);
  Nest nest{Shape(shape), {{x, indices}}, {rank}};
  nest.bounds.push_back(x.getDim(axis));
  return nest;
}

Ranking topK(Term x, int64_t axis, const Extent &k, bool wantsLargest) {
  Builder &builder = x.getBuilder();
  int64_t rank = x.getRank();
  Nest pairs = getPairNest(x.getShape(), x, axis);
  pairs.inputs.push_back(broadcastAccess(x, x.getShape()));
  Term places = reduce(pairs, kSum, ElementType::I64, [&](Terms e) {
    Term other = select(e[0] <= kInfinity, e[0], kInfinity);
    Term own = select(e[1] <= kInfinity, e[1], kInfinity);
    Term winsTie = (other == own) & (builder.index(rank) < builder.index(axis));
    return ((wantsLargest ? other > own : other < own) | winsTie)
        .to(ElementType::I64);
  });

  Shape shape(x.getShape());
  shape[axis] = k;
  Term positions = reduce(
      getPairNest(shape, places, axis), kSum, ElementType::I64, [&](Terms e) {
        return select(e[0] == builder.index(axis), builder.index(rank), 0);
      });
  return {gatherElements(x, axis, positions), positions};
}

Term scan(Term x, int64_t axis, Combining how, bool isExclusive,
          bool isReversed) {
  Builder &builder = x.getBuilder();
  Combiner combiner = getCombiner(how);
  Nest nest = getPairNest(x.getShape(), x, axis);
  Term y = reduce(nest, combiner, x.getWideType(), [&](Terms e) {
    Term own = builder.index(axis), other = builder.index(x.getRank());
    Term lead = isReversed ? other - own : own - other;
    return select(lead >= isExclusive, e[0].widen(), combiner.identity);
  });
  return y.to(x.getType());
}

Term scatterElements(Term x, int64_t axis, Term indices, Term updates,
                     Combining how) {
  Builder &builder = x.getBuilder();
  int64_t rank = x.getRank();
  if (updates.getNumElements() == 0)
    return x;
  Nest nest = getPairNest(x.getShape(), indices, axis);
  if (how == Combining::Replace) {
    Term last = reduce(nest, kMaximum, ElementType::I64, [&](Terms e) {
      return select(e[0] == builder.index(axis), builder.index(rank), -1);
    });
    // The read below happens even where nothing is found.
    if (!isAtMost(1, updates.getDim(axis))) {
      Shape low(rank, 0), high = low;
      high[axis] = 1;
      updates = pad(updates, low, high, x.literal(0));
    }
    return map(x, last, [&](Term old, Term found) {
      SmallVector<Term> position = builder.indices(rank);
      position[axis] = maximum(found, 0);
      return select(found < 0, old, extract(updates, position));
    });
  }
  Combiner combiner = getCombiner(how);
  nest.inputs.push_back({updates, nest.inputs.front().indices});
  return combiner.combine(x, reduce(nest, combiner, x.getType(), [&](Terms e) {
                            return select(e[0] == builder.index(axis), e[1],
                                          combiner.identity);
                          }));
}

Term scatterRows(Term x, int64_t axis, Term indices, Term updates,
                 Combining how) {
  return scatterElements(
      x, axis,
      broadcastTo(alignWith(indices, axis, x.getRank()), updates.getShape()),
      updates, how);
}

} // namespace qdq::importer
