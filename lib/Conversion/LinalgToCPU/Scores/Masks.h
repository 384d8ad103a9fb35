//===- Masks.h - Computes masks and biases where they are read ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOCPU_SCORES_MASKS_H
#define QDQ_CONVERSION_LINALGTOCPU_SCORES_MASKS_H

#include "Dialect/Plan/Transforms/TensorBuilder.h"

namespace qdq {

/// The pairs of a query and a key in one head.
struct Pairs {
  /// Whether a tensor with `heads` elements for each pair may be too large to
  /// store.
  bool areMany(const Extent &heads) const;
  /// Whether `tensor` has a dimension for the queries and one for the keys.
  bool areIn(mlir::Value tensor) const;

  Extent queries, keys;
};

/// view(f(a, b)) -> f(view(a), view(b))
///
/// Gives a tensor equal to `mask`, from its own copy of the elementwise ops
/// that have an element for each of the `pairs`. A reader that takes each
/// element once then inlines them all, so none is stored, however many layers
/// or heads share the original.
mlir::Value recomputeMask(TensorBuilder &builder, mlir::Value mask,
                          const Pairs &pairs);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOCPU_SCORES_MASKS_H
