//===- Strips.h - Computes attention a strip of queries at a time ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOCPU_SCORES_STRIPS_H
#define QDQ_CONVERSION_LINALGTOCPU_SCORES_STRIPS_H

#include "Analysis/Matmul.h"

#include "mlir/IR/SymbolTable.h"

namespace qdq {

/// If `scores` multiplies many queries by many keys, and all that comes of it
/// is reduced along the keys, moves those ops into a `plan.loop` over strips of
/// queries. Fails, and changes nothing, otherwise.
mlir::LogicalResult computeInStrips(const Matmul &scores,
                                    mlir::SymbolTable &symbols);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOCPU_SCORES_STRIPS_H
