//===- PageChart.cpp - The page's section on --verify ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/Report/PageChart.h"

#include "Support/Text.h"

#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace llvm;
using namespace qdq;

/// The decimal logarithm of the error's norm over the values'. Minus infinity
/// if there is no error, and nothing for integers that differ.
static std::optional<double> getLogError(const Comparison &comparison) {
  if (comparison.numDifferent == 0)
    return -INFINITY;
  if (!comparison.decibels)
    return std::nullopt;
  return std::isnan(*comparison.decibels) ? INFINITY
                                          : *comparison.decibels / -20;
}

static std::string describeError(const Comparison &comparison) {
  if (comparison.numDifferent == 0)
    return "none";
  std::string text = formatv("{0:N} of {1:N} differ", comparison.numDifferent,
                             comparison.numElements);
  std::optional<double> error = getLogError(comparison);
  if (!error)
    return text;
  return formatv("{0}; {1}",
                 *error == INFINITY
                     ? "infinite"
                     : formatv("{0:e1}", std::pow(10, *error)).str(),
                 text);
}

static std::string toPercent(double percent) {
  return formatv("{0:f2}%", percent);
}

namespace {
/// Places errors on a logarithmic axis, above a line for those that are zero.
/// Places are percentages, so the chart fits any window and its text keeps its
/// size.
class ErrorAxis {
public:
  explicit ErrorAxis(ArrayRef<LayerError> layers);

  std::string place(double logError) const {
    if (logError == -INFINITY)
      return toPercent(100);
    double clamped = std::clamp<double>(logError, lowest, highest);
    return toPercent(kLowestPlace * (highest - clamped) / (highest - lowest));
  }
  json::Array getTicks() const;

private:
  static constexpr double kLowestPlace = 86;
  int lowest = -7, highest = -4;
};
} // namespace

ErrorAxis::ErrorAxis(ArrayRef<LayerError> layers) {
  for (const LayerError &layer : layers) {
    for (const Comparison *comparison : {&layer.alone, &layer.accumulated}) {
      std::optional<double> error = getLogError(*comparison);
      if (!error || *error == -INFINITY)
        continue;
      double clamped = std::clamp(*error, -10.0, 1.0);
      lowest = std::min<int>(lowest, std::floor(clamped));
      highest = std::max<int>(highest, std::ceil(clamped));
    }
  }
}

json::Array ErrorAxis::getTicks() const {
  json::Array ticks{json::Object{{"y", place(-INFINITY)}, {"label", "none"}}};
  for (int power = lowest; power <= highest; ++power)
    ticks.push_back(json::Object{
        {"y", place(power)},
        {"label", power == 0 ? "1" : formatv("1e{0}", power).str()}});
  return ticks;
}

static std::string judge(const Verification &verification) {
  if (verification.passed)
    return "The outputs agree with the reference.";
  if (!verification.layer)
    return "The outputs differ from the reference, though no layer does when "
           "each is observed.";
  return "The outputs differ from the reference. The first layer to diverge "
         "is " +
         toUTF8(verification.layer->name) + ".";
}

json::Object report::chartVerification(const Verification &verification) {
  ErrorAxis axis(verification.layers);
  json::Array layers, dots, segments;
  std::optional<std::pair<std::string, std::string>> previous;
  for (auto [index, layer] : enumerate(verification.layers)) {
    std::string x = toPercent(100 * (index + 0.5) / verification.layers.size());
    json::Object row{{"number", std::to_string(index + 1)},
                     {"name", toUTF8(layer.alone.name)},
                     {"alone", describeError(layer.alone)},
                     {"accumulated", describeError(layer.accumulated)},
                     {"wrong", !layer.alone.agrees}};
    layers.push_back(json::Object(row));

    // Wrong integers have no place on the axis, and must still be seen.
    if (std::optional<double> error = getLogError(layer.alone);
        error || !layer.alone.agrees) {
      row["x"] = x;
      row["y"] = axis.place(error.value_or(INFINITY));
      dots.push_back(std::move(row));
    }
    // A dynamic scale or zero point would only make the line jump.
    std::optional<double> error = getLogError(layer.accumulated);
    if (!error ||
        (layer.accumulated.numElements == 1 &&
         index + verification.outputs.size() < verification.layers.size()))
      continue;
    std::pair point(x, axis.place(*error));
    auto [fromX, fromY] = previous.value_or(point);
    segments.push_back(json::Object{
        {"x1", fromX}, {"y1", fromY}, {"x2", x}, {"y2", point.second}});
    previous = point;
  }

  json::Array notes;
  for (StringRef note : verification.notes)
    notes.push_back(json::Object{{"note", toUTF8(note)}});
  return json::Object{
      {"passed", verification.passed}, {"verdict", judge(verification)},
      {"notes", std::move(notes)},     {"count", std::to_string(layers.size())},
      {"layers", std::move(layers)},   {"ticks", axis.getTicks()},
      {"dots", std::move(dots)},       {"segments", std::move(segments)}};
}
