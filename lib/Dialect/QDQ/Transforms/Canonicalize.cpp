//===- Canonicalize.cpp - Rewrites that keep every result bit -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/QDQ/Transforms/Clamp.h"
#include "Dialect/QDQ/Transforms/FoldCasts.h"
#include "QDQ/Dialect/QDQ/Interpreter.h"
#include "QDQ/Dialect/QDQ/Tensors.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"

#include <cmath>

using namespace mlir;
using namespace qdq;

static RankedTensorType getType(Value tensor) {
  return cast<RankedTensorType>(tensor.getType());
}

/// The one element that a constant tensor repeats, as a tensor of rank 0.
static std::optional<Tensor> getUniformElement(Value value) {
  std::optional<Tensor> tensor = tryEvaluateConstant(value);
  if (!tensor || tensor->getNumElements() == 0)
    return std::nullopt;
  Tensor element({tensor->getElementType(), {}});
  element.setBits(0, tensor->getBits(0));
  for (int64_t index : llvm::seq(tensor->getNumElements()))
    if (tensor->getBits(index) != element.getBits(0))
      return std::nullopt;
  return element;
}

/// Gives `op` per-tensor parameters, or per-axis ones along `axis`.
template <typename Op>
static void setParameters(PatternRewriter &rewriter, Op op, Value scale,
                          Value zeroPoint, std::optional<int64_t> axis) {
  rewriter.modifyOpInPlace(op, [&] {
    op.getScaleMutable().assign(scale);
    if (zeroPoint)
      op.getZeroPointMutable().assign(zeroPoint);
    op.setAxis(axis);
    op.setBlockSize(std::nullopt);
  });
}

namespace {
/// op(x, s, 0) -> op(x, s)
///
/// All-zero bits mean zero under either signedness, and +0 in a float.
template <typename Op>
struct DropNeutralZeroPoint final : OpRewritePattern<Op> {
  using OpRewritePattern<Op>::OpRewritePattern;

  LogicalResult matchAndRewrite(Op op,
                                PatternRewriter &rewriter) const override {
    if (!op.getZeroPoint() || !isZero(op.getZeroPoint()))
      return rewriter.notifyMatchFailure(op, "no all-zero zero point to drop");
    rewriter.modifyOpInPlace(op, [&] { op.getZeroPointMutable().clear(); });
    return success();
  }
};

/// op(x, [s, s, ...], [z, z, ...]) -> op(x, s, z)
template <typename Op>
struct MergeUniformParameters final : OpRewritePattern<Op> {
  using OpRewritePattern<Op>::OpRewritePattern;

  LogicalResult matchAndRewrite(Op op,
                                PatternRewriter &rewriter) const override {
    if (!op.getAxis())
      return rewriter.notifyMatchFailure(op, "already per-tensor");
    std::optional<Tensor> scale = getUniformElement(op.getScale()), zeroPoint;
    if (!scale)
      return rewriter.notifyMatchFailure(op, "the scale is not one constant");
    if (op.getZeroPoint() &&
        !(zeroPoint = getUniformElement(op.getZeroPoint())))
      return rewriter.notifyMatchFailure(op, "the zero point varies");

    Value scaleValue = createConstant(rewriter, op.getLoc(), *scale);
    setParameters(rewriter, op, scaleValue,
                  zeroPoint ? createConstant(rewriter, op.getLoc(), *zeroPoint)
                            : Value(),
                  std::nullopt);
    return success();
  }
};

/// op(x, s: 1xN, axis 0, one block) -> op(x, s: N, axis 1)
/// op(x, s: 1, axis a)              -> op(x, s: scalar)
///
/// Parameters that have one element, or one for each index of one dimension,
/// need no finer granularity than that, whatever their values.
template <typename Op>
struct CoarsenGranularity final : OpRewritePattern<Op> {
  using OpRewritePattern<Op>::OpRewritePattern;

