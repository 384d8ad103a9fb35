//===- Verifiers.cpp - The labelled rules of the ops ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/QDQ/IR/SizeRules.h"
#include "QDQ/Dialect/QDQ/DestinationOps.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace qdq;

static int64_t getRank(Value tensor) {
  return cast<ShapedType>(tensor.getType()).getRank();
}

static LogicalResult verifyStorage(Operation *op, Type storageType,
                                   Signedness signedness, Value zeroPoint) {
  if (isa<FloatType>(storageType) && signedness != Signedness::Signed)
    return violate(op, "float-signedness", "expected ", storageType,
                   " storage to be signed, but got unsigned");
  if (zeroPoint && getElementTypeOrSelf(zeroPoint) != storageType)
    return violate(op, "zero-point-type", "expected a zero point of type ",
                   storageType, ", but got ", getElementTypeOrSelf(zeroPoint));
  return success();
}

//===----------------------------------------------------------------------===//
// Quantize and dequantize
//===----------------------------------------------------------------------===//

static LogicalResult verifyGranularity(Operation *op, int64_t rank,
                                       const Parameters &parameters) {
  if (std::optional<int64_t> axis = parameters.axis;
      axis && (*axis < 0 || *axis >= rank))
    return violate(op, "axis-range",
                   "expected axis to be at least 0 and less than the input "
                   "rank ",
                   rank, ", but got ", *axis);
  if (parameters.blockSize && !parameters.axis)
    return violate(op, "block-axis", "expected an axis for block_size ",
                   *parameters.blockSize, ", but got none");
  if (parameters.blockSize && *parameters.blockSize <= 0)
    return violate(op, "block-size", "expected a positive block_size, but got ",
                   *parameters.blockSize);

  auto [granularity, scaleRank] =
      parameters.isBlocked()   ? std::pair("blocked", rank)
      : parameters.isPerAxis() ? std::pair("per-axis", int64_t(1))
                               : std::pair("per-tensor", int64_t(0));
  if (getRank(parameters.scale) != scaleRank)
    return violate(op, "scale-rank", "expected a ", granularity,
                   " scale to have rank ", scaleRank, ", but got ",
                   getRank(parameters.scale));
  if (parameters.zeroPoint && getRank(parameters.zeroPoint) != scaleRank)
    return violate(op, "zero-point-shape",
                   "expected the zero point to have the scale's rank ",
                   scaleRank, ", but got ", getRank(parameters.zeroPoint));
  return success();
}

static LogicalResult verifyResultShape(Operation *op) {
  Value input = op->getOperand(0), result = op->getResult(0);
  auto expected = cast<RankedTensorType>(input.getType())
                      .clone(getElementTypeOrSelf(result));
  // A destination may know a size that the input does not, or the reverse.
  if (isDestinationOp(op) && getRank(input) == getRank(result))
    return verifySizes(op, getDestinationRules(input, result));
  if (expected.getShape() != cast<ShapedType>(result.getType()).getShape())
    return violate(op, "result-shape", "expected the result to be ", expected,
                   ", but got ", result.getType());
  return success();
}

static LogicalResult verifyQuantization(Operation *op, Type storageType) {
  Value input = op->getOperand(0);
  Parameters parameters = getParameters(op);
  if (failed(verifyResultShape(op)) ||
      failed(verifyStorage(op, storageType, parameters.signedness,
                           parameters.zeroPoint)) ||
      failed(verifyGranularity(op, getRank(input), parameters)))
    return failure();
  return verifySizes(op, getSizeRules(input, parameters));
}

template <typename Op>
static LogicalResult verifyQuantize(Op op) {
  Type storageType = op.getType().getElementType();
  if (!op.getSaturate() && !storageType.isFloat(8))
    return violate(op, "saturate-type",
                   "expected 8-bit float storage for saturate false, but got ",
                   storageType);
  return verifyQuantization(op, storageType);
}

