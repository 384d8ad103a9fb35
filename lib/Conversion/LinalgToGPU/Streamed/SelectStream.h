//===- SelectStream.h - Picks the sizes of a streamed matmul --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_STREAMED_SELECTSTREAM_H
#define QDQ_CONVERSION_LINALGTOGPU_STREAMED_SELECTSTREAM_H

#include "Conversion/LinalgToGPU/Streamed/StreamLayout.h"

namespace qdq {

/// What a workgroup spends on each element of the left operand.
struct Prologue {
  /// For an operand that is only read.
  explicit Prologue(const Matmul &matmul)
      : bytes(double(matmul.lhs.getBits()) / 8) {}
  explicit Prologue(const Group &lhs);

  double ops = 0, bytes = 0;
  /// If so, each thread keeps to one row.
  bool hasReductions = false;
};

struct RankedStream {
  plan::StreamedAttr schedule;
  /// In the microseconds of `TimeEstimate`.
  double cost = INFINITY;
};

/// The best schedule for so many rows. It is null if no unit can stream the
/// matmul.
RankedStream selectStream(const Chip &chip, const Matmul &matmul,
                          const Prologue &prologue, int64_t rows);
/// Rivals to `schedule` for a tuner to time, the best first. They have its
/// unit, and each has other columns or threads than the rest.
std::vector<RankedStream> rankStreams(const Chip &chip, const Matmul &matmul,
                                      const Prologue &prologue, int64_t rows,
                                      plan::StreamedAttr schedule);
/// Schedules on the grid of `schedule`, each of which gives a thread less of a
/// trip to hold than the one before.
llvm::SmallVector<mlir::Attribute>
listLighterStreams(const Chip &chip, const Matmul &matmul,
                   const Prologue &prologue, plan::StreamedAttr schedule);
/// `selectStream` for the matmul's own rows, up to `limit`; if those are
/// symbolic, variants.
mlir::Attribute selectStreams(const Chip &chip, const Matmul &matmul,
                              const Prologue &prologue, int64_t limit);

/// Whether `schedule` is a `plan.streamed`, or variants that all are.
bool isStreamed(mlir::Attribute schedule);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_STREAMED_SELECTSTREAM_H
