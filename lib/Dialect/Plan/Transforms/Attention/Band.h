//===- Band.h - The keys that a spelled-out mask hides --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_PLAN_TRANSFORMS_ATTENTION_BAND_H
#define QDQ_DIALECT_PLAN_TRANSFORMS_ATTENTION_BAND_H

#include "Dialect/Plan/Transforms/Attention/ScoreTrace.h"

namespace qdq {

/// The keys around its own position that each query can see, as `qdq.attention`
/// states them.
struct Band {
  /// The scores in the band: without the mask, if that changes none of them.
  const ScoreStep *scores;
  std::optional<int64_t> behind = {}, ahead = {};
  Extent start = 0;
};

/// Reads a mask that is constant, or that compares positions. `loops` are the
/// variables of the batch, the query and the key.
Band findBand(const ScoreStep *scores, llvm::ArrayRef<Index> loops);

} // namespace qdq

#endif // QDQ_DIALECT_PLAN_TRANSFORMS_ATTENTION_BAND_H
