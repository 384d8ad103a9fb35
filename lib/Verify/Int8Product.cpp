//===- Int8Product.cpp - Matmuls that may quantize their activations ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Verify/Int8Product.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/Utils/Utils.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::verify;

/// ONNX Runtime's number for "may compute in int8".
constexpr int64_t kInt8Level = 4;
constexpr int64_t kMaxBlockSize = 128;

/// A block is whole 32-bit words of codes, and most often the weights' own. The
/// last may be short if their size is a power of two.
static SmallVector<int64_t> getBlockSizes(int64_t depth, Value weights) {
  SmallVector<int64_t> sizes;
  for (int64_t size = 4; size <= kMaxBlockSize; size += 4)
    if (depth % size == 0 || (size >= 16 && llvm::isPowerOf2_64(size)))
      sizes.push_back(size);
  if (auto dequantize = weights.getDefiningOp<DequantizeOp>())
    if (auto *own = llvm::find(sizes, dequantize.getParameters().blockSize);
        own != sizes.end())
      std::rotate(own, own + 1, sizes.end());
  return sizes;
}

std::optional<Int8Product> Int8Product::match(Operation *op, bool ignoreLevel,
                                              ConstantExpressions &constants) {
  auto level =
      op->getAttrOfType<IntegerAttr>(QDQDialect::accuracyLevelAttrName);
  auto product = dyn_cast<linalg::LinalgOp>(op);
  if (!(ignoreLevel || (level && level.getInt() == kInt8Level)) || !product ||
      product.getNumDpsInputs() != 2 || op->getNumResults() != 1)
    return std::nullopt;

  unsigned operand = constants.contains(op->getOperand(0)) ? 1 : 0;
  Value activations = op->getOperand(operand);
  Value weights = op->getOperand(1 - operand);
  SmallVector<int64_t> extents = product.getStaticLoopRanges();
  SmallVector<unsigned> reduced;
  product.getReductionDims(reduced);
  llvm::erase_if(reduced, [&](unsigned loop) { return extents[loop] == 1; });
  if (reduced.size() != 1 || ShapedType::isDynamic(extents[reduced[0]]) ||
      !constants.contains(weights) ||
      !isa<FloatType>(getElementTypeOrSelf(activations)))
    return std::nullopt;

  std::optional<unsigned> axis =
      product.getMatchingIndexingMap(&op->getOpOperand(operand))
          .getResultPosition(getAffineDimExpr(reduced[0], op->getContext()));
  if (!axis)
    return std::nullopt;
  return Int8Product{operand, *axis,
                     getBlockSizes(extents[reduced[0]], weights)};
}

/// x -> round(x * (127 / peak)) * (peak / 127), in f32. A block of zeros, and
/// one with an infinity or a NaN, has no such grid and stays as it is.
static Value roundToGrid(ImplicitLocOpBuilder &builder, Value x, Value peak) {
  Value maxCode =
      arith::ConstantOp::create(builder, builder.getF32FloatAttr(127));
  Value factor = arith::DivFOp::create(builder, maxCode, peak);
  Value step = arith::DivFOp::create(builder, peak, maxCode);
  Value code = math::RoundEvenOp::create(
      builder, arith::MulFOp::create(builder, x, factor));
  Value rounded = arith::MulFOp::create(builder, code, step);
  return arith::SelectOp::create(
      builder, math::IsFiniteOp::create(builder, rounded), rounded, x);
}

void Int8Product::quantizeActivations(Operation *op, int64_t blockSize) const {
  op->getContext()->loadDialect<math::MathDialect, tensor::TensorDialect>();
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Value activations = op->getOperand(operand);
  auto type = cast<RankedTensorType>(activations.getType());
  Type f32 = builder.getF32Type();
  auto convert = [](ImplicitLocOpBuilder &inner, Value value, Type to) {
    return convertScalarToDtype(inner, inner.getLoc(), value, to,
                                /*isUnsignedCast=*/false);
  };

  // Split K, as 2x96 into 2x3x32, which has 2x3 peaks.
  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(builder, op->getLoc(), activations);
  SmallVector<int64_t> shape(type.getShape());
  shape[axis] = llvm::alignTo(shape[axis], blockSize);
  RankedTensorType padded = type.clone(shape);
  if (padded != type)
    activations = tensor::createPadHighOp(
        padded, activations,
        arith::ConstantOp::create(builder,
                                  builder.getZeroAttr(type.getElementType())),
        /*nofold=*/false, op->getLoc(), builder);
  shape[axis] /= blockSize;
  Value zeros = tensor::EmptyOp::create(builder, type.clone(shape, f32),
                                        decomposeMixedValues(sizes).second);
  Value zero = arith::ConstantOp::create(builder, builder.getZeroAttr(f32));
  zeros = linalg::FillOp::create(builder, zero, zeros).getResult(0);
  shape.insert(shape.begin() + axis + 1, blockSize);
  SmallVector<ReassociationIndices> groups;
  for (int64_t dim : llvm::seq(type.getRank()))
    groups.push_back({dim > axis ? dim + 1 : dim});
  groups[axis].push_back(axis + 1);
  Value blocks = tensor::ExpandShapeOp::create(builder, type.clone(shape),
                                               activations, groups);

  auto findPeak = [&](OpBuilder &nested, Location loc, ValueRange elements) {
    ImplicitLocOpBuilder inner(loc, nested);
    Value size = math::AbsFOp::create(inner, convert(inner, elements[0], f32));
    Value peak = arith::MaximumFOp::create(inner, elements[1], size);
    linalg::YieldOp::create(inner, peak);
  };
  Value peaks = linalg::ReduceOp::create(builder, blocks, zeros,
                                         ArrayRef<int64_t>{axis + 1}, findPeak)
                    .getResult(0);

  auto round = [&](OpBuilder &nested, Location loc, ValueRange elements) {
    ImplicitLocOpBuilder inner(loc, nested);
    Value rounded =
        roundToGrid(inner, convert(inner, elements[1], f32), elements[0]);
    linalg::YieldOp::create(inner,
                            convert(inner, rounded, type.getElementType()));
  };
  AffineMap identity = builder.getMultiDimIdentityMap(shape.size());
  SmallVector<AffineMap> maps = {identity.dropResult(axis + 1), identity};
  SmallVector<utils::IteratorType> iterators(shape.size(),
                                             utils::IteratorType::parallel);
  Value rounded = linalg::GenericOp::create(builder, blocks.getType(), peaks,
                                            blocks, maps, iterators, round)
                      .getResult(0);
  rounded = tensor::CollapseShapeOp::create(builder, padded, rounded, groups);
  SmallVector<OpFoldResult> origin(type.getRank(), builder.getIndexAttr(0)),
      strides(type.getRank(), builder.getIndexAttr(1));
  op->setOperand(operand, builder.createOrFold<tensor::ExtractSliceOp>(
                              type, rounded, origin, sizes, strides));
}
