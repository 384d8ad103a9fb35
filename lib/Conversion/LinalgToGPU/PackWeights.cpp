//===- PackWeights.cpp - Stores weights in the order lanes read them ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/PackWeights.h"

#include "Dialect/Plan/Transforms/TensorBuilder.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace qdq;

static Value pack(TensorBuilder &builder, Value weights,
                  const TileLayout &tiling) {
  const MatrixUnit &unit = tiling.getUnit();
  ArrayRef<int64_t> shape = getStaticShape(weights);
  int64_t runColumns = tiling.getFragmentsPerRun(TileLayout::N) * kFragmentSize;
  int64_t runs = llvm::divideCeilSigned(shape[1], runColumns);
  int64_t steps = llvm::divideCeilSigned(shape[2], tiling.getStepDepth());
  Extents padded = {shape[0], runs * runColumns, steps * tiling.getStepDepth()};
  // Whoever quantizes below a byte does so for the size.
  int64_t bits = plan::getStorageBits(weights.getType());
  if (bits < 8 && isLess(getNumElements(weights) * 9 / 8, getProduct(padded)))
    return weights;

  // One mask picks a code out of each operand-sized part of a word, so those
  // codes should be neighbours along K.
  int64_t parts = 32 / tiling.getOperandBits();
  int64_t masks = tiling.getOperandBits() / bits;
  if (bits >= 8 || tiling.depth < parts * masks)
    parts = masks = 1;

  enum {
    Batch,
    Run,
    Group,
    Fragment,
    Register,
    Step,
    KGroup,
    Word,
    Mask,
    Part
  };
  SmallVector<Extents> digits = {
      {shape[0]},
      {runs, unit.getResultGroups(), tiling.getFragmentsPerRun(TileLayout::N),
       unit.getResultsPerLane()},
      {steps, unit.operandGroups, tiling.depth / masks / parts, masks, parts}};
  SmallVector<int64_t> order = {Batch, Run,      Step, Fragment, KGroup,
                                Group, Register, Word, Part,     Mask};
  if (unit.interleavesRows)
    std::swap(*llvm::find(order, Group), *llvm::find(order, Register));

  Value stored = builder.transpose(
      builder.expand(builder.resize(weights, padded), digits), order);
  stored = plan::WeightOp::create(builder, stored, /*packed=*/true);
  Value restored = builder.collapse(
      builder.transpose(stored, invertPermutationVector(order)), {1, 4, 5});
  return builder.resize(restored, toExtents(shape));
}

Value qdq::packWeights(TensorBuilder &builder, Value rhs,
                       ArrayRef<TileLayout> tilings, ConstantSizes &constants) {
  // A wave with longer runs of columns reads several short ones, and uses all
  // of them. The other way round, it would use a part of each cache line.
  TileLayout tiling = *llvm::min_element(tilings, [](const TileLayout &lhs,
                                                     const TileLayout &rhs) {
    return lhs.getRunLength(TileLayout::N) < rhs.getRunLength(TileLayout::N);
  });
  for (const TileLayout &other : tilings)
    tiling.depth = std::max(tiling.depth, other.depth);
  auto isCompact = [&](Value value) { return constants.isCompact(value); };
  return builder.sinkElementwise(rhs, isCompact, [&](Value source) {
    return isCompact(source) ? pack(builder, source, tiling) : source;
  });
}

/// Stores `[batch, n, k]` as `[batch, n / 16, k / depth, n % 16, k % depth]`.
/// One mask takes four codes of a word to bytes, so those are neighbours too.
static Value packPanels(TensorBuilder &builder, Value weights, int64_t depth) {
  Extents shape = getShape(weights);
  int64_t masks = getElementsPerByte(weights), bytes = masks > 1 ? 4 : 1;
  Extent panels = divideCeil(shape[1], kFragmentSize),
         steps = divideCeil(shape[2], depth);
  // This is its own inverse.
  constexpr int64_t kOrder[] = {0, 1, 3, 2, 4, 6, 5};
  Value padded = builder.resize(
      weights, {shape[0], panels * kFragmentSize, steps * depth});
  Value stored = builder.transpose(
      builder.expand(padded, {{shape[0]},
                              {panels, kFragmentSize},
                              {steps, depth / masks / bytes, masks, bytes}}),
      kOrder);
  stored = plan::WeightOp::create(builder, stored, /*packed=*/true);
  return builder.resize(
      builder.collapse(builder.transpose(stored, kOrder), {1, 2, 4}), shape);
}

Value qdq::packWeights(TensorBuilder &builder, ScaledWeights weights) {
  constexpr int64_t kMaxDepth = 32;
  weights.codes = packPanels(builder, weights.codes,
                             std::min({kVectorBits / weights.getBits(),
                                       weights.blockSize, kMaxDepth}));
  return createDequantize(builder, weights, [&](Value parameters) {
    return packPanels(builder, parameters, /*depth=*/1);
  });
}
