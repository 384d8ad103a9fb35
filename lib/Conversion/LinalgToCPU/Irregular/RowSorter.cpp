//===- RowSorter.cpp - Finds the least keys of a row, in order ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Irregular/RowSorter.h"

#include "Emit/Irregular/Keys.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace qdq::irregular {

constexpr int64_t kDigitBits = 8, kDigitValues = 1 << kDigitBits;
/// Up to here, comparing all pairs takes less time than counting digits.
constexpr int64_t kMaxRanked = 128;

RowSorter::RowSorter(CPUBuilder &builder, Value tensor, Indices row,
                     Combiner combiner, const Extent &k, int64_t maxWidth)
    : builder(builder), tensor(tensor), row(std::move(row)), combiner(combiner),
      length(getShape(tensor).back()), k(k),
      width(llvm::bit_floor<uint64_t>(std::clamp<int64_t>(
          length.getMax(), 2, std::max<int64_t>(maxWidth, 2)))),
      keyType(getKeyType(getElementTypeOrSelf(tensor))),
      limit(minimum(length, 4 * k + kDigitValues)),
      // The last vector may overshoot the limit, and the row's tail follows it.
      capacity(roundUp(limit, width) + 2 * width),
      keys(allocate(keyType, 2 * capacity)),
      positions(allocate(builder.getI32Type(), 2 * capacity)),
      lanes(allocate(keyType, width)),
      counts(allocate(builder.getI32Type(), kDigitValues)) {}

Array RowSorter::allocate(Type elementType, const Extent &count) {
  return {builder, builder.allocate(count * plan::getStorageBytes(elementType)),
          elementType, count};
}

Expr RowSorter::getKeys(const Index &at) {
  Indices indices = row;
  indices.push_back(at);
  return createKey(combiner,
                   evaluate(builder, builder.getEvaluator(), tensor, indices));
}

/// Deals the elements out to `k` or more groups. The worst of the groups' best
/// keys is a bound, and a tight one where the row is sorted either way, which
/// would otherwise be the slowest case.
Expr RowSorter::findBound() {
  constexpr int64_t kMinRounds = 4;
  Extent groups = divideCeil(k, width), rounds = length / width / groups;
  Expr none(builder, builder.getZero(keyType));
  Expr isWorthIt = materialize(builder, rounds) >= kMinRounds;
  return when(isWorthIt, ~none, [&] {
    Expr stride = materialize(builder, groups);
    Expr zeros(builder, builder.splat(none, width));
    Expr worst = forEach({0, stride}, zeros, [&](Expr group, Carried outer) {
      Range own{group, materialize(builder, rounds * groups), stride};
      Expr best = forEach(own, ~zeros, [&](Expr number, Carried inner) {
        return Exprs{lesser(
            inner[0], getKeys(getVector(builder, number, width, length)))};
      })[0];
      return Exprs{greater(outer[0], best)};
    })[0];
    return Exprs{{builder, vector::ReductionOp::create(
                               builder, vector::CombiningKind::MAXUI,
                               worst.getValue())}};
  })[0];
}

/// Appends at `end` the elements of a vector that pass, and gives the new end.
Expr RowSorter::collectVector(Expr number, Expr bound, Expr end) {
  Index at = getVector(builder, number, width, length);
  Expr own = getKeys(at);
  Expr mask(builder,
            LLVM::BitcastOp::create(builder, builder.getIntegerType(width),
                                    (own <= bound).getValue()));
  Type i32 = builder.getI32Type();
  auto takeAll = [&] {
    Index place = keys.locate(end) + builder.getLane(width);
    keys.store(place, own);
    positions.store(place, materialize(builder, at).to(i32));
    return Exprs{end + width};
  };
  auto takeFirst = [&](Carried state) {
    Expr next = state[0], rest = state[1];
    Expr lane(builder, LLVM::CountTrailingZerosOp::create(
                           builder, rest.getElementType(), rest.getValue(),
                           /*is_zero_poison=*/true));
    keys.store(next, lanes.load(lane));
    positions.store(next, (number * width + lane).to(i32));
    return Exprs{next + 1, rest & (rest - 1)};
  };
  auto takeSome = [&] {
    lanes.store(builder.getLane(width), own);
    return Exprs{repeatWhile(
        {end, mask.to(end.getElementType())},
        [](Carried state) { return state[1] != 0; }, takeFirst)[0]};
  };
  return when(mask != 0, end,
              [&] { return choose(mask == -1, takeAll, takeSome); })[0];
}

