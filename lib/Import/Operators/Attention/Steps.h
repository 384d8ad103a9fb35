//===- Steps.h - The steps that all attention operators share -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Queries, keys and values are tensors of [batch, head, position, feature].
// Scores and weights are tensors of [batch, key head, member, query, key],
// where a member is one of the query heads that share a key head.
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_IMPORT_OPERATORS_ATTENTION_STEPS_H
#define QDQ_IMPORT_OPERATORS_ATTENTION_STEPS_H

#include "Import/Node.h"

namespace qdq::importer {

/// [batch, position, head * feature] -> [batch, head, position, feature]
Term splitHeads(Term x, const Extent &numHeads);
/// The inverse of `splitHeads`.
Term mergeHeads(Term x);

/// [..., head, row, column] -> [..., key head, member, row, column]
///
/// With 8 query heads and 2 key heads, queries become [2, 4] and keys [2, 1],
/// so that keys broadcast instead of being repeated. One head becomes [1, 1].
Term groupHeads(Term x, const Extent &numKeyHeads);
/// The inverse of `groupHeads`, for a tensor with a batch axis.
Term ungroupHeads(Term x);

/// Checks that the shapes of a query, a key and a value fit each other.
bool expectHeads(Node &node, Term query, Term key, Term value);

/// How a model gives the keys that each sequence uses.
enum class Lengths { Counts, LastPositions };
/// The first keys of `capacity` that hold all that the sequences use. A run
/// reads this from the device, unless the capacity is small or `skip` is not 0.
Extent countLiveKeys(Node &node, Term lengths, Lengths kind,
                     const Extent &capacity, const Extent &skip = 0);

/// The products of queries and keys, times the attribute `scale`, in at least
/// 32 bits.
Term getScores(Node &node, Term query, Term key);

/// Limits the scores to the attribute `softcap`, if it is positive.
Term applySoftcap(Node &node, Term scores);

/// Adds a float mask, or applies a boolean one. It broadcasts to [batch, head,
/// query, key], except that keys past the end of its last axis are hidden. It
/// may cover `numKeys`, where the scores are for only the first of those.
Term applyMask(Term scores, Term mask, std::optional<Extent> numKeys = {});

/// Sets the scores of hidden keys to minus infinity. `isVisible` takes the
/// query's position, the key's, and then this batch's element of each vector in
/// `perBatch`. For example, `e[1] <= e[0]` is a causal mask.
Term hideKeys(Term scores, Terms perBatch, Body isVisible);

/// The weighted sums of the values, as [batch, head, query, feature].
Term weighValues(Term weights, Term value);

} // namespace qdq::importer

#endif // QDQ_IMPORT_OPERATORS_ATTENTION_STEPS_H
