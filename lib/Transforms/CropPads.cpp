//===- CropPads.cpp - Negative padding as a slice -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/CropPads.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

static void crop(tensor::PadOp op) {
  std::optional<SmallVector<int64_t>> lows =
      getConstantIntValues(op.getMixedLowPad());
  std::optional<SmallVector<int64_t>> highs =
      getConstantIntValues(op.getMixedHighPad());
  if (!op.getSourceType().hasStaticShape() || !op.getType().hasStaticShape())
    return;
  if (!lows || !highs) {
    op.setNofold(op.getNofold() || op.getType() == op.getSourceType());
    return;
  }
  if (llvm::all_of(llvm::concat<int64_t>(*lows, *highs),
                   [](int64_t amount) { return amount >= 0; }))
    return;

  OpBuilder builder(op);
  SmallVector<OpFoldResult> offsets, sizes;
  for (auto [low, high, source, result] :
       llvm::zip_equal(*lows, *highs, op.getSourceType().getShape(),
                       op.getType().getShape())) {
    // The source covers the result from `begin` to `end`.
    int64_t begin = std::clamp<int64_t>(low, 0, result);
    int64_t end = std::clamp<int64_t>(low + source, 0, result);
    offsets.push_back(builder.getIndexAttr(begin < end ? begin - low : 0));
    sizes.push_back(builder.getIndexAttr(end - begin));
    low = begin;
    high = result - end;
  }
  SmallVector<OpFoldResult> strides(sizes.size(), builder.getIndexAttr(1));
  op.getSourceMutable().assign(tensor::ExtractSliceOp::create(
      builder, op.getLoc(), op.getSource(), offsets, sizes, strides));
  op.getLowMutable().clear();
  op.getHighMutable().clear();
  op.setStaticLow(*lows);
  op.setStaticHigh(*highs);
}

void qdq::transforms::cropNegativePads(Operation *root) { root->walk(crop); }
