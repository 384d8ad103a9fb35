//===- PassDetail.cpp - How the passes apply their patterns ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/PassDetail.h"

#include "Transforms/CropPads.h"

#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

LogicalResult transforms::refuse(PatternRewriter &rewriter, Operation *op,
                                 llvm::Error reason) {
  return rewriter.notifyMatchFailure(op, llvm::toString(std::move(reason)));
}

LogicalResult
transforms::applyPatterns(Operation *root,
                          function_ref<void(RewritePatternSet &)> populate,
                          Order order) {
  cropNegativePads(root);
  RewritePatternSet patterns(root->getContext());
  populate(patterns);
  GreedyRewriteConfig config;
  config.setUseTopDownTraversal(order == Order::TopDown);
  config.setRegionSimplificationLevel(GreedySimplifyRegionLevel::Disabled);
  if (failed(applyPatternsGreedily(root, std::move(patterns), config)))
    return emitError(root->getLoc(), "the rewrites did not converge");
  return success();
}
