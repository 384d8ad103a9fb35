//===- CacheStream.cpp - Reads a KV cache at the speed of memory ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Schedules/CacheStream.h"

#include "Analysis/OpSemantics.h"

using namespace mlir;
using namespace qdq;

/// Follows the element `at` back through views, pads too, and through the
/// largest operand of each elementwise op: to the codes of a quantized cache.
static Origin findLargestSource(Value tensor, const Indices &at) {
  auto [source, own] = skipViews(tensor, at);
  auto op = source.getDefiningOp<linalg::GenericOp>();
  if (!op || isReduction(op) || op.getNumDpsInputs() == 0)
    return {source, own};
  SmallVector<OpOperand *> inputs = op.getDpsInputOperands();
  OpOperand *largest =
      *llvm::max_element(inputs, [](OpOperand *lhs, OpOperand *rhs) {
        return getNumElements(lhs->get()).estimate() <
               getNumElements(rhs->get()).estimate();
      });
  return findLargestSource(
      largest->get(), applyMap(op.getMatchingIndexingMap(largest),
                               getLoopIndices(cast<OpResult>(source), own)));
}

static bool isInMemory(const Origin &origin) {
  return isa<BlockArgument>(origin.tensor) &&
         isa<ShapedType>(origin.tensor.getType());
}

int64_t CacheStream::countAdjacentHeads(Value tensor) {
  // Two blocks of keys and values then fill the L1 cache twice at most.
  constexpr int64_t kMaxBytes = 1024;
  Extents shape = getShape(tensor);
  IndexSpace space;
  Indices at = space.addVariables(shape);
  Origin origin = findLargestSource(tensor, at);
  int64_t heads = shape[1].getNumber(), depth = shape[3].getNumber();
  if (heads == 1 || !isInMemory(origin))
    return 1;
  Extent step = origin.getPosition().getStep(getVariable(at[1]));
  if (!step.isNumber() || step == 0 || !isAtMost(step, depth))
    return 1;
  int64_t bits =
      step.getNumber() * plan::getStorageBits(origin.tensor.getType());
  int64_t count = std::clamp<int64_t>(kMaxBytes * 8 / bits, 1, heads);
  while (heads % count != 0)
    --count;
  return count;
}

void CacheStream::prefetch(CPUBuilder &builder, const Index &firstHead,
                           const Index &firstKey, const Index &step,
                           int64_t parts) const {
  Extents shape = getShape(tensor);
  Index row = step / parts;
  Origin origin = findLargestSource(
      tensor, {firstHead / shape[1], firstHead % shape[1] + row % heads,
               firstKey + kBlockKeys + row / heads, 0});
  if (!isInMemory(origin))
    return;
  int64_t bits = plan::getStorageBits(origin.tensor.getType());
  int64_t bytes = llvm::divideCeil(shape[3].getNumber() * bits, 8 * parts);
  Index address = origin.getPosition() * bits / 8 + step % parts * bytes;
  for (int64_t offset = 0; offset < bytes; offset += kCacheLineBytes)
    builder.prefetch(origin.tensor, address + offset, /*isNeededSoon=*/true);
}
