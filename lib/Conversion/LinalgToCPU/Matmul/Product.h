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
  /// The first index of the right operand, which the data may pick.
  Index rhsBatch;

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
  using SumVisitor = llvm::function_ref<void(const Index &row, int64_t vector,
                                             mlir::Value sum)>;
  /// Gives `visit` each of the tile's sums over one block along K.
  virtual void computeSums(const TilePlace &place, SumVisitor visit);
  mlir::Value add(mlir::Value lhs, mlir::Value rhs);

  /// A guess at the whole matmul's, to decide whether threads are worth it.
  double estimateCycles() const;
  /// The item `at` a batch, a block of `perItem` out of `rows`, and a panel.
  TilePlace locateItem(llvm::ArrayRef<Index> at, const Extent &perItem,
                       const Extent &rows);
  /// Whether the thread's last item had other rows, for `emitIf`.
  mlir::Value hasNewRows(const TilePlace &place, mlir::Value isFirstItem);

  /// Emits `body` for the panel's columns, which in the last one may be fewer.
  void withColumns(
      const Index &panel,
      llvm::function_ref<void(const Index &first, const Extent &count)> body);
  /// Computes and writes the kernel's results for `count` sums of a row, from
  /// the element `first` on.
  void storeResults(llvm::ArrayRef<Index> first, const Extent &count,
                    int64_t maxWidth,
                    llvm::function_ref<mlir::Value(const Index &columns)> read);

protected:
  /// The same sums as `computeSums`, all in registers.
  virtual Sums accumulate(const TilePlace &place);

  /// Emits `body` for each row of the item, with its number there and in the
  /// matmul.
  void
  forEachRow(const TilePlace &place,
             llvm::function_ref<void(const Index &own, const Index &row)> body);

  /// Stages the item's rows, with zeros from K up to `depth`. It hands each to
  /// `finish` while that is still in the L1 cache.
  void copyLhs(const TilePlace &place, const Extent &depth,
               llvm::function_ref<void(const Index &own)> finish = {});
  /// The steps of a block over which the left operand is contiguous.
  Extent getStepsInRun() const;
  /// Repeats a step's elements for each column of a vector.
  mlir::Value broadcastWord(mlir::Value elements);
  /// The word of the left operand at `k`, in a row of the tile, in every lane.
  mlir::Value broadcastLhs(const TilePlace &place, const TilePlace::Row &row,
                           const Index &k);
  /// The indices in a right operand of one vector of `group` steps from `k` on.
  Indices locateRhs(const TilePlace &place, const Index &vector, const Index &k,
                    int64_t group);
  mlir::Value readRhs(const TilePlace &place, const Index &vector,
                      const Index &k);
  /// Where the stored operand's vectors lie, if each is one piece of memory.
  std::optional<Origin> findVectors();
  /// Stages a block of an operand that lies in any other way. The columns past
  /// its last hold anything, unless the caller `needsZeros`.
  void gatherPanel(const TilePlace &place, bool needsZeros);
  /// Where the staged panel holds that vector, with `k` counted from the block.
  Index locateStagedRhs(const Index &vector, const Index &k);
  mlir::Value loadStagedRhs(const Index &vector, const Index &k);
  /// Fetches the part of the stored operand that follows the block, a share at
  /// each `step` of each tile.
  void prefetchNextBlock(const TilePlace &place, const Index &step,
                         const Extent &steps);
  /// The same for a block of `depth`, before each of a tile's few `loops`.
  void prefetchBetweenLoops(const TilePlace &place, int64_t depth,
                            const Index &loop, int64_t loops);

  /// A short tile has too few sums to hide the latency of an addition, so the
  /// steps along K take turns on this many sets of them. It divides `steps`.
  int64_t countSets(const TilePlace &place, const Extent &steps) const;
  Sums getZeros(const TilePlace &place, int64_t sets = 1);
  /// Adds up `count` sets of sums, which follow each other.
  Sums addSets(Sums sets, int64_t count);
  mlir::Value multiplyAdd(mlir::Value lhs, mlir::Value rhs, mlir::Value sum);
  /// Appends to `next` the products of one row, each plus the sum that has its
  /// place in `sums`.
  void multiplyAddEach(llvm::ArrayRef<mlir::Value> lhs,
                       llvm::ArrayRef<mlir::Value> rhs, mlir::ValueRange sums,
                       Sums &next);
  void multiplyAddRow(mlir::Value lhs, llvm::ArrayRef<mlir::Value> rhs,
                      mlir::ValueRange sums, Sums &next) {
    multiplyAddEach(Sums(rhs.size(), lhs), rhs, sums, next);
  }

  // These take vectors of integers.
  mlir::Value getZeroSums();
  mlir::Value getSplat(mlir::Value like, int64_t value);
  mlir::Value subtract(mlir::Value lhs, mlir::Value rhs);
  mlir::Value shiftLeft(mlir::Value value, int64_t bits);
  mlir::Value shiftRightSigned(mlir::Value value, int64_t bits);

  const Matmul &matmul;
  const TileSizes &blocking;
  CPUBuilder &builder;
  Evaluator &evaluator;
  /// Null unless the operand is staged.
  mlir::Value stagedLhs, stagedRhs;
  Extent stagedLhsStride;
  /// The right operand, or the codes behind it, and the steps of K in each
  /// lane.
  struct {
    mlir::Value tensor;
    int64_t group;
  } storedRhs;

private:
  /// Whether the stored vectors follow each other as they are read.
  bool isInPanels();
  /// Where the stored operand's block starts.
  Origin findStoredBlock(const TilePlace &place);
  void gatherRhs(const TilePlace &place, const Index &first,
                 const Extent &count);
  Sums addStep(const TilePlace &place, bool readsStaged, const Index &k,
               mlir::ValueRange sums);
  mlir::Value addFolds(mlir::Value sum);
  Sums addSteps(const TilePlace &place, bool readsStaged);
  Sums addStepsInI64(const TilePlace &place, bool readsStaged);

  /// The elements of K in a step.
  int64_t group;
  /// The elements of K over which the left operand is contiguous.
  Extent lhsRun;
  /// If not null, the right operand is staged only where this holds, and is
  /// otherwise read in place.
  mlir::Value hasSeveralTiles;
};

/// The product for the algorithms that overlay columns.
std::unique_ptr<Product> createOverlaidProduct(const Matmul &matmul,
                                               const TileSizes &blocking,
                                               CPUBuilder &builder);

/// The product for the chained algorithm.
std::unique_ptr<Product> createChainedProduct(const Matmul &matmul,
                                              const TileSizes &blocking,
                                              CPUBuilder &builder);

/// The product for any method but `Dense`.
std::unique_ptr<Product> createScaledProduct(const Matmul &matmul,
                                             const ScaledWeights &weights,
                                             const TileSizes &blocking,
                                             CPUBuilder &builder);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOCPU_MATMUL_PRODUCT_H
