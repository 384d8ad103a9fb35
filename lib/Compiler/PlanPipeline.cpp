//===- PlanPipeline.cpp - The passes that both back ends run --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/PlanPipeline.h"

#include "Compiler/Legalize.h"
#include "QDQ/Conversion/QDQToLinalg/QDQToLinalg.h"
#include "QDQ/Dialect/Plan/Passes.h"
#include "QDQ/Transforms/Passes.h"

#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

void qdq::buildPlanPipeline(OpPassManager &passes, StringRef target,
                            function_ref<void(OpPassManager &)> prepareMatmuls,
                            function_ref<void(OpPassManager &)> mergeKernels) {
  buildLegalizePipeline(passes);
  OpPassManager &source = passes.nest<func::FuncOp>();
  source.addPass(createCheckSlicesPass());
  source.addPass(createNormalizePass());
  source.addPass(createInsertChecksPass());
  // The matrix unit may take fp8 as it is, so its conversions are expanded
  // last.
  source.addPass(createConvertQDQToLinalgPass({/*expandNarrowFloats=*/false,
                                               /*keepCaches=*/true,
                                               /*keepAttention=*/true,
                                               /*keepIrregular=*/true}));
  passes.addPass(createFormProgramsPass());
  OpPassManager &graph = passes.nest<func::FuncOp>();
  graph.addPass(createResolveSizesPass());
  graph.addPass(createCSEPass());
  graph.addPass(createUpdateInPlacePass());
  graph.addPass(createFormChecksPass());
  graph.addPass(createMergeMatmulsPass({target.str()}));
  graph.addPass(createFormMatmulsPass({target.str()}));
  graph.addPass(createRaiseAttentionPass());
  prepareMatmuls(passes);
  OpPassManager &prepared = passes.nest<func::FuncOp>();
  prepared.addPass(createSplitReductionsPass({target.str()}));
  prepared.addPass(createHoistWeightsPass());
  passes.addPass(createGroupKernelsPass({target.str()}));
  if (mergeKernels)
    mergeKernels(passes);
  passes.addPass(createAttachChecksPass());
  passes.addPass(createShareKernelsPass());
  passes.addNestedPass<func::FuncOp>(createPlanMemoryPass());
}

void qdq::addNarrowFloatPasses(OpPassManager &kernels) {
  arith::ArithEmulateUnsupportedFloatsOptions options;
  options.sourceTypeStrs = {"f4E2M1FN", "f8E4M3FN",   "f8E4M3FNUZ",
                            "f8E5M2",   "f8E5M2FNUZ", "f8E8M0FNU"};
  kernels.addPass(arith::createArithEmulateUnsupportedFloats(options));
  kernels.addPass(createExpandNarrowFloatsPass());
}
