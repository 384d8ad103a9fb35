//===- LinalgToCPU.cpp - Schedules kernels and emits them -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Irregular/Irregular.h"
#include "Conversion/LinalgToCPU/Schedules/Online.h"
#include "Conversion/LinalgToCPU/Schedules/Schedules.h"
#include "Emit/Flags.h"
#include "QDQ/Conversion/LinalgToCPU/Passes.h"
#include "QDQ/Dialect/Plan/Target.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Verifier.h"
#include "llvm/ADT/TypeSwitch.h"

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

static EmittedKernel finish(CPUBuilder &builder) {
  return {builder.takeFunction().getOperation(), builder.getGrid(), /*block=*/1,
          builder.getWorkspaceBytes(), Extents(builder.getSizes())};
}

static EmittedKernel emitVariant(plan::KernelOp kernel, const Cpu &cpu,
                                 function_ref<void(CPUBuilder &)> emitRoot) {
  CPUBuilder builder(kernel, cpu);
  emitUniformReductions(builder);
  emitRoot(builder);
  emitFlags(kernel, builder, builder.getEvaluator(),
            llvm::to_vector(builder.getResultBuffers()), cpu.getLanes(),
            [&](const Extent &count, auto body) {
              builder.emitFurtherParallelLoop(count, body);
            });
  return finish(builder);
}

static FailureOr<KernelVariants> emitMatmul(plan::KernelOp kernel,
                                            const Group &group,
                                            plan::BlockedAttr schedule,
                                            const Cpu &cpu) {
  FailureOr<Matmul> matmul = getFusedMatmul(kernel, group);
  if (failed(matmul))
    return failure();
  FailureOr<TileSizes> many = TileSizes::get(
      kernel, schedule, cpu, *matmul, ScaledWeights::match(matmul->rhs.value));
  if (failed(many))
    return failure();

  KernelVariants variants;
  auto add = [&](const TileSizes &sizes) -> EmittedKernel & {
    return variants.emplace_back(
        emitVariant(kernel, cpu, [&](CPUBuilder &builder) {
          emitBlocked(builder, *matmul, sizes);
        }));
  };
  std::optional<TileSizes> few = selectForFewRows(*many, cpu, *matmul);
  if (few)
    many->leastRows = few->rows + 1;
  add(*many);
  if (few) {
    Extent hasMany = getIndicator(matmul->m, many->leastRows);
    variants.front().isChosen = hasMany;
    add(*few).isChosen = 1 - hasMany;
    SymbolTable::setSymbolName(*variants.back().function,
                               (kernel.getName() + "_few_rows").str());
  }
  if (const Extent &bytes = variants.front().workspace;
      isLess(UINT32_MAX, bytes))
    return kernel.emitOpError("expected a workspace below 4 GiB, but needs ")
           << bytes.str() << " bytes";
  return variants;
}

static FailureOr<KernelVariants> emitAttention(plan::KernelOp kernel,
                                               plan::OnlineAttr schedule,
                                               const Cpu &cpu) {
  std::optional<Attention> attention = Attention::find(kernel);
  if (!attention || !cast<plan::ReturnOp>(kernel.front().getTerminator())
                         .getUpdates()
                         .empty())
    return kernel.emitOpError("expected attention with no updates for a "
                              "plan.online schedule on a CPU");
  int64_t panel =
      std::max<int64_t>(getRegisterVectors(cpu) * cpu.getLanes(), 16);
  if (llvm::product_of(schedule.getWaves()) != 1 ||
      schedule.getTile()[1] % panel != 0)
    return kernel.emitOpError("expected one wave and a multiple of ")
           << panel << " keys on a CPU, but got " << schedule;

  KernelVariants functions;
  auto add = [&](StringRef suffix, const Extent &isChosen,
                 function_ref<void(CPUBuilder &)> emitRoot) {
    if (isChosen == 0)
      return;
    EmittedKernel &added =
        functions.emplace_back(emitVariant(kernel, cpu, emitRoot));
    added.isChosen = isChosen;
    SymbolTable::setSymbolName(*added.function,
                               (kernel.getName() + suffix).str());
  };
  // With a symbolic number of queries, the first few take one work item each.
  constexpr int64_t kFewRows = 4;
  int64_t rows = schedule.getTile().front(), group = attention->groupSize;
  Extent hasMany = 1;
  if (!attention->rows.isNumber() && group <= kMaxUnstagedRows && group < rows)
    hasMany = getIndicator(attention->rows, std::max(group, kFewRows) + 1);
  add("", hasMany, [&](CPUBuilder &builder) {
    emitOnline(builder, *attention, schedule, rows);
  });
  add("_few_rows", 1 - hasMany, [&](CPUBuilder &builder) {
    emitOnline(builder, *attention, schedule, group);
  });
  add("_combine", minimum(schedule.getSplits() - 1, 1),
      [&](CPUBuilder &builder) { emitCombine(builder, *attention, schedule); });
  functions.back().isAuxiliary = schedule.getSplits() != 1;
  return functions;
}