template <typename Op>
static LogicalResult verifyDequantize(Op op) {
  Type storageType = op.getInput().getType().getElementType();
  if (storageType.isInteger(32)) {
    if (op.getSignedness() != Signedness::Signed)
      return violate(op, "i32-storage",
                     "expected i32 storage to be signed, but got unsigned");
    if (op.getZeroPoint())
      return violate(op, "i32-storage",
                     "expected no zero point for i32 storage, but got ",
                     op.getZeroPoint().getType());
  }
  return verifyQuantization(op, storageType);
}

LogicalResult QuantizeOp::verify() { return verifyQuantize(*this); }
LogicalResult QuantizeIntoOp::verify() { return verifyQuantize(*this); }
LogicalResult DequantizeOp::verify() { return verifyDequantize(*this); }
LogicalResult DequantizeIntoOp::verify() { return verifyDequantize(*this); }

//===----------------------------------------------------------------------===//
// Pack and unpack
//===----------------------------------------------------------------------===//

static LogicalResult verifyByteCount(Operation *op, ShapedType elements,
                                     ShapedType bytes) {
  if (!elements.hasStaticShape() || !bytes.hasStaticShape())
    return success();
  int64_t expected = getPackedSize(elements);
  if (bytes.getNumElements() != expected)
    return violate(op, "byte-count", "expected ", expected, " bytes for ",
                   elements, ", but got ", bytes.getNumElements());
  return success();
}

LogicalResult PackOp::verify() {
  return verifyByteCount(*this, getInput().getType(), getType());
}

LogicalResult PackIntoOp::verify() {
  return verifyByteCount(*this, getInput().getType(), getType());
}

LogicalResult UnpackIntoOp::verify() {
  return verifyByteCount(*this, getType(), getInput().getType());
}

LogicalResult UnpackOp::verify() {
  if (getSizes().size() != getType().getNumDynamicDims())
    return violate(*this, "dynamic-sizes", "expected ",
                   getType().getNumDynamicDims(), " sizes for ", getType(),
                   ", but got ", getSizes().size());
  return verifyByteCount(*this, getType(), getInput().getType());
}

//===----------------------------------------------------------------------===//
// Caches
//===----------------------------------------------------------------------===//

LogicalResult UpdateCacheOp::verify() {
  auto axis = int64_t(getAxis());
  if (axis < 1 || axis >= getType().getRank())
    return violate(*this, "axis-range",
                   "expected axis to be at least 1 and less than the rank ",
                   getType().getRank(), ", but got ", axis);
  int64_t capacity = getType().getDimSize(axis);
  int64_t count = getRows().getType().getDimSize(axis);
  if (ShapedType::isStaticShape({capacity, count}) && count > capacity)
    return violate(*this, "rows-fit", "expected at most ", capacity,
                   " rows, but got ", count);
  if (getWraps() && getClearsTail())
    return violate(*this, "tail-wraps",
                   "expected wraps or clears_tail, but got both");
  return verifySizes(*this, getSizeRules(*this));
}

//===----------------------------------------------------------------------===//
// Contract
//===----------------------------------------------------------------------===//

/// The value of a window index at the last iteration of `loops`, which is its
/// greatest; it saturates. None if `index` has another form.
static std::optional<uint64_t> getLastIndex(AffineExpr index,
                                            ArrayRef<int64_t> loops) {
  if (auto loop = dyn_cast<AffineDimExpr>(index))
    return std::max<int64_t>(loops[loop.getPosition()], 1) - 1;
  if (auto constant = dyn_cast<AffineConstantExpr>(index)) {
    if (constant.getValue() < 0)
      return std::nullopt;
    return constant.getValue();
  }
  bool isSum = index.getKind() == AffineExprKind::Add;
  if (!index.isPureAffine() ||
      (!isSum && index.getKind() != AffineExprKind::Mul))
    return std::nullopt;
  auto binary = cast<AffineBinaryOpExpr>(index);
  std::optional<uint64_t> lhs = getLastIndex(binary.getLHS(), loops);
  std::optional<uint64_t> rhs = getLastIndex(binary.getRHS(), loops);
  if (!lhs || !rhs)
    return std::nullopt;
  return isSum ? llvm::SaturatingAdd(*lhs, *rhs)
               : llvm::SaturatingMultiply(*lhs, *rhs);
}

