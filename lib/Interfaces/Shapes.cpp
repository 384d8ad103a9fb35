//===- Shapes.cpp - The sizes of results, as values and as bounds ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Interfaces/Models.h"
#include "QDQ/Dialect/QDQ/Attention.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/ValueBoundsOpInterface.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::interfaces;
using Sizes = SmallVector<OpFoldResult>;

static Sizes reify(OpBuilder &builder, DestinationStyleOpInterface op) {
  return tensor::getMixedSizes(builder, op.getLoc(), op.getDpsInits()[0]);
}

static Sizes reify(OpBuilder &builder, QuantizationOpInterface op) {
  return tensor::getMixedSizes(builder, op.getLoc(), op.getInput());
}

static Sizes reify(OpBuilder &, ChooseParametersOp) { return {}; }

static Sizes reify(OpBuilder &builder, UnpackOp op) {
  return getMixedValues(op.getType().getShape(), op.getSizes(), builder);
}

/// The bytes of `op`, given an expression for each dimension of its input.
static AffineExpr countBytes(PackOp op,
                             function_ref<AffineExpr(int64_t)> getSize) {
  RankedTensorType type = op.getInput().getType();
  AffineExpr count = getAffineConstantExpr(1, op.getContext());
  for (int64_t dim : llvm::seq(type.getRank()))
    count = count * getSize(dim);
  return count.ceilDiv(8 / type.getElementTypeBitWidth());
}

/// The interface wants an attribute exactly where the type has a number.
static Sizes reify(OpBuilder &builder, PackOp op) {
  if (op.getType().hasStaticShape())
    return {builder.getIndexAttr(op.getType().getDimSize(0))};
  OpFoldResult bytes = affine::makeComposedFoldedAffineApply(
      builder, op.getLoc(),
      countBytes(op,
                 [&](int64_t dim) { return builder.getAffineSymbolExpr(dim); }),
      tensor::getMixedSizes(builder, op.getLoc(), op.getInput()));
  return {getValueOrCreateConstantIndexOp(builder, op.getLoc(), bytes)};
}

static std::optional<AffineExpr>
bound(ValueBoundsConstraintSet &set, QuantizationOpInterface op, int64_t dim) {
  return set.getExpr(op.getInput(), dim);
}

static std::optional<AffineExpr> bound(ValueBoundsConstraintSet &set,
                                       UnpackOp op, int64_t dim) {
  return set.getExpr(getMixedValues(op.getType().getShape(), op.getSizes(),
                                    op.getContext())[dim]);
}

/// A product of two unknown sizes is no linear constraint.
static std::optional<AffineExpr> bound(ValueBoundsConstraintSet &set, PackOp op,
                                       int64_t) {
  if (op.getInput().getType().getNumDynamicDims() > 1)
    return std::nullopt;
  return countBytes(
      op, [&](int64_t dim) { return set.getExpr(op.getInput(), dim); });
}

namespace {
template <typename Op>
struct Reification final
    : ReifyRankedShapedTypeOpInterface::ExternalModel<Reification<Op>, Op> {
  LogicalResult reifyResultShapes(Operation *op, OpBuilder &builder,
                                  ReifiedRankedShapedTypeDims &shapes) const {
    shapes.assign(op->getNumResults(), reify(builder, cast<Op>(op)));
    return success();
  }
};

template <typename Op>
struct Bounds final : ValueBoundsOpInterface::ExternalModel<Bounds<Op>, Op> {
  void populateBoundsForShapedValueDim(Operation *op, Value value, int64_t dim,
                                       ValueBoundsConstraintSet &set) const {
    if (std::optional<AffineExpr> size = bound(set, cast<Op>(op), dim))
      set.bound(value)[dim] == *size;
  }
};
} // namespace

void interfaces::attachShapes(MLIRContext &context) {
  attach<Reification, QuantizeOp, DequantizeOp, ChooseParametersOp, PackOp,
         UnpackOp, ContractOp, UpdateCacheOp, AttentionOp, QuantizeIntoOp,
         DequantizeIntoOp, PackIntoOp, UnpackIntoOp>(context);
  // The analysis itself bounds a result by its destination.
  attach<Bounds, QuantizeOp, DequantizeOp, PackOp, UnpackOp>(context);
}
