//===- Normalize.cpp - One spelling for other front ends' ops -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/QDQ/IR/Reshape.h"
#include "QDQ/Dialect/Irregular/Irregular.h"
#include "QDQ/Dialect/QDQ/DestinationOps.h"
#include "QDQ/Dialect/QDQ/Sizes.h"
#include "Transforms/Builders.h"
#include "Transforms/Matchers.h"
#include "Transforms/Normalize/Patterns.h"
#include "Transforms/PassDetail.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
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

/// reshape(x) -> expand_shape(collapse_shape(x))
static LogicalResult splitReshape(tensor::ReshapeOp op,
                                  PatternRewriter &rewriter) {
  auto from = dyn_cast<RankedTensorType>(op.getSource().getType());
  auto to = dyn_cast<RankedTensorType>(op.getType());
  if (!from || !to)
    return rewriter.notifyMatchFailure(op, "a rank is not known");
  LocBuilder builder(op.getLoc(), rewriter);
  if (from.hasStaticShape() && to.hasStaticShape()) {
    rewriter.replaceOp(
        op, createReshape(builder, op.getLoc(), op.getSource(), to.getShape()));
    return success();
  }

  auto stated = op.getShape().getDefiningOp<tensor::FromElementsOp>();
  if (!stated && !to.hasStaticShape())
    return rewriter.notifyMatchFailure(op, "the shape is data");
  SizeAnalysis analysis(op);
  Extents before, after;
  for (int64_t axis : llvm::seq(from.getRank()))
    before.push_back(analysis.getSize(op.getSource(), axis));
  SmallVector<OpFoldResult> sizes;
  for (auto [axis, size] : llvm::enumerate(to.getShape())) {
    sizes.push_back(ShapedType::isStatic(size)
                        ? OpFoldResult(builder.getIndexAttr(size))
                        : stated.getElements()[axis]);
    std::optional<Extent> extent = analysis.getExtent(sizes.back());
    if (!extent)
      return rewriter.notifyMatchFailure(op, "a size is data");
    after.push_back(*extent);
  }
  for (OpFoldResult &size : sizes)
    if (auto value = dyn_cast<Value>(size))
      size = getValueOrCreateCastToIndexLike(builder, op.getLoc(),
                                             builder.getIndexType(), value);
  rewriter.replaceOp(op, createReshape(builder, op.getLoc(), op.getSource(),
                                       ReshapeSteps(before, after), sizes));
  return success();
}

static LogicalResult expandAffineApply(affine::AffineApplyOp op,
                                       PatternRewriter &rewriter) {
  AffineMap map = op.getAffineMap();
  if (getLeastDivisor(map).value_or(1) <= 0)
    return rewriter.notifyMatchFailure(op, "a divisor is not positive");
  // The expansion of a division has selects, which would hide a size.
  if (getLeastDivisor(map) && isGraphBlock(op->getBlock()) &&
      SizeAnalysis(op).getExtent(op.getResult()))
    return rewriter.notifyMatchFailure(op, "it computes a size");
  rewriter.replaceOp(op, *affine::expandAffineMap(rewriter, op.getLoc(), map,
                                                  op.getOperands()));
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
  populateNormalizePartialWritePatterns(patterns);
  patterns.add(splitReshape);
  patterns.add(expandAffineApply);
  populateDropDestinationPatterns(patterns);
  populateSizePatterns(patterns);
  linalg::populateElementwiseToLinalgConversionPatterns(patterns);
  linalg::FillOp::getCanonicalizationPatterns(patterns, context);
  tensor::populateFoldTensorEmptyPatterns(patterns);
  populateNormalizeGenericPatterns(patterns);
  populateNormalizeContractionPatterns(patterns);
  populateNormalizeScalarPatterns(patterns);
  populateNormalizeIndexingPatterns(patterns);
  populateNormalizeControlFlowPatterns(patterns);
}

namespace {
struct NormalizePass final : qdq::impl::NormalizePassBase<NormalizePass> {
  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registry.insert<cf::ControlFlowDialect, irregular::IrregularDialect,
                    scf::SCFDialect>();
  }

  void runOnOperation() override {
    auto normalize = [&] {
      return applyPatterns(getOperation(), populateNormalizePatterns,
                           Order::TopDown);
    };
    if (failed(normalize()) ||
        (widenOddIntegers(getOperation()) && failed(normalize())))
      signalPassFailure();
  }
};
} // namespace
