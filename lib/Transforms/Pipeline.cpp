//===- Pipeline.cpp - The default sequence of rewrites --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Transforms/Passes.h"
#include "QDQ/Transforms/Precision.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace qdq;

namespace qdq {
#define GEN_PASS_REGISTRATION
#include "QDQ/Transforms/Passes.h.inc"
} // namespace qdq

/// Upstream gives a loop the static shape of its init, even if the loop changes
/// that shape.
static std::unique_ptr<Pass> createCanonicalizer() {
  std::string unsound = "(anonymous namespace)::ForOpTensorCastFolder";
  return createCanonicalizerPass(GreedyRewriteConfig().setUseTopDownTraversal(),
                                 unsound);
}

static void buildPipeline(OpPassManager &manager, std::unique_ptr<Pass> widen) {
  manager.addPass(createNormalizePass());
  // Before any rewrite takes the roundings to f16 for granted.
  manager.addPass(std::move(widen));
  manager.addPass(createCanonicalizer());
  // Contractions fuse first, since they can use any `Grid`. Propagation must
  // express one as per-axis or blocked parameters, which may take smaller
  // blocks or a scale for each index.
  manager.addPass(createFuseContractionsPass());
  manager.addPass(createPropagatePass());
  manager.addPass(createFuseElementwisePass());
  manager.addPass(createCanonicalizer());
  manager.addPass(createCSEPass());
  manager.addPass(createExplainPass());
}

void qdq::buildOptimizePipeline(OpPassManager &manager) {
  buildPipeline(manager, createWidenOverflowsPass());
}

void qdq::buildReportingOptimizePipeline(OpPassManager &manager,
                                         std::vector<WideTensor> &kept) {
  buildPipeline(manager, createWidenOverflowsPass(kept));
}

void qdq::registerTransforms() {
  registerTransformsPasses();
  PassPipelineRegistration<>(
      "qdq-optimize",
      "Compute on codes wherever that gives the same result over the reals",
      buildOptimizePipeline);
}
