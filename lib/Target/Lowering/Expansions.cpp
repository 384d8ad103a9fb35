//===- Expansions.cpp - Ops that no target takes as they are --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Target/Lowering/Expansions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using FloatTest = arith::CmpFPredicate;
using IntegerTest = arith::CmpIPredicate;

static Value createLike(ImplicitLocOpBuilder &b, Value like,
                        const APFloat &value) {
  return createScalarOrSplatConstant(b, b.getLoc(), like.getType(), value);
}

static Value createLike(ImplicitLocOpBuilder &b, Value like,
                        const APInt &value) {
  // Upstream's function takes a scalar `index` for a shaped type.
  if (like.getType().isIndex())
    return arith::ConstantIndexOp::create(b, value.getSExtValue());
  return createScalarOrSplatConstant(b, b.getLoc(), like.getType(), value);
}

static unsigned getIntegerBits(Value value) {
  Type type = getElementTypeOrSelf(value);
  return type.isIndex() ? IndexType::kInternalStorageBitWidth
                        : type.getIntOrFloatBitWidth();
}

static Value compare(ImplicitLocOpBuilder &b, Value lhs, IntegerTest test,
                     const APInt &rhs) {
  return arith::CmpIOp::create(b, test, lhs, createLike(b, lhs, rhs));
}

static const llvm::fltSemantics &getSemantics(Value value) {
  return cast<FloatType>(getElementTypeOrSelf(value)).getFloatSemantics();
}

static bool isMachineType(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  auto real = dyn_cast<FloatType>(getElementTypeOrSelf(type));
  return !isa<TensorType>(type) && !(vector && vector.isScalable()) &&
         !(real && real.getWidth() > 64);
}

