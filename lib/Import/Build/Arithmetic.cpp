//===- Arithmetic.cpp - Arithmetic on tensors and on their elements -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Arithmetic.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace qdq::importer {

static Term create(StringRef opName, Terms operands, ElementType type) {
  return operands.front().getBuilder().createScalarOp(opName, operands, type);
}

template <typename Op>
static Term create(Terms operands, ElementType type) {
  return create(Op::getOperationName(), operands, type);
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

/// Maps `body` over two operands, which must have one type.
static Term mapPair(Operand lhs, Operand rhs,
                    function_ref<Term(Term, Term)> body) {
  Term left = lhs.resolve(rhs), right = rhs.resolve(lhs);
  left.getBuilder().expectSameType(left, right);
  return map(left, right, body);
}

template <typename FloatOp, typename SignedOp, typename UnsignedOp = SignedOp>
static Term binary(Operand lhs, Operand rhs) {
  return mapPair(lhs, rhs, [](Term a, Term b) {
    StringRef name = a.isFloat() ? FloatOp::getOperationName()
                     : isSignedInteger(a.getType())
                         ? SignedOp::getOperationName()
                         : UnsignedOp::getOperationName();
    return create(name, {a, b}, a.getType());
  });
}

Term operator+(Operand lhs, Operand rhs) {
  return binary<arith::AddFOp, arith::AddIOp>(lhs, rhs);
}
Term operator-(Operand lhs, Operand rhs) {
  return binary<arith::SubFOp, arith::SubIOp>(lhs, rhs);
}
Term operator*(Operand lhs, Operand rhs) {
  return binary<arith::MulFOp, arith::MulIOp>(lhs, rhs);
}
Term operator/(Operand lhs, Operand rhs) {
  return binary<arith::DivFOp, arith::DivSIOp, arith::DivUIOp>(lhs, rhs);
}
Term operator%(Operand lhs, Operand rhs) {
  return binary<arith::RemFOp, arith::RemSIOp, arith::RemUIOp>(lhs, rhs);
}
Term operator&(Operand lhs, Operand rhs) {
  return binary<arith::AndIOp, arith::AndIOp>(lhs, rhs);
}
Term operator|(Operand lhs, Operand rhs) {
  return binary<arith::OrIOp, arith::OrIOp>(lhs, rhs);
}
Term operator^(Operand lhs, Operand rhs) {
  return binary<arith::XOrIOp, arith::XOrIOp>(lhs, rhs);
}
Term operator<<(Operand lhs, Operand rhs) {
  return binary<arith::ShLIOp, arith::ShLIOp>(lhs, rhs);
}
Term operator>>(Operand lhs, Operand rhs) {
  return binary<arith::ShRSIOp, arith::ShRSIOp, arith::ShRUIOp>(lhs, rhs);
}

Term maximum(Operand lhs, Operand rhs) {
  return binary<arith::MaximumFOp, arith::MaxSIOp, arith::MaxUIOp>(lhs, rhs);
}
Term minimum(Operand lhs, Operand rhs) {
  return binary<arith::MinimumFOp, arith::MinSIOp, arith::MinUIOp>(lhs, rhs);
}

Term clamp(Term x, Operand low, Operand high) {
  return map({x, low.resolve(x), high.resolve(x)},
             [](Terms e) { return minimum(maximum(e[0], e[1]), e[2]); });
}

Term operator-(Term x) {
  return map(x, [](Term e) {
    return e.isFloat() ? create<arith::NegFOp>(e, e.getType()) : 0 - e;
  });
}

Term absolute(Term x) {
  return map(x, [](Term e) {
    if (e.isFloat())
      return create<math::AbsFOp>(e, e.getType());
    return isSignedInteger(e.getType()) ? maximum(e, -e) : e;
  });
}

//===----------------------------------------------------------------------===//
// Comparisons
//===----------------------------------------------------------------------===//

using FloatTest = arith::CmpFPredicate;
using IntegerTest = arith::CmpIPredicate;

static Term compare(Operand lhs, Operand rhs, FloatTest floatTest,
                    IntegerTest signedTest, IntegerTest unsignedTest) {
  return mapPair(lhs, rhs, [&](Term a, Term b) -> Term {
    Builder &builder = a.getBuilder();
    Value x = a.getValue(), y = b.getValue();
    if (a.isFloat())
      return {builder, arith::CmpFOp::create(builder, floatTest, x, y),
              ElementType::Bool};
    IntegerTest test = isSignedInteger(a.getType()) ? signedTest : unsignedTest;
    return {builder, arith::CmpIOp::create(builder, test, x, y),
            ElementType::Bool};
  });
}

Term operator==(Operand lhs, Operand rhs) {
  return compare(lhs, rhs, FloatTest::OEQ, IntegerTest::eq, IntegerTest::eq);
}
Term operator!=(Operand lhs, Operand rhs) {
  return compare(lhs, rhs, FloatTest::UNE, IntegerTest::ne, IntegerTest::ne);
}
Term operator<(Operand lhs, Operand rhs) {
  return compare(lhs, rhs, FloatTest::OLT, IntegerTest::slt, IntegerTest::ult);
}
Term operator<=(Operand lhs, Operand rhs) {
  return compare(lhs, rhs, FloatTest::OLE, IntegerTest::sle, IntegerTest::ule);
}
Term operator>(Operand lhs, Operand rhs) {
  return compare(lhs, rhs, FloatTest::OGT, IntegerTest::sgt, IntegerTest::ugt);
}
Term operator>=(Operand lhs, Operand rhs) {
  return compare(lhs, rhs, FloatTest::OGE, IntegerTest::sge, IntegerTest::uge);
}

Term select(Term condition, Operand ifTrue, Operand ifFalse) {
  Term first = ifTrue.resolve(ifFalse), second = ifFalse.resolve(ifTrue);
  first.getBuilder().expectSameType(first, second);
  return map({condition, first, second}, [](Terms e) {
    return create<arith::SelectOp>(e, e[1].getType());
  });
}

//===----------------------------------------------------------------------===//
// Functions
//===----------------------------------------------------------------------===//

Term reduce(const Nest &nest, Combiner combiner, ElementType type, Body body) {
  Builder &builder = nest.inputs.front().tensor.getBuilder();
  Term start = builder.scalar(type, combiner.identity);
  return builder.accumulate(nest, start, [&](Terms e) {
    return SmallVector<Term>{combiner.combine(e.back(), body(e.drop_back()))};
  })[0];
}

Term mapWide(Terms operands, Body body) {
  return map(operands, [&](Terms e) {
    return body(llvm::map_to_vector(e, std::mem_fn(&Term::widen)))
        .to(e[0].getType());
  });
}

Term applyMath(StringRef opName, Terms operands) {
  return mapWide(operands,
                 [&](Terms e) { return create(opName, e, e[0].getType()); });
}

Term exp(Term x) { return apply<math::ExpOp>(x); }
Term log(Term x) { return apply<math::LogOp>(x); }
Term sqrt(Term x) { return apply<math::SqrtOp>(x); }
Term tanh(Term x) { return apply<math::TanhOp>(x); }

Term pow(Operand base, Operand exponent) {
  return applyMath(math::PowFOp::getOperationName(),
                   {base.resolve(exponent), exponent.resolve(base)});
}

} // namespace qdq::importer
