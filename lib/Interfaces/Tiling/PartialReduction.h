//===- PartialReduction.h - Splits a reduction into partial results -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_LIB_INTERFACES_TILING_PARTIALREDUCTION_H
#define QDQ_LIB_INTERFACES_TILING_PARTIALREDUCTION_H

#include "Interfaces/Tiling/Tile.h"

#include "llvm/ADT/SetVector.h"

namespace qdq::interfaces {

/// A tensor of partial results has the dimensions of the result, and then one
/// for each reduced loop that is split. That dimension either numbers the
/// tiles, or is the index within a tile.
class PartialResults {
public:
  /// `resultMap` takes the loops to the indices of the result.
  PartialResults(mlir::AffineMap resultMap,
                 const llvm::SetVector<unsigned> &splitLoops);

  /// `sizes` has one for each loop. A split loop's counts its partial results.
  mlir::Value createZeros(TileBuilder &builder,
                          llvm::ArrayRef<mlir::OpFoldResult> sizes,
                          mlir::Type elementType) const;

  /// The part that a tile of the loops writes. `numbers` has the tile's number
  /// along each split loop.
  Tile getPart(mlir::ReductionTilingStrategy strategy, const Tile &loops,
               llvm::ArrayRef<mlir::OpFoldResult> numbers) const;

  /// That part of `partials`, with the map from the loops to its indices.
  std::pair<mlir::Value, mlir::AffineMap>
  slice(TileBuilder &builder, mlir::Value partials,
        mlir::ReductionTilingStrategy strategy, const Tile &loops,
        llvm::ArrayRef<mlir::OpFoldResult> numbers) const;

private:
  mlir::AffineMap resultMap, map;
};

/// Implements the methods of `PartialReductionOpInterface` that only need
/// `Model::getResultMap`.
template <typename Model, typename Op>
struct PartialReductionModel
    : mlir::PartialReductionOpInterface::ExternalModel<Model, Op> {
  llvm::LogicalResult getPartialResultTilePosition(
      mlir::Operation *op, mlir::OpBuilder &, unsigned,
      mlir::ReductionTilingStrategy strategy,
      llvm::ArrayRef<mlir::OpFoldResult> offsets,
      llvm::ArrayRef<mlir::OpFoldResult> sizes,
      const llvm::SetVector<unsigned> &splitLoops,
      llvm::ArrayRef<mlir::OpFoldResult> numbers,
      llvm::SmallVector<mlir::OpFoldResult> &resultOffsets,
      llvm::SmallVector<mlir::OpFoldResult> &resultSizes) const {
    Tile part =
        PartialResults(Model::getResultMap(llvm::cast<Op>(op)), splitLoops)
            .getPart(strategy, {offsets, sizes}, numbers);
    resultOffsets = std::move(part.offsets);
    resultSizes = std::move(part.sizes);
    return mlir::success();
  }
};

} // namespace qdq::interfaces

#endif // QDQ_LIB_INTERFACES_TILING_PARTIALREDUCTION_H
