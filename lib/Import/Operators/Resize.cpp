//===- Resize.cpp - Nearest, linear and cubic resampling ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Resizing is separable, so it goes one axis at a time. The positions and
// weights that an output index reads are worked out here, as tables.
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Formulas.h"
#include "Import/Limits.h"
#include "Import/OperatorTable.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace qdq::importer {
namespace {
/// One axis to resize.
struct Stretch {
  int64_t axis, from, to;
  double scale;
  /// The region of interest, as fractions of the axis.
  double start = 0, end = 1;
};

/// The node's attributes.
struct Resampler {
  explicit Resampler(Node &node);

  /// The position in the input that an output index stands for.
  double locate(const Stretch &stretch, int64_t index) const;
  double roundToNearest(double position, const Stretch &stretch) const;
  /// The weight of an input element at a `distance` from that position.
  double weigh(double distance) const;

  Term copyNearest(Term x, const Stretch &stretch) const;
  Term interpolate(Term x, const Stretch &stretch) const;
  Term extrapolate(Term y, const Stretch &stretch) const;

  Builder &builder;
  StringRef mode, transform, rounding;
  double cubicCoefficient, outsideValue;
  bool excludesOutside, antialiases;
  /// Before opset 11, there was one transform and one way to round.
  bool isLegacy;
};
} // namespace

