//===- FusePartials.cpp - Starts a reduction where its input is made ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Schedules/RowStages.h"
#include "Conversion/LinalgToGPU/Schedules/Schedules.h"
#include "Dialect/Plan/Transforms/TensorBuilder.h"
#include "QDQ/Conversion/LinalgToGPU/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

namespace qdq {
#define GEN_PASS_DEF_FUSEGPUPARTIALSPASS
#include "QDQ/Conversion/LinalgToGPU/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;
using linalg::GenericOp;
using plan::DispatchOp;
using plan::KernelOp;

/// Emits the body of `op` on scalar `arguments`.
static Value applyBody(OpBuilder &builder, GenericOp op, ValueRange arguments) {
  IRMapping mapping;
  mapping.map(op.getBody()->getArguments(), arguments);
  visitUsedValuesDefinedAbove(
      op.getRegion(), op.getRegion(), [&](OpOperand *use) {
        builder.clone(*use->get().getDefiningOp(), mapping);
      });
  for (Operation &scalar : op.getBody()->without_terminator())
    builder.clone(scalar, mapping);
  return mapping.lookup(op.getBody()->getTerminator()->getOperand(0));
}

namespace {
/// A column of partial results, which between them reduce every element of a
/// kernel's argument once.
struct Column {
  static std::optional<Column> match(Value column);

  /// Whether `op` reduces all of such a column as its combiner does.
  bool isFinishedBy(GenericOp op) const;
  /// Reduces all of `source`, which stands for the argument, to one element.
  Value reduceAll(TensorBuilder &builder, Value source) const;
  /// Reduces column `number` of `partials` to a 1x1 tensor.
  Value finish(TensorBuilder &builder, Value partials, int64_t number) const;

  Value getNeutral(TensorBuilder &builder, ArrayRef<int64_t> shape) const {
    return arith::ConstantOp::create(
        builder,
        DenseElementsAttr::get(RankedTensorType::get(shape, neutral.getType()),
                               Attribute(neutral)));
  }

  GenericOp reduction;
  TypedAttr neutral;
  /// The elementwise ops from the reduction back to the argument.
  SmallVector<GenericOp> maps;
};

class PartialsFuser {
public:
  PartialsFuser(SymbolTable &symbols, const Chip &chip)
      : symbols(symbols), chip(chip) {}

  /// Moves the work of `reducer` to the dispatch that it reads, if it can.
  void tryToFuse(DispatchOp reducer);

private:
  KernelOp getKernel(DispatchOp dispatch) {
    return symbols.lookup<KernelOp>(dispatch.getKernel());
  }
  /// The kernel's argument for an input of a dispatch, or null.
  BlockArgument getArgument(OpOperand &use);
  bool isOnlyFinished(Value partials, ArrayRef<Column> columns);
  Value addPartials(DispatchOp producer, ArrayRef<Column> columns,
                    const Extent &workgroups);
  Value finishApart(DispatchOp reducer, Value partials,
                    ArrayRef<Column> columns);
  void retypeReaders(Value partials);

  SymbolTable &symbols;
  const Chip &chip;
};

struct FuseGPUPartialsPass
    : qdq::impl::FuseGPUPartialsPassBase<FuseGPUPartialsPass> {
  using Base::Base;
  void runOnOperation() override;
};
} // namespace

std::optional<Column> Column::match(Value column) {
  Column result;
  for (Operation *op = column.getDefiningOp(); op;
       op = op->getOperand(0).getDefiningOp()) {
    if (isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op))
      continue;
    auto generic = dyn_cast<GenericOp>(op);
    if (!generic || !visitsEachElementOnce(generic))
      return std::nullopt;
    if (isCopy(op))
      continue;
    if (!result.reduction)
      result.reduction = generic;
    else if (!generic.isInitTensor(generic.getDpsInitOperand(0)) &&
             !isReduction(op))
      result.maps.push_back(generic);
    else
      return std::nullopt;
  }

  if (!result.reduction || !startsFromNeutral(result.reduction) ||
      !fillsBytes(column))
    return std::nullopt;
  result.neutral = *arith::getNeutralElement(getCombiner(result.reduction));
  return result;
}

