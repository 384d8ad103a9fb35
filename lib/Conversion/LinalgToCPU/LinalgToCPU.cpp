//===- LinalgToCPU.cpp - Schedules kernels and emits them -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Schedules.h"
#include "QDQ/Conversion/LinalgToCPU/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Threading.h"

namespace qdq {
#define GEN_PASS_DEF_CONVERTLINALGTOCPUPASS
#define GEN_PASS_DEF_SELECTCPUSCHEDULESPASS
#include "QDQ/Conversion/LinalgToCPU/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;

static Attribute getSchedule(plan::KernelOp kernel, const Group &group,
                             const Cpu &cpu) {
  if (Attribute given = kernel.getScheduleAttr())
    return given;
  if (const Access *matmul = group.getMatmul())
    return matmul->value.getDefiningOp()->getAttr(kScheduleAttrName);

  // Several registers at a time hide latency, and bytes need four to fill one.
  auto isNarrow = [](const Access &access) {
    return plan::getStorageBits(access.value.getType()) <= 8;
  };
  bool hasBytes = isNarrow(group.getAccesses().front()) ||
                  llvm::any_of(group.getLeaves(), isNarrow);
  int64_t registers = hasBytes || !group.getRowReductions().empty() ? 4 : 2;
  return plan::VectorizedAttr::get(kernel.getContext(),
                                   registers * cpu.getLanes());
}

namespace {
struct EmittedKernel {
  OwningOpRef<func::FuncOp> function;
  int64_t grid, workspace, multiplyAdds;
};

struct SelectCPUSchedulesPass
    : qdq::impl::SelectCPUSchedulesPassBase<SelectCPUSchedulesPass> {
  using Base::Base;
  void runOnOperation() override;
};

struct ConvertLinalgToCPUPass
    : qdq::impl::ConvertLinalgToCPUPassBase<ConvertLinalgToCPUPass> {
  using Base::Base;
  void runOnOperation() override;
};
} // namespace

static LogicalResult emit(plan::KernelOp kernel, const Cpu &cpu,
                          EmittedKernel &emitted) {
  if (failed(verifyIsEmittable(kernel)))
    return failure();
  CPUBuilder builder(kernel, cpu);
  Attribute schedule = getSchedule(kernel, builder.getGroup(), cpu);
  emitUniformReductions(builder);
  if (auto blocked = dyn_cast<plan::BlockedAttr>(schedule)) {
    if (failed(emitBlocked(kernel, blocked, builder)))
      return failure();
  } else if (auto vectorized = dyn_cast<plan::VectorizedAttr>(schedule)) {
    (prefersRows(builder.getGroup()) ? emitRows : emitPointwise)(
        builder, vectorized.getWidth());
  } else {
    return kernel.emitOpError("expected a schedule for a CPU, but got ")
           << schedule;
  }
  if (!llvm::isUInt<32>(builder.getWorkspaceBytes()))
    return kernel.emitOpError("expected a workspace below 4 GiB, but needs ")
           << builder.getWorkspaceBytes() << " bytes";
  emitted = {builder.takeFunction(), builder.getGrid(),
             builder.getWorkspaceBytes(), countUsefulMultiplyAdds(kernel)};
  return success();
}

void SelectCPUSchedulesPass::runOnOperation() {
  const Cpu *cpu = lookUpCpu(getOperation(), target);
  if (!cpu)
    return signalPassFailure();
  for (auto kernel : getOperation().getOps<plan::KernelOp>()) {
    if (failed(verifyIsEmittable(kernel)))
      return signalPassFailure();
    IndexSpace space;
    kernel.setScheduleAttr(
        getSchedule(kernel, analyzeKernel(space, kernel), *cpu));
  }
}

void ConvertLinalgToCPUPass::runOnOperation() {
  ModuleOp module = getOperation();
  const Cpu *cpu = lookUpCpu(module, target);
  if (!cpu)
    return signalPassFailure();

  auto kernels = llvm::to_vector(module.getOps<plan::KernelOp>());
  std::vector<EmittedKernel> emitted(kernels.size());
  if (failed(failableParallelForEachN(
          &getContext(), 0, kernels.size(),
          [&](size_t i) { return emit(kernels[i], *cpu, emitted[i]); })))
    return signalPassFailure();

  auto container = ModuleOp::create(module.getLoc(), "kernels");
  SymbolTable(module).insert(container, module.begin());
  llvm::StringMap<const EmittedKernel *> byName;
  for (EmittedKernel &kernel : emitted) {
    byName[kernel.function->getName()] = &kernel;
    container.push_back(kernel.function.release());
  }

  IRRewriter rewriter(&getContext());
  module.walk([&](plan::DispatchOp dispatch) {
    const EmittedKernel &kernel = *byName[dispatch.getKernel()];
    rewriter.setInsertionPoint(dispatch);
    rewriter.replaceOpWithNewOp<plan::LaunchOp>(
        dispatch, *container.getName(), dispatch.getKernel(), kernel.grid,
        /*block=*/1, dispatch.getDestination(), dispatch.getInputs(),
        kernel.multiplyAdds, kernel.workspace);
  });
  for (plan::KernelOp kernel : kernels)
    kernel.erase();
}
