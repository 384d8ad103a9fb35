//===- Attention.cpp - The sizes of an attention --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Attention.h"

#include "Analysis/OpSemantics.h"

using namespace mlir;
using namespace qdq;

Attention::Attention(AttentionOp op) : op(op), groupSize(op.getGroupSize()) {
  Extents keyShape = getShape(op.getKey()), resultShape = getShape(op);
  keyHeads = keyShape[1].getNumber();
  depth = keyShape[3].getNumber();
  columns = resultShape[3].getNumber();
  heads = keyShape[0] * keyHeads;
  queries = resultShape[2];
  rows = queries * groupSize;
  keys = keyShape[2];
}

std::optional<Attention> Attention::find(plan::KernelOp kernel) {
  auto ops = kernel.getOps<AttentionOp>();
  return ops.empty() ? std::nullopt : std::optional(Attention(*ops.begin()));
}

Extent Attention::getWorkspaceSize(Attribute schedule) const {
  ArrayRef<Attribute> schedules = schedule;
  if (auto variants = dyn_cast_if_present<plan::VariantsAttr>(schedule))
    schedules = variants.getSchedules();
  Extent splits = 1;
  for (Attribute own : schedules)
    if (auto online = dyn_cast_if_present<plan::OnlineAttr>(own))
      splits = maximum(splits, online.getSplits());
  // One split writes the result itself.
  return heads * rows * splits * minimum(splits - 1, 1) *
         getRecordSize(columns);
}

Extent Attention::countMultiplyAdds() const {
  // Of `most`, `most - 1` and so on, one for each query, the positive ones.
  auto sumDescending = [&](const Extent &most) {
    Extent first = maximum(most, 0), count = minimum(first, queries);
    return count * first - count * (count - 1) / 2;
  };
  Extent start = op.getStarts() ? maximum(keys - queries, 0) : 0;
  Extent pairs = queries * keys;
  if (std::optional<int64_t> ahead = op.getAhead())
    pairs -= sumDescending(keys - 1 - start - *ahead);
  if (std::optional<int64_t> behind = op.getBehind())
    pairs -= sumDescending(start + queries - 1 - *behind);
  return heads * groupSize * maximum(pairs, 0) * (depth + columns);
}
