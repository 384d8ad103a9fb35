//===- Decompose.cpp - Spells ops as simpler ones -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Verify/Reference/Lowering.h"

#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

using namespace mlir;

static LogicalResult decomposePack(linalg::PackOp op,
                                   PatternRewriter &rewriter) {
  return linalg::lowerPack(rewriter, op);
}

static LogicalResult decomposeUnpack(linalg::UnPackOp op,
                                     PatternRewriter &rewriter) {
  return linalg::lowerUnPack(rewriter, op);
}

static LogicalResult decomposeSoftmax(linalg::SoftmaxOp op,
                                      PatternRewriter &rewriter) {
  FailureOr<SmallVector<Value>> results = op.decomposeOperation(rewriter);
  if (succeeded(results))
    rewriter.replaceOp(op, *results);
  return results;
}

static LogicalResult decomposeBitcast(tensor::BitcastOp op,
                                      PatternRewriter &rewriter) {
  rewriter.replaceOpWithNewOp<arith::BitcastOp>(op, op.getType(),
                                                op.getSource());
  return success();
}

/// expand_shape(x) -> reshape(x, sizes), where a group has several `?`
///
/// Upstream's lowering finds a `?` by dividing, and so can find only one.
static LogicalResult decomposeExpansion(tensor::ExpandShapeOp op,
                                        PatternRewriter &rewriter) {
  auto isAmbiguous = [&](ArrayRef<int64_t> group) {
    return llvm::count_if(group, [&](int64_t dim) {
             return op.getType().isDynamicDim(dim);
           }) > 1;
  };
  if (llvm::none_of(op.getReassociationIndices(), isAmbiguous))
    return rewriter.notifyMatchFailure(op, "each group has one `?` at most");
  Value sizes = tensor::FromElementsOp::create(
      rewriter, op.getLoc(),
      getValueOrCreateConstantIndexOp(rewriter, op.getLoc(),
                                      op.getMixedOutputShape()));
  rewriter.replaceOpWithNewOp<tensor::ReshapeOp>(op, op.getType(), op.getSrc(),
                                                 sizes);
  return success();
}

/// pad(x)[i] -> 0 <= i - low < size(x) ? x[i - low] : padding
///
/// Upstream inserts the whole source into the result, which a negative amount
/// makes too small for that.
static LogicalResult decomposeCroppingPad(tensor::PadOp op,
                                          PatternRewriter &rewriter) {
  // An amount that is a value counts as negative here.
  auto isPadding = [](int64_t amount) { return amount >= 0; };
  if (llvm::all_of(op.getStaticLow(), isPadding) &&
      llvm::all_of(op.getStaticHigh(), isPadding))
    return rewriter.notifyMatchFailure(op, "no amount can be negative");

  ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  auto getValues = [&](ArrayRef<OpFoldResult> indices) {
    return getValueOrCreateConstantIndexOp(builder, op.getLoc(), indices);
  };
  SmallVector<Value> lows = getValues(op.getMixedLowPad());
  SmallVector<Value> highs = getValues(op.getMixedHighPad());
  SmallVector<Value> sizes =
      getValues(tensor::getMixedSizes(builder, op.getLoc(), op.getSource()));
  SmallVector<Value> dynamicSizes;
  for (auto [dim, declared] : llvm::enumerate(op.getType().getShape())) {
    Value padded = arith::AddIOp::create(
        builder, arith::AddIOp::create(builder, lows[dim], sizes[dim]),
        highs[dim]);
    if (ShapedType::isDynamic(declared)) {
      dynamicSizes.push_back(padded);
      continue;
    }
    cf::AssertOp::create(
        builder,
        arith::CmpIOp::create(
            builder, arith::CmpIPredicate::eq, padded,
            arith::ConstantIndexOp::create(builder, declared)),
        "tensor.pad: the amounts do not give the result's size");
  }

  auto result = tensor::GenerateOp::create(builder, op.getType(), dynamicSizes);
  rewriter.inlineRegionBefore(op.getRegion(), result.getBody(),
                              result.getBody().end());
  Block &body = result.getBody().front();
  Operation *yield = body.getTerminator();
  builder.setInsertionPoint(yield);
  Value isInside = arith::ConstantIntOp::create(builder, 1, /*width=*/1);
  SmallVector<Value> at;
  for (auto [index, low, size] :
       llvm::zip_equal(body.getArguments(), lows, sizes)) {
    at.push_back(arith::SubIOp::create(builder, index, low));
    isInside = arith::AndIOp::create(
        builder, isInside,
        arith::CmpIOp::create(builder, arith::CmpIPredicate::ult, at.back(),
                              size));
  }
  auto choice = scf::IfOp::create(builder, yield->getOperandTypes(), isInside,
                                  /*withElseRegion=*/true);
  builder.setInsertionPointToStart(choice.thenBlock());
  Value element = tensor::ExtractOp::create(builder, op.getSource(), at);
  scf::YieldOp::create(builder, element);
  builder.setInsertionPointToStart(choice.elseBlock());
  scf::YieldOp::create(builder, yield->getOperands());
  rewriter.modifyOpInPlace(yield,
                           [&] { yield->setOperands(choice.getResults()); });
  rewriter.replaceOp(op, result);
  return success();
}

