//===- Passes.h - From kernels to machine code ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TARGET_PASSES_H
#define QDQ_TARGET_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::func {
class FuncOp;
} // namespace mlir::func

namespace mlir::gpu {
class GPUModuleOp;
} // namespace mlir::gpu

namespace qdq {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "QDQ/Target/Passes.h.inc"

} // namespace qdq

#endif // QDQ_TARGET_PASSES_H
