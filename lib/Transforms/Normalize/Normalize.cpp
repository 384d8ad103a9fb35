//===- Normalize.cpp - One spelling for other front ends' ops -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/QDQ/IR/Reshape.h"
#include "Transforms/Builders.h"
#include "Transforms/Matchers.h"
#include "Transforms/PassDetail.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/Transforms/Transforms.h"
#include "mlir/IR/IRMapping.h"

namespace qdq {
#define GEN_PASS_DEF_NORMALIZEPASS
#include "QDQ/Transforms/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

namespace {
/// A named linalg op -> the generic that defines it
struct Generalize final : OpInterfaceRewritePattern<linalg::LinalgOp> {
  using Base::Base;

  LogicalResult matchAndRewrite(linalg::LinalgOp op,
                                PatternRewriter &rewriter) const override {
    if (isa<linalg::FillOp>(op) || !op.hasPureTensorSemantics())
      return rewriter.notifyMatchFailure(op, "a fill, or not on tensors");
    NamedAttrList kept(op->getDiscardableAttrDictionary());
    kept.erase(linalg::LinalgDialect::kMemoizedIndexingMapsAttrName);
    FailureOr<linalg::GenericOp> generic =
        linalg::generalizeNamedOp(rewriter, op);
    if (succeeded(generic))
      rewriter.modifyOpInPlace(
          *generic, [&] { (*generic)->setDiscardableAttrs(kept.getAttrs()); });
    return generic;
  }
};
} // namespace

static LogicalResult decomposeSoftmax(linalg::SoftmaxOp op,
                                      PatternRewriter &rewriter) {
  if (!op.hasPureTensorSemantics())
    return rewriter.notifyMatchFailure(op, "not on tensors");
  FailureOr<SmallVector<Value>> results = op.decomposeOperation(rewriter);
  if (succeeded(results))
    rewriter.replaceOp(op, *results);
  return results;
}

static LogicalResult decomposePack(linalg::PackOp op,
                                   PatternRewriter &rewriter) {
  return linalg::lowerPack(rewriter, op, /*lowerPadLikeWithInsertSlice=*/false);
}

static LogicalResult decomposeUnpack(linalg::UnPackOp op,
                                     PatternRewriter &rewriter) {
  return linalg::lowerUnPack(rewriter, op,
                             /*lowerUnpadLikeWithExtractSlice=*/false);
}

static LogicalResult fillForSplat(tensor::SplatOp op,
                                  PatternRewriter &rewriter) {
  Value empty = tensor::EmptyOp::create(rewriter, op.getLoc(), op.getType(),
                                        op.getDynamicSizes());
  rewriter.replaceOpWithNewOp<linalg::FillOp>(op, op.getInput(), empty);
  return success();
}

static LogicalResult generalizeGenerate(tensor::GenerateOp op,
                                        PatternRewriter &rewriter) {
  LocBuilder builder(op.getLoc(), rewriter);
  Value empty =
      tensor::EmptyOp::create(builder, op.getType(), op.getDynamicExtents());
  Block &body = op.getBody().front();
  rewriter.replaceOp(
      op, createFromIndices(builder, empty, [&](SmallVector<Value> indices) {
        IRMapping mapping;
        mapping.map(body.getArguments(), indices);
        for (Operation &nested : body.without_terminator())
          builder.clone(nested, mapping);
        return mapping.lookupOrDefault(body.getTerminator()->getOperand(0));
      }));
  return success();
}

static LogicalResult generalizeFromElements(tensor::FromElementsOp op,
                                            PatternRewriter &rewriter) {
  if (op.getElements().empty() || op.getType().getElementType().isIndex())
    return rewriter.notifyMatchFailure(op, "empty, or a shape");
  LocBuilder builder(op.getLoc(), rewriter);
  Value empty = tensor::EmptyOp::create(builder, op.getType(), ValueRange());
  auto select = [&](SmallVector<Value> indices) {
    ArithBuilder math(builder, op.getLoc());
    Value position = createIndex(builder, 0);
    for (auto [index, size] : llvm::zip_equal(indices, getShape(empty)))
      position =
          math.add(math.mul(position, createIndex(builder, size)), index);
    Value value = op.getElements().front();
    for (size_t index : llvm::seq<size_t>(1, op.getElements().size()))
      value = math.select(math.slt(position, createIndex(builder, index)),
                          value, op.getElements()[index]);
    return value;
  };
  rewriter.replaceOp(op, createFromIndices(builder, empty, select));
  return success();
}

/// Each element comes from the source if the slice has it, else from the
/// destination.
static LogicalResult generalizeInsertSlice(tensor::InsertSliceOp op,
                                           PatternRewriter &rewriter) {
  if (!op.getSourceType().hasStaticShape())
    return rewriter.notifyMatchFailure(op, "the source may have no element");
  if (op.getSourceType().getNumElements() == 0) {
    rewriter.replaceOp(op, op.getDest());
    return success();
  }
  LocBuilder builder(op.getLoc(), rewriter);
  auto choose = [&](ValueRange old) -> Value {
    auto get = [&](ArrayRef<OpFoldResult> values, unsigned dim) {
      return getValueOrCreateConstantIndexOp(builder, op.getLoc(), values[dim]);
    };
    Value zero = createIndex(builder, 0);
    Value isInside = arith::ConstantIntOp::create(builder, 1, /*width=*/1);
    SmallVector<Value> indices;
    for (unsigned dim : llvm::seq(op.getType().getRank())) {
      // An index before the slice wraps around to a large one.
      Value distance =
          arith::SubIOp::create(builder, linalg::IndexOp::create(builder, dim),
                                get(op.getMixedOffsets(), dim));
      Value stride = get(op.getMixedStrides(), dim);
      Value index = arith::DivUIOp::create(builder, distance, stride);
      Value isInRange =
          arith::CmpIOp::create(builder, arith::CmpIPredicate::ult, index,
                                get(op.getMixedSizes(), dim));
      Value isOnStride = arith::CmpIOp::create(
          builder, arith::CmpIPredicate::eq,
          arith::RemUIOp::create(builder, distance, stride), zero);
      isInside = arith::AndIOp::create(
          builder, isInside,
          arith::AndIOp::create(builder, isInRange, isOnStride));
      if (!op.getDroppedDims()[dim])
        indices.push_back(
            arith::SelectOp::create(builder, isInRange, index, zero));
    }
    return arith::SelectOp::create(
        builder, isInside,
        tensor::ExtractOp::create(builder, op.getSource(), indices), old[0]);
  };
  Value empty =
      createEmptyLike(builder, op.getDest(), op.getType().getElementType());
  rewriter.replaceOp(
      op,
      createElementwise(builder, accessDirectly(op.getDest()), empty, choose));
  return success();
}

/// reshape(x) -> expand_shape(collapse_shape(x))
static LogicalResult splitReshape(tensor::ReshapeOp op,
                                  PatternRewriter &rewriter) {
  auto from = dyn_cast<RankedTensorType>(op.getSource().getType());
  auto to = dyn_cast<RankedTensorType>(op.getType());
  if (!from || !to || !from.hasStaticShape() || !to.hasStaticShape())
    return rewriter.notifyMatchFailure(op, "a shape is not static");
  rewriter.replaceOp(
      op, createReshape(rewriter, op.getLoc(), op.getSource(), to.getShape()));
  return success();
}

static LogicalResult expandAffineApply(affine::AffineApplyOp op,
                                       PatternRewriter &rewriter) {
  AffineMap map = op.getAffineMap();
  if (getLeastDivisor(map).value_or(1) <= 0)
    return rewriter.notifyMatchFailure(op, "a divisor is not positive");
  rewriter.replaceOp(op, *affine::expandAffineMap(rewriter, op.getLoc(), map,
                                                  op.getOperands()));
  return success();
}

/// dim(quantize(x)) -> dim(x), and dim(op outs(init)) -> dim(init)
///
/// A size must not keep alive a float tensor that a rewrite has replaced.
static LogicalResult forwardDim(tensor::DimOp op, PatternRewriter &rewriter) {
  auto result = dyn_cast<OpResult>(op.getSource());
  Operation *producer = result ? result.getOwner() : nullptr;
  Value source;
  if (auto conversion = dyn_cast_if_present<QuantizationOpInterface>(producer))
    source = conversion.getInput();
  else if (auto writer =
               dyn_cast_if_present<DestinationStyleOpInterface>(producer))
    source = writer.getTiedOpOperand(result)->get();
  else
    return rewriter.notifyMatchFailure(op, "no operand has the same sizes");
  rewriter.modifyOpInPlace(op, [&] { op.getSourceMutable().assign(source); });
  return success();
}

void qdq::populateNormalizePatterns(RewritePatternSet &patterns) {
  MLIRContext *context = patterns.getContext();
  patterns.add<Generalize>(context);
  patterns.add(decomposeSoftmax);
  patterns.add(decomposePack);
  patterns.add(decomposeUnpack);
  patterns.add(fillForSplat);
  patterns.add(generalizeGenerate);
  patterns.add(generalizeFromElements);
  patterns.add(generalizeInsertSlice);
  patterns.add(splitReshape);
  patterns.add(expandAffineApply);
  // Upstream's pattern would follow the inputs instead, again for every op.
  patterns.add(forwardDim, /*benefit=*/2);
  memref::populateResolveRankedShapedTypeResultDimsPatterns(patterns);
  linalg::populateElementwiseToLinalgConversionPatterns(patterns);
  linalg::populateMoveInitOperandsToInputPattern(patterns);
  linalg::FillOp::getCanonicalizationPatterns(patterns, context);
  tensor::populateFoldTensorEmptyPatterns(patterns);
  populateNormalizeGenericPatterns(patterns);
}

namespace {
struct NormalizePass final : qdq::impl::NormalizePassBase<NormalizePass> {
  void runOnOperation() override {
    if (failed(applyPatterns(getOperation(), populateNormalizePatterns,
                             Order::TopDown)))
      signalPassFailure();
  }
};
} // namespace
