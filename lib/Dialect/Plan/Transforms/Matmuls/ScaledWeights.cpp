//===- ScaledWeights.cpp - Codes with parameters for each block -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Plan/Transforms/Matmuls/ScaledWeights.h"

#include "Analysis/OpSemantics.h"
#include "Dialect/Plan/Transforms/TensorBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace qdq;

/// Longer blocks would save little, and coarsen the grid of int8 activations.
constexpr int64_t kMaxBlockSize = 128;

std::optional<ScaledWeights> ScaledWeights::match(Value rhs) {
  auto op = rhs.getDefiningOp<plan::DequantizeOp>();
  if (!op)
    return std::nullopt;
  return ScaledWeights{op.getCodes(), op.getZeroPoints(), op.getScales(),
                       int64_t(op.getBlockSize())};
}

namespace {
/// A tensor as a float formula reads it.
struct Term {
  Value tensor;
  bool isSigned = false;
};

/// Matches `(code - zeroPoint) * scale` across elementwise ops of one shape.
class DequantizationMatcher {
public:
  DequantizationMatcher(TensorBuilder &builder, ConstantSizes &constants)
      : builder(builder), constants(constants) {}
  std::optional<ScaledWeights> match(Value rhs, ArrayRef<int64_t> blockSizes);

private:
  Value lookThrough(Value value) const;
  Term getTerm(Value scalar) const;
  Origin findParameter(Value tensor, ArrayRef<Index> at) {
    return findOrigin(tensor, at, [&](Value value) {
      return constants.isCompact(value) || !isView(value.getDefiningOp());
    });
  }
  bool isSameInBlocks(Value tensor, int64_t blockSize);
  Value takeOneOfEachBlock(Value tensor, int64_t blockSize);
  Value getZeroPoints(Term zeroPoints, Term codes, int64_t blockSize);

  TensorBuilder &builder;
  ConstantSizes &constants;
  DenseSet<Value> sources;
};
} // namespace

static bool isNarrow(Value scalar) {
  return scalar.getType().getIntOrFloatBitWidth() < 16;
}

/// Gives a source tensor, or the scalar op that computes `value`. Roundings to
/// 16 bits are dropped, but not what is computed in fewer.
Value DequantizationMatcher::lookThrough(Value value) const {
  while (!sources.contains(value)) {
    Operation *op = value.getDefiningOp();
    if (!op)
      value = value.getParentBlock()->getParentOp()->getOperand(
          cast<BlockArgument>(value).getArgNumber());
    else if (auto generic = dyn_cast<linalg::GenericOp>(op))
      value = generic.getBody()->getTerminator()->getOperand(0);
    else if (isa<arith::ExtFOp, arith::TruncFOp>(op) && !isNarrow(value) &&
             (!isNarrow(op->getOperand(0)) ||
              sources.contains(lookThrough(op->getOperand(0)))))
      value = op->getOperand(0);
    else
      break;
  }
  return value;
}

Term DequantizationMatcher::getTerm(Value scalar) const {
  Value value = lookThrough(scalar);
  bool isSigned = value.getDefiningOp<arith::SIToFPOp>();
  if (isSigned || value.getDefiningOp<arith::UIToFPOp>())
    value = lookThrough(value.getDefiningOp()->getOperand(0));
  return {sources.contains(value) ? value : Value(), isSigned};
}

bool DequantizationMatcher::isSameInBlocks(Value tensor, int64_t blockSize) {
  IndexSpace space;
  Extents shape = getShape(tensor);
  Indices at =
      space.addVariables({shape[0], shape[1], divideCeil(shape[2], blockSize)});
  Index offset = space.addVariable(minimum(blockSize, shape[2]));
  at[2] = at[2] * blockSize + offset;
  return llvm::none_of(findParameter(tensor, at).at, [&](const Index &index) {
    return index.dependsOn(getVariable(offset));
  });
}

Value DequantizationMatcher::takeOneOfEachBlock(Value tensor,
                                                int64_t blockSize) {
  IndexSpace space;
  Extents shape = getShape(tensor);
  shape[2] = divideCeil(shape[2], blockSize);
  Indices dims = space.addVariables(shape);
  auto copyIfLinear = [&](const Origin &origin) -> Value {
    SmallVector<AffineExpr> indices;
    for (const Index &index : origin.at) {
      indices.push_back(
          builder.getAffineConstantExpr(index.getOffset().getNumber()));
      for (const auto &[atom, coefficient] : index.getTerms()) {
        if (atom->divisor != 0)
          return {};
        indices.back() =
            indices.back() + builder.getAffineDimExpr(
                                 llvm::find(dims, Index(atom)) - dims.begin()) *
                                 coefficient.getNumber();
      }
    }
    return builder.copy(origin.tensor,
                        AffineMap::get(3, 0, indices, builder.getContext()),
                        shape);
  };
  // Reading the parameters where they are stored saves expanding them.
  Indices at = {dims[0], dims[1], dims[2] * blockSize};
  Value direct = copyIfLinear(findParameter(tensor, at));
  return direct ? direct : copyIfLinear({tensor, at});
}

