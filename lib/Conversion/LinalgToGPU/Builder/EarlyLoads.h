//===- EarlyLoads.h - Starts a short kernel's loads together --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_BUILDER_EARLYLOADS_H
#define QDQ_CONVERSION_LINALGTOGPU_BUILDER_EARLYLOADS_H

#include "mlir/IR/Block.h"

namespace qdq {

/// Moves the global loads that stand in `body` itself to its start, as far as
/// registers allow. Weights then arrive while the kernel waits at a barrier for
/// its activations, and a kernel of one trip waits for memory only once.
void issueLoadsEarly(mlir::Block &body);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_BUILDER_EARLYLOADS_H
