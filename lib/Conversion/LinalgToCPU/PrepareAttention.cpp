//===- PrepareAttention.cpp - Picks the schedule of attention -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Schedules/Online.h"
#include "QDQ/Conversion/LinalgToCPU/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace qdq {
#define GEN_PASS_DEF_PREPARECPUATTENTIONPASS
#include "QDQ/Conversion/LinalgToCPU/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;

static plan::OnlineAttr select(const Attention &attention) {
  // A work item copies each key once, which this many rows make up for.
  constexpr int64_t kMaxRows = 32 * kRegisterRows;
  // A block's keys and values then stay in the L2 cache, and its scores in L1.
  constexpr int64_t kBlockKeys = 128;
  // The bundle does not know how many threads will run it.
  constexpr int64_t kWantedItems = 24, kMinKeysPerSplit = 2 * kBlockKeys;
  // Few rows have little to merge, and their heads may share a work item.
  constexpr int64_t kMinKeysForFewRows = 64;

  int64_t rows = std::min(attention.rows.getMax(), kMaxRows);
  if (attention.rows.isNumber() && rows > kMaxUnstagedRows) {
    int64_t all = attention.rows.getNumber();
    rows = llvm::alignTo(llvm::divideCeil(all, llvm::divideCeil(all, rows)),
                         kRegisterRows);
  }
  Extent splits = 1;
  if (!isAtMost(attention.keys, attention.queries)) {
    Extent items = attention.heads * divideCeil(attention.rows, rows);
    Extent leastKeys = kMinKeysForFewRows +
                       getIndicator(attention.rows, kMaxUnstagedRows + 1) *
                           (kMinKeysPerSplit - kMinKeysForFewRows);
    splits =
        maximum(minimum(kWantedItems / items, attention.keys / leastKeys), 1);
  }
  constexpr int64_t kMaxColumns = 4096;
  return plan::OnlineAttr::get(
      attention.op.getContext(),
      {rows, kBlockKeys, std::min(attention.columns, kMaxColumns)}, {1, 1, 1},
      splits);
}

namespace {
struct PrepareCPUAttentionPass
    : qdq::impl::PrepareCPUAttentionPassBase<PrepareCPUAttentionPass> {
  using Base::Base;
  void runOnOperation() override;
};
} // namespace

void PrepareCPUAttentionPass::runOnOperation() {
  if (!lookUpCpu(getOperation(), target) ||
      failed(verifyIsPlannable(getOperation())))
    return signalPassFailure();
  for (auto op : getOperation().getOps<AttentionOp>())
    if (!op->hasAttr(plan::kScheduleAttrName) && getNumElements(op) != 0)
      op->setAttr(plan::kScheduleAttrName, select(Attention(op)));
}
