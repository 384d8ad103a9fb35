//===- CPUPipeline.cpp - The passes from a graph to host code -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/Legalize.h"
#include "Compiler/PlanPipeline.h"
#include "QDQ/Conversion/LinalgToCPU/Passes.h"
#include "QDQ/Dialect/Plan/Passes.h"
#include "QDQ/Pipelines/Compile.h"
#include "QDQ/Target/Passes.h"
#include "QDQ/Transforms/Passes.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVMPass.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVMPass.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

void qdq::buildCPUPlanPipeline(OpPassManager &passes, StringRef target,
                               bool int8Activations) {
  buildPlanPipeline(passes, target, [&](OpPassManager &module) {
    module.addPass(createBoundScoresPass());
    OpPassManager &graph = module.nest<func::FuncOp>();
    graph.addPass(createPrepareCPUAttentionPass({target.str()}));
    graph.addPass(createPrepareCPUMatmulsPass({target.str(), int8Activations}));
    graph.addPass(createWidenLongSumsPass());
  });
  passes.addPass(createSelectCPUSchedulesPass({target.str()}));
}

void qdq::buildCPUKernelPipeline(OpPassManager &passes, StringRef target) {
  passes.addPass(createConvertLinalgToCPUPass({target.str()}));
  OpPassManager &module = passes.nest<ModuleOp>();
  OpPassManager &kernels = module.nest<func::FuncOp>();
  kernels.addPass(createCSEPass());
  kernels.addPass(createShortenCPUQuantizePass({target.str()}));
  kernels.addPass(createPairProductsPass({target.str()}));
  addNarrowFloatPasses(kernels);
  kernels.addPass(createExpandHostOpsPass({target.str()}));
  kernels.addPass(createSCFToControlFlowPass());
  kernels.addPass(createConvertVectorToLLVMPass());
  kernels.addPass(createConvertMathToLLVMPass());
  kernels.addPass(createArithToLLVMConversionPass());
  kernels.addPass(createUBToLLVMConversionPass());
  module.addPass(createFinalizeMemRefToLLVMConversionPass());
  module.addPass(createConvertFuncToLLVMPass({/*useBarePtrCallConv=*/true}));
  module.addPass(createConvertControlFlowToLLVMPass());
  module.addPass(createReconcileUnrealizedCastsPass());
  passes.addPass(createSerializeHostPass({target.str()}));
}

namespace {
struct CPUOptions : PassPipelineOptions<CPUOptions> {
  Option<std::string> target{
      *this, "target", llvm::cl::init("cpu"),
      llvm::cl::desc("The instruction set to compile for, such as cpu:avx2")};
  Option<bool> int8Activations{
      *this, "int8-activations",
      llvm::cl::desc(
          "Quantize the activations of weight-only matmuls (lossy)")};
};
} // namespace

void qdq::registerCPUPipelines() {
  PassPipelineRegistration<CPUOptions>(
      "qdq-to-cpu-plan",
      "Groups a graph, as it stands, into scheduled CPU kernels",
      [](OpPassManager &passes, const CPUOptions &options) {
        buildCPUPlanPipeline(passes, options.target, options.int8Activations);
      });
  PassPipelineRegistration<CPUOptions>(
      "plan-to-host", "Compiles a plan's kernels to a shared library",
      [](OpPassManager &passes, const CPUOptions &options) {
        buildCPUKernelPipeline(passes, options.target);
      });
  PassPipelineRegistration<CPUOptions>(
      "qdq-to-host",
      "Runs --qdq-optimize, --qdq-to-cpu-plan and --plan-to-host",
      [](OpPassManager &passes, const CPUOptions &options) {
        buildLegalizePipeline(passes);
        buildOptimizePipeline(passes);
        buildCPUPlanPipeline(passes, options.target, options.int8Activations);
        buildCPUKernelPipeline(passes, options.target);
      });
}
