//===- StagedTile.h - An operand of attention in LDS ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_ATTENTION_STAGEDTILE_H
#define QDQ_CONVERSION_LINALGTOGPU_ATTENTION_STAGEDTILE_H

#include "Conversion/LinalgToGPU/Attention/OnlineLayout.h"

namespace qdq {

/// A matrix in LDS, as the first or second operand of the matrix unit reads it.
///
/// Each row is cut into units of one access. The 16 rows of a fragment have
/// each unit side by side, so that a wave reads consecutive bytes. Within each
/// four rows, the order is swizzled by the unit's number, so that the threads
/// which write along a row hit different banks too.
class StagedTile {
public:
  StagedTile(GPUBuilder &builder, const OnlineLayout &layout, int64_t rows,
             int64_t depth);

  /// Gives a vector of elements, one of whose indices has a lane.
  using Reader =
      llvm::function_ref<mlir::Value(const Index &row, const Index &depth)>;
  /// Has the workgroup write the tile, reading vectors along the depth.
  void fill(Reader read);
  /// The same, reading vectors of `width` along the rows. Element `i` of each
  /// goes to the `i`th of as many fragments, in the order of the results.
  void fillTransposed(int64_t width, Reader read);

  /// The unit that starts at `depth` in `row`.
  mlir::Value load(mlir::Type type, const Index &row, const Index &depth);

private:
  Index locate(const Index &row, const Index &unit);

  GPUBuilder &builder;
  const OnlineLayout &layout;
  int64_t fragments, units;
  mlir::Value buffer;
};

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_ATTENTION_STAGEDTILE_H
