//===- Matmul.cpp - The one form in which schedules see contractions ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Codegen/Matmul.h"

#include "Codegen/Indexing.h"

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

static SmallVector<AffineMap> getMatmulMaps(MLIRContext *context) {
  AffineExpr batch, m, n, k;
  bindDims(context, batch, m, n, k);
  return AffineMap::inferFromExprList(
      ArrayRef<ArrayRef<AffineExpr>>{
          {batch, m, k}, {batch, n, k}, {batch, m, n}},
      context);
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

std::optional<Matmul> Matmul::match(Operation *op) {
  std::optional<Contraction> contraction = Contraction::match(op);
  if (!contraction || !isAllZeros(op->getOperand(2)) ||
      contraction->op.getIndexingMapsArray() != getMatmulMaps(op->getContext()))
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
  return *match(builder.generic(
      {lhs.value, rhs.value}, init, getMatmulMaps(builder.getContext()),
      [&](ValueRange elements) {
        Value a =
            builder.convertScalar(elements[0], accumulatorType, lhs.isUnsigned);
        Value b =
            builder.convertScalar(elements[1], accumulatorType, rhs.isUnsigned);
        Value product = isa<FloatType>(accumulatorType)
                            ? Value(arith::MulFOp::create(builder, a, b))
                            : arith::MulIOp::create(builder, a, b);
        return builder.addScalars(elements[2], product);
      }));
}
