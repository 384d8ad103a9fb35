//===- PickWeights.h - Builds matmuls with picks --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_PLAN_TRANSFORMS_MATMULS_PICKWEIGHTS_H
#define QDQ_DIALECT_PLAN_TRANSFORMS_MATMULS_PICKWEIGHTS_H

#include "Analysis/Picks.h"
#include "Dialect/Plan/Transforms/TensorBuilder.h"

namespace qdq {

/// The entries that `gather` chooses, as a tensor of i32.
mlir::Value computePicks(TensorBuilder &builder, const Gather &gather);

/// Takes the right operand of `matmul` for a table, and has each batch multiply
/// by the matrix that its element of `picks` names.
void pickWeights(mlir::Operation *matmul, mlir::Value picks);

} // namespace qdq

#endif // QDQ_DIALECT_PLAN_TRANSFORMS_MATMULS_PICKWEIGHTS_H
