//===- FuseAttention.cpp - Fuses attention into one kernel ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Attention.h"
#include "Conversion/LinalgToGPU/Schedules/RowStages.h"
#include "Conversion/LinalgToGPU/Schedules/Schedules.h"
#include "QDQ/Conversion/LinalgToGPU/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"

namespace qdq {
#define GEN_PASS_DEF_CHAINGPUKERNELSPASS
#include "QDQ/Conversion/LinalgToGPU/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;
using plan::DispatchOp;

/// The scores, the probabilities, and a few statistics of their rows.
constexpr size_t kMaxStages = 6;
/// The limit of the first variant, where rows have a symbolic length.
constexpr int64_t kShortRow = 128;

namespace {
struct ChainSchedule {
  /// For rows up to this length.
  int64_t limit;
  plan::ChainedAttr strips;
  /// Of the last matmul and the first.
  SmallVector<plan::TiledAttr, 2> tilings;
};

class Chainer {
public:
  Chainer(SymbolTable &symbols, const Chip &chip)
      : symbols(symbols), chip(chip) {}

  /// Makes `first` the start of a chain, if it can be.
  void tryToChain(DispatchOp first);

private:
  plan::KernelOp getKernel(DispatchOp dispatch) {
    return symbols.lookup<plan::KernelOp>(dispatch.getKernel());
  }
  bool hasMatmul(DispatchOp dispatch) {
    return llvm::any_of(getKernel(dispatch).front(),
                        [](Operation &op) { return isScheduledMatmul(&op); });
  }
  SmallVector<DispatchOp> findStages(DispatchOp first);
  OwningOpRef<plan::KernelOp> merge(ArrayRef<DispatchOp> stages,
                                    SetVector<Value> &inputs);
  std::optional<ChainSchedule> tryStrips(const RowStages &chain, int64_t rows,
                                         int64_t columns, int64_t limit);
  std::optional<ChainSchedule> select(const RowStages &chain, int64_t limit,
                                      bool mayStream);
  LogicalResult schedule(plan::KernelOp kernel, const RowStages &chain);

