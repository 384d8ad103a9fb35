//===- Compile.cpp - From a module to a bundle in one call ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Pipelines/Compile.h"

#include "Pipelines/Slabs.h"
#include "QDQ/Dialect/Plan/Plan.h"
#include "QDQ/Pipelines/EntryFunction.h"
#include "QDQ/Pipelines/Report.h"
#include "QDQ/Support/Chip.h"
#include "QDQ/Support/Cpu.h"
#include "QDQ/Transforms/Passes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace qdq;

/// Evaluates the weights one at a time, each into its place.
static LogicalResult writeWeights(ArrayRef<std::pair<Value, Buffer>> weights,
                                  uint64_t size, Bundle &bundle) {
  std::vector<uint8_t> bytes(size);
  for (auto [value, buffer] : weights)
    if (failed(evaluateInSlabs(
            value, MutableArrayRef(bytes).slice(buffer.offset, buffer.size))))
      return failure();
  bundle.weights = std::move(bytes);
  return success();
}

/// Adds the buffers, launches and weights of the planned `function`.
static LogicalResult exportPlan(func::FuncOp function, Bundle &bundle) {
  SmallVector<std::pair<Value, Buffer>> weights;
  uint64_t weightsEnd = 0;
  DenseMap<Value, unsigned> bufferNumbers;
  auto getArgument = [&](Value value) -> Argument {
    if (auto launch = value.getDefiningOp<plan::LaunchOp>())
      value = launch.getDestination();
    auto [entry, isNew] =
        bufferNumbers.try_emplace(value, bundle.buffers.size());
    if (!isNew)
      return BufferArgument{entry->second};

    Buffer &buffer = bundle.buffers.emplace_back();
    buffer.size = plan::getStorageBytes(value.getType());
    if (auto input = dyn_cast<BlockArgument>(value)) {
      buffer.kind = Buffer::Kind::Input;
      buffer.index = input.getArgNumber();
    } else if (auto output = value.getDefiningOp<plan::OutputOp>()) {
      buffer.kind = Buffer::Kind::Output;
      buffer.index = output.getIndex();
    } else if (auto weight = value.getDefiningOp<plan::WeightOp>()) {
      buffer.kind = Buffer::Kind::Weight;
      buffer.offset = llvm::alignTo(weightsEnd, kBufferAlignment);
      weightsEnd = buffer.offset + buffer.size;
      weights.emplace_back(weight.getValue(), buffer);
    } else {
      buffer.offset = value.getDefiningOp<plan::ScratchOp>().getOffset();
    }
    return BufferArgument{entry->second};
  };

  for (auto op : function.getOps<plan::LaunchOp>()) {
    Launch &launch = bundle.launches.emplace_back();
    launch.kernel = op.getKernel();
    launch.grid[0] = op.getGrid();
    launch.block[0] = op.getBlock();
    launch.ldsBytes = op.getWorkspace();
    launch.usefulMultiplyAdds = op.getMultiplyAdds();
    for (Value operand : op.getInputs())
      launch.arguments.push_back(getArgument(operand));
    launch.arguments.push_back(getArgument(op.getDestination()));
  }
  return writeWeights(weights, weightsEnd, bundle);
}

static LogicalResult optimize(ModuleOp module, Report *report) {
  if (report)
    report->recordSource(module);
  PassManager passes(module.getContext());
  buildOptimizePipeline(passes);
  if (failed(passes.run(module)))
    return failure();
  if (report)
    report->recordRewrites(module);
  return success();
}

llvm::Error qdq::verifyTarget(StringRef target) {
  return isCpuTarget(target) ? lookUpCpu(target).takeError()
                             : lookUpChip(target).takeError();
}

/// The bytes that the kernel pipeline left in `module`.
static StringRef getCode(ModuleOp module) {
  for (auto binary : module.getOps<gpu::BinaryOp>())
    return cast<gpu::ObjectAttr>(binary.getObjects()[0]).getObject();
  return cast<StringAttr>(
      (*module.getOps<LLVM::GlobalOp>().begin()).getValueAttr());
}

FailureOr<Bundle> qdq::compile(ModuleOp original,
                               const CompileOptions &options) {
  if (llvm::Error error = verifyTarget(options.target))
    return emitError(UnknownLoc::get(original.getContext()),
                     toString(std::move(error)));
  OwningOpRef<ModuleOp> module = original.clone();
  FailureOr<func::FuncOp> function = getEntryFunction(*module);
  if (failed(function))
    return failure();
  FailureOr<Signature> signature = getSignature(*function);
  if (failed(signature) || failed(optimize(*module, options.report)))
    return failure();

  PassManager planning(module->getContext()), emission(module->getContext());
  Bundle bundle;
  if (isCpuTarget(options.target)) {
    const Cpu &cpu = cantFail(lookUpCpu(options.target));
    bundle.target = cpu.name;
    bundle.cpuFeatures = cpu.getRequirements();
    buildCPUPlanPipeline(planning, cpu.name, options.int8Activations);
    buildCPUKernelPipeline(emission, cpu.name);
  } else {
    bundle.target = options.target;
    buildGPUPlanPipeline(planning, options.target);
    buildGPUKernelPipeline(emission, options.target);
  }
  if (failed(planning.run(*module)))
    return failure();
  if (options.report)
    options.report->recordPlan(*module);
  if (failed(emission.run(*module)))
    return failure();
  if (options.report)
    options.report->recordKernels(*module);

  bundle.inputs = signature->inputs;
  bundle.outputs = signature->outputs;
  StringRef code = getCode(*module);
  bundle.code = std::vector<uint8_t>(code.begin(), code.end());
  if (failed(exportPlan(*function, bundle)))
    return failure();
  return bundle;
}
