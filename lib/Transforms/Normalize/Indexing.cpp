//===- Indexing.cpp - Gathers, scatters and inserts -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Dialect/Irregular/Irregular.h"
#include "Transforms/Builders.h"
#include "Transforms/Checks/Guards.h"
#include "Transforms/Matchers.h"
#include "Transforms/Normalize/Patterns.h"
#include "Transforms/PassDetail.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

/// The coordinate `number` that `indices` holds at `batch`.
static Value readCoordinate(LocBuilder &builder, Value indices,
                            ValueRange batch, int64_t number) {
  SmallVector<Value> at(batch);
  at.push_back(createIndex(builder, number));
  return getValueOrCreateCastToIndexLike(
      builder, builder.getLoc(), builder.getIndexType(),
      tensor::ExtractOp::create(builder, indices, at));
}

/// gather(x, indices)[b, j] -> x[indices[b], j]
///
/// The result may keep the gathered dimensions, with a size of 1.
static LogicalResult generalizeGather(tensor::GatherOp op,
                                      PatternRewriter &rewriter) {
  LocBuilder builder(op.getLoc(), rewriter);
  ArrayRef<int64_t> dims = op.getGatherDims();
  int64_t batchRank = op.getIndices().getType().getRank() - 1;
  int64_t rank = op.getSource().getType().getRank();
  bool keepsDims = op.getType().getRank() == batchRank + rank;
  SmallVector<OpFoldResult> sizes;
  for (int64_t axis : llvm::seq(batchRank))
    sizes.push_back(createSize(builder, op.getIndices(), axis));
  for (int64_t axis : llvm::seq(rank)) {
    if (!llvm::is_contained(dims, axis))
      sizes.push_back(createSize(builder, op.getSource(), axis));
    else if (keepsDims)
      sizes.push_back(builder.getIndexAttr(1));
  }

  auto read = [&](SmallVector<Value> loops) -> Value {
    ArrayRef<Value> rest = ArrayRef(loops).drop_front(batchRank);
    SmallVector<Value> at;
    for (int64_t axis : llvm::seq(rank)) {
      const int64_t *dim = llvm::find(dims, axis);
      Value own =
          dim == dims.end() || keepsDims ? rest.consume_front() : Value();
      at.push_back(dim == dims.end()
                       ? own
                       : readCoordinate(builder, op.getIndices(),
                                        ArrayRef(loops).take_front(batchRank),
                                        dim - dims.begin()));
    }
    return tensor::ExtractOp::create(builder, op.getSource(), at);
  };
  Value empty =
      tensor::EmptyOp::create(builder, sizes, op.getType().getElementType());
  rewriter.replaceOp(op, createFromIndices(builder, empty, read));
  return success();
}

/// `tensor` with its first `count` dimensions as one.
static Value mergeBatch(LocBuilder &builder, Value tensor, int64_t count) {
  int64_t rank = getShape(tensor).size();
  if (count == 1)
    return tensor;
  if (count == 0) {
    SmallVector<OpFoldResult> sizes = {builder.getIndexAttr(1)};
    for (int64_t axis : llvm::seq(rank))
      sizes.push_back(createSize(builder, tensor, axis));
    return createElementwise(
        builder,
        MappedTensor{tensor,
                     builder.getMultiDimIdentityMap(rank + 1).dropResult(0)},
        tensor::EmptyOp::create(builder, sizes, getElementTypeOrSelf(tensor)),
        [](ValueRange element) { return element[0]; });
  }
  SmallVector<ReassociationIndices> groups = {
      llvm::to_vector<2>(llvm::seq(count))};
  for (int64_t axis : llvm::seq(count, rank))
    groups.push_back({axis});
  return tensor::CollapseShapeOp::create(builder, tensor, groups);
}

/// For each place among `sizes`, the last row of `indices` that names it, or
/// -1.
static Value findWriters(LocBuilder &builder, Value indices,
                         ArrayRef<OpFoldResult> sizes) {
  Type i32 = builder.getI32Type(), i64 = builder.getI64Type();
  OpFoldResult one = builder.getIndexAttr(1);
  OpFoldResult count = createSize(builder, indices, 0);
  SmallVector<Value> lengths =
      getValueOrCreateConstantIndexOp(builder, builder.getLoc(), sizes);
  auto locate = [&](SmallVector<Value> at) -> Value {
    ArithBuilder math(builder, builder.getLoc());
    Value place = createIndex(builder, 0);
    for (auto [number, size] : llvm::enumerate(sizes)) {
      Value coordinate = readCoordinate(builder, indices, at[1], number);
      assertIndexBelow(builder, coordinate, size);
      place = math.add(math.mul(place, lengths[number]), coordinate);
    }
    return arith::IndexCastOp::create(builder, i64, place);
  };
  Value places = createFromIndices(
      builder, tensor::EmptyOp::create(builder, {one, count}, i64), locate);
  Value rows = createFromIndices(
      builder, tensor::EmptyOp::create(builder, {one, count, one}, i32),
      [&](SmallVector<Value> at) -> Value {
        return arith::IndexCastOp::create(builder, i32, at[1]);
      });

  Value total = createIndex(builder, 1);
  for (Value length : lengths)
    total = builder.createOrFold<arith::MulIOp>(total, length);
  Value none =
      linalg::FillOp::create(
          builder, Value(arith::ConstantIntOp::create(builder, i32, -1)),
          Value(tensor::EmptyOp::create(
              builder, {one, getAsOpFoldResult(total), one}, i32)))
          .getResult(0);
  Value writers = mergeBatch(
      builder,
      irregular::ScatterOp::create(builder, none.getType(),
                                   irregular::Combiner::Maximum, places, rows,
                                   /*order=*/Value(), none),
      3);
  if (sizes.size() == 1)
    return writers;
  auto type = RankedTensorType::get(decomposeMixedValues(sizes).first, i32);
  return tensor::ExpandShapeOp::create(builder, type, writers,
                                       ReassociationIndices(llvm::to_vector<2>(
                                           llvm::seq<int64_t>(sizes.size()))),
                                       sizes);
}

