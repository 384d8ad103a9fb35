//===- FoldCasts.cpp - Lets static sizes flow through the ops -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Sizes that break one of the op's rules stay hidden. Such an op fails when it
// runs, which it may never do, and a canonicalization must give valid IR.

#include "Dialect/QDQ/Transforms/FoldCasts.h"

#include "Dialect/QDQ/IR/SizeRules.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace qdq;

static RankedTensorType getType(Value tensor) {
  return cast<RankedTensorType>(tensor.getType());
}

/// What `value`, which may be null, is before a cast that hides sizes.
static Value skipCast(Value value) {
  auto cast = value ? value.getDefiningOp<tensor::CastOp>() : nullptr;
  return cast && tensor::canFoldIntoConsumerOp(cast) ? cast.getSource() : value;
}

static bool hasCast(Operation *op) {
  return llvm::any_of(op->getOperands(), [](Value operand) {
    return skipCast(operand) != operand;
  });
}

static bool contradict(int64_t lhs, int64_t rhs) {
  return ShapedType::isStaticShape({lhs, rhs}) && lhs != rhs;
}

static void replace(PatternRewriter &rewriter, Operation *op,
                    RankedTensorType type, ValueRange operands) {
  Value result = clone(rewriter, op, type, operands)->getResult(0);
  rewriter.replaceOp(op, rewriter.createOrFold<tensor::CastOp>(
                             op->getLoc(), op->getResultTypes()[0], result));
}

static LogicalResult foldCasts(QuantizationOpInterface op,
                               PatternRewriter &rewriter) {
  if (!hasCast(op))
    return rewriter.notifyMatchFailure(op, "no cast hides a size");
  Value input = skipCast(op.getInput());
  Parameters parameters = op.getParameters();
  parameters.scale = skipCast(parameters.scale);
  parameters.zeroPoint = skipCast(parameters.zeroPoint);
  if (llvm::any_of(getSizeRules(input, parameters),
                   std::mem_fn(&SizeRule::isBroken)))
    return rewriter.notifyMatchFailure(op, "the sizes break a rule");
  replace(rewriter, op,
          getType(op->getResult(0)).clone(getType(input).getShape()),
          llvm::map_to_vector(op->getOperands(), skipCast));
  return success();
}

static LogicalResult foldCasts(ChooseParametersOp op,
                               PatternRewriter &rewriter) {
  if (!hasCast(op))
    return rewriter.notifyMatchFailure(op, "no cast hides a size");
  rewriter.modifyOpInPlace(
      op, [&] { op.getInputMutable().assign(skipCast(op.getInput())); });
  return success();
}

static LogicalResult foldCasts(PackOp op, PatternRewriter &rewriter) {
  if (!hasCast(op))
    return rewriter.notifyMatchFailure(op, "no cast hides a size");
  Value input = skipCast(op.getInput());
  int64_t bytes = getPackedSize(getType(input));
  if (contradict(bytes, op.getType().getDimSize(0)))
    return rewriter.notifyMatchFailure(op, "the sizes break a rule");
  replace(rewriter, op,
          ShapedType::isStatic(bytes) ? op.getType().clone(bytes)
                                      : op.getType(),
          input);
  return success();
}

/// Constant `sizes` become static too.
static LogicalResult foldCasts(UnpackOp op, PatternRewriter &rewriter) {
  SmallVector<OpFoldResult> sizes =
      getMixedValues(op.getType().getShape(), op.getSizes(), rewriter);
  if (failed(foldDynamicIndexList(sizes, /*onlyNonNegative=*/true)) &&
      !hasCast(op))
    return rewriter.notifyMatchFailure(op, "no cast or constant hides a size");
  auto [shape, operands] = decomposeMixedValues(sizes);
  RankedTensorType type = op.getType().clone(shape);
  Value input = skipCast(op.getInput());
  if (contradict(getPackedSize(type), getType(input).getDimSize(0)))
    return rewriter.notifyMatchFailure(op, "the sizes break a rule");
  operands.insert(operands.begin(), input);
  replace(rewriter, op, type, operands);
  return success();
}

template <typename Op>
void qdq::addFoldCastsPattern(RewritePatternSet &patterns) {
  patterns.add(+[](Op op, PatternRewriter &rewriter) {
    return foldCasts(op, rewriter);
  });
}

template void qdq::addFoldCastsPattern<QuantizeOp>(RewritePatternSet &);
template void qdq::addFoldCastsPattern<DequantizeOp>(RewritePatternSet &);
template void qdq::addFoldCastsPattern<ChooseParametersOp>(RewritePatternSet &);
template void qdq::addFoldCastsPattern<PackOp>(RewritePatternSet &);
template void qdq::addFoldCastsPattern<UnpackOp>(RewritePatternSet &);
