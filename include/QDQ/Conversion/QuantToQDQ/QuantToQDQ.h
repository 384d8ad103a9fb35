//===- QuantToQDQ.h - Between the quant and qdq dialects ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_QUANTTOQDQ_QUANTTOQDQ_H
#define QDQ_CONVERSION_QUANTTOQDQ_QUANTTOQDQ_H

#include "mlir/Pass/Pass.h"

namespace qdq {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "QDQ/Conversion/QuantToQDQ/Passes.h.inc"

/// Does what `--convert-quant-to-qdq` does, if `root` holds an op of `quant`.
/// Within a single function, no quantized type may be passed to or from
/// another.
mlir::LogicalResult convertQuantCasts(mlir::Operation *root);

} // namespace qdq

#endif // QDQ_CONVERSION_QUANTTOQDQ_QUANTTOQDQ_H
