//===- Partials.cpp - Reduces what a workgroup writes ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Builder/CrossLane.h"
#include "Conversion/LinalgToGPU/Schedules/Schedules.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace qdq;
using linalg::GenericOp;

namespace {
/// One thread's share of a reduction of the root.
class RunningTotal {
public:
  RunningTotal(GPUBuilder &builder, GenericOp op)
      : builder(builder), op(op), combiner(getCombiner(op)),
        type(getElementTypeOrSelf(op.getType(0))),
        variable(
            builder.allocateVariable(plan::getStorageBytes(type).getNumber())) {
    set(arith::ConstantOp::create(builder,
                                  *arith::getNeutralElement(combiner)));
  }

  void add(Value elements) {
    Value summands = builder.splat(
        builder.getEvaluator().evaluateSummand(combiner, elements),
        getWidth(elements));
    set(builder.apply(combiner,
                      {get(), builder.reduceLanes(combiner, summands)}));
  }

  /// Gives the whole workgroup's share.
  Value finish() {
    Value total;
    builder.emitWithOwnLDS([&] {
      total =
          reduceAcrossThreads(builder, combiner, get(), builder.getNumThreads(),
                              GPUBuilder::Reuse::AnySize);
    });
    return total;
  }

private:
  Value get() { return builder.load(variable, type, 0); }
  void set(Value total) { builder.store(variable, total, 0); }

  GPUBuilder &builder;
  GenericOp op;
  Operation *combiner;
  Type type;
  Value variable;
};
} // namespace

bool qdq::startsFromNeutral(GenericOp op) {
  Operation *combiner = getCombiner(op);
  SplatElementsAttr init;
  return combiner && matchPattern(op.getDpsInits()[0], m_Constant(&init)) &&
         init.getSplatValue<TypedAttr>() == arith::getNeutralElement(combiner);
}

LogicalResult qdq::emitWithPartials(plan::PartialsOp partials,
                                    GPUBuilder &builder,
                                    function_ref<LogicalResult()> emitRoot) {
  Value root = builder.getGroup().getRoot();
  SmallVector<RunningTotal, 2> totals;
  for (Value reduction : partials.getReductions()) {
    auto op = reduction.getDefiningOp<GenericOp>();
    if (!op || !visitsEachElementOnce(op) || op.getOperand(0) != root ||
        !startsFromNeutral(op) || !fillsBytes(root) || !fillsBytes(reduction))
      return partials.emitOpError(
          "expected reductions of the kernel's root alone, by a commutative op "
          "from its neutral element, on types of whole bytes");
    totals.emplace_back(builder, op);
  }

  builder.observeRoot([&](Value elements) {
    for (RunningTotal &total : totals)
      total.add(elements);
  });
  LogicalResult emitted = failure();
  builder.emitWithOwnLDS([&] { emitted = emitRoot(); });
  if (failed(emitted))
    return failure();

  const GPUBuilder::Thread &thread = builder.getThread();
  auto shares = llvm::map_to_vector(
      totals, [](RunningTotal &total) { return total.finish(); });
  builder.emitIf(*builder.isWithin(thread.id, 1), [&] {
    for (auto [column, share] : llvm::enumerate(shares))
      builder.store(builder.getResultBuffer(1), share,
                    thread.workgroup * int64_t(shares.size()) +
                        int64_t(column));
  });
  return success();
}
