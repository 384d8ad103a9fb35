//===- Activations.h - Brings a streamed matmul's left operand to LDS -----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_STREAMED_ACTIVATIONS_H
#define QDQ_CONVERSION_LINALGTOGPU_STREAMED_ACTIVATIONS_H

#include "Conversion/LinalgToGPU/Builder/GPUBuilder.h"
#include "Conversion/LinalgToGPU/Streamed/StreamLayout.h"

namespace qdq {

/// Computes a tile's rows of the left operand, a trip at a time, and holds them
/// in LDS. Rows and positions along K count from the start of the trip's tile.
class Activations {
public:
  /// Emits the reductions of the rows, such as a norm's. `lhs` must be a group
  /// that `canStage`.
  Activations(GPUBuilder &builder, const StreamLayout &layout, const Group &lhs,
              const Index &batch, const Index &firstRow,
              std::optional<int64_t> zeroPoint);

  /// Writes this thread's share, with zeros past the end of K.
  void stage(const Index &trip);
  /// The `depth` elements from `k` on.
  mlir::Value read(const Index &trip, const Index &row, const Index &k);

  /// Of the int8 codes that are summed together.
  struct Parameters {
    mlir::Value scale;
    /// Minus their sum, as an f32. If the weights have one `zeroPoint`, that
    /// times it, as an i32.
    mlir::Value offset;
  };
  Parameters readParameters(const Index &trip, const Index &row,
                            const Index &k);

private:
  Index getRow(const Index &row);
  Index locate(const Index &trip, const Index &row, const Index &k) const;
  Index locateParameters(const Index &trip, const Index &row, const Index &k);
  std::pair<mlir::Value, Parameters> quantize(mlir::Value reals);

  GPUBuilder &builder;
  const StreamLayout &layout;
  mlir::Value lhs;
  Index batch, firstRow;
  std::optional<int64_t> zeroPoint;
  int64_t threadsPerRow;
  mlir::Value elements, parameters;
};

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_STREAMED_ACTIVATIONS_H
