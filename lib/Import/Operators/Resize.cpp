//===- Resize.cpp - Nearest, linear and cubic resampling ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Resizing is separable, so it goes one axis at a time. The positions and
// weights that an output index reads are tables. The formulas for them are
// templates: on doubles they fill a constant, and on terms, for an axis of
// symbolic size, they become code.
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
  int64_t axis;
  Extent from, to;
  /// Absent if it is `to / from`, and depends on the symbols.
  std::optional<double> scale;
  /// The region of interest, as fractions of the axis.
  double start = 0, end = 1;

  bool isStatic() const { return from.isNumber() && to.isNumber(); }
};

/// The sizes of a stretch, as doubles or as f64 terms.
template <typename Real>
struct Lengths {
  Real from, to, scale;
};

/// The node's attributes.
struct Resampler {
  explicit Resampler(Node &node);

  /// The position in the input that an output index stands for.
  template <typename Real>
  Real locate(const Stretch &stretch, Lengths<Real> lengths, Real index) const;
  template <typename Real>
  Real findNearest(const Stretch &stretch, Lengths<Real> lengths,
                   Real index) const;
  /// The weight of an input element at a `distance` from that position.
  template <typename Real>
  Real weigh(Real distance) const;
  /// The input index that a `tap` of the filter reads, and its weight before
  /// the taps are scaled to a sum of 1.
  template <typename Real>
  std::pair<Real, Real> findTap(const Stretch &stretch, Lengths<Real> lengths,
                                Real index, Real tap) const;