  SymbolTable &symbols;
  const Chip &chip;
};

struct ChainGPUKernelsPass
    : qdq::impl::ChainGPUKernelsPassBase<ChainGPUKernelsPass> {
  using Base::Base;
  void runOnOperation() override;
};
} // namespace

/// All dispatches from `first` to the next matmul, if that is the only way out.
SmallVector<DispatchOp> Chainer::findStages(DispatchOp first) {
  SmallVector<DispatchOp> stages = {first};
  DispatchOp last;
  for (size_t next = 0; next < stages.size(); ++next) {
    for (Operation *user : stages[next]->getUsers()) {
      auto reader = dyn_cast<DispatchOp>(user);
      if (!reader || stages.size() == kMaxStages)
        return {};
      if (reader == last || llvm::is_contained(stages, reader))
        continue;
      if (!hasMatmul(reader))
        stages.push_back(reader);
      else if (std::exchange(last, reader))
        return {};
    }
  }
  if (!last || stages.size() == 1)
    return {};
  stages.push_back(last);
  llvm::sort(stages, [](DispatchOp lhs, DispatchOp rhs) {
    return lhs->isBeforeInBlock(rhs);
  });
  return stages.back() == last ? stages : SmallVector<DispatchOp>();
}

OwningOpRef<plan::KernelOp> Chainer::merge(ArrayRef<DispatchOp> stages,
                                           SetVector<Value> &inputs) {
  SmallVector<Location> locations;
  for (DispatchOp stage : stages) {
    locations.push_back(stage.getLoc());
    for (Value input : stage.getInputs())
      if (!llvm::is_contained(stages, input.getDefiningOp()))
        inputs.insert(input);
  }
  DispatchOp last = stages.back();
  OpBuilder builder(last.getContext());
  auto kernel = plan::KernelOp::create(
      builder, builder.getFusedLoc(locations),
      ("chain_" + last.getKernel().rsplit('_').second).str(),
      builder.getFunctionType(ValueRange(inputs.getArrayRef()).getTypes(),
                              last.getResultTypes()));

  builder.setInsertionPointToStart(&kernel.front());
  IRMapping mapping;
  mapping.map(inputs, kernel.getArguments());
  for (DispatchOp stage : stages) {
    plan::KernelOp own = getKernel(stage);
    for (auto [argument, input] :
         llvm::zip_equal(own.getArguments(), stage.getInputs()))
      mapping.map(argument, mapping.lookup(input));
    for (Operation &op : own.front().without_terminator())
      builder.clone(op, mapping);
    Value root = mapping.lookup(own.getRoot());
    if (stage == last)
      plan::ReturnOp::create(builder, kernel.getLoc(), root,
                             /*partials=*/Value());
    else
      mapping.map(
          stage.getResult(0),
          plan::StageOp::create(builder, root.getLoc(), root).getResult());
  }
  return kernel;
}

static Matmul getMatmul(Value stage) {
  IndexSpace space;
  return *Matmul::match(
      analyzeStage(space, stage).getMatmul()->value.getDefiningOp());
}

/// Gives nothing if such strips do not fit a compute unit.
std::optional<ChainSchedule> Chainer::tryStrips(const RowStages &chain,
                                                int64_t rows, int64_t columns,
                                                int64_t limit) {
  MLIRContext *context = chain.stages.front().getContext();
  // The stages that reduce rows need a little for themselves.
  constexpr int64_t kReservedBytes = 512;
  // In a chain that streams, both matmuls hold their registers at once. Each
  // gets the common ones, for addresses and for spare, and half of the rest.
  // Past the first 256, registers are of use only for a few sums.
  constexpr int64_t kCommonRegisters = 96, kUsefulRegisters = 320;
  // With short rows a wave's time goes into starting and ending, so they get
  // few.
  int64_t threads = columns ? kDefaultThreads : 4 * chip.getWaveSize();
  Extent length = chain.getRowLength(chain.stages.front());
  if (!length.isNumber() && std::min(limit, length.getMax()) <= kShortRow)
    threads /= 2;
  auto attr = plan::ChainedAttr::get(context, rows, threads, columns);
  Strip strip(chain, attr, Variant{attr, /*number=*/0, length, limit});
  // Short tiles waste the least at the end of a row of any length.
  constexpr int64_t kTunedLength = 64;
  Scenario scenario(length, kTunedLength);
  Chip spare = chip;
  spare.computeUnits = 1;
  spare.ldsBytes -= kReservedBytes + strip.getLDSBytes();
  if (columns != 0)
    spare.registersPerWave =
        (std::min<int64_t>(chip.registersPerWave, kUsefulRegisters) +
         kCommonRegisters) /
        2;

  ChainSchedule result{limit, attr, {}};
  for (Value stage : {chain.stages.back(), chain.stages.front()}) {
    Matmul matmul = getMatmul(stage);
    Matmul share = strip.getShare(stage, matmul);
    std::optional<TileLayout> tiling = TileLayout::selectInChain(
        spare, share, scenario, strip.threads, [&](const TileLayout &tiling) {
          // With one trip along K, the queries stay in registers.
          return strip.isSuitedBy(stage, matmul, tiling) &&
                 (columns == 0 ||
                  isAtMost(share.k, tiling.tile[TileLayout::K]));
        });
    if (!tiling)
      return std::nullopt;
    spare.ldsBytes -= tiling->getLDSBytes(share);
    result.tilings.push_back(tiling->getAttr(context));
  }
  return result;
}

/// Gives nothing if no strips both fit and keep the chip busy.
std::optional<ChainSchedule> Chainer::select(const RowStages &chain,
                                             int64_t limit, bool mayStream) {
  // Each strip reads all of both matmuls' right operands. With few strips that
  // must take no longer than the launches which it saves.
  constexpr int64_t kMaxLoneBytes = 512 << 10;
  Extent bytes = 0;
  for (Operation &op : *chain.stages.front().getDefiningOp()->getBlock())
    if (isScheduledMatmul(&op))
      bytes += plan::getStorageBytes(op.getOperand(1).getType()) / chain.batch;
  auto isParallel = [&](int64_t rows) {
    Extent strips = chain.batch * divideCeil(chain.rows, rows);
    // Short strips do well enough at any size.
    if (!strips.isNumber() || !bytes.isNumber())
      return rows <= kFragmentSize;
    return strips.getNumber() >= chip.computeUnits ||
           (rows <= kFragmentSize &&
            bytes.getNumber() * chip.computeUnits <=
                kMaxLoneBytes *
                    std::max(4 * strips.getNumber(), chip.computeUnits));
  };

  // Taller strips read the other operands less often. Those shorter than a
  // fragment waste the matrix unit, and streaming computes the scores thrice.
  constexpr std::pair<int64_t, int64_t> kRowsAndColumns[] = {
      {64, 0}, {32, 0},   {16, 0},  {64, 128}, {64, 64}, {32, 128}, {32, 64},
      {8, 0},  {16, 128}, {16, 64}, {32, 32},  {16, 32}, {4, 0},    {8, 128},
      {8, 64}, {4, 128},  {4, 64},  {4, 32},   {16, 16}};
  Extent length = chain.getRowLength(chain.stages.front());
  for (auto [rows, columns] : kRowsAndColumns)
    if (isParallel(rows) &&
        (columns == 0 || (mayStream && !isAtMost(length, columns))))
      if (auto schedule = tryStrips(chain, rows, columns, limit))
        return schedule;
  return std::nullopt;
}

LogicalResult Chainer::schedule(plan::KernelOp kernel, const RowStages &chain) {
  // LDS is sized for the longest row, so shorter ones get variants of their
  // own, of which more workgroups fit a compute unit.
  Extent length = chain.getRowLength(chain.stages.front());
  SmallVector<ChainSchedule> variants;
  auto add = [&](int64_t limit) {
    std::optional<ChainSchedule> whole =
        select(chain, limit, /*mayStream=*/false);
    if (!whole || whole->strips.getRows() < kFragmentSize)
      return false;
    if (length.getMin() <= limit && limit < length.getMax())
      variants.push_back(*whole);
    return true;
  };
  // The second takes the longest rows of which a whole fragment fits.
  if (!length.isNumber() && add(kShortRow))
    for (int64_t limit : {1024, 768, 512, 448, 320, 256})
      if (add(limit))
        break;
  std::optional<ChainSchedule> rest = select(chain, kNoLimit, chain.canStream);
  if (!rest)
    return failure();
  variants.push_back(*rest);

  auto join = [&](function_ref<Attribute(const ChainSchedule &)> get) {
    if (variants.size() == 1)
      return get(variants.front());
    auto limits = llvm::map_to_vector(llvm::drop_end(variants),
                                      std::mem_fn(&ChainSchedule::limit));
    return Attribute(
        plan::VariantsAttr::get(kernel.getContext(), length, limits,
                                llvm::map_to_vector(variants, get)));
  };
  kernel.setScheduleAttr(
      join([](const ChainSchedule &own) { return own.strips; }));
  getMatmul(chain.stages.back())
      .op->setAttr(plan::kScheduleAttrName, join([](const ChainSchedule &own) {
                     return own.tilings.front();
                   }));
  getMatmul(chain.stages.front())
      .op->setAttr(plan::kScheduleAttrName, join([](const ChainSchedule &own) {
                     return own.tilings.back();
                   }));
  return success();
}

void Chainer::tryToChain(DispatchOp first) {
  // Weights are packed for the tiles that they have, and few strips of rows
  // could not keep up with reading them.
  auto isFixed = [&](DispatchOp stage) {
    plan::KernelOp kernel = getKernel(stage);
    return kernel.getScheduleAttr() || kernel.getPartials() ||
           Attention::find(kernel) || kernel.getScatter() ||
           llvm::any_of(kernel.front(),
                        [](Operation &op) {
                          auto schedule = op.getAttrOfType<plan::TiledAttr>(
                              plan::kScheduleAttrName);
                          return schedule && schedule.getGiven();
                        }) ||
           llvm::any_of(stage.getInputs(), [](Value input) {
             auto weight = input.getDefiningOp<plan::WeightOp>();
             return weight && weight.getPacked();
           });
  };
  if (!hasMatmul(first))
    return;
  SmallVector<DispatchOp> stages = findStages(first);
  if (stages.empty() || llvm::any_of(stages, isFixed))
    return;
  SetVector<Value> inputs;
  OwningOpRef<plan::KernelOp> kernel = merge(stages, inputs);
  std::optional<RowStages> chain = RowStages::analyze(*kernel);
  if (!chain || failed(schedule(*kernel, *chain)))
    return;

  DispatchOp last = stages.pop_back_val();
  plan::KernelOp replaced = getKernel(last);
  last->setLoc(kernel->getLoc());
  last.setKernel(symbols.insert(kernel.release(), replaced->getIterator()));
  last.getInputsMutable().assign(inputs.getArrayRef());
  symbols.erase(replaced);
  for (DispatchOp stage : llvm::reverse(stages))
    eraseDispatch(stage, symbols);
}

void ChainGPUKernelsPass::runOnOperation() {
  const Chip *target = lookUpChip(getOperation(), chip);
  if (!target || failed(verifyKernelsAreUnshared(getOperation())))
    return signalPassFailure();

  SymbolTable symbols(getOperation());
  Chainer chainer(symbols, *target);
  for (auto function : getOperation().getOps<func::FuncOp>()) {
    // Going backwards, a chain erases nothing that is still to be visited.
    auto dispatches = llvm::to_vector(function.getOps<DispatchOp>());
    for (DispatchOp dispatch : llvm::reverse(dispatches))
      chainer.tryToChain(dispatch);
  }
}
