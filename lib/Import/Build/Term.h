//===- Term.h - Arithmetic on tensors and on their elements ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_IMPORT_BUILD_TERM_H
#define QDQ_IMPORT_BUILD_TERM_H

#include "QDQ/Support/Tensor.h"

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Value.h"

namespace qdq::importer {

using llvm::ArrayRef;
using llvm::SmallVector;
using llvm::StringRef;

using Shape = SmallVector<int64_t>;
using Axes = SmallVector<int64_t>;

class Builder;

/// A tensor or a scalar in the IR, with the signedness that MLIR's types lack.
/// An absent optional input is a null term.
///
/// The arithmetic below works on both. On tensors it broadcasts as numpy does
/// and makes one `linalg.generic`; on scalars it makes one `arith` op.
class Term {
public:
  Term() = default;
  Term(Builder &builder, mlir::Value value, ElementType type)
      : builder(&builder), value(value), type(type) {}

  explicit operator bool() const { return bool(value); }

  Builder &getBuilder() const { return *builder; }
  mlir::Value getValue() const { return value; }
  ElementType getType() const { return type; }
  bool isFloat() const { return qdq::isFloat(type); }
  bool isTensor() const;

  /// A scalar's shape is empty.
  ArrayRef<int64_t> getShape() const;
  int64_t getRank() const { return getShape().size(); }
  /// A negative `axis` counts from the end.
  int64_t getDim(int64_t axis) const {
    return getShape()[axis < 0 ? axis + getRank() : axis];
  }
  int64_t getNumElements() const { return getSpec().getNumElements(); }
  TensorSpec getSpec() const { return {type, Shape(getShape())}; }

  /// A scalar of this term's type. Integers saturate, so that an infinity
  /// stands for the extreme of any type.
  Term literal(double number) const;

  /// Converts between booleans, integers and floats of 16 bits or more.
  Term to(ElementType target) const;
  /// Keeps the bits, for a type of the same width.
  Term bitcast(ElementType target) const;
  /// Converts 16-bit floats to f32, and leaves other types as they are.
  Term widen() const { return to(getWideType()); }
  ElementType getWideType() const;

private:
  Builder *builder = nullptr;
  mlir::Value value;
  ElementType type = ElementType::F32;
};

using Terms = ArrayRef<Term>;

/// A term, or a number that takes the type of the other operand.
class Operand {
public:
  Operand(Term term) : term(term) {}
  Operand(double number) : number(number) {}

  Term resolve(const Operand &other) const {
    return term ? term : other.term.literal(number);
  }

private:
  Term term;
  double number = 0;
};

Term operator+(Operand lhs, Operand rhs);
Term operator-(Operand lhs, Operand rhs);
Term operator*(Operand lhs, Operand rhs);
/// Integer quotients round toward zero, and a remainder has the sign of `lhs`.
Term operator/(Operand lhs, Operand rhs);
Term operator%(Operand lhs, Operand rhs);
Term operator&(Operand lhs, Operand rhs);
Term operator|(Operand lhs, Operand rhs);
Term operator^(Operand lhs, Operand rhs);
Term operator<<(Operand lhs, Operand rhs);
Term operator>>(Operand lhs, Operand rhs);
Term operator-(Term x);

Term operator==(Operand lhs, Operand rhs);
Term operator!=(Operand lhs, Operand rhs);
Term operator<(Operand lhs, Operand rhs);
Term operator<=(Operand lhs, Operand rhs);
Term operator>(Operand lhs, Operand rhs);
Term operator>=(Operand lhs, Operand rhs);

/// These give NaN if either operand is NaN.
Term maximum(Operand lhs, Operand rhs);
Term minimum(Operand lhs, Operand rhs);
Term clamp(Term x, Operand low, Operand high);

Term select(Term condition, Operand ifTrue, Operand ifFalse);
Term absolute(Term x);

/// Applies an op of the `math` dialect, in at least 32 bits.
Term applyMath(StringRef opName, Terms operands);
template <typename MathOp>
Term apply(Term x) {
  return applyMath(MathOp::getOperationName(), x);
}

Term exp(Term x);
Term log(Term x);
Term sqrt(Term x);
Term tanh(Term x);
Term pow(Operand base, Operand exponent);

} // namespace qdq::importer

#endif // QDQ_IMPORT_BUILD_TERM_H