bool Column::isFinishedBy(GenericOp op) const {
  Operation *combiner = getCombiner(op);
  return combiner && combiner->getName() == getCombiner(reduction)->getName() &&
         llvm::is_contained(combiner->getOperands(),
                            op.getBody()->getArgument(0)) &&
         getShape(op.getResult(0)).empty() &&
         // With more rows it must become one of a group's uniform reductions.
         isa_and_present<arith::ConstantOp, linalg::FillOp>(
             op.getDpsInits()[0].getDefiningOp());
}

Value Column::reduceAll(TensorBuilder &builder, Value source) const {
  unsigned rank = getShape(source).size();
  auto body = [&](ValueRange elements) {
    Value element = elements[0];
    for (GenericOp map : llvm::reverse(maps))
      element = applyBody(builder, map, element);
    return applyBody(builder, reduction, {element, elements[1]});
  };
  return builder
      .generic(source, getNeutral(builder, {}),
               {builder.getMultiDimIdentityMap(rank),
                builder.getProjection(rank, {})},
               body)
      .getResult(0);
}

Value Column::finish(TensorBuilder &builder, Value partials,
                     int64_t number) const {
  AffineMap column = builder.getProjection(3, 2).insertResult(
      builder.getAffineConstantExpr(number), 1);
  return builder
      .generic(partials, getNeutral(builder, {1, 1}),
               {column, builder.getProjection(3, {0, 1})},
               [&](ValueRange elements) {
                 return builder.combine(getCombiner(reduction), elements);
               })
      .getResult(0);
}

/// The columns that `kernel` computes, or none if it is some other kernel.
static SmallVector<Column> matchColumns(KernelOp kernel) {
  auto stored = kernel.getRoot().getDefiningOp<plan::MaterializeOp>();
  auto concat =
      stored ? stored.getSource().getDefiningOp<tensor::ConcatOp>() : nullptr;
  if (!concat || concat.getRank() != 2 || concat.getDim() != 1 ||
      kernel.getNumArguments() != 1 || kernel.getScheduleAttr() ||
      kernel.getPartials() || kernel.getScatter())
    return {};
  SmallVector<Column> columns;
  for (Value input : concat.getInputs()) {
    std::optional<Column> column = Column::match(input);
    if (!column || getShape(input)[1] != 1)
      return {};
    columns.push_back(*column);
  }
  return columns;
}

BlockArgument PartialsFuser::getArgument(OpOperand &use) {
  auto reader = dyn_cast<DispatchOp>(use.getOwner());
  if (!reader || use.getOperandNumber() < reader.getNumResults())
    return {};
  return getKernel(reader).getArgument(use.getOperandNumber() -
                                       reader.getNumResults());
}

/// Whether no reader of `partials` cares how many rows they have.
bool PartialsFuser::isOnlyFinished(Value partials, ArrayRef<Column> columns) {
  auto finishesColumn = [&](Operation *user) {
    auto op = dyn_cast<GenericOp>(user);
    if (!op || op.getNumDpsInputs() != 1 || op.getNumLoops() != 1 ||
        op.getOperand(0).getType() != partials.getType() ||
        op.getBody()->getOperations().size() != 2)
      return false;
    ArrayRef<AffineExpr> at = op.getIndexingMapsArray().front().getResults();
    auto number = dyn_cast<AffineConstantExpr>(at[1]);
    return isa<AffineDimExpr>(at[0]) && number &&
           columns[number.getValue()].isFinishedBy(op);
  };
  return llvm::all_of(partials.getUses(), [&](OpOperand &use) {
    BlockArgument argument = getArgument(use);
    return argument && llvm::all_of(argument.getUsers(), finishesColumn);
  });
}

/// Gives the producer's kernel, and a new dispatch of it, a second result.
Value PartialsFuser::addPartials(DispatchOp producer, ArrayRef<Column> columns,
                                 const Extent &workgroups) {
  KernelOp kernel = getKernel(producer);
  auto terminator = cast<plan::ReturnOp>(kernel.front().getTerminator());
  TensorBuilder builder(terminator);
  auto type = plan::getTensorType({workgroups, int64_t(columns.size())},
                                  columns.front().neutral.getType());
  auto reductions = llvm::map_to_vector(columns, [&](const Column &column) {
    return column.reduceAll(builder, kernel.getRoot());
  });
  terminator.getPartialsMutable().assign(
      plan::PartialsOp::create(builder, type, reductions));
  kernel.setType(builder.getFunctionType(kernel.getArgumentTypes(),
                                         terminator->getOperandTypes()));

  builder.setInsertionPoint(producer);
  Value destination = plan::createEmpty(builder, builder.getLoc(), type);
  auto fused = DispatchOp::create(
      builder, producer.getLoc(), kernel.getResultTypes(), producer.getKernel(),
      ValueRange{producer.getDestinations().front(), destination},
      producer.getInputs());
  producer.getResult(0).replaceAllUsesWith(fused.getResult(0));
  producer.erase();
  return fused.getResult(1);
}

