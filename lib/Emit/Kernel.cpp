//===- Kernel.cpp - What every back end asks of a plan.kernel -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Emit/Kernel.h"

#include "Analysis/Attention.h"
#include "QDQ/Dialect/Irregular/Irregular.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/Threading.h"

using namespace mlir;
using namespace qdq;

static bool computesElements(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  return op && isa<RankedTensorType>(tensor.getType()) &&
         isa_and_present<linalg::LinalgDialect, tensor::TensorDialect,
                         plan::PlanDialect, QDQDialect,
                         irregular::IrregularDialect>(op->getDialect()) &&
         !isa<tensor::EmptyOp, plan::WeightOp, plan::PartialsOp>(op) &&
         getNumElements(tensor) != 0;
}

static LogicalResult verifyAttention(plan::KernelOp kernel) {
  auto results = cast<plan::ReturnOp>(kernel.front().getTerminator());
  auto ops = kernel.getOps<AttentionOp>();
  if (ops.empty())
    return results.getWorkspace() || !results.getUpdates().empty()
               ? kernel.emitOpError("expected attention in a kernel with a "
                                    "workspace or updates")
               : success();

  IndexSpace space;
  Group group = analyzeKernel(space, kernel);
  if (!llvm::hasSingleElement(ops) || !group.getAttention() ||
      !group.hasFusibleMatmul())
    return kernel.emitOpError("expected one attention, followed only by "
                              "elementwise ops");
  Attention attention(*ops.begin());
  Attribute schedule = getSchedule(kernel, group, /*choose=*/nullptr);
  ArrayRef<Attribute> schedules = schedule;
  if (auto variants = dyn_cast_if_present<plan::VariantsAttr>(schedule))
    schedules = variants.getSchedules();
  if (!schedule || !llvm::all_of(schedules, llvm::IsaPred<plan::OnlineAttr>))
    return kernel.emitOpError("expected a plan.online schedule for attention");

  Extent needed = attention.getWorkspaceSize(schedule) * sizeof(float);
  Value workspace = results.getWorkspace();
  Extent bytes = workspace ? plan::getStorageBytes(workspace.getType()) : 0;
  if (!isAtMost(needed, bytes))
    return kernel.emitOpError("expected a workspace of ")
           << needed.str() << " bytes for the splits, but got " << bytes.str();
  if (needed != 0 && kernel.getPartials())
    return kernel.emitOpError("expected splits or partials, but got both");
  return success();
}

static LogicalResult verifyIrregular(plan::KernelOp kernel) {
  Operation *root = irregular::findUnderReshapes(kernel.getRoot());
  for (Operation &op : kernel.front())
    if (irregular::isIrregular(&op) &&
        (&op != root || !op.hasOneUse() || kernel.getScatter() ||
         kernel.getPartials()))
      return op.emitOpError("expected to be only the kernel's result");
  return success();
}

LogicalResult qdq::verifyIsEmittable(plan::KernelOp kernel) {
  for (auto constant : kernel.getOps<arith::ConstantOp>())
    if (isa<ShapedType>(constant.getType()) &&
        !isa<SplatElementsAttr>(constant.getValue()))
      return constant.emitOpError("expected a splat in a kernel; other "
                                  "constants must be hoisted as weights");
  if (!computesElements(kernel.getRoot()))
    return kernel.emitOpError("expected to compute at least one element");
  if (failed(verifyIsPlannable(kernel)))
    return failure();
  for (auto stage : kernel.getOps<plan::StageOp>())
    if (!computesElements(stage.getSource()))
      return stage.emitOpError(
          "expected a stage to compute at least one element");
  if (failed(verifyIrregular(kernel)))
    return failure();
  return irregular::findUnderReshapes(kernel.getRoot())
             ? success()
             : verifyAttention(kernel);
}

static bool isStageOrArgument(Value value) {
  return isa<BlockArgument>(value) || value.getDefiningOp<plan::StageOp>();
}

Group qdq::analyzeStage(IndexSpace &space, Value root) {
  return Group(space, root, isStageOrArgument);
}

FailureOr<Matmul> qdq::getFusedMatmul(plan::KernelOp kernel,
                                      const Group &group) {
  std::optional<Matmul> matmul;
  if (group.getMatmul() && group.hasFusibleMatmul())
    matmul = Matmul::match(group.getMatmul()->value.getDefiningOp());
  if (!matmul)
    return kernel.emitOpError("expected one matmul with a '")
           << plan::kScheduleAttrName << "', followed only by elementwise ops";
  return *matmul;
}

Attribute qdq::getSchedule(plan::KernelOp kernel, const Group &group,
                           ScheduleChooser choose) {
  if (Attribute given = kernel.getScheduleAttr())
    return given;
  for (const ElementRead *claimed : {group.getMatmul(), group.getAttention()})
    if (claimed)
      return claimed->value.getDefiningOp()->getAttr(plan::kScheduleAttrName);
  return choose(group);
}

