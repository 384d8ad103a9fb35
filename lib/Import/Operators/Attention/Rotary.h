//===- Rotary.h - Rotary position embeddings ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_IMPORT_OPERATORS_ATTENTION_ROTARY_H
#define QDQ_IMPORT_OPERATORS_ATTENTION_ROTARY_H

#include "Import/Node.h"

namespace qdq::importer {

/// A tensor of [batch, position] that holds `first[batch] + position`.
Term countFrom(Term first, const Extent &count);

/// Requires each position to be a row of `table`.
void requirePositions(Node &node, Term positions, Term table);

/// Rotates `x`, of [batch, head, position, feature], by the rows of two tables
/// at `positions`, of [batch, position].
Term rotateAt(Term x, Term positions, Term cosines, Term sines,
              bool isInterleaved);

} // namespace qdq::importer

#endif // QDQ_IMPORT_OPERATORS_ATTENTION_ROTARY_H
