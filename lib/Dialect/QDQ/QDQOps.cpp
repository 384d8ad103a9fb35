//===- QDQOps.cpp - Builders and accessors --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/QDQ/SizeRules.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"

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
  auto type = cast<ShapedType>(input.getType());
  int64_t bytes = ShapedType::kDynamic;
  if (type.hasStaticShape())
    bytes = llvm::divideCeil(type.getNumElements(),
                             8 / type.getElementTypeBitWidth());
  build(builder, state, RankedTensorType::get(bytes, builder.getI8Type()),
        input);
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

//===----------------------------------------------------------------------===//
// Size rules
//===----------------------------------------------------------------------===//

std::string Dimension::str() const {
  return llvm::formatv("dimension {0} of {1}", index, operandName);
}

std::string SizeRule::str() const {
  if (blockSize == 1)
    return llvm::formatv("expected {0} to match {1}", found.str(),
                         reference.str());
  return llvm::formatv("expected {0} to count the blocks of {1} in {2}",
                       found.str(), blockSize, reference.str());
}

SmallVector<SizeRule> qdq::getSizeRules(QuantizationOpInterface op) {
  Parameters parameters = op.getParameters();
  SmallVector<SizeRule> rules;
  int64_t rank = cast<ShapedType>(parameters.scale.getType()).getRank();
  for (int64_t index : llvm::seq(rank)) {
    Dimension scale{"scale", parameters.scale, index};
    Dimension input{"input", op.getInput(),
                    parameters.isPerAxis() ? *parameters.axis : index};
    SizeRule rule{"block-shape", scale, input};
    if (parameters.isPerAxis())
      rule.label = "axis-size";
    else if (index == parameters.axis)
      rule = {"block-count", scale, input, *parameters.blockSize};
    rules.push_back(rule);
    if (!parameters.zeroPoint)
      continue;

    // Where the scale's size is hidden, the input still constrains this one.
    rule.label = "zero-point-shape";
    rule.found = {"zero_point", parameters.zeroPoint, index};
    if (ShapedType::isStatic(scale.getSize()) ||
        ShapedType::isDynamic(input.getSize()))
      rule = {rule.label, rule.found, scale};
    rules.push_back(rule);
  }
  return rules;
}

static void
forEachIndex(ContractOp op,
             function_ref<void(const Dimension &, AffineExpr)> callback) {
  for (const IndexedOperand &operand : op.getIndexedOperands())
    for (auto [index, expr] : llvm::enumerate(operand.map.getResults()))
      callback({operand.name, operand.tensor, int64_t(index)}, expr);
}

SmallVector<Dimension> qdq::getLoopDimensions(ContractOp op) {
  SmallVector<Dimension> loops(op.getAccumulatorMap().getNumDims());
  forEachIndex(op, [&](const Dimension &dimension, AffineExpr expr) {
    auto loop = dyn_cast<AffineDimExpr>(expr);
    if (!loop)
      return;
    Dimension &best = loops[loop.getPosition()];
    if (!best.tensor || (ShapedType::isDynamic(best.getSize()) &&
                         ShapedType::isStatic(dimension.getSize())))
      best = dimension;
  });
  return loops;
}

SmallVector<SizeRule> qdq::getSizeRules(ContractOp op) {
  SmallVector<Dimension> loops = getLoopDimensions(op);
  SmallVector<SizeRule> rules;
  forEachIndex(op, [&](const Dimension &dimension, AffineExpr expr) {
    auto loop = dyn_cast<AffineDimExpr>(expr);
    if (!loop)
      return;
    const Dimension &reference = loops[loop.getPosition()];
    if (dimension.tensor != reference.tensor ||
        dimension.index != reference.index)
      rules.push_back({"loop-size", dimension, reference});
  });
  return rules;
}

SmallVector<std::pair<Dimension, AffineExpr>> qdq::getWindows(ContractOp op) {
  SmallVector<std::pair<Dimension, AffineExpr>> windows;
  forEachIndex(op, [&](const Dimension &dimension, AffineExpr expr) {
    if (!isa<AffineDimExpr>(expr))
      windows.emplace_back(dimension, expr);
  });
  return windows;
}
