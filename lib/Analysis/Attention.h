//===- Attention.h - The sizes of an attention ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_ANALYSIS_ATTENTION_H
#define QDQ_ANALYSIS_ATTENTION_H

#include "QDQ/Dialect/Plan/Plan.h"
#include "QDQ/Dialect/QDQ/Attention.h"

namespace qdq {

/// A `qdq.attention` that has a kernel, as its schedules see it: for each key
/// head of each sequence, a matrix of rows. With groups of 4 heads, row 9 is
/// query 2 of the group's head 1.
struct Attention {
  explicit Attention(AttentionOp op);
  static std::optional<Attention> find(plan::KernelOp kernel);

  /// The tiles along the rows and along the columns of one key head.
  Extent countRowTiles(plan::OnlineAttr schedule) const {
    return divideCeil(rows, schedule.getTile().front());
  }
  int64_t countColumnTiles(plan::OnlineAttr schedule) const {
    return llvm::divideCeil(columns, schedule.getTile().back());
  }

  /// A split leaves a record of f32 numbers for each row: a header, and then a
  /// sum for each column.
  static constexpr int64_t kHeaderSize = 4;
  static int64_t getRecordSize(int64_t columns) {
    return kHeaderSize + llvm::alignTo(columns, kHeaderSize);
  }
  /// The f32 numbers that the records take under a schedule or its variants.
  Extent getWorkspaceSize(mlir::Attribute schedule) const;

  /// Those of the visible keys, if all keys are live and any `starts` put the
  /// queries at their end.
  Extent countMultiplyAdds() const;

  mutable AttentionOp op;
  int64_t keyHeads, groupSize, depth, columns;
  /// Over all sequences.
  Extent heads;
  Extent queries, rows, keys;
};

} // namespace qdq

#endif // QDQ_ANALYSIS_ATTENTION_H
