//===- Patches.cpp - Windows that are placed by data, or folded -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Formulas.h"
#include "Import/OperatorTable.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace qdq::importer {

namespace {
/// How a kernel slides over the axes of an image.
struct Sliding {
  Sliding(Node &node, ArrayRef<Extent> image, ArrayRef<int64_t> kernel);

  Numbers strides, dilations, pads;
  /// The kernel's places along each axis.
  Shape places;
};
} // namespace

Sliding::Sliding(Node &node, ArrayRef<Extent> image, ArrayRef<int64_t> kernel)
    : strides(node.getSizes("strides", image.size(), 1)),
      dilations(node.getSizes("dilations", image.size(), 1)),
      pads(node.getSizes("pads", 2 * image.size(), 0)) {
  for (auto [i, size] : llvm::enumerate(image)) {
    Extent padded = size + pads[i] + pads[i + image.size()];
    int64_t span = (kernel[i] - 1) * dilations[i] + 1;
    bool fits = node.builder.expectAtMost(
        span, padded, "a kernel that spans {0} does not fit a size of {1}",
        span, padded.str());
    places.push_back(fits ? (padded - span) / strides[i] + 1 : Extent(1));
  }
}

/// Each pixel sums the elements of the patches that cover it.
static Outputs importCol2Im(Node &node) {
  Builder &builder = node.builder;
  Term x = node[0];
  Shape image = node.getExtents(1, "the image's shape");
  Numbers kernel = node.getConstantInts(2, "the block's shape");
  int64_t numAxes = image.size();
  if (!node.expect(numAxes > 0 && kernel.size() == image.size(),
                   "expected a block of rank {0}, but got {1}", numAxes,
                   formatList(kernel)) ||
      !node.expectSizes(kernel, "the block's shape", 1) ||
      !node.expectSizes(image, "the image's shape", 0))
    return {};
  Sliding sliding(node, image, kernel);
  Shape block = toExtents(kernel);
  Shape patches = {x.getDim(0), x.getDim(1) / multiplySizes(block)};
  Nest nest{patches, {}, getAxisRange(2 + numAxes, 2 + 2 * numAxes)};
  nest.bounds.append(image);
  nest.bounds.append(block);
  if (!builder.expectShape(x,
                           {patches[0], patches[1] * multiplySizes(block),
                            multiplySizes(sliding.places)},
                           "the input"))
    return {};
  patches.append(block);
  patches.append(sliding.places);
  x = reshape(x, patches);

  // A reduced loop needs an operand to give its bound.
  nest.inputs.push_back({builder.splat(ElementType::Bool, block, 1),
                         builder.loops(numAxes, 2 + numAxes)});
  Term sums = reduce(nest, kSum, x.getWideType(), [&](Terms truth) {
    SmallVector<Term> at = builder.indices(2);
    at.append(builder.indices(numAxes, 2 + numAxes));
    Term covers = truth[0];
    for (int64_t i : llvm::seq(numAxes)) {
      Term corner = builder.index(2 + i) + sliding.pads[i] -
                    at[2 + i] * sliding.dilations[i];
      Term place = clamp(corner / sliding.strides[i], 0, sliding.places[i] - 1);
      covers = covers & (place * sliding.strides[i] == corner);
      at.push_back(place);
    }
    return select(covers, extract(x, at).widen(), 0);
  });
  return sums.to(x.getType());
}

/// The value of `x` between its pixels, with zeros all around them. `at` has
/// the indices of the axes before those that `places` are on.
static Term interpolate(Term x, Terms at, Terms places) {
  Term total = places[0].literal(0);
  for (int64_t corner : llvm::seq(1 << places.size())) {
    SmallVector<Term> pixel(at);
    Term weight = total.literal(1);
    Term isInside = x.getBuilder().scalar(ElementType::Bool, 1);
    for (auto [i, given] : llvm::enumerate(places)) {
      Extent size = x.getDim(pixel.size());
      // The bounds keep the conversion to an index defined, and drop a NaN.
      Term place = select(given > -2, minimum(given, size + 1), -2);
      Term whole = apply<mlir::math::FloorOp>(place) + ((corner >> i) & 1);
      weight = weight * (1 - absolute(place - whole));
      Term index = whole.to(ElementType::I64);
      pixel.push_back(clamp(index, 0, size - 1));
      isInside = isInside & (pixel.back() == index);
    }
    total = total + select(isInside, weight * extract(x, pixel).widen(), 0);
  }
  return total;
}

