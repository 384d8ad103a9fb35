//===- StreamMatmuls.cpp - Gives matmuls of few rows their prologues ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/LeastSize.h"
#include "Analysis/Picks.h"
#include "Conversion/LinalgToGPU/Matmul/CostModel.h"
#include "Conversion/LinalgToGPU/Schedules/Schedules.h"
#include "Conversion/LinalgToGPU/Streamed/SelectStream.h"
#include "QDQ/Conversion/LinalgToGPU/Passes.h"
#include "QDQ/Dialect/Plan/Programs.h"
#include "QDQ/Target/Costs.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"

namespace qdq {
#define GEN_PASS_DEF_STREAMGPUMATMULSPASS
#include "QDQ/Conversion/LinalgToGPU/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;
using plan::DispatchOp;
using plan::KernelOp;

/// The matmul of a kernel that is one matmul and its epilogue.
static std::optional<Matmul> findMatmul(KernelOp kernel) {
  IndexSpace space;
  Group group = analyzeKernel(space, kernel);
  if (!group.getMatmul() || !group.hasFusibleMatmul())
    return std::nullopt;
  return Matmul::match(group.getMatmul()->value.getDefiningOp());
}

namespace {
/// A copy of a matmul's kernel, in no module, that has taken in some of the
/// kernels before it.
struct Fusion {
  /// Gives a copy that computes the result of `producer`, whose kernel is
  /// `source`, for itself.
  Fusion absorb(DispatchOp producer, KernelOp source) const;
  /// The inputs that `part` reads, and if `alone`, nothing else does.
  SetVector<Value> getInputs(ElementRead::Part part, bool alone) const;
  /// Gives nothing if a workgroup cannot compute the left operand.
  std::optional<Prologue> getPrologue() const;

  OwningOpRef<KernelOp> kernel;
  SmallVector<Value> inputs;
  SmallVector<DispatchOp> producers;
};

class Streamer {
public:
  Streamer(func::FuncOp function, SymbolTable &symbols, const Chip &chip)
      : function(function), symbols(symbols), chip(chip),
        fewRows(cantFail(lookUpCosts(chip.name)).fewRows) {}
  void run();

private:
  KernelOp getKernel(DispatchOp dispatch) {
    return symbols.lookup<KernelOp>(dispatch.getKernel());
  }
  bool canStream(DispatchOp dispatch);
  bool isPrologue(DispatchOp producer, const Fusion &fusion,
                  DispatchOp consumer);
  double estimate(const Fusion &fusion, int64_t rows);
  Fusion fuse(DispatchOp dispatch, int64_t rows);
  void stream(DispatchOp dispatch);
  void replace(DispatchOp dispatch, Fusion fusion, int64_t limit);
  void retire(DispatchOp producer);

