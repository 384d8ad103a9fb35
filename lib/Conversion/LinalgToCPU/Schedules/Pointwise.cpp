//===- Pointwise.cpp - Vectors of independent results ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Builder/LoopNest.h"
#include "Conversion/LinalgToCPU/Schedules/Schedules.h"

using namespace mlir;
using namespace qdq;

/// The loop along which the kernel's data lies, if its results lie along
/// another.
static std::optional<size_t> findReadLoop(const Group &group,
                                          const LoopNest &nest) {
  constexpr int64_t kMinLength = 4;
  const ElementRead *leaf = findLargestLeaf(group);
  if (!leaf || nest.size() == 1 || getElementsPerByte(group.getRoot()) > 1)
    return std::nullopt;
  auto getStep = [&](size_t loop) {
    return getPosition(*leaf)
        .getStep(getVariable(nest.getVariable(loop)))
        .estimate();
  };
  if (getStep(nest.size() - 1) <= 2)
    return std::nullopt;
  for (size_t loop : llvm::seq(nest.size() - 1))
    if (getStep(loop) == 1 && nest.getExtent(loop).estimate() >= kMinLength)
      return loop;
  return std::nullopt;
}

/// Computes along the loop that reads well, and transposes in registers.
static void emitTransposed(CPUBuilder &builder, LoopNest nest, size_t readLoop,
                           int64_t maxWidth) {
  LoopNest written = nest.extract(nest.size() - 1);
  nest.sink(readLoop);
  maxWidth = chooseWidth(builder.getGroup(), nest.getInnerVariable(),
                         std::min(maxWidth, builder.getCpu().getLanes()));
  nest.distribute(
      builder, maxWidth,
      [&](const Index &outer, const Index &start, int64_t width) {
        auto locate = [&](const Index &row, const Index &column) {
          return addIndices(nest.getIndices(outer, start + column),
                            written.getIndices(0, row));
        };
        builder.transpose(
            written.getLength(), width,
            [&](const Index &row) {
              return builder.evaluateRoot(locate(row, builder.getLane(width)));
            },
            [&](const Index &row, int64_t column, Value value) {
              builder.storeResult(
                  value,
                  locate(row + builder.getLane(getWidth(value)), column));
            });
      });
}

/// Whether the weights of a window change along the last loop but not along the
/// one around it, as in a depthwise convolution.
static bool reusesWeights(const Group &group, const LoopNest &nest) {
  const Atom *channel = getVariable(nest.getInnerVariable());
  if (nest.size() < 3 || channel->extent != nest.getLength())
    return false;
  return llvm::any_of(group.getLeaves(), [&](const ElementRead &leaf) {
    Index position = getPosition(leaf);
    return leaf.isInReduction && position.dependsOn(channel) &&
           !position.dependsOn(getVariable(nest.getVariable(nest.size() - 2)));
  });
}

/// The rows to compute together, so that they share the work on parameters that
/// change along a row. Only a large tensor repays the code.
static int64_t countSharingRows(const Group &group, const LoopNest &nest) {
  constexpr int64_t kRows = 4, kManyRows = 128, kManyElements = 1 << 20;
  auto isShared = [&](const ElementRead &leaf) {
    return getNumElements(leaf.value) == nest.getLength() &&
           getPosition(leaf).dependsOn(getVariable(nest.getInnerVariable()));
  };
  bool isLarge = nest.getOuterCount().estimate() >= kManyRows &&
                 getNumElements(group.getRoot()).estimate() >= kManyElements;
  return isLarge && llvm::any_of(group.getLeaves(), isShared) ? kRows : 1;
}

/// Keeps memory busy with the tensors that no cache holds. By itself, a core
/// looks ahead too little once each vector takes more than a few instructions.
static void prefetchStreams(CPUBuilder &builder, ArrayRef<Index> first,
                            const Atom *variable, int64_t width) {
  constexpr int64_t kLargeBytes = 2 << 20, kHeadStart = 6 << 10;
  for (const ElementRead &leaf : builder.getGroup().getLeaves()) {
    if (!leaf.isAligned ||
        plan::getStorageBytes(leaf.value.getType()).estimate() < kLargeBytes ||
        getPosition(leaf).getStep(variable) != 1)
      continue;
    int64_t bits = plan::getStorageBits(leaf.value.getType());
    Index address = linearize(builder.getGroup().locate(leaf, first),
                              getShape(leaf.value)) *
                    bits / 8;
    for (int64_t offset = 0; offset * 8 < width * bits;
         offset += kCacheLineBytes)
      builder.prefetch(leaf.value, address + kHeadStart + offset,
                       /*isNeededSoon=*/true);
  }
}

/// For packed results whose rows start within a byte.
static void emitUnalignedRows(CPUBuilder &builder, int64_t width) {
  Value root = builder.getGroup().getRoot();
  int64_t perByte = getElementsPerByte(root);
  Extent elements = getNumElements(root);
  auto emitRun = [&](const Index &first, int64_t count) {
    builder.storeResult(builder.getEvaluator().evaluateRun(root, first, count),
                        first + builder.getLane(count));
  };
  width = std::max<int64_t>(
      std::min<int64_t>(width, llvm::bit_floor<uint64_t>(
                                   std::max<int64_t>(elements.getMin(), 0))),
      perByte);
  Extent vectors = maximum(elements / width, 1);
  builder.emitParallelLoop(
      vectors, estimateCycles(builder.getGroup(), builder.getCpu()),
      [&](const Index &number, Value) {
        emitRun(number * width, width);
        builder.emitIf(*builder.isWithin(number - (vectors - 1), 1), [&] {
          builder.forEach(divideCeil(elements - vectors * width, perByte),
                          [&](const Index &byte) {
                            emitRun(byte * perByte + vectors * width, perByte);
                          });
        });
      });
}

void qdq::emitPointwise(CPUBuilder &builder, int64_t maxWidth) {
  const Group &group = builder.getGroup();
  LoopNest nest(group, group.getRootIndices());
  if (std::optional<size_t> readLoop = findReadLoop(group, nest))
    return emitTransposed(builder, nest, *readLoop, maxWidth);

  int64_t perByte = getElementsPerByte(group.getRoot());
  maxWidth =
      std::max(chooseWidth(group, nest.getInnerVariable(), maxWidth), perByte);
  if (nest.getLength() % perByte != 0)
    return emitUnalignedRows(builder, nest.size() == 1 ? maxWidth : perByte);

  if (reusesWeights(group, nest)) {
    LoopNest pixels = nest.extract(nest.size() - 2);
    nest.distribute(
        builder, maxWidth,
        [&](const Index &outer, const Index &start, int64_t width) {
          builder.forEach(pixels.getLength(), [&](const Index &pixel) {
            Indices at = addIndices(
                nest.getIndices(outer, start + builder.getLane(width)),
                pixels.getIndices(0, pixel));
            builder.storeResult(builder.evaluateRoot(at), at);
          });
        });
    return;
  }

  auto emitVector = [&](const Index &outer, const Index &start, int64_t width) {
    prefetchStreams(builder, nest.getIndices(outer, start),
                    getVariable(nest.getInnerVariable()), width);
    Indices at = nest.getIndices(outer, start + builder.getLane(width));
    builder.storeResult(builder.evaluateRoot(at), at);
  };
  nest.distribute(builder, maxWidth, emitVector, countSharingRows(group, nest));
}
