//===- OnlineTile.h - A workgroup's part of attention ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_ATTENTION_ONLINETILE_H
#define QDQ_CONVERSION_LINALGTOGPU_ATTENTION_ONLINETILE_H

#include "Conversion/LinalgToGPU/Attention/Launches.h"
#include "Conversion/LinalgToGPU/Attention/OnlineLayout.h"

namespace qdq {

/// Where a workgroup of a `plan.online` schedule works, and a lane within it.
struct OnlineTile {
  using Axis = OnlineLayout::Axis;

  /// What a lane has summed for its row of one fragment.
  struct Row {
    mlir::Value reference;
    /// Of this lane's keys only.
    mlir::Value total;
    /// A vector for each fragment of the wave's columns.
    llvm::SmallVector<mlir::Value> sums;
  };
  using State = llvm::SmallVector<Row, 2>;

  /// Where a fragment of the wave starts within the tile.
  Index getFirst(Axis axis, int64_t fragment = 0) const {
    return wave[axis] * layout.getShare(axis) + fragment * kFragmentSize;
  }
  Index getOwnRow(int64_t fragment) const {
    return getFirst(Axis::Rows, fragment) +
           builder.getThread().lane % kFragmentSize;
  }
  /// The lane's group in the wave.
  Index getGroup() const { return builder.getThread().lane / kFragmentSize; }
  /// Rows past the end repeat the last one, and their results are dropped.
  Index locateRow(const Index &row) const {
    return builder.clamp(firstRow + row, attention.rows);
  }

  GPUBuilder &builder;
  const Attention &attention;
  const OnlineLayout &layout;
  Index head, split, firstRow, firstColumn;
  /// The wave's place along each axis.
  Indices wave;
  OnlineSoftmax &softmax;
  /// The keys of this split.
  OnlineSoftmax::Share share;
};

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_ATTENTION_ONLINETILE_H
