//===- IntegerRanges.cpp - The values that integer results can have -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// A range holds for every element of a tensor. The analysis knows nothing of
// floats, so a quantize may give any code, which is what it assumes anyway.

#include "Dialect/QDQ/IR/SizeRules.h"
#include "Interfaces/Models.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/InferIntRangeInterface.h"
#include "mlir/Interfaces/Utils/InferIntRangeCommon.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::interfaces;
using GetRange = function_ref<ConstantIntRanges(Value)>;

static unsigned getWidth(Value tensor) {
  return getType(tensor).getElementTypeBitWidth();
}

static bool hasIntegers(Value value) {
  return isa<TensorType>(value.getType()) &&
         getElementTypeOrSelf(value).isSignlessInteger();
}

/// Upstream gives a fill no range, and most accumulators are one.
static ConstantIntRanges getRangeOrFill(Value tensor, GetRange getRange) {
  APInt element;
  if (auto fill = tensor.getDefiningOp<linalg::FillOp>();
      fill && matchPattern(fill.value(), m_ConstantInt(&element)) &&
      element.getBitWidth() == getWidth(tensor))
    return ConstantIntRanges::constant(element);
  return getRange(tensor);
}

/// With codes from -8 to 7 on both sides, a product is from -56 to 64, so 100
/// of them add from -5600 to 6400. Upstream's arithmetic allows for wrapping.
static ConstantIntRanges inferContract(Operation *operation,
                                       GetRange getRange) {
  auto op = cast<ContractOp>(operation);
  unsigned width = getWidth(op);
  auto getTerm = [&](const Factor &factor) {
    auto extend = factor.signedness == Signedness::Signed
                      ? intrange::extSIRange
                      : intrange::extUIRange;
    ConstantIntRanges codes = extend(getRange(factor.codes), width);
    if (!factor.zeroPoint)
      return codes;
    return intrange::inferSub(
        {codes, extend(getRange(factor.zeroPoint), width)});
  };
  ConstantIntRanges sum = intrange::inferMul(
      {getTerm(op.getLhsFactor()), getTerm(op.getRhsFactor())});
  for (auto [loop, dimension] : llvm::enumerate(getLoopDimensions(op))) {
    if (op.getAccumulatorMap().isFunctionOfDim(loop))
      continue;
    int64_t size = dimension.getSize();
    if (ShapedType::isDynamic(size) || !llvm::isIntN(width, size))
      return ConstantIntRanges::maxRange(width);
    // Only the signed bounds carry over from a product to a sum of several.
    sum = intrange::inferMul(
        {ConstantIntRanges::fromSigned(sum.smin(), sum.smax()),
         ConstantIntRanges::constant(APInt(width, size))});
  }
  return intrange::inferAdd(
      {getRangeOrFill(op.getAccumulator(), getRange), sum});
}

/// Spare bits are zero, so only the lowest field is sure to hold an element.
static ConstantIntRanges inferPack(Operation *op, GetRange getRange) {
  Value input = op->getOperand(0);
  ConstantIntRanges field = getRange(input);
  return ConstantIntRanges::fromUnsigned(field.umin().zext(8),
                                         APInt::getSplat(8, field.umax()));
}

/// No field of a byte is greater than the byte.
static ConstantIntRanges inferUnpack(Operation *op, GetRange getRange) {
  unsigned width = getWidth(op->getResult(0));
  return ConstantIntRanges::fromUnsigned(
      APInt::getZero(width),
      getRange(op->getOperand(0)).umax().truncUSat(width));
}

static ConstantIntRanges inferUpdate(Operation *operation, GetRange getRange) {
  auto op = cast<UpdateCacheOp>(operation);
  ConstantIntRanges range = getRangeOrFill(op.getCache(), getRange)
                                .rangeUnion(getRange(op.getRows()));
  if (!op.getClearsTail())
    return range;
  return range.rangeUnion(
      ConstantIntRanges::constant(APInt::getZero(getWidth(op))));
}

static void infer(Operation *op, ArrayRef<IntegerValueRange> operands,
                  SetIntLatticeFn setRange,
                  ConstantIntRanges (*inferResult)(Operation *, GetRange)) {
  Value result = op->getResult(0);
  if (!hasIntegers(result))
    return;
  // The analysis comes back once it has reached these.
  for (auto [operand, range] : llvm::zip_equal(op->getOperands(), operands))
    if (hasIntegers(operand) && range.isUninitialized())
      return;
  ConstantIntRanges range = inferResult(op, [&](Value operand) {
    if (!hasIntegers(operand))
      return ConstantIntRanges::maxRange(getWidth(operand));
    auto position = llvm::find(op->getOperands(), operand);
    return operands[position - op->operand_begin()].getValue();
  });
  // Upstream would replace the op with a constant, which cannot have a `?`.
  if (range.getConstantValue() && !getType(result).hasStaticShape())
    range = ConstantIntRanges::maxRange(getWidth(result));
  setRange(result, range);
}

namespace {
template <typename Op, auto inferResult>
struct Model final
    : InferIntRangeInterface::ExternalModel<Model<Op, inferResult>, Op> {
  void inferResultRanges(Operation *op, ArrayRef<ConstantIntRanges> operands,
                         SetIntRangeFn setRange) const {
    intrange::detail::defaultInferResultRangesFromOptional(
        cast<InferIntRangeInterface>(op), operands, setRange);
  }
  void inferResultRangesFromOptional(Operation *op,
                                     ArrayRef<IntegerValueRange> operands,
                                     SetIntLatticeFn setRange) const {
    infer(op, operands, setRange, inferResult);
  }
};
} // namespace

template <auto inferResult, typename... Ops>
static void attachRanges(MLIRContext &context) {
  (Ops::template attachInterface<Model<Ops, inferResult>>(context), ...);
}

void interfaces::attachIntegerRanges(MLIRContext &context) {
  attachRanges<inferContract, ContractOp>(context);
  attachRanges<inferPack, PackOp, PackIntoOp>(context);
  attachRanges<inferUnpack, UnpackOp, UnpackIntoOp>(context);
  attachRanges<inferUpdate, UpdateCacheOp>(context);
}
