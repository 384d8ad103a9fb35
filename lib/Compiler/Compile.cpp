//===- Compile.cpp - From a module to a bundle in one call ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Pipelines/Compile.h"

#include "Compiler/AvoidSpills.h"
#include "Compiler/Export/ExportPlan.h"
#include "Compiler/Given/Checks.h"
#include "Compiler/Legalize.h"
#include "Compiler/NodeRanks.h"
#include "Compiler/Tuning/Tune.h"
#include "QDQ/Dialect/Plan/Plan.h"
#include "QDQ/Pipelines/EntryFunction.h"
#include "QDQ/Pipelines/GivenPlan.h"
#include "QDQ/Pipelines/Report.h"
#include "QDQ/Pipelines/States.h"
#include "QDQ/Target/Checkpoint.h"
#include "QDQ/Target/Chip.h"
#include "QDQ/Target/Cpu.h"
#include "QDQ/Transforms/Passes.h"
#include "QDQ/Transforms/Precision.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;
using namespace qdq;

namespace {
/// Puts a checkpoint before each pass.
struct Checkpoints final : PassInstrumentation {
  explicit Checkpoints(StringRef stage) : stage(stage) {}

  void runBeforePass(Pass *pass, Operation *op) override {
    if (failed(checkpoint(op->getContext(), stage)))
      signalPassFailure(pass);
  }

  StringRef stage;
};
} // namespace

static LogicalResult optimize(ModuleOp module, Report *report) {
  if (report)
    report->recordSource(module);
  PassManager passes(module.getContext());
  passes.addInstrumentation(std::make_unique<Checkpoints>("rewriting"));
  // Before the rewrites, which may fuse a node away or gather more than it did.
  passes.addPass(createCheckSlicesPass());
  passes.addPass(createNormalizePass());
  passes.addPass(createInsertChecksPass());
  std::vector<WideTensor> widened;
  buildReportingOptimizePipeline(passes, widened);
  if (failed(passes.run(module)))
    return failure();
  if (report) {
    report->recordWideTensors(widened);
    report->recordRewrites(module);
  }
  return success();
}

llvm::Error qdq::verifyTarget(StringRef target) {
  return isCpuTarget(target) ? lookUpCpu(target).takeError()
                             : lookUpChip(target).takeError();
}

/// The bytes that the kernel pipeline left in `module`, if it has run.
static StringRef getCode(ModuleOp module) {
  for (auto binary : module.getOps<gpu::BinaryOp>())
    return cast<gpu::ObjectAttr>(binary.getObjects()[0]).getObject();
  for (auto global : module.getOps<LLVM::GlobalOp>())
    if (auto library = dyn_cast_if_present<StringAttr>(global.getValueAttr()))
      return library;
  return "";
}

static void setCode(ModuleOp compiled, Bundle &bundle) {
  StringRef code = getCode(compiled);
  bundle.code = std::vector<uint8_t>(code.begin(), code.end());
}

/// Also sets the code of `bundle`, for its target. Gives null after an error.
static OwningOpRef<ModuleOp> compileKernels(OwningOpRef<ModuleOp> plan,
                                            Bundle &bundle) {
  PassManager passes(plan->getContext());
  passes.addInstrumentation(std::make_unique<Checkpoints>("emitting kernels"));
  if (isCpuTarget(bundle.target)) {
    buildCPUKernelPipeline(passes, bundle.target);
    // Verifying after each lowering takes a seventh of a compile. The kernels
    // are verified as they are emitted, and again as LLVM IR.
    passes.enableVerifier(false);
    if (failed(passes.run(*plan)))
      return nullptr;
  } else {
    buildGPUKernelPipeline(passes, bundle.target);
    plan = compileAvoidingSpills(*plan, passes, bundle.target);
  }
  if (plan)
    setCode(*plan, bundle);
  return plan;
}

static FailureOr<std::vector<StatePair>>
findStates(MLIRContext *context, ArrayRef<std::string> patterns,
           const Bundle &bundle) {
  auto states = pairStates(patterns, bundle.inputs, bundle.outputs);
  if (!states)
    return emitError(UnknownLoc::get(context), toString(states.takeError()));
  return std::move(*states);
}

static void markStates(ModuleOp module, ArrayRef<StatePair> states) {
  func::FuncOp function = *getEntryFunction(module);
  for (const StatePair &state : states)
    function.setResultAttr(state.output, plan::kStateAttrName,
                           Builder(module).getI64IntegerAttr(state.input));
}

