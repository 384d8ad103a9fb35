//===- OnlineResults.h - Writes what attention has summed -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_ATTENTION_ONLINERESULTS_H
#define QDQ_CONVERSION_LINALGTOGPU_ATTENTION_ONLINERESULTS_H

#include "Conversion/LinalgToGPU/Attention/OnlineTile.h"

namespace qdq {

/// Writes the tile's results from each lane's `state` or, for one of several
/// splits, its records. Waves that share the keys first merge theirs in LDS.
void writeOnlineResults(plan::KernelOp kernel, const OnlineTile &tile,
                        const OnlineTile::State &state);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_ATTENTION_ONLINERESULTS_H
