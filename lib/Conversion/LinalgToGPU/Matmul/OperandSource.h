//===- OperandSource.h - How a matmul's operand lies in memory ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_MATMUL_OPERANDSOURCE_H
#define QDQ_CONVERSION_LINALGTOGPU_MATMUL_OPERANDSOURCE_H

#include "mlir/IR/Value.h"

namespace qdq {

/// What it takes to turn memory into a `[batch, row, k]` operand. Before
/// kernels are formed this is an estimate, which takes any tensor but an
/// argument or a result to be laid out as the matmul likes.
struct OperandSource {
  explicit OperandSource(mlir::Value operand);

  /// Of an element in memory.
  int64_t bits;
  /// Instructions for each element.
  double opsPerElement = 0;
  /// Whether each access needs bounds tests and an address of its own.
  bool isPadded = false;
  /// How many elements along K one access can read, up to 32.
  int64_t width;
  /// The same across rows, where that beats `width`; otherwise 1.
  int64_t crossWidth = 1;
};

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_MATMUL_OPERANDSOURCE_H
