//===- Routing.h - Sends each token to its experts ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_IMPORT_OPERATORS_EXPERTS_ROUTING_H
#define QDQ_IMPORT_OPERATORS_EXPERTS_ROUTING_H

#include "Import/Build/Movement.h"

namespace qdq::importer {

/// The experts of each token, and the share of each in its result.
struct Choice {
  /// The `k` experts with the largest `logits`, of [token, expert]. Of equal
  /// ones, the last comes first.
  Choice(Term logits, int64_t k);

  // Each gives the shares, in f32.

  /// A softmax over the chosen logits, or else over all.
  Term shareBySoftmax(bool amongChosen) const;
  /// The chosen elements of `weights`, which has the shape of the logits.
  Term shareByWeights(Term weights, bool normalizes) const;
  /// For each of two experts, a softmax over the logits that are close to its
  /// own and not yet chosen.
  Term shareBySparseMixer() const;

  Term logits;
  /// Both are [token, k]: the experts as i64, and their logits.
  Term experts, scores;
};

/// Groups the pairs of a token and one of its experts into tiles of rows, so
/// that one matrix serves each tile.
///
/// With tiles of 2 rows, let tokens a, b and c choose the experts 1, 0 and 1:
///
///   tile    0     1     2
///   expert  0     1     any
///   rows    b -   a c   - -
///
/// There are enough tiles for any choice. A row that is left over repeats some
/// token, and its result is dropped.
class Tiles {
public:
  Tiles(Term chosen, int64_t numExperts);

  /// For each tile, its expert's entry of `table`.
  Term pick(Term table) const;
  /// Takes [token, column] to [tile, row, column].
  Term distribute(Term tokens) const;
  /// Takes [tile, row, column] back to [token, column], by adding each token's
  /// rows times its `shares` of [token, k].
  Term combine(Term rows, Term shares) const;

private:
  /// All are i64: [tile], [tile, row], and the flat row of each [token, k].
  Term expertOfTile, tokenOfRow, rowOfChoice;
};

} // namespace qdq::importer

#endif // QDQ_IMPORT_OPERATORS_EXPERTS_ROUTING_H
