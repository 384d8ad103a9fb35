//===- QDQ.h - The qdq dialect --------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_QDQ_QDQ_H
#define QDQ_DIALECT_QDQ_QDQ_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "QDQ/Dialect/QDQ/QDQDialect.h.inc"
#include "QDQ/Dialect/QDQ/QDQEnums.h.inc"

namespace qdq {

/// How a quantize or a dequantize relates codes to real values.
struct Parameters {
  Signedness signedness;
  mlir::Value scale;
  /// Null when the zero point is zero.
  mlir::Value zeroPoint = {};
  std::optional<int64_t> axis = {};
  std::optional<int64_t> blockSize = {};

  bool isPerTensor() const { return !axis; }
  bool isPerAxis() const { return axis && !blockSize; }
  bool isBlocked() const { return blockSize.has_value(); }
};

/// One side of a contraction.
struct Factor {
  Signedness signedness;
  mlir::Value codes;
  mlir::AffineMap map;
  /// Null when the zero point is zero.
  mlir::Value zeroPoint = {};
  /// Takes the loops to the zero point's indices. The builder accepts null for
  /// a zero point of rank 0.
  mlir::AffineMap zeroPointMap = {};
};

/// A tensor that a contraction reads, with the map from its loops.
struct IndexedOperand {
  llvm::StringRef name;
  mlir::Value tensor;
  mlir::AffineMap map;
};

} // namespace qdq

#include "QDQ/Dialect/QDQ/QDQInterfaces.h.inc"

#define GET_OP_CLASSES
#include "QDQ/Dialect/QDQ/QDQOps.h.inc"

#endif // QDQ_DIALECT_QDQ_QDQ_H
