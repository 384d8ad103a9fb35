//===- CheckSlices.cpp - Asserts that slices lie within their tensors -----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Transforms/Passes.h"
#include "Transforms/Checks/Guards.h"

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

static void assertIndexBelow(ImplicitLocOpBuilder &builder, Value index,
                             int64_t size) {
  Value isValid =
      arith::CmpIOp::create(builder, arith::CmpIPredicate::ult, index,
                            arith::ConstantIndexOp::create(builder, size));
  cf::AssertOp::create(builder, isValid, describeBadIndex(size));
}

/// Asserts that the first and the last index along each axis are in `shape`.
static void checkSlice(OffsetSizeAndStrideOpInterface op,
                       ArrayRef<int64_t> shape) {
  ArrayRef<int64_t> counts = op.getStaticSizes();
  if (llvm::is_contained(counts, 0))
    return;
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  auto get = [&](OpFoldResult number) {
    return getValueOrCreateConstantIndexOp(builder, op.getLoc(), number);
  };
  for (auto [offset, count, stride, size] : llvm::zip_equal(
           op.getMixedOffsets(), counts, op.getMixedStrides(), shape)) {
    // The verifier has seen to what is all static.
    if ((isa<Attribute>(offset) && isa<Attribute>(stride)) ||
        ShapedType::isDynamic(count) || ShapedType::isDynamic(size))
      continue;
    Value first = get(offset);
    Value span = builder.createOrFold<arith::MulIOp>(
        get(stride), arith::ConstantIndexOp::create(builder, count - 1));
    Value last = builder.createOrFold<arith::AddIOp>(first, span);
    assertIndexBelow(builder, arith::MaxUIOp::create(builder, first, last),
                     size);
  }
}

void transforms::checkSlices(Operation *root) {
  root->walk([](Operation *op) {
    if (auto extract = dyn_cast<tensor::ExtractSliceOp>(op))
      return checkSlice(extract, extract.getSourceType().getShape());
    if (auto insert = dyn_cast<tensor::InsertSliceOp>(op))
      return checkSlice(insert, insert.getDestType().getShape());
    auto insert = dyn_cast<tensor::InsertOp>(op);
    if (!insert)
      return;
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    for (auto [index, size] :
         llvm::zip_equal(insert.getIndices(), insert.getType().getShape()))
      if (ShapedType::isStatic(size))
        assertIndexBelow(builder, index, size);
  });
}

namespace {
struct CheckSlicesPass final : qdq::impl::CheckSlicesPassBase<CheckSlicesPass> {
  void runOnOperation() override { checkSlices(getOperation()); }
};
} // namespace
