//===- Tile.h - Boxes of indices, and what is known of them ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_LIB_INTERFACES_TILING_TILE_H
#define QDQ_LIB_INTERFACES_TILING_TILE_H

#include "mlir/IR/Builders.h"
#include "mlir/Interfaces/TilingInterface.h"

namespace qdq::interfaces {

/// A box within a tensor, or within a nest of loops.
struct Tile {
  Tile() = default;
  Tile(llvm::ArrayRef<mlir::OpFoldResult> offsets,
       llvm::ArrayRef<mlir::OpFoldResult> sizes)
      : offsets(offsets), sizes(sizes) {}

  void set(size_t dim, mlir::OpFoldResult offset, mlir::OpFoldResult size) {
    offsets[dim] = offset;
    sizes[dim] = size;
  }
  /// Whether it is known to have all of that dimension of `tensor`.
  bool covers(mlir::Value tensor, size_t dim) const;

  llvm::SmallVector<mlir::OpFoldResult> offsets, sizes;
};

/// The greatest number that is known to divide `index`, which is 0 only for 0.
/// For `%i * 3`, in a loop from 0 in steps of 8, it is 24.
int64_t getDivisor(mlir::OpFoldResult index);

inline bool isMultiple(mlir::OpFoldResult index, int64_t factor) {
  return getDivisor(index) % factor == 0;
}

/// Whether `index` is known to be at most `limit`.
bool isAtMost(mlir::OpFoldResult index, int64_t limit);

/// Creates the slices and the index arithmetic for a tile of an op.
class TileBuilder : public mlir::ImplicitLocOpBuilder {
public:
  TileBuilder(mlir::OpBuilder &builder, mlir::Operation *op);

  /// `expr` is in `s0`, `s1` and `s2`, or further symbols.
  mlir::OpFoldResult apply(mlir::AffineExpr expr,
                           llvm::ArrayRef<mlir::OpFoldResult> symbols);
  mlir::OpFoldResult min(mlir::OpFoldResult lhs, mlir::OpFoldResult rhs);
  mlir::OpFoldResult multiply(llvm::ArrayRef<mlir::OpFoldResult> factors);

  Tile getWhole(llvm::ArrayRef<mlir::OpFoldResult> sizes);
  Tile getWhole(mlir::Value tensor);

  /// A tensor of rank 0 is its own slice.
  mlir::Value slice(mlir::Value tensor, const Tile &tile);
  /// Gives `tensor` one dimension. Its rank is at least 1.
  mlir::Value flatten(mlir::Value tensor);

  /// Gives `tiled` with the slices so far.
  mlir::TilingResult finish(mlir::Operation *tiled);
  /// Finishes with a copy of the op that computes `result` from `inputs`, which
  /// lack the op's destination or sizes.
  mlir::TilingResult finishLike(llvm::SmallVector<mlir::Value> inputs,
                                const Tile &result);

  const mlir::AffineExpr s0, s1, s2;

private:
  mlir::Operation *op;
  llvm::SmallVector<mlir::Operation *> slices;
};

} // namespace qdq::interfaces

#endif // QDQ_LIB_INTERFACES_TILING_TILE_H
