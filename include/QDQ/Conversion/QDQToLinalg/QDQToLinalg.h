//===- QDQToLinalg.h - Lowers the qdq dialect -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_QDQTOLINALG_QDQTOLINALG_H
#define QDQ_CONVERSION_QDQTOLINALG_QDQTOLINALG_H

#include "mlir/Pass/Pass.h"

namespace mlir {
class RewritePatternSet;
} // namespace mlir

namespace qdq {

/// Adds a pattern for each qdq op. They create ops of `arith`, `cf`, `linalg`,
/// `math` and `tensor`.
void populateQDQToLinalgPatterns(mlir::RewritePatternSet &patterns);

/// Adds the patterns of `--qdq-expand-narrow-floats`.
void populateExpandNarrowFloatsPatterns(mlir::RewritePatternSet &patterns);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "QDQ/Conversion/QDQToLinalg/Passes.h.inc"

} // namespace qdq

#endif // QDQ_CONVERSION_QDQTOLINALG_QDQTOLINALG_H
