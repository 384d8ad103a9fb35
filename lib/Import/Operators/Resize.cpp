//===- Resize.cpp - Nearest, linear and cubic resampling ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Resizing is separable, so it goes one axis at a time. The positions and
// weights that an output index reads are tables. The formulas for them are
// templates: on doubles they fill a constant, and on terms, for an axis of
// symbolic size or a scale that is data, they become code.
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Formulas.h"
#include "Import/Limits.h"
#include "Import/OperatorTable.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace qdq::importer {
namespace {
/// A scale, or an end of the region of interest.
struct Parameter {
  /// Within a body.
  Term load(Builder &builder) const {
    return known ? builder.scalar(ElementType::F64, *known) : extract(cell, {});
  }

  std::optional<double> known = std::nullopt;
  /// Otherwise, an f64 tensor of rank 0.
  Term cell = {};
};

/// One axis to resize.
struct Stretch {
  int64_t axis;
  Extent from, to;
  Parameter scale;
  /// The region of interest, as fractions of the axis.
  Parameter start = {0.0}, end = {1.0};

  bool isStatic() const {
    return from.isNumber() && to.isNumber() && scale.known && start.known &&
           end.known;
  }
};

/// The numbers of a stretch, as doubles or as f64 terms.
template <typename Real>
struct Lengths {
  Real from, to, scale, start, end;
};

/// The node's attributes.
struct Resampler {
  explicit Resampler(Node &node);

  /// The position in the input that an output index stands for.
  template <typename Real>
  Real locate(Lengths<Real> lengths, Real index) const;
  template <typename Real>
  Real findNearest(Lengths<Real> lengths, Real index) const;
  /// The weight of an input element at a `distance` from that position.
  template <typename Real>
  Real weigh(Real distance) const;
  /// The input index that a `tap` of the filter reads, and its weight before
  /// the taps are scaled to a sum of 1.
  template <typename Real>
  std::pair<Real, Real> findTap(Lengths<Real> lengths, Real index,
                                Real tap) const;
  /// Antialiasing widens the filter by as much as the axis shrinks.
  template <typename Real>
  Real getSharpness(Real scale) const;
  template <typename Real>
  Real getRadius(Real scale) const;

