//===- Codes.cpp - Repeats a movement on codes ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Grid/Codes.h"

#include "Transforms/Wording.h"

#include "QDQ/Dialect/QDQ/Numerics.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"

#include <cmath>

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

using Role = Movement::Role;

/// What `qdq.dequantize` gives for a code that is `offset` above its zero
/// point.
static double dequantize(double offset, double scale, FloatType realType) {
  APFloat real(static_cast<float>(offset) * static_cast<float>(scale));
  bool losesInformation;
  real.convert(realType.getFloatSemantics(), APFloat::rmNearestTiesToEven,
               &losesInformation);
  return real.convertToDouble();
}

llvm::Expected<Code> transforms::findCode(const Grid &grid, double value,
                                          Role role) {
  std::optional<Extremes> scales = grid.getExtremes(Grid::Part::Scale);
  std::optional<Extremes> zeroPoints = grid.getExtremes(Grid::Part::ZeroPoint);
  bool hasOneZeroPoint = zeroPoints && zeroPoints->min == zeroPoints->max;
  if (scales && !scales->areFinite)
    return makeError("a scale is not finite");
  if (isa<FloatType>(grid.storageType)) {
    if (value == 0 && hasOneZeroPoint && zeroPoints->min == 0)
      return Code(0);
    return makeError("{0} is not known to have a code", formatNumber(value));
  }
  if (value == 0)
    return hasOneZeroPoint ? Code(zeroPoints->min) : Code();

  auto [lowest, highest] = getCodeRange(grid.storageType, grid.signedness);
  double reach = scales
                     ? dequantize(highest - lowest,
                                  scales->getGreatestMagnitude(), grid.realType)
                     : INFINITY;
  if ((role == Role::Floor && value <= -reach) ||
      (role == Role::Ceiling && value >= reach)) {
    llvm::Expected<int> sign = grid.getOrder();
    if (!sign)
      return sign.takeError();
    return Code(value * *sign < 0 ? lowest : highest);
  }

  if (scales && scales->min == scales->max && hasOneZeroPoint) {
    double code = std::clamp(std::round(value / scales->min) + zeroPoints->min,
                             lowest, highest);
    double real =
        dequantize(code - zeroPoints->min, scales->min, grid.realType);
    bool isEnd =
        code == ((role == Role::Floor) == (scales->min > 0) ? lowest : highest);
    if (real == value || (role == Role::Floor && isEnd && value < real) ||
        (role == Role::Ceiling && isEnd && value > real))
      return Code(code);
  }
  return makeError("no code stands for {0}", formatNumber(value));
}

Value transforms::createCode(LocBuilder &builder, const Grid &grid,
                             double code) {
  Type type = grid.storageType;
  if (isa<FloatType>(type))
    return arith::ConstantOp::create(builder, builder.getFloatAttr(type, code));
  APInt bits(type.getIntOrFloatBitWidth(), int64_t(code),
             grid.signedness == Signedness::Signed);
  return arith::ConstantOp::create(builder, builder.getIntegerAttr(type, bits));
}

/// Puts each element's own zero point into the padding that `pad` adds.
static Value fillWithZeroPoints(LocBuilder &builder, tensor::PadOp pad,
                                const Grid &grid) {
  Value zeroPoint = grid.build(builder, Grid::Part::ZeroPoint);
  auto sizes =
      tensor::getMixedSizes(builder, builder.getLoc(), pad.getSource());
  auto asValue = [&](OpFoldResult index) {
    return getValueOrCreateConstantIndexOp(builder, builder.getLoc(), index);
  };
  Value empty = createEmptyLike(builder, pad, grid.storageType);
  return createElementwise(
      builder, accessDirectly(pad), empty, [&](ValueRange element) {
        SmallVector<Value> indices = createLoopIndices(builder, sizes.size());
        Value code = element[0];
        Value filler = grid.createLookup(builder, zeroPoint, indices);
        llvm::SmallBitVector padded = pad.getPaddedDims();
        for (unsigned dim : padded.set_bits()) {
          // An index before the source wraps around to a large one.
          Value index = arith::SubIOp::create(
              builder, indices[dim], asValue(pad.getMixedLowPad()[dim]));
          Value isInside = arith::CmpIOp::create(
              builder, arith::CmpIPredicate::ult, index, asValue(sizes[dim]));
          code = arith::SelectOp::create(builder, isInside, code, filler);
        }
        return code;
      });
}

Value transforms::replayOnCodes(LocBuilder &builder, const Movement &movement,
                                ArrayRef<Value> sources, ArrayRef<Code> codes,
                                const Grid &grid, bool reversesOrder) {
  Movement::Translation translation{
      llvm::to_vector(sources), {}, grid.signedness, reversesOrder};
  for (Code code : codes)
    translation.constants.push_back(
        !code && grid.isPerTensor()
            ? extractScalar(builder, grid.build(builder, Grid::Part::ZeroPoint))
            : createCode(builder, grid, code.value_or(0)));
  Value result = movement.replay(builder, translation);
  if (movement.kind == Movement::Kind::Pad && !codes[0] && !grid.isPerTensor())
    return fillWithZeroPoints(builder, result.getDefiningOp<tensor::PadOp>(),
                              grid);
  return result;
}
