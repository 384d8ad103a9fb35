//===- Contract.cpp - Lowers qdq.contract ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// With a for activations and w for weights, each sum over the K reduced points:
//
//   sum (a - za)(w - zw) = sum aw - za (sum w - K zw) - zw sum a
//
// The first term is a plain product, which a matrix unit can compute. The
// second needs no activation, so it is a constant whenever the zero points are.

#include "Conversion/QDQToLinalg/Lowering.h"
#include "QDQ/Dialect/QDQ/Interpreter.h"
#include "QDQ/Dialect/QDQ/Scalars.h"

#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::lowering;

/// Whether every result of `part` is a result of `whole`.
static bool includesIndices(AffineMap whole, AffineMap part) {
  return llvm::all_of(part.getResults(), [&](AffineExpr index) {
    return llvm::is_contained(whole.getResults(), index);
  });
}

namespace {
class ContractLowering {
public:
  ContractLowering(OpBuilder &builder, ContractOp op)
      : builder(builder), op(op), loc(op.getLoc()),
        type(getElementTypeOrSelf(op.getAccumulator())),
        resultMap(op.getAccumulatorMap()), loops(getLoopDimensions(op)),
        reduced(selectLoops(
            [&](unsigned loop) { return !resultMap.isFunctionOfDim(loop); })) {}

  void assertWindows();
  Value lower();
  /// Subtracts the zero points from each code, and needs no other tensor.
  Value accumulate();

private:
  /// A term to subtract from the product: `sum`, times a zero point if any.
  struct Correction {
    MappedTensor sum;
    const Factor *multiplier;
  };

  Value multiply(const Factor &lhs, const Factor &rhs);
  Factor recenter(const Factor &weights);
  MappedTensor sum(const Factor &factor);
  MappedTensor sumChannels(const Factor &factor);
  MappedTensor subtractZeroPoint(MappedTensor sum, const Factor &factor);
  Correction multiplyByZeroPoint(MappedTensor sum, const Factor &factor);
  Value correct(Value product, ArrayRef<Correction> corrections);

  /// The map to the loops that satisfy `predicate`, in their order.
  AffineMap selectLoops(function_ref<bool(unsigned)> predicate) {
    return AffineMap::getFilteredIdentityMap(
        builder.getContext(), loops.size(),
        [&](AffineDimExpr loop) { return predicate(loop.getPosition()); });
  }
  SmallVector<OpFoldResult> getSizes(AffineMap map) {
    return llvm::map_to_vector(map.getResults(), [&](AffineExpr loop) {
      const Dimension &size = loops[cast<AffineDimExpr>(loop).getPosition()];
      return tensor::getMixedSize(builder, loc, size.tensor, size.index);
    });
  }
  MappedTensor createEmpty(AffineMap map) {
    return {tensor::EmptyOp::create(builder, loc, getSizes(map), type), map};
  }
  Value extend(OpBuilder &inner, Value code, const Factor &factor) {
    return scalar::createExtend(inner, loc, code, type, factor.signedness);
  }
  MappedTensor compute(ArrayRef<MappedTensor> inputs, MappedTensor output,
                       function_ref<Value(OpBuilder &, ValueRange)> body) {
    auto yield = [&](OpBuilder &inner, ValueRange elements) {
      return SmallVector<Value, 2>{body(inner, elements)};
    };
    return {createGeneric(builder, loc, inputs, output, yield)[0], output.map};
  }

  OpBuilder &builder;
  ContractOp op;
  Location loc;
  Type type;
  AffineMap resultMap;
  SmallVector<Dimension> loops;
  AffineMap reduced;
};
} // namespace

