//===- Arithmetic.h - Arithmetic on tensors and on their elements ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// These functions take tensors and scalars alike. On tensors they broadcast as
// numpy does and make one `linalg.generic`; on scalars they make one op.
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_IMPORT_BUILD_ARITHMETIC_H
#define QDQ_IMPORT_BUILD_ARITHMETIC_H

#include "Import/Build/Builder.h"

namespace qdq::importer {

/// A term, or a number or a size that takes the type of the other operand.
class Operand {
public:
  Operand(Term term) : term(term) {}
  Operand(double number) : number(number) {}
  Operand(Extent size) : size(std::move(size)) {}

  Term resolve(const Operand &other) const {
    if (size)
      return other.term.getBuilder().size(other.term.getType(), *size);
    return term ? term : other.term.literal(number);
  }

private:
  Term term;
  double number = 0;
  std::optional<Extent> size;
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
// Two sizes have no order at compile time; see `isAtMost`.
void operator<(const Extent &, const Extent &) = delete;
void operator<=(const Extent &, const Extent &) = delete;
void operator>(const Extent &, const Extent &) = delete;
void operator>=(const Extent &, const Extent &) = delete;

/// These give NaN if either operand is NaN.
Term maximum(Operand lhs, Operand rhs);
Term minimum(Operand lhs, Operand rhs);
Term clamp(Term x, Operand low, Operand high);

Term select(Term condition, Operand ifTrue, Operand ifFalse);
Term absolute(Term x);

/// A way to reduce, with the value that it starts from.
struct Combiner {
  Term (*combine)(Operand, Operand);
  double identity;
};
constexpr Combiner kSum = {operator+, 0};
constexpr Combiner kProduct = {operator*, 1};
constexpr Combiner kMaximum = {maximum, -kInfinity};
constexpr Combiner kMinimum = {minimum, kInfinity};

/// Combines the values of `body`, which have `type`, over the reduced loops.
Term reduce(const Nest &nest, Combiner combiner, ElementType type, Body body);

/// As `map`, but computes on 16-bit floats in f32, and gives the result the
/// type of the first operand.
Term mapWide(Terms operands, Body body);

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

#endif // QDQ_IMPORT_BUILD_ARITHMETIC_H
