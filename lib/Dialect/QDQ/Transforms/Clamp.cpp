//===- Clamp.cpp - Recognizes relu and clip -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/QDQ/Transforms/Clamp.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

#include <cmath>

using namespace mlir;
using namespace qdq;

/// Matches `x < limit ? limit : x`, in any spelling.
static std::optional<Bound> matchSelect(arith::SelectOp select, Value input,
                                        Value limitValue, double limit) {
  auto compare = select.getCondition().getDefiningOp<arith::CmpFOp>();
  if (!compare)
    return std::nullopt;
  bool inputIsLeft = compare.getLhs() == input;
  Value other = inputIsLeft ? compare.getRhs() : compare.getLhs();
  if ((!inputIsLeft && compare.getRhs() != input) ||
      (other != limitValue && getUniformNumber(other) != limit))
    return std::nullopt;

  auto replaces = [&](float offset) {
    APFloat lhs(offset), rhs(0.0F);
    if (!inputIsLeft)
      std::swap(lhs, rhs);
    return arith::applyCmpPredicate(compare.getPredicate(), lhs, rhs) ==
           (select.getTrueValue() == limitValue);
  };
  if (replaces(-1) == replaces(1))
    return std::nullopt;
  return Bound{replaces(-1) ? Side::Below : Side::Above, limit, replaces(NAN)};
}

/// If `value` is a bound on another value, steps back to that one.
static std::optional<Bound> peelBound(Value &value) {
  Operation *op = value.getDefiningOp();
  if (!isa_and_present<arith::MaximumFOp, arith::MaxNumFOp, arith::MinimumFOp,
                       arith::MinNumFOp, arith::SelectOp>(op))
    return std::nullopt;
  OperandRange choices = op->getOperands().take_back(2);
  Value input = choices[0], limitValue = choices[1];
  std::optional<double> limit = getUniformNumber(limitValue);
  if (!limit) {
    std::swap(input, limitValue);
    limit = getUniformNumber(limitValue);
  }
  if (!limit)
    return std::nullopt;

  std::optional<Bound> bound = Bound{
      isa<arith::MaximumFOp, arith::MaxNumFOp>(op) ? Side::Below : Side::Above,
      *limit, isa<arith::MaxNumFOp, arith::MinNumFOp>(op)};
  if (auto select = dyn_cast<arith::SelectOp>(op))
    bound = matchSelect(select, input, limitValue, *limit);
  if (bound)
    value = input;
  return bound;
}

std::optional<Clamp> qdq::matchClamp(Value tensor) {
  Value value = tensor;
  auto op = tensor.getDefiningOp<linalg::LinalgOp>();
  if (!op) {
    std::optional<Bound> bound = peelBound(value);
    return bound ? std::optional(Clamp{value, {*bound}}) : std::nullopt;
  }

  if (op->getNumResults() != 1)
    return std::nullopt;
  Clamp clamp;
  value = op.getBlock()->getTerminator()->getOperand(0);
  while (std::optional<Bound> bound = peelBound(value))
    clamp.bounds.insert(clamp.bounds.begin(), *bound);
  auto element = dyn_cast<BlockArgument>(value);
  if (clamp.bounds.empty() || !element || element.getOwner() != op.getBlock())
    return std::nullopt;
  OpOperand *input = op.getMatchingOpOperand(element);
  AffineMap resultMap = op.getMatchingIndexingMap(op.getDpsInitOperand(0));
  if (!op.isDpsInput(input) || input->get().getType() != tensor.getType() ||
      !resultMap.isPermutation() ||
      op.getMatchingIndexingMap(input) != resultMap)
    return std::nullopt;
  clamp.input = input->get();
  return clamp;
}
