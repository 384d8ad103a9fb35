//===- Matmul.cpp - The one form in which schedules see contractions ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Matmul.h"

#include "Analysis/OpSemantics.h"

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

static SmallVector<AffineMap> getMatmulMaps(MLIRContext *context,
                                            bool isScaled) {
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
          getMatmulMaps(op->getContext(), contraction->lhs.scales != nullptr))
    return std::nullopt;
  ArrayRef<int64_t> shape = getShape(op->getResult(0));
  return Matmul{*contraction, shape[0], shape[1], shape[2],
                getShape(op->getOperand(0))[2]};
}

Matmul Matmul::create(TensorBuilder &builder, MatmulOperand lhs,
                      MatmulOperand rhs, Type accumulatorType) {
  ArrayRef<int64_t> shape = getShape(lhs.value);
  Value init = builder.zeros({shape[0], shape[1], getShape(rhs.value)[1]},
                             accumulatorType);
  SmallVector<Value> inputs = {lhs.value, rhs.value};
  if (lhs.scales)
    inputs.append({lhs.scales, rhs.scales});

  auto body = [&](ValueRange elements) -> Value {
    auto getFactor = [&](unsigned number,
                         const MatmulOperand &operand) -> Value {
      Value code = builder.convertScalar(elements[number], accumulatorType,
                                         operand.isUnsigned);
      if (!operand.scales)
        return code;
      return arith::MulFOp::create(
          builder, code,
          builder.convertScalar(elements[number + 2], accumulatorType));
    };
    Value a = getFactor(0, lhs), b = getFactor(1, rhs);
    if (!isa<FloatType>(accumulatorType))
      return builder.addScalars(elements.back(),
                                arith::MulIOp::create(builder, a, b));
    // A matrix unit does not round the product either.
    auto flags = arith::FastMathFlags::contract;
    return arith::AddFOp::create(builder, elements.back(),
                                 arith::MulFOp::create(builder, a, b, flags),
                                 flags);
  };
  GenericOp op = builder.generic(
      inputs, init, getMatmulMaps(builder.getContext(), lhs.scales != nullptr),
      body);
  return {{op, lhs, rhs}, shape[0], shape[1], getShape(rhs.value)[1], shape[2]};
}
