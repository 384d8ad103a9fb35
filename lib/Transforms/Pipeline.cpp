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
  // A contraction takes grids that the dialect cannot spell, so it goes before
  // propagation has approximated any.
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
