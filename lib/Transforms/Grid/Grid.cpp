//===- Grid.cpp - What a grid knows and builds ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Grid/Grid.h"

#include "QDQ/Dialect/QDQ/Numerics.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <cmath>

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

Grid::Grid(QuantizationOpInterface op)
    : storageType(op.getStorageType()), realType(op.getRealType()),
      shape(getShape(op.getInput())), blocks(shape.size(), kShared),
      origins({op.getParameters()}) {
  Parameters parameters = origins.front();
  signedness = parameters.signedness;
  if (parameters.isBlocked())
    llvm::fill(blocks, 1);
  if (parameters.axis)
    blocks[*parameters.axis] = parameters.blockSize.value_or(1);

  // Later steps assume that a parameter's size is static wherever the data's
  // is. So for 8x4 data on axis 0, a scale of shape `?` is cast to 8.
  auto sizes = llvm::map_to_vector(
      getVaryingDims(), [&](unsigned dim) { return countBlocks(dim); });
  recipe = [=](LocBuilder &builder, Part part) -> Value {
    Value value = part == Part::Scale ? parameters.scale : parameters.zeroPoint;
    if (!value)
      return value;
    auto known = llvm::to_vector(getShape(value));
    for (auto [size, stated] : llvm::zip_equal(known, sizes))
      if (ShapedType::isDynamic(size))
        size = stated;
    return builder.createOrFold<tensor::CastOp>(
        cast<RankedTensorType>(value.getType()).clone(known), value);
  };
  shareSingleBlocks();
}

SmallVector<unsigned> Grid::getVaryingDims() const {
  return llvm::filter_to_vector(
      llvm::seq<unsigned>(blocks.size()),
      [&](unsigned dim) { return blocks[dim] != kShared; });
}

bool Grid::isBlocked() const {
  return llvm::any_of(blocks, [](int64_t block) { return block > 1; });
}

unsigned Grid::getPosition(unsigned dim) const {
  return dim - llvm::count(ArrayRef(blocks).take_front(dim), kShared);
}

int64_t Grid::countBlocks(unsigned dim) const {
  if (ShapedType::isDynamic(shape[dim]))
    return ShapedType::kDynamic;
  return llvm::divideCeilSigned(shape[dim], blocks[dim]);
}

void Grid::then(std::function<Value(LocBuilder &, Value)> step) {
  moved = true;
  recipe = [previous = std::move(recipe),
            step = std::move(step)](LocBuilder &builder, Part part) {
    Value value = previous(builder, part);
    return value ? step(builder, value) : value;
  };
}

//===----------------------------------------------------------------------===//
// Facts about the values
//===----------------------------------------------------------------------===//

std::optional<Extremes> Grid::getExtremes(Part part) const {
  Extremes extremes{INFINITY, -INFINITY, INFINITY, false, true};
  auto include = [&](double value) {
    extremes.min = std::min(extremes.min, value);
    extremes.max = std::max(extremes.max, value);
    extremes.areFinite &= std::isfinite(value);
    if (value == 0)
      extremes.hasZero = true;
    else
      extremes.leastMagnitude =
          std::min(extremes.leastMagnitude, std::abs(value));
  };
  for (const Parameters &origin : origins) {
    Value value = part == Part::Scale ? origin.scale : origin.zeroPoint;
    if (!value) {
      include(0);
      continue;
    }
    std::optional<std::vector<double>> values =
        getConstantValues(value, signedness);
    if (!values || values->empty())
      return std::nullopt;
    llvm::for_each(*values, include);
  }
  return extremes;
}

llvm::Expected<int> Grid::getOrder() const {
  if (isa<FloatType>(storageType))
    return makeError("float codes are not compared");
  std::optional<Extremes> scales = getExtremes(Part::Scale);
  if (!scales) {
    if (llvm::all_of(origins, [](const Parameters &origin) {
          return origin.scale.getDefiningOp<ChooseParametersOp>();
        }))
      return 1;
    return makeError("the scale's sign is not known until run time");
  }
  if (!scales->areFinite || scales->hasZero)
    return makeError("a scale is zero or not finite");
  if (scales->min < 0 && scales->max > 0)
    return makeError("the scales have both signs");
  return scales->min > 0 ? 1 : -1;
}