/// Samples every patch, which leaves a matmul for each group.
static Outputs importDeformConv(Node &node) {
  Builder &builder = node.builder;
  Term x = node[0], weights = node[1], offsets = node[2], mask = node[4];
  Numbers kernel = {
      builder.expectNumber(weights.getDim(2), "the kernel's size"),
      builder.expectNumber(weights.getDim(3), "the kernel's size")};
  node.expect(
      !node.has("kernel_shape") || node.getInts("kernel_shape") == kernel,
      "expected kernel_shape to be the weights', {0}", formatList(kernel));
  Sliding sliding(node, x.getShape().drop_front(2), kernel);
  int64_t groups = node.getSize("group", 1);
  int64_t offsetGroups = node.getSize("offset_group", 1);
  int64_t taps = kernel[0] * kernel[1];
  Extent batch = x.getDim(0), channels = weights.getDim(1) * groups;
  Extent filters = weights.getDim(0) / groups;
  Extent rows = sliding.places[0], columns = sliding.places[1];
  for (Term other : node.getInputs())
    if (other)
      builder.expectSameType(x, other);
  builder.expectEqualShapes(
      {x.getDim(1), weights.getDim(0), channels % offsetGroups},
      {channels, filters * groups, 0},
      "an input of shape {0} does not fit weights of shape {1} in these groups",
      formatList(x.getShape()), formatList(weights.getShape()));
  builder.expectAtMost(1, x.getDim(2) * x.getDim(3),
                       "expected an image that is not empty");
  builder.expectShape(offsets, {batch, offsetGroups * taps * 2, rows, columns},
                      "the offsets");
  if (mask)
    builder.expectShape(mask, {batch, offsetGroups * taps, rows, columns},
                        "the mask");
  if (node[3])
    builder.expectShape(node[3], weights.getDim(0), "the bias");
  if (node.hasFailed())
    return {};

  // The loops: image, offset group, channel in it, the tap's row and column,
  // and then the result's.
  Shape field = {batch, offsetGroups, kernel[0], kernel[1], rows, columns};
  Nest nest{field};
  nest.bounds.insert(nest.bounds.begin() + 2, channels / offsetGroups);
  Indices point = builder.loops(7);
  point.erase(point.begin() + 2);
  offsets = reshapeAxes(offsets, 1, 1, {offsetGroups * taps, 2});
  for (int64_t axis : {0, 1})
    nest.inputs.push_back(
        {reshape(sliceAxis(offsets, 2, axis, 1), field), point});
  if (mask)
    nest.inputs.push_back({reshape(mask, field), point});
  Term planes = reshapeAxes(x, 1, 1, {offsetGroups, channels / offsetGroups});
  Term patches = builder.generate(nest, [&](Terms data) {
    SmallVector<Term> places;
    for (int64_t i : {0, 1}) {
      Term regular = builder.index(5 + i) * sliding.strides[i] +
                     builder.index(3 + i) * sliding.dilations[i] -
                     sliding.pads[i];
      places.push_back(regular.to(x.getWideType()) + data[i].widen());
    }
    Term value = interpolate(planes, builder.indices(3), places);
    return (mask ? value * data[2].widen() : value).to(x.getType());
  });

  Extent depth = weights.getDim(1) * taps;
  Term sums = contract(
      getMatmulNest(reshape(weights, {groups, filters, depth}),
                    reshape(patches, {batch, groups, depth, rows * columns})));
  sums = reshape(sums, {batch, weights.getDim(0), rows, columns});
  return addBias(sums, node[3] ? alignWith(node[3], 1, 4) : Term())
      .to(x.getType());
}

ArrayRef<Operator> getPatchOperators() {
  static constexpr Operator operators[] = {
      {"Col2Im", "number[3] int[1] int[1]", importCol2Im},
      {"DeformConv", "float[4] float[4] float[4] float[1]? float[4]?",
       importDeformConv, "two spatial axes"},
  };
  return operators;
}

} // namespace qdq::importer