/// `source` under other `sizes`, which differ only by dimensions of size 1.
/// `map` takes the result's indices to those of `source`.
static Value copyThrough(OpBuilder &builder, Location loc, Value source,
                         AffineMap map, ArrayRef<OpFoldResult> sizes) {
  Value init = tensor::EmptyOp::create(builder, loc, sizes,
                                       getElementTypeOrSelf(source));
  return linalg::GenericOp::create(
             builder, loc, init.getType(), source, init,
             {map, builder.getMultiDimIdentityMap(sizes.size())},
             SmallVector<utils::IteratorType>(sizes.size(),
                                              utils::IteratorType::parallel),
             [](OpBuilder &inner, Location loc, ValueRange elements) {
               linalg::YieldOp::create(inner, loc, elements.front());
             })
      .getResult(0);
}

/// slice(x) : tensor<3> -> copy(slice(x) : tensor<1x3>)
///
/// Once a slice is a buffer, upstream tells from the strides which dimensions
/// it drops, and crashes if a dropped one has a stride of its own.
template <typename Slice>
static LogicalResult keepRankOfSlice(Slice op, PatternRewriter &rewriter) {
  llvm::SmallBitVector dropped = op.getDroppedDims();
  if (dropped.none() || op.hasUnitStride())
    return rewriter.notifyMatchFailure(op, "no strides, or the rank stays");
  Location loc = op.getLoc();
  SmallVector<OpFoldResult> sizes = op.getMixedSizes();
  AffineMap drop =
      rewriter.getMultiDimIdentityMap(sizes.size()).dropResults(dropped);
  if constexpr (std::is_same_v<Slice, tensor::InsertSliceOp>) {
    Value whole = copyThrough(rewriter, loc, op.getSource(), drop, sizes);
    rewriter.replaceOpWithNewOp<Slice>(op, whole, op.getDest(),
                                       op.getMixedOffsets(), sizes,
                                       op.getMixedStrides());
  } else {
    Value whole =
        Slice::create(rewriter, loc, op.getSource(), op.getMixedOffsets(),
                      sizes, op.getMixedStrides());
    rewriter.replaceOp(
        op, copyThrough(rewriter, loc, whole,
                        inverseAndBroadcastProjectedPermutation(drop),
                        applyPermutationMap<OpFoldResult>(drop, sizes)));
  }
  return success();
}

/// Where a gather reads, or a scatter writes, the element `at` of its slices,
/// in a tensor of `rank` dimensions of which `indices` chooses `dims`.
static SmallVector<Value> locate(ImplicitLocOpBuilder &builder, ValueRange at,
                                 TypedValue<RankedTensorType> indices,
                                 ArrayRef<int64_t> dims, int64_t rank) {
  int64_t batchRank = indices.getType().getRank() - 1;
  SmallVector<Value> position(at.drop_front(batchRank));
  // The slices may keep the chosen dimensions, with a size of 1.
  bool keepsDims = int64_t(position.size()) == rank;
  for (auto [number, dim] : llvm::enumerate(dims)) {
    SmallVector<Value> entry(at.take_front(batchRank));
    entry.push_back(arith::ConstantIndexOp::create(builder, number));
    Value index = getValueOrCreateCastToIndexLike(
        builder, builder.getLoc(), builder.getIndexType(),
        tensor::ExtractOp::create(builder, indices, entry));
    if (keepsDims)
      position[dim] = index;
    else
      position.insert(position.begin() + dim, index);
  }
  return position;
}

