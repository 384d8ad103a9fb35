//===- QDQOps.cpp - Builders and accessors --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/QDQ/IR/SizeRules.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace qdq;

//===----------------------------------------------------------------------===//
// Quantize, dequantize and their parameters
//===----------------------------------------------------------------------===//

static IntegerAttr getOptionalAttr(Builder &builder,
                                   std::optional<int64_t> value) {
  return value ? builder.getI64IntegerAttr(*value) : IntegerAttr();
}

static Type withElementType(Value tensor, Type elementType) {
  return cast<ShapedType>(tensor.getType()).clone(elementType);
}

void QuantizeOp::build(OpBuilder &builder, OperationState &state,
                       Type storageType, Value input,
                       const Parameters &parameters, bool saturate) {
  build(builder, state, withElementType(input, storageType),
        SignednessAttr::get(builder.getContext(), parameters.signedness), input,
        parameters.scale, parameters.zeroPoint,
        getOptionalAttr(builder, parameters.axis),
        getOptionalAttr(builder, parameters.blockSize),
        saturate ? BoolAttr() : builder.getBoolAttr(false));
}

Parameters QuantizeOp::getParameters() {
  return {getSignedness(), getScale(), getZeroPoint(), getAxis(),
          getBlockSize()};
}

Type QuantizeOp::getStorageType() { return getType().getElementType(); }

FloatType QuantizeOp::getRealType() {
  return cast<FloatType>(getElementTypeOrSelf(getInput()));
}

void DequantizeOp::build(OpBuilder &builder, OperationState &state,
                         Type realType, Value input,
                         const Parameters &parameters) {
  build(builder, state, withElementType(input, realType), parameters.signedness,
        input, parameters.scale, parameters.zeroPoint,
        getOptionalAttr(builder, parameters.axis),
        getOptionalAttr(builder, parameters.blockSize));
}

Parameters DequantizeOp::getParameters() {
  return {getSignedness(), getScale(), getZeroPoint(), getAxis(),
          getBlockSize()};
}

Type DequantizeOp::getStorageType() { return getElementTypeOrSelf(getInput()); }

FloatType DequantizeOp::getRealType() {
  return cast<FloatType>(getType().getElementType());
}

void ChooseParametersOp::build(OpBuilder &builder, OperationState &state,
                               Type storageType, Value input,
                               Signedness signedness) {
  build(builder, state, RankedTensorType::get({}, builder.getF32Type()),
        RankedTensorType::get({}, storageType), signedness, input);
}

void PackOp::build(OpBuilder &builder, OperationState &state, Value input) {
  int64_t bytes = getPackedSize(cast<ShapedType>(input.getType()));
  build(builder, state, RankedTensorType::get(bytes, builder.getI8Type()),
        input);
}

//===----------------------------------------------------------------------===//
// Caches
//===----------------------------------------------------------------------===//

BlockArgument UpdateCacheOp::getCacheArgument() {
  Value cache = getCache();
  if (auto pad = cache.getDefiningOp<tensor::PadOp>()) {
    SmallVector<OpFoldResult> others = pad.getMixedHighPad();
    others.erase(others.begin() + getAxis());
    Value padding = pad.getConstantPaddingValue();
    if (pad.hasZeroLowPad() && llvm::all_of(others, isZeroInteger) && padding &&
        (matchPattern(padding, m_Zero()) ||
         matchPattern(padding, m_PosZeroFloat())))
      cache = pad.getSource();
  }
  auto argument = dyn_cast<BlockArgument>(cache);
  return argument &&
                 isa<FunctionOpInterface>(argument.getOwner()->getParentOp())
             ? argument
             : nullptr;
}

//===----------------------------------------------------------------------===//
// Contract
//===----------------------------------------------------------------------===//

void ContractOp::build(OpBuilder &builder, OperationState &state,
                       const Factor &lhs, const Factor &rhs, Value accumulator,
                       AffineMap accumulatorMap) {
  auto getZeroPointMap = [](const Factor &factor) {
    if (!factor.zeroPoint || !factor.zeroPointMap ||
        factor.zeroPointMap.getNumResults() == 0)
      return AffineMapAttr();
    return AffineMapAttr::get(factor.zeroPointMap);
  };
  build(builder, state, accumulator.getType(), lhs.signedness, lhs.codes,
        lhs.zeroPoint, getZeroPointMap(lhs), rhs.signedness, rhs.codes,
        rhs.zeroPoint, getZeroPointMap(rhs), accumulator,
        builder.getAffineMapArrayAttr({lhs.map, rhs.map, accumulatorMap}));
}

static AffineMap getIndexingMap(ContractOp op, unsigned index) {
  return cast<AffineMapAttr>(op.getIndexingMaps()[index]).getValue();
}

/// The map of an operand of rank 0.
static AffineMap getScalarMap(ContractOp op) {
  return AffineMap::get(op.getAccumulatorMap().getNumDims(), /*symbolCount=*/0,
                        op.getContext());
}

Factor ContractOp::getLhsFactor() {
  return {getLhsSignedness(), getLhs(), getIndexingMap(*this, 0),
          getLhsZeroPoint(),
          getLhsZeroPointMap().value_or(getScalarMap(*this))};
}

Factor ContractOp::getRhsFactor() {
  return {getRhsSignedness(), getRhs(), getIndexingMap(*this, 1),
          getRhsZeroPoint(),
          getRhsZeroPointMap().value_or(getScalarMap(*this))};
}

AffineMap ContractOp::getAccumulatorMap() { return getIndexingMap(*this, 2); }

SmallVector<IndexedOperand, 5> ContractOp::getIndexedOperands() {
  Factor lhs = getLhsFactor(), rhs = getRhsFactor();
  SmallVector<IndexedOperand, 5> operands = {
      {"lhs", lhs.codes, lhs.map},
      {"rhs", rhs.codes, rhs.map},
      {"accumulator", getAccumulator(), getAccumulatorMap()}};
  if (lhs.zeroPoint)
    operands.push_back({"lhs_zero_point", lhs.zeroPoint, lhs.zeroPointMap});
  if (rhs.zeroPoint)
    operands.push_back({"rhs_zero_point", rhs.zeroPoint, rhs.zeroPointMap});
  return operands;
}
