//===- Expr.cpp - Writes an algorithm's IR as C++ expressions -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Irregular/Transforms/Expr.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace qdq::irregular {

Type Expr::getElementType() const { return getElementTypeOrSelf(value); }

Expr Expr::literal(int64_t number) const {
  Type type = getElementType();
  if (isa<FloatType>(type))
    return {*builder, arith::ConstantOp::create(
                          *builder, FloatAttr::get(type, double(number)))};
  APInt bits =
      APInt(64, number, /*isSigned=*/true)
          .sextOrTrunc(type.isIndex() ? 64 : type.getIntOrFloatBitWidth());
  return {*builder,
          arith::ConstantOp::create(*builder, IntegerAttr::get(type, bits))};
}

static Type withElements(Value value, Type elementType) {
  auto vector = dyn_cast<VectorType>(value.getType());
  return vector ? vector.clone(elementType) : elementType;
}

template <typename Op, typename... Operands>
static Expr create(ImplicitLocOpBuilder &builder, Operands... operands) {
  return {builder, builder.createOrFold<Op>(operands...)};
}

Expr Expr::to(Type elementType) const {
  Type from = getElementType(), type = withElements(value, elementType);
  if (from == elementType)
    return *this;
  if (from.isIndex() || elementType.isIndex())
    return create<arith::IndexCastUIOp>(*builder, type, value);
  bool grows =
      from.getIntOrFloatBitWidth() < elementType.getIntOrFloatBitWidth();
  if (isa<FloatType>(from))
    return grows ? create<arith::ExtFOp>(*builder, type, value)
                 : create<arith::TruncFOp>(*builder, type, value);
  return grows ? create<arith::ExtUIOp>(*builder, type, value)
               : create<arith::TruncIOp>(*builder, type, value);
}

Expr Expr::bitcast(Type elementType) const {
  return create<arith::BitcastOp>(*builder, withElements(value, elementType),
                                  value);
}

//===----------------------------------------------------------------------===//
// Operators
//===----------------------------------------------------------------------===//

/// Makes `x` a vector if `model` is one.
static Expr broadcastLike(Expr x, Value model) {
  if (!isa<VectorType>(model.getType()) ||
      isa<VectorType>(x.getValue().getType()))
    return x;
  return create<vector::BroadcastOp>(
      x.getBuilder(), withElements(model, x.getElementType()), x.getValue());
}

std::pair<Expr, Expr> broadcast(Expr lhs, Expr rhs) {
  return {broadcastLike(lhs, rhs), broadcastLike(rhs, lhs)};
}

static std::pair<Expr, Expr> resolve(ExprOrNumber lhs, ExprOrNumber rhs) {
  Expr first = lhs.resolve(rhs);
  return broadcast(first, rhs.resolve(lhs));
}

template <typename IntegerOp, typename FloatOp = IntegerOp>
static Expr apply(ExprOrNumber lhs, ExprOrNumber rhs) {
  auto [a, b] = resolve(lhs, rhs);
  return isa<FloatType>(a.getElementType())
             ? create<FloatOp>(a.getBuilder(), a.getValue(), b.getValue())
             : create<IntegerOp>(a.getBuilder(), a.getValue(), b.getValue());
}

Expr operator+(ExprOrNumber lhs, ExprOrNumber rhs) {
  return apply<arith::AddIOp, arith::AddFOp>(lhs, rhs);
}
Expr operator-(ExprOrNumber lhs, ExprOrNumber rhs) {
  return apply<arith::SubIOp, arith::SubFOp>(lhs, rhs);
}
Expr operator*(ExprOrNumber lhs, ExprOrNumber rhs) {
  return apply<arith::MulIOp, arith::MulFOp>(lhs, rhs);
}
Expr operator/(ExprOrNumber lhs, ExprOrNumber rhs) {
  return apply<arith::DivUIOp, arith::DivFOp>(lhs, rhs);
}
Expr operator&(ExprOrNumber lhs, ExprOrNumber rhs) {
  return apply<arith::AndIOp>(lhs, rhs);
}
Expr operator|(ExprOrNumber lhs, ExprOrNumber rhs) {
  return apply<arith::OrIOp>(lhs, rhs);
}
Expr operator^(ExprOrNumber lhs, ExprOrNumber rhs) {
  return apply<arith::XOrIOp>(lhs, rhs);
}
Expr operator<<(ExprOrNumber lhs, ExprOrNumber rhs) {
  return apply<arith::ShLIOp>(lhs, rhs);
}
Expr operator>>(ExprOrNumber lhs, ExprOrNumber rhs) {
  return apply<arith::ShRUIOp>(lhs, rhs);
}