/// A candidate's rank is the number of those that come before it. Counting them
/// has no branch to mispredict.
Expr RowSorter::sortByRanks(Span span) {
  Type i32 = builder.getI32Type();
  Expr other = materialize(builder, capacity) - span.first;
  forEach({0, span.count, width}, [&](Expr start) {
    Expr own = keys.load(
        getVector(builder, (span.first + start) / width, width, 2 * capacity));
    Expr numbers =
        (start + materialize(builder, builder.getLane(width))).to(i32);
    Expr zeros(builder, builder.getZero(numbers.getValue().getType()));
    Expr ranks = forEach({0, span.count}, zeros, [&](Expr j, Carried sum) {
      Expr key = keys.load(span.first + j);
      Expr precedes = (key < own) | ((key == own) & (j.to(i32) < numbers));
      return Exprs{sum[0] + precedes.to(i32)};
    })[0];
    counts.store(builder.getLane(width), ranks);
    forEach({0, lesser(span.count - start, width)}, [&](Expr lane) {
      Expr from = span.first + start + lane;
      Expr to = other + counts.load(lane).to(other.getElementType());
      keys.store(to, keys.load(from));
      positions.store(to, positions.load(from));
    });
  });
  return other;
}

/// One pass of a radix sort. It leaves the candidates where they are if all
/// have the same digit, as small integers do in their high bytes.
Expr RowSorter::sortByDigit(Span span, Expr shift) {
  auto getDigit = [&](Expr key) { return (key >> shift) & (kDigitValues - 1); };
  Range digits{0, materialize(builder, kDigitValues)};
  Range candidates{span.first, span.first + span.count};
  Expr zero(builder, builder.getZero(builder.getI32Type()));
  for (int64_t first = 0; first < kDigitValues; first += width)
    counts.store(builder.getLane(width) + first, zero);
  forEach(candidates, [&](Expr i) {
    Index digit = counts.locate(getDigit(keys.load(i)));
    counts.store(digit, counts.load(digit) + 1);
  });

  Type type = span.count.getElementType();
  Expr likeFirst = counts.load(getDigit(keys.load(span.first))).to(type);
  return when(likeFirst != span.count, span.first, [&] {
    forEach(digits, zero, [&](Expr digit, Carried before) {
      Expr own = counts.load(digit);
      counts.store(digit, before[0]);
      return Exprs{before[0] + own};
    });
    Expr other = materialize(builder, capacity) - span.first;
    forEach(candidates, [&](Expr i) {
      Expr key = keys.load(i);
      Index digit = counts.locate(getDigit(key));
      Expr rank = counts.load(digit);
      counts.store(digit, rank + 1);
      keys.store(other + rank.to(type), key);
      positions.store(other + rank.to(type), positions.load(i));
    });
    return Exprs{other};
  })[0];
}

/// Both ways are stable, and the candidates come in the order of the row.
Expr RowSorter::sortCandidates(Span span) {
  if (isAtMost(length, kMaxRanked))
    return sortByRanks(span);
  auto sortByDigits = [&] {
    Expr zero(builder, builder.getZero(keyType));
    int64_t bits = getElementTypeOrSelf(tensor).getIntOrFloatBitWidth();
    return forEach({zero, bits, kDigitBits}, span.first,
                   [&](Expr shift, Carried first) {
                     return Exprs{sortByDigit({first[0], span.count}, shift)};
                   });
  };
  return choose(
      span.count <= kMaxRanked, [&] { return Exprs{sortByRanks(span)}; },
      sortByDigits)[0];
}

RowSorter::Span RowSorter::sort(Expr bound) {
  Expr vectors = materialize(builder, length / width);
  Expr zero = vectors.literal(0);
  enum { Vector, First, Count, Bound, IsAtEnd };
  auto collectAndSort = [&](Carried state) {
    Expr first = state[First], full = first + materialize(builder, limit);
    Exprs reached = {state[Vector], first + state[Count]};
    if (!isLess(length, width))
      reached = repeatWhile(
          reached,
          [&](Carried at) { return (at[0] < vectors) & (at[1] < full); },
          [&](Carried at) {
            return Exprs{at[0] + 1, collectVector(at[0], state[Bound], at[1])};
          });

    Expr isAtEnd = reached[0] == vectors, total = materialize(builder, length);
    Range tail{select(isAtEnd, vectors * width, total), total};
    Expr end = forEach(tail, reached[1], [&](Expr i, Carried next) {
      Expr key = getKeys(assumeBelow(builder, i, length));
      keys.store(next[0], key);
      positions.store(next[0], i.to(builder.getI32Type()));
      return Exprs{next[0] + (key <= state[Bound]).to(i.getElementType())};
    })[0];

    Expr count = end - first;
    first = sortCandidates({first, count});
    count = lesser(count, materialize(builder, k));
    // A later element that only ties with the last one loses.
    Expr tighter = when(~isAtEnd, state[Bound], [&] {
      return Exprs{greater(keys.load(first + count - 1), 1) - 1};
    })[0];
    return Exprs{reached[0], first, count, tighter, isAtEnd};
  };
  Exprs last = repeatWhile(
      {zero, zero, zero, bound, zero != zero},
      [](Carried state) { return ~state[IsAtEnd]; }, collectAndSort);
  return {last[First], last[Count]};
}

} // namespace qdq::irregular
