//===- Passes.h - From linalg to a plan of kernels ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CODEGEN_PASSES_H
#define QDQ_CODEGEN_PASSES_H

#include "mlir/Pass/Pass.h"

namespace qdq {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "QDQ/Codegen/Passes.h.inc"

} // namespace qdq

#endif // QDQ_CODEGEN_PASSES_H
