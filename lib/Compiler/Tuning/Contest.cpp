//===- Contest.cpp - The schedules that compete for a kernel --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/Tuning/Contest.h"

#include "Conversion/LinalgToCPU/Matmul/TileSizes.h"
#include "Conversion/LinalgToGPU/Matmul/CostModel.h"
#include "Emit/Kernel.h"
#include "QDQ/Support/Host.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace qdq;

/// Each takes as long to compile as the kernel itself.
constexpr size_t kMaxTilings = 5;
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

/// The two ends of the sizes that `variant` serves, the larger first.
static SmallVector<Scenario, 2> listScenarios(plan::KernelOp kernel,
                                              const Variant &variant,
                                              const Matmul &matmul) {
  Extents sizes = {variant.size, matmul.m, matmul.batch, matmul.n};
  const Extent *size = llvm::find_if_not(sizes, std::mem_fn(&Extent::isNumber));
  if (size == sizes.end())
    return {Scenario()};
  int64_t least = 1;
  if (variant.number > 0)
    least += Variant::list(kernel.getScheduleAttr())[variant.number - 1].limit;
  int64_t most = variant.limit != kNoLimit ? variant.limit
                                           : std::max(2 * least, kTypicalSize);
  most = std::min(most, size->getMax());
  return {Scenario(*size, most), Scenario(*size, std::max(least, most / 8))};
}

/// Whether a run would accept `values`, as far as they alone can tell.
static bool meetRequirements(const SymbolValues &values, ModuleOp plan) {
  for (auto function : plan.getOps<func::FuncOp>())
    for (auto require : function.getOps<plan::RequireOp>()) {
      bool isKnown = true;
      require.getSlack().forEachSymbol([&](const Extent::Factor &symbol) {
        isKnown &= values.byName.contains(symbol.name);
      });
      if (isKnown && values.evaluate(require.getSlack()) < 0)
        return false;
    }
  return true;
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
  if (!meetRequirements(values, kernel->getParentOfType<ModuleOp>()))
    return std::nullopt;
  return values;
}

static void addTilings(Contest &contest, const Matmul &matmul,
                       const Scenario &scenario, const Chip &chip) {
  for (const TileLayout &tiling :
       rankTilings(chip, matmul, scenario, kMaxTilings))
    if (Attribute schedule = tiling.getAttr(contest.kernel.getContext());
        contest.schedules.size() < kMaxTilings &&
        schedule != contest.variant.schedule)
      contest.schedules.push_back(schedule);
}

static void addBlockings(Contest &contest, const Matmul &matmul,
                         const Cpu &cpu) {
  MLIRContext *context = contest.kernel.getContext();
  std::optional<ScaledWeights> weights = ScaledWeights::match(matmul.rhs.value);
  TileSizes best = TileSizes::select(cpu, matmul, weights);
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
  // Partial results have a row for each workgroup, and so fix the grid.
  auto tiled = dyn_cast<plan::TiledAttr>(variant.schedule);
  bool isFree = isCpuTarget(target)
                    ? isa<plan::BlockedAttr>(variant.schedule)
                    : tiled && !tiled.getGiven() && !kernel.getPartials();
  if (!isFree || !takesAnyData(kernel))
    return std::nullopt;
  IndexSpace space;
  Group group = analyzeKernel(space, kernel);
  std::optional<Matmul> matmul;
  if (group.getMatmul() && group.hasFusibleMatmul())
    matmul = Matmul::match(group.getMatmul()->value.getDefiningOp());
  if (!matmul)
    return std::nullopt;

  Contest contest{kernel, variant, {variant.schedule}, {}};
  SmallVector<Scenario, 2> scenarios = listScenarios(kernel, variant, *matmul);
  for (const Scenario &scenario : scenarios)
    if (std::optional<SymbolValues> trial = findTrial(kernel, scenario))
      contest.trials.push_back(std::move(*trial));
  if (tiled)
    addTilings(contest, *matmul, scenarios.front(),
               cantFail(lookUpChip(target)));
  else
    addBlockings(contest, *matmul, cantFail(lookUpCpu(target)));
  if (contest.trials.empty() || contest.schedules.size() == 1)
    return std::nullopt;
  return contest;
}