void ContractLowering::assertWindows() {
  auto isStatic = [](const Dimension &dimension) {
    return ShapedType::isStatic(dimension.getSize());
  };
  for (auto [dimension, index] : getWindows(op)) {
    if (isStatic(dimension) && llvm::all_of(loops, isStatic))
      continue;
    Value one = arith::ConstantIndexOp::create(builder, loc, 1);
    SmallVector<Value> lastPoint;
    for (const Dimension &loop : loops)
      lastPoint.push_back(builder.createOrFold<arith::SubIOp>(
          loc, createSize(builder, loc, loop), one));
    Value lastIndex =
        affine::expandAffineExpr(builder, loc, index, lastPoint, {});
    // The last index is below the size, or a loop is empty and nothing is read.
    // As one comparison: min(last index - size, last point...) < 0.
    Value least = builder.createOrFold<arith::SubIOp>(
        loc, lastIndex, createSize(builder, loc, dimension));
    for (auto [loop, last] : llvm::zip_equal(loops, lastPoint))
      if (loop.getSize() <= 0)
        least = builder.createOrFold<arith::MinSIOp>(loc, least, last);
    Value holds =
        arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::slt, least,
                              arith::ConstantIndexOp::create(builder, loc, 0));
    createAssert(builder, op, holds,
                 "expected " + dimension.str() + " to exceed the last index",
                 "window-bounds");
  }
}

Value ContractLowering::multiply(const Factor &lhs, const Factor &rhs) {
  auto body = [&](OpBuilder &inner, ValueRange elements) {
    Value left = extend(inner, elements[0], lhs);
    Value right = extend(inner, elements[1], rhs);
    return scalar::createMultiplyAdd(inner, loc, left, right, elements[2]);
  };
  return compute({{lhs.codes, lhs.map}, {rhs.codes, rhs.map}},
                 {op.getAccumulator(), resultMap}, body)
      .tensor;
}

/// Moves constant bytes and their one zero point by the same amount, to signed
/// codes. If the zero point can become 0, the activations need no sums: so it
/// is for weights from 0 to 127 around 60. Otherwise unsigned ones move by 128,
/// since more instructions take signed weights.
Factor ContractLowering::recenter(const Factor &weights) {
  Type byte = builder.getI8Type();
  if (!weights.zeroPoint || getType(weights.zeroPoint).getRank() != 0 ||
      getElementTypeOrSelf(weights.codes) != byte)
    return weights;
  std::optional<Tensor> zeroPoint =
      tryEvaluateConstant(weights.zeroPoint, weights.signedness);
  std::optional<Tensor> codes =
      zeroPoint ? tryEvaluateConstant(weights.codes) : std::nullopt;
  if (!codes)
    return weights;

  bool isSigned = weights.signedness == Signedness::Signed;
  int64_t center = zeroPoint->getInteger(0);
  bool fits = llvm::all_of(codes->getBytes(), [&](uint8_t code) {
    return llvm::isInt<8>((isSigned ? int8_t(code) : code) - center);
  });
  if (!fits && isSigned)
    return weights;
  auto move = [&](Value bytes) {
    AffineMap all = builder.getMultiDimIdentityMap(getType(bytes).getRank());
    Value empty =
        tensor::EmptyOp::create(builder, loc, getType(bytes).getShape(), byte);
    auto body = [&](OpBuilder &inner, ValueRange elements) -> Value {
      Value amount = arith::ConstantIntOp::create(inner, loc, byte,
                                                  int8_t(fits ? center : 128));
      return arith::SubIOp::create(inner, loc, elements[0], amount);
    };
    return compute({{bytes, all}}, {empty, all}, body).tensor;
  };
  return {Signedness::Signed, move(weights.codes), weights.map,
          fits ? Value() : move(weights.zeroPoint), weights.zeroPointMap};
}

