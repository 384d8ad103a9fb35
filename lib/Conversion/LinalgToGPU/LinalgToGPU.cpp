//===- LinalgToGPU.cpp - Schedules kernels and emits them -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Matmul.h"
#include "Conversion/LinalgToGPU/Schedules/Schedules.h"
#include "Emit/Flags.h"
#include "QDQ/Conversion/LinalgToGPU/Passes.h"

#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace qdq {
#define GEN_PASS_DEF_CONVERTLINALGTOGPUPASS
#define GEN_PASS_DEF_SELECTGPUSCHEDULESPASS
#include "QDQ/Conversion/LinalgToGPU/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;

static Attribute chooseSchedule(const Group &group, const Chip &chip) {
  if (plan::RowsAttr rows = selectRows(group, chip))
    return rows;
  return selectPointwise(group, chip);
}

Attribute qdq::selectSchedule(plan::KernelOp kernel, const Group &group,
                              const Chip &chip) {
  return getSchedule(kernel, group, [&](const Group &group) {
    return chooseSchedule(group, chip);
  });
}

static LogicalResult emitRoot(plan::KernelOp kernel, GPUBuilder &builder) {
  return TypeSwitch<Attribute, LogicalResult>(
             selectSchedule(kernel, builder.getGroup(), builder.getChip()))
      .Case<plan::PointwiseAttr, plan::RowsAttr, plan::TiledAttr,
            plan::ChainedAttr>(
          [&](auto schedule) { return emitKernel(kernel, schedule, builder); })
      .Default([&](Attribute other) {
        return kernel.emitOpError("expected a schedule for a GPU, but got ")
               << other;
      });
}

/// Thread `t` of the grid's `n` takes the numbers `t`, `t + n`, and so on.
static void shareOverGrid(GPUBuilder &builder, const Extent &count,
                          function_ref<void(const Index &)> body) {
  const GPUBuilder::Thread &thread = builder.getThread();
  Index first = thread.workgroup * builder.getNumThreads() + thread.id;
  Extent threads = builder.getNumWorkgroups() * builder.getNumThreads();
  builder.emitLoop(
      divideCeil(count, threads), {}, [&](const Index &trip, ValueRange) {
        Index number = trip * threads + first;
        builder.emitIf(*builder.isWithin(number, count), [&] {
          body(builder.addVariable(builder.materialize(number), count));
        });
        return SmallVector<Value>();
      });
}

static void emitChecks(plan::KernelOp kernel, GPUBuilder &builder) {
  // Indices and divisors mostly have 32 bits or more.
  constexpr int64_t kMaxWidth = kVectorBits / 32;
  auto results = llvm::map_to_vector(
      llvm::seq(kernel.getNumResults()),
      [&](unsigned number) { return builder.getResultBuffer(number); });
  emitFlags(kernel, builder, builder.getEvaluator(), results, kMaxWidth,
            [&](const Extent &count, auto body) {
              shareOverGrid(builder, count, body);
            });
}

static FailureOr<KernelVariants> emit(plan::KernelOp kernel, const Chip &chip) {
  GPUBuilder builder(kernel, chip);
  auto emitOwnRoot = [&] { return emitRoot(kernel, builder); };
  plan::PartialsOp partials = kernel.getPartials();
  if (failed(partials ? emitWithPartials(partials, builder, emitOwnRoot)
                      : emitOwnRoot()))
    return failure();
  emitChecks(kernel, builder);
  KernelVariants variants;
  variants.push_back({builder.takeFunction().getOperation(),
                      builder.getNumWorkgroups(), builder.getNumThreads(),
                      /*workspace=*/0, Extents(builder.getSizes()),
                      builder.hasNarrowIndices() ? 32 : 64});
  return variants;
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
  auto choose = [&](const Group &group) {
    return chooseSchedule(group, *target);
  };
  if (!target || failed(selectSchedules(getOperation(), choose)))
    signalPassFailure();
}

void ConvertLinalgToGPUPass::runOnOperation() {
  ModuleOp module = getOperation();
  const Chip *target = lookUpChip(module, chip);
  if (!target)
    return signalPassFailure();

  OpBuilder builder(&getContext());
  module->setAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                  builder.getUnitAttr());
  auto container =
      gpu::GPUModuleOp::create(builder, module.getLoc(), "kernels");
  if (failed(replaceKernels(module, container, [&](plan::KernelOp kernel) {
        return emit(kernel, *target);
      })))
    signalPassFailure();
}
