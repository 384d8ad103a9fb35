//===- Tile.cpp - Boxes of indices, and what is known of them -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Interfaces/Tiling/Tile.h"

#include "Interfaces/Models.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "mlir/Interfaces/ValueBoundsOpInterface.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/CheckedArithmetic.h"

#include <numeric>

using namespace mlir;
using namespace qdq;
using namespace qdq::interfaces;
using Bounds = ValueBoundsConstraintSet;

bool Tile::covers(Value tensor, size_t dim) const {
  if (!isZeroInteger(offsets[dim]))
    return false;
  int64_t whole = getType(tensor).getDimSize(dim);
  if (std::optional<int64_t> size = getConstantIntValue(sizes[dim]);
      size && ShapedType::isStatic(whole))
    return *size == whole;
  return Bounds::compare(sizes[dim], Bounds::EQ, {tensor, int64_t(dim)});
}

bool interfaces::isAtMost(OpFoldResult index, int64_t limit) {
  FailureOr<int64_t> bound = Bounds::computeConstantBound(
      presburger::BoundType::UB, index, nullptr, /*closedUB=*/true);
  return succeeded(bound) && *bound <= limit;
}

namespace {
class DivisorFinder {
public:
  int64_t find(OpFoldResult index);

private:
  int64_t findForLoop(BlockArgument variable);
  int64_t findForOp(Operation *op);
  int64_t findForExpr(AffineExpr expr, AffineMap map, ValueRange operands);

  DenseMap<Value, int64_t> known;
};
} // namespace

/// If the product is too large, either factor still divides it.
static int64_t multiplyDivisors(int64_t lhs, int64_t rhs) {
  return llvm::checkedMul(lhs, rhs).value_or(lhs);
}

int64_t DivisorFinder::find(OpFoldResult index) {
  if (std::optional<int64_t> number = getConstantIntValue(index))
    return *number == INT64_MIN ? 1 : std::abs(*number);
  auto value = cast<Value>(index);
  if (!known.contains(value)) {
    int64_t divisor = isa<OpResult>(value)
                          ? findForOp(value.getDefiningOp())
                          : findForLoop(cast<BlockArgument>(value));
    known[value] = divisor;
  }
  return known[value];
}

int64_t DivisorFinder::findForLoop(BlockArgument variable) {
  auto loop = dyn_cast_if_present<LoopLikeOpInterface>(
      variable.getOwner()->getParentOp());
  if (!loop)
    return 1;
  auto variables = loop.getLoopInductionVars();
  auto starts = loop.getLoopLowerBounds(), steps = loop.getLoopSteps();
  if (variables && starts && steps)
    for (auto [own, start, step] : llvm::zip_equal(*variables, *starts, *steps))
      if (own == variable)
        return std::gcd(find(start), find(step));
  return 1;
}

int64_t DivisorFinder::findForOp(Operation *op) {
  return TypeSwitch<Operation *, int64_t>(op)
      .Case<affine::AffineApplyOp, affine::AffineMinOp, affine::AffineMaxOp>(
          [&](auto typed) {
            int64_t divisor = 0;
            for (AffineExpr expr : typed.getMap().getResults())
              divisor = std::gcd(divisor, findForExpr(expr, typed.getMap(),
                                                      op->getOperands()));
            return divisor;
          })
      .Case<arith::AddIOp, arith::SubIOp, arith::MinSIOp, arith::MinUIOp,
            arith::MaxSIOp, arith::MaxUIOp>([&](auto typed) {
        return std::gcd(find(typed.getLhs()), find(typed.getRhs()));
      })
      .Case([&](arith::MulIOp product) {
        return multiplyDivisors(find(product.getLhs()), find(product.getRhs()));
      })
      .Default(int64_t(1));
}