  Extent countTaps(const Stretch &stretch) const;
  /// The elements of `x` that the taps read, and their weights as [output
  /// index, tap].
  std::pair<Term, Term> readTaps(Term x, const Stretch &stretch) const;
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
Real Resampler::locate(Lengths<Real> lengths, Real index) const {
  auto [from, to, scale, start, end] = lengths;
  if (isLegacy || transform == "asymmetric")
    return index / scale;
  Real length = scale * from, last = from - 1;
  if (transform == "align_corners")
    return select(length > 1, index * last / (length - 1), 0);
  if (transform == "tf_crop_and_resize")
    return start * last +
           (end - start) * last * select(length > 1, index / (length - 1), 0.5);
  Real center = (index + 0.5) / scale;
  if (transform == "tf_half_pixel_for_nn")
    return center;
  if (transform == "half_pixel_symmetric")
    center = center + from / 2 * (1 - to / length);
  return transform == "pytorch_half_pixel" ? select(to == 1, 0, center - 0.5)
                                           : center - 0.5;
}

template <typename Real>
Real Resampler::findNearest(Lengths<Real> lengths, Real index) const {
  // Scales are stated in f32, so 0.4999999978 may be meant as the tie 0.5.
  // Rounding to f32 makes it one again.
  Real position = roundToF32(locate(lengths, index));
  if (isLegacy)
    position =
        select(lengths.scale < 1, roundUp(position), roundDown(position));
  else if (rounding == "ceil")
    position = roundUp(position);
  else if (rounding == "floor")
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
Real Resampler::getSharpness(Real scale) const {
  return clamp(scale, antialiases ? 0 : 1, 1);
}

template <typename Real>
Real Resampler::getRadius(Real scale) const {
  return roundUp((mode == "cubic" ? 2 : 1) / getSharpness(scale));
}

template <typename Real>
std::pair<Real, Real> Resampler::findTap(Lengths<Real> lengths, Real index,
                                         Real tap) const {
  Real position = locate(lengths, index);
  Real source = roundDown(position) - getRadius(lengths.scale) + 1 + tap;
  Real inside = clamp(source, 0, lengths.from - 1);
  Real weight = weigh((source - position) * getSharpness(lengths.scale));
  return {inside,
          excludesOutside ? select(inside == source, weight, 0) : weight};
}

//===----------------------------------------------------------------------===//
// Tables
//===----------------------------------------------------------------------===//

static Lengths<double> getLengths(const Stretch &stretch) {
  return {double(stretch.from.getNumber()), double(stretch.to.getNumber()),
          *stretch.scale.known, *stretch.start.known, *stretch.end.known};
}

Lengths<Term> Resampler::buildLengths(const Stretch &stretch) const {
  Term from = builder.size(ElementType::F64, stretch.from);
  Term to = builder.size(ElementType::F64, stretch.to);
  return {from, to, stretch.scale.load(builder), stretch.start.load(builder),
          stretch.end.load(builder)};
}

Term Resampler::copyNearest(Term x, const Stretch &stretch) const {
  // A whole scale has one pattern for all sizes, unless the corners are pinned.
  Stretch sample = stretch;
  std::optional<Extent> ratio = divideExactly(stretch.to, stretch.from);
  int64_t factor = ratio && ratio->isNumber() ? ratio->getNumber() : 0;
  if (!stretch.isStatic() && factor > 0 && stretch.scale.known == factor &&
      transform != "align_corners" && transform != "tf_crop_and_resize")
    sample = {stretch.axis, 3, 3 * factor, stretch.scale};

  Numbers sources;
  if (sample.isStatic()) {
    bool isRepetition = ratio.has_value();
    for (int64_t index : llvm::seq(sample.to.getNumber())) {
      sources.push_back(findNearest<double>(getLengths(sample), index));
      isRepetition = isRepetition && sources.back() == index / factor;
    }
    if (isRepetition)
      return repeat(x, stretch.axis, factor);
  }
  if (stretch.isStatic())
    return gather(x, stretch.axis, builder.integers(sources));
  return gather(x, stretch.axis, builder.generate({{stretch.to}}, [&](Terms) {
    return findNearest(buildLengths(stretch), getLoop(0)).to(ElementType::I64);
  }));
}

Extent Resampler::countTaps(const Stretch &stretch) const {
  int64_t most = kMaxFilterTaps / std::max<int64_t>(stretch.to.getMin(), 1);
  if (antialiases && !stretch.scale.known) {
    Term count = computeCell(builder, [&] {
      Term scale = stretch.scale.load(builder);
      // An axis that shrinks to nothing needs no filter.
      Term radius = select(scale > 0, getRadius(scale), 1);
      return minimum(2 * radius, 0x1p60).to(ElementType::I64);
    });
    return builder.readSize(count, most,
                            builder.nameSize(stretch.axis) + " taps");
  }
  double count = 2 * getRadius(stretch.scale.known.value_or(1));
  return builder.expect(count <= most, "the filter is too wide")
             ? int64_t(count)
             : 1;
}

std::pair<Term, Term> Resampler::readTaps(Term x,
                                          const Stretch &stretch) const {
  Extent numTaps = countTaps(stretch);
  if (!stretch.isStatic()) {
    auto findOwnTap = [&] {
      Lengths<Term> lengths = buildLengths(stretch);
      Term index = getLoop(0);
      return findTap(lengths, index, getLoop(1));
    };
    Nest nest{{stretch.to, numTaps}};
    Term sources = builder.generate(
        nest, [&](Terms) { return findOwnTap().first.to(ElementType::I64); });
    Term weights =
        builder.generate(nest, [&](Terms) { return findOwnTap().second; });
    return {gather(x, stretch.axis, sources),
            (weights / sum(weights, 1)).to(x.getType())};
  }

  Numbers sources, shape = {stretch.to.getNumber(), numTaps.getNumber()};
  SmallVector<double> weights;
  for (int64_t index : llvm::seq(shape[0])) {
    double total = 0;
    for (int64_t tap : llvm::seq(shape[1])) {
      auto [source, weight] = findTap<double>(getLengths(stretch), index, tap);
      sources.push_back(source);
      weights.push_back(weight);
      total += weight;
    }
    for (double &weight : llvm::MutableArrayRef(weights).take_back(shape[1]))
      weight /= total;
  }
  return {gather(x, stretch.axis, builder.integers(sources, shape)),
          builder.constant(Tensor::fromDoubles({x.getType(), shape}, weights))};
}

Term Resampler::interpolate(Term x, const Stretch &stretch) const {
  if (builder.hasFailed())
    return x;
  auto [taps, filter] = readTaps(x, stretch);
  Term weighted = taps * alignWith(filter, stretch.axis, taps.getRank());
  return reshapeAxes(sum(weighted, stretch.axis + 1), stretch.axis + 1, 1, {});
}

/// Replaces what lies outside the input, which only cropping can reach.
Term Resampler::extrapolate(Term y, const Stretch &stretch) const {
  auto isWithin = [&](auto lengths, auto index) {
    auto position = locate(lengths, index);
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

static SmallVector<Parameter> getParameters(Node &node, size_t index) {
  Term list = node[index];
  SmallVector<Parameter> parameters;
  if (!list)
    return parameters;
  if (std::optional<Tensor> known = node.values.evaluateSizes(list)) {
    for (int64_t position : llvm::seq(known->getNumElements()))
      parameters.push_back({known->getDouble(position)});
    return parameters;
  }
  list = node.values.getCurrent(list);
  for (auto [position, known] :
       llvm::enumerate(node.values.data.peekFloats(list)))
    parameters.push_back({known, getCell(list, position).to(ElementType::F64)});
  return parameters;
}

/// Reads the new size that `compute` gives as a whole f64, from the old size
/// and the scale.
static Extent readNewSize(Builder &builder, const Stretch &stretch,
                          llvm::function_ref<Term(Term, Term)> compute) {
  Term size = computeCell(builder, [&] {
    Term from = builder.size(ElementType::F64, stretch.from);
    Term to = compute(from, stretch.scale.load(builder));
    return select(to > 0, minimum(to, 0x1p60), 0).to(ElementType::I64);
  });
  return builder.readSize(size, {}, builder.nameSize(stretch.axis));
}

/// `floor(size * scale)`, multiplied in f32 as exporters do: 10 * 0.7f is 7
/// there, and 6.99 in f64.
static Extent scaleSize(Builder &builder, const Stretch &stretch) {
  auto multiply = [](auto size, auto scale) {
    return roundDown(roundToF32(size * scale));
  };
  if (!stretch.scale.known) {
    assertOfEach(
        stretch.scale.cell, [](Term scale) { return scale > 0; },
        "expected a positive scale");
    return readNewSize(builder, stretch, multiply);
  }
  double scale = *stretch.scale.known;
  if (!(0 < scale && scale <= kMaxStatedSize))
    return 0;
  if (stretch.from.isNumber())
    return int64_t(multiply(double(stretch.from.getNumber()), scale));

  // A symbol is multiplied by the fraction that the scale was rounded from, if
  // it is so close that a whole product rounds to itself.
  constexpr int64_t kMaxDenominator = 1024;
  for (int64_t parts = 1; parts <= kMaxDenominator; ++parts) {
    double taken = std::round(scale * parts), error = scale * parts / taken - 1;
    if (-0x1p-25 <= error && error <= 0x1p-24)
      if (std::optional<Extent> product =
              multiplyChecked(stretch.from, int64_t(taken)))
        return *product / parts;
  }
  return readNewSize(builder, stretch, multiply);
}

static Parameter getRatio(Builder &builder, const Extent &to,
                          const Extent &from) {
  if (to.isNumber() && from.isNumber())
    return {double(to.getNumber()) / from.getNumber()};
  if (auto ratio = divideExactly(to, from); ratio && ratio->isNumber())
    return {ratio->getNumber()};
  return {std::nullopt, computeCell(builder, [&] {
            return builder.size(ElementType::F64, to) / from;
          })};
}

/// Gives all axes the least of their scales, or the greatest.
static void keepAspectRatio(Builder &builder,
                            llvm::MutableArrayRef<Stretch> stretches,
                            bool takesLeast) {
  Parameter common = stretches.front().scale;
  for (const Stretch &stretch : stretches.drop_front()) {
    auto choose = [&](auto a, auto b) {
      return select(takesLeast ? a < b : a > b, a, b);
    };
    if (common.known && stretch.scale.known)
      common = {choose(*common.known, *stretch.scale.known)};
    else
      common = {std::nullopt, computeCell(builder, [&] {
                  Term earlier = common.load(builder);
                  return choose(earlier, stretch.scale.load(builder));
                })};
  }
  auto multiply = [](auto size, auto scale) {
    return roundDown(size * scale + 0.5);
  };
  for (Stretch &stretch : stretches) {
    stretch.scale = common;
    if (common.known && stretch.from.isNumber())
      stretch.to = int64_t(std::clamp(
          multiply(stretch.from.getNumber(), *common.known), -1.0, 0x1p60));
    else
      stretch.to = readNewSize(builder, stretch, multiply);
  }
}

/// The axes to resize, from either `scales` or `sizes`.
static SmallVector<Stretch> readStretches(Node &node, bool crops) {
  Builder &builder = node.builder;
  Term x = node[0];
  Axes axes = node.normalizeAxes(node.getInts("axes"), x.getRank());
  if (axes.empty())
    axes = getAxisRange(0, x.getRank());
  SmallVector<Parameter> scales, region;
  if (size_t input = node.opset < 11 ? 1 : 2; node[input])
    scales = getParameters(node, input);
  else
    for (double scale : node.getFloats("scales"))
      scales.push_back({scale});
  Shape sizes = node.getExtents(3, "sizes");
  node.expect(scales.empty() || sizes.empty(),
              "expected scales or sizes, but got both");
  if (crops)
    region = getParameters(node, 1);
  else if (node.opset >= 11)
    node.ignoreInputs({1});
  StringRef policy = node.getChoice("keep_aspect_ratio_policy",
                                    {"stretch", "not_larger", "not_smaller"});
  size_t count = axes.size();
  auto isFinite = [](const Parameter &end) {
    return std::abs(end.known.value_or(0)) < 1e9;
  };
  if (!node.expect((sizes.empty() ? scales.size() : sizes.size()) == count,
                   "expected scales or sizes for {0} axes", count) ||
      !node.expect(!crops || region.size() == 2 * count,
                   "expected roi to have {0} values", 2 * count) ||
      !node.expect(llvm::all_of(region, isFinite),
                   "expected roi to be finite") ||
      !node.expect(x.getNumElements() != 0, "cannot resize an empty tensor"))
    return {};

  SmallVector<Stretch> stretches;
  for (auto [i, axis] : llvm::enumerate(axes)) {
    Extent from = x.getDim(axis);
    Stretch &stretch = stretches.emplace_back(
        Stretch{axis, from, 0,
                sizes.empty() ? scales[i] : getRatio(builder, sizes[i], from)});
    stretch.to = sizes.empty() ? scaleSize(builder, stretch) : sizes[i];
    if (crops)
      std::tie(stretch.start, stretch.end) =
          std::pair(region[i], region[count + i]);
  }
  if (!sizes.empty() && policy != "stretch")
    keepAspectRatio(builder, stretches, policy == "not_larger");
  for (const Stretch &stretch : stretches) {
    double scale = stretch.scale.known.value_or(1);
    if (!node.expect(0 < scale && scale <= kMaxStatedSize &&
                         stretch.to.getMin() <= kMaxStatedSize,
                     "cannot resize axis {0} by a factor of {1}", stretch.axis,
                     scale) ||
        !builder.expectValid(x.getType(), stretch.to))
      return {};
  }
  llvm::erase_if(stretches, [&](const Stretch &stretch) {
    return !crops && stretch.scale.known == 1;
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
