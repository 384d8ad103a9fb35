//===- Scalars.cpp - Scalar ops that every device computes alike ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/QDQ/Transforms/RoundingModes.h"
#include "Transforms/Builders.h"
#include "Transforms/Normalize/Patterns.h"
#include "Transforms/PassDetail.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Transforms/Transforms.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/UB/IR/UBOps.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

/// index_cast(x) : i8 -> trunci(index_cast(x) : i64) : i8
///
/// Upstream's canonicalizer cancels a cast from `index` against a cast back,
/// even if the type between them drops bits.
template <typename Cast>
static LogicalResult truncateExplicitly(Cast op, PatternRewriter &rewriter) {
  auto type = dyn_cast<IntegerType>(op.getType());
  if (!type || type.getWidth() >= IndexType::kInternalStorageBitWidth)
    return rewriter.notifyMatchFailure(op, "it drops no bits of a scalar");
  Value whole =
      Cast::create(rewriter, op.getLoc(), rewriter.getI64Type(), op.getIn());
  rewriter.replaceOpWithNewOp<arith::TruncIOp>(op, type, whole);
  return success();
}

static bool isNarrowFloat(Type type) {
  return isa<FloatType>(type) && type.getIntOrFloatBitWidth() < 16;
}

namespace {
/// f(x : f8) -> truncf(f(extf(x) : f32)), for a comparison or `math`
///
/// No target has functions of 8- or 4-bit floats. Upstream's canonicalizer
/// would compare converted integers as integers, though one that overflows such
/// a float may be NaN.
struct WidenNarrowMath final : OpTraitRewritePattern<OpTrait::Elementwise> {
  using OpTraitRewritePattern::OpTraitRewritePattern;

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    bool isMath = isa<math::MathDialect>(op->getDialect());
    if ((!isMath && !isa<arith::CmpFOp>(op)) || op->getNumResults() != 1 ||
        llvm::none_of(op->getOperandTypes(), isNarrowFloat))
      return rewriter.notifyMatchFailure(op, "not math on narrow scalars");
    LocBuilder builder(op->getLoc(), rewriter);
    Type f32 = builder.getF32Type(), type = op->getResult(0).getType();
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      return isNarrowFloat(operand.getType())
                 ? arith::ExtFOp::create(builder, f32, operand)
                 : operand;
    });
    Operation *wide = builder.create(
        OperationState(op->getLoc(), op->getName(), operands,
                       isNarrowFloat(type) ? f32 : type, op->getAttrs()));
    if (isNarrowFloat(type))
      wide = arith::TruncFOp::create(builder, type, wide->getResult(0));
    rewriter.replaceOp(op, wide);
    return success();
  }
};
} // namespace

//===----------------------------------------------------------------------===//
// Ops of two results
//===----------------------------------------------------------------------===//

/// The upper half of a product of 64-bit integers, from four of 32-bit ones.
static Value multiplyHigh64(LocBuilder &builder, Value lhs, Value rhs,
                            bool isSigned) {
  ArithBuilder math(builder, builder.getLoc());
  auto number = [&](int64_t value) -> Value {
    return arith::ConstantIntOp::create(builder, value, 64);
  };
  auto low = [&](Value value) { return math._and(value, number(UINT32_MAX)); };
  auto high = [&](Value value) -> Value {
    return arith::ShRUIOp::create(builder, value, number(32));
  };
  Value a0 = low(lhs), a1 = high(lhs), b0 = low(rhs), b1 = high(rhs);
  Value middle = high(math.mul(a0, b0));
  middle = math.add(middle, math.mul(a1, b0));
  Value carry = math.mul(a0, b1);
  carry = high(math.add(carry, low(middle)));
  Value result = math.add(math.mul(a1, b1), carry);
  result = math.add(result, high(middle));
  if (!isSigned)
    return result;
  // As an unsigned number, a negative one is 2^64 too large.
  for (auto [one, other] : {std::pair(lhs, rhs), std::pair(rhs, lhs)})
    result = math.sub(
        result,
        math._and(arith::ShRSIOp::create(builder, one, number(63)), other));
  return result;
}

template <typename Op>
static LogicalResult expandExtendedProduct(Op op, PatternRewriter &rewriter) {
  auto type = dyn_cast<IntegerType>(op.getLhs().getType());
  if (!type || (type.getWidth() > 32 && type.getWidth() != 64))
    return rewriter.notifyMatchFailure(op, "not a scalar of a usual width");
  constexpr bool isSigned = std::is_same_v<Op, arith::MulSIExtendedOp>;
  LocBuilder builder(op.getLoc(), rewriter);
  Value low = arith::MulIOp::create(builder, op.getLhs(), op.getRhs());
  if (type.getWidth() == 64) {
    rewriter.replaceOp(
        op, {low, multiplyHigh64(builder, op.getLhs(), op.getRhs(), isSigned)});
    return success();
  }
  Type wide = builder.getIntegerType(type.getWidth() <= 16 ? 32 : 64);
  auto factors = llvm::map_to_vector(op->getOperands(), [&](Value factor) {
    return convertScalarToDtype(builder, op.getLoc(), factor, wide, !isSigned);
  });
  Value product = arith::MulIOp::create(builder, factors[0], factors[1]);
  Value high = arith::ShRUIOp::create(
      builder, product,
      arith::ConstantIntOp::create(builder, wide, type.getWidth()));
  rewriter.replaceOp(op, {low, arith::TruncIOp::create(builder, type, high)});
  return success();
}

