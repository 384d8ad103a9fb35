//===- LinalgToCPU.cpp - Schedules kernels and emits them -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Schedules/Schedules.h"
#include "Emit/Flags.h"
#include "QDQ/Conversion/LinalgToCPU/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace qdq {
#define GEN_PASS_DEF_CONVERTLINALGTOCPUPASS
#define GEN_PASS_DEF_SELECTCPUSCHEDULESPASS
#include "QDQ/Conversion/LinalgToCPU/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;

static Attribute chooseSchedule(const Group &group, const Cpu &cpu) {
  // Several registers at a time hide latency, and bytes need four to fill one.
  auto isNarrow = [](const ElementRead &access) {
    return plan::getStorageBits(access.value.getType()) <= 8;
  };
  bool hasBytes = isNarrow(group.getAccesses().front()) ||
                  llvm::any_of(group.getLeaves(), isNarrow);
  int64_t registers = hasBytes || !group.getRowReductions().empty() ? 4 : 2;
  return plan::VectorizedAttr::get(group.getRoot().getContext(),
                                   registers * cpu.getLanes());
}

namespace {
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

static FailureOr<EmittedKernel> emit(plan::KernelOp kernel, const Cpu &cpu) {
  if (plan::PartialsOp partials = kernel.getPartials())
    return partials.emitOpError("cannot be part of a kernel for a CPU");
  CPUBuilder builder(kernel, cpu);
  Attribute schedule =
      getSchedule(kernel, builder.getGroup(), [&](const Group &group) {
        return chooseSchedule(group, cpu);
      });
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
  emitFlags(kernel, builder, builder.getEvaluator(), builder.getResultBuffers(),
            cpu.getLanes(), [&](int64_t count, auto body) {
              builder.emitFurtherParallelLoop(count, body);
            });
  if (!llvm::isUInt<32>(builder.getWorkspaceBytes()))
    return kernel.emitOpError("expected a workspace below 4 GiB, but needs ")
           << builder.getWorkspaceBytes() << " bytes";
  return EmittedKernel{builder.takeFunction().getOperation(), builder.getGrid(),
                       /*block=*/1, builder.getWorkspaceBytes()};
}

void SelectCPUSchedulesPass::runOnOperation() {
  const Cpu *cpu = lookUpCpu(getOperation(), target);
  auto choose = [&](const Group &group) { return chooseSchedule(group, *cpu); };
  if (!cpu || failed(selectSchedules(getOperation(), choose)))
    signalPassFailure();
}

void ConvertLinalgToCPUPass::runOnOperation() {
  ModuleOp module = getOperation();
  const Cpu *cpu = lookUpCpu(module, target);
  if (!cpu || failed(replaceKernels(
                  module, ModuleOp::create(module.getLoc(), "kernels"),
                  [&](plan::KernelOp kernel) { return emit(kernel, *cpu); })))
    signalPassFailure();
}
