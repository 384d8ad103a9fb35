//===- LowerToLoops.h - Lowers the ops to loops on tensors ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_IRREGULAR_TRANSFORMS_LOWERTOLOOPS_H
#define QDQ_DIALECT_IRREGULAR_TRANSFORMS_LOWERTOLOOPS_H

#include "mlir/IR/PatternMatch.h"

namespace qdq::irregular {

/// Replaces each op of the dialect with `scf` loops over single elements. They
/// are the plainest algorithms that are not quadratic, and so serve as the
/// reference for the schedules.
void populateLowerToLoopsPatterns(mlir::RewritePatternSet &patterns);

} // namespace qdq::irregular

#endif // QDQ_DIALECT_IRREGULAR_TRANSFORMS_LOWERTOLOOPS_H
