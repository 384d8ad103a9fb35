//===- ScaledBody.cpp - Moves powers of two through scalar ops ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Precision/ScaledBody.h"

#include "Transforms/Matchers.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

bool transforms::isReal(Type type) {
  return isa<Float16Type, BFloat16Type, Float32Type>(
      getElementTypeOrSelf(type));
}

static Value createF32(LocBuilder &builder, double value) {
  return arith::ConstantOp::create(builder, builder.getF32FloatAttr(value));
}

Value transforms::convertScalar(LocBuilder &builder, Scaled scalar, Type type,
                                int exponent) {
  Value value = scalar.value;
  if (scalar.exponent != exponent) {
    value = scalar::createFloatCast(builder, builder.getLoc(), value,
                                    builder.getF32Type());
    value = arith::MulFOp::create(
        builder, value,
        createF32(builder, std::ldexp(1, scalar.exponent - exponent)));
  }
  return scalar::createFloatCast(builder, builder.getLoc(), value, type);
}

/// A contraction keeps its operands, even one that is the same everywhere.
FloatAttr ScaledBody::getConstant(Value original) const {
  if (!isReal(original.getType()) ||
      (accumulator && isa<BlockArgument>(original)))
    return {};
  return dyn_cast_if_present<FloatAttr>(getScalarConstant(original));
}

/// `constant` divided by 2^exponent, if there is one and f32 holds that.
static std::optional<double> scaleConstant(FloatAttr constant, int exponent) {
  if (!constant)
    return std::nullopt;
  double scaled = std::ldexp(constant.getValueAsDouble(), -exponent);
  return double(float(scaled)) == scaled ? std::optional(scaled) : std::nullopt;
}

Value ScaledBody::get(Value original, int exponent) {
  Scaled held = values.lookup_or(original, Scaled{original});
  if (!isReal(original.getType()) || original == accumulator)
    return held.value;
  if (auto constant = scaleConstant(getConstant(original), exponent))
    return createF32(builder, *constant);
  Type f32 = builder.getF32Type();
  // Once for all uses, so that a square is still a value times itself.
  held.value = convertScalar(builder, held, f32, held.exponent);
  values[original] = held;
  return convertScalar(builder, held, f32, exponent);
}

/// The greatest exponent of the operands, since scaling down cannot overflow.
/// Constants take any.
int ScaledBody::findCommonExponent(ValueRange operands) const {
  std::optional<int> common;
  for (Value operand : operands)
    if (isReal(operand.getType()) && operand != accumulator &&
        !getConstant(operand))
      common = std::max(common.value_or(INT_MIN), getExponent(operand));
  bool suitsConstants = llvm::all_of(operands, [&](Value operand) {
    FloatAttr constant = getConstant(operand);
    return !constant || scaleConstant(constant, common.value_or(0));
  });
  return suitsConstants ? common.value_or(0) : 0;
}

/// Whether the result of `op` is still far from f32's ends with `exponent`.
bool ScaledBody::staysWithinF32(Operation *op, int exponent) const {
  RealRange range = ranges.get(op->getResult(0));
  if (exponent < 0)
    return exponent >= -96 &&
           std::ldexp(range.getMagnitude(), -exponent) < 0x1p96;
  return exponent <= 96 && std::ldexp(range.peak.low, -exponent) > 0x1p-64;
}

void ScaledBody::emit(Operation *op, ArrayRef<int> operandExponents,
                      int resultExponent) {
  SmallVector<Value> operands;
  for (auto [operand, exponent] :
       llvm::zip_first(op->getOperands(), operandExponents))
    operands.push_back(get(operand, exponent));
  Operation *copy = builder.clone(*op);
  copy->setOperands(operands);
  for (auto [original, result] :
       llvm::zip_equal(op->getResults(), copy->getResults())) {
    if (isReal(result.getType()))
      result.setType(builder.getF32Type());
    bind(original, {result, isReal(result.getType()) ? resultExponent : 0});
  }
}

/// For an op that may depend on its operands' types, as a bitcast does.
void ScaledBody::repeatAsWritten(Operation *op) {
  SetVector<Value> used(llvm::from_range, op->getOperands());
  getUsedValuesDefinedAbove(op->getRegions(), used);
  IRMapping mapping;
  for (Value original : used) {
    auto found = values.find(original);
    if (found == values.end())
      continue;
    mapping.map(original, isReal(original.getType())
                              ? convertScalar(builder, found->second,
                                              original.getType(), 0)
                              : found->second.value);
  }
  Operation *copy = builder.clone(*op, mapping);
  for (auto [original, result] :
       llvm::zip_equal(op->getResults(), copy->getResults()))
    bind(original, {result});
}

void ScaledBody::repeat(Operation *op) {
  using namespace arith;
  if (auto extract = dyn_cast<tensor::ExtractOp>(op);
      extract && !values.contains(extract.getTensor())) {
    Scaled tensor = lookUpTensor(extract.getTensor());
    auto indices = llvm::map_to_vector(
        extract.getIndices(), [&](Value index) { return get(index, 0); });
    return bind(extract,
                {tensor::ExtractOp::create(builder, tensor.value, indices),
                 tensor.exponent});
  }
  if (!isa<ArithDialect, math::MathDialect>(op->getDialect()) ||
      isa<ConstantOp, BitcastOp, ScalingExtFOp, ScalingTruncFOp>(op) ||
      llvm::any_of(op->getResultTypes(), llvm::IsaPred<ShapedType>))
    return repeatAsWritten(op);

  Value first = op->getOperand(0), last = op->getOperands().back();
  if (isa<ExtFOp, TruncFOp>(op) && isReal(first.getType()) &&
      isReal(op->getResult(0).getType())) {
    // A rounding in one direction is no accident of the type.
    if (isa<TruncFOp>(op) && cast<TruncFOp>(op).getRoundingmode())
      return repeatAsWritten(op);
    return bind(op->getResult(0),
                {get(first, getExponent(first)), getExponent(first)});
  }

  if (isa<AddFOp, SubFOp, NegFOp, RemFOp, MaximumFOp, MinimumFOp, MaxNumFOp,
          MinNumFOp, CmpFOp, SelectOp, math::AbsFOp, math::ClampFOp>(op)) {
    int exponent = findCommonExponent(op->getOperands());
    return emit(op, {exponent, exponent, exponent}, exponent);
  }
  int left = getExponent(first), right = getExponent(last);
  std::optional<int> exponent;
  if (isa<MulFOp>(op))
    exponent = left + right;
  else if (isa<DivFOp>(op))
    exponent = left - right;
  else if (isa<math::SqrtOp, math::RsqrtOp>(op) && left % 2 == 0)
    exponent = isa<math::SqrtOp>(op) ? left / 2 : -left / 2;
  // The product in a contraction must stay one of two plain operands.
  bool isTerm =
      accumulator && op->hasOneUse() &&
      llvm::is_contained(op->user_begin()->getOperands(), accumulator);
  if (exponent && (isTerm || staysWithinF32(op, *exponent)))
    return emit(op, {left, right}, *exponent);
  emit(op, SmallVector<int>(op->getNumOperands()), 0);
}
