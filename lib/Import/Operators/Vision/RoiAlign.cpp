//===- RoiAlign.cpp - Pools boxes of an image to one size -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Formulas.h"
#include "Import/Checks.h"
#include "Import/OperatorTable.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace qdq::importer {

/// Along one side of a bin. More would mean a box far larger than any image.
static constexpr int64_t kMaxSamples = 1024;

namespace {
/// Where the samples lie along one axis. Each tensor is [boxes, bins, samples],
/// with room for the box that has the most samples.
struct Samples {
  /// The pixels before and after each, and their shares of it.
  std::array<Term, 2> pixels, weights;
  /// Whether the box has this sample at all.
  Term exists;
  /// For each box, how many it has in a bin.
  Term count;
};
} // namespace

/// `start` and `end` have a coordinate for each box.
static Samples placeSamples(Node &node, Term start, Term end, int64_t bins,
                            const Extent &size, int64_t axis) {
  Builder &builder = node.builder;
  bool isHalfPixel =
      node.opset >= 16 &&
      node.getChoice("coordinate_transformation_mode",
                     {"half_pixel", "output_half_pixel"}) == "half_pixel";
  double scale = node.getFloat("spatial_scale", 1);
  int64_t ratio = node.getInt("sampling_ratio", 0);
  node.expect(0 <= ratio && ratio <= kMaxSamples,
              "expected sampling_ratio to be from 0 to {0}, but got {1}",
              kMaxSamples, ratio);
  start = start * scale - (isHalfPixel ? 0.5 : 0);
  Term length = end * scale - (isHalfPixel ? 0.5 : 0) - start;
  Term step = (isHalfPixel ? length : maximum(length, 1)) / bins;

  Samples samples;
  Extent most = std::clamp<int64_t>(ratio, 1, kMaxSamples);
  if (ratio > 0) {
    samples.count = builder.splat(step.getType(), step.getShape(), ratio);
  } else {
    // The bounds keep the conversion to an integer defined, and drop a NaN.
    samples.count = map(step, [](Term pixels) {
      return select(pixels > 0,
                    minimum(apply<mlir::math::CeilOp>(pixels), kMaxSamples + 1),
                    0);
    });
    Term greatest = maximum(reduceAxes(samples.count, {0}, kMaximum), 1);
    most = builder.readSize(greatest.to(ElementType::I64), kMaxSamples,
                            "samples of " + builder.nameSize(axis));
  }

  Indices box = builder.loops(1);
  Nest nest{{start.getDim(0), bins, most},
            {{start, box}, {step, box}, {samples.count, box}}};
  samples.exists = builder.generate(nest, [&](Terms x) {
    return builder.index(2).to(step.getType()) < x[2];
  });
  Term place = builder.generate(nest, [&](Terms x) {
    Term bin = builder.index(1).to(step.getType());
    Term sample = builder.index(2).to(step.getType());
    return x[0] + bin * x[1] + (sample + 0.5) * x[1] / x[2];
  });
  // Up to a pixel outside the image, a sample takes the border's value.
  Term counts = samples.exists & (place >= -1) & (place <= size);
  place = select(counts, clamp(place, 0, size - 1), 0);
  Term before = apply<mlir::math::FloorOp>(place);
  samples.pixels[0] = minimum(before.to(ElementType::I64), size - 1);
  samples.pixels[1] = minimum(samples.pixels[0] + 1, size - 1);
  samples.weights = {select(counts, 1 - (place - before), 0), place - before};
  return samples;
}

static Outputs importRoiAlign(Node &node) {
  Builder &builder = node.builder;
  Term x = node[0], boxes = node[1].widen(), images = node[2];
  Extent count = boxes.getDim(0);
  if (!builder.expectSameType(x, node[1]) ||
      !builder.expectShape(boxes, {count, 4}, "the boxes") ||
      !builder.expectShape(images, count, "the batch indices") ||
      !builder.expectAtMost(minimum(count, 1),
                            x.getDim(0) * x.getDim(2) * x.getDim(3),
                            "expected an image that is not empty"))
    return {};
  requireRange(node, images, 0, x.getDim(0) - 1, "batch index",
               "the last image");
  auto getSide = [&](int64_t side) {
    return reshape(sliceAxis(boxes, 1, side, 1), count);
  };
  int64_t height = node.getSize("output_height", 1);
  int64_t width = node.getSize("output_width", 1);
  Samples rows =
      placeSamples(node, getSide(1), getSide(3), height, x.getDim(2), 2);
  Samples columns =
      placeSamples(node, getSide(0), getSide(2), width, x.getDim(3), 3);

  // The loops: box, channel, the bin's row and column, and then the sample's.
  Indices at = builder.loops(6);
  Nest nest{{count, x.getDim(1), height, width, rows.exists.getDim(2),
             columns.exists.getDim(2)},
            {{images, {at[0]}}},
            /*reduced=*/{4, 5}};
  for (auto [axis, samples] : {std::pair(2, &rows), {3, &columns}})
    for (Term table :
         {samples->pixels[0], samples->pixels[1], samples->weights[0],
          samples->weights[1], samples->exists})
      nest.inputs.push_back({table, {at[0], at[axis], at[axis + 2]}});

  // ONNX takes the maximum of the four weighted pixels, and not of their sum.
  bool isMean = node.getChoice("mode", {"avg", "max"}) == "avg";
  Combiner combiner = isMean ? kSum : kMaximum;
  Term pooled = reduce(nest, combiner, boxes.getType(), [&](Terms tables) {
    Terms row = tables.slice(1, 5), column = tables.slice(6, 5);
    Term image = normalizeIndex(tables[0], x.getDim(0)), value;
    for (auto [i, j] : {std::pair(0, 0), {0, 1}, {1, 0}, {1, 1}}) {
      Term share =
          row[2 + i] * column[2 + j] *
          extract(x, {image, builder.index(1), row[i], column[j]}).widen();
      value = value ? combiner.combine(value, share) : share;
    }
    return select(row[4] & column[4], value, combiner.identity);
  });
  Term area = alignWith(rows.count * columns.count, 0, 4);
  return select(area > 0, isMean ? pooled / area : pooled, 0).to(x.getType());
}

ArrayRef<Operator> getRoiAlignOperators() {
  static constexpr Operator operators[] = {
      {"RoiAlign", "float[4] float[2] int[1]", importRoiAlign},
  };
  return operators;
}

} // namespace qdq::importer