/// scatter(x, old, indices)[i, j] -> w[i] < 0 ? old[i, j] : x[w[i], j],
/// where indices[w[i]] = i
static LogicalResult generalizeScatter(tensor::ScatterOp op,
                                       PatternRewriter &rewriter) {
  LocBuilder builder(op.getLoc(), rewriter);
  int64_t batchRank = op.getIndices().getType().getRank() - 1;
  int64_t rank = op.getType().getRank();
  Value indices = mergeBatch(builder, op.getIndices(), batchRank);
  Value source = mergeBatch(builder, op.getSource(), batchRank);
  bool keepsDims = int64_t(getShape(source).size()) == rank + 1;
  auto dims = llvm::to_vector_of<unsigned>(op.getScatterDims());
  Value writers = findWriters(builder, indices,
                              llvm::map_to_vector(dims, [&](unsigned axis) {
                                return createSize(builder, op.getDest(), axis);
                              }));

  auto choose = [&](ValueRange elements) -> Value {
    Value isWritten = arith::CmpIOp::create(
        builder, arith::CmpIPredicate::sge, elements[1],
        arith::ConstantIntOp::create(builder, elements[1].getType(), 0));
    SmallVector<Value> at = {arith::IndexCastOp::create(
        builder, builder.getIndexType(), elements[1])};
    for (int64_t axis : llvm::seq(rank)) {
      if (!llvm::is_contained(dims, axis))
        at.push_back(linalg::IndexOp::create(builder, axis));
      else if (keepsDims)
        at.push_back(createIndex(builder, 0));
    }
    return arith::SelectOp::create(
        builder, isWritten, tensor::ExtractOp::create(builder, source, at),
        elements[0]);
  };
  MappedTensor old = accessDirectly(op.getDest());
  rewriter.replaceOp(
      op, createElementwise(builder, {old, {writers, old.map.getSubMap(dims)}},
                            createEmptyLike(builder, op.getDest(),
                                            op.getType().getElementType()),
                            choose));
  return success();
}

/// insert(x, t, i) -> insert_slice([x], t, i)
static LogicalResult insertAsSlice(tensor::InsertOp op,
                                   PatternRewriter &rewriter) {
  LocBuilder builder(op.getLoc(), rewriter);
  SmallVector<OpFoldResult> ones(op.getIndices().size(),
                                 builder.getIndexAttr(1));
  Value empty =
      tensor::EmptyOp::create(builder, ones, op.getScalar().getType());
  Value slice =
      linalg::FillOp::create(builder, op.getScalar(), empty).getResult(0);
  rewriter.replaceOpWithNewOp<tensor::InsertSliceOp>(
      op, slice, op.getDest(),
      llvm::to_vector_of<OpFoldResult>(op.getIndices()), ones, ones);
  return success();
}

static LogicalResult castElements(tensor::BitcastOp op,
                                  PatternRewriter &rewriter) {
  auto from = dyn_cast<RankedTensorType>(op.getSource().getType());
  Type element = op.getType().getElementType();
  if (!from || !from.getElementType().isSignlessIntOrFloat() ||
      !element.isSignlessIntOrFloat())
    return rewriter.notifyMatchFailure(op, "not ranked, or not signless");
  Value bits = arith::BitcastOp::create(rewriter, op.getLoc(),
                                        from.clone(element), op.getSource());
  rewriter.replaceOpWithNewOp<tensor::CastOp>(op, op.getType(), bits);
  return success();
}

/// Memory is planned later, so a hint of where a tensor lies says nothing.
static LogicalResult dropAllocation(bufferization::AllocTensorOp op,
                                    PatternRewriter &rewriter) {
  if (op.getCopy())
    rewriter.replaceOp(op, op.getCopy());
  else
    rewriter.replaceOpWithNewOp<tensor::EmptyOp>(op, op.getType(),
                                                 op.getDynamicSizes());
  return success();
}

static LogicalResult
dropDestination(bufferization::MaterializeInDestinationOp op,
                PatternRewriter &rewriter) {
  if (op->getNumResults() == 0)
    return rewriter.notifyMatchFailure(op, "the destination is a buffer");
  rewriter.replaceOpWithNewOp<tensor::CastOp>(op, op.getResult().getType(),
                                              op.getSource());
  return success();
}

void transforms::populateNormalizeIndexingPatterns(
    RewritePatternSet &patterns) {
  patterns.add(generalizeGather);
  patterns.add(generalizeScatter);
  patterns.add(insertAsSlice);
  patterns.add(castElements);
  patterns.add(dropAllocation);
  patterns.add(dropDestination);
}
