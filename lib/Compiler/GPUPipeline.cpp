//===- GPUPipeline.cpp - The passes from a graph to an hsaco --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/Legalize.h"
#include "Compiler/PlanPipeline.h"
#include "QDQ/Conversion/LinalgToGPU/Passes.h"
#include "QDQ/Dialect/Plan/Passes.h"
#include "QDQ/Pipelines/Compile.h"
#include "QDQ/Target/Passes.h"
#include "QDQ/Transforms/Passes.h"

#include "mlir/Conversion/GPUToROCDL/GPUToROCDLPass.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

void qdq::buildGPUPlanPipeline(OpPassManager &passes, StringRef target,
                               bool int8Activations) {
  buildPlanPipeline(
      passes, target,
      [&](OpPassManager &module) {
        OpPassManager &graph = module.nest<func::FuncOp>();
        graph.addPass(createPrepareGPUIrregularPass());
        graph.addPass(createPrepareGPUAttentionPass({target.str()}));
        graph.addPass(
            createPrepareGPUMatmulsPass({target.str(), int8Activations}));
      },
      [&](OpPassManager &plan) {
        plan.addPass(createScheduleGPUIrregularPass({target.str()}));
        plan.addPass(createChainGPUKernelsPass({target.str()}));
        plan.addPass(createFuseGPUPartialsPass({target.str()}));
        plan.addPass(createFuseCacheUpdatesPass());
        plan.addPass(createStreamGPUMatmulsPass({target.str()}));
      });
  passes.addPass(createSelectGPUSchedulesPass({target.str()}));
}

void qdq::buildGPUKernelPipeline(OpPassManager &passes, StringRef target) {
  passes.addPass(createConvertLinalgToGPUPass({target.str()}));
  OpPassManager &kernels = passes.nest<gpu::GPUModuleOp>();
  kernels.addPass(createCSEPass());
  kernels.addPass(createShortenQuantizePass());
  addNarrowFloatPasses(kernels);
  kernels.addPass(createLowerPackedIntegersPass());
  kernels.addPass(createExpandGPUMathPass());
  kernels.addPass(createSCFToControlFlowPass());
  ConvertGpuOpsToROCDLOpsOptions options;
  options.chipset = target.split(':').first;
  options.useBarePtrCallConv = true;
  kernels.addPass(createConvertGpuOpsToROCDLOps(options));
  kernels.addPass(createReconcileUnrealizedCastsPass());
  passes.addPass(createSerializeHsacoPass({target.str()}));
}

namespace {
struct ChipOptions : PassPipelineOptions<ChipOptions> {
  Option<std::string> chip{
      *this, "chip",
      llvm::cl::desc("The chip or target id to compile for, such as gfx942")};
  Option<bool> int8Activations{
      *this, "int8-activations",
      llvm::cl::desc("Treat every matmul as if its accuracy_level were 4")};
};
} // namespace

void qdq::registerGPUPipelines() {
  PassPipelineRegistration<ChipOptions>(
      "qdq-to-plan", "Groups a graph, as it stands, into scheduled GPU kernels",
      [](OpPassManager &passes, const ChipOptions &options) {
        buildGPUPlanPipeline(passes, options.chip, options.int8Activations);
      });
  PassPipelineRegistration<ChipOptions>(
      "plan-to-hsaco", "Compiles a plan's kernels to a gpu.binary",
      [](OpPassManager &passes, const ChipOptions &options) {
        buildGPUKernelPipeline(passes, options.chip);
      });
  PassPipelineRegistration<ChipOptions>(
      "qdq-to-hsaco", "Runs --qdq-optimize, --qdq-to-plan and --plan-to-hsaco",
      [](OpPassManager &passes, const ChipOptions &options) {
        buildLegalizePipeline(passes);
        buildOptimizePipeline(passes);
        buildGPUPlanPipeline(passes, options.chip, options.int8Activations);
        buildGPUKernelPipeline(passes, options.chip);
      });
}
