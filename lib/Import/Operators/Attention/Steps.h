//===- Steps.h - The steps that all attention operators share -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Queries, keys and values are tensors of [batch, head, position, feature].
// Scores are tensors of [batch, head, query, key].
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

/// Checks that the shapes of a query, a key and a value fit each other.
bool expectHeads(Node &node, Term query, Term key, Term value);

/// Collects what a node does to its scores, for one `qdq.attention`.
class Attention {
public:
  /// Takes the node's attribute `scale`. The operands have passed
  /// `expectHeads`.
  Attention(Node &node, Term query, Term key, Term value);

  /// Limits the scores to the attribute `softcap`, if it is positive.
  void applySoftcap();
  /// Adds a float mask, or applies a boolean one. It broadcasts to the scores,
  /// except that keys past the end of its last axis are hidden. It may cover
  /// `numKeys`, where the scores are for only the first of those.
  void applyMask(Term mask, std::optional<Extent> numKeys = {});
  /// Puts the first query of each sequence after `numPast` keys.
  void startAt(const Extent &numPast);

  /// The weighted sums of the values, as [batch, head, query, feature].
  Term attend() const;
  /// The scores as a tensor, after the steps so far. The fields below do not
  /// apply to them.
  Term spellOutScores() const;

  /// The operands and attributes of the op. A negative reach has no limit.
  Term lengths, starts, sinks;
  int64_t behind = -1, ahead = -1;
  bool allowsEmpty = false;

private:
  /// Takes a score and an element of each mask through the steps.
  Term applySteps(Terms elements) const;

  Node &node;
  Term query, key, value;
  double scale, cap = 0;
  SmallVector<Term> masks;
};

} // namespace qdq::importer

#endif // QDQ_IMPORT_OPERATORS_ATTENTION_STEPS_H
