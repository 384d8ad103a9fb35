//===- Scalars.cpp - Scalar ops that every device computes alike ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/QDQ/Transforms/RoundingModes.h"
#include "Transforms/Builders.h"
#include "Transforms/Normalize/Patterns.h"
#include "Transforms/PassDetail.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/IR/Matchers.h"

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
// Integers whose width is no power of two
//===----------------------------------------------------------------------===//

static bool hasOddWidth(Type type) {
  auto integer = dyn_cast<IntegerType>(type);
  return integer && integer.getWidth() > 0 && integer.getWidth() < 64 &&
         !llvm::isPowerOf2_32(integer.getWidth());
}

static bool involvesOddWidth(Operation &op) {
  return llvm::any_of(op.getOperandTypes(), hasOddWidth) ||
         llvm::any_of(op.getResultTypes(), hasOddWidth);
}

static bool readsAsSigned(Operation *op) {
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    return stringifyEnum(compare.getPredicate()).starts_with("s");
  return isa<arith::CeilDivSIOp, arith::DivSIOp, arith::ExtSIOp,
             arith::FloorDivSIOp, arith::IndexCastOp, arith::MaxSIOp,
             arith::MinSIOp, arith::RemSIOp, arith::ShRSIOp, arith::SIToFPOp,
             math::AbsIOp, math::FPowIOp, math::IPowIOp>(op);
}

namespace {
/// Repeats ops with each integer of odd width in the low bits of an i32 or an
/// i64, whose other bits are zero.
class Widener {
public:
  explicit Widener(LocBuilder &builder) : builder(builder) {}

  /// Gives what stands for the result of `op`.
  Value widen(Operation *op);

private:
  Type getContainer(Type type) {
    if (!hasOddWidth(type))
      return type;
    return builder.getIntegerType(type.getIntOrFloatBitWidth() < 32 ? 32 : 64);
  }
  template <typename Op>
  Value apply(Value lhs, int64_t rhs) {
    return Op::create(
        builder, lhs,
        arith::ConstantIntOp::create(builder, lhs.getType(), rhs));
  }
  Value read(Value value, bool isSigned);
  Value repeat(Operation *op, ValueRange operands, Type type);

  LocBuilder &builder;
  DenseMap<Value, Value> widened;
};
} // namespace

Value Widener::read(Value value, bool isSigned) {
  if (!hasOddWidth(value.getType()))
    return value;
  Type type = getContainer(value.getType());
  if (APInt constant; matchPattern(value, m_ConstantInt(&constant)))
    return arith::ConstantIntOp::create(builder, type,
                                        isSigned ? constant.getSExtValue()
                                                 : constant.getZExtValue());
  if (!isSigned)
    return widened.at(value);
  int64_t spare =
      type.getIntOrFloatBitWidth() - value.getType().getIntOrFloatBitWidth();
  return apply<arith::ShRSIOp>(apply<arith::ShLIOp>(widened.at(value), spare),
                               spare);
}

Value Widener::repeat(Operation *op, ValueRange operands, Type type) {
  if (isa<arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp>(op))
    return convertScalarToDtype(builder, op->getLoc(), operands[0], type,
                                /*isUnsignedCast=*/!readsAsSigned(op));
  // Flags such as `nsw` speak of the old width.
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    return arith::CmpIOp::create(builder, compare.getPredicate(), operands[0],
                                 operands[1]);
  Value result =
      builder
          .create(OperationState(op->getLoc(), op->getName(), operands, type))
          ->getResult(0);
  if (!isa<math::CountLeadingZerosOp, math::CountTrailingZerosOp>(op))
    return result;
  int64_t width = op->getResult(0).getType().getIntOrFloatBitWidth();
  if (isa<math::CountTrailingZerosOp>(op))
    return apply<arith::MinUIOp>(result, width);
  return apply<arith::SubIOp>(result, type.getIntOrFloatBitWidth() - width);
}

Value Widener::widen(Operation *op) {
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return read(operand, readsAsSigned(op));
  });
  Type type = op->getResult(0).getType();
  Value result = repeat(op, operands, getContainer(type));
  if (!hasOddWidth(type))
    return result;
  return widened[op->getResult(0)] = apply<arith::AndIOp>(
             result, int64_t(llvm::maxUIntN(type.getIntOrFloatBitWidth())));
}

/// f(x : i24) -> f(x : i32) & (2^24 - 1), throughout a body
///
/// All at once, since folders would undo the casts between single steps.
static LogicalResult widenOddIntegers(linalg::GenericOp op,
                                      PatternRewriter &rewriter) {
  SmallVector<Operation *> ops;
  for (Operation &nested : *op.getBody()) {
    if (nested.getNumRegions() != 0)
      return rewriter.notifyMatchFailure(op, "the body has regions");
    if (!involvesOddWidth(nested) || isa<arith::ConstantOp>(nested))
      continue;
    auto comesFromOutside = [&](Value operand) {
      return hasOddWidth(operand.getType()) &&
             !matchPattern(operand, m_Constant()) &&
             (isa<BlockArgument>(operand) ||
              operand.getParentBlock() != op.getBody());
    };
    if (!isa_and_present<arith::ArithDialect, math::MathDialect>(
            nested.getDialect()) ||
        isa<arith::BitcastOp>(nested) || nested.getNumResults() != 1 ||
        llvm::any_of(nested.getOperands(), comesFromOutside))
      return rewriter.notifyMatchFailure(op, "the width matters elsewhere");
    ops.push_back(&nested);
  }
  if (ops.empty())
    return rewriter.notifyMatchFailure(op, "every width is a power of two");

  LocBuilder builder(op.getLoc(), rewriter);
  Widener widener(builder);
  for (Operation *nested : ops) {
    builder.setInsertionPoint(nested);
    builder.setLoc(nested->getLoc());
    Value old = nested->getResult(0), result = widener.widen(nested);
    if (!hasOddWidth(old.getType()))
      rewriter.replaceAllUsesWith(old, result);
  }
  for (Operation *nested : llvm::reverse(ops))
    rewriter.eraseOp(nested);
  return success();
}

void transforms::populateNormalizeScalarPatterns(RewritePatternSet &patterns) {
  populateExpandRoundingModePatterns(patterns);
  patterns.add(truncateExplicitly<arith::IndexCastOp>);
  patterns.add(truncateExplicitly<arith::IndexCastUIOp>);
  patterns.add<WidenNarrowMath>(patterns.getContext());
  patterns.add(widenOddIntegers);
}
