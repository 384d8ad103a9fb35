//===- Product.h - The sums of one register tile --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOCPU_MATMUL_PRODUCT_H
#define QDQ_CONVERSION_LINALGTOCPU_MATMUL_PRODUCT_H

#include "Conversion/LinalgToCPU/Matmul/TileSizes.h"

namespace qdq {

/// One register for each row and vector of a tile, row by row.
using Sums = llvm::SmallVector<mlir::Value>;

/// Which part of a matmul is being computed.
struct TilePlace {
  Index batch;
  /// The work item's first row, and its panel of columns.
  Index firstRow, panel;
  /// How many rows the item has.
  Index itemRows;
  /// The tile's number within the item, and its first row there.
  Index tile, tileRow;
  /// Where the block along K starts.
  Index k;

  /// One of the rows whose sums the innermost loop holds.
  struct Row {
    Index inItem, inMatmul;
  };
  llvm::SmallVector<Row, 0> rows;
  int64_t getHeight() const { return int64_t(rows.size()); }
};

/// Emits the inner loop of a matmul, which broadcasts a word of each row of the
/// left operand against vectors of the right one. An operand that is not in
/// memory in that form is first staged in the thread's workspace.
class Product {
public:
  Product(const Matmul &matmul, const TileSizes &blocking, CPUBuilder &builder);
  virtual ~Product() = default;

  /// Stages the item's rows, if need be.
  virtual void stageLhs(const TilePlace &place);
  /// Stages one block of the item's panel, if need be.
  virtual void stageRhs(const TilePlace &place);
  /// The tile's sums over one block along K.
  virtual Sums accumulate(const TilePlace &place);
  mlir::Value add(mlir::Value lhs, mlir::Value rhs);

  /// Emits `body` for the panel's columns, which in the last one may be fewer.
  void withColumns(
      const Index &panel,
      llvm::function_ref<void(const Index &first, const Extent &count)> body);

protected:
  /// Emits `body` for each row of the item, with its number there and in the
  /// matmul.
  void
  forEachRow(const TilePlace &place,
             llvm::function_ref<void(const Index &own, const Index &row)> body);

  /// The word of the left operand at `k`, in a row of the tile, in every lane.
  mlir::Value broadcastLhs(const TilePlace &place, const TilePlace::Row &row,
                           const Index &k);
  /// The indices in a right operand of one vector of `group` steps from `k` on.
  Indices locateRhs(const TilePlace &place, int64_t vector, const Index &k,
                    int64_t group);
  /// Where the staged panel holds that vector, with `k` counted from the block.
  Index locateStagedRhs(int64_t vector, const Index &k);
  /// Fetches the part of the stored operand that follows the block, a share at
  /// each `step` of each tile.
  void prefetchNextBlock(const TilePlace &place, const Index &step,
                         const Extent &steps);

  /// A short tile has too few sums to hide the latency of an addition, so the
  /// steps along K take turns on this many sets of them. It divides `steps`.
  int64_t countSets(const TilePlace &place, const Extent &steps) const;
  Sums getZeros(const TilePlace &place, int64_t sets = 1);
  /// Adds up `count` sets of sums, which follow each other.
  Sums addSets(Sums sets, int64_t count);
  mlir::Value multiplyAdd(mlir::Value lhs, mlir::Value rhs, mlir::Value sum);

  const Matmul &matmul;
  const TileSizes &blocking;
  CPUBuilder &builder;
  Evaluator &evaluator;
  /// Null unless the operand is staged.
  mlir::Value stagedLhs, stagedRhs;
  /// The right operand, or the codes behind it, and the steps of K in each
  /// lane.
  struct {
    mlir::Value tensor;
    int64_t group;
  } storedRhs;

private:
  /// Where the stored operand's vectors lie, if each is one piece of memory.
  std::optional<Origin> findVectors();
  /// Whether they also follow each other in the order in which they are read.
  bool isInPanels();
  void gatherRhs(const TilePlace &place, const Index &first,
                 const Extent &count);
  Sums addStep(const TilePlace &place, bool readsStaged, const Index &k,
               mlir::ValueRange sums);
  Sums addSteps(const TilePlace &place, bool readsStaged);
  Sums addStepsInI64(const TilePlace &place, bool readsStaged);

  int64_t group;
  /// The steps of K over which the left operand is contiguous.
  Extent lhsRun;
  Extent stagedLhsStride;
  /// If not null, the right operand is staged only where this holds, and is
  /// otherwise read in place.
  mlir::Value hasSeveralTiles;
};

/// The product for any method but `Dense`.
std::unique_ptr<Product> createScaledProduct(const Matmul &matmul,
                                             const ScaledWeights &weights,
                                             const TileSizes &blocking,
                                             CPUBuilder &builder);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOCPU_MATMUL_PRODUCT_H
