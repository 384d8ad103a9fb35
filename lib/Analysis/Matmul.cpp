//===- Matmul.cpp - The one form in which schedules see contractions ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Matmul.h"

#include "Analysis/OpSemantics.h"
#include "Analysis/Picks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace qdq;
using linalg::GenericOp;

Type MatmulOperand::getElementType() const {
  return getElementTypeOrSelf(value);
}

Type Contraction::getAccumulatorType() const {
  return getElementTypeOrSelf(getResult());
}

bool qdq::isAllZeros(Value tensor) {
  if (auto fill = tensor.getDefiningOp<linalg::FillOp>())
    tensor = fill.value();
  return matchPattern(tensor, m_Zero()) ||
         matchPattern(tensor, m_AnyZeroFloat());
}

SmallVector<AffineMap> Matmul::getMaps(MLIRContext *context, bool isScaled) {
  AffineExpr batch, m, n, k;
  bindDims(context, batch, m, n, k);
  AffineMap lhs = AffineMap::get(4, 0, {batch, m, k}, context);
  AffineMap rhs = AffineMap::get(4, 0, {batch, n, k}, context);
  AffineMap out = AffineMap::get(4, 0, {batch, m, n}, context);
  if (isScaled)
    return {lhs, rhs, lhs, rhs, out};
  return {lhs, rhs, out};
}

std::optional<Contraction> Contraction::match(Operation *op) {
  auto generic = dyn_cast_if_present<GenericOp>(op);
  if (!generic || generic.getNumDpsInputs() != 2)
    return std::nullopt;
  Operation *sum = getCombiner(generic);
  if (!isa_and_present<arith::AddIOp, arith::AddFOp>(sum) ||
      sum->getResult(0).getType().isIndex())
    return std::nullopt;
  Block *body = generic.getBody();
  Operation *product =
      sum->getOperand(sum->getOperand(0) == body->getArgument(2))
          .getDefiningOp();
  if (!isa_and_present<arith::MulIOp, arith::MulFOp>(product))
    return std::nullopt;

  MatmulOperand operands[2];
  for (Value factor : product->getOperands()) {
    Operation *cast = factor.getDefiningOp();
    if (isa_and_present<arith::ExtSIOp, arith::ExtUIOp, arith::ExtFOp>(cast))
      factor = cast->getOperand(0);
    auto argument = dyn_cast<BlockArgument>(factor);
    if (!argument || argument.getOwner() != body)
      return std::nullopt;
    unsigned index = argument.getArgNumber();
    if (isa<ShapedType>(generic.getOperand(index).getType()))
      operands[index] = {generic.getOperand(index),
                         isa_and_present<arith::ExtUIOp>(cast)};
  }
  if (!operands[0].value || !operands[1].value)
    return std::nullopt;
  return Contraction{generic, operands[0], operands[1]};
}

bool qdq::isScaledCode(Value value, Value code, Value scale) {
  return matchPattern(
      value, m_Op<arith::MulFOp>(m_Op<arith::ExtFOp>(matchers::m_Val(code)),
                                 m_Op<arith::ExtFOp>(matchers::m_Val(scale))));
}

static std::optional<Contraction> matchScaled(Operation *op) {
  auto generic = dyn_cast_if_present<GenericOp>(op);
  if (!generic || generic.getNumDpsInputs() != 4 ||
      !isa_and_present<arith::AddFOp>(getCombiner(generic)))
    return std::nullopt;
  auto product =
      getCombiner(generic)->getOperand(1).getDefiningOp<arith::MulFOp>();
  ValueRange elements = generic.getRegionInputArgs(),
             inputs = op->getOperands();
  if (!product || !isScaledCode(product.getLhs(), elements[0], elements[2]) ||
      !isScaledCode(product.getRhs(), elements[1], elements[3]))
    return std::nullopt;
  return Contraction{
      generic, {inputs[0], false, inputs[2]}, {inputs[1], false, inputs[3]}};
}

std::optional<Matmul> Matmul::match(Operation *op) {
  std::optional<Contraction> contraction = Contraction::match(op);
  // Only a back end knows that the scales come in blocks.
  if (!contraction && isScheduledMatmul(op))
    contraction = matchScaled(op);
  if (!contraction || !isAllZeros(op->getOperands().back()) ||
      contraction->op.getIndexingMapsArray() !=
          getMaps(op->getContext(), contraction->lhs.scales != nullptr))
    return std::nullopt;
  if (getPicks(op))
    for (Value *operand : {&contraction->rhs.value, &contraction->rhs.scales})
      if (auto gather = *operand ? Gather::match(*operand) : std::nullopt)
        *operand = gather->table;
  Extents shape = getShape(op->getResult(0));
  return Matmul{*contraction, shape[0], shape[1], shape[2],
                getShape(op->getOperand(0))[2]};
}
