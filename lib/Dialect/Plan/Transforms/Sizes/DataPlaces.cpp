//===- DataPlaces.cpp - Slices and pads that data places ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Plan/Transforms/Sizes/DataPlaces.h"

#include "Analysis/OpSemantics.h"
#include "Dialect/Plan/Transforms/TensorBuilder.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace qdq;

static Value getValue(TensorBuilder &builder, OpFoldResult number) {
  return getValueOrCreateConstantIndexOp(builder, builder.getLoc(), number);
}

/// source[offset + i * stride]
static Value readSlice(TensorBuilder &builder, tensor::ExtractSliceOp op,
                       ArrayRef<Extent> shape) {
  // The op's own types are being rewritten, so the shape tells which dimensions
  // of size 1 it drops.
  SmallVector<Value> at;
  unsigned loop = 0;
  for (auto [offset, count, stride] : llvm::zip_equal(
           op.getMixedOffsets(), op.getMixedSizes(), op.getMixedStrides())) {
    Value index = getValue(builder, offset);
    if (plan::getExtent(count) != 1) {
      while (shape[loop] == 1)
        ++loop;
      index = builder.createOrFold<arith::AddIOp>(
          builder.createOrFold<arith::MulIOp>(
              linalg::IndexOp::create(builder, loop++),
              getValue(builder, stride)),
          index);
    }
    at.push_back(index);
  }
  return tensor::ExtractOp::create(builder, op.getSource(), at);
}

/// 0 <= i - low < size ? source[i - low] : padding
static Value readPad(TensorBuilder &builder, tensor::PadOp op, Value padding,
                     ArrayRef<OpFoldResult> sizes) {
  SmallVector<Value> at;
  Value isInside = builder.getInteger(builder.getI1Type(), -1);
  for (auto [dim, low, high, size] :
       llvm::enumerate(op.getMixedLowPad(), op.getMixedHighPad(), sizes)) {
    Value &index = at.emplace_back(linalg::IndexOp::create(builder, dim));
    if (isZeroInteger(low) && isZeroInteger(high))
      continue;
    index = arith::SubIOp::create(builder, index, getValue(builder, low));
    Value isBelow = arith::CmpIOp::create(builder, arith::CmpIPredicate::ult,
                                          index, getValue(builder, size));
    isInside = builder.createOrFold<arith::AndIOp>(isBelow, isInside);
    index = arith::SelectOp::create(builder, isBelow, index,
                                    getValue(builder, builder.getIndexAttr(0)));
  }
  return arith::SelectOp::create(
      builder, isInside, tensor::ExtractOp::create(builder, op.getSource(), at),
      padding);
}

Value qdq::createGather(Operation *op, ArrayRef<Extent> shape) {
  TensorBuilder builder(op);
  auto pad = dyn_cast<tensor::PadOp>(op);
  Value padding = pad ? pad.getConstantPaddingValue() : nullptr;
  if (pad && !padding)
    return nullptr;
  if (pad && padding.getParentRegion() == &pad.getRegion())
    padding = builder.clone(*padding.getDefiningOp())->getResult(0);
  SmallVector<OpFoldResult> sizes;
  if (pad)
    sizes = plan::createSizes(builder, op->getLoc(), getShape(pad.getSource()));

  Value empty = builder.empty(shape, getElementTypeOrSelf(op->getResult(0)));
  return builder
      .generic({}, empty, builder.getMultiDimIdentityMap(shape.size()),
               [&](ValueRange) {
                 return pad ? readPad(builder, pad, padding, sizes)
                            : readSlice(builder,
                                        cast<tensor::ExtractSliceOp>(op),
                                        shape);
               })
      .getResult(0);
}