/// The zero points of the codes once those are unsigned.
Value DequantizationMatcher::getZeroPoints(Term zeroPoints, Term codes,
                                           int64_t blockSize) {
  Type f32 = builder.getF32Type();
  auto getFloat = [&](double value) -> Value {
    return arith::ConstantOp::create(builder, builder.getFloatAttr(f32, value));
  };
  double shift = codes.isSigned
                     ? 1 << (plan::getStorageBits(codes.tensor.getType()) - 1)
                     : 0;
  if (!zeroPoints.tensor)
    return getFloat(shift);
  Value splat = findParameter(zeroPoints.tensor, Indices(3)).tensor;
  if (auto fill = splat.getDefiningOp<linalg::FillOp>())
    splat = fill.value();
  if (APInt value; matchPattern(splat, m_ConstantInt(&value)))
    return getFloat(value.roundToDouble(zeroPoints.isSigned) + shift);

  Type type = getElementTypeOrSelf(zeroPoints.tensor);
  bool isCode = type == getElementTypeOrSelf(codes.tensor);
  Type storedType = isCode ? builder.getI8Type() : f32;
  return builder.map(
      takeOneOfEachBlock(zeroPoints.tensor, blockSize), storedType,
      [&](ValueRange elements) -> Value {
        if (isCode)
          return builder.addScalars(
              builder.convertScalar(elements[0], storedType, !codes.isSigned),
              builder.getInteger(storedType, int64_t(shift)));
        return builder.addScalars(builder.convertScalar(elements[0], f32),
                                  getFloat(shift));
      });
}

std::optional<ScaledWeights>
DequantizationMatcher::match(Value rhs, ArrayRef<int64_t> blockSizes) {
  rhs = builder.sinkElementwise(
      rhs, [&](Value value) { return constants.isCompact(value); },
      [&](Value source) { return *sources.insert(source).first; });
  auto product = lookThrough(rhs).getDefiningOp<arith::MulFOp>();
  if (!product)
    return std::nullopt;
  auto difference =
      lookThrough(product.getLhs()).getDefiningOp<arith::SubFOp>();
  Term codes = getTerm(difference ? difference.getLhs() : product.getLhs());
  Term zeroPoints = difference ? getTerm(difference.getRhs()) : Term();
  Term scales = getTerm(product.getRhs());
  if (!codes.tensor || !scales.tensor || (difference && !zeroPoints.tensor) ||
      !constants.isCompact(codes.tensor) ||
      !isa<FloatType>(getElementTypeOrSelf(scales.tensor)))
    return std::nullopt;
  Type type = getElementTypeOrSelf(codes.tensor);
  if (!type.isInteger(2) && !type.isInteger(4) && !type.isInteger(8))
    return std::nullopt;
  if (difference && !isa<FloatType>(getElementTypeOrSelf(zeroPoints.tensor)) &&
      (getElementTypeOrSelf(zeroPoints.tensor) != type ||
       zeroPoints.isSigned != codes.isSigned))
    return std::nullopt;

  SmallVector<int64_t> sizes(blockSizes);
  if (blockSizes.empty())
    for (int64_t size = kMaxBlockSize; size > 0;
         size -= 32 / type.getIntOrFloatBitWidth())
      if (getShape(rhs)[2] % size == 0)
        sizes.push_back(size);
  auto *found = llvm::find_if(sizes, [&](int64_t size) {
    return isSameInBlocks(scales.tensor, size) &&
           (!difference || isSameInBlocks(zeroPoints.tensor, size));
  });
  if (found == sizes.end())
    return std::nullopt;
  int64_t blockSize = *found;

  ScaledWeights weights{
      codes.tensor, getZeroPoints(zeroPoints, codes, blockSize),
      takeOneOfEachBlock(scales.tensor, blockSize), blockSize};
  if (codes.isSigned)
    weights.codes =
        builder.map(codes.tensor, type, [&](ValueRange elements) -> Value {
          return arith::XOrIOp::create(
              builder, elements[0],
              builder.getInteger(type,
                                 1 << (type.getIntOrFloatBitWidth() - 1)));
        });
  return weights;
}

std::optional<ScaledWeights>
qdq::splitScaledWeights(TensorBuilder &builder, Value rhs,
                        ConstantSizes &constants,
                        ArrayRef<int64_t> blockSizes) {
  return DequantizationMatcher(builder, constants).match(rhs, blockSizes);
}

Value qdq::createDequantize(TensorBuilder &builder,
                            const ScaledWeights &weights,
                            function_ref<Value(Value)> pack) {
  Type f32 = builder.getF32Type();
  auto toFloat = [&](ValueRange elements) -> Value {
    if (isa<FloatType>(elements[0].getType()))
      return builder.convertScalar(elements[0], f32);
    return arith::UIToFPOp::create(builder, f32, elements[0]);
  };
  Extents whole = getShape(weights.codes);
  auto spread = [&](Value parameters) -> Value {
    if (FloatAttr value; matchPattern(parameters, m_Constant(&value)))
      return builder.splat(whole, value);
    Extents shape = getShape(parameters);
    shape.push_back(weights.blockSize);
    Value repeated = builder.copy(pack(parameters),
                                  builder.getProjection(4, {0, 1, 2}), shape);
    return builder.map(
        builder.resize(builder.collapse(repeated, {1, 1, 2}), whole), f32,
        toFloat);
  };
  Value zeroPoints = spread(weights.zeroPoints),
        scales = spread(weights.scales);
  return plan::DequantizeOp::create(builder, weights.codes, zeroPoints, scales,
                                    weights.blockSize);
}

bool qdq::allowsInt8Activations(Operation *matmul) {
  // ONNX Runtime's number for "may compute in int8".
  constexpr int64_t kInt8Level = 4;
  auto level = matmul->getAttrOfType<IntegerAttr>("qdq.accuracy_level");
  return level && level.getInt() == kInt8Level;
}
