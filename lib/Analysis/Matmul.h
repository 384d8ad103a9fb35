//===- Matmul.h - The one form in which schedules see contractions --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_ANALYSIS_MATMUL_H
#define QDQ_ANALYSIS_MATMUL_H

#include "QDQ/Dialect/Plan/Plan.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace qdq {

struct MatmulOperand {
  mlir::Value value;
  bool isUnsigned = false;
  /// In a block-scaled matmul, the factor of each element of `value`.
  mlir::Value scales;

  mlir::Type getElementType() const;
  unsigned getBits() const { return getElementType().getIntOrFloatBitWidth(); }
};

/// A generic that computes `out += extend(lhs) * extend(rhs)`, with any maps.
struct Contraction {
  static std::optional<Contraction> match(mlir::Operation *op);

  mlir::Value getResult() const { return op->getResult(0); }
  mlir::Type getAccumulatorType() const;

  mlir::linalg::GenericOp op;
  MatmulOperand lhs, rhs;
};

/// A contraction that computes, from zero,
///
///   out[batch, m, n] += lhs[batch, m, k] * rhs[batch, n, k]
///
/// If it is block-scaled, its third and fourth inputs are the operands' scales.
struct Matmul : Contraction {
  static std::optional<Matmul> match(mlir::Operation *op);
  /// The indexing maps of the inputs and the result.
  static llvm::SmallVector<mlir::AffineMap> getMaps(mlir::MLIRContext *context,
                                                    bool isScaled);

  bool isStatic() const {
    return batch.isNumber() && m.isNumber() && n.isNumber() && k.isNumber();
  }

  Extent batch, m, n, k;
};

/// Whether `value` is `extend(code) * extend(scale)`.
bool isScaledCode(mlir::Value value, mlir::Value code, mlir::Value scale);

/// Whether `tensor` is a constant or a fill of zeros.
bool isAllZeros(mlir::Value tensor);

/// Whether `op` is a matmul that a back end has claimed for its matrix unit.
/// The others run as plain reductions.
inline bool isScheduledMatmul(mlir::Operation *op) {
  return llvm::isa_and_present<mlir::linalg::LinalgOp>(op) &&
         op->hasAttr(plan::kScheduleAttrName);
}

} // namespace qdq

#endif // QDQ_ANALYSIS_MATMUL_H
