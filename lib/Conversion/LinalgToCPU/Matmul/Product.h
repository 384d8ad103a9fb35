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
  /// The tile's number within the item, and its first row there.
  Index tile, tileRow;
  /// Where the block along K starts.
  Index k;
  /// The matmul's row at which the tile starts.
  Index row;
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
  /// Adds one block along K to `sums`.
  virtual Sums accumulate(const TilePlace &place, Sums sums);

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
  mlir::Value broadcastLhs(const TilePlace &place, int64_t row, const Index &k);
  /// The indices in a right operand of one vector of `group` steps from `k` on.
  Indices locateRhs(const TilePlace &place, int64_t vector, const Index &k,
                    int64_t group);
  /// Where the staged panel holds that vector, with `k` counted from the block.
  Index locateStagedRhs(int64_t vector, const Index &k);
  /// Fetches the part of the stored operand that follows the block, a share at
  /// each `step` of each tile.
  void prefetchNextBlock(const TilePlace &place, const Index &step,
                         const Extent &steps);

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

  int64_t group;
  /// The steps of K over which the left operand is contiguous.
  Extent lhsRun;
  Extent stagedLhsStride;
};

/// The product for any method but `Dense`.
std::unique_ptr<Product> createScaledProduct(const Matmul &matmul,
                                             const ScaledWeights &weights,
                                             const TileSizes &blocking,
                                             CPUBuilder &builder);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOCPU_MATMUL_PRODUCT_H
