//===- UpdateInPlace.cpp - Writes new rows into the old cache -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/OpSemantics.h"
#include "Dialect/Plan/Transforms/TensorBuilder.h"
#include "QDQ/Dialect/Plan/Passes.h"
#include "QDQ/Dialect/Plan/Plan.h"
#include "QDQ/Dialect/QDQ/QDQ.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"

namespace qdq {
#define GEN_PASS_DEF_UPDATEINPLACEPASS
#include "QDQ/Dialect/Plan/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;

namespace {
/// `result` is `base` with `rows` written into it. A state needs no `base`.
struct Update {
  Value result, base, rows;
  /// Null if the rows are the last ones.
  Value starts;
  int64_t axis;
  bool wraps = false;
};

/// An argument, and the result that may take over its memory.
struct Succession {
  BlockArgument argument;
  OpOperand *result;
  bool isState;
};

struct UpdateInPlacePass : qdq::impl::UpdateInPlacePassBase<UpdateInPlacePass> {
  void runOnOperation() override;
};
} // namespace

/// Gives nothing if another op reads the argument, or if a session would keep
/// either end as part of another state.
static std::optional<Succession>
findSuccession(func::FuncOp function, BlockArgument argument, Value result) {
  Operation *terminator = function.front().getTerminator();
  if (!argument || !argument.hasOneUse() ||
      llvm::count(terminator->getOperands(), result) != 1)
    return std::nullopt;
  Succession succession{argument, nullptr, /*isState=*/false};
  for (OpOperand &returned : terminator->getOpOperands()) {
    bool isOurs = returned.get() == result;
    if (isOurs)
      succession.result = &returned;
    std::optional<unsigned> kept =
        plan::getStateArgument(function, returned.getOperandNumber());
    if (kept && isOurs != (kept == argument.getArgNumber()))
      return std::nullopt;
    succession.isState |= kept && isOurs;
  }
  return succession;
}

/// Replaces `update.result`, and gives the value that the other ops now read.
static Value createScatter(TensorBuilder &builder, Update update,
                           std::optional<Succession> succession) {
  // A state that grows has its axis outermost, so that the old rows stay put.
  bool grows = succession && succession->isState &&
               succession->argument.getType() != update.result.getType();
  int64_t outerAxis = grows ? update.axis : 0;
  SmallVector<int64_t> order = computePermutationVector(
      getShape(update.result).size(), outerAxis, /*desiredPositions=*/0);
  SmallVector<int64_t> inverse = invertPermutationVector(order);

  Value cache = update.base;
  if (succession) {
    BlockArgument argument = succession->argument;
    auto reorder = [&](Value tensor) {
      return plan::getTensorType(applyPermutation(getShape(tensor), order),
                                 getElementTypeOrSelf(tensor));
    };
    // The only op that read the argument in the old order is dead.
    argument.setType(reorder(argument));
    cache = plan::ReuseOp::create(builder, reorder(update.result), argument,
                                  succession->isState ? Value() : update.base,
                                  outerAxis);
  }
  if (getNumElements(update.rows) != 0)
    cache = plan::ScatterOp::create(
        builder, builder.transpose(update.rows, order), cache, update.starts,
        inverse[update.axis], /*batch_axis=*/inverse[0], update.wraps);

  Value restored = builder.transpose(cache, inverse);
  update.result.replaceAllUsesWith(restored);
  if (succession)
    succession->result->set(cache);
  return restored;
}

/// `tensor` with zeros from position `starts[b] + count` on. It is the cache of
/// `op`, its result, or the front of that.
static Value clearTail(TensorBuilder &builder, UpdateCacheOp op, Value tensor,
                       const Extent &count) {
  Extents shape = getShape(tensor);
  unsigned axis = op.getAxis();
  auto getSize = [&](const Extent &size) {
    return getValueOrCreateConstantIndexOp(
        builder, op.getLoc(),
        plan::createSizes(builder, op.getLoc(), size).front());
  };
  Value lastStart =
      getSize(getShape(op.getCache())[axis] - getShape(op.getRows())[axis]);
  Value offset = getSize(count);
  Type element = getElementTypeOrSelf(tensor);
  auto body = [&](ValueRange elements) -> Value {
    Value start = arith::IndexCastOp::create(builder, builder.getIndexType(),
                                             elements[1]);
    Value end = builder.createOrFold<arith::AddIOp>(
        arith::MinUIOp::create(builder, start, lastStart), offset);
    Value position = linalg::IndexOp::create(builder, axis);
    Value isLive = arith::CmpIOp::create(builder, arith::CmpIPredicate::ult,
                                         position, end);
    return arith::SelectOp::create(
        builder, isLive, elements[0],
        arith::ConstantOp::create(builder, builder.getZeroAttr(element)));
  };
  AffineMap all = builder.getMultiDimIdentityMap(shape.size());
  return builder
      .generic({tensor, op.getStarts()}, builder.empty(shape, element),
               {all, all.getMajorSubMap(1), all}, body)
      .getResult(0);
}

/// Whether `op` takes the first positions of each sequence in a cache.
static bool takesFront(Operation *op) {
  auto slice = dyn_cast<tensor::ExtractSliceOp>(op);
  return slice && slice.hasZeroOffset() && slice.hasUnitStride() &&
         slice.getDroppedDims().none() &&
         getShape(slice)[0] == getShape(slice.getSource())[0];
}

/// In place, the tail of `updated` holds whatever the caller left there. A NaN
/// would survive even a product with zero, so no op may see it. A slice comes
/// first, which keeps the work to what the slice takes.
static void hideTail(UpdateCacheOp op, Value updated) {
  auto hide = [&](OpOperand &use) {
    if (isa<func::ReturnOp>(use.getOwner()))
      return;
    TensorBuilder builder(
        op->getBlock()->findAncestorOpInBlock(*use.getOwner()));
    builder.setLoc(op.getLoc());
    use.set(clearTail(builder, op, use.get(),
                      getShape(op.getRows())[op.getAxis()]));
  };
  auto getUses = [](Value value) {
    return SmallVector<OpOperand *>(llvm::make_pointer_range(value.getUses()));
  };
  for (OpOperand *use : getUses(updated)) {
    Operation *user = use->getOwner();
    if (!takesFront(user) ||
        llvm::any_of(user->getUsers(), llvm::IsaPred<func::ReturnOp>))
      hide(*use);
    else
      for (OpOperand *later : getUses(user->getResult(0)))
        hide(*later);
  }
}

static void rewrite(func::FuncOp function, UpdateCacheOp op) {
  std::optional<Succession> succession;
  if (op.getCache().hasOneUse())
    succession = findSuccession(function, op.getCacheArgument(), op);
  TensorBuilder builder(op);
  Value base = op.getCache();
  if (op.getClearsTail())
    base = clearTail(builder, op, base, /*count=*/0);
  Value updated = createScatter(builder,
                                {op, base, op.getRows(), op.getStarts(),
                                 int64_t(op.getAxis()), op.getWraps()},
                                succession);
  if (succession && op.getClearsTail())
    hideTail(op, updated);
  op.erase();
}

/// concat(past, rows) -> scatter(rows, reuse(past)), where `past` is the state
/// that the result becomes.
static void rewrite(func::FuncOp function, tensor::ConcatOp op) {
  auto past = dyn_cast<BlockArgument>(op.getInputs().front());
  std::optional<Succession> succession = findSuccession(function, past, op);
  if (!succession || !succession->isState || op.getInputs().size() == 1 ||
      plan::getStorageBits(op.getType()) < 8)
    return;
  TensorBuilder builder(op);
  SmallVector<Value> parts = op.getInputs().drop_front();
  Value rows =
      parts.size() == 1 ? parts[0] : builder.concat(parts, op.getDim());
  createScatter(
      builder,
      {op, /*base=*/Value(), rows, /*starts=*/Value(), int64_t(op.getDim())},
      succession);
  op.erase();
}

void UpdateInPlacePass::runOnOperation() {
  func::FuncOp function = getOperation();
  if (!function.getBody().hasOneBlock())
    return;
  Block &body = function.front();
  for (Operation &op : llvm::make_early_inc_range(body)) {
    if (!llvm::all_of(op.getResultTypes(), plan::hasExtents))
      continue;
    if (auto update = dyn_cast<UpdateCacheOp>(op))
      rewrite(function, update);
    else if (auto concat = dyn_cast<tensor::ConcatOp>(op))
      rewrite(function, concat);
  }
  IRRewriter rewriter(function);
  (void)runRegionDCE(rewriter, function.getBody());
  function.setFunctionType(
      FunctionType::get(&getContext(), body.getArgumentTypes(),
                        body.getTerminator()->getOperandTypes()));
}
