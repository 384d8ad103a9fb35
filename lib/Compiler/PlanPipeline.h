//===- PlanPipeline.h - The passes that both back ends run ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_COMPILER_PLANPIPELINE_H
#define QDQ_COMPILER_PLANPIPELINE_H

#include "mlir/Pass/PassManager.h"

namespace qdq {

/// From qdq and linalg ops to a plan of kernels. `prepareMatmuls` adds the
/// passes that fit a module's matmuls to the `target`.
/// `mergeKernels` adds those that see kernels before identical ones are shared.
void buildPlanPipeline(
    mlir::OpPassManager &passes, llvm::StringRef target,
    llvm::function_ref<void(mlir::OpPassManager &)> prepareMatmuls,
    llvm::function_ref<void(mlir::OpPassManager &)> mergeKernels = {});

/// Spells out, in emitted kernels, all that is done to fp8 and fp4 values.
void addNarrowFloatPasses(mlir::OpPassManager &kernels);

} // namespace qdq

#endif // QDQ_COMPILER_PLANPIPELINE_H