/// Dispatches, before `reducer`, a kernel that takes `partials` to one row.
Value PartialsFuser::finishApart(DispatchOp reducer, Value partials,
                                 ArrayRef<Column> columns) {
  KernelOp replaced = getKernel(reducer);
  TensorBuilder builder(replaced);
  auto type = RankedTensorType::get({1, int64_t(columns.size())},
                                    columns.front().neutral.getType());
  auto kernel =
      KernelOp::create(builder, (replaced.getName() + "_rest").str(),
                       builder.getFunctionType(partials.getType(), type));
  symbols.insert(kernel);
  builder.setInsertionPointToStart(&kernel.front());
  SmallVector<Value> finished;
  for (auto [number, column] : llvm::enumerate(columns))
    finished.push_back(column.finish(builder, kernel.getArgument(0), number));
  plan::ReturnOp::create(builder,
                         tensor::ConcatOp::create(builder, 1, finished),
                         /*partials=*/Value());

  builder.setInsertionPoint(reducer);
  Value destination = tensor::EmptyOp::create(builder, type, ValueRange());
  return DispatchOp::create(builder, type, kernel.getName(), destination,
                            partials)
      .getResult(0);
}

void PartialsFuser::retypeReaders(Value partials) {
  for (OpOperand &use : partials.getUses()) {
    getArgument(use).setType(partials.getType());
    KernelOp kernel = getKernel(cast<DispatchOp>(use.getOwner()));
    kernel.setType(kernel.getFunctionType().clone(
        kernel.front().getArgumentTypes(), kernel.getResultTypes()));
  }
}

void PartialsFuser::tryToFuse(DispatchOp reducer) {
  SmallVector<Column> columns = matchColumns(getKernel(reducer));
  if (columns.empty() || !isOnlyFinished(reducer.getResult(0), columns))
    return;
  Value source = reducer.getInputs().front();
  auto producer = source.getDefiningOp<DispatchOp>();
  if (!producer || producer.getNumResults() > 1 || !fillsBytes(source) ||
      getKernel(producer).getScatter())
    return;

  KernelOp kernel = getKernel(producer);
  Attribute schedule = selectSchedule(kernel, chip);
  std::optional<Extent> workgroups = countPartials(kernel, schedule);
  if (!workgroups)
    return;
  // A launch that stays must have much less to read.
  constexpr int64_t kMinElementsPerRow = 16;
  bool needsLaunch =
      !workgroups->isNumber() || workgroups->getNumber() > kMaxUniformLength;
  if (needsLaunch && workgroups->estimate() * kMinElementsPerRow >
                         getNumElements(source).estimate())
    return;

  Location loc =
      FusedLoc::get(kernel.getContext(), {producer.getLoc(), reducer.getLoc()});
  kernel->setLoc(loc);
  producer->setLoc(loc);
  kernel.setScheduleAttr(schedule);
  Value partials = addPartials(producer, columns, *workgroups);
  if (needsLaunch)
    partials = finishApart(reducer, partials, columns);
  reducer.getResult(0).replaceAllUsesWith(partials);
  eraseDispatch(reducer, symbols);
  retypeReaders(partials);
}

void FuseGPUPartialsPass::runOnOperation() {
  const Chip *target = lookUpChip(getOperation(), chip);
  if (!target || failed(verifyKernelsAreUnshared(getOperation())))
    return signalPassFailure();
  for (auto kernel : getOperation().getOps<KernelOp>())
    if (failed(verifyIsEmittable(kernel)))
      return signalPassFailure();

  SymbolTable symbols(getOperation());
  PartialsFuser fuser(symbols, *target);
  for (auto function : getOperation().getOps<func::FuncOp>())
    for (DispatchOp dispatch : llvm::to_vector(function.getOps<DispatchOp>()))
      fuser.tryToFuse(dispatch);
}
