//===- PrepareAttention.cpp - Gives attention its schedule ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Attention/SelectOnline.h"
#include "Conversion/LinalgToGPU/Builder/GPUBuilder.h"
#include "QDQ/Conversion/LinalgToGPU/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace qdq {
#define GEN_PASS_DEF_PREPAREGPUATTENTIONPASS
#include "QDQ/Conversion/LinalgToGPU/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;

namespace {
struct PrepareGPUAttentionPass
    : qdq::impl::PrepareGPUAttentionPassBase<PrepareGPUAttentionPass> {
  using Base::Base;
  void runOnOperation() override;
};
} // namespace

void PrepareGPUAttentionPass::runOnOperation() {
  const Chip *target = lookUpChip(getOperation(), chip);
  if (!target || failed(verifyIsPlannable(getOperation())))
    return signalPassFailure();
  for (auto op : getOperation().getOps<AttentionOp>())
    if (!op->hasAttr(plan::kScheduleAttrName) && getNumElements(op) != 0)
      op->setAttr(plan::kScheduleAttrName,
                  selectOnline(*target, Attention(op)));
}
