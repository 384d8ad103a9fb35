//===- SplitDepth.h - Cuts a long K where few tiles would do the work -----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_MATMUL_SPLITDEPTH_H
#define QDQ_CONVERSION_LINALGTOGPU_MATMUL_SPLITDEPTH_H

#include "Analysis/Matmul.h"
#include "QDQ/Target/Chip.h"

namespace qdq {

/// A part of K holds whole blocks of weights. Zeros pad the last one to that.
constexpr int64_t kPartAlignment = 128;

/// The parts to cut K into where the cost model cannot choose, as for symbolic
/// sizes. Parts are a second kernel at every size, so this asks for them only
/// if the least run would leave nearly all the chip idle for long, and the
/// largest would hardly notice the partial sums.
int64_t splitLongDepth(const Chip &chip, const Matmul &matmul);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_MATMUL_SPLITDEPTH_H
