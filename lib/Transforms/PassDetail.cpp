//===- PassDetail.cpp - How the passes apply their patterns ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/PassDetail.h"

#include "QDQ/Conversion/QuantToQDQ/QuantToQDQ.h"
#include "Transforms/Builders.h"
#include "Transforms/CropPads.h"

#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

LogicalResult transforms::refuse(PatternRewriter &rewriter, Operation *op,
                                 llvm::Error reason) {
  return rewriter.notifyMatchFailure(op, llvm::toString(std::move(reason)));
}

/// dim(quantize(x)) -> dim(x), and dim(op outs(init)) -> dim(init)
static LogicalResult forwardDim(tensor::DimOp op, PatternRewriter &rewriter) {
  Value source = findSizeSource(op.getSource());
  if (source == op.getSource())
    return rewriter.notifyMatchFailure(op, "no operand has the same sizes");
  rewriter.modifyOpInPlace(op, [&] { op.getSourceMutable().assign(source); });
  return success();
}

void transforms::populateSizePatterns(RewritePatternSet &patterns) {
  // Upstream's pattern would follow a generic's inputs, again for every op.
  patterns.add(forwardDim, /*benefit=*/2);
  memref::populateResolveRankedShapedTypeResultDimsPatterns(patterns);
}

LogicalResult
transforms::applyPatterns(Operation *root,
                          function_ref<void(RewritePatternSet &)> populate,
                          Order order) {
  // The driver folds too, and upstream folds dcast(qcast(x)) to x.
  if (failed(convertQuantCasts(root)))
    return failure();
  cropNegativePads(root);
  RewritePatternSet patterns(root->getContext());
  populate(patterns);
  populateSizePatterns(patterns);
  GreedyRewriteConfig config;
  config.setUseTopDownTraversal(order == Order::TopDown);
  config.setRegionSimplificationLevel(GreedySimplifyRegionLevel::Disabled);
  if (failed(applyPatternsGreedily(root, std::move(patterns), config)))
    return emitError(root->getLoc(), "the rewrites did not converge");
  return success();
}

LogicalResult transforms::removeDeadOps(Operation *root) {
  return applyPatterns(root, [](RewritePatternSet &) {});
}
