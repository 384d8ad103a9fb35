//===- Patterns.h - The parts of the normal form --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_LIB_TRANSFORMS_NORMALIZE_PATTERNS_H
#define QDQ_LIB_TRANSFORMS_NORMALIZE_PATTERNS_H

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/PatternMatch.h"

namespace qdq::transforms {

/// The operands, loops and accumulators of a generic.
void populateNormalizeGenericPatterns(mlir::RewritePatternSet &patterns);

/// Ops that write some elements of a tensor and keep the others.
void populateNormalizePartialWritePatterns(mlir::RewritePatternSet &patterns);

/// The ops in a generic's body.
void populateNormalizeScalarPatterns(mlir::RewritePatternSet &patterns);

/// Gathers, scatters and other ops on single elements of a tensor.
void populateNormalizeIndexingPatterns(mlir::RewritePatternSet &patterns);

/// The bodies of matmuls and convolutions.
void populateNormalizeContractionPatterns(mlir::RewritePatternSet &patterns);

/// The part of those that makes a `qdq.contract` of integers.
void populateNormalizeZeroPointPatterns(mlir::RewritePatternSet &patterns);

/// Branches and loops.
void populateNormalizeControlFlowPatterns(mlir::RewritePatternSet &patterns);

/// Whether `op` writes along one axis of a tensor that its loop carries, and
/// could do so in place.
bool updatesCarriedTensor(mlir::tensor::InsertSliceOp op);

/// Puts each integer whose width is no power of two in an i32 or an i64, and
/// says whether there was any. It needs the rest of the normal form.
bool widenOddIntegers(mlir::Operation *root);

} // namespace qdq::transforms

#endif // QDQ_LIB_TRANSFORMS_NORMALIZE_PATTERNS_H
