//===- Pointwise.cpp - A vector of results for each thread ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Schedules.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace qdq;

plan::PointwiseAttr qdq::selectPointwise(const Group &group, const Chip &chip) {
  Value root = group.getRoot();
  int64_t elements = getNumElements(root);
  Index position = linearize(group.getRootIndices(), getShape(root));

  // The narrowest tensor that streams through should fill a whole access.
  int64_t narrowest = plan::getStorageBits(root.getType());
  bool isFlat = true;
  for (const Access &access : group.getAccesses()) {
    Index own = linearize(access.at, getShape(access.value));
    if (access.isLeaf && !access.isBroadcast())
      narrowest =
          std::min(narrowest, plan::getStorageBits(access.value.getType()));
    if (access.isLeaf || !access.isAligned)
      isFlat &= own == position || own.isConstant();
  }
  constexpr int64_t kMaxWidth = 32;
  int64_t width = std::min(kVectorBits / narrowest, kMaxWidth);

  // A vector that wraps around a dimension falls apart into single elements.
  const auto *last =
      llvm::find_if(llvm::reverse(getShape(root)), [](int64_t size) {
        return size > 1;
      }).base();
  if (!isFlat && last != getShape(root).begin())
    width = getDividingWidth(last[-1], width);

  // Loops multiply the code and the registers that each lane of a vector takes.
  double readsPerResult = 0;
  for (const Access &leaf : group.getLeaves())
    readsPerResult += leaf.getCount() / double(elements);
  constexpr double kManyReads = 8;
  if (readsPerResult > kManyReads)
    width = std::min<int64_t>(width, 8);

  // Give every compute unit a wave before making the vectors wider than a word.
  int64_t threadsToFill = chip.computeUnits * chip.getWaveSize();
  while (width * narrowest > 32 && elements / width < threadsToFill)
    width /= 2;
  width = std::max(width, getElementsPerByte(root));

  int64_t threads = kDefaultThreads;
  while (threads > chip.getWaveSize() &&
         elements / width < threads * chip.computeUnits)
    threads /= 2;
  return plan::PointwiseAttr::get(root.getContext(), width, threads);
}

LogicalResult qdq::emitKernel(plan::KernelOp kernel,
                              plan::PointwiseAttr schedule,
                              GPUBuilder &builder) {
  Value root = kernel.getRoot();
  int64_t width = schedule.getWidth(), perByte = getElementsPerByte(root);
  if (width < perByte)
    return kernel.emitOpError("expected a width that fills a byte, ")
           << perByte << ", but got " << width;

  // What is left after the last whole vector goes to further threads, a byte's
  // worth or one element each.
  int64_t elements = getNumElements(root);
  int64_t vectors = elements / width;
  int64_t leftovers = llvm::divideCeilSigned(elements % width, perByte);
  GPUBuilder::Thread thread = builder.launch(
      llvm::divideCeilSigned(vectors + leftovers, schedule.getThreads()),
      schedule.getThreads());
  Index id = thread.workgroup * schedule.getThreads() + thread.id;

  auto emitPart = [&](int64_t firstThread, int64_t count, int64_t begin,
                      int64_t width) {
    if (count == 0)
      return;
    Index number = id - firstThread;
    builder.emitIf(*builder.isWithin(number, count), [&] {
      if (!number.isBelow(count))
        number = builder.addVariable(builder.materialize(number), count);
      Index first = number * width + begin;
      builder.storeResult(
          builder.getEvaluator().evaluateRun(root, first, width),
          first + builder.getSpace().getLane(width));
    });
  };
  emitPart(0, vectors, 0, width);
  emitPart(vectors, leftovers, vectors * width, perByte);
  return success();
}
