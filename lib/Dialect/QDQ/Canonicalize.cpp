//===- Canonicalize.cpp - Rewrites that keep every result bit -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Dialect/QDQ/QDQ.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using namespace qdq;

namespace {
/// op(x, s, 0) -> op(x, s)
///
/// All-zero bits mean zero under either signedness.
template <typename Op>
struct DropNeutralZeroPoint final : OpRewritePattern<Op> {
  using OpRewritePattern<Op>::OpRewritePattern;

  LogicalResult matchAndRewrite(Op op,
                                PatternRewriter &rewriter) const override {
    if (!op.getZeroPoint() || !matchPattern(op.getZeroPoint(), m_Zero()))
      return rewriter.notifyMatchFailure(op, "no all-zero zero point to drop");
    rewriter.modifyOpInPlace(op, [&] { op.getZeroPointMutable().clear(); });
    return success();
  }
};
} // namespace

void QuantizeOp::getCanonicalizationPatterns(RewritePatternSet &patterns,
                                             MLIRContext *context) {
  patterns.add<DropNeutralZeroPoint<QuantizeOp>>(context);
}

void DequantizeOp::getCanonicalizationPatterns(RewritePatternSet &patterns,
                                               MLIRContext *context) {
  patterns.add<DropNeutralZeroPoint<DequantizeOp>>(context);
}

void ContractOp::getCanonicalizationPatterns(RewritePatternSet &patterns,
                                             MLIRContext *context) {}

/// pack(unpack(bytes)) -> bytes, unless pack would clear spare bits.
OpFoldResult PackOp::fold(FoldAdaptor) {
  auto unpack = getInput().getDefiningOp<UnpackOp>();
  if (!unpack || unpack.getInput().getType() != getType())
    return {};
  RankedTensorType type = unpack.getType();
  int64_t bits = type.getElementTypeBitWidth();
  for (int64_t size : type.getShape())
    if (ShapedType::isStatic(size))
      bits = bits * (size % 8) % 8;
  return bits == 0 ? unpack.getInput() : Value();
}

/// unpack(pack(x)) -> x, if it has x's shape.
OpFoldResult UnpackOp::fold(FoldAdaptor) {
  auto pack = getInput().getDefiningOp<PackOp>();
  if (!pack || pack.getInput().getType() != getType() || !getSizes().empty())
    return {};
  return pack.getInput();
}
