//===- Passes.h - Rewrites of quantized graphs ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TRANSFORMS_PASSES_H
#define QDQ_TRANSFORMS_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir {
class RewritePatternSet;
} // namespace mlir

namespace qdq {

#define GEN_PASS_DECL
#include "QDQ/Transforms/Passes.h.inc"

/// Adds the passes of `--qdq-optimize`, which may run on a module or on a
/// function. Its results equal the input's over the reals.
void buildOptimizePipeline(mlir::OpPassManager &manager);

/// Registers the passes above and `--qdq-optimize` by name.
void registerTransforms();

/// The patterns of `--qdq-normalize`. All the others expect its normal form.
void populateNormalizePatterns(mlir::RewritePatternSet &patterns);

/// The patterns of `--qdq-fuse-contractions`.
void populateFuseContractionsPatterns(mlir::RewritePatternSet &patterns);

/// The two halves of `--qdq-propagate`, which runs one after the other.
void populateSinkDequantizePatterns(mlir::RewritePatternSet &patterns);
void populateHoistQuantizePatterns(mlir::RewritePatternSet &patterns);

/// The patterns of `--qdq-fuse-elementwise`. They hide quantize and dequantize
/// from all other rewrites, so they come last.
void populateFuseElementwisePatterns(mlir::RewritePatternSet &patterns);

} // namespace qdq

#endif // QDQ_TRANSFORMS_PASSES_H
