//===- CheckSlices.cpp - Asserts that slices lie within their tensors -----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Transforms/Passes.h"
#include "Transforms/Builders.h"
#include "Transforms/Checks/Guards.h"
#include "Transforms/Checks/SymbolicRanges.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace qdq {
#define GEN_PASS_DEF_CHECKSLICESPASS
#include "QDQ/Transforms/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

void transforms::assertIndexBelow(LocBuilder &builder, Value index,
                                  OpFoldResult size) {
  Value isValid = arith::CmpIOp::create(
      builder, arith::CmpIPredicate::ult, index,
      getValueOrCreateConstantIndexOp(builder, builder.getLoc(), size));
  std::optional<int64_t> number = getConstantIntValue(size);
  cf::AssertOp::create(builder, isValid,
                       number ? describeBadIndex(*number)
                              : "an index is out of range");
}

/// Asserts that one axis of a slice is empty or within `tensor`, unless the
/// sizes show it. It is one comparison of sizes: min(count, overshoot) <= 0.
static void checkSymbolicAxis(OffsetSizeAndStrideOpInterface op, Value tensor,
                              unsigned axis, SizeAnalysis &sizes) {
  OpFoldResult offset = op.getMixedOffsets()[axis],
               count = op.getMixedSizes()[axis],
               stride = op.getMixedStrides()[axis];
  Extent size = sizes.getSize(tensor, axis);
  std::optional<Extent> start = sizes.getExtent(offset),
                        length = sizes.getExtent(count);
  std::optional<int64_t> step = getConstantIntValue(stride);
  if (start && length && step > 0 && isNonNegative(*start) &&
      isNonNegative(*length) &&
      isLess(*start + (*length - 1) * std::min(*step, Extent::kMaxSymbol),
             size) &&
      *step <= Extent::kMaxSymbol)
    return;

  LocBuilder builder(op.getLoc(), op);
  auto get = [&](OpFoldResult number) {
    return getValueOrCreateConstantIndexOp(builder, op.getLoc(), number);
  };
  auto subtract = [&](Value lhs, Value rhs) {
    return builder.createOrFold<arith::SubIOp>(lhs, rhs);
  };
  Value zero = createIndex(builder, 0), one = createIndex(builder, 1),
        first = get(offset);
  Value span = builder.createOrFold<arith::MulIOp>(get(stride),
                                                   subtract(get(count), one));
  Value last = builder.createOrFold<arith::AddIOp>(first, span);
  Value end = subtract(get(createSize(builder, tensor, axis)), one);
  Value overshoot = subtract(
      zero,
      step > 0 ? first : builder.createOrFold<arith::MinSIOp>(first, last));
  Value above = subtract(
      step > 0 ? last : builder.createOrFold<arith::MaxSIOp>(first, last), end);
  overshoot = builder.createOrFold<arith::MaxSIOp>(overshoot, above);
  Value excess = builder.createOrFold<arith::MinSIOp>(get(count), overshoot);
  cf::AssertOp::create(
      builder,
      arith::CmpIOp::create(builder, arith::CmpIPredicate::sle, excess, zero),
      describeBadIndex(size));
}

/// Asserts that the first and the last index along each axis are in `tensor`.
static void checkSlice(OffsetSizeAndStrideOpInterface op, Value tensor,
                       SymbolicRanges *symbolic) {
  ArrayRef<int64_t> shape = cast<ShapedType>(tensor.getType()).getShape();
  ArrayRef<int64_t> counts = op.getStaticSizes();
  if (llvm::is_contained(counts, 0))
    return;
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  auto get = [&](OpFoldResult number) {
    return getValueOrCreateConstantIndexOp(builder, op.getLoc(), number);
  };
  for (auto [axis, offset, count, stride, size] : llvm::enumerate(
           op.getMixedOffsets(), counts, op.getMixedStrides(), shape)) {
    if (symbolic &&
        (ShapedType::isDynamicShape({count, size}) ||
         (isa<Value>(offset) && symbolic->sizes.getExtent(offset)))) {
      checkSymbolicAxis(op, tensor, axis, symbolic->sizes);
      continue;
    }
    // The verifier has seen to what is all static.
    if ((isa<Attribute>(offset) && isa<Attribute>(stride)) ||
        ShapedType::isDynamic(count) || ShapedType::isDynamic(size))
      continue;
    Value first = get(offset);
    Value span = builder.createOrFold<arith::MulIOp>(
        get(stride), arith::ConstantIndexOp::create(builder, count - 1));
    Value last = builder.createOrFold<arith::AddIOp>(first, span);
    assertIndexBelow(builder, arith::MaxUIOp::create(builder, first, last),
                     builder.getIndexAttr(size));
  }
}

/// The type of a pad may state a size that its amounts, as values, must give.
static void checkPad(tensor::PadOp op) {
  LocBuilder builder(op.getLoc(), op);
  auto get = [&](OpFoldResult number) {
    return getValueOrCreateConstantIndexOp(builder, op.getLoc(), number);
  };
  for (auto [axis, low, high, size] :
       llvm::enumerate(op.getMixedLowPad(), op.getMixedHighPad(),
                       op.getType().getShape())) {
    if (ShapedType::isDynamic(size) ||
        (getConstantIntValue(low) && getConstantIntValue(high)))
      continue;
    Value amounts = arith::AddIOp::create(builder, get(low), get(high));
    Value padded = arith::AddIOp::create(
        builder, amounts, get(createSize(builder, op.getSource(), axis)));
    cf::AssertOp::create(
        builder,
        arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, padded,
                              createIndex(builder, size)),
        "tensor.pad: the amounts do not give the result's size");
  }
}

void transforms::checkSlices(Operation *root) {
  FunctionRanges ranges;
  root->walk([&](Operation *op) {
    if (auto extract = dyn_cast<tensor::ExtractSliceOp>(op))
      return checkSlice(extract, extract.getSource(), ranges.getSymbolic(op));
    if (auto insert = dyn_cast<tensor::InsertSliceOp>(op))
      return checkSlice(insert, insert.getDest(), ranges.getSymbolic(op));
    if (auto pad = dyn_cast<tensor::PadOp>(op))
      return checkPad(pad);
    auto insert = dyn_cast<tensor::InsertOp>(op);
    if (!insert)
      return;
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    for (auto [axis, index] : llvm::enumerate(insert.getIndices()))
      assertIndexBelow(builder, index,
                       createSize(builder, insert.getDest(), axis));
  });
}

namespace {
struct CheckSlicesPass final : qdq::impl::CheckSlicesPassBase<CheckSlicesPass> {
  void runOnOperation() override { checkSlices(getOperation()); }
};
} // namespace
