//===- SharedWeights.h - Weights of several functions ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_PLAN_TRANSFORMS_PROGRAMS_SHAREDWEIGHTS_H
#define QDQ_DIALECT_PLAN_TRANSFORMS_PROGRAMS_SHAREDWEIGHTS_H

#include "Analysis/Matmul.h"

#include "mlir/IR/BuiltinOps.h"

namespace qdq {

/// Marks the constants that several functions of `module` hold.
void markSharedConstants(mlir::ModuleOp module);

/// If other functions read the weights of `matmul` too, gives it with any
/// number of rows. Each packs them for that, so a prompt's branch and a token's
/// agree on one layout, and the bundle holds one copy.
std::optional<Matmul> findSharedForm(const Matmul &matmul);

} // namespace qdq

#endif // QDQ_DIALECT_PLAN_TRANSFORMS_PROGRAMS_SHAREDWEIGHTS_H
