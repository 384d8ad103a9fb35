//===- CarriedUpdates.cpp - Updates a loop's tensors in place -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Plan/Transforms/Programs/CarriedUpdates.h"

#include "Analysis/OpSemantics.h"
#include "Dialect/Plan/Transforms/TensorBuilder.h"
#include "QDQ/Dialect/QDQ/QDQ.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace qdq;

/// Stores what the ops before `update` take from `carried`. A kernel that
/// inlined one of them could run after the update.
static void finishReading(BlockArgument carried, Operation *update) {
  SetVector<Operation *> readers;
  for (Operation *user : carried.getUsers())
    if (user != update)
      readers.insert(update->getBlock()->findAncestorOpInBlock(*user));
  for (Operation *reader : readers) {
    TensorBuilder builder(reader);
    builder.setInsertionPointAfter(reader);
    auto stored = plan::MaterializeOp::create(builder, reader->getResult(0));
    reader->getResult(0).replaceAllUsesExcept(stored, stored);
  }
}

void qdq::scatterSlice(tensor::InsertSliceOp op, BlockArgument carried,
                       bool isPlacedByData) {
  SmallVector<OpFoldResult> offsets = op.getMixedOffsets();
  Extents shape = getShape(carried), rows = getShape(op.getSource());
  size_t axis = 0;
  while (axis + 1 < shape.size() && isZeroInteger(offsets[axis]) &&
         rows[axis] == shape[axis])
    ++axis;
  finishReading(carried, op);

  TensorBuilder builder(op);
  Value starts;
  size_t batchAxis = 0;
  if (axis == 0 && !isPlacedByData) {
    // They are the last rows of the front of the tensor, which needs no starts.
    shape[0] = plan::getExtent(offsets[0]) + rows[0];
  } else {
    for (size_t other : llvm::seq(shape.size()))
      if (other != axis &&
          (batchAxis == axis ||
           shape[other].estimate() < shape[batchAxis].estimate()))
        batchAxis = other;
    Value start = arith::IndexCastOp::create(
        builder, builder.getI64Type(),
        getValueOrCreateConstantIndexOp(builder, op.getLoc(), offsets[axis]));
    starts =
        linalg::FillOp::create(builder, start,
                               builder.empty(shape[batchAxis], start.getType()))
            .getResult(0);
  }
  Value memory = plan::ReuseOp::create(
      builder, plan::getTensorType(shape, getElementTypeOrSelf(carried)),
      carried, /*copy=*/Value(), /*outer_axis=*/0);
  op->replaceAllUsesWith(plan::ScatterOp::create(builder, op.getSource(),
                                                 memory, starts, axis,
                                                 batchAxis, /*wraps=*/false));
  op.erase();
}

/// Whether `op` puts rows after `carried`, which nothing else needs, and gives
/// just one of the function's results.
static bool appendsTo(tensor::ConcatOp op, BlockArgument carried) {
  Operation *terminator = op->getBlock()->getTerminator();
  return op.getDim() == 0 && op.getInputs().size() == 2 &&
         op.getInputs()[0] == carried && carried.hasOneUse() &&
         getNumElements(op.getInputs()[1]) != 0 &&
         plan::getStorageBits(op.getType()) >= 8 &&
         llvm::count(terminator->getOperands(), op.getResult()) == 1;
}

/// concat(carried, rows) -> scatter(rows, reuse(carried))
///
/// The loop's destination has room for the last size, or else grows. So the
/// time for n iterations is linear in n.
static void scatterAtEnd(tensor::ConcatOp op, BlockArgument carried) {
  TensorBuilder builder(op);
  Value memory = plan::ReuseOp::create(builder, op.getType(), carried,
                                       /*copy=*/Value(), /*outer_axis=*/0);
  op->replaceAllUsesWith(plan::ScatterOp::create(
      builder, op.getInputs()[1], memory, /*starts=*/Value(), /*axis=*/0,
      /*batch_axis=*/0, /*wraps=*/false));
  op.erase();
}

void qdq::updateCarriedInPlace(func::FuncOp body, const SizeInference &sizes) {
  Operation *terminator = body.front().getTerminator();
  for (auto [number, result] : llvm::enumerate(terminator->getOperands())) {
    BlockArgument carried = body.getArgument(number);
    if (auto insert = result.getDefiningOp<tensor::InsertSliceOp>();
        insert && insert.getDest() == carried) {
      if (getNumElements(insert.getSource()) == 0)
        IRRewriter(insert).replaceOp(insert, carried);
      else
        scatterSlice(insert, carried, sizes.isPlacedByData(insert));
    } else if (auto concat = result.getDefiningOp<tensor::ConcatOp>();
               concat && appendsTo(concat, carried)) {
      scatterAtEnd(concat, carried);
    } else if (auto update = result.getDefiningOp<UpdateCacheOp>();
               update && !update.getClearsTail() &&
               update.getCache() == carried) {
      // `--plan-update-in-place` does the rest.
      body.setResultAttr(number, plan::kStateAttrName,
                         Builder(body).getI64IntegerAttr(number));
    }
  }
  body.setType(body.getFunctionType().clone(body.getArgumentTypes(),
                                            terminator->getOperandTypes()));
}
