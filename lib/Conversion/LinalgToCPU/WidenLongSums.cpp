//===- WidenLongSums.cpp - Accumulates long f32 sums in f64 ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Matmul.h"
#include "Analysis/OpSemantics.h"
#include "Dialect/Plan/Transforms/Partition.h"
#include "Dialect/Plan/Transforms/TensorBuilder.h"
#include "QDQ/Conversion/LinalgToCPU/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace qdq {
#define GEN_PASS_DEF_WIDENLONGSUMSPASS
#include "QDQ/Conversion/LinalgToCPU/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;

/// One lane may add up a whole sum. Each of n similar terms then loses about
/// the same bits, which comes to a relative error of some n * 1e-8.
constexpr int64_t kMaxF32Terms = 8192;

static void widen(linalg::GenericOp op) {
  auto sum = dyn_cast_if_present<arith::AddFOp>(getCombiner(op));
  if (!sum || !sum.getType().isF32())
    return;

  TensorBuilder builder(op);
  Type f32 = sum.getType(), f64 = builder.getF64Type();
  OpOperand *init = op.getDpsInitOperand(0);
  Value result = op.getResult(0);
  init->set(builder.convert(init->get(), f64));
  result.setType(init->get().getType());

  builder.setInsertionPoint(sum);
  op.getMatchingBlockArgument(init).setType(f64);
  // The flag lets a schedule add a few terms before it widens them.
  auto flag = arith::FastMathFlagsAttr::get(op.getContext(),
                                            arith::FastMathFlags::contract);
  for (OpOperand &term : sum->getOpOperands())
    if (term.get().getType() != f64)
      term.set(arith::ExtFOp::create(builder, f64, term.get(), flag));
  sum.getResult().setType(f64);

  builder.setInsertionPointAfter(op);
  Value rounded = builder.convert(result, f32);
  result.replaceAllUsesExcept(rounded, rounded.getDefiningOp());
}

namespace {
struct WidenLongSumsPass : qdq::impl::WidenLongSumsPassBase<WidenLongSumsPass> {
  void runOnOperation() override {
    if (failed(verifyIsPlannable(getOperation())))
      return signalPassFailure();
    for (auto op : llvm::to_vector(getOperation().getOps<linalg::GenericOp>()))
      if (!isScheduledMatmul(op) &&
          !isAtMost(ReducedLoops(op).getTripCount(), kMaxF32Terms))
        widen(op);
  }
};
} // namespace
