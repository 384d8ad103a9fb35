//===- Contest.cpp - The schedules that compete for a kernel --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/Tuning/Contest.h"

#include "Conversion/LinalgToCPU/Matmul/IntegerCosts.h"
#include "Conversion/LinalgToGPU/Matmul/CostModel.h"
#include "Conversion/LinalgToGPU/Streamed/SelectStream.h"
#include "Emit/Kernel.h"
#include "QDQ/Support/Host.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace qdq;

/// Each takes as long to compile as the kernel itself.
constexpr size_t kMaxGpuSchedules = 5;
/// A symbolic size is timed at up to this, unless a variant serves larger ones.
constexpr int64_t kTypicalSize = 256;
/// A trial must fit on a card beside whatever else is there.
constexpr int64_t kMaxTrialBytes = int64_t(1) << 31;

int64_t SymbolValues::evaluate(const Extent &extent) const {
  return extent
      .substitute([&](const Extent::Factor &symbol) -> Extent {
        return byName.lookup(symbol.name);
      })
      .getNumber();
}

/// A kernel may rely on the range of an index or a divisor that it loads, which
/// other data need not keep to.
static bool takesAnyData(plan::KernelOp kernel) {
  auto visit = [](Operation *op) {
    bool divides =
        isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
            arith::FloorDivSIOp, arith::CeilDivSIOp, arith::CeilDivUIOp>(op);
    return isa<tensor::ExtractOp, plan::ScatterOp>(op) ||
                   (divides && !matchPattern(op->getOperand(1), m_Constant()))
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  return !kernel.walk(visit).wasInterrupted();
}

/// Whether a run at `values` would launch `kernel`, as far as they alone can
/// tell.
static bool isLaunched(plan::KernelOp kernel, const SymbolValues &values) {
  auto mayReach = [&](const Extent &extent, int64_t least) {
    bool isKnown = true;
    extent.forEachSymbol([&](const Extent::Factor &symbol) {
      isKnown &= values.byName.contains(symbol.name);
    });
    return !isKnown || values.evaluate(extent) >= least;
  };
  bool isAccepted = true, isDispatched = false;
  for (auto function :
       kernel->getParentOfType<ModuleOp>().getOps<func::FuncOp>()) {
    for (auto require : function.getOps<plan::RequireOp>())
      isAccepted &= mayReach(require.getSlack(), 0);
    for (auto dispatch : function.getOps<plan::DispatchOp>())
      isDispatched |= dispatch.getKernel() == kernel.getName() &&
                      mayReach(dispatch.getGuard(), 1);
  }
  return isAccepted && isDispatched;
}

static std::optional<SymbolValues> findTrial(plan::KernelOp kernel,
                                             const Scenario &scenario) {
  SymbolValues values;
  auto add = [&](const Extent &size) {
    size.forEachSymbol([&](const Extent::Factor &symbol) {
      int64_t value =
          scenario[Extent::getSymbol(symbol.name, symbol.min, symbol.max)];
      values.byName[symbol.name] = std::clamp(value, symbol.min, symbol.max);
    });
  };
  auto addShape = [&](Type type) {
    llvm::for_each(plan::getExtents(type), add);
  };
  llvm::for_each(kernel.getArgumentTypes(), addShape);
  for (Operation &op : kernel.front()) {
    llvm::for_each(op.getResultTypes(), addShape);
    if (auto size = dyn_cast<plan::SizeOp>(op))
      add(plan::getExtent(size.getResult()));
  }

  int64_t bytes = 0;
  for (Type type : llvm::concat<const Type>(kernel.getArgumentTypes(),
                                            kernel.getResultTypes())) {
    int64_t own = values.evaluate(plan::getStorageBytes(type));
    if (own <= 0 || own > kMaxTrialBytes - bytes)
      return std::nullopt;
    bytes += own;
  }
  if (!isLaunched(kernel, values))
    return std::nullopt;
  return values;
}

/// Adds trials at both ends of the sizes that the variant serves. Gives the
/// scenario of the upper one.
static Scenario addTrials(Contest &contest, const Matmul &matmul) {
  auto add = [&](const Scenario &scenario) {
    std::optional<SymbolValues> trial = findTrial(contest.kernel, scenario);
    if (trial)
      contest.trials.push_back(std::move(*trial));
    return trial.has_value();
  };
  const Variant &variant = contest.variant;
  Extents sizes = {variant.size, matmul.m, matmul.batch, matmul.n};
  const Extent *size = llvm::find_if_not(sizes, std::mem_fn(&Extent::isNumber));
  if (size == sizes.end()) {
    add(Scenario());
    return Scenario();
  }

  int64_t least = 1;
  if (variant.number > 0)
    least += Variant::list(contest.kernel.getScheduleAttr())[variant.number - 1]
                 .limit;
  int64_t most =
      std::min(size->getMax(), variant.limit != kNoLimit
                                   ? variant.limit
                                   : std::max(2 * least, kTypicalSize));
  // A guard may leave the largest sizes to another kernel.
  while (most >= least && !add(Scenario(*size, most)))
    most /= 2;
  if (least < most)
    add(Scenario(*size, std::max(least, most / 8)));
  return Scenario(*size, most);
}

static void addGpuRivals(Contest &contest, const Matmul &matmul,
                         const Scenario &scenario, const Chip &chip) {
  auto add = [&](Attribute schedule) {
    if (contest.schedules.size() < kMaxGpuSchedules &&
        schedule != contest.variant.schedule)
      contest.schedules.push_back(schedule);
  };
  auto streamed = dyn_cast<plan::StreamedAttr>(contest.variant.schedule);
  if (!streamed) {
    for (const TileLayout &tiling :
         rankTilings(chip, matmul, scenario, kMaxGpuSchedules))
      add(tiling.getAttr(contest.kernel.getContext()));
    return;
  }
  IndexSpace space;
  Prologue prologue(analyzeStage(space, matmul.lhs.value));
  for (const RankedStream &rival :
       rankStreams(chip, matmul, prologue, scenario[matmul.m], streamed))
    add(rival.schedule);
}

static void addBlockings(Contest &contest, const Matmul &matmul,
                         const Cpu &cpu) {
  MLIRContext *context = contest.kernel.getContext();
  std::optional<ScaledWeights> weights = ScaledWeights::match(matmul.rhs.value);
  FailureOr<TileSizes> own = TileSizes::get(
      contest.kernel, cast<plan::BlockedAttr>(contest.variant.schedule), cpu,
      matmul, weights);
  if (failed(own))
    return;
  TileSizes best = selectTileSizes(own->algorithm, cpu, matmul, weights);
  // Any other is the user's.
  if (best.getAttr(context) != contest.variant.schedule)
    return;
  for (const TileSizes &other : best.getNeighbors(cpu, matmul, weights))
    if (Attribute schedule = other.getAttr(context);
        !llvm::is_contained(contest.schedules, schedule))
      contest.schedules.push_back(schedule);
}

std::optional<Contest> Contest::get(plan::KernelOp kernel,
                                    const Variant &variant, StringRef target) {
  auto tiled = dyn_cast<plan::TiledAttr>(variant.schedule);
  bool isChosenByCost = isCpuTarget(target)
                            ? isa<plan::BlockedAttr>(variant.schedule)
                            : isa<plan::StreamedAttr>(variant.schedule) ||
                                  (tiled && !tiled.getGiven());
  // Partial results have a row for each workgroup, and so fix the grid.
  if (!isChosenByCost || kernel.getPartials() || !takesAnyData(kernel))
    return std::nullopt;
  IndexSpace space;
  Group group = analyzeKernel(space, kernel);
  std::optional<Matmul> matmul;
  if (group.getMatmul() && group.hasFusibleMatmul())
    matmul = Matmul::match(group.getMatmul()->value.getDefiningOp());
  if (!matmul)
    return std::nullopt;

  Contest contest{kernel, variant, {variant.schedule}, {}};
  Scenario scenario = addTrials(contest, *matmul);
  if (contest.trials.empty())
    return std::nullopt;
  if (isCpuTarget(target))
    addBlockings(contest, *matmul, cantFail(lookUpCpu(target)));
  else
    addGpuRivals(contest, *matmul, scenario, cantFail(lookUpChip(target)));
  if (contest.schedules.size() == 1)
    return std::nullopt;
  return contest;
}
