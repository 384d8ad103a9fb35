//===- Int8Product.h - Matmuls that may quantize their activations --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_VERIFY_INT8PRODUCT_H
#define QDQ_VERIFY_INT8PRODUCT_H

#include "QDQ/Dialect/QDQ/Interpreter.h"

namespace qdq::verify {

/// A product of activations and constant weights, for which a device may round
/// each block of activations along K to 127 steps of its largest magnitude.
/// Whether it does, and in blocks of what size, is the device's choice.
struct Int8Product {
  /// Matches an op with an `accuracy_level` of 4, or with `ignoreLevel`, any.
  static std::optional<Int8Product> match(mlir::Operation *op, bool ignoreLevel,
                                          ConstantExpressions &constants);

  /// Makes `op`, which is the matched op or a copy, round its activations so.
  void quantizeActivations(mlir::Operation *op, int64_t blockSize) const;

  /// Which operand holds the activations, and which of its dimensions is K.
  unsigned operand, axis;
  /// The sizes that a device may choose, the likeliest last.
  llvm::SmallVector<int64_t> blockSizes;
};

} // namespace qdq::verify

#endif // QDQ_VERIFY_INT8PRODUCT_H