int64_t DivisorFinder::findForExpr(AffineExpr expr, AffineMap map,
                                   ValueRange operands) {
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return find(operands[dim.getPosition()]);
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return find(operands[map.getNumDims() + symbol.getPosition()]);
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (!binary)
    return expr.getLargestKnownDivisor();
  int64_t lhs = findForExpr(binary.getLHS(), map, operands);
  int64_t rhs = findForExpr(binary.getRHS(), map, operands);
  if (expr.getKind() == AffineExprKind::Mul)
    return multiplyDivisors(lhs, rhs);
  if (expr.getKind() == AffineExprKind::Add ||
      expr.getKind() == AffineExprKind::Mod)
    return std::gcd(lhs, rhs);
  bool isExact =
      isa<AffineConstantExpr>(binary.getRHS()) && rhs != 0 && lhs % rhs == 0;
  return isExact ? lhs / rhs : 1;
}

int64_t interfaces::getDivisor(OpFoldResult index) {
  return DivisorFinder().find(index);
}

//===----------------------------------------------------------------------===//
// TileBuilder
//===----------------------------------------------------------------------===//

TileBuilder::TileBuilder(OpBuilder &builder, Operation *op)
    : ImplicitLocOpBuilder(op->getLoc(), builder), s0(getAffineSymbolExpr(0)),
      s1(getAffineSymbolExpr(1)), s2(getAffineSymbolExpr(2)), op(op) {}

OpFoldResult TileBuilder::apply(AffineExpr expr,
                                ArrayRef<OpFoldResult> symbols) {
  return affine::makeComposedFoldedAffineApply(
      *this, getLoc(), AffineMap::get(0, symbols.size(), expr), symbols);
}

OpFoldResult TileBuilder::min(OpFoldResult lhs, OpFoldResult rhs) {
  return affine::makeComposedFoldedAffineMin(
      *this, getLoc(), AffineMap::get(0, 2, {s0, s1}, getContext()),
      {lhs, rhs});
}

OpFoldResult TileBuilder::multiply(ArrayRef<OpFoldResult> factors) {
  AffineExpr product = getAffineConstantExpr(1);
  for (unsigned symbol : llvm::seq(factors.size()))
    product = product * getAffineSymbolExpr(symbol);
  return apply(product, factors);
}

Tile TileBuilder::getWhole(ArrayRef<OpFoldResult> sizes) {
  return {SmallVector<OpFoldResult>(sizes.size(), getIndexAttr(0)), sizes};
}

Tile TileBuilder::getWhole(Value tensor) {
  return getWhole(tensor::getMixedSizes(*this, getLoc(), tensor));
}

Value TileBuilder::slice(Value tensor, const Tile &tile) {
  if (tile.sizes.empty())
    return tensor;
  SmallVector<OpFoldResult> strides(tile.sizes.size(), getIndexAttr(1));
  return slices
      .emplace_back(tensor::ExtractSliceOp::create(*this, tensor, tile.offsets,
                                                   tile.sizes, strides))
      ->getResult(0);
}

Value TileBuilder::flatten(Value tensor) {
  int64_t rank = interfaces::getType(tensor).getRank();
  if (rank == 1)
    return tensor;
  ReassociationIndices all = llvm::to_vector<2>(llvm::seq(rank));
  return tensor::CollapseShapeOp::create(*this, tensor, all);
}

TilingResult TileBuilder::finish(Operation *tiled) {
  return {{tiled}, tiled->getResults(), std::move(slices)};
}

TilingResult TileBuilder::finishLike(SmallVector<Value> inputs,
                                     const Tile &result) {
  auto [shape, dynamicSizes] = decomposeMixedValues(result.sizes);
  if (isDestinationOp(op))
    inputs.push_back(slice(op->getOperands().back(), result));
  else if (isa<UnpackOp>(op))
    llvm::append_range(inputs, dynamicSizes);
  return finish(mlir::clone(
      *this, op, interfaces::getType(op->getResult(0)).clone(shape), inputs));
}
