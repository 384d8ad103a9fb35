//===- Algorithm.h - Exact ways to multiply integers ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOCPU_MATMUL_ALGORITHM_H
#define QDQ_CONVERSION_LINALGTOCPU_MATMUL_ALGORITHM_H

#include "Analysis/Matmul.h"

namespace qdq {

/// How a kernel finds the sums of a matmul of integers. All give the same.
enum class Algorithm {
  /// One multiplication for each product.
  Direct,
  /// Three multiplications for the products of four columns of signed bytes.
  Overlaid,
  /// The same, with additions in place of half of those. No weight may be -128.
  Crossed,
  /// Winograd's F(4x4, 3x3), for a convolution of signed bytes.
  Winograd,
  /// Products of bytes, added up in 16 bits for as long as the weights allow.
  Chained
};

/// What stands for it in a schedule, which is null for `Direct`.
mlir::StringAttr getName(Algorithm algorithm, mlir::MLIRContext *context);
/// Emits an error at `op` if the `schedule` names an unknown one.
mlir::FailureOr<Algorithm> getAlgorithm(mlir::Operation *op,
                                        plan::BlockedAttr schedule);

inline bool overlaysColumns(Algorithm algorithm) {
  return algorithm == Algorithm::Overlaid || algorithm == Algorithm::Crossed;
}

/// The most that the positive weights of a chain may add up to, and likewise
/// the negative ones, for any unsigned bytes to give a sum of 16 bits.
constexpr int64_t kMaxChainWeight = INT16_MAX / UINT8_MAX;

/// The longest block along K whose sums `algorithm` can recover, whatever the
/// bytes. Winograd's counts channels.
int64_t getMaxDepth(Algorithm algorithm);

/// The left operand of a convolution with a 3x3 window and steps of 1, whose
/// rows are [images, height, width] and whose K is [3, 3, channels].
struct SlidingWindow {
  static constexpr int64_t kTaps = 3;
  /// Along each axis, a patch of 6 inputs gives 4 results.
  static constexpr int64_t kResults = 4, kPoints = kResults + kTaps - 1;

  /// The channels must come in pairs.
  static std::optional<SlidingWindow> match(const Matmul &matmul);

  Extents getPatches() const {
    return {images, divideCeil(height, kResults), divideCeil(width, kResults)};
  }

  Extent images, height, width;
  int64_t channels;
};

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOCPU_MATMUL_ALGORITHM_H