  func::FuncOp function;
  SymbolTable &symbols;
  const Chip &chip;
  int64_t fewRows;
  /// The matmuls that may stream, and the producers that they have taken in.
  DenseSet<Operation *> candidates, absorbed;
  /// How many reads the run has made before each dispatch.
  DenseMap<Operation *, int64_t> numReads;
};

struct StreamGPUMatmulsPass
    : qdq::impl::StreamGPUMatmulsPassBase<StreamGPUMatmulsPass> {
  using Base::Base;
  void runOnOperation() override;
};
} // namespace

Fusion Fusion::absorb(DispatchOp producer, KernelOp source) const {
  Fusion next{kernel.get().clone(), inputs, producers};
  next.producers.push_back(producer);
  Block &body = next.kernel->front();
  IRMapping mapping;
  for (auto [argument, input] :
       llvm::zip_equal(source.getArguments(), producer.getInputs())) {
    size_t number = llvm::find(next.inputs, input) - next.inputs.begin();
    if (number == next.inputs.size()) {
      next.inputs.push_back(input);
      body.addArgument(input.getType(), argument.getLoc());
    }
    mapping.map(argument, body.getArgument(number));
  }
  auto builder = OpBuilder::atBlockBegin(&body);
  for (Operation &op : source.front().without_terminator())
    builder.clone(op, mapping);

  auto *replaced = llvm::find(next.inputs, producer.getResult(0));
  unsigned number = replaced - next.inputs.begin();
  body.getArgument(number).replaceAllUsesWith(mapping.lookup(source.getRoot()));
  body.eraseArgument(number);
  next.inputs.erase(replaced);
  next.kernel->setType(builder.getFunctionType(body.getArgumentTypes(),
                                               next.kernel->getResultTypes()));
  return next;
}

SetVector<Value> Fusion::getInputs(ElementRead::Part part, bool alone) const {
  IndexSpace space;
  Group group = analyzeKernel(space, *kernel);
  SetVector<Value> own, others;
  for (const ElementRead &leaf : group.getLeaves())
    (leaf.part == part ? own : others)
        .insert(inputs[cast<BlockArgument>(leaf.value).getArgNumber()]);
  if (alone)
    own.set_subtract(others);
  return own;
}

std::optional<Prologue> Fusion::getPrologue() const {
  std::optional<Matmul> matmul = findMatmul(*kernel);
  if (!matmul)
    return std::nullopt;
  IndexSpace space;
  Group lhs = analyzeStage(space, matmul->lhs.value);
  if (!lhs.isFusible() || !canStage(lhs))
    return std::nullopt;
  return Prologue(lhs);
}

bool Streamer::canStream(DispatchOp dispatch) {
  KernelOp kernel = getKernel(dispatch);
  std::optional<Matmul> matmul =
      kernel.getScheduleAttr() ? std::nullopt : findMatmul(kernel);
  if (!matmul || dispatch.getNumResults() != 1 || dispatch.getGuard() != 1 ||
      getLeastNonZero(matmul->m) > fewRows)
    return false;
  if (!StreamLayout::forUnit(chip, *matmul, /*dots=*/true) &&
      !StreamLayout::forUnit(chip, *matmul, /*dots=*/false))
    return false;
  auto tiled =
      matmul->op->getAttrOfType<plan::TiledAttr>(plan::kScheduleAttrName);
  Fusion own{kernel.clone(), dispatch.getInputs()};
  return !(tiled && tiled.getGiven()) &&
         (getPicks(matmul->op) ||
          llvm::all_of(own.getInputs(ElementRead::Part::MatmulRhs, false),
                       [](Value input) {
                         return input.getDefiningOp<plan::WeightOp>();
                       }));
}

/// Whether `producer` need not run once matmuls of few rows compute it.
bool Streamer::isPrologue(DispatchOp producer, const Fusion &fusion,
                          DispatchOp consumer) {
  KernelOp kernel = getKernel(producer);
  auto canMove = [](Operation &op) {
    return !plan::isStored(&op) && !isScheduledMatmul(&op) &&
           (isa<plan::SizeOp, plan::ReturnOp>(op) ||
            isa<linalg::LinalgDialect, tensor::TensorDialect,
                arith::ArithDialect, math::MathDialect>(op.getDialect()));
  };
  auto needsItNoMore = [&](Operation *user) {
    return candidates.contains(user) ||
           llvm::is_contained(fusion.producers, dyn_cast<DispatchOp>(user));
  };
  return producer.getNumResults() == 1 && producer.getGuard() == 1 &&
         plan::getFirstTenant(producer.getResult(0)) == producer.getResult(0) &&
         numReads.lookup(producer) == numReads.lookup(consumer) &&
         !kernel.getScheduleAttr() && llvm::all_of(kernel.front(), canMove) &&
         llvm::all_of(producer->getUsers(), needsItNoMore);
}

double Streamer::estimate(const Fusion &fusion, int64_t rows) {
  std::optional<Prologue> prologue = fusion.getPrologue();
  if (!prologue)
    return INFINITY;
  return selectStream(chip, *findMatmul(*fusion.kernel), *prologue, rows).cost;
}

/// Takes in each producer that the workgroups can all repeat in less time than
/// its launch and its wait for memory take.
Fusion Streamer::fuse(DispatchOp dispatch, int64_t rows) {
  constexpr size_t kMaxProducers = 4, kMaxInputs = 32;
  Fusion fusion{getKernel(dispatch).clone(), dispatch.getInputs()};
  double cost = estimate(fusion, rows);
  UnitWork wait;
  wait.trips = 1;
  double saved = kLaunchCost + TimeEstimate(chip, wait).getBusyTime();
  auto absorbs = [&](Value input) {
    auto producer = input.getDefiningOp<DispatchOp>();
    if (!producer || !isPrologue(producer, fusion, dispatch))
      return false;
    Fusion next = fusion.absorb(producer, getKernel(producer));
    double own = estimate(next, rows);
    if (next.inputs.size() > kMaxInputs ||
        !(own < cost + saved / input.getNumUses()))
      return false;
    fusion = std::move(next);
    cost = own;
    return true;
  };
  while (fusion.producers.size() < kMaxProducers &&
         llvm::any_of(fusion.getInputs(ElementRead::Part::MatmulLhs, true),
                      absorbs))
    ;
  return fusion;
}

/// Keeps only the variants for more rows than `limit`.
static void dropFewRows(KernelOp kernel, const Extent &rows, int64_t limit,
                        const Chip &chip) {
  auto all = dyn_cast<plan::VariantsAttr>(selectSchedule(kernel, chip));
  if (!all || all.getSize() != rows)
    return;
  SmallVector<SizedSchedule> kept;
  for (const Variant &variant : Variant::list(all))
    if (variant.limit > limit)
      kept.push_back({variant.limit, variant.schedule});
  kernel.setScheduleAttr(joinVariants(rows, kept));
}

/// Has `fusion` serve up to `limit` rows, and `dispatch` any more.
void Streamer::replace(DispatchOp dispatch, Fusion fusion, int64_t limit) {
  Matmul matmul = *findMatmul(*fusion.kernel);
  Attribute schedule =
      selectStreams(chip, matmul, *fusion.getPrologue(), limit);
  matmul.op->setAttr(plan::kScheduleAttrName, schedule);

  SmallVector<Location> nodes = {dispatch.getLoc()};
  for (DispatchOp producer : fusion.producers) {
    nodes.push_back(producer.getLoc());
    absorbed.insert(producer);
  }
  ImplicitLocOpBuilder builder(FusedLoc::get(dispatch.getContext(), nodes),
                               dispatch->getContext());
  builder.setInsertionPointAfter(dispatch);
  KernelOp general = getKernel(dispatch), kernel = fusion.kernel.release();
  kernel->setLoc(builder.getLoc());
  kernel.setScheduleAttr(schedule);
  Block::iterator place = std::next(general->getIterator());
  if (matmul.m.getMax() <= limit) {
    symbols.erase(general);
    symbols.insert(kernel, place);
    dispatch.getInputsMutable().assign(fusion.inputs);
    dispatch->setLoc(builder.getLoc());
    return;
  }

  kernel.setName((general.getName() + "_few").str());
  symbols.insert(kernel, place);
  dropFewRows(general, matmul.m, limit, chip);
  Extent isMany = getIndicator(maximum(matmul.m, 0), limit + 1);
  dispatch.setGuardAttr(plan::getSizeAttr(builder.getContext(), isMany));
  auto few =
      DispatchOp::create(builder, dispatch.getResultTypes(), kernel.getName(),
                         dispatch.getResults(), fusion.inputs, 1 - isMany);
  dispatch.getResult(0).replaceAllUsesExcept(few.getResult(0), few);
}

void Streamer::stream(DispatchOp dispatch) {
  Matmul matmul = *findMatmul(getKernel(dispatch));
  int64_t least = getLeastNonZero(matmul.m);
  Fusion fusion = fuse(dispatch, least);
  if (std::isinf(estimate(fusion, least)))
    return;
  // With no prologue, only dot products and experts have anything on tiles.
  Attribute schedule = matmul.op->getAttr(plan::kScheduleAttrName);
  bool beatsTiles =
      StreamLayout::forUnit(chip, matmul, /*dots=*/true) || getPicks(matmul.op);
  if (fusion.producers.empty() &&
      (!beatsTiles || (!matmul.m.isNumber() && isStreamed(schedule))))
    return;
  int64_t limit = std::min(fewRows, matmul.m.getMax());
  while (limit > least && fuse(dispatch, limit).producers != fusion.producers)
    limit = std::max(limit / 2, least);
  replace(dispatch, std::move(fusion), limit);
}

/// Leaves `producer` only the runs in which something reads its result.
void Streamer::retire(DispatchOp producer) {
  if (producer->use_empty())
    return eraseDispatch(producer, symbols);
  Extent isNeeded = 0;
  for (Operation *user : producer->getUsers()) {
    Extent guard = cast<DispatchOp>(user).getGuard();
    isNeeded = isNeeded == 0 ? guard : maximum(isNeeded, guard);
  }
  if (isNeeded != 1)
    producer.setGuardAttr(plan::getSizeAttr(producer.getContext(), isNeeded));
}

void Streamer::run() {
  SmallVector<DispatchOp> dispatches;
  int64_t reads = 0;
  for (Operation &op : function.getOps()) {
    reads += plan::setsSymbols(&op);
    auto dispatch = dyn_cast<DispatchOp>(op);
    if (!dispatch)
      continue;
    dispatches.push_back(dispatch);
    numReads[dispatch] = reads;
    if (canStream(dispatch))
      candidates.insert(dispatch);
  }
  for (DispatchOp dispatch : dispatches)
    if (candidates.contains(dispatch))
      stream(dispatch);
  for (DispatchOp dispatch : llvm::reverse(dispatches))
    if (absorbed.contains(dispatch))
      retire(dispatch);
}

void StreamGPUMatmulsPass::runOnOperation() {
  const Chip *target = lookUpChip(getOperation(), chip);
  if (!target || failed(verifyKernelsAreUnshared(getOperation())))
    return signalPassFailure();
  for (auto kernel : getOperation().getOps<KernelOp>())
    if (failed(verifyIsEmittable(kernel)))
      return signalPassFailure();

  SymbolTable symbols(getOperation());
  for (auto function : llvm::to_vector(getOperation().getOps<func::FuncOp>()))
    Streamer(function, symbols, *target).run();
}
