//===- Fragments.h - Brings a matmul's operand into registers -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_MATMUL_FRAGMENTS_H
#define QDQ_CONVERSION_LINALGTOGPU_MATMUL_FRAGMENTS_H

#include "Conversion/LinalgToGPU/Matmul/OperandSource.h"
#include "Conversion/LinalgToGPU/Matmul/Products.h"
#include "Conversion/LinalgToGPU/Matmul/TileLayout.h"

namespace qdq {

/// Reads the operand along one axis of a tile, through LDS if it is staged.
class FragmentReader {
public:
  FragmentReader(GPUBuilder &builder, const Matmul &matmul,
                 const TileLayout &tiling, const TilePosition &position,
                 TileLayout::Axis axis, TileLayout::Axis runAxis);

  const OperandSource &getSource() const { return source; }

  /// The row of the operand that stands in `row` of the tile. It may lie past
  /// the end.
  Index locate(const Index &row) const;

  /// Writes this thread's share of a trip's tile to LDS, if it is staged.
  /// Returns whether some of it goes there straight from global memory.
  bool stage(const Index &trip) { return stage(trip, trip % buffers); }
  /// Writes the tile of the trip after `trip`. The last of `trips` has none,
  /// and writes its own again, where nobody reads it.
  void stageNext(const Index &trip, const Extent &trips);

  /// Gives `TileLayout::getSliceDepth` elements from a step of a trip.
  Fragment read(const Index &trip, const Index &step, int64_t slice,
                const Index &fragment);

private:
  mlir::Value evaluate(const Index &row, const Index &k);
  mlir::Value evaluateNearEnd(const Index &row, const Index &first,
                              int64_t width);
  Index getK(const Index &trip, const Index &step, const Index &group,
             const Index &unit) const;
  /// The units that span all banks once.
  int64_t getUnitsPerLine() const {
    return tiling.chip->ldsBankBytes * 8 / kVectorBits;
  }
  int64_t getSwizzlePeriod() const {
    return std::min(tiling.tile[TileLayout::K] / unitWidth, getUnitsPerLine());
  }
  Index swizzle(const Index &row, const Index &number);
  Index getLDSPosition(const Index &buffer, const Index &row, const Index &step,
                       const Index &group, const Index &unit);
  /// These write the tile of `trip` to one of the `buffers`.
  bool stage(const Index &trip, const Index &buffer);
  bool stageInOrder(const Index &trip, const Index &buffer);
  void stageWidened(const Index &trip, const Index &buffer, int64_t units);
  void stageAcrossRows(const Index &trip, const Index &buffer);
  mlir::Value readUnit(const Index &trip, const Index &row, const Index &step,
                       int64_t unit);

  GPUBuilder &builder;
  const Matmul &matmul;
  const TileLayout &tiling;
  const TilePosition &position;
  TileLayout::Axis axis;
  const MatmulOperand &operand;
  OperandSource source;
  /// The operand's rows.
  Extent size;
  /// The operand's first index.
  Index batch;
  /// Whether a tile's rows are in the order that makes runs of results.
  bool isInterleaved;
  /// A lane's `depth` elements come in units that fill one access each.
  int64_t unitWidth, unitsPerLane;
  /// The tiles that `lds` holds, for successive trips.
  int64_t buffers;
  mlir::Value lds;
};

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_MATMUL_FRAGMENTS_H
