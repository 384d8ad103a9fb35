//===- CropPads.h - Negative padding as a slice ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TRANSFORMS_CROPPADS_H
#define QDQ_TRANSFORMS_CROPPADS_H

#include "mlir/IR/Operation.h"

namespace qdq::transforms {

/// pad(x, low = -1, high = 2) -> pad(x[1:], low = 0, high = 2)
///
/// Upstream's folder takes no amount to be negative, and so deletes any pad
/// that keeps its source's shape. This must therefore run before anything
/// folds.
void cropNegativePads(mlir::Operation *root);

} // namespace qdq::transforms

#endif // QDQ_TRANSFORMS_CROPPADS_H
