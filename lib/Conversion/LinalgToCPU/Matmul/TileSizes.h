//===- TileSizes.h - How a matmul is cut up for registers and caches ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOCPU_MATMUL_TILESIZES_H
#define QDQ_CONVERSION_LINALGTOCPU_MATMUL_TILESIZES_H

#include "Analysis/Matmul.h"
#include "Conversion/LinalgToCPU/Builder/CPUBuilder.h"
#include "Conversion/LinalgToCPU/Matmul/Algorithm.h"
#include "Dialect/Plan/Transforms/Matmuls/ScaledWeights.h"

namespace qdq {

/// The consecutive elements of K that an instruction takes from each operand:
/// a word's worth.
inline int64_t getGroupSize(const Matmul &matmul) {
  return 32 / matmul.lhs.getBits();
}

/// What a `plan.blocked` schedule means for a matmul on a CPU.
struct TileSizes {
  /// How the sums of a tile are computed.
  enum class Method {
    /// From the operands' elements as they are.
    Dense,
    /// The same, once a panel of scaled weights is dequantized into the cache.
    Dequantized,
    /// From codes that are unpacked in registers, with each scale applied to a
    /// block's sum. For so few rows that no weight is needed twice.
    Skinny,
    /// Likewise, in integers, for any number of rows.
    Int8
  };

  /// Emits an error at `op` unless `schedule` fits `matmul` and `cpu`.
  static mlir::FailureOr<TileSizes>
  get(mlir::Operation *op, plan::BlockedAttr schedule, const Cpu &cpu,
      const Matmul &matmul, const std::optional<ScaledWeights> &weights);
  /// The direct blocking that the cost model expects to be fastest.
  static TileSizes select(const Cpu &cpu, const Matmul &matmul,
                          const std::optional<ScaledWeights> &weights);

  /// Blockings that differ from this one in a single size, for a tuner to time.
  /// They keep its columns, for which the weights are packed.
  llvm::SmallVector<TileSizes, 6>
  getNeighbors(const Cpu &cpu, const Matmul &matmul,
               const std::optional<ScaledWeights> &weights) const;

  plan::BlockedAttr getAttr(mlir::MLIRContext *context) const {
    return plan::BlockedAttr::get(context, {tileRows, getColumns()}, rows,
                                  depth.isNumber() ? depth.getNumber() : 0,
                                  getName(algorithm, context));
  }

  int64_t getColumns() const { return vectors * lanes; }
  /// The elements of K that one multiplication takes.
  int64_t getStepDepth(const Matmul &matmul) const {
    return getGroupSize(matmul) * folds;
  }
  /// The tiles of a work item.
  int64_t getTiles() const { return llvm::divideCeilSigned(rows, tileRows); }

  /// The vectors that the innermost loop holds for each row. Four vectors of
  /// overlaid columns take one loop over their three overlays, and more take a
  /// loop for each overlay.
  int64_t getVectorsPerPass() const {
    if (!overlaysColumns(algorithm))
      return vectors;
    return vectors == 4 ? 3 : vectors / 4;
  }
  bool fitsRegisters(const Cpu &cpu) const;

  /// The value for `rows` that cuts `m` into blocks of about `wanted` tiles.
  int64_t fitRows(const Extent &m, int64_t wanted) const;
  /// The rows of each item. A symbolic number of tiles is shared evenly, so
  /// that threads get equal work.
  Extent shareRows(const Extent &m) const;

  /// The innermost loop is emitted for each of these. It computes `most` rows,
  /// and serves a tile that has those or `least`.
  struct Height {
    int64_t least, most;
  };
  llvm::SmallVector<Height> getHeights(const Extent &m) const;

  Method method;
  /// A tile is `tileRows` by `vectors` registers of `lanes` sums.
  int64_t tileRows, vectors, lanes;
  int64_t rows;
  Extent depth;
  /// With fewer rows than this, another schedule runs.
  int64_t leastRows = 0;
  /// For Winograd's, a row stands for a patch, and the depth counts channels.
  Algorithm algorithm = Algorithm::Direct;
  /// With too few columns to fill a register, each takes this many neighbouring
  /// lanes, for as many words of K. `lanes` then counts the columns.
  int64_t folds = 1;
};

/// A second schedule for a symbolic number of rows, which serves up to its
/// `rows` from the same weights. Gives nothing if `many` serves every size
/// well.
std::optional<TileSizes> selectForFewRows(const TileSizes &many, const Cpu &cpu,
                                          const Matmul &matmul);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOCPU_MATMUL_TILESIZES_H
