//===- QDQToLinalg.cpp - Lowers the qdq dialect ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Conversion/QDQToLinalg/QDQToLinalg.h"

#include "Conversion/QDQToLinalg/Lowering.h"
#include "Dialect/Irregular/Transforms/LowerToLoops.h"
#include "QDQ/Dialect/QDQ/Attention.h"
#include "QDQ/Dialect/QDQ/DestinationOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "llvm/ADT/TypeSwitch.h"

namespace qdq {
#define GEN_PASS_DEF_CONVERTQDQTOLINALGPASS
#include "QDQ/Conversion/QDQToLinalg/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;
using namespace qdq::lowering;

namespace {
struct LowerQuantization final
    : OpInterfaceRewritePattern<QuantizationOpInterface> {
  using Base::Base;

  LogicalResult matchAndRewrite(QuantizationOpInterface op,
                                PatternRewriter &rewriter) const override {
    return lowerQuantization(op, rewriter);
  }
};
} // namespace

Value lowering::writeDestination(RewriterBase &rewriter, Operation *op) {
  Value destination = op->getOperands().back();
  Operation *plain = createWithoutDestination(rewriter, op);
  Value result = TypeSwitch<Operation *, Value>(plain)
                     .Case([&](QuantizationOpInterface typed) {
                       return writeQuantization(rewriter, typed, destination);
                     })
                     .Case([&](PackOp typed) {
                       return writePack(rewriter, typed, destination);
                     })
                     .Case([&](UnpackOp typed) {
                       return writeUnpack(rewriter, typed, destination);
                     });
  rewriter.eraseOp(plain);
  return result;
}

template <typename Op>
static LogicalResult lowerDestinationOp(Op op, PatternRewriter &rewriter) {
  rewriter.replaceOp(op, writeDestination(rewriter, op));
  return success();
}

static void populateQuantizationPatterns(RewritePatternSet &patterns) {
  patterns.add<LowerQuantization>(patterns.getContext());
  patterns.add(lowerChooseParameters);
  patterns.add(lowerContract);
  patterns.add(lowerPack);
  patterns.add(lowerUnpack);
  patterns.add(lowerDestinationOp<QuantizeIntoOp>);
  patterns.add(lowerDestinationOp<DequantizeIntoOp>);
  patterns.add(lowerDestinationOp<PackIntoOp>);
  patterns.add(lowerDestinationOp<UnpackIntoOp>);
}

void qdq::populateQDQToLinalgPatterns(RewritePatternSet &patterns) {
  populateQuantizationPatterns(patterns);
  patterns.add(lowerAttention);
  patterns.add(lowerUpdateCache);
  irregular::populateLowerToLoopsPatterns(patterns);
}

namespace {
struct ConvertQDQToLinalg final
    : qdq::impl::ConvertQDQToLinalgPassBase<ConvertQDQToLinalg> {
  using Base::Base;

  void runOnOperation() override {
    apply([&](RewritePatternSet &patterns) {
      populateQuantizationPatterns(patterns);
      patterns.add(keepAttention ? lowerAttentionUnlessFused : lowerAttention);
      patterns.add(keepCaches ? lowerUpdateUnlessInPlace : lowerUpdateCache);
      if (!keepIrregular)
        irregular::populateLowerToLoopsPatterns(patterns);
    });
    if (expandNarrowFloats)
      apply(populateExpandNarrowFloatsPatterns);
  }

  void apply(function_ref<void(RewritePatternSet &)> populate) {
    RewritePatternSet patterns(&getContext());
    populate(patterns);
    walkAndApplyPatterns(getOperation(), std::move(patterns));
  }
};
} // namespace
