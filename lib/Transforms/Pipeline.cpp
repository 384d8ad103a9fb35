//===- Pipeline.cpp - The default sequence of rewrites --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Transforms/Passes.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace qdq {
#define GEN_PASS_REGISTRATION
#include "QDQ/Transforms/Passes.h.inc"
} // namespace qdq

void qdq::buildOptimizePipeline(OpPassManager &manager) {
  manager.addPass(createNormalizePass());
  manager.addPass(createCanonicalizerPass());
  // Contractions fuse first, since they can use any `Grid`. Propagation must
  // express one as per-axis or blocked parameters, which may take smaller
  // blocks or a scale for each index.
  manager.addPass(createFuseContractionsPass());
  manager.addPass(createPropagatePass());
  manager.addPass(createFuseElementwisePass());
  manager.addPass(createCanonicalizerPass());
  manager.addPass(createCSEPass());
  manager.addPass(createExplainPass());
}

void qdq::registerTransforms() {
  registerTransformsPasses();
  PassPipelineRegistration<>(
      "qdq-optimize",
      "Compute on codes wherever that gives the same result over the reals",
      buildOptimizePipeline);
}
