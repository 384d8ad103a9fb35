//===- ExpandGPUMath.cpp - Math without device libraries ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Target/Passes.h"
#include "Target/Lowering/Expansions.h"
#include "Target/Lowering/MathFormulas.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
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
struct ExpandGPUMathPass : qdq::impl::ExpandGPUMathPassBase<ExpandGPUMathPass> {
  void runOnOperation() override;
};
} // namespace

void ExpandGPUMathPass::runOnOperation() {
  if (failed(qdq::verifyMachineTypes(getOperation())))
    return signalPassFailure();

  // Upstream's fits are accurate and short, but it has them only for f32.
  auto hasFit = [](StringRef name) {
    return name == "math.erfc" || name == "math.tanh";
  };

  RewritePatternSet patterns(&getContext());
  qdq::populateMathFormulaPatterns(patterns, [&](Operation *op) {
    return getElementTypeOrSelf(op->getResult(0)).isF64() ||
           (getIntrinsic(op).empty() && !hasFit(op->getName().getStringRef()));
  });
  qdq::populateCompositeOpPatterns(patterns);
  math::populateExpansionPatterns(patterns, {"rsqrt"});
  populateMathF32ExpansionPatterns(patterns, hasFit);
  populateMathPolynomialApproximationPatterns(patterns, hasFit);
  (void)applyPatternsGreedily(getOperation(), std::move(patterns));

  // Upstream's conversion would turn even these into calls to ocml.
  IRRewriter rewriter(&getContext());
  WalkResult result = getOperation().walk([&](Operation *op) -> WalkResult {
    rewriter.setInsertionPoint(op);
    if (!isa_and_present<math::MathDialect>(op->getDialect()) ||
        !isa<FloatType>(getElementTypeOrSelf(op->getResult(0))))
      return WalkResult::advance();
    StringRef intrinsic = getIntrinsic(op);
    if (intrinsic.empty())
      return emitError(op->getLoc(), "'")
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