double Grid::getGreatestOffset() const {
  auto [lowest, highest] = getCodeRange(storageType, signedness);
  std::optional<Extremes> zeroPoints = getExtremes(Part::ZeroPoint);
  if (!zeroPoints)
    return highest - lowest;
  return std::max(highest - zeroPoints->min, zeroPoints->max - lowest);
}

bool Grid::hasSameParameters(const Grid &other) const {
  return !moved && !other.moved &&
         areEqual(origins.front(), other.origins.front());
}

//===----------------------------------------------------------------------===//
// Granularities
//===----------------------------------------------------------------------===//

llvm::Error Grid::removeBlocks() {
  for (unsigned dim : getVaryingDims())
    if (llvm::Error error = refine(dim, 1))
      return error;
  return llvm::Error::success();
}

/// The product of the sizes that are static.
static int64_t countStatic(ArrayRef<int64_t> sizes) {
  return llvm::product_of(llvm::make_filter_range(sizes, ShapedType::isStatic),
                          int64_t(1));
}

llvm::Error Grid::legalize() {
  SmallVector<unsigned> varying = getVaryingDims();
  if (varying.empty())
    return llvm::Error::success();

  // Take the granularity with fewer parameters. For 64x3 data whose scale
  // changes every 32 rows, per-axis needs 64 scales and blocked needs 2x3.
  SmallVector<int64_t> others(shape);
  others.erase(others.begin() + varying[0]);
  bool isPerAxis =
      varying.size() == 1 &&
      (blocks[varying[0]] == 1 || ShapedType::isDynamicShape(others) ||
       countStatic(others) >= blocks[varying[0]]);
  if (isPerAxis) {
    if (llvm::Error error = removeBlocks())
      return error;
  } else {
    SmallVector<int64_t> runs(blocks);
    for (auto [run, size] : llvm::zip_equal(runs, shape))
      if (run == kShared)
        run = std::max<int64_t>(size, 1);
    blockAxis = llvm::max_element(runs) - runs.begin();
    for (unsigned dim : llvm::seq<unsigned>(shape.size()))
      if (llvm::Error error = refine(dim, dim == blockAxis ? runs[dim] : 1))
        return error;
  }

  // Repeated parameters must stay small beside the codes that they describe.
  constexpr int64_t negligible = 1024, elementsPerParameter = 16;
  int64_t count = countStatic(llvm::map_to_vector(
      getVaryingDims(), [&](unsigned dim) { return countBlocks(dim); }));
  int64_t elements = countStatic(shape);
  if (repeats && count > std::max(negligible, elements / elementsPerParameter))
    return makeError("it would take {0} scales for {1} elements", count,
                     elements);
  return llvm::Error::success();
}

//===----------------------------------------------------------------------===//
// Building
//===----------------------------------------------------------------------===//

Value Grid::build(LocBuilder &builder, Part part) const {
  Value value = recipe(builder, part);
  return value ? foldIfSmallConstant(builder, value) : value;
}

Parameters Grid::buildParameters(LocBuilder &builder) const {
  Parameters parameters{signedness, build(builder, Part::Scale),
                        build(builder, Part::ZeroPoint)};
  if (blockAxis) {
    parameters.axis = *blockAxis;
    parameters.blockSize = blocks[*blockAxis];
  } else if (!isPerTensor()) {
    parameters.axis = getVaryingDims().front();
  }
  return parameters;
}

AffineMap Grid::getParameterMap(AffineMap dataMap) const {
  assert(!isBlocked() && "an affine map cannot describe blocks");
  return dataMap.getSubMap(getVaryingDims());
}

Value Grid::createLookup(LocBuilder &builder, Value parameter,
                         ValueRange indices) const {
  SmallVector<Value> blockIndices;
  for (unsigned dim : getVaryingDims())
    blockIndices.push_back(builder.createOrFold<arith::DivUIOp>(
        indices[dim], createIndex(builder, blocks[dim])));
  return builder.createOrFold<tensor::ExtractOp>(parameter, blockIndices);
}