static KernelVariants emitIrregular(plan::KernelOp kernel, Operation *op,
                                    int64_t width, const Cpu &cpu) {
  KernelVariants functions;
  functions.push_back(emitVariant(kernel, cpu, [&](CPUBuilder &builder) {
    TypeSwitch<Operation *>(op)
        .Case([&](irregular::TopKOp own) { emitTopK(builder, own, width); })
        .Case([&](irregular::ScanOp own) { emitScan(builder, own, width); })
        .Case([&](irregular::ScatterOp own) { emitInit(builder, own, width); })
        .Case([&](irregular::SuppressOp own) {
          emitSuppress(builder, own, width);
        });
  }));
  if (auto scatter = dyn_cast<irregular::ScatterOp>(op)) {
    CPUBuilder builder(kernel, cpu);
    emitUpdates(builder, scatter, width);
    functions.push_back(finish(builder));
    functions.back().isChosen =
        getIndicator(getNumElements(scatter.getUpdates()), 1);
    SymbolTable::setSymbolName(*functions.back().function,
                               (kernel.getName() + "_updates").str());
  }
  return functions;
}

static FailureOr<KernelVariants> emit(plan::KernelOp kernel, const Cpu &cpu) {
  if (plan::PartialsOp partials = kernel.getPartials())
    return partials.emitOpError("cannot be part of a kernel for a CPU");
  IndexSpace space;
  Group group = analyzeKernel(space, kernel);
  Attribute schedule = getSchedule(kernel, group, [&](const Group &group) {
    return chooseSchedule(group, cpu);
  });
  if (auto blocked = dyn_cast<plan::BlockedAttr>(schedule))
    return emitMatmul(kernel, group, blocked, cpu);
  if (auto online = dyn_cast<plan::OnlineAttr>(schedule))
    return emitAttention(kernel, online, cpu);
  auto vectorized = dyn_cast<plan::VectorizedAttr>(schedule);
  if (!vectorized)
    return kernel.emitOpError("expected a schedule for a CPU, but got ")
           << schedule;
  if (Operation *op = irregular::findUnderReshapes(kernel.getRoot()))
    return emitIrregular(kernel, op, vectorized.getWidth(), cpu);

  KernelVariants variants;
  variants.push_back(emitVariant(kernel, cpu, [&](CPUBuilder &builder) {
    (prefersRows(builder.getGroup()) ? emitRows : emitPointwise)(
        builder, vectorized.getWidth());
  }));
  return variants;
}

void SelectCPUSchedulesPass::runOnOperation() {
  const Cpu *cpu = lookUpCpu(getOperation(), target);
  auto choose = [&](const Group &group) { return chooseSchedule(group, *cpu); };
  if (!cpu || failed(plan::setTarget(getOperation(), cpu->name)) ||
      failed(selectSchedules(getOperation(), choose)))
    signalPassFailure();
}

void ConvertLinalgToCPUPass::runOnOperation() {
  ModuleOp module = getOperation();
  const Cpu *cpu = lookUpCpu(module, target);
  if (!cpu || failed(plan::setTarget(module, cpu->name)))
    return signalPassFailure();
  // The plan may be past this stage.
  if (!module.getOps<ModuleOp>().empty())
    return;
  if (failed(replaceKernels(
          module, ModuleOp::create(module.getLoc(), "kernels"),
          [&](plan::KernelOp kernel) { return emit(kernel, *cpu); })) ||
      failed(verify(module)))
    signalPassFailure();
}
