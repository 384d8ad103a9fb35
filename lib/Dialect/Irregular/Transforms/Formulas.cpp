//===- Formulas.cpp - What the ops compute of single elements -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Irregular/Transforms/Formulas.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace qdq::irregular {

Type getWideType(Type elementType) {
  return elementType.isF16() || elementType.isBF16()
             ? Float32Type::get(elementType.getContext())
             : elementType;
}

static arith::AtomicRMWKind getKind(Combiner combiner, Type type) {
  using Kind = arith::AtomicRMWKind;
  bool isFloat = isa<FloatType>(type);
  switch (combiner) {
  case Combiner::Replace:
    return Kind::assign;
  case Combiner::Add:
    return isFloat ? Kind::addf : Kind::addi;
  case Combiner::Multiply:
    return isFloat ? Kind::mulf : Kind::muli;
  case Combiner::Maximum:
    return isFloat ? Kind::maximumf : Kind::maxs;
  case Combiner::Minimum:
    return isFloat ? Kind::minimumf : Kind::mins;
  case Combiner::UnsignedMaximum:
    return Kind::maxu;
  case Combiner::UnsignedMinimum:
    return Kind::minu;
  }
  llvm_unreachable("unknown combiner");
}

Expr combine(Combiner combiner, Expr lhs, Expr rhs) {
  if (combiner == Combiner::Replace)
    return rhs;
  ImplicitLocOpBuilder &builder = lhs.getBuilder();
  Type type = lhs.getElementType(), wide = getWideType(type);
  Expr first = lhs.to(wide);
  auto [a, b] = broadcast(first, rhs.to(wide));
  return Expr(builder, arith::getReductionOp(getKind(combiner, wide), builder,
                                             builder.getLoc(), a, b))
      .to(type);
}

Expr createNeutral(ImplicitLocOpBuilder &builder, Combiner combiner,
                   Type elementType) {
  return {builder,
          arith::getIdentityValue(getKind(combiner, elementType), elementType,
                                  builder, builder.getLoc())};
}

Expr overlaps(const Box &lhs, const Box &rhs, Expr limit) {
  auto getShared = [&](unsigned axis) {
    Expr upper = lesser(lhs[axis + 2], rhs[axis + 2]);
    return upper - greater(lhs[axis], rhs[axis]);
  };
  auto getArea = [](const Box &box) {
    return (box[2] - box[0]) * (box[3] - box[1]);
  };
  Expr height = getShared(0), width = getShared(1), shared = height * width;
  return (height > 0) & (width > 0) &
         (shared / (getArea(lhs) + getArea(rhs) - shared) > limit);
}

} // namespace qdq::irregular
