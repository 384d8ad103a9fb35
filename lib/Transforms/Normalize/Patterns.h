//===- Patterns.h - The parts of the normal form --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_LIB_TRANSFORMS_NORMALIZE_PATTERNS_H
#define QDQ_LIB_TRANSFORMS_NORMALIZE_PATTERNS_H

#include "mlir/IR/PatternMatch.h"

namespace qdq::transforms {

/// The operands, loops and accumulators of a generic.
void populateNormalizeGenericPatterns(mlir::RewritePatternSet &patterns);

/// Ops that write some elements of a tensor and keep the others.
void populateNormalizePartialWritePatterns(mlir::RewritePatternSet &patterns);

/// The ops in a generic's body.
void populateNormalizeScalarPatterns(mlir::RewritePatternSet &patterns);

} // namespace qdq::transforms

#endif // QDQ_LIB_TRANSFORMS_NORMALIZE_PATTERNS_H
