//===- BoundScores.cpp - Keeps attention's memory linear ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Attention.h"
#include "Analysis/OpSemantics.h"
#include "Conversion/LinalgToCPU/Scores/Masks.h"
#include "Conversion/LinalgToCPU/Scores/Strips.h"
#include "Dialect/Plan/Transforms/Weights.h"
#include "QDQ/Conversion/LinalgToCPU/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace qdq {
#define GEN_PASS_DEF_BOUNDSCORESPASS
#include "QDQ/Conversion/LinalgToCPU/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;

static void recomputeMasks(const Attention &attention) {
  Pairs pairs{attention.queries, attention.keys};
  Extents shape = getShape(attention.op);
  shape.back() = attention.keys;
  TensorBuilder builder(attention.op);
  for (OpOperand &input : attention.op.getInputsMutable()) {
    Extents own = getShape(input.get());
    if (!pairs.areIn(input.get()) || !pairs.areMany(own[0] * own[1]))
      continue;
    // With an element for each score, the kernel reads each once.
    auto indices =
        llvm::map_to_vector(llvm::seq<unsigned>(own.size()), [&](unsigned dim) {
          return own[dim] == 1 ? builder.getAffineConstantExpr(0)
                               : builder.getAffineDimExpr(dim);
        });
    AffineMap map =
        AffineMap::get(shape.size(), 0, indices, builder.getContext());
    input.set(
        recomputeMask(builder, builder.copy(input.get(), map, shape), pairs));
  }
}

/// The matmuls that could be of queries and keys, in order.
static SmallVector<Operation *> findProducts(func::FuncOp function) {
  ConstantSizes constants;
  SmallVector<Operation *> products;
  for (Operation &op : function.front())
    if (std::optional<Matmul> matmul = Matmul::match(&op);
        matmul && Pairs{matmul->m, matmul->n}.areMany(matmul->batch) &&
        !isScheduledMatmul(&op) && !constants.isConstant(matmul->rhs.value))
      products.push_back(&op);
  return products;
}

namespace {
struct BoundScoresPass : qdq::impl::BoundScoresPassBase<BoundScoresPass> {
  void runOnOperation() override;
};
} // namespace

void BoundScoresPass::runOnOperation() {
  SymbolTable symbols(getOperation());
  for (auto function : llvm::to_vector(getOperation().getOps<func::FuncOp>())) {
    if (failed(verifyIsPlannable(function)))
      return signalPassFailure();
    for (auto op : function.getOps<AttentionOp>())
      recomputeMasks(Attention(op));
    // A chain may take in a later product, so the search starts again.
    while (llvm::any_of(findProducts(function), [&](Operation *op) {
      return succeeded(computeInStrips(*Matmul::match(op), symbols));
    }))
      ;
  }
}