  LogicalResult matchAndRewrite(Op op,
                                PatternRewriter &rewriter) const override {
    RankedTensorType type = getType(op.getScale());
    if (!op.getAxis())
      return rewriter.notifyMatchFailure(op, "already per-tensor");
    if (op.getZeroPoint() &&
        getType(op.getZeroPoint()).getShape() != type.getShape())
      return rewriter.notifyMatchFailure(op, "the parameters' types differ");

    SmallVector<int64_t> varying;
    for (auto [dim, size] : llvm::enumerate(type.getShape()))
      if (size != 1)
        varying.push_back(dim);
    std::optional<int64_t> axis;
    SmallVector<ReassociationIndices> groups;
    if (!varying.empty()) {
      Parameters parameters = op.getParameters();
      axis = varying.front();
      if (varying.size() > 1 || !parameters.isBlocked() ||
          (axis == parameters.axis && parameters.blockSize != 1))
        return rewriter.notifyMatchFailure(op, "the granularity is needed");
      groups.push_back(llvm::to_vector<2>(llvm::seq(type.getRank())));
    }

    auto collapse = [&](Value parameter) -> Value {
      if (!parameter || type.getRank() == int64_t(groups.size()))
        return parameter;
      return tensor::CollapseShapeOp::create(rewriter, op.getLoc(), parameter,
                                             groups);
    };
    Value scale = collapse(op.getScale());
    setParameters(rewriter, op, scale, collapse(op.getZeroPoint()), axis);
    return success();
  }
};

/// quantize(dequantize(q, s, z), s, z) -> q
///
/// This also collapses repeated pairs. It holds only if the real type can keep
/// all the codes apart.
struct CancelRoundTrip final : OpRewritePattern<QuantizeOp> {
  using Base::Base;

  LogicalResult matchAndRewrite(QuantizeOp op,
                                PatternRewriter &rewriter) const override {
    auto dequantize = op.getInput().getDefiningOp<DequantizeOp>();
    if (!dequantize || dequantize.getInput().getType() != op.getType())
      return rewriter.notifyMatchFailure(op, "no dequantize of this storage");
    if (!areEqual(op.getParameters(), dequantize.getParameters()))
      return rewriter.notifyMatchFailure(op, "the parameters differ");
    if (Proof proof = proveRoundTrip(dequantize, op.getSaturate()); !proof)
      return rewriter.notifyMatchFailure(op, proof.obstacle);
    rewriter.replaceOp(op, dequantize.getInput());
    return success();
  }
};

/// quantize(clamp(x, low, high)) -> quantize(x)
///
/// If the quantize saturates at or within the bounds, what the clamp changes
/// has the same code before and after.
struct AbsorbClamp final : OpRewritePattern<QuantizeOp> {
  using Base::Base;

  LogicalResult matchAndRewrite(QuantizeOp op,
                                PatternRewriter &rewriter) const override {
    std::optional<Clamp> clamp = matchClamp(op.getInput());
    if (!clamp)
      return rewriter.notifyMatchFailure(op, "the input is not a clamp");
    for (const Bound &bound : clamp->bounds)
      if (Proof proof = proveSaturation(op, bound.side, bound.limit); !proof)
        return rewriter.notifyMatchFailure(op, proof.obstacle);
    // A bound such as `maxnumf(x, 0)` turns NaN into its limit, so the two must
    // have the same code. Only the first such bound ever sees a NaN.
    const Bound *first =
        llvm::find_if(clamp->bounds, std::mem_fn(&Bound::replacesNaN));
    if (first != clamp->bounds.end() && !proveSameCode(op, first->limit, NAN))
      return rewriter.notifyMatchFailure(op, "NaN would get another code");
    rewriter.modifyOpInPlace(
        op, [&] { op.getInputMutable().assign(clamp->input); });
    return success();
  }
};

/// op(constants) -> constant
///
/// For the ops that shrink their input. Dequantize and unpack never fold, so
/// that weights stay small.
template <typename Op>
struct FoldConstantInput final : OpRewritePattern<Op> {
  using OpRewritePattern<Op>::OpRewritePattern;

  /// A splat or a broadcast may describe far more than is worth writing out.
  static constexpr int64_t kMaxImplicitElements = int64_t(1) << 24;

