//===- RowStages.h - Kernels whose stages hand rows on through LDS --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_SCHEDULES_ROWSTAGES_H
#define QDQ_CONVERSION_LINALGTOGPU_SCHEDULES_ROWSTAGES_H

#include "Conversion/LinalgToGPU/Matmul/TileLayout.h"

namespace qdq {

/// The shortest strip that is worth a workgroup.
constexpr int64_t kMinStripRows = 4;

/// The stages of a kernel, each a tensor of `batch * rows` rows. A row depends
/// on no other row of an earlier stage, so a workgroup can take a strip of rows
/// through them all.
struct RowStages {
  /// Gives nothing unless each `plan.stage` of `kernel`, and its root, are
  /// such.
  static std::optional<RowStages> analyze(plan::KernelOp kernel);

  Extent getRowLength(mlir::Value stage) const {
    return getNumElements(stage) / (batch * rows);
  }
  /// Whether `stage` has rows as long as the first one's, and so comes a block
  /// at a time in a chain that streams.
  bool isLong(mlir::Value stage) const {
    return stage != stages.back() &&
           getRowLength(stage) == getRowLength(stages.front());
  }

  llvm::SmallVector<mlir::Value> stages;
  Extent batch, rows;
  /// Whether each column of the long stages needs no other column of them,
  /// except through the reductions of whole rows.
  bool canStream = false;
  /// For a stage, what its last reduction sums and its root needs again, such
  /// as a softmax's exponentials. Rows of a fixed length keep that in
  /// registers, so only symbolic ones are here.
  llvm::SmallDenseMap<mlir::Value, mlir::Value> reused{0};
};

/// What a workgroup holds of a chain under a schedule.
struct Strip {
  Strip(const RowStages &chain, plan::ChainedAttr schedule,
        const Variant &variant)
      : chain(chain),
        rows(chain.rows.isNumber()
                 ? std::min(schedule.getRows(), chain.rows.getNumber())
                 : schedule.getRows()),
        columns(schedule.getColumns()), threads(schedule.getThreads()),
        variant(variant) {}

  bool isStreamed(mlir::Value stage) const {
    return columns != 0 && chain.isLong(stage);
  }
  /// Whether the threads of rows past the end leave out the reductions, which
  /// they can if no barrier is on the way. Otherwise they repeat the last
  /// row's.
  bool skipsOverhang() const {
    constexpr int64_t kNarrowestWave = 32;
    return !chain.rows.isNumber() && columns == 0 &&
           threads / rows <= kNarrowestWave;
  }
  /// What `stage` keeps in LDS until it writes its root, or null. If the two
  /// have one type, they share a buffer.
  mlir::Value getKept(mlir::Value stage) const {
    return skipsOverhang() ? chain.reused.lookup(stage) : nullptr;
  }
  /// Takes a row-major position in `stage` to one in its LDS.
  Index locate(mlir::Value stage, const Index &position) const;
  int64_t getLDSBytes(mlir::Value stage) const;
  /// For all stages but the last, which goes to global memory.
  int64_t getLDSBytes() const;

  /// The part of a stage's `matmul` that the workgroup computes at a time.
  Matmul getShare(mlir::Value stage, Matmul matmul) const;
  /// Whether `tiling` has the strip's threads, and a tile that suits the share.
  bool isSuitedBy(mlir::Value stage, const Matmul &matmul,
                  const TileLayout &tiling) const;

  const RowStages &chain;
  int64_t rows;
  /// Of a block, or 0 for whole rows.
  int64_t columns;
  int64_t threads;

private:
  int64_t getHeldLength(mlir::Value stage) const;
  /// The elements from one row to the next in LDS.
  int64_t getPitch(mlir::Value stage) const;

  Variant variant;
};

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_SCHEDULES_ROWSTAGES_H
