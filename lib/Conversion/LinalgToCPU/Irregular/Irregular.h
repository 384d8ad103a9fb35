//===- Irregular.h - Sorts, scans and scatters on a CPU -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOCPU_IRREGULAR_IRREGULAR_H
#define QDQ_CONVERSION_LINALGTOCPU_IRREGULAR_IRREGULAR_H

#include "Conversion/LinalgToCPU/Builder/CPUBuilder.h"
#include "QDQ/Dialect/Irregular/Irregular.h"

namespace qdq::irregular {

// The threads share rows or columns, and take up to `width` elements at a time.

void emitTopK(CPUBuilder &builder, TopKOp op, int64_t width);
void emitSuppress(CPUBuilder &builder, SuppressOp op, int64_t width);
void emitScan(CPUBuilder &builder, ScanOp op, int64_t width);

/// A scatter takes two launches. The first copies its `init` to the result.
void emitInit(CPUBuilder &builder, ScatterOp op, int64_t width);
void emitUpdates(CPUBuilder &builder, ScatterOp op, int64_t width);

} // namespace qdq::irregular

#endif // QDQ_CONVERSION_LINALGTOCPU_IRREGULAR_IRREGULAR_H
