//===- RowSorter.h - Finds the least keys of a row, in order --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOCPU_IRREGULAR_ROWSORTER_H
#define QDQ_CONVERSION_LINALGTOCPU_IRREGULAR_ROWSORTER_H

#include "Conversion/LinalgToCPU/Builder/CPUBuilder.h"
#include "Emit/Irregular/Access.h"
#include "QDQ/Dialect/Irregular/Irregular.h"

namespace qdq::irregular {

/// Emits the search for the `k` best elements of one row of a tensor.
///
/// A vector comparison with a bound turns most elements away. The others are
/// collected, and sorted whenever there are a few times `k` of them. The first
/// `k` then stay, and the last of those tightens the bound. So the time is
/// linear in the row's length, whatever `k` and the data are.
class RowSorter {
public:
  /// The row is the last dimension of `tensor`, where the others are `row`.
  RowSorter(CPUBuilder &builder, mlir::Value tensor, Indices row,
            Combiner combiner, const Extent &k, int64_t maxWidth);

  /// A key that at least `k` elements do not exceed.
  Expr findBound();

  /// Some consecutive candidates.
  struct Span {
    Expr first, count;
  };
  /// Gives up to `k` of the elements whose keys are at most `bound`.
  Span sort(Expr bound);
  /// Where a candidate lies in the row.
  Expr getPosition(Expr candidate) const { return positions.load(candidate); }

private:
  Array allocate(mlir::Type elementType, const Extent &count);
  Expr getKeys(const Index &at);
  Expr collectVector(Expr number, Expr bound, Expr end);
  /// These move the candidates to the other half, and give where they start.
  Expr sortByRanks(Span span);
  Expr sortByDigit(Span span, Expr shift);
  Expr sortCandidates(Span span);

  CPUBuilder &builder;
  mlir::Value tensor;
  Indices row;
  Combiner combiner;
  Extent length, k;
  int64_t width;
  mlir::Type keyType;
  /// How many candidates call for a sort, and how many there is room for.
  Extent limit, capacity;
  /// Each has two halves of `capacity`.
  Array keys, positions;
  Array lanes, counts;
};

} // namespace qdq::irregular

#endif // QDQ_CONVERSION_LINALGTOCPU_IRREGULAR_ROWSORTER_H