/// A bundle that has only its target, its ports and their states.
static FailureOr<Bundle> startBundle(ModuleOp module, StringRef target,
                                     ArrayRef<std::string> statePatterns) {
  FailureOr<func::FuncOp> function = getEntryFunction(module);
  if (failed(function))
    return failure();
  FailureOr<Signature> signature =
      getSignature(*function, /*mayBeDynamic=*/true);
  if (failed(signature))
    return failure();

  Bundle bundle;
  bundle.inputs = signature->inputs;
  bundle.outputs = signature->outputs;
  bundle.target = target;
  if (isCpuTarget(target)) {
    const Cpu &cpu = cantFail(lookUpCpu(target));
    bundle.target = cpu.name;
    bundle.cpuFeatures = cpu.getRequirements();
  }
  auto states = findStates(module.getContext(), statePatterns, bundle);
  if (failed(states))
    return failure();
  bundle.states = std::move(*states);
  return bundle;
}

/// Adds the launches and the weights of a compiled `module`.
static LogicalResult finishBundle(ModuleOp module, const NodeRanks &ranks,
                                  Bundle &bundle) {
  FailureOr<func::FuncOp> function = getEntryFunction(module);
  if (failed(function) || failed(exportPlan(*function, bundle)))
    return failure();
  for (Launch &launch : bundle.launches)
    ranks.sort(launch.nodes);
  return success();
}

/// Each schedule stays as it is, even if it spills or an earlier tuning found a
/// better one.
static FailureOr<Bundle> compilePlan(ModuleOp module,
                                     const CompileOptions &options) {
  std::string target = choosePlanTarget(module, options.target);
  if (llvm::Error error = verifyTarget(target))
    return emitError(module.getLoc(), toString(std::move(error)));
  FailureOr<Bundle> bundle = startBundle(module, target, options.states);
  if (failed(bundle) || failed(preparePlan(module, *bundle)))
    return failure();
  if (options.tuning && options.tuning->device &&
      failed(tune(module, *bundle, *options.tuning, compileKernels)))
    return failure();

  NodeRanks ranks(module);
  ranks.recordPlan(module);
  PassManager passes(module.getContext());
  passes.addInstrumentation(std::make_unique<Checkpoints>("emitting kernels"));
  (isCpuTarget(target) ? buildCPUKernelPipeline
                       : buildGPUKernelPipeline)(passes, bundle->target);
  if (getCode(module).empty() && failed(passes.run(module)))
    return failure();
  setCode(module, *bundle);
  if (failed(finishBundle(module, ranks, *bundle)))
    return failure();
  if (llvm::Error error = bundle->verify())
    return emitError(module.getLoc(), toString(std::move(error)));
  return bundle;
}

FailureOr<Bundle> qdq::compile(ModuleOp original,
                               const CompileOptions &options) {
  if (llvm::Error error = verifyTarget(options.target))
    return emitError(UnknownLoc::get(original.getContext()),
                     toString(std::move(error)));
  OwningOpRef<ModuleOp> module = original.clone();
  if (failed(selectEntryFunction(*module)))
    return failure();
  if (isPlan(*module))
    return compilePlan(*module, options);
  if (failed(legalize(*module)))
    return failure();

  FailureOr<Bundle> bundle =
      startBundle(*module, options.target, options.states);
  if (failed(bundle))
    return failure();
  NodeRanks ranks(*module);
  if (failed(optimize(*module, options.report)))
    return failure();
  markStates(*module, bundle->states);

  PassManager planning(module->getContext());
  planning.addInstrumentation(std::make_unique<Checkpoints>("planning"));
  if (isCpuTarget(options.target))
    buildCPUPlanPipeline(planning, bundle->target, options.int8Activations);
  else
    buildGPUPlanPipeline(planning, options.target, options.int8Activations);
  if (failed(planning.run(*module)))
    return failure();
  if (options.tuning &&
      failed(tune(*module, *bundle, *options.tuning, compileKernels)))
    return failure();
  ranks.recordPlan(*module);
  if (options.report)
    options.report->recordPlan(*module, bundle->target, ranks);
  module = compileKernels(std::move(module), *bundle);
  if (!module)
    return failure();
  if (options.report)
    options.report->recordKernels(*module);

  // The states again, since planning may have found that a `?` has one size.
  if (failed(finishBundle(*module, ranks, *bundle)) ||
      failed(findStates(module->getContext(), options.states, *bundle)))
    return failure();
  return bundle;
}
