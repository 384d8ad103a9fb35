//===- Conditions.h - Why a rewrite does not apply ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_LIB_TRANSFORMS_CONDITIONS_H
#define QDQ_LIB_TRANSFORMS_CONDITIONS_H

#include "Transforms/Matchers.h"

#include "QDQ/Dialect/QDQ/QDQ.h"

/// Each check is the one that its pattern makes, and fails with its reason, so
/// an explanation cannot drift from the rewrite.
namespace qdq::transforms {

/// The two inputs of a float contraction, or the one of a float sum; none for
/// any other reduction.
llvm::SmallVector<mlir::OpOperand *, 2> getFactors(const Reduction &reduction);

/// Whether a reduction that has factors can be computed on codes.
llvm::Error checkFusion(const Reduction &reduction);

/// Whether the data movement `op` can be done before its dequantize.
llvm::Error checkSinking(mlir::Operation *op);

/// Whether `op` can move above the data movement that gives its input.
llvm::Error checkHoisting(QuantizeOp op);

} // namespace qdq::transforms

#endif // QDQ_LIB_TRANSFORMS_CONDITIONS_H