Resampler::Resampler(Node &node)
    : builder(node.builder),
      mode(node.getChoice("mode", {"nearest", "linear", "bilinear", "cubic"})),
      transform(node.getChoice("coordinate_transformation_mode",
                               {"half_pixel", "half_pixel_symmetric",
                                "pytorch_half_pixel", "tf_half_pixel_for_nn",
                                "align_corners", "asymmetric",
                                "tf_crop_and_resize"})),
      rounding(node.getChoice(
          "nearest_mode",
          {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
      cubicCoefficient(node.getFloat("cubic_coeff_a", -0.75)),
      outsideValue(node.getFloat("extrapolation_value", 0)),
      excludesOutside(node.getFlag("exclude_outside")),
      antialiases(node.getFlag("antialias")), isLegacy(node.opset < 11) {
  node.expect(!isLegacy || (transform == "half_pixel" &&
                            rounding == "round_prefer_floor"),
              "expected opset 11 or later for coordinate_transformation_mode "
              "and nearest_mode");
}

double Resampler::locate(const Stretch &stretch, int64_t index) const {
  double length = stretch.scale * stretch.from, last = stretch.from - 1;
  if (isLegacy || transform == "asymmetric")
    return index / stretch.scale;
  if (transform == "align_corners")
    return length > 1 ? index * last / (length - 1) : 0;
  if (transform == "tf_crop_and_resize")
    return stretch.start * last + (stretch.end - stretch.start) * last *
                                      (length > 1 ? index / (length - 1) : 0.5);
  double center = (index + 0.5) / stretch.scale;
  if (transform == "tf_half_pixel_for_nn")
    return center;
  if (transform == "half_pixel_symmetric")
    center += stretch.from / 2.0 * (1 - stretch.to / length);
  return transform == "pytorch_half_pixel" && stretch.to == 1 ? 0
                                                              : center - 0.5;
}

double Resampler::roundToNearest(double position,
                                 const Stretch &stretch) const {
  // Scales are stated in f32, so 0.4999999978 may be meant as the tie 0.5.
  // Rounding to f32 makes it one again.
  position = float(position);
  if (isLegacy ? stretch.scale < 1 : rounding == "ceil")
    return std::ceil(position);
  if (isLegacy || rounding == "floor")
    return std::floor(position);
  return rounding == "round_prefer_ceil" ? std::floor(position + 0.5)
                                         : std::ceil(position - 0.5);
}

double Resampler::weigh(double distance) const {
  double d = std::abs(distance), a = cubicCoefficient;
  if (mode != "cubic")
    return std::max(1 - d, 0.0);
  if (d <= 1)
    return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

static int64_t clampToAxis(double position, const Stretch &stretch) {
  return std::clamp<double>(position, 0, stretch.from - 1);
}

Term Resampler::copyNearest(Term x, const Stretch &stretch) const {
  int64_t factor = stretch.to / stretch.from;
  bool isRepetition = stretch.to % stretch.from == 0;
  Shape sources;
  for (int64_t index : llvm::seq(stretch.to)) {
    sources.push_back(
        clampToAxis(roundToNearest(locate(stretch, index), stretch), stretch));
    isRepetition = isRepetition && sources.back() == index / factor;
  }
  return isRepetition ? repeat(x, stretch.axis, factor)
                      : gather(x, stretch.axis, builder.integers(sources));
}

Term Resampler::interpolate(Term x, const Stretch &stretch) const {
  // Antialiasing widens the filter by as much as the axis shrinks.
  double sharpness = antialiases ? std::min(stretch.scale, 1.0) : 1;
  double radius = std::ceil((mode == "cubic" ? 2 : 1) / sharpness);
  if (!builder.expect(2 * radius * std::max<int64_t>(stretch.to, 1) <=
                          kMaxFilterTaps,
                      "the filter is too wide"))
    return x;
  int64_t numTaps = 2 * radius;
  Shape sources;
  SmallVector<double> weights;
  for (int64_t index : llvm::seq(stretch.to)) {
    double position = locate(stretch, index), total = 0;
    for (int64_t tap : llvm::seq(numTaps)) {
      double source = std::floor(position) - radius + 1 + tap;
      sources.push_back(clampToAxis(source, stretch));
      bool isExcluded = excludesOutside && sources.back() != source;
      weights.push_back(isExcluded ? 0
                                   : weigh((source - position) * sharpness));
      total += weights.back();
    }
    for (double &weight : llvm::MutableArrayRef(weights).take_back(numTaps))
      weight /= total;
  }

  Shape shape = {stretch.to, numTaps};
  Term taps = gather(x, stretch.axis, builder.integers(sources, shape));
  Term filter =
      builder.constant(Tensor::fromDoubles({x.getType(), shape}, weights));
  Term weighted = taps * alignWith(filter, stretch.axis, taps.getRank());
  return reshapeAxes(sum(weighted, stretch.axis + 1), stretch.axis + 1, 1, {});
}

/// Replaces what lies outside the input, which only cropping can reach.
Term Resampler::extrapolate(Term y, const Stretch &stretch) const {
  Tensor isInside({ElementType::Bool, {stretch.to}});
  for (int64_t index : llvm::seq(stretch.to)) {
    double position = locate(stretch, index);
    isInside.setBits(index, 0 <= position && position <= stretch.from - 1);
  }
  return select(
      alignWith(builder.constant(isInside), stretch.axis, y.getRank()), y,
      outsideValue);
}

/// The axes to resize, from either `scales` or `sizes`.
static SmallVector<Stretch> readStretches(Node &node, bool crops) {
  Term x = node[0];
  Axes axes = node.normalizeAxes(node.getInts("axes"), x.getRank());
  if (axes.empty())
    axes = getAxisRange(0, x.getRank());
  SmallVector<double> scales =
      node.has("scales")
          ? node.getFloats("scales")
          : node.getConstantFloats(node.opset < 11 ? 1 : 2, "scales");
  SmallVector<double> sizes = node.getConstantFloats(3, "sizes"), region;
  node.expect(scales.empty() || sizes.empty(),
              "expected scales or sizes, but got both");
  if (crops)
    region = node.getConstantFloats(1, "roi");
  else if (node.opset >= 11)
    node.ignoreInputs({1});
  StringRef policy = node.getChoice("keep_aspect_ratio_policy",
                                    {"stretch", "not_larger", "not_smaller"});
  size_t count = axes.size();
  if (!node.expect((sizes.empty() ? scales : sizes).size() == count,
                   "expected scales or sizes for {0} axes", count) ||
      !node.expect(!crops || region.size() == 2 * count,
                   "expected roi to have {0} values", 2 * count) ||
      !node.expect(
          llvm::all_of(region, [](double v) { return std::abs(v) < 1e9; }),
          "expected roi to be finite") ||
      !node.expect(x.getNumElements() > 0, "cannot resize an empty tensor"))
    return {};

  if (!sizes.empty()) {
    scales.clear();
    for (auto [axis, size] : llvm::zip_equal(axes, sizes))
      scales.push_back(size / x.getDim(axis));
    if (policy != "stretch")
      scales.assign(count, policy == "not_larger" ? *llvm::min_element(scales)
                                                  : *llvm::max_element(scales));
  }
  SmallVector<Stretch> stretches;
  for (auto [i, axis, scale] : llvm::enumerate(axes, scales)) {
    int64_t from = x.getDim(axis);
    // Multiply in f32, as exporters do: 10 * 0.7f is 7 there, and 6.99 in f64.
    double to = sizes.empty() ? std::floor(float(from * scale))
                              : std::round(from * scale);
    if (!node.expect(scale > 0 && to <= kMaxStatedSize,
                     "cannot resize axis {0} by a factor of {1}", axis, scale))
      return {};
    if (crops)
      stretches.push_back(
          {axis, from, int64_t(to), scale, region[i], region[count + i]});
    else if (scale != 1)
      stretches.push_back({axis, from, int64_t(to), scale});
  }
  return stretches;
}

static Outputs importResize(Node &node) {
  Resampler resampler(node);
  bool crops = resampler.transform == "tf_crop_and_resize";
  bool copies = resampler.mode == "nearest";
  SmallVector<Stretch> stretches = readStretches(node, crops);
  Term x = node[0];
  Term y = copies ? x : x.to(x.isFloat() ? x.getWideType() : ElementType::F32);
  for (const Stretch &stretch : stretches)
    y = copies ? resampler.copyNearest(y, stretch)
               : resampler.interpolate(y, stretch);
  if (crops && !node.hasFailed())
    for (const Stretch &stretch : stretches)
      y = resampler.extrapolate(y, stretch);
  if (copies || x.isFloat())
    return y.to(x.getType());
  // A cubic filter overshoots.
  return clamp(y, x.literal(-kInfinity).to(y.getType()),
               x.literal(kInfinity).to(y.getType()))
      .to(x.getType());
}

static Outputs importUpsample(Node &node) {
  node.opset = 10;
  return importResize(node);
}

/// Where a grid's coordinate, which spans -1 to 1, lies on an axis of `size`.
static Term placeOnAxis(Term coordinate, int64_t size, StringRef padding,
                        bool alignsCorners) {
  double low = alignsCorners ? 0 : -0.5, span = size - alignsCorners;
  Term distance = (coordinate + 1) * (span / 2);
  if (padding == "reflection" && span > 0)
    distance = span - absolute(absolute(distance) % (2 * span) - span);
  // The bounds also keep the conversion to an index defined, and drop a NaN.
  double margin = padding == "zeros" ? 2 : 0;
  Term position = distance + low;
  return select(position > -margin, minimum(position, size - 1 + margin),
                -margin);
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
  if (!node.expect(numAxes <= 3 && grid.getRank() == rank &&
                       grid.getDim(0) == x.getDim(0) &&
                       grid.getDim(-1) == numAxes,
                   "a grid of shape {0} does not fit an input of shape {1}",
                   formatList(grid.getShape()), formatList(x.getShape())))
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
        int64_t size = x.getDim(2 + i);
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

ArrayRef<Operator> getResizeOperators() {
  static constexpr Operator operators[] = {
      {"Resize", "ordered float? float? int?", importResize},
      {"Upsample", "ordered float?", importUpsample},
      {"GridSample", "float[3+] float[3+]", importGridSample, "not cubic"},
  };
  return operators;
}

} // namespace qdq::importer