  LogicalResult matchAndRewrite(Op op,
                                PatternRewriter &rewriter) const override {
    if (!isShallowConstant(op->getResult(0)))
      return rewriter.notifyMatchFailure(op, "an operand is not constant");
    ElementsAttr data;
    if (op.getInput().getType().getNumElements() > kMaxImplicitElements &&
        (!matchPattern(op.getInput(), m_Constant(&data)) ||
         isa<SplatElementsAttr>(data)))
      return rewriter.notifyMatchFailure(op, "the constant would be too large");

    SmallVector<Tensor, 2> tensors;
    for (Value result : op->getResults()) {
      std::optional<Tensor> tensor = tryEvaluateConstant(result);
      if (!tensor)
        return rewriter.notifyMatchFailure(op, "a constant has no valid data");
      tensors.push_back(std::move(*tensor));
    }
    rewriter.replaceOp(op,
                       llvm::map_to_vector(tensors, [&](const Tensor &tensor) {
                         return createConstant(rewriter, op.getLoc(), tensor);
                       }));
    return success();
  }
};

/// contract(a, 0, ...)           -> contract(a, ...)
/// contract(a, [z, z, ...], ...) -> contract(a, z, ...)
struct SimplifyContractZeroPoints final : OpRewritePattern<ContractOp> {
  using Base::Base;

  LogicalResult matchAndRewrite(ContractOp op,
                                PatternRewriter &rewriter) const override {
    auto simplify = [&](Factor &factor) {
      std::optional<Tensor> element =
          factor.zeroPoint ? getUniformElement(factor.zeroPoint) : std::nullopt;
      if (!element || (element->getBits(0) != 0 &&
                       getType(factor.zeroPoint).getRank() == 0))
        return false;
      factor.zeroPoint = element->getBits(0) == 0
                             ? Value()
                             : createConstant(rewriter, op.getLoc(), *element);
      factor.zeroPointMap = {};
      return true;
    };
    Factor lhs = op.getLhsFactor(), rhs = op.getRhsFactor();
    if (!simplify(lhs) && !simplify(rhs))
      return rewriter.notifyMatchFailure(op, "no zero or uniform zero point");
    auto simpler =
        ContractOp::create(rewriter, op.getLoc(), lhs, rhs, op.getAccumulator(),
                           op.getAccumulatorMap());
    simpler->setDiscardableAttrs(op->getDiscardableAttrDictionary());
    rewriter.replaceOp(op, simpler);
    return success();
  }
};
} // namespace

template <typename Op>
static void addParameterPatterns(RewritePatternSet &patterns) {
  patterns.add<DropNeutralZeroPoint<Op>, MergeUniformParameters<Op>,
               CoarsenGranularity<Op>>(patterns.getContext());
  addFoldCastsPattern<Op>(patterns);
}

void QuantizeOp::getCanonicalizationPatterns(RewritePatternSet &patterns,
                                             MLIRContext *context) {
  patterns.add<CancelRoundTrip, FoldConstantInput<QuantizeOp>, AbsorbClamp>(
      context);
  addParameterPatterns<QuantizeOp>(patterns);
}

void DequantizeOp::getCanonicalizationPatterns(RewritePatternSet &patterns,
                                               MLIRContext *context) {
  addParameterPatterns<DequantizeOp>(patterns);
}

void ChooseParametersOp::getCanonicalizationPatterns(
    RewritePatternSet &patterns, MLIRContext *context) {
  patterns.add<FoldConstantInput<ChooseParametersOp>>(context);
  addFoldCastsPattern<ChooseParametersOp>(patterns);
}

void PackOp::getCanonicalizationPatterns(RewritePatternSet &patterns,
                                         MLIRContext *context) {
  patterns.add<FoldConstantInput<PackOp>>(context);
  addFoldCastsPattern<PackOp>(patterns);
  addFoldCastsPattern<UnpackOp>(patterns);
}

void ContractOp::getCanonicalizationPatterns(RewritePatternSet &patterns,
                                             MLIRContext *context) {
  patterns.add<SimplifyContractZeroPoints>(context);
}

/// pack(unpack(bytes)) -> bytes, unless pack would clear spare bits.
OpFoldResult PackOp::fold(FoldAdaptor) {
  auto unpack = getInput().getDefiningOp<UnpackOp>();
  if (!unpack || unpack.getInput().getType() != getType())
    return {};
  RankedTensorType type = unpack.getType();
  int64_t bits = type.getElementTypeBitWidth();
  for (int64_t size : type.getShape())
    if (ShapedType::isStatic(size))
      bits = bits * (size % 8) % 8;
  return bits == 0 ? unpack.getInput() : Value();
}

/// unpack(pack(x)) -> x, if it has x's shape.
OpFoldResult UnpackOp::fold(FoldAdaptor) {
  auto pack = getInput().getDefiningOp<PackOp>();
  if (!pack || pack.getInput().getType() != getType() || !getSizes().empty())
    return {};
  return pack.getInput();
}
