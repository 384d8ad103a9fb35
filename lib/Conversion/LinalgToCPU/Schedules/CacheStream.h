//===- CacheStream.h - Reads a KV cache at the speed of memory ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOCPU_SCHEDULES_CACHESTREAM_H
#define QDQ_CONVERSION_LINALGTOCPU_SCHEDULES_CACHESTREAM_H

#include "Conversion/LinalgToCPU/Builder/CPUBuilder.h"

namespace qdq {

/// The keys or the values that a work item reads where they lie, as in
/// decoding.
///
/// Memory is fast only if it is asked for its lines in order. But a cache that
/// is a state has the heads of a token side by side, so one head's rows lie far
/// apart. An item therefore takes several heads through each short block of
/// keys, and meanwhile fetches the next block in the order of memory.
class CacheStream {
public:
  static constexpr int64_t kBlockKeys = 16;

  /// `tensor` is [batch, key head, key, depth].
  CacheStream(mlir::Value tensor, int64_t heads)
      : tensor(tensor), heads(heads) {}

  /// How many heads an item should take.
  static int64_t countAdjacentHeads(mlir::Value tensor);

  /// Fetches part number `step` of the block after the one at `firstKey`. That
  /// has a row for each key and head, and a row has so many `parts`.
  void prefetch(CPUBuilder &builder, const Index &firstHead,
                const Index &firstKey, const Index &step, int64_t parts) const;

private:
  mlir::Value tensor;
  int64_t heads;
};

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOCPU_SCHEDULES_CACHESTREAM_H
