//===- Routing.cpp - Sends each token to its experts ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Operators/Experts/Routing.h"

#include "Import/Build/Formulas.h"
#include "Import/Build/Irregular.h"
#include "Import/Control/Regions.h"

namespace qdq::importer {

//===----------------------------------------------------------------------===//
// Choosing experts
//===----------------------------------------------------------------------===//

Choice::Choice(Term logits, int64_t k) : logits(logits.widen()) {
  Extent count = logits.getDim(1);
  Ranking best = topK(sliceAxis(this->logits, 1, count - 1, count, /*step=*/-1),
                      1, k, /*wantsLargest=*/true);
  experts = (count - 1) - best.positions;
  scores = best.values;
}

Term Choice::shareBySoftmax(bool amongChosen) const {
  Term greatest = sliceAxis(scores, 1, 0, 1);
  return exp(scores - greatest) /
         sum((amongChosen ? scores : logits) - greatest, {1}, exp);
}

Term Choice::shareByWeights(Term weights, bool normalizes) const {
  // ONNX Runtime skips an expert with a smaller share, even a negative one.
  constexpr double kLeastShare = 1e-8f;
  Term shares = gatherElements(weights.widen(), 1, experts);
  if (normalizes)
    shares = map(shares, sum(shares, {1}), [](Term share, Term total) {
      return select(total == 0, 0, share / total);
    });
  return map(shares,
             [](Term share) { return select(share > kLeastShare, share, 0); });
}

Term Choice::shareBySparseMixer() const {
  // Twice the jitter with which such models are trained.
  constexpr double kCloseness = 0.02f;
  Builder &builder = logits.getBuilder();
  Indices loops = builder.loops(3);
  Nest nest{
      {logits.getDim(0), 2, logits.getDim(1)},
      {{logits, {loops[0], loops[2]}},
       {scores, {loops[0], loops[1]}},
       {reshape(sliceAxis(experts, 1, 0, 1), logits.getDim(0)), {loops[0]}}},
      {2}};
  return 1 / reduce(nest, kSum, logits.getType(), [&](Terms e) {
           Term gap = e[1] - e[0];
           Term isFar = gap > kCloseness * maximum(absolute(e[0]), e[1]);
           Term isTaken = (builder.index(1) == 1) & (builder.index(2) == e[2]);
           return select(isFar | isTaken, 0, exp(-gap));
         });
}

//===----------------------------------------------------------------------===//
// Tiles
//===----------------------------------------------------------------------===//

/// An expert's last tile may be nearly empty. With half of an average expert's
/// rows in each tile, all those add at most half to the work.
static Extent chooseTileRows(const Extent &numChoices, int64_t numExperts) {
  // Taller tiles would hardly be faster.
  constexpr int64_t kMaxRows = 64;
  return minimum(maximum(divideCeil(numChoices, 2 * numExperts), 1), kMaxRows);
}

/// The token of each element of `chosen`, in one row.
static Term listTokens(Term chosen) {
  Builder &builder = chosen.getBuilder();
  return reshape(builder.generate({Shape(chosen.getShape())},
                                  [&](Terms) { return builder.index(0); }),
                 chosen.getNumElements());
}

/// For each [token, expert], how many tokens up to that one chose the expert.
static Term countChoices(Term chosen, int64_t numExperts) {
  Builder &builder = chosen.getBuilder();
  Indices loops = builder.loops(3);
  Nest nest{{chosen.getDim(0), numExperts, chosen.getDim(1)},
            {{chosen, {loops[0], loops[2]}}},
            {2}};
  Term isChosen = reduce(nest, kSum, ElementType::I32, [&](Terms e) {
    return (e[0] == builder.index(1)).to(ElementType::I32);
  });
  return scan(isChosen, 0, Combining::Add);
}

// These give the three tables of `Tiles`, for tiles of the `shape` [tile, row].

/// For tiles of one row, each of which takes the next choice.
static SmallVector<Term> listChoices(Term chosen, ArrayRef<Extent> shape) {
  Builder &builder = chosen.getBuilder();
  Extent k = chosen.getDim(1);
  Term flat = reshape(chosen, chosen.getNumElements());
  auto getExpert = [&](Terms) {
    return extract(flat, normalizeIndex(builder.index(0), flat.getDim(0)));
  };
  auto getToken = [&](Terms) { return builder.index(0) / k; };
  auto getRow = [&](Terms) { return builder.index(0) * k + builder.index(1); };
  return {builder.generate({{shape[0]}}, getExpert),
          builder.generate({Shape(shape)}, getToken),
          builder.generate({Shape(chosen.getShape())}, getRow)};
}

/// A counting sort by expert, in which each expert starts a new tile.
static SmallVector<Term> sortChoices(Term chosen, int64_t numExperts,
                                     ArrayRef<Extent> shape) {
  Builder &builder = chosen.getBuilder();
  const Extent &numTiles = shape[0], &numRows = shape[1];
  Term counts = countChoices(chosen, numExperts);
  Term tileCounts = builder.generate({{numExperts}}, [&](Terms) {
    Term last = builder.size(ElementType::I64, chosen.getDim(0) - 1);
    Term total = extract(
        counts, {normalizeIndex(last, chosen.getDim(0)), builder.index(0)});
    return (total.to(ElementType::I64) + (numRows - 1)) / numRows;
  });
  Term firstTiles = scan(tileCounts, 0, Combining::Add, /*isExclusive=*/true);

  // A tile is of the last expert that starts no later.
  Nest pairs{{numTiles, numExperts}, {{firstTiles, builder.loops(1, 1)}}, {1}};
  Term experts =
      reduce(pairs, Combiner{maximum, 0}, ElementType::I64, [&](Terms e) {
        return select(e[0] <= builder.index(0), builder.index(1), 0);
      });
  Term rows =
      map(gather(firstTiles, 0, chosen), gatherElements(counts, 1, chosen),
          [&](Term firstTile, Term count) {
            return firstTile * numRows + count.to(ElementType::I64) - 1;
          });
  Term tokens = scatterElements(
      builder.splat(ElementType::I64, numTiles * numRows, 0), 0,
      reshape(rows, chosen.getNumElements()), listTokens(chosen));
  return {experts, reshape(tokens, shape), rows};
}

Tiles::Tiles(Term chosen, int64_t numExperts) {
  Builder &builder = chosen.getBuilder();
  Extent numChoices = chosen.getNumElements();
  Extent numRows = chooseTileRows(numChoices, numExperts);
  Shape shape = {(numChoices + numExperts * (numRows - 1)) / numRows, numRows};
  auto list = [&] { return listChoices(chosen, shape); };
  auto sort = [&] { return sortChoices(chosen, numExperts, shape); };

  // A decoder's step is spared the launches of the sort.
  SmallVector<Term> tables;
  if (numRows == 1) {
    tables = list();
  } else if (isLess(1, numRows)) {
    tables = sort();
  } else {
    Term hasOneRow = builder.size(ElementType::I64, numRows) == 1;
    Side listed(builder, list), sorted(builder, sort);
    tables = branch(hasOneRow, listed, sorted);
  }
  expertOfTile = tables[0];
  tokenOfRow = tables[1];
  rowOfChoice = tables[2];
}

Term Tiles::pick(Term table) const { return gather(table, 0, expertOfTile); }

Term Tiles::distribute(Term tokens) const {
  return gather(tokens, 0, tokenOfRow);
}

Term Tiles::combine(Term rows, Term shares) const {
  Builder &builder = rows.getBuilder();
  Term flat = reshapeAxes(rows, 0, 2, tokenOfRow.getNumElements());
  Indices choice = {builder.getAffineDimExpr(0), builder.getAffineDimExpr(2)};
  Nest nest{{shares.getDim(0), rows.getDim(2), shares.getDim(1)},
            {{rowOfChoice, choice}, {shares, choice}},
            {2}};
  return reduce(nest, kSum, rows.getType(), [&](Terms e) {
    Term row = normalizeIndex(e[0], flat.getDim(0)), share = e[1];
    Term result = extract(flat, {row, builder.index(1)});
    // An expert with no share adds nothing, even if its result is infinite.
    return select(share == 0, 0, result * share.to(result.getType()));
  });
}

} // namespace qdq::importer
