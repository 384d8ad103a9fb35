//===- UpdateCache.cpp - Lowers qdq.update_cache --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/QDQToLinalg/Lowering.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::lowering;
using Predicate = arith::CmpIPredicate;

static Value createLength(OpBuilder &builder, UpdateCacheOp op, Value tensor) {
  return createSize(builder, op.getLoc(), {"", tensor, int64_t(op.getAxis())});
}

void lowering::assertCacheRules(OpBuilder &builder, UpdateCacheOp op) {
  assertSizes(builder, op, getSizeRules(op));
  if (op.getType().isDynamicDim(op.getAxis()) ||
      op.getRows().getType().isDynamicDim(op.getAxis())) {
    Value count = createLength(builder, op, op.getRows());
    Value fits =
        arith::CmpIOp::create(builder, op.getLoc(), Predicate::sle, count,
                              createLength(builder, op, op.getCache()));
    createAssert(builder, op, fits, "expected the rows to fit the cache",
                 "rows-fit");
  }
}

Value lowering::createFirstPosition(OpBuilder &builder, UpdateCacheOp op,
                                    Value start, Value capacity, Value count) {
  Location loc = op.getLoc();
  start =
      arith::IndexCastOp::create(builder, loc, builder.getIndexType(), start);
  if (!op.getWraps())
    return arith::MinUIOp::create(
        builder, loc, start,
        builder.createOrFold<arith::SubIOp>(loc, capacity, count));
  Value one = arith::ConstantIndexOp::create(builder, loc, 1);
  return arith::RemUIOp::create(
      builder, loc, start,
      builder.createOrFold<arith::MaxSIOp>(loc, capacity, one));
}

/// Each element of the result looks whether a new row covers it.
LogicalResult lowering::lowerUpdateCache(UpdateCacheOp op,
                                         PatternRewriter &rewriter) {
  assertCacheRules(rewriter, op);
  ImplicitLocOpBuilder outer(op.getLoc(), rewriter);
  Location loc = op.getLoc();
  RankedTensorType type = op.getType();
  int64_t axis = op.getAxis();
  Value capacity = createLength(outer, op, op.getCache());
  Value count = createLength(outer, op, op.getRows());
  Value one = arith::ConstantIndexOp::create(outer, 1);
  Value period = outer.createOrFold<arith::MaxSIOp>(capacity, one);
  // A row is read even where the cache is kept, so there must be one.
  Value rows = op.getRows();
  if (op.getRows().getType().getDimSize(axis) < 1)
    rows = padEnd(outer, loc, rows, axis, outer.getIndexAttr(1));

  auto body = [&](OpBuilder &inner, ValueRange elements) {
    ImplicitLocOpBuilder builder(loc, inner);
    SmallVector<Value> at;
    for (int64_t dim : llvm::seq(type.getRank()))
      at.push_back(linalg::IndexOp::create(builder, dim));
    Value start =
        createFirstPosition(builder, op, elements[1], capacity, count);
    Value kept = elements[0], age;
    if (op.getWraps()) {
      Value unwrapped = arith::AddIOp::create(builder, at[axis], period);
      age = arith::SubIOp::create(builder, unwrapped, start);
      age = arith::RemUIOp::create(builder, age, period);
    } else {
      age = arith::SubIOp::create(builder, at[axis], start);
    }
    if (op.getClearsTail()) {
      Value isOld =
          arith::CmpIOp::create(builder, Predicate::ult, at[axis], start);
      kept = arith::SelectOp::create(
          builder, isOld, kept,
          arith::ConstantOp::create(builder,
                                    builder.getZeroAttr(kept.getType())));
    }
    Value isNew = arith::CmpIOp::create(builder, Predicate::ult, age, count);
    at[axis] = arith::SelectOp::create(
        builder, isNew, age, arith::ConstantIndexOp::create(builder, 0));
    Value fresh = tensor::ExtractOp::create(builder, rows, at);
    return SmallVector<Value, 2>{
        arith::SelectOp::create(builder, isNew, fresh, kept)};
  };

  AffineMap identity = outer.getMultiDimIdentityMap(type.getRank());
  Value empty = tensor::EmptyOp::create(
      outer, tensor::getMixedSizes(outer, loc, op.getCache()),
      type.getElementType());
  rewriter.replaceOp(
      op, createGeneric(outer, loc,
                        {{op.getCache(), identity},
                         {op.getStarts(), identity.getMajorSubMap(1)}},
                        {{empty, identity}}, body));
  return success();
}

/// Whether `op` takes an argument to a result that can have the same shape, in
/// elements that a kernel can write one at a time.
static bool mayBeInPlace(UpdateCacheOp op) {
  BlockArgument argument = op.getCacheArgument();
  // A loop's body will be a function too.
  if (!argument && !op.getClearsTail() &&
      isa<LoopLikeOpInterface>(op->getParentOp()) &&
      op.getCache().getParentBlock() == op->getBlock())
    argument = dyn_cast<BlockArgument>(op.getCache());
  Type element = op.getType().getElementType();
  return argument &&
         succeeded(verifyCompatibleShape(argument.getType(), op.getType())) &&
         element.isIntOrFloat() && element.getIntOrFloatBitWidth() >= 8 &&
         llvm::is_contained(op->getUsers(),
                            argument.getOwner()->getTerminator());
}

LogicalResult lowering::lowerUpdateUnlessInPlace(UpdateCacheOp op,
                                                 PatternRewriter &rewriter) {
  if (!mayBeInPlace(op))
    return lowerUpdateCache(op, rewriter);
  assertCacheRules(rewriter, op);
  return success();
}
