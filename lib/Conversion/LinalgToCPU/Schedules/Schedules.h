//===- Schedules.h - The ways to run a kernel on a CPU --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOCPU_SCHEDULES_SCHEDULES_H
#define QDQ_CONVERSION_LINALGTOCPU_SCHEDULES_SCHEDULES_H

#include "Conversion/LinalgToCPU/Builder/CPUBuilder.h"
#include "Conversion/LinalgToCPU/Matmul/TileSizes.h"

namespace qdq {

/// Computes each result by itself. A reduction becomes an inner loop.
void emitPointwise(CPUBuilder &builder, int64_t width);

/// Computes the reductions that all results share. It comes before any
/// schedule.
void emitUniformReductions(CPUBuilder &builder);

/// Whether the group is better off reducing a row at a time.
bool prefersRows(const Group &group);
/// Computes each row's reductions once, and then its results.
void emitRows(CPUBuilder &builder, int64_t width);

/// Computes the kernel's `matmul` and what follows it.
void emitBlocked(CPUBuilder &builder, const Matmul &matmul,
                 const TileSizes &sizes);
/// The part of `emitBlocked` for Winograd's algorithm.
void emitWinograd(CPUBuilder &builder, const Matmul &matmul,
                  const TileSizes &sizes);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOCPU_SCHEDULES_SCHEDULES_H