/// Sums an image over its channels, so that each tap of a window then adds one
/// number. Gives the codes themselves if they have no window or no channels.
MappedTensor ContractLowering::sumChannels(const Factor &factor) {
  ArrayRef<AffineExpr> indices = factor.map.getResults();
  SmallVector<int64_t> channels;
  SmallVector<OpFoldResult> sizes;
  for (auto [dim, index] : llvm::enumerate(indices)) {
    auto loop = dyn_cast<AffineDimExpr>(index);
    if (loop && reduced.isFunctionOfDim(loop.getPosition()) &&
        !factor.map.dropResult(int64_t(dim))
             .isFunctionOfDim(loop.getPosition()))
      channels.push_back(int64_t(dim));
    else
      sizes.push_back(
          tensor::getMixedSize(builder, loc, factor.codes, int64_t(dim)));
  }
  AffineMap pixels = factor.map.dropResults(channels);
  auto isWindow = [&](AffineExpr loop) {
    unsigned position = cast<AffineDimExpr>(loop).getPosition();
    return pixels.isFunctionOfDim(position) && loops[position].getSize() != 1;
  };
  if (channels.empty() || llvm::none_of(reduced.getResults(), isWindow))
    return {factor.codes, factor.map};

  AffineMap all = builder.getMultiDimIdentityMap(indices.size());
  MappedTensor sums = compute(
      {{factor.codes, all}},
      {createZeros(builder, loc, sizes, type), all.dropResults(channels)},
      [&](OpBuilder &inner, ValueRange elements) -> Value {
        return arith::AddIOp::create(inner, loc, elements[1],
                                     extend(inner, elements[0], factor));
      });
  return {sums.tensor, pixels};
}

/// Sums the codes of `factor` over the reduced loops.
MappedTensor ContractLowering::sum(const Factor &factor) {
  MappedTensor terms = includesIndices(factor.map, reduced)
                           ? MappedTensor{factor.codes, factor.map}
                           : sumChannels(factor);
  SmallVector<MappedTensor> inputs = {terms};
  AffineMap remaining = selectLoops([&](unsigned loop) {
    return reduced.isFunctionOfDim(loop) &&
           terms.map.isFunctionOfDim(loop) == factor.map.isFunctionOfDim(loop);
  });
  // As in pooling, an operand that is never read gives a window its size.
  if (!includesIndices(terms.map, remaining))
    inputs.push_back(createEmpty(remaining));

  AffineMap map = selectLoops([&](unsigned loop) {
    return resultMap.isFunctionOfDim(loop) && factor.map.isFunctionOfDim(loop);
  });
  return compute(inputs, {createZeros(builder, loc, getSizes(map), type), map},
                 [&](OpBuilder &inner, ValueRange elements) -> Value {
                   return arith::AddIOp::create(
                       inner, loc, elements.back(),
                       extend(inner, elements[0], factor));
                 });
}

/// sum w -> sum w - K zw
MappedTensor ContractLowering::subtractZeroPoint(MappedTensor sum,
                                                 const Factor &factor) {
  Value count = arith::ConstantIntOp::create(builder, loc, type, 1);
  for (OpFoldResult size : getSizes(reduced))
    count = builder.createOrFold<arith::MulIOp>(
        loc, count,
        builder.createOrFold<arith::IndexCastOp>(
            loc, type, getValueOrCreateConstantIndexOp(builder, loc, size)));

  AffineMap map = selectLoops([&](unsigned loop) {
    return sum.map.isFunctionOfDim(loop) ||
           factor.zeroPointMap.isFunctionOfDim(loop);
  });
  return compute(
      {sum, {factor.zeroPoint, factor.zeroPointMap}}, createEmpty(map),
      [&](OpBuilder &inner, ValueRange elements) -> Value {
        Value offset = arith::MulIOp::create(
            inner, loc, extend(inner, elements[1], factor), count);
        return arith::SubIOp::create(inner, loc, elements[0], offset);
      });
}