  /// Antialiasing widens the filter by as much as the axis shrinks.
  double getSharpness(const Stretch &stretch) const {
    return antialiases ? std::min(*stretch.scale, 1.0) : 1;
  }
  double getRadius(const Stretch &stretch) const {
    return std::ceil((mode == "cubic" ? 2 : 1) / getSharpness(stretch));
  }
  /// The elements of `x` that the taps read, and their weights as [output
  /// index, tap].
  std::pair<Term, Term> readTaps(Term x, const Stretch &stretch,
                                 int64_t numTaps) const;
  Lengths<Term> buildLengths(const Stretch &stretch) const;
  Term getLoop(int64_t loop) const {
    return builder.index(loop).to(ElementType::F64);
  }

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

//===----------------------------------------------------------------------===//
// Formulas
//===----------------------------------------------------------------------===//

static double select(bool condition, double a, double b) {
  return condition ? a : b;
}
static double absolute(double x) { return std::abs(x); }
static double clamp(double x, double low, double high) {
  return std::clamp(x, low, high);
}
static double roundDown(double x) { return std::floor(x); }
static double roundUp(double x) { return std::ceil(x); }
static double roundToF32(double x) { return float(x); }

static Term roundDown(Term x) { return apply<mlir::math::FloorOp>(x); }
static Term roundUp(Term x) { return apply<mlir::math::CeilOp>(x); }
static Term roundToF32(Term x) {
  return x.to(ElementType::F32).to(ElementType::F64);
}

template <typename Real>
Real Resampler::locate(const Stretch &stretch, Lengths<Real> lengths,
                       Real index) const {
  auto [from, to, scale] = lengths;
  if (isLegacy || transform == "asymmetric")
    return index / scale;
  Real length = scale * from, last = from - 1;
  if (transform == "align_corners")
    return select(length > 1, index * last / (length - 1), 0);
  if (transform == "tf_crop_and_resize")
    return stretch.start * last +
           (stretch.end - stretch.start) * last *
               select(length > 1, index / (length - 1), 0.5);
  Real center = (index + 0.5) / scale;
  if (transform == "tf_half_pixel_for_nn")
    return center;
  if (transform == "half_pixel_symmetric")
    center = center + from / 2 * (1 - to / length);
  return transform == "pytorch_half_pixel" ? select(to == 1, 0, center - 0.5)
                                           : center - 0.5;
}

template <typename Real>
Real Resampler::findNearest(const Stretch &stretch, Lengths<Real> lengths,
                            Real index) const {
  // Scales are stated in f32, so 0.4999999978 may be meant as the tie 0.5.
  // Rounding to f32 makes it one again.
  Real position = roundToF32(locate(stretch, lengths, index));
  if (isLegacy ? stretch.scale < 1 : rounding == "ceil")
    position = roundUp(position);
  else if (isLegacy || rounding == "floor")
    position = roundDown(position);
  else
    position = rounding == "round_prefer_ceil" ? roundDown(position + 0.5)
                                               : roundUp(position - 0.5);
  return clamp(position, 0, lengths.from - 1);
}

template <typename Real>
Real Resampler::weigh(Real distance) const {
  Real d = absolute(distance);
  double a = cubicCoefficient;
  if (mode != "cubic")
    return select(d < 1, 1 - d, 0);
  Real near = ((a + 2) * d - (a + 3)) * d * d + 1;
  Real far = a * (((d - 5) * d + 8) * d - 4);
  return select(d <= 1, near, select(d < 2, far, 0));
}

template <typename Real>
std::pair<Real, Real> Resampler::findTap(const Stretch &stretch,
                                         Lengths<Real> lengths, Real index,
                                         Real tap) const {
  Real position = locate(stretch, lengths, index);
  Real source = roundDown(position) - getRadius(stretch) + 1 + tap;
  Real inside = clamp(source, 0, lengths.from - 1);
  Real weight = weigh((source - position) * getSharpness(stretch));
  return {inside,
          excludesOutside ? select(inside == source, weight, 0) : weight};
}

//===----------------------------------------------------------------------===//
// Tables
//===----------------------------------------------------------------------===//

static Lengths<double> getLengths(const Stretch &stretch) {
  return {double(stretch.from.getNumber()), double(stretch.to.getNumber()),
          *stretch.scale};
}

Lengths<Term> Resampler::buildLengths(const Stretch &stretch) const {
  Term from = builder.size(ElementType::F64, stretch.from);
  Term to = builder.size(ElementType::F64, stretch.to);
  return {from, to, stretch.scale ? from.literal(*stretch.scale) : to / from};
}

Term Resampler::copyNearest(Term x, const Stretch &stretch) const {
  // A whole scale has one pattern for all sizes, unless the corners are pinned.
  Stretch sample = stretch;
  std::optional<Extent> ratio = divideExactly(stretch.to, stretch.from);
  int64_t factor = ratio && ratio->isNumber() ? ratio->getNumber() : 0;
  if (!stretch.isStatic() && factor > 0 && transform != "align_corners" &&
      transform != "tf_crop_and_resize")
    sample = {stretch.axis, 3, 3 * factor, stretch.scale};

  Numbers sources;
  if (sample.isStatic()) {
    bool isRepetition = ratio.has_value();
    for (int64_t index : llvm::seq(sample.to.getNumber())) {
      sources.push_back(findNearest<double>(sample, getLengths(sample), index));
      isRepetition = isRepetition && sources.back() == index / factor;
    }
    if (isRepetition)
      return repeat(x, stretch.axis, factor);
  }
  if (stretch.isStatic())
    return gather(x, stretch.axis, builder.integers(sources));
  return gather(x, stretch.axis, builder.generate({{stretch.to}}, [&](Terms) {
    return findNearest(stretch, buildLengths(stretch), getLoop(0))
        .to(ElementType::I64);
  }));
}

std::pair<Term, Term> Resampler::readTaps(Term x, const Stretch &stretch,
                                          int64_t numTaps) const {
  if (!stretch.isStatic()) {
    auto findOwnTap = [&] {
      Lengths<Term> lengths = buildLengths(stretch);
      Term index = getLoop(0);
      return findTap(stretch, lengths, index, getLoop(1));
    };
    Nest nest{{stretch.to, numTaps}};
    Term sources = builder.generate(
        nest, [&](Terms) { return findOwnTap().first.to(ElementType::I64); });
    Term weights =
        builder.generate(nest, [&](Terms) { return findOwnTap().second; });
    return {gather(x, stretch.axis, sources),
            (weights / sum(weights, 1)).to(x.getType())};
  }

  Numbers sources, shape = {stretch.to.getNumber(), numTaps};
  SmallVector<double> weights;
  for (int64_t index : llvm::seq(shape[0])) {
    double total = 0;
    for (int64_t tap : llvm::seq(numTaps)) {
      auto [source, weight] =
          findTap<double>(stretch, getLengths(stretch), index, tap);
      sources.push_back(source);
      weights.push_back(weight);
      total += weight;
    }
    for (double &weight : llvm::MutableArrayRef(weights).take_back(numTaps))
      weight /= total;
  }
  return {gather(x, stretch.axis, builder.integers(sources, shape)),
          builder.constant(Tensor::fromDoubles({x.getType(), shape}, weights))};
}

Term Resampler::interpolate(Term x, const Stretch &stretch) const {
  if (antialiases && !stretch.scale) {
    builder.expect(
        false,
        "expected the width of the filter to be known at compile time; {0}",
        adviseFixing({stretch.from, stretch.to}));
    return x;
  }
  double numTaps = 2 * getRadius(stretch);
  if (!builder.expect(numTaps * std::max<int64_t>(stretch.to.getMin(), 1) <=
                          kMaxFilterTaps,
                      "the filter is too wide"))
    return x;
  auto [taps, filter] = readTaps(x, stretch, numTaps);
  Term weighted = taps * alignWith(filter, stretch.axis, taps.getRank());
  return reshapeAxes(sum(weighted, stretch.axis + 1), stretch.axis + 1, 1, {});
}

/// Replaces what lies outside the input, which only cropping can reach.
Term Resampler::extrapolate(Term y, const Stretch &stretch) const {
  auto isWithin = [&](auto lengths, auto index) {
    auto position = locate(stretch, lengths, index);
    return clamp(position, 0, lengths.from - 1) == position;
  };
  Term isInside;
  if (stretch.isStatic()) {
    Tensor table({ElementType::Bool, {stretch.to.getNumber()}});
    for (int64_t index : llvm::seq(stretch.to.getNumber()))
      table.setBits(index, isWithin(getLengths(stretch), double(index)));
    isInside = builder.constant(table);
  } else {
    isInside = builder.generate({{stretch.to}}, [&](Terms) {
      return isWithin(buildLengths(stretch), getLoop(0));
    });
  }
  return select(alignWith(isInside, stretch.axis, y.getRank()), y,
                outsideValue);
}

//===----------------------------------------------------------------------===//
// The operators
//===----------------------------------------------------------------------===//

/// `floor(size * scale)`, multiplied in f32 as exporters do: 10 * 0.7f is 7
/// there, and 6.99 in f64.
static Extent scaleSize(Builder &builder, const Extent &size, double scale) {
  // A symbol is multiplied by the fraction that the scale was rounded from, if
  // it is so close that a whole product rounds to itself.
  constexpr int64_t kMaxDenominator = 1024;
  for (int64_t parts = 1; !size.isNumber() && parts <= kMaxDenominator;
       ++parts) {
    double taken = std::round(scale * parts), error = scale * parts / taken - 1;
    if (-0x1p-25 <= error && error <= 0x1p-24)
      if (std::optional<Extent> product = multiplyChecked(size, int64_t(taken)))
        return *product / parts;
  }
  return int64_t(std::floor(
      float(builder.expectNumber(
                size, "a size that is scaled by no simple fraction") *
            scale)));
}

/// Stretches to the given `sizes`, or as near as keeps the aspect ratio.
static void fitSizes(Node &node, llvm::MutableArrayRef<Stretch> stretches,
                     ArrayRef<Extent> sizes, StringRef policy) {
  SmallVector<double> scales;
  for (auto [stretch, size] : llvm::zip_equal(stretches, sizes)) {
    stretch.to = size;
    if (policy != "stretch") {
      const char *what = "a size whose aspect ratio is kept";
      stretch.from = node.builder.expectNumber(stretch.from, what);
      stretch.to = node.builder.expectNumber(size, what);
    }
    if (stretch.isStatic())
      stretch.scale = scales.emplace_back(double(stretch.to.getNumber()) /
                                          stretch.from.getNumber());
    else if (auto ratio = divideExactly(size, stretch.from);
             ratio && ratio->isNumber())
      stretch.scale = ratio->getNumber();
  }
  if (policy == "stretch")
    return;
  for (Stretch &stretch : stretches) {
    stretch.scale = policy == "not_larger" ? *llvm::min_element(scales)
                                           : *llvm::max_element(scales);
    stretch.to = int64_t(std::clamp(
        std::round(stretch.from.getNumber() * *stretch.scale), -1.0, 0x1p60));
  }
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
  Shape sizes = node.getExtents(3, "sizes");
  SmallVector<double> region;
  node.expect(scales.empty() || sizes.empty(),
              "expected scales or sizes, but got both");
  if (crops)
    region = node.getConstantFloats(1, "roi");
  else if (node.opset >= 11)
    node.ignoreInputs({1});
  StringRef policy = node.getChoice("keep_aspect_ratio_policy",
                                    {"stretch", "not_larger", "not_smaller"});
  size_t count = axes.size();
  if (!node.expect((sizes.empty() ? scales.size() : sizes.size()) == count,
                   "expected scales or sizes for {0} axes", count) ||
      !node.expect(!crops || region.size() == 2 * count,
                   "expected roi to have {0} values", 2 * count) ||
      !node.expect(
          llvm::all_of(region, [](double v) { return std::abs(v) < 1e9; }),
          "expected roi to be finite") ||
      !node.expect(x.getNumElements() != 0, "cannot resize an empty tensor"))
    return {};

  SmallVector<Stretch> stretches;
  for (auto [i, axis] : llvm::enumerate(axes)) {
    Stretch &stretch =
        stretches.emplace_back(Stretch{axis, x.getDim(axis), 0, std::nullopt});
    if (crops)
      std::tie(stretch.start, stretch.end) =
          std::pair(region[i], region[count + i]);
    if (!sizes.empty())
      continue;
    stretch.scale = scales[i];
    if (0 < scales[i] && scales[i] <= kMaxStatedSize)
      stretch.to = scaleSize(node.builder, stretch.from, scales[i]);
  }
  if (!sizes.empty())
    fitSizes(node, stretches, sizes, policy);
  for (const Stretch &stretch : stretches) {
    double scale = stretch.scale.value_or(1);
    if (!node.expect(0 < scale && scale <= kMaxStatedSize &&
                         stretch.to.getMin() <= kMaxStatedSize,
                     "cannot resize axis {0} by a factor of {1}", stretch.axis,
                     scale) ||
        !node.builder.expectValid(x.getType(), stretch.to))
      return {};
  }
  llvm::erase_if(stretches, [&](const Stretch &stretch) {
    return !crops && stretch.scale == 1;
  });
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

ArrayRef<Operator> getResizeOperators() {
  static constexpr Operator operators[] = {
      {"Resize", "ordered float? float? int?", importResize},
      {"Upsample", "ordered float?", importUpsample},
  };
  return operators;
}

} // namespace qdq::importer
