//===- PlanPipeline.h - The passes that both back ends run ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_PIPELINES_PLANPIPELINE_H
#define QDQ_PIPELINES_PLANPIPELINE_H

#include "llvm/ADT/STLFunctionalExtras.h"

namespace mlir {
class OpPassManager;
} // namespace mlir

namespace qdq {

/// From qdq and linalg ops to a plan of kernels. `prepareMatmuls` adds the
/// passes that form a function's matmuls and fit them to a target.
void buildPlanPipeline(
    mlir::OpPassManager &passes,
    llvm::function_ref<void(mlir::OpPassManager &)> prepareMatmuls);

} // namespace qdq

#endif // QDQ_PIPELINES_PLANPIPELINE_H
