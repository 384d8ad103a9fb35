//===- Picks.h - Matmuls that choose their weights ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A mixture of experts multiplies each batch by a matrix that the data picks:
//
//   out[b, m, n] += lhs[b, m, k] * table[picks[b], n, k]
//
// In the IR, the right operand is a gather. `Matmul::match` looks through it
// and gives the table as `rhs`, so the table is packed and read like any other
// weight. Only its first index differs from that of the left operand.
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_ANALYSIS_PICKS_H
#define QDQ_ANALYSIS_PICKS_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace qdq {

/// A generic that takes whole entries from a table:
///
///   result[i..., j...] = table[index(i...), j...]
struct Gather {
  static std::optional<Gather> match(mlir::Value tensor);

  /// In the body of `op`.
  mlir::Value getIndex() const;

  mlir::linalg::GenericOp op;
  mlir::Value table;
  /// How many of the result's dimensions choose an entry.
  unsigned indexRank;
};

/// Whether `op` is the gather of a matmul with picks. It is never computed as a
/// whole.
bool picksMatrices(mlir::Operation *op);

/// The picks of a matmul, as a vector of i32; null if it has none.
mlir::Value getPicks(mlir::Operation *matmul);

} // namespace qdq

#endif // QDQ_ANALYSIS_PICKS_H