static LogicalResult expandExtendedSum(arith::AddUIExtendedOp op,
                                       PatternRewriter &rewriter) {
  LocBuilder builder(op.getLoc(), rewriter);
  Value sum = arith::AddIOp::create(builder, op.getLhs(), op.getRhs());
  rewriter.replaceOp(
      op, {sum, arith::CmpIOp::create(builder, arith::CmpIPredicate::ult, sum,
                                      op.getLhs())});
  return success();
}

static LogicalResult splitSincos(math::SincosOp op, PatternRewriter &rewriter) {
  LocBuilder builder(op.getLoc(), rewriter);
  rewriter.replaceOp(op, {math::SinOp::create(builder, op.getOperand()),
                          math::CosOp::create(builder, op.getOperand())});
  return success();
}

//===----------------------------------------------------------------------===//
// Other dialects
//===----------------------------------------------------------------------===//

template <typename From, typename To>
static LogicalResult respell(From op, PatternRewriter &rewriter) {
  rewriter.replaceOpWithNewOp<To>(op, op->getResultTypes(), op->getOperands());
  return success();
}

static LogicalResult respellComparison(index::CmpOp op,
                                       PatternRewriter &rewriter) {
  rewriter.replaceOpWithNewOp<arith::CmpIOp>(
      op, *arith::symbolizeCmpIPredicate(stringifyEnum(op.getPred())),
      op.getLhs(), op.getRhs());
  return success();
}

template <typename Constant>
static LogicalResult respellConstant(Constant op, PatternRewriter &rewriter) {
  rewriter.replaceOpWithNewOp<arith::ConstantOp>(
      op, cast<TypedAttr>(op.getValueAttr()));
  return success();
}

static LogicalResult foldIndexWidth(index::SizeOfOp op,
                                    PatternRewriter &rewriter) {
  rewriter.replaceOpWithNewOp<arith::ConstantIndexOp>(
      op, IndexType::kInternalStorageBitWidth);
  return success();
}

static void populateIndexPatterns(RewritePatternSet &patterns) {
  patterns.add(respell<index::AddOp, arith::AddIOp>)
      .add(respell<index::SubOp, arith::SubIOp>)
      .add(respell<index::MulOp, arith::MulIOp>)
      .add(respell<index::DivSOp, arith::DivSIOp>)
      .add(respell<index::DivUOp, arith::DivUIOp>)
      .add(respell<index::CeilDivSOp, arith::CeilDivSIOp>)
      .add(respell<index::CeilDivUOp, arith::CeilDivUIOp>)
      .add(respell<index::FloorDivSOp, arith::FloorDivSIOp>)
      .add(respell<index::RemSOp, arith::RemSIOp>)
      .add(respell<index::RemUOp, arith::RemUIOp>)
      .add(respell<index::MaxSOp, arith::MaxSIOp>)
      .add(respell<index::MaxUOp, arith::MaxUIOp>)
      .add(respell<index::MinSOp, arith::MinSIOp>)
      .add(respell<index::MinUOp, arith::MinUIOp>)
      .add(respell<index::ShlOp, arith::ShLIOp>)
      .add(respell<index::ShrSOp, arith::ShRSIOp>)
      .add(respell<index::ShrUOp, arith::ShRUIOp>)
      .add(respell<index::AndOp, arith::AndIOp>)
      .add(respell<index::OrOp, arith::OrIOp>)
      .add(respell<index::XOrOp, arith::XOrIOp>)
      .add(respell<index::CastSOp, arith::IndexCastOp>)
      .add(respell<index::CastUOp, arith::IndexCastUIOp>)
      .add(respellComparison)
      .add(respellConstant<index::ConstantOp>)
      .add(respellConstant<index::BoolConstantOp>)
      .add(foldIndexWidth);
}

/// affine.min (a, b) -> minsi(affine.apply a, affine.apply b)
template <typename Op, typename Choice>
static LogicalResult splitAffineExtremum(Op op, PatternRewriter &rewriter) {
  LocBuilder builder(op.getLoc(), rewriter);
  Value result;
  for (unsigned number : llvm::seq(op.getMap().getNumResults())) {
    Value value = affine::AffineApplyOp::create(
        builder, op.getMap().getSubMap(number), op.getOperands());
    result = result ? Choice::create(builder, result, value) : value;
  }
  rewriter.replaceOp(op, result);
  return success();
}

/// Poison may be any value.
static LogicalResult choosePoison(ub::PoisonOp op, PatternRewriter &rewriter) {
  auto shaped = dyn_cast<ShapedType>(op.getType());
  TypedAttr zero = shaped && !shaped.hasStaticShape()
                       ? nullptr
                       : rewriter.getZeroAttr(op.getType());
  if (!zero)
    return rewriter.notifyMatchFailure(op, "the type has no zero");
  rewriter.replaceOpWithNewOp<arith::ConstantOp>(op, zero);
  return success();
}

void transforms::populateNormalizeScalarPatterns(RewritePatternSet &patterns) {
  populateExpandRoundingModePatterns(patterns);
  patterns.add(truncateExplicitly<arith::IndexCastOp>);
  patterns.add(truncateExplicitly<arith::IndexCastUIOp>);
  patterns.add<WidenNarrowMath>(patterns.getContext());
  patterns.add(expandExtendedProduct<arith::MulSIExtendedOp>);
  patterns.add(expandExtendedProduct<arith::MulUIExtendedOp>);
  patterns.add(expandExtendedSum);
  patterns.add(splitSincos);
  arith::populateExpandScalingExtTruncPatterns(patterns);
  populateIndexPatterns(patterns);
  patterns.add(splitAffineExtremum<affine::AffineMinOp, arith::MinSIOp>);
  patterns.add(splitAffineExtremum<affine::AffineMaxOp, arith::MaxSIOp>);
  affine::populateAffineExpandIndexOpsAsAffinePatterns(patterns);
  patterns.add(choosePoison);
}
