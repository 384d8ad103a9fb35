//===- MatmulLegalizer.cpp - Fits operands to what hardware multiplies ----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Plan/Transforms/MatmulLegalizer.h"

#include "Analysis/OpSemantics.h"
#include "Dialect/Plan/Transforms/Matmuls/PickWeights.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace qdq;

/// Whether `op` computes `bytes ^ 0x80` for each element of its one input.
static bool flipsSignBits(Operation *op) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (!generic || generic.getNumDpsInputs() != 1 ||
      generic.getNumResults() != 1 ||
      !llvm::all_of(generic.getIndexingMapsArray(),
                    [](AffineMap map) { return map.isIdentity(); }))
    return false;
  Block *body = generic.getBody();
  auto flip =
      body->getTerminator()->getOperand(0).getDefiningOp<arith::XOrIOp>();
  APInt mask;
  return flip && flip.getLhs() == body->getArgument(0) &&
         matchPattern(flip.getRhs(), m_ConstantInt(&mask)) && mask.isSignMask();
}

/// Gives `bytes ^ 0x80`, at no cost to the matmul's main loop: the flip moves
/// up through the views, so that the producer stores flipped bytes. For
/// example, `pad(quantize(x), 3)` becomes `pad(quantize(x) ^ 0x80, 131)`. The
/// producer's other readers flip the bytes back.
Value MatmulLegalizer::flipSignBits(Value bytes) {
  Type type = getElementTypeOrSelf(bytes);
  auto flip = [&](TensorBuilder &builder, Value byte) -> Value {
    return builder.createOrFold<arith::XOrIOp>(
        byte,
        builder.getInteger(type, llvm::minIntN(type.getIntOrFloatBitWidth())));
  };
  auto flipAll = [&](TensorBuilder &builder, Value tensor) {
    return builder.map(tensor, type, [&](ValueRange elements) {
      return flip(builder, elements.front());
    });
  };

  Operation *op = bytes.getDefiningOp();
  if (!op || constants.isConstant(bytes))
    return flipAll(builder, bytes);
  if (auto pad = dyn_cast<tensor::PadOp>(op)) {
    Value source = flipSignBits(pad.getSource());
    Value padding = pad.getConstantPaddingValue();
    if (padding.getParentRegion() == &pad.getRegion())
      padding = builder.clone(*padding.getDefiningOp())->getResult(0);
    padding = flip(builder, padding);
    return tensor::PadOp::create(builder, pad.getType(), source,
                                 pad.getMixedLowPad(), pad.getMixedHighPad(),
                                 padding);
  }
  if (isView(op))
    return builder.cloneView(op, flipSignBits(op->getOperand(0)));

  if (flipsSignBits(op))
    return op->getOperand(0);
  SmallVector<OpOperand *> uses(llvm::make_pointer_range(bytes.getUses()));
  TensorBuilder after(op);
  after.setInsertionPointAfter(op);
  Value flipped = flipAll(after, bytes);
  after.setLoc(after.getUnknownLoc());
  Value restored = flipAll(after, flipped);
  for (OpOperand *use : uses)
    use->set(restored);
  return flipped;
}

Type MatmulLegalizer::getSumType() {
  bool isLong = original.getAccumulatorType().isInteger(64) &&
                !isAtMost(original.k, kMaxExactDepth);
  return builder.getIntegerType(isLong ? 64 : 32);
}

Value MatmulLegalizer::addScaledRowSums(Value product, MatmulOperand operand,
                                        unsigned dim, int64_t factor) {
  Type type = getSumType();
  AffineMap identity = builder.getMultiDimIdentityMap(3);
  Value zeros = builder.zeros(
      ArrayRef<Extent>(getShape(operand.value)).drop_back(), type);
  Value sums = builder
                   .generic(operand.value, zeros,
                            {identity, builder.getProjection(3, {0, 1})},
                            [&](ValueRange elements) {
                              return builder.addScalars(
                                  elements[1],
                                  builder.convertScalar(elements[0], type,
                                                        operand.isUnsigned));
                            })
                   .getResult(0);
  sums = builder.map(sums, type, [&](ValueRange elements) -> Value {
    return arith::MulIOp::create(builder, elements[0],
                                 builder.getInteger(type, factor));
  });
  sums =
      builder.copy(sums, builder.getProjection(3, {0, dim}), getShape(product));
  return builder.map({product, sums}, type, [&](ValueRange elements) {
    return builder.addScalars(elements[0], elements[1]);
  });
}

