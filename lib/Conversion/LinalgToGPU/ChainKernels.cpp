//===- ChainKernels.cpp - Fuses attention into one kernel -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Chain.h"
#include "Conversion/LinalgToGPU/Schedules.h"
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

namespace {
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
  LogicalResult schedule(plan::KernelOp kernel, const Chain &chain,
                         int64_t rows);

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
                              last.getType()));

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
    mapping.map(stage.getResult(), root);
    if (stage == last)
      plan::ReturnOp::create(builder, kernel.getLoc(), root);
    else
      root.getDefiningOp()->setAttr(kStageAttrName, builder.getUnitAttr());
  }
  return kernel;
}

/// Fails if strips of `rows` do not fit LDS.
LogicalResult Chainer::schedule(plan::KernelOp kernel, const Chain &chain,
                                int64_t rows) {
  // The stages that reduce rows need a little for themselves.
  constexpr int64_t kReservedBytes = 512;
  int64_t threads = 4 * chip.getWaveSize();
  int64_t spare = chip.ldsBytes - kReservedBytes -
                  chain.getLDSBytes(std::min(rows, chain.rows));
  for (Operation &op : kernel.front()) {
    if (!isScheduledMatmul(&op))
      continue;
    std::optional<Tiling> tiling =
        Tiling::selectInChain(chip, *Matmul::match(&op), rows, threads, spare);
    if (!tiling)
      return failure();
    spare -= tiling->getLDSBytes(/*trips=*/2);
    op.setAttr(kScheduleAttrName, tiling->getAttr(op.getContext()));
  }
  kernel.setScheduleAttr(
      plan::ChainedAttr::get(kernel.getContext(), rows, threads));
  return success();
}

void Chainer::tryToChain(DispatchOp first) {
  // Weights are packed for the tiles that they have, and few strips of rows
  // could not keep up with reading them.
  auto isFixed = [&](DispatchOp stage) {
    plan::KernelOp kernel = getKernel(stage);
    return kernel.getScheduleAttr() ||
           llvm::any_of(
               kernel.front(),
               [](Operation &op) { return op.hasAttr(kGivenAttrName); }) ||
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
  std::optional<Chain> chain = Chain::analyze(*kernel);
  if (!chain)
    return;

  // Each strip reads all of both matmuls' right operands. With few strips that
  // must take no longer than the launches which it saves.
  constexpr int64_t kMaxLoneBytes = 512 << 10;
  int64_t bytes = 0;
  for (Operation &op : kernel->front())
    if (isScheduledMatmul(&op))
      bytes += plan::getStorageBytes(op.getOperand(1).getType()) / chain->batch;

  // Taller strips read the other operands less often. Those shorter than a
  // fragment waste the matrix unit, which the softmax leaves time for.
  constexpr int64_t kStripRows[] = {64, 32, 16, 8, 4};
  auto fits = [&](int64_t rows) {
    int64_t strips = chain->batch * llvm::divideCeilSigned(chain->rows, rows);
    bool isParallel =
        strips >= chip.computeUnits ||
        (rows <= kFragmentSize &&
         bytes * chip.computeUnits <=
             kMaxLoneBytes * std::max(4 * strips, chip.computeUnits));
    return isParallel && succeeded(schedule(*kernel, *chain, rows));
  };
  if (llvm::none_of(kStripRows, fits))
    return;

  DispatchOp last = stages.back();
  last->setLoc(kernel->getLoc());
  StringAttr name =
      symbols.insert(kernel.release(), getKernel(last)->getIterator());
  SmallVector<plan::KernelOp> merged = llvm::map_to_vector(
      stages, [&](DispatchOp stage) { return getKernel(stage); });
  last.setKernel(name);
  last.getInputsMutable().assign(inputs.getArrayRef());
  for (DispatchOp stage : llvm::reverse(ArrayRef(stages).drop_back())) {
    Operation *destination = stage.getDestination().getDefiningOp();
    stage.erase();
    if (destination && isOpTriviallyDead(destination))
      destination->erase();
  }
  for (plan::KernelOp unused : merged)
    symbols.erase(unused);
}

void ChainGPUKernelsPass::runOnOperation() {
  const Chip *target = lookUpChip(getOperation(), chip);
  if (!target)
    return signalPassFailure();
  DenseSet<Attribute> seen;
  WalkResult result =
      getOperation().walk([&](DispatchOp dispatch) -> WalkResult {
        if (seen.insert(dispatch.getKernelAttr()).second)
          return WalkResult::advance();
        return dispatch.emitOpError("expected a kernel that is not yet shared");
      });
  if (result.wasInterrupted())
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
