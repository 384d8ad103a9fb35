//===- AttentionAxes.h - What indexes each operand of attention -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_LIB_INTERFACES_ATTENTIONAXES_H
#define QDQ_LIB_INTERFACES_ATTENTIONAXES_H

#include "QDQ/Dialect/QDQ/Attention.h"

namespace qdq::interfaces {

/// The first four are the dimensions of the result, in order.
enum class Axis {
  Batch,
  Head,
  Query,
  Column,
  /// The head divided by the size of a group.
  KeyHead,
  /// Every result reads all of it: the keys, the depth, or a broadcast.
  Whole
};

/// For each operand of `op`, the axis of each dimension.
llvm::SmallVector<llvm::SmallVector<Axis, 4>> getAxes(AttentionOp op);

/// Whether the result depends on a query's position, and not only on its
/// elements.
inline bool usesPositions(AttentionOp op) {
  return op.getBehind() || op.getAhead();
}

} // namespace qdq::interfaces

#endif // QDQ_LIB_INTERFACES_ATTENTIONAXES_H