LogicalResult qdq::selectSchedules(ModuleOp module, ScheduleChooser choose) {
  for (auto kernel : module.getOps<plan::KernelOp>()) {
    if (failed(verifyIsEmittable(kernel)))
      return failure();
    IndexSpace space;
    kernel.setScheduleAttr(
        getSchedule(kernel, analyzeKernel(space, kernel), choose));
  }
  return success();
}

LogicalResult qdq::verifyKernelsAreUnshared(ModuleOp module) {
  DenseSet<Attribute> seen;
  WalkResult result = module.walk([&](plan::DispatchOp dispatch) -> WalkResult {
    if (seen.insert(dispatch.getKernelAttr()).second)
      return WalkResult::advance();
    return dispatch.emitOpError("expected a kernel that is not yet shared");
  });
  return failure(result.wasInterrupted());
}

void qdq::eraseDispatch(plan::DispatchOp dispatch, SymbolTable &symbols) {
  SetVector<Operation *> placeholders;
  for (Value destination : dispatch.getDestinations())
    placeholders.insert(destination.getDefiningOp());
  symbols.erase(symbols.lookup(dispatch.getKernel()));
  dispatch.erase();
  for (Operation *placeholder : placeholders)
    if (placeholder && isOpTriviallyDead(placeholder))
      placeholder->erase();
}

/// The work of the kernel's attention or scheduled matmuls, without padding.
static Extent countUsefulMultiplyAdds(plan::KernelOp kernel) {
  if (std::optional<Attention> attention = Attention::find(kernel))
    return attention->countMultiplyAdds();
  Extent count;
  for (Operation &op : kernel.front())
    if (std::optional<Matmul> matmul = Matmul::match(&op);
        matmul && isScheduledMatmul(&op))
      count += matmul->batch * matmul->m * matmul->n * matmul->k;
  return count;
}

/// Null if there are none.
static ArrayAttr getSizesAttr(Builder &builder, ArrayRef<Extent> sizes) {
  auto attributes = llvm::map_to_vector(sizes, [&](const Extent &size) {
    return plan::getSizeAttr(builder.getContext(), size);
  });
  return sizes.empty() ? nullptr : builder.getArrayAttr(attributes);
}

/// Each variant writes to the same destinations, and only one has a grid. One
/// with no function launches the last one again, with other sizes.
static void replaceDispatch(plan::DispatchOp dispatch, plan::KernelOp kernel,
                            StringRef container, KernelVariants &variants) {
  ImplicitLocOpBuilder builder(dispatch.getLoc(), dispatch);
  ValueRange results = dispatch.getDestinations();
  Extent elements = getNumElements(kernel.getRoot());
  StringRef name;
  for (EmittedKernel &variant : variants) {
    if (variant.function)
      name = SymbolTable::getSymbolName(*variant.function);
    // A kernel may take it that its root has an element. A cache is updated
    // even if no query reads it.
    Extent grid = variant.grid * variant.isChosen * dispatch.getGuard() *
                  (variant.isAuxiliary ? 1 : getIndicator(elements, 1));
    // The bounds may rule a variant out.
    if (grid == 0)
      continue;
    results =
        plan::LaunchOp::create(
            builder, dispatch.getResultTypes(), container, name, grid,
            variant.block, results, dispatch.getInputs(),
            variant.isAuxiliary ? 0 : countUsefulMultiplyAdds(kernel),
            variant.workspace, getSizesAttr(builder, variant.sizes),
            variant.sizes.empty() && variant.table.empty() ? 64
                                                           : variant.sizeBits,
            variant.gridY == 1
                ? nullptr
                : plan::getSizeAttr(builder.getContext(), variant.gridY),
            getSizesAttr(builder, variant.table), variant.isGridOpen)
            .getResults();
  }
  dispatch.replaceAllUsesWith(results);
  dispatch.erase();
}

LogicalResult qdq::replaceKernels(
    ModuleOp module, Operation *container,
    function_ref<FailureOr<KernelVariants>(plan::KernelOp)> emit) {
  StringAttr containerName =
      SymbolTable(module).insert(container, module.begin());
  auto kernels = llvm::to_vector(module.getOps<plan::KernelOp>());
  std::vector<FailureOr<KernelVariants>> emitted(kernels.size());
  auto emitOne = [&](size_t i) -> LogicalResult {
    if (succeeded(verifyIsEmittable(kernels[i])))
      emitted[i] = emit(kernels[i]);
    return emitted[i];
  };
  if (failed(failableParallelForEachN(module.getContext(), 0, kernels.size(),
                                      emitOne)))
    return failure();

  llvm::StringMap<size_t> numbers;
  for (auto [i, kernel] : llvm::enumerate(kernels))
    numbers[kernel.getName()] = i;
  module.walk([&](plan::DispatchOp dispatch) {
    size_t i = numbers[dispatch.getKernel()];
    replaceDispatch(dispatch, kernels[i], containerName, *emitted[i]);
  });
  for (auto [kernel, variants] : llvm::zip_equal(kernels, emitted)) {
    for (EmittedKernel &variant : *variants)
      if (variant.function)
        container->getRegion(0).front().push_back(variant.function.release());
    kernel.erase();
  }
  return success();
}
