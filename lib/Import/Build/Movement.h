//===- Movement.h - Moves elements without changing them ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_IMPORT_BUILD_MOVEMENT_H
#define QDQ_IMPORT_BUILD_MOVEMENT_H

#include "Import/Build/Arithmetic.h"

namespace qdq::importer {

// Axes here are in range and not negative, except where a comment allows it.

/// Replaces `count` axes, starting at `axis`, with axes of the given sizes.
Term reshapeAxes(Term x, int64_t axis, int64_t count, ArrayRef<Extent> sizes);

/// Appends unit axes to `x`, so that it broadcasts from `axis` on in a tensor
/// of `rank`. A bias of [C] for axis 1 of [N, C, H, W] becomes [C, 1, 1].
Term alignWith(Term x, int64_t axis, int64_t rank);

/// Axis `i` of the result is axis `permutation[i]` of `x`.
Term transpose(Term x, ArrayRef<int64_t> permutation);
Term moveAxis(Term x, int64_t from, int64_t to);

Term broadcastTo(Term x, ArrayRef<Extent> shape);

/// Repeats along `axis`: [a, b] with a `count` of 2 becomes [a, a, b, b].
Term repeat(Term x, int64_t axis, const Extent &count);

/// Takes `sizes` elements from `starts` on. A step may be negative.
Term slice(Term x, ArrayRef<Extent> starts, ArrayRef<Extent> sizes,
           ArrayRef<int64_t> steps);
Term sliceAxis(Term x, int64_t axis, const Extent &start, const Extent &size,
               int64_t step = 1);

/// Pads the last `low.size()` axes with a scalar. Negative amounts crop.
Term pad(Term x, ArrayRef<Extent> low, ArrayRef<Extent> high, Term element);

Term concat(Terms parts, int64_t axis);

/// What `qdq.update_cache` does about the positions after the new rows.
enum class Tail { Kept, Cleared, Wrapped };
/// Writes `rows` into each sequence of `cache`, from its i64 start on.
Term updateCache(Term cache, Term rows, Term starts, int64_t axis, Tail tail);

/// The element of `tensor` at integer `indices`, which must be in bounds.
Term extract(Term tensor, Terms indices);

/// The only element of `tensor`, as a scalar.
Term getOnlyElement(Term tensor);

/// Replaces `axis` with the axes of `indices`; see `normalizeIndex`.
Term gather(Term x, int64_t axis, Term indices);

/// Reads `x` at each position of `indices`, with `axis` taken from its element.
Term gatherElements(Term x, int64_t axis, Term indices);

/// Takes a scalar index to an i64 within `size`. A negative one counts from the
/// end. One that is out of range is clamped, and `requireIndices` reports it.
Term normalizeIndex(Term index, const Extent &size);

} // namespace qdq::importer

#endif // QDQ_IMPORT_BUILD_MOVEMENT_H
