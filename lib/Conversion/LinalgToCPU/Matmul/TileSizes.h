//===- TileSizes.h - How a matmul is cut up for registers and caches ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOCPU_MATMUL_TILESIZES_H
#define QDQ_CONVERSION_LINALGTOCPU_MATMUL_TILESIZES_H

#include "Analysis/Matmul.h"
#include "Conversion/LinalgToCPU/Builder/CPUBuilder.h"
#include "Dialect/Plan/Transforms/Matmuls/ScaledWeights.h"

namespace qdq {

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
  /// The blocking that the cost model expects to be fastest.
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
                                  /*algorithm=*/nullptr);
  }

  int64_t getColumns() const { return vectors * lanes; }
  /// The tiles of a work item.
  int64_t getTiles() const { return llvm::divideCeilSigned(rows, tileRows); }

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
};

/// A second schedule for a symbolic number of rows, which serves up to its
/// `rows` from the same weights. Gives nothing if `many` serves every size
/// well.
std::optional<TileSizes> selectForFewRows(const TileSizes &many, const Cpu &cpu,
                                          const Matmul &matmul);

/// The consecutive elements of K that an instruction takes from each operand:
/// a word's worth.
inline int64_t getGroupSize(const Matmul &matmul) {
  return 32 / matmul.lhs.getBits();
}

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOCPU_MATMUL_TILESIZES_H
