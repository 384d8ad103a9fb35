//===- FoldCasts.h - Lets static sizes flow through the ops ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_LIB_DIALECT_QDQ_TRANSFORMS_FOLDCASTS_H
#define QDQ_LIB_DIALECT_QDQ_TRANSFORMS_FOLDCASTS_H

#include "mlir/IR/PatternMatch.h"

namespace qdq {

/// Adds op(tensor.cast(x)) -> tensor.cast(op(x)), for a cast that hides sizes.
/// `Op` has no destination: upstream has the pattern for the ops that do.
template <typename Op>
void addFoldCastsPattern(mlir::RewritePatternSet &patterns);

} // namespace qdq

#endif // QDQ_LIB_DIALECT_QDQ_TRANSFORMS_FOLDCASTS_H
