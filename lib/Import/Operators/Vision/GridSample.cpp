//===- GridSample.cpp - Sampling at positions that are data ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/OperatorTable.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace qdq::importer {

/// Where a grid's coordinate, which spans -1 to 1, lies on an axis of `size`.
static Term placeOnAxis(Term coordinate, const Extent &size, StringRef padding,
                        bool alignsCorners) {
  Extent span = size - alignsCorners;
  Term distance = span.isNumber() ? (coordinate + 1) * (span.getNumber() / 2.0)
                                  : (coordinate + 1) * 0.5 * span;
  // A span of 0 has a distance of 0, which any period leaves as it is.
  if (padding == "reflection" && !isAtMost(span, 0))
    distance =
        span - absolute(absolute(distance) % maximum(2 * span, 1) - span);
  // The bounds also keep the conversion to an index defined, and drop a NaN.
  double margin = padding == "zeros" ? 2 : 0;
  Term position = distance + (alignsCorners ? 0 : -0.5);
  return select(position > -margin,
                minimum(position, size - 1 + int64_t(margin)), -margin);
}

static Outputs importGridSample(Node &node) {
  Term x = node[0], grid = node[1];
  Builder &builder = node.builder;
  int64_t rank = x.getRank(), numAxes = rank - 2;
  bool isNearest =
      node.getChoice("mode", {"linear", "bilinear", "nearest"}) == "nearest";
  StringRef padding =
      node.getChoice("padding_mode", {"zeros", "border", "reflection"});
  bool alignsCorners = node.getFlag("align_corners");
  const char *misfit = "a grid of shape {0} does not fit an input of shape {1}";
  std::string given = formatList(grid.getShape()),
              data = formatList(x.getShape());
  if (!node.expect(numAxes <= 3 && grid.getRank() == rank, misfit, given,
                   data) ||
      !builder.expectEqualShapes({grid.getDim(0), grid.getDim(-1)},
                                 {x.getDim(0), numAxes}, misfit, given, data))
    return {};

  Nest nest{Shape(grid.getShape().drop_back())};
  nest.bounds.insert(nest.bounds.begin() + 1, x.getDim(1));
  Indices point = builder.loops(rank);
  point.erase(point.begin() + 1);
  // The grid names the last axis first.
  for (int64_t i : llvm::reverse(llvm::seq(numAxes)))
    nest.inputs.push_back(
        {reshapeAxes(sliceAxis(grid, rank - 1, i, 1), rank - 1, 1, {}), point});

  return builder.generate(nest, [&](Terms coordinates) {
    Term total = x.literal(0).widen();
    for (int64_t corner : llvm::seq(isNearest ? 1 : 1 << numAxes)) {
      SmallVector<Term> at = builder.indices(2);
      Term weight = total.literal(1);
      Term isInside = builder.scalar(ElementType::Bool, 1);
      for (auto [i, coordinate] : llvm::enumerate(coordinates)) {
        Extent size = x.getDim(2 + i);
        Term position = placeOnAxis(coordinate.to(total.getType()), size,
                                    padding, alignsCorners);
        Term whole = isNearest ? apply<mlir::math::RoundEvenOp>(position)
                               : apply<mlir::math::FloorOp>(position) +
                                     ((corner >> i) & 1);
        if (!isNearest)
          weight = weight * (1 - absolute(position - whole));
        Term index = whole.to(ElementType::I64);
        at.push_back(clamp(index, 0, size - 1));
        isInside = isInside & (at.back() == index);
      }
      total = total + select(isInside, weight * extract(x, at).widen(), 0);
    }
    return total.to(x.getType());
  });
}

/// `theta` times each pixel's coordinates, with the last axis first, and a 1.
static Outputs importAffineGrid(Node &node) {
  Builder &builder = node.builder;
  Term theta = node[0];
  Shape sizes = node.getExtents(1, "the size");
  bool alignsCorners = node.getFlag("align_corners");
  int64_t numAxes = int64_t(sizes.size()) - 2;
  if (!node.expect(numAxes == 2 || numAxes == 3,
                   "expected 4 or 5 sizes, but got {0}", sizes.size()) ||
      !node.expectSizes(sizes, "a size", 0) ||
      !builder.expectShape(theta, {sizes[0], numAxes, numAxes + 1}, "theta"))
    return {};

  Nest nest{sizes};
  nest.bounds.erase(nest.bounds.begin() + 1);
  nest.bounds.push_back(numAxes);
  Indices at = builder.loops(numAxes + 2);
  for (int64_t column : llvm::seq(numAxes + 1))
    nest.inputs.push_back(
        {reshapeAxes(sliceAxis(theta, 2, column, 1), 2, 1, {}),
         {at.front(), at.back()}});
  return builder.generate(nest, [&](Terms row) {
    Term total = row.back().widen();
    for (int64_t i : llvm::seq(numAxes)) {
      Extent size = nest.bounds[numAxes - i];
      Term offset = builder.index(numAxes - i) * 2 - (size - 1);
      total = total + row[i].widen() * offset.to(total.getType()) /
                          maximum(size - alignsCorners, 1);
    }
    return total.to(theta.getType());
  });
}

ArrayRef<Operator> getGridSampleOperators() {
  static constexpr Operator operators[] = {
      {"AffineGrid", "float[3] int[1]", importAffineGrid},
      {"GridSample", "float[3+] float[3+]", importGridSample, "not cubic"},
  };
  return operators;
}

} // namespace qdq::importer