LogicalResult qdq::verifyMachineTypes(Operation *root) {
  WalkResult result = root->walk([](Operation *op) -> WalkResult {
    if (op->hasTrait<OpTrait::Elementwise>())
      for (Type type : llvm::concat<Type>(TypeRange(op->getOperands()),
                                          TypeRange(op->getResults())))
        if (!isMachineType(type))
          return op->emitOpError(
                     "expected scalars or fixed vectors, and floats "
                     "of at most 64 bits, but got ")
                 << type;
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

//===----------------------------------------------------------------------===//
// Class tests
//===----------------------------------------------------------------------===//

static Value compareMagnitude(ImplicitLocOpBuilder &b, Value x, FloatTest test,
                              const APFloat &bound) {
  Value magnitude = math::AbsFOp::create(b, x);
  return arith::CmpFOp::create(b, test, magnitude, createLike(b, x, bound));
}

/// isinf(x) -> |x| > largest
static LogicalResult expandIsInf(math::IsInfOp op, PatternRewriter &rewriter) {
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Value x = op.getOperand();
  rewriter.replaceOp(op,
                     compareMagnitude(b, x, FloatTest::OGT,
                                      APFloat::getLargest(getSemantics(x))));
  return success();
}

/// isnormal(x) -> least normal <= |x| <= largest
static LogicalResult expandIsNormal(math::IsNormalOp op,
                                    PatternRewriter &rewriter) {
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Value x = op.getOperand();
  Value isFinite = compareMagnitude(b, x, FloatTest::OLE,
                                    APFloat::getLargest(getSemantics(x)));
  Value isLarge = compareMagnitude(
      b, x, FloatTest::OGE, APFloat::getSmallestNormalized(getSemantics(x)));
  rewriter.replaceOpWithNewOp<arith::AndIOp>(op, isFinite, isLarge);
  return success();
}

void qdq::populateClassTestPatterns(RewritePatternSet &patterns) {
  patterns.add(expandIsInf);
  patterns.add(expandIsNormal);
}

//===----------------------------------------------------------------------===//
// Clamps
//===----------------------------------------------------------------------===//

/// clampf(x, low, high) -> max(min(x, high), low)
///
/// Upstream's expansion swaps the bounds, and so always gives `high`.
static LogicalResult expandClamp(math::ClampFOp op, PatternRewriter &rewriter) {
  Value capped = arith::MinimumFOp::create(rewriter, op.getLoc(), op.getValue(),
                                           op.getMax());
  rewriter.replaceOpWithNewOp<arith::MaximumFOp>(op, capped, op.getMin());
  return success();
}

void qdq::populateClampPatterns(RewritePatternSet &patterns) {
  patterns.add(expandClamp);
}

//===----------------------------------------------------------------------===//
// Integer powers
//===----------------------------------------------------------------------===//

/// base^|exponent|, by a squaring for each bit of the exponent.
template <typename Multiply>
static Value raise(ImplicitLocOpBuilder &b, Value one, Value base,
                   Value exponent) {
  unsigned bits = getIntegerBits(exponent);
  Value rest = math::AbsIOp::create(b, exponent),
        lowBit = createLike(b, exponent, APInt(bits, 1));
  auto step = [&](OpBuilder &, Location, Value, ValueRange carried) {
    Value power = carried[0], square = carried[1], rest = carried[2];
    Value isOdd = compare(b, arith::AndIOp::create(b, rest, lowBit),
                          IntegerTest::ne, APInt(bits, 0));
    power = arith::SelectOp::create(b, isOdd,
                                    Multiply::create(b, power, square), power);
    square = Multiply::create(b, square, square);
    rest = arith::ShRUIOp::create(b, rest, lowBit);
    scf::YieldOp::create(b, {power, square, rest});
  };
  Value begin = arith::ConstantIntOp::create(b, 0, 32),
        end = arith::ConstantIntOp::create(b, bits, 32),
        stride = arith::ConstantIntOp::create(b, 1, 32);
  return scf::ForOp::create(b, begin, end, stride, ValueRange{one, base, rest},
                            step)
      .getResult(0);
}

static Value isNegative(ImplicitLocOpBuilder &b, Value value) {
  return compare(b, value, IntegerTest::slt, APInt(getIntegerBits(value), 0));
}

/// x^-n -> 1 / x^n
static LogicalResult expandFloatPower(math::FPowIOp op,
                                      PatternRewriter &rewriter) {
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Value one = createLike(b, op, APFloat::getOne(getSemantics(op)));
  Value power = raise<arith::MulFOp>(b, one, op.getLhs(), op.getRhs());
  Value inverse = arith::DivFOp::create(b, one, power);
  rewriter.replaceOpWithNewOp<arith::SelectOp>(op, isNegative(b, op.getRhs()),
                                               inverse, power);
  return success();
}

/// x^-n -> |x| == 1 ? x^n : 0
static LogicalResult expandIntegerPower(math::IPowIOp op,
                                        PatternRewriter &rewriter) {
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  APInt one(getIntegerBits(op), 1);
  Value power =
      raise<arith::MulIOp>(b, createLike(b, op, one), op.getLhs(), op.getRhs());
  Value isUnit =
      compare(b, math::AbsIOp::create(b, op.getLhs()), IntegerTest::eq, one);
  Value inverse =
      arith::SelectOp::create(b, isUnit, power, createLike(b, op, one - 1));
  rewriter.replaceOpWithNewOp<arith::SelectOp>(op, isNegative(b, op.getRhs()),
                                               inverse, power);
  return success();
}

void qdq::populateCompositeOpPatterns(RewritePatternSet &patterns) {
  populateClassTestPatterns(patterns);
  // These go first, since they spell out small constant powers with no loop.
  populateMathAlgebraicSimplificationPatterns(patterns);
  patterns.add(expandFloatPower, /*benefit=*/0);
  patterns.add(expandIntegerPower, /*benefit=*/0);
  populateClampPatterns(patterns);
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
}

//===----------------------------------------------------------------------===//
// Integer division
//===----------------------------------------------------------------------===//

static bool isSignedDivision(Operation *op) {
  return isa<arith::DivSIOp, arith::RemSIOp, arith::CeilDivSIOp,
             arith::FloorDivSIOp>(op);
}

bool qdq::isIntegerDivision(Operation *op) {
  return isSignedDivision(op) ||
         isa<arith::DivUIOp, arith::RemUIOp, arith::CeilDivUIOp>(op);
}

void qdq::avoidDivisionTraps(Operation *op) {
  Value dividend = op->getOperand(0), divisor = op->getOperand(1);
  if (APInt known; matchPattern(divisor, m_ConstantInt(&known)) &&
                   known.isStrictlyPositive())
    return;
  ImplicitLocOpBuilder b(op->getLoc(), op);
  unsigned bits = getIntegerBits(divisor);
  Value traps = compare(b, divisor, IntegerTest::eq, APInt::getZero(bits));
  if (isSignedDivision(op)) {
    Value isLowest =
        compare(b, dividend, IntegerTest::eq, APInt::getSignedMinValue(bits));
    Value isMinusOne =
        compare(b, divisor, IntegerTest::eq, APInt::getAllOnes(bits));
    traps = arith::OrIOp::create(
        b, traps, arith::AndIOp::create(b, isLowest, isMinusOne));
  }
  op->setOperand(
      1, arith::SelectOp::create(
             b, traps, createLike(b, divisor, APInt(bits, 1)), divisor));
}
