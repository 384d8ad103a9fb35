//===- LinalgToGPU.cpp - Schedules kernels and emits them -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Matmul.h"
#include "Conversion/LinalgToGPU/Attention/Launches.h"
#include "Conversion/LinalgToGPU/Builder/EarlyLoads.h"
#include "Conversion/LinalgToGPU/Builder/IndexWidth.h"
#include "Conversion/LinalgToGPU/Builder/SizeTable.h"
#include "Conversion/LinalgToGPU/Irregular/Irregular.h"
#include "Conversion/LinalgToGPU/Schedules/ExplainSchedule.h"
#include "Conversion/LinalgToGPU/Schedules/Schedules.h"
#include "Emit/Flags.h"
#include "QDQ/Conversion/LinalgToGPU/Passes.h"
#include "QDQ/Dialect/Plan/Target.h"

#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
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

static LogicalResult emitRoot(plan::KernelOp kernel, GPUBuilder &builder) {
  return TypeSwitch<Attribute, LogicalResult>(builder.getVariant().schedule)
      .Case<plan::PointwiseAttr, plan::RowsAttr, plan::TiledAttr,
            plan::StreamedAttr, plan::ChainedAttr, plan::OnlineAttr>(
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
  Index start = thread.workgroup * builder.getNumThreads();
  Extent threads = builder.getNumWorkgroups() * builder.getNumThreads();
  Extent trips = divideCeil(count, threads);
  // Most workgroups have no share, and should not pay to set a loop up.
  builder.emitIf(
      trips.isNumber() ? nullptr : *builder.isWithin(start, count), [&] {
        builder.emitLoop(trips, {}, [&](const Index &trip, ValueRange) {
          Index number = trip * threads + start + thread.id;
          builder.emitIf(*builder.isWithin(number, count), [&] {
            body(builder.addVariable(builder.materialize(number), count));
          });
          return SmallVector<Value>();
        });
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

static EmittedKernel finish(GPUBuilder &builder, unsigned indexBits) {
  EmittedKernel emitted{builder.takeFunction().getOperation(),
                        builder.getGrid()[0], builder.getNumThreads()};
  emitted.gridY = builder.getGrid()[1];
  emitted.sizes = Extents(builder.getSizes());
  emitted.sizeBits = indexBits;
  return emitted;
}

static FailureOr<EmittedKernel> emitFunction(plan::KernelOp kernel,
                                             const Chip &chip,
                                             const Variant &variant,
                                             unsigned indexBits) {
  GPUBuilder builder(kernel, chip, variant, indexBits);
  auto emitOwnRoot = [&] { return emitRoot(kernel, builder); };
  plan::PartialsOp partials = kernel.getPartials();
  if (failed(partials ? emitWithPartials(partials, builder, emitOwnRoot)
                      : emitOwnRoot()))
    return failure();
  emitChecks(kernel, builder);
  EmittedKernel emitted = finish(builder, indexBits);
  // With many rows, the sums need the registers.
  if (auto streamed = dyn_cast<plan::StreamedAttr>(variant.schedule);
      streamed && streamed.getTile()[0] < kFragmentSize)
    issueLoadsEarly(emitted.function->getRegion(0).front());
  return emitted;
}

/// Appends `main` to `functions`, between those that attention has around it.
static void addLaunches(KernelVariants &functions, EmittedKernel main,
                        plan::KernelOp kernel, const Chip &chip,
                        const Variant &variant) {
  auto online = dyn_cast<plan::OnlineAttr>(variant.schedule);
  StringRef name = SymbolTable::getSymbolName(*main.function);
  auto add = [&, isChosen = main.isChosen, bits = unsigned(main.sizeBits)](
                 StringRef suffix, const Extent &isNeeded,
                 function_ref<void(GPUBuilder &)> emit) {
    if (isNeeded == 0)
      return;
    GPUBuilder builder(kernel, chip, variant, bits);
    emit(builder);
    EmittedKernel &added = functions.emplace_back(finish(builder, bits));
    added.isChosen = isChosen * isNeeded;
    added.isAuxiliary = true;
    SymbolTable::setSymbolName(*added.function, (name + suffix).str());
  };
  if (online)
    add("_update", needsUpdate(kernel, online),
        [&](GPUBuilder &builder) { emitUpdate(kernel, builder); });
  functions.push_back(std::move(main));
  if (online)
    add("_combine", needsCombine(online),
        [&](GPUBuilder &builder) { emitCombine(kernel, online, builder); });
}

static FailureOr<KernelVariants> emitIrregular(plan::KernelOp kernel,
                                               Attribute schedule,
                                               const Chip &chip,
                                               const Extent &isNarrow) {
  KernelVariants functions;
  Variant variant{schedule};
  for (unsigned bits : {32, 64}) {
    Extent isChosen = bits == 32 ? isNarrow : 1 - isNarrow;
    if (isChosen == 0)
      continue;
    auto emit = [&](StringRef suffix, function_ref<void(GPUBuilder &)> body) {
      GPUBuilder builder(kernel, chip, variant, bits);
      body(builder);
      if (suffix.empty())
        emitChecks(kernel, builder);
      EmittedKernel emitted = finish(builder, bits);
      StringRef width = bits == 64 && isNarrow != 0 ? "_wide" : "";
      SymbolTable::setSymbolName(*emitted.function,
                                 (kernel.getName() + width + suffix).str());
      return emitted;
    };
    irregular::Launches launches{emit};
    if (failed(irregular::addLaunches(kernel, schedule, chip, launches)))
      return failure();
    for (EmittedKernel &function : launches.functions)
      functions.emplace_back(std::move(function)).isChosen *= isChosen;
  }
  return functions;
}

static FailureOr<KernelVariants> emit(plan::KernelOp kernel, const Chip &chip,
                                      const Extent &isNarrow) {
  Attribute schedule = selectSchedule(kernel, chip);
  if (irregular::findUnderReshapes(kernel.getRoot()))
    return emitIrregular(kernel, schedule, chip, isNarrow);
  plan::PartialsOp partials = kernel.getPartials();
  if (std::optional<Extent> rows =
          partials ? countPartials(kernel, schedule) : std::nullopt;
      rows && getShape(partials)[0] != *rows)
    return partials.emitOpError("expected a row for each of the schedule's ")
           << rows->str() << " workgroups, but got " << partials.getType();

  KernelVariants functions;
  for (const Variant &variant : Variant::list(schedule)) {
    OwningOpRef<plan::KernelOp> copy;
    if (variant.schedule != schedule)
      copy = variant.specialize(kernel);
    // The last variant has no limit, so it can take all runs that need 64 bits,
    // unless partial results tie each size to its own grid.
    Extent takesWide = partials ? variant.isChosen : variant.limit == kNoLimit;
    for (const auto &[bits, isChosen] :
         {std::pair(32, isNarrow * variant.isChosen),
          std::pair(64, (1 - isNarrow) * takesWide)}) {
      if (isChosen == 0)
        continue;
      FailureOr<EmittedKernel> emitted =
          emitFunction(copy ? *copy : kernel, chip, variant, bits);
      if (failed(emitted))
        return failure();
      emitted->isChosen = isChosen;
      if (bits == 64 && isNarrow != 0)
        SymbolTable::setSymbolName(*emitted->function,
                                   variant.getName(kernel) + "_wide");
      addLaunches(functions, std::move(*emitted), copy ? *copy : kernel, chip,
                  variant);
    }
  }
  return functions;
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
  if (!target || failed(plan::setTarget(getOperation(), target->name)))
    return signalPassFailure();
  for (auto kernel : getOperation().getOps<plan::KernelOp>()) {
    if (failed(verifyIsEmittable(kernel)))
      return signalPassFailure();
    kernel.setScheduleAttr(selectSchedule(kernel, *target));
    remarkOnSchedule(kernel, *target);
  }
}

void ConvertLinalgToGPUPass::runOnOperation() {
  ModuleOp module = getOperation();
  const Chip *target = lookUpChip(module, chip);
  if (!target || failed(plan::setTarget(module, target->name)))
    return signalPassFailure();
  // The plan may be past this stage.
  if (!module.getOps<gpu::GPUModuleOp>().empty())
    return;

  for (auto kernel : module.getOps<plan::KernelOp>())
    if (failed(verifyIsEmittable(kernel)))
      return signalPassFailure();
  IndexWidths widths(module);
  widths.requireNarrow(module);
  GrowingSymbols growing(module);

  OpBuilder builder(&getContext());
  module->setAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                  builder.getUnitAttr());
  auto container =
      gpu::GPUModuleOp::create(builder, module.getLoc(), "kernels");
  if (failed(replaceKernels(module, container, [&](plan::KernelOp kernel) {
        FailureOr<KernelVariants> variants =
            emit(kernel, *target, widths.isNarrow(kernel));
        // Launches that share a function must agree on its arguments.
        if (succeeded(variants) &&
            llvm::all_of(*variants, [](const EmittedKernel &variant) {
              return bool(variant.function);
            }))
          for (EmittedKernel &variant : *variants)
            moveSizesToTable(variant, growing);
        return variants;
      })))
    signalPassFailure();
}
