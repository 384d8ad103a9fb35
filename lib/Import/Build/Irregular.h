//===- Irregular.h - Ranks, scans and scatters ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_IMPORT_BUILD_IRREGULAR_H
#define QDQ_IMPORT_BUILD_IRREGULAR_H

#include "Import/Build/Movement.h"

namespace qdq::importer {

enum class Combining { Replace, Add, Multiply, Maximum, Minimum };

struct Ranking {
  Term values;
  /// Where each value came from, as an i64.
  Term positions;
};

/// The `k` largest or smallest elements along `axis`, in order. Equal ones keep
/// their order, and NaN is larger than any number.
Ranking topK(Term x, int64_t axis, const Extent &k, bool wantsLargest);

/// The running totals along `axis`. For sums, [1, 2, 3] gives [1, 3, 6], or
/// [0, 1, 3] if exclusive, or [6, 5, 3] if reversed.
Term scan(Term x, int64_t axis, Combining how, bool isExclusive = false,
          bool isReversed = false);

/// Combines each update, in order, into the element of `x` that has the
/// update's own position, but for its index along `axis`. The i64 `indices`
/// have the shape of `updates`. An index outside the axis is skipped.
Term scatterElements(Term x, int64_t axis, Term indices, Term updates,
                     Combining how = Combining::Replace);

/// The same for whole slices along `axis`, with a vector of `indices`.
Term scatterRows(Term x, int64_t axis, Term indices, Term updates,
                 Combining how = Combining::Replace);

/// The result of `irregular.suppress`. The thresholds are tensors of rank 0,
/// and `minScore` may be absent.
Term suppress(Term boxes, Term scores, const Extent &k, Term maxOverlap,
              Term minScore);

} // namespace qdq::importer

#endif // QDQ_IMPORT_BUILD_IRREGULAR_H
