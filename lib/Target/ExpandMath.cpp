//===- ExpandMath.cpp - Math without device libraries ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Target/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace qdq {
#define GEN_PASS_DEF_EXPANDGPUMATHPASS
#include "QDQ/Target/Passes.h.inc"
} // namespace qdq

using namespace mlir;

/// The LLVM intrinsic that AMDGPU compiles `op` to without a library.
static StringRef getIntrinsic(Operation *op) {
  StringRef name = op->getName().stripDialect();
  StringRef exact = llvm::StringSwitch<StringRef>(name)
                        .Case("absf", "llvm.fabs")
                        .Case("ceil", "llvm.ceil")
                        .Case("copysign", "llvm.copysign")
                        .Case("floor", "llvm.floor")
                        .Case("fma", "llvm.fma")
                        .Case("round", "llvm.round")
                        .Case("roundeven", "llvm.roundeven")
                        .Case("sqrt", "llvm.sqrt")
                        .Case("trunc", "llvm.trunc")
                        .Default("");
  if (!exact.empty() || getElementTypeOrSelf(op->getResult(0)).isF64())
    return exact;
  return llvm::StringSwitch<StringRef>(name)
      .Case("exp", "llvm.exp")
      .Case("exp2", "llvm.exp2")
      .Case("log", "llvm.log")
      .Case("log10", "llvm.log10")
      .Case("log2", "llvm.log2")
      .Default("");
}

namespace {
/// x ^ y -> sign * exp(y * log |x|), with C's answers for the special cases.
///
/// Upstream's expansion gives NaN for every negative x.
struct ExpandPower final : OpRewritePattern<math::PowFOp> {
  using Base::Base;

  LogicalResult matchAndRewrite(math::PowFOp op,
                                PatternRewriter &rewriter) const override {
    if (!getElementTypeOrSelf(op.getType()).isF32())
      return rewriter.notifyMatchFailure(op, "computed only in f32");
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    auto constant = [&](float value) {
      return createScalarOrSplatConstant(b, b.getLoc(), op.getType(),
                                         APFloat(value));
    };
    using Predicate = arith::CmpFPredicate;
    auto compare = [&](Predicate predicate, Value lhs, Value rhs) -> Value {
      return arith::CmpFOp::create(b, predicate, lhs, rhs);
    };
    auto isFractional = [&](Value value) {
      return compare(Predicate::ONE, math::FloorOp::create(b, value), value);
    };

    Value x = op.getLhs(), y = op.getRhs(), one = constant(1);
    Value magnitude = math::AbsFOp::create(b, x);
    Value power = math::Exp2Op::create(
        b, arith::MulFOp::create(b, y, math::Log2Op::create(b, magnitude)));
    Value isOne = compare(Predicate::OEQ, magnitude, one);
    isOne =
        arith::OrIOp::create(b, isOne, compare(Predicate::OEQ, y, constant(0)));
    power = arith::SelectOp::create(b, isOne, one, power);

    Value isOdd = isFractional(arith::MulFOp::create(b, y, constant(0.5)));
    Value sign = arith::SelectOp::create(b, isOdd, x, one);
    power = math::CopySignOp::create(b, power, sign);
    Value isNegative = compare(Predicate::OLT, x, constant(0));
    Value isComplex = arith::AndIOp::create(b, isNegative, isFractional(y));
    rewriter.replaceOpWithNewOp<arith::SelectOp>(op, isComplex, constant(NAN),
                                                 power);
    return success();
  }
};

struct ExpandGPUMathPass : qdq::impl::ExpandGPUMathPassBase<ExpandGPUMathPass> {
  void runOnOperation() override;
};
} // namespace

void ExpandGPUMathPass::runOnOperation() {
  static constexpr StringRef kByIdentity[] = {
      "tan", "sinh", "cosh", "asinh", "acosh", "atanh", "rsqrt", "fpowi"};
  static constexpr StringRef kByPolynomial[] = {
      "sin", "cos",  "asin", "acos",  "atan",  "atan2",
      "erf", "erfc", "tanh", "expm1", "log1p", "cbrt"};
  auto isByPolynomial = [](StringRef name) {
    return name.consume_front("math.") &&
           llvm::is_contained(kByPolynomial, name);
  };

  RewritePatternSet patterns(&getContext());
  patterns.add<ExpandPower>(&getContext());
  populateMathAlgebraicSimplificationPatterns(patterns);
  math::populateExpansionPatterns(patterns, kByIdentity);
  populateMathF32ExpansionPatterns(patterns, [&](StringRef name) {
    return isByPolynomial(name) || name == math::PowFOp::getOperationName();
  });
  populateMathPolynomialApproximationPatterns(patterns, isByPolynomial);
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  (void)applyPatternsGreedily(getOperation(), std::move(patterns));

  // Upstream's conversion would turn even these into calls to ocml.
  IRRewriter rewriter(&getContext());
  WalkResult result = getOperation().walk([&](Operation *op) -> WalkResult {
    rewriter.setInsertionPoint(op);
    if (auto remainder = dyn_cast<arith::RemFOp>(op)) {
      rewriter.replaceOpWithNewOp<LLVM::FRemOp>(op, remainder.getLhs(),
                                                remainder.getRhs());
      return WalkResult::advance();
    }
    if (!isa<math::MathDialect>(op->getDialect()) ||
        !isa<FloatType>(getElementTypeOrSelf(op->getResult(0))))
      return WalkResult::advance();
    StringRef intrinsic = getIntrinsic(op);
    if (intrinsic.empty())
      return emitError(op->getParentOfType<gpu::GPUFuncOp>().getLoc(), "'")
             << op->getName() << "' of "
             << getElementTypeOrSelf(op->getResult(0))
             << " is not supported on a GPU";
    rewriter.replaceOpWithNewOp<LLVM::CallIntrinsicOp>(
        op, op->getResult(0).getType(), rewriter.getStringAttr(intrinsic),
        op->getOperands());
    return WalkResult::advance();
  });
  if (result.wasInterrupted())
    signalPassFailure();
}