static LogicalResult decomposeGather(tensor::GatherOp op,
                                     PatternRewriter &rewriter) {
  if (!op.getType().hasStaticShape())
    return rewriter.notifyMatchFailure(op, "the result's shape is not static");
  rewriter.replaceOpWithNewOp<tensor::GenerateOp>(
      op, op.getType(), ValueRange(),
      [&](OpBuilder &inner, Location loc, ValueRange at) {
        ImplicitLocOpBuilder builder(loc, inner);
        Value element = tensor::ExtractOp::create(
            builder, op.getSource(),
            locate(builder, at, op.getIndices(), op.getGatherDims(),
                   op.getSource().getType().getRank()));
        tensor::YieldOp::create(builder, element);
      });
  return success();
}

static LogicalResult decomposeScatter(tensor::ScatterOp op,
                                      PatternRewriter &rewriter) {
  Location loc = op.getLoc();
  SmallVector<Value> sizes = getValueOrCreateConstantIndexOp(
      rewriter, loc, tensor::getMixedSizes(rewriter, loc, op.getSource()));
  auto repeat = [&](int64_t number) {
    return SmallVector<Value>(
        sizes.size(), arith::ConstantIndexOp::create(rewriter, loc, number));
  };
  scf::LoopNest loops = scf::buildLoopNest(
      rewriter, loc, repeat(0), sizes, repeat(1), op.getDest(),
      [&](OpBuilder &inner, Location, ValueRange at, ValueRange dest) {
        ImplicitLocOpBuilder builder(loc, inner);
        Value element = tensor::ExtractOp::create(builder, op.getSource(), at);
        return scf::ValueVector{tensor::InsertOp::create(
            builder, element, dest[0],
            locate(builder, at, op.getIndices(), op.getScatterDims(),
                   op.getType().getRank()))};
      });
  rewriter.replaceOp(op, loops.results);
  return success();
}

/// Refuses whatever could touch memory in a way that `assertBounds` cannot see.
static LogicalResult verifyIsRunnable(Operation *op) {
  static constexpr StringLiteral kDialects[] = {
      "affine", "arith", "bufferization", "cf",     "index",
      "linalg", "math",  "scf",           "tensor", "ub"};
  if (!llvm::is_contained(kDialects, op->getName().getDialectNamespace()) &&
      !isa<ModuleOp, func::FuncOp, func::ReturnOp>(op))
    return op->emitOpError("cannot run on the reference");
  for (Type type : llvm::concat<Type>(TypeRange(op->getOperands()),
                                      TypeRange(op->getResults())))
    if (isa<BaseMemRefType>(type) ||
        (isa<UnrankedTensorType>(type) && isa<tensor::ReshapeOp>(op)))
      return op->emitOpError("expected ranked tensors or scalars on the "
                             "reference, but got ")
             << type;
  return success();
}

LogicalResult qdq::reference::decompose(ModuleOp module) {
  RewritePatternSet aggregates(module.getContext());
  aggregates.add(decomposePack);
  aggregates.add(decomposeUnpack);
  aggregates.add(decomposeSoftmax);
  walkAndApplyPatterns(module, std::move(aggregates));

  // A second walk, since a pack becomes a pad.
  RewritePatternSet patterns(module.getContext());
  patterns.add(decomposeBitcast);
  patterns.add(decomposeCroppingPad);
  patterns.add(decomposeExpansion);
  patterns.add(decomposeGather);
  patterns.add(decomposeScatter);
  patterns.add(keepRankOfSlice<tensor::ExtractSliceOp>);
  patterns.add(keepRankOfSlice<tensor::InsertSliceOp>);
  arith::populateExpandScalingExtTruncPatterns(patterns);
  walkAndApplyPatterns(module, std::move(patterns));

  WalkResult verified = module.walk(
      [](Operation *op) { return WalkResult(verifyIsRunnable(op)); });
  return failure(verified.wasInterrupted());
}
