//===- WidenedSum.cpp - Sums of f32 terms that accumulate in f64 ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Emit/WidenedSum.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"

using namespace mlir;
using namespace qdq;

bool qdq::isWidenedSum(Operation *combiner) {
  return isa_and_present<arith::AddFOp>(combiner) &&
         combiner->getResult(0).getType().isF64() &&
         llvm::any_of(combiner->getOperands(), [](Value term) {
           auto widening = term.getDefiningOp<arith::ExtFOp>();
           return widening && widening.getIn().getType().isF32() &&
                  widening.getFastmath() == arith::FastMathFlags::contract;
         });
}

/// LLVM cancels this against the term's own conversion.
static Value narrow(KernelBuilder &builder, Value term) {
  return arith::TruncFOp::create(
      builder, getVectorType(builder.getF32Type(), getWidth(term)), term);
}

static Value widen(KernelBuilder &builder, Value sum) {
  return arith::ExtFOp::create(
      builder, getVectorType(builder.getF64Type(), getWidth(sum)), sum);
}

Value qdq::addLanesAndWiden(KernelBuilder &builder, Value terms,
                            int64_t width) {
  Value sum = narrow(builder, terms);
  for (int64_t half = getWidth(sum) / 2; half >= width; half /= 2) {
    Value low = builder.slice(sum, 0, half);
    sum = arith::AddFOp::create(builder, low, builder.slice(sum, half, half));
  }
  return widen(builder, sum);
}

Value qdq::addBlocksAndWiden(KernelBuilder &builder, Value initial,
                             const Extent &steps, int64_t unrolled,
                             function_ref<Value(const Index &)> getTerm) {
  int64_t width = getWidth(initial);
  // Only this zero leaves every sum as it is.
  Value zero = createScalarOrSplatConstant(
      builder, builder.getLoc(), getVectorType(builder.getF32Type(), width),
      APFloat(-0.0F));
  auto addBlock = [&](const Index &first, const Extent &count,
                      Value total) -> Value {
    auto addStep = [&](const Index &step, ValueRange carried) {
      Value sum = carried[0];
      for (int64_t inner : llvm::seq(unrolled)) {
        Value term =
            narrow(builder, getTerm((first + step) * unrolled + inner));
        sum = arith::AddFOp::create(builder, sum, builder.splat(term, width));
      }
      return SmallVector<Value>{sum};
    };
    Value sum = builder.emitLoop(count, zero, addStep)[0];
    return arith::AddFOp::create(builder, total, widen(builder, sum));
  };

  constexpr int64_t kBlock = 64;
  Value total = builder.emitLoop(
      steps / kBlock, initial, [&](const Index &block, ValueRange carried) {
        return SmallVector<Value>{addBlock(block * kBlock, kBlock, carried[0])};
      })[0];
  return addBlock(steps / kBlock * kBlock, steps % kBlock, total);
}
