//===- Levels.cpp - From simulated quantization to codes ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Operators/Exporters/Levels.h"

#include "Import/Build/Formulas.h"
#include "Import/Build/Movement.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace math = mlir::math;

namespace qdq::importer {

Term round(Term x, Rounding rounding) {
  if (rounding == Rounding::HalfToEven)
    return apply<math::RoundEvenOp>(x);
  Term below = apply<math::FloorOp>(x), above = apply<math::CeilOp>(x);
  Term inner = select(x < 0, above, below), outer = select(x < 0, below, above);
  auto toNearest = [&](Term forTie) {
    Term fraction = absolute(x - inner);
    return select(fraction == 0.5, forTie,
                  select(fraction > 0.5, outer, inner));
  };
  switch (rounding) {
  case Rounding::HalfAwayFromZero:
    return toNearest(outer);
  case Rounding::HalfTowardZero:
    return toNearest(inner);
  case Rounding::HalfUp:
    return toNearest(above);
  case Rounding::Down:
    return below;
  case Rounding::Up:
    return above;
  case Rounding::TowardZero:
    return inner;
  default:
    return outer;
  }
}

static SmallVector<double> getNumbers(const Tensor &tensor) {
  return llvm::map_to_vector(llvm::seq(tensor.getNumElements()),
                             [&](int64_t i) { return tensor.getDouble(i); });
}

bool holdsOnly(Node &node, Term x, double number) {
  std::optional<Tensor> known = node.values.tryEvaluate(x);
  return known && llvm::all_of(getNumbers(*known),
                               [&](double each) { return each == number; });
}

bool isWeight(Term x) {
  return x.getValue().getDefiningOp<mlir::arith::ConstantOp>();
}

Quantizer broadcastQuantizer(Term x, Term scale, Term zeroPoint) {
  Builder &builder = x.getBuilder();
  Shape shape(scale.getShape());
  if (zeroPoint)
    shape = broadcastShapes(builder, shape, zeroPoint.getShape());
  if (multiplySizes(shape) == 1 ||
      !builder.expectShape(x, broadcastShapes(builder, x.getShape(), shape),
                           "an input to which the scale broadcasts"))
    return Quantizer::perTensor(scale, zeroPoint);

  shape.insert(shape.begin(), x.getRank() - shape.size(), 1);
  auto isShared = [&](int64_t axis) { return shape[axis] == 1; };
  Axes varying = getAxisRange(0, x.getRank());
  llvm::erase_if(varying, isShared);
  if (varying.size() == 1)
    return Quantizer::along(x, varying.front(), scale, zeroPoint, "the input");

  // Groups of weights are [row, group, member], with parameters of
  // [row, group, 1]. That is one block along the last axis.
  Shape blocks(x.getShape());
  int64_t axis = 0, blockSize = 1;
  for (auto [own, size] : llvm::enumerate(x.getShape()))
    if (isShared(own) && size.isNumber() && isLess(blockSize, size))
      std::tie(axis, blockSize) = std::pair(own, size.getNumber());
  blocks[axis] = blocks[axis] / blockSize;
  return {broadcastTo(scale, blocks),
          zeroPoint ? broadcastTo(zeroPoint, blocks) : zeroPoint, axis,
          blockSize};
}

//===----------------------------------------------------------------------===//
// Integers
//===----------------------------------------------------------------------===//

static Levels getLevels(ElementType storage) {
  double count = std::ldexp(1, getBitWidth(storage));
  return isSignedInteger(storage) ? Levels{-count / 2, count / 2 - 1}
                                  : Levels{0, count - 1};
}

std::optional<ElementType> Levels::findStorage(bool ofWeights) const {
  using Type = ElementType;
  for (Type type : {Type::I2, Type::U2, Type::I4, Type::U4, Type::I8, Type::U8,
                    Type::I16, Type::U16})
    if (Levels own = getLevels(type); (ofWeights || !isPacked(type)) &&
                                      own.least <= least &&
                                      greatest <= own.greatest)
      return type;
  return std::nullopt;
}

Term Levels::quantize(Term x, Term scale, ElementType storage) const {
  Quantizer quantizer = broadcastQuantizer(x, scale);
  if (Levels own = getLevels(storage);
      own.least == least && own.greatest == greatest)
    return quantizer.quantize(x, storage);
  Term codes = quantizer.quantize(x, *findStorage(/*ofWeights=*/false));
  return map(codes, [&](Term code) {
    return clamp(code, least, greatest).to(storage);
  });
}

Term dequantizeLevels(Node &node, Term rounded, Levels levels, Term scale,
                      Term zeroPoint, double slack) {
  std::optional<Tensor> known = node.values.tryEvaluate(zeroPoint);
  if (!known || known->getNumElements() == 0)
    return {};
  SmallVector<double> points = getNumbers(*known);
  auto areWhole = [&](double factor) {
    return llvm::all_of(points, [&](double point) {
      return std::abs(point * factor - std::round(point * factor)) <= slack;
    });
  };
  // Levels that lie evenly around zero, as -1.5 to 1.5, become odd codes.
  double factor = areWhole(1) ? 1 : 2;
  if (!areWhole(factor))
    return {};
  for (double &point : points)
    point = std::round(point * factor);
  levels = {levels.least * factor, levels.greatest * factor};

  auto [lowest, highest] = std::minmax_element(points.begin(), points.end());
  bool ofWeights = isWeight(node[0]);
  std::optional<ElementType> storage =
      Levels{std::min(levels.least, *lowest),
             std::max(levels.greatest, *highest)}
          .findStorage(ofWeights);
  // A product of codes is cheapest with no zero point, if they get no wider.
  std::optional<ElementType> centered =
      Levels{levels.least - *lowest, levels.greatest - *lowest}.findStorage(
          ofWeights);
  bool centers = *lowest == *highest && centered &&
                 (!storage || getBitWidth(*centered) <= getBitWidth(*storage));
  if (centers)
    storage = centered;
  if (!storage)
    return {};

  Builder &builder = node.builder;
  double shift = centers ? *lowest : 0;
  if (factor != 1 || shift != 0)
    rounded = map(rounded, [&](Term level) { return level * factor - shift; });
  Term codes = Quantizer{builder.splat(ElementType::F32, {}, 1)}.quantize(
      rounded, *storage);
  zeroPoint = centers ? Term()
                      : builder.constant(Tensor::fromDoubles(
                            {*storage, known->getSpec().shape}, points));
  return broadcastQuantizer(codes, factor == 1 ? scale : scale / factor,
                            zeroPoint)
      .dequantize(codes);
}

//===----------------------------------------------------------------------===//
// Floats
//===----------------------------------------------------------------------===//

static FloatLevels getFloatLevels(ElementType storage) {
  const llvm::fltSemantics &semantics = getFloatSemantics(storage);
  return {llvm::APFloat::semanticsPrecision(semantics) - 1,
          llvm::APFloat::semanticsMinExponent(semantics),
          llvm::APFloat::getLargest(semantics).convertToDouble()};
}

bool FloatLevels::fills(ElementType storage) const {
  FloatLevels own = getFloatLevels(storage);
  return own.mantissaBits == mantissaBits &&
         own.leastExponent == leastExponent && own.greatest == greatest;
}

std::optional<ElementType> FloatLevels::findStorage() const {
  using Type = ElementType;
  constexpr Type kTypes[] = {Type::F4E2M1FN, Type::F8E4M3FN, Type::F8E5M2,
                             Type::F8E4M3FNUZ, Type::F8E5M2FNUZ};
  for (Type type : kTypes)
    if (FloatLevels own = getFloatLevels(type);
        mantissaBits <= own.mantissaBits &&
        leastExponent - mantissaBits >= own.leastExponent - own.mantissaBits &&
        decodeElement(type, encodeElement(type, greatest)) == greatest)
      return type;
  return std::nullopt;
}

Term FloatLevels::round(Term x, Rounding rounding) const {
  Term power =
      (x.bitcast(ElementType::U32) & 0x7F800000).bitcast(ElementType::F32);
  Term step = clamp(power, std::ldexp(1, leastExponent), 0x1p127) *
              std::ldexp(1, -mantissaBits);
  return importer::round(x / step, rounding) * step;
}

//===----------------------------------------------------------------------===//
// Blocks
//===----------------------------------------------------------------------===//

Term maximizeInBlocks(Term x, int64_t axis, int64_t blockSize, ElementType type,
                      llvm::function_ref<Term(Term)> f) {
  Extent count = divideCeil(x.getDim(axis), blockSize);
  Shape low(x.getRank(), 0), high = low;
  high[axis] = count * blockSize - x.getDim(axis);
  Term blocks =
      reshapeAxes(pad(x, low, high, x.literal(0)), axis, 1, {count, blockSize});
  return reduce(getReductionNest(blocks, axis + 1), Combiner{maximum, 0}, type,
                [&](Terms e) { return f(e[0]); });
}

Term spreadOverBlocks(Term perBlock, int64_t axis, int64_t blockSize,
                      const Extent &size) {
  return sliceAxis(repeat(perBlock, axis, blockSize), axis, 0, size);
}

} // namespace qdq::importer
