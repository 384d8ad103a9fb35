//===- Passes.h - Kernels for CPUs ----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOCPU_PASSES_H
#define QDQ_CONVERSION_LINALGTOCPU_PASSES_H

#include "mlir/Pass/Pass.h"

namespace qdq {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "QDQ/Conversion/LinalgToCPU/Passes.h.inc"

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOCPU_PASSES_H