/// sum(a * b) = sum((a - 128) * b) + 128 * sum(b), for an unsigned `a`
/// sum(a * b) = sum((a + 128) * b) - 128 * sum(b), for a signed one
///
/// Either shift flips the top bit. For 4 bits it is 8.
Value MatmulLegalizer::multiplyAs(MatmulOperand lhs, MatmulOperand rhs,
                                  bool lhsUnsigned, bool rhsUnsigned) {
  int64_t shift = int64_t(1) << (lhs.getBits() - 1);
  if (lhs.isUnsigned != lhsUnsigned) {
    MatmulOperand flipped = {flipSignBits(lhs.value), lhsUnsigned};
    return addScaledRowSums(multiplyAs(flipped, rhs, lhsUnsigned, rhsUnsigned),
                            rhs, /*dim=*/2, lhs.isUnsigned ? shift : -shift);
  }
  if (rhs.isUnsigned != rhsUnsigned) {
    MatmulOperand flipped = {flipSignBits(rhs.value), rhsUnsigned};
    return addScaledRowSums(multiplyOnUnit(lhs, flipped), lhs, /*dim=*/1,
                            rhs.isUnsigned ? shift : -shift);
  }
  return multiplyOnUnit(lhs, rhs);
}

Value MatmulLegalizer::multiplyIntegers(MatmulOperand lhs, MatmulOperand rhs) {
  Type resultType = original.getAccumulatorType();
  Type i8 = builder.getI8Type();

  // a * b = 256 * (high(a) * b) + low(a) * b
  for (MatmulOperand *wide : {&lhs, &rhs}) {
    if (wide->getBits() <= 8)
      continue;
    MatmulOperand whole = *wide;
    wide->value = builder.map(whole.value, i8, [&](ValueRange elements) {
      Value high = arith::ShRUIOp::create(
          builder, elements[0], builder.getInteger(whole.getElementType(), 8));
      return builder.convertScalar(high, i8);
    });
    Value high = multiplyIntegers(lhs, rhs);
    *wide = {builder.convert(whole.value, i8), /*isUnsigned=*/true};
    Value low = multiplyIntegers(lhs, rhs);
    return builder.map({high, low}, resultType, [&](ValueRange elements) {
      Value shifted = arith::ShLIOp::create(builder, elements[0],
                                            builder.getInteger(resultType, 8));
      return builder.addScalars(shifted, elements[1]);
    });
  }

  return builder.convert(multiplySmallIntegers(lhs, rhs), resultType);
}

FailureOr<Value> MatmulLegalizer::run(StringRef target) {
  Type type = original.getAccumulatorType();
  Value result;
  if (type.isF32())
    result = multiplyFloats(original.lhs, original.rhs);
  else if (std::max(original.lhs.getBits(), original.rhs.getBits()) <= 16 &&
           (type.isInteger(32) ||
            (type.isInteger(64) && (getSumType() != type || canSumInI64()))))
    result = multiplyIntegers(original.lhs, original.rhs);

  if (!result && isScheduledMatmul(original.op))
    return original.op->emitOpError("has a schedule, but the matrix unit of ")
           << target << " cannot compute it";
  return hasFailed ? FailureOr<Value>() : result;
}

LogicalResult qdq::replaceMatmuls(
    func::FuncOp function,
    function_ref<FailureOr<Value>(const Matmul &, ConstantSizes &)> replace) {
  ConstantSizes constants;
  SmallVector<Operation *> replaced;
  for (auto op : llvm::to_vector(function.getOps<linalg::GenericOp>())) {
    std::optional<Matmul> matmul = Matmul::match(op);
    if (!matmul || constants.isConstant(matmul->getResult()) ||
        matmul->batch * matmul->m * matmul->n * matmul->k == 0 ||
        (matmul->m == 1 && matmul->n == 1 && matmul->batch != 1)) {
      if (op->removeDiscardableAttr(plan::kScheduleAttrName))
        emitWarning(op.getLoc(), "the schedule is ignored, since this op does "
                                 "not run as a matmul");
      continue;
    }
    Operation *previous = op->getPrevNode();
    FailureOr<Value> result = replace(*matmul, constants);
    if (failed(result))
      return failure();
    // The back end has converted and packed the whole table.
    if (Value picks = getPicks(op))
      for (Operation &added : llvm::make_range(
               std::next(previous->getIterator()), op->getIterator()))
        if (isScheduledMatmul(&added))
          pickWeights(&added, picks);
    if (!*result)
      continue;
    matmul->getResult().replaceAllUsesWith(*result);
    replaced.push_back(op);
  }
  for (Operation *op : replaced)
    op->erase();
  return success();
}