static LogicalResult verifyFactor(ContractOp op, const Factor &factor,
                                  bool hasZeroPointMap) {
  Type storageType = getElementTypeOrSelf(factor.codes);
  Type accumulatorType = getElementTypeOrSelf(op.getAccumulator());
  bool isFloat = isa<FloatType>(storageType);
  if (isFloat != isa<FloatType>(accumulatorType))
    return violate(op, "element-types", "expected ", storageType,
                   " to accumulate in ", isFloat ? "f32" : "i32 or i64",
                   ", but got ", accumulatorType);
  if (isFloat && factor.zeroPoint)
    return violate(op, "float-zero-point", "expected no zero point for ",
                   storageType, ", but got ", factor.zeroPoint.getType());
  if (failed(
          verifyStorage(op, storageType, factor.signedness, factor.zeroPoint)))
    return failure();

  auto map = AffineMapAttr::get(factor.zeroPointMap);
  if (!factor.zeroPoint && hasZeroPointMap)
    return violate(op, "zero-point-map", "expected a zero point for ", map,
                   ", but got none");
  if (!factor.zeroPointMap.isProjectedPermutation() ||
      !llvm::all_of(factor.zeroPointMap.getResults(), [&](AffineExpr loop) {
        return op.getAccumulatorMap().getResultPosition(loop).has_value();
      }))
    return violate(op, "zero-point-map",
                   "expected a zero point to be indexed by distinct parallel "
                   "loops, but got ",
                   map);
  return success();
}

static LogicalResult verifyMaps(ContractOp op) {
  if (op.getIndexingMaps().size() != 3)
    return violate(op, "map-count", "expected 3 indexing maps, but got ",
                   op.getIndexingMaps().size());

  AffineMap accumulatorMap = op.getAccumulatorMap();
  for (auto [name, tensor, map] : op.getIndexedOperands()) {
    if (map.getNumDims() != accumulatorMap.getNumDims() || map.getNumSymbols())
      return violate(op, "map-domain", "expected the map of ", name,
                     " to have ", accumulatorMap.getNumDims(),
                     " loops and no symbols, but got ",
                     AffineMapAttr::get(map));
    if (map.getNumResults() != getRank(tensor))
      return violate(op, "map-rank", "expected the map of ", name, " to have ",
                     getRank(tensor), " results, but got ",
                     map.getNumResults());
  }
  if (!accumulatorMap.isProjectedPermutation())
    return violate(op, "accumulator-map",
                   "expected the accumulator to be indexed by distinct loops, "
                   "but got ",
                   AffineMapAttr::get(accumulatorMap));
  return success();
}

static LogicalResult verifyLoops(ContractOp op) {
  SmallVector<int64_t> sizes;
  for (auto [loop, dimension] : llvm::enumerate(getLoopDimensions(op))) {
    if (!dimension.tensor)
      return violate(op, "loop-bound", "expected loop ", loop,
                     " to index a dimension on its own, but got none");
    sizes.push_back(dimension.getSize());
  }
  if (failed(verifySizes(op, getSizeRules(op))))
    return failure();

  bool surelyRuns = llvm::all_of(sizes, [](int64_t size) { return size > 0; });
  for (auto [dimension, index] : getWindows(op)) {
    std::optional<uint64_t> last = getLastIndex(index, sizes);
    if (!last)
      return violate(
          op, "operand-map", "expected the index of ", dimension.str(),
          " to be a sum of loops times positive constants, but got ",
          AffineMapAttr::get(AffineMap::get(sizes.size(), 0, index)));
    int64_t size = dimension.getSize();
    if (surelyRuns && ShapedType::isStatic(size) && *last >= uint64_t(size))
      return violate(op, "window-bounds", "expected ", dimension.str(),
                     " to exceed the last index ", *last, ", but got ", size);
  }
  return success();
}

LogicalResult ContractOp::verify() {
  return success(succeeded(verifyMaps(*this)) &&
                 succeeded(verifyFactor(*this, getLhsFactor(),
                                        getLhsZeroPointMap().has_value())) &&
                 succeeded(verifyFactor(*this, getRhsFactor(),
                                        getRhsZeroPointMap().has_value())) &&
                 succeeded(verifyLoops(*this)));
}
