//===- Flags.cpp - Emits a kernel's run-time checks -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Emit/Flags.h"

#include "Emit/Kernel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace qdq;

void qdq::emitFlags(plan::KernelOp kernel, KernelBuilder &builder,
                    Evaluator &evaluator, ValueRange results, int64_t maxWidth,
                    WorkSharer share) {
  ValueRange flags =
      cast<plan::ReturnOp>(kernel.front().getTerminator()).getFlags();
  for (auto [flag, word] :
       llvm::zip_equal(flags, results.take_back(flags.size()))) {
    Value condition = flag.getDefiningOp<plan::FlagOp>().getCondition();
    Extent count = getNumElements(condition);
    if (count == 0)
      continue;
    // No vector reaches past the end, so every lane is an element of the model.
    int64_t width = getDividingWidth(count, maxWidth);
    share(count / width, [&, word = word](const Index &number) {
      Value holds = evaluator.evaluateRun(condition, number * width, width);
      if (getWidth(holds) > 1)
        holds = vector::ReductionOp::create(builder, vector::CombiningKind::AND,
                                            holds);
      Value fails = arith::XOrIOp::create(
          builder, holds, arith::ConstantIntOp::create(builder, 1, 1));
      // Every thread that stores gives the same value, so they need no atomics.
      builder.emitIf(fails, [&] {
        builder.store(word, arith::ConstantIntOp::create(builder, 1, 32), 0);
      });
    });
  }
}
