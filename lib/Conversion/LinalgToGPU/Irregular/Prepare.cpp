//===- Prepare.cpp - Fits sorts, scans and scatters to a GPU --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Irregular/Irregular.h"
#include "Dialect/Irregular/Transforms/Expr.h"
#include "Dialect/Plan/Transforms/TensorBuilder.h"
#include "QDQ/Conversion/LinalgToGPU/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace qdq {
#define GEN_PASS_DEF_PREPAREGPUIRREGULARPASS
#define GEN_PASS_DEF_SCHEDULEGPUIRREGULARPASS
#include "QDQ/Conversion/LinalgToGPU/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;
using namespace qdq::irregular;

/// The positions that sort the last of the three dimensions of `tensor`.
static Value sort(TensorBuilder &builder, Value tensor, Combiner combiner) {
  Extents shape = getShape(tensor);
  Value rows = builder.collapse(tensor, {2, 1});
  Value init = builder.empty(getShape(rows), builder.getI64Type());
  return builder.expand(
      TopKOp::create(builder, init.getType(), combiner, rows, init),
      {{shape[0], shape[1]}, {shape[2]}});
}

/// The narrowest type, of those that have atomics, for numbers up to `size`.
static Type getCountType(Builder &builder, const Extent &size) {
  return builder.getIntegerType(size.getMax() <= INT32_MAX ? 32 : 64);
}

/// Sorts the indices, where all that are out of range count as one.
static void addOrder(ScatterOp op) {
  TensorBuilder builder(op);
  Extents shape = getShape(op.getIndices());
  Extent length = getShape(op)[1];
  Value rows = op.movesSlices() ? builder.expand(op.getIndices(),
                                                 {{shape[0], 1}, {shape[1]}})
                                : builder.transpose(op.getIndices(), {0, 2, 1});
  Value size = getValueOrCreateConstantIndexOp(
      builder, op.getLoc(), plan::createSizes(builder, op.getLoc(), length)[0]);
  Expr end = Expr(builder, size).to(builder.getI64Type());
  Type type = getCountType(builder, length);
  Value keys = builder.map(rows, type, [&](ValueRange index) -> Value {
    return lesser(Expr(builder, index[0]), end).to(type);
  });
  op.getOrderMutable().assign(sort(builder, keys, Combiner::UnsignedMinimum));
}

/// scatter replace(i, u, x)[p] -> w[p] < 0 ? x[p] : u[w[p]],
/// where w = scatter max(i, [0, 1, 2, ...], -1)
///
/// Only the last update of an element counts, and atomics can find that.
static void gatherFromWriters(ScatterOp op) {
  TensorBuilder builder(op);
  Extents places = getShape(op), updates = getShape(op.getUpdates());
  SmallVector<AffineExpr> at(builder.getMultiDimIdentityMap(3).getResults());
  if (op.movesSlices()) {
    places[2] = updates[2] = 1;
    at[2] = builder.getAffineConstantExpr(0);
  }
  Type type = getCountType(builder, updates[1]);
  auto getLoop = [&](unsigned loop) {
    return Expr(builder, linalg::IndexOp::create(builder, loop));
  };
  AffineMap identity = builder.getMultiDimIdentityMap(3);
  Value numbers =
      builder
          .generic({}, builder.empty(updates, type), identity,
                   [&](ValueRange) -> Value { return getLoop(1).to(type); })
          .getResult(0);
  Value none = builder.splat(places, builder.getIntegerAttr(type, -1));
  Value writers =
      ScatterOp::create(builder, none.getType(), Combiner::Maximum,
                        op.getIndices(), numbers, /*order=*/Value(), none);

  auto pick = [&](ValueRange elements) -> Value {
    Expr writer(builder, elements[1]), isWritten = writer != -1;
    SmallVector<Value> position = {
        getLoop(0), select(isWritten, writer, 0).to(builder.getIndexType()),
        getLoop(2)};
    Expr update(builder,
                tensor::ExtractOp::create(builder, op.getUpdates(), position));
    return select(isWritten, update, Expr(builder, elements[0]));
  };
  op->replaceAllUsesWith(builder.generic(
      {op.getInit(), writers},
      builder.empty(getShape(op), op.getType().getElementType()),
      {identity, AffineMap::get(3, 0, at, op.getContext()), identity}, pick));
  op.erase();
}

static void prepare(ScatterOp op) {
  if (getMethod(op) != ScatterMethod::Sorted || op.getOrder())
    return;
  if (op.getCombiner() == Combiner::Replace)
    gatherFromWriters(op);
  else
    addOrder(op);
}

static void prepare(SuppressOp op) {
  TensorBuilder builder(op);
  if (!op.getOrder())
    op.getOrderMutable().assign(
        sort(builder, op.getScores(), Combiner::Maximum));
}

/// Gives `kernel` its workspace, and `dispatch` a destination for that.
static void addWorkspace(plan::DispatchOp dispatch, plan::KernelOp kernel,
                         const Extent &bytes) {
  auto results = cast<plan::ReturnOp>(kernel.front().getTerminator());
  TensorBuilder builder(results);
  results.getWorkspaceMutable().assign(
      builder.empty(bytes, builder.getI8Type()));
  kernel.setType(builder.getFunctionType(kernel.getArgumentTypes(),
                                         results->getOperandTypes()));

  builder.setInsertionPoint(dispatch);
  auto extended = plan::DispatchOp::create(
      builder, dispatch.getLoc(), kernel.getResultTypes(), dispatch.getKernel(),
      ValueRange{dispatch.getDestinations().front(),
                 builder.empty(bytes, builder.getI8Type())},
      dispatch.getInputs(), dispatch.getGuard());
  dispatch.getResult(0).replaceAllUsesWith(extended.getResult(0));
  dispatch.erase();
}

namespace {
struct PrepareGPUIrregularPass
    : qdq::impl::PrepareGPUIrregularPassBase<PrepareGPUIrregularPass> {
  void runOnOperation() override {
    for (auto op : llvm::to_vector(getOperation().getOps<ScatterOp>()))
      prepare(op);
    for (auto op : getOperation().getOps<SuppressOp>())
      prepare(op);
  }
};

struct ScheduleGPUIrregularPass
    : qdq::impl::ScheduleGPUIrregularPassBase<ScheduleGPUIrregularPass> {
  using Base::Base;
  void runOnOperation() override;
};
} // namespace

void ScheduleGPUIrregularPass::runOnOperation() {
  const Chip *target = lookUpChip(getOperation(), chip);
  if (!target || failed(verifyKernelsAreUnshared(getOperation())))
    return signalPassFailure();
  SymbolTable symbols(getOperation());
  getOperation().walk([&](plan::DispatchOp dispatch) {
    auto kernel = symbols.lookup<plan::KernelOp>(dispatch.getKernel());
    Operation *op = findUnderReshapes(kernel.getRoot());
    if (!op || kernel.getNumResults() != 1)
      return;
    if (!kernel.getScheduleAttr())
      kernel.setScheduleAttr(irregular::selectSchedule(op, *target));
    auto schedule = dyn_cast<plan::RowsAttr>(kernel.getScheduleAttr());
    if (Extent bytes = schedule ? getWorkspaceBytes(op, schedule) : 0;
        bytes != 0)
      addWorkspace(dispatch, kernel, bytes);
  });
}