static Expr compare(arith::CmpIPredicate ofIntegers,
                    arith::CmpFPredicate ofFloats, ExprOrNumber lhs,
                    ExprOrNumber rhs) {
  auto [a, b] = resolve(lhs, rhs);
  if (isa<FloatType>(a.getElementType()))
    return create<arith::CmpFOp>(a.getBuilder(), ofFloats, a.getValue(),
                                 b.getValue());
  return create<arith::CmpIOp>(a.getBuilder(), ofIntegers, a.getValue(),
                               b.getValue());
}

Expr operator==(ExprOrNumber lhs, ExprOrNumber rhs) {
  return compare(arith::CmpIPredicate::eq, arith::CmpFPredicate::OEQ, lhs, rhs);
}
Expr operator<(ExprOrNumber lhs, ExprOrNumber rhs) {
  return compare(arith::CmpIPredicate::ult, arith::CmpFPredicate::OLT, lhs,
                 rhs);
}
Expr operator<=(ExprOrNumber lhs, ExprOrNumber rhs) {
  return compare(arith::CmpIPredicate::ule, arith::CmpFPredicate::OLE, lhs,
                 rhs);
}

Expr select(Expr condition, ExprOrNumber ifTrue, ExprOrNumber ifFalse) {
  auto [a, b] = resolve(ifTrue, ifFalse);
  Value first = broadcastLike(a, condition);
  Value second = broadcastLike(b, condition);
  return create<arith::SelectOp>(a.getBuilder(), condition.getValue(), first,
                                 second);
}

//===----------------------------------------------------------------------===//
// Control flow
//
// An op is inserted before its regions are filled, so that their code can
// hoist values out of it.
//===----------------------------------------------------------------------===//

static SmallVector<Value> getValues(Carried exprs) {
  return llvm::to_vector_of<Value>(exprs);
}

static Exprs getExprs(ImplicitLocOpBuilder &builder, ValueRange values) {
  return llvm::map_to_vector<4>(
      values, [&](Value value) { return Expr(builder, value); });
}

Exprs forEach(Range range, Carried initial,
              function_ref<Exprs(Expr, Carried)> body) {
  auto [begin, end] = resolve(range.begin, range.end);
  ImplicitLocOpBuilder &builder = begin.getBuilder();
  Value step = range.step.resolve(begin);
  auto loop = scf::ForOp::create(
      builder, begin.getValue(), end.getValue(), step, getValues(initial),
      [](OpBuilder &, Location, Value, ValueRange) {});
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(loop.getBody());
  scf::YieldOp::create(
      builder, getValues(body({builder, loop.getInductionVar()},
                              getExprs(builder, loop.getRegionIterArgs()))));
  return getExprs(builder, loop.getResults());
}

void forEach(Range range, function_ref<void(Expr)> body) {
  forEach(range, {}, [&](Expr position, Carried) {
    body(position);
    return Exprs();
  });
}

Exprs repeatWhile(Carried initial, function_ref<Expr(Carried)> condition,
                  function_ref<Exprs(Carried)> body) {
  ImplicitLocOpBuilder &builder = initial.front().getBuilder();
  SmallVector<Value> values = getValues(initial);
  auto loop = scf::WhileOp::create(builder, ValueRange(values).getTypes(),
                                   values, nullptr, nullptr);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(loop.getBeforeBody());
  Value goesOn = condition(getExprs(builder, loop.getBeforeArguments()));
  scf::ConditionOp::create(builder, goesOn, loop.getBeforeArguments());
  builder.setInsertionPointToStart(loop.getAfterBody());
  scf::YieldOp::create(
      builder, getValues(body(getExprs(builder, loop.getAfterArguments()))));
  return getExprs(builder, loop.getResults());
}

Exprs choose(Expr condition, Branch ifTrue, Branch ifFalse) {
  if (matchPattern(condition.getValue(), m_One()))
    return ifTrue();
  if (matchPattern(condition.getValue(), m_Zero()))
    return ifFalse();

  // Only the branches tell the types of the results.
  ImplicitLocOpBuilder &builder = condition.getBuilder();
  auto draft = scf::IfOp::create(builder, TypeRange(), condition.getValue(),
                                 /*addThenBlock=*/true, /*addElseBlock=*/true);
  for (auto [block, branch] : {std::pair(draft.thenBlock(), ifTrue),
                               std::pair(draft.elseBlock(), ifFalse)}) {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(block);
    scf::YieldOp::create(builder, getValues(branch()));
  }
  auto choice = scf::IfOp::create(
      builder, draft.thenYield().getOperandTypes(), condition.getValue(),
      /*addThenBlock=*/false, /*addElseBlock=*/false);
  choice.getThenRegion().takeBody(draft.getThenRegion());
  choice.getElseRegion().takeBody(draft.getElseRegion());
  draft.erase();
  return getExprs(builder, choice.getResults());
}

Exprs when(Expr condition, Carried otherwise, Branch body) {
  return choose(condition, body, [&] { return Exprs(otherwise); });
}

void when(Expr condition, function_ref<void()> body) {
  when(condition, {}, [&] {
    body();
    return Exprs();
  });
}

} // namespace qdq::irregular
