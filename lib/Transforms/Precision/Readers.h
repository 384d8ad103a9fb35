//===- Readers.h - What the ops that read a tensor need -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TRANSFORMS_PRECISION_READERS_H
#define QDQ_TRANSFORMS_PRECISION_READERS_H

#include "Transforms/Precision/RangeAnalysis.h"

namespace qdq::transforms {

/// The ops that read a tensor, directly or through views of it. They tell
/// whether it is likely to be stored, long before the kernels are formed.
struct Readers {
  /// `needsLowDigits` is traced through up to `lookahead` additions.
  Readers(mlir::Value tensor, const RangeAnalysis &ranges, int lookahead = 3);

  /// The contractions of which it is a factor.
  llvm::SmallVector<mlir::Operation *, 2> contractions;
  /// All that read it, the contractions too.
  llvm::SmallPtrSet<mlir::Operation *, 4> all;

  /// It leaves the graph or enters a cache, or some other op takes it only as
  /// it was written.
  bool needsWrittenType = false;
  /// Why a rounding would change the result by more than a rounding, if so.
  llvm::StringRef needsLowDigits;
  /// It is small beside a result, as a mean or a mask is.
  bool isBroadcast = false;
  bool isGathered = false;
  bool isReduced = false;
  /// It meets another tensor of its size, of which only one can be inlined.
  bool isJoined = false;
  /// It is divided by a norm of its rows.
  bool isNormalized = false;

private:
  void add(mlir::OpOperand &use, const RangeAnalysis &ranges);

  int lookahead;
};

/// Whether a contraction of floats will become one of codes.
bool contractsCodes(mlir::Operation *contraction);

/// Whether `op` subtracts a mean or a maximum, or takes an exponential. Before
/// a division by a norm, such a result stays in the registers of its row.
bool centersRows(mlir::Operation *op, const RangeAnalysis &ranges);

} // namespace qdq::transforms

#endif // QDQ_TRANSFORMS_PRECISION_READERS_H
