//===- Passes.h - From linalg to a plan of kernels ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_PLAN_PASSES_H
#define QDQ_DIALECT_PLAN_PASSES_H

#include "mlir/Pass/Pass.h"

namespace qdq {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "QDQ/Dialect/Plan/Passes.h.inc"

} // namespace qdq

#endif // QDQ_DIALECT_PLAN_PASSES_H
