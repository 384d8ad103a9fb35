//===- LinalgToGPU.cpp - Schedules kernels and emits them -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Codegen/Matmul.h"
#include "Conversion/LinalgToGPU/Schedules.h"
#include "QDQ/Conversion/LinalgToGPU/Passes.h"

#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Threading.h"
#include "llvm/ADT/TypeSwitch.h"

namespace qdq {
#define GEN_PASS_DEF_CONVERTLINALGTOGPUPASS
#define GEN_PASS_DEF_SELECTGPUSCHEDULESPASS
#include "QDQ/Conversion/LinalgToGPU/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;

static Attribute getSchedule(plan::KernelOp kernel, const Group &group,
                             const Chip &chip) {
  if (Attribute given = kernel.getScheduleAttr())
    return given;
  if (const Access *matmul = group.getMatmul())
    return matmul->value.getDefiningOp()->getAttr(kScheduleAttrName);
  if (plan::RowsAttr rows = selectRows(group, chip))
    return rows;
  return selectPointwise(group, chip);
}

/// Gives null after an error.
static OwningOpRef<gpu::GPUFuncOp> emitFunction(plan::KernelOp kernel,
                                                const Chip &chip) {
  if (failed(verifyIsEmittable(kernel)))
    return {};
  GPUBuilder builder(kernel, chip);
  LogicalResult emitted =
      TypeSwitch<Attribute, LogicalResult>(
          getSchedule(kernel, builder.getGroup(), chip))
          .Case<plan::PointwiseAttr, plan::RowsAttr, plan::TiledAttr,
                plan::ChainedAttr>([&](auto schedule) {
            return emitKernel(kernel, schedule, builder);
          })
          .Default([&](Attribute other) {
            return kernel.emitOpError("expected a schedule, but got ") << other;
          });
  return succeeded(emitted) ? builder.takeFunction() : nullptr;
}

namespace {
struct SelectGPUSchedulesPass
    : qdq::impl::SelectGPUSchedulesPassBase<SelectGPUSchedulesPass> {
  using Base::Base;
  void runOnOperation() override;
};

struct ConvertLinalgToGPUPass
    : qdq::impl::ConvertLinalgToGPUPassBase<ConvertLinalgToGPUPass> {
  using Base::Base;
  void runOnOperation() override;
};
} // namespace

void SelectGPUSchedulesPass::runOnOperation() {
  const Chip *target = lookUpChip(getOperation(), chip);
  if (!target)
    return signalPassFailure();
  for (auto kernel : getOperation().getOps<plan::KernelOp>()) {
    if (failed(verifyIsEmittable(kernel)))
      return signalPassFailure();
    IndexSpace space;
    kernel.setScheduleAttr(
        getSchedule(kernel, analyzeKernel(space, kernel), *target));
  }
}

void ConvertLinalgToGPUPass::runOnOperation() {
  ModuleOp module = getOperation();
  const Chip *target = lookUpChip(module, chip);
  if (!target)
    return signalPassFailure();

  auto kernels = llvm::to_vector(module.getOps<plan::KernelOp>());
  std::vector<OwningOpRef<gpu::GPUFuncOp>> functions(kernels.size());
  if (failed(failableParallelForEachN(
          &getContext(), 0, kernels.size(), [&](size_t i) {
            functions[i] = emitFunction(kernels[i], *target);
            return success(bool(functions[i]));
          })))
    return signalPassFailure();

  IRRewriter rewriter(&getContext());
  SymbolTable symbols(module);
  auto container =
      gpu::GPUModuleOp::create(rewriter, module.getLoc(), "kernels");
  symbols.insert(container, module.begin());
  module->setAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                  rewriter.getUnitAttr());
  for (OwningOpRef<gpu::GPUFuncOp> &function : functions)
    container.push_back(function.release());

  SymbolTable emitted(container);
  module.walk([&](plan::DispatchOp dispatch) {
    auto function = emitted.lookup<gpu::GPUFuncOp>(dispatch.getKernel());
    rewriter.setInsertionPoint(dispatch);
    rewriter.replaceOpWithNewOp<plan::LaunchOp>(
        dispatch, container.getName(), function.getName(),
        function.getKnownGridSize()->front(),
        function.getKnownBlockSize()->front(), dispatch.getDestination(),
        dispatch.getInputs(),
        countUsefulMultiplyAdds(
            symbols.lookup<plan::KernelOp>(dispatch.getKernel())));
  });
  for (plan::KernelOp kernel : kernels)
    kernel.erase();
}
