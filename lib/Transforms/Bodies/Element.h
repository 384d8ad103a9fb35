//===- Element.h - Follows a scalar through generics ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TRANSFORMS_BODIES_ELEMENT_H
#define QDQ_TRANSFORMS_BODIES_ELEMENT_H

#include "Transforms/Builders.h"

#include "QDQ/Dialect/QDQ/QDQ.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace qdq::transforms {

/// A scale or a zero point, as some loops read it, without the broadcasts that
/// a front end may have put on it.
struct Parameter {
  /// For a tensor that the loops read through `map`.
  static Parameter find(mlir::Value tensor, mlir::AffineMap map);

  /// The loops that change it.
  llvm::SmallBitVector getLoops() const {
    return ~mlir::getUnusedDimsBitVector(map);
  }
  /// As a tensor, for other loops that `toLoops` takes to these.
  MappedTensor read(LocBuilder &builder, mlir::AffineMap toLoops) const;
  /// Converts one of its elements.
  mlir::Value convert(LocBuilder &builder, mlir::Value element,
                      mlir::Type type) const;

  /// A tensor, or a scalar that is in no body.
  mlir::Value source;
  mlir::AffineMap map;
  /// How it is extended, if it is an integer.
  bool isUnsigned = false;
};

/// A scalar in the body of a generic, in each iteration of some outer loops.
///
/// A front end may spell `(q - 3) * s` in one body, or as three ops on tensors.
/// An element reads the same either way, since it looks through the
/// elementwise ops that produce its generic's inputs.
class Element {
public:
  /// The outer loops are those of `op`.
  Element(mlir::linalg::GenericOp op, mlir::Value scalar);

  mlir::Value getScalar() const { return scalar; }
  /// The op that computes it, which may be in another body, or null.
  mlir::Operation *getDefiningOp() const {
    return expand().scalar.getDefiningOp();
  }
  /// An operand of that op.
  Element getOperand(unsigned number) const;
  /// The input that holds it, if there is one.
  std::optional<MappedTensor> getTensor() const;
  /// The same, or else a scalar from outside, through widening casts.
  std::optional<Parameter> getParameter() const;

private:
  Element expand() const;

  mlir::linalg::GenericOp op;
  mlir::Value scalar;
  /// From the outer loops to those of `op`.
  mlir::AffineMap loops;
};

/// An integer or a float that equals `codes - zeroPoint`, with no wrapping.
struct CenteredCodes {
  /// Fails unless the codes have a storage type, of which the zero point is a
  /// value too.
  static std::optional<CenteredCodes> match(const Element &element);

  MappedTensor codes;
  Signedness signedness;
  std::optional<Parameter> zeroPoint = {};
  /// Whether the zero point is minus that parameter.
  bool isAdded = false;

  mlir::Type getStorageType() const;
  /// The zero point in the storage type, as a tensor of `sizes`.
  mlir::Value buildZeroPoint(LocBuilder &builder, mlir::AffineMap toLoops,
                             llvm::ArrayRef<mlir::OpFoldResult> sizes) const;
};

} // namespace qdq::transforms

#endif // QDQ_TRANSFORMS_BODIES_ELEMENT_H