/// Multiplies in an op of its own, which may be a constant, unless the product
/// would be larger than `sum`.
ContractLowering::Correction
ContractLowering::multiplyByZeroPoint(MappedTensor sum, const Factor &factor) {
  if (!includesIndices(sum.map, factor.zeroPointMap))
    return {sum, &factor};
  return {compute({sum, {factor.zeroPoint, factor.zeroPointMap}},
                  createEmpty(sum.map),
                  [&](OpBuilder &inner, ValueRange elements) -> Value {
                    return arith::MulIOp::create(
                        inner, loc, elements[0],
                        extend(inner, elements[1], factor));
                  }),
          nullptr};
}

Value ContractLowering::correct(Value product,
                                ArrayRef<Correction> corrections) {
  SmallVector<MappedTensor> inputs = {{product, resultMap}};
  for (auto [sum, multiplier] : corrections) {
    inputs.push_back(sum);
    if (multiplier)
      inputs.push_back({multiplier->zeroPoint, multiplier->zeroPointMap});
  }
  MappedTensor output = {
      tensor::EmptyOp::create(
          builder, loc, tensor::getMixedSizes(builder, loc, product), type),
      resultMap};
  auto body = [&](OpBuilder &inner, ValueRange elements) {
    auto next = elements.begin();
    Value result = *next++;
    for (const Correction &correction : corrections) {
      Value term = *next++;
      if (correction.multiplier)
        term = arith::MulIOp::create(
            inner, loc, term, extend(inner, *next++, *correction.multiplier));
      result = arith::SubIOp::create(inner, loc, result, term);
    }
    return result;
  };
  return compute(inputs, output, body).tensor;
}

Value ContractLowering::lower() {
  Factor activations = recenter(op.getLhsFactor());
  Factor weights = recenter(op.getRhsFactor());
  Value product = multiply(activations, weights);
  product.getDefiningOp()->setDiscardableAttrs(
      op->getDiscardableAttrDictionary());
  if (!activations.zeroPoint && !weights.zeroPoint)
    return product;
  if (!isShallowConstant(weights.codes) && isShallowConstant(activations.codes))
    std::swap(activations, weights);

  SmallVector<Correction> corrections;
  if (activations.zeroPoint) {
    MappedTensor weightSum = sum(weights);
    if (weights.zeroPoint)
      weightSum = subtractZeroPoint(weightSum, weights);
    corrections.push_back(multiplyByZeroPoint(weightSum, activations));
  }
  if (weights.zeroPoint)
    corrections.push_back({sum(activations), &weights});
  return correct(product, corrections);
}

Value ContractLowering::accumulate() {
  Factor factors[] = {op.getLhsFactor(), op.getRhsFactor()};
  SmallVector<MappedTensor> inputs;
  for (const Factor &factor : factors) {
    inputs.push_back({factor.codes, factor.map});
    if (factor.zeroPoint)
      inputs.push_back({factor.zeroPoint, factor.zeroPointMap});
  }
  auto body = [&](OpBuilder &inner, ValueRange elements) {
    auto next = elements.begin();
    auto read = [&](const Factor &factor) -> Value {
      Value code = extend(inner, *next++, factor);
      if (!factor.zeroPoint)
        return code;
      return arith::SubIOp::create(inner, loc, code,
                                   extend(inner, *next++, factor));
    };
    Value left = read(factors[0]), right = read(factors[1]);
    return scalar::createMultiplyAdd(inner, loc, left, right, *next);
  };
  return compute(inputs, {op.getAccumulator(), resultMap}, body).tensor;
}

Value lowering::writeContract(OpBuilder &builder, ContractOp op) {
  assertSizes(builder, op, getSizeRules(op));
  ContractLowering contract(builder, op);
  contract.assertWindows();
  return contract.accumulate();
}

LogicalResult lowering::lowerContract(ContractOp op,
                                      PatternRewriter &rewriter) {
  assertSizes(rewriter, op, getSizeRules(op));
  ContractLowering contract(rewriter, op);
  contract.assertWindows();
  rewriter.replaceOp(op, contract.lower());
  return success();
}
