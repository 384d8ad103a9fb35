//===- Slicing.cpp - Slices and pads --------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Movement.h"
#include "Import/Checks.h"
#include "Import/Limits.h"
#include "Import/OperatorTable.h"

namespace qdq::importer {

/// Exporters write "to the end" as the largest integer. No tensor is this long,
/// and sums of it cannot overflow.
constexpr int64_t kFar = int64_t(1) << 40;

namespace {
/// The axes that a node's lists are about. They decide no rank, so they may be
/// data too.
class ListedAxes {
public:
  /// With no `given` axes, they are the first `count`.
  ListedAxes(Node &node, Integers given, size_t count);

  size_t size() const { return axes.size(); }
  /// For each axis of the node's first input, its entry in `list`, or `absent`.
  Integers spread(ArrayRef<Integer> list, const Extent &absent) const;

private:
  Builder &builder;
  int64_t rank;
  Integers axes;
  bool areNumbers = true;
};
} // namespace

ListedAxes::ListedAxes(Node &node, Integers given, size_t count)
    : builder(node.builder), rank(node[0].getRank()), axes(std::move(given)) {
  Axes numbers = getAxisRange(0, axes.empty() ? count : 0);
  for (const Integer &axis : axes)
    if (areNumbers &= axis.size && axis.size->isNumber())
      numbers.push_back(axis.size->getNumber());
  if (!areNumbers) {
    requireRange(node, node[3], -rank, rank - 1, "an axis", "the rank");
    return;
  }
  Shape normal = toExtents(node.normalizeAxes(numbers, rank));
  axes.assign(normal.begin(), normal.end());
}

Integers ListedAxes::spread(ArrayRef<Integer> list,
                            const Extent &absent) const {
  Integers all(rank, absent);
  if (areNumbers) {
    for (auto [axis, entry] : llvm::zip(axes, list))
      all[axis.size->getNumber()] = entry;
    return all;
  }
  for (int64_t own : llvm::seq(list.empty() ? 0 : rank))
    all[own] = computeCell(builder, [&] {
      Term found = builder.size(ElementType::I64, absent);
      for (auto [axis, entry] : llvm::zip(axes, list)) {
        Term isOwn = normalizeIndex(axis.load(builder), rank) == own;
        found = select(isOwn, entry.load(builder), found);
      }
      return found;
    });
  return all;
}

/// Replaces `axis` by one of `size` elements, each from the position that
/// `locate` gives for it.
static Term remap(Term x, int64_t axis, const Extent &size,
                  llvm::function_ref<Term(Term)> locate) {
  Builder &builder = x.getBuilder();
  Shape shape(x.getShape());
  shape[axis] = size;
  return builder.generate({shape}, [&](Terms) {
    SmallVector<Term> position = builder.indices(x.getRank());
    position[axis] = locate(position[axis]);
    return extract(x, position);
  });
}

//===----------------------------------------------------------------------===//
// Slices
//===----------------------------------------------------------------------===//

/// Counts a negative `index` from the end of `size`.
static Extent placeIndex(const Extent &index, const Extent &size) {
  if (index.isNumber() &&
      (index.getNumber() >= kFar || index.getNumber() <= -kFar))
    return index.getNumber() > 0 ? size : -1;
  return index + size * indicateAtMost(index, -1);
}

namespace {
/// The part of an axis that a Slice takes. Its functions are for a body.
struct Span {
  Term loadStep() const { return clamp(step.load(builder), -kFar, kFar); }
  Term place(const Integer &integer) const {
    Term index = integer.load(builder);
    return clamp(select(index < 0, index + size, index), -1, size);
  }
  Term findFirst() const {
    Term first = maximum(place(begin), 0);
    return select(loadStep() > 0, first, minimum(first, size - 1));
  }
  Term count() const {
    Term first = findFirst(), stride = loadStep(), stop = place(end);
    Term distance = select(stride > 0, stop - first, first - stop);
    Term magnitude = maximum(absolute(stride), 1);
    return (maximum(distance, 0) + magnitude - 1) / magnitude;
  }

  /// Not for a body.
  Extent readCount(int64_t axis) const {
    return builder.readSize(computeCell(builder, [&] { return count(); }), size,
                            builder.nameSize(axis));
  }

  Builder &builder;
  Extent size;
  Integer begin, end, step;
};
} // namespace

/// Only the count has to be read. The start and the step stay on the device.
static Term sliceByData(Term x, int64_t axis, const Span &span) {
  Builder &builder = span.builder;
  Term step = computeCell(builder, [&] { return span.loadStep(); });
  Term first = computeCell(builder, [&] { return span.findFirst(); });
  if (!span.step.size || !span.step.size->isNumber())
    assertOfEach(
        step, [](Term stride) { return stride != 0; }, "expected no step of 0");
  return remap(x, axis, span.readCount(axis), [&](Term index) {
    Term offset = index * extract(step, {});
    return clamp(offset + extract(first, {}), 0, span.size - 1);
  });
}

static Outputs importSlice(Node &node) {
  Term x = node[0];
  Integers begins = node.getIntegersOrInput("starts", 1);
  Integers ends = node.getIntegersOrInput("ends", 2);
  ListedAxes axes(node, node.getIntegersOrInput("axes", 3), begins.size());
  Integers strides = node.getIntegers(4);
  if (!node.expect(
          llvm::all_equal({begins.size(), ends.size(), axes.size(),
                           strides.empty() ? axes.size() : strides.size()}),
          "expected as many starts, ends, axes and steps") ||
      !node.expect(
          llvm::none_of(strides,
                        [](const Integer &step) { return step.size == 0; }),
          "expected no step of 0"))
    return {};
  begins = axes.spread(begins, 0);
  ends = axes.spread(ends, INT64_MAX);
  strides = axes.spread(strides, 1);

  Shape starts(x.getRank(), 0), sizes(x.getShape());
  Numbers steps(x.getRank(), 1);
  for (auto [axis, begin, end, stride] :
       llvm::enumerate(begins, ends, strides)) {
    Extent size = x.getDim(axis);
    Span span{node.builder, size, begin, end, stride};
    if (size == 0)
      continue;
    if (!begin.size || !stride.size || !stride.size->isNumber()) {
      x = sliceByData(x, axis, span);
      sizes[axis] = x.getDim(axis);
      continue;
    }
    int64_t longest = std::min(size.getMax(), kFar);
    int64_t step = std::clamp(stride.size->getNumber(), -longest, longest);
    // An index is clamped only where the slice would not be empty anyway, which
    // keeps symbolic sizes simple: x[1:-1] has max(n - 2, 0) elements.
    Extent first = maximum(placeIndex(*begin.size, size), 0);
    starts[axis] = step > 0 ? first : minimum(first, size - 1);
    if (end.size) {
      Extent stop = placeIndex(*end.size, size);
      Extent distance = step > 0 ? minimum(stop, size) - first
                                 : starts[axis] - maximum(stop, -1);
      sizes[axis] = maximum(divideCeil(distance, std::abs(step)), 0);
    } else {
      sizes[axis] = span.readCount(axis);
    }
    steps[axis] = isAtMost(sizes[axis], 1) ? 1 : step;
  }
  return slice(x, starts, sizes, steps);
}

static Outputs importSplit(Node &node) {
  Term x = node[0];
  int64_t axis = node.getAxis(x.getRank(), 0);
  Extent total = x.getDim(axis);
  int64_t count = node.getSize("num_outputs", node.getNumOutputs());
  if (!node.expect(count == node.getNumOutputs(),
                   "expected {0} outputs, but got {1}", count,
                   node.getNumOutputs()))
    return {};
  Shape sizes = node.getExtentsOrInput("split", 1);
  if (sizes.empty()) {
    sizes.assign(count, divideCeil(total, count));
    sizes.back() = total - (count - 1) * sizes.front();
  }

  const char *misfit =
      "cannot split {0} elements into {1} outputs of sizes {2}";
  std::string shown = formatList(sizes);
  Extent sum = 0;
  for (const Extent &size : sizes) {
    if (!node.expect(isManageable(size), misfit, total, count, shown) ||
        !node.builder.expectAtMost(0, size, misfit, total, count, shown))
      return {};
    sum += size;
  }
  if (!node.expect(int64_t(sizes.size()) == count, misfit, total, count,
                   shown) ||
      !node.builder.expectEqual(sum, total, misfit, total, count, shown))
    return {};

  Outputs parts;
  Extent start = 0;
  for (const Extent &size : sizes)
    parts.push_back(
        sliceAxis(x, axis, std::exchange(start, start + size), size));
  return parts;
}

//===----------------------------------------------------------------------===//
// Pads
//===----------------------------------------------------------------------===//

/// The position in an axis of `size` elements that a pad of `low` copies to
/// `position`. The two are extents, or terms where they are data.
template <typename Size>
static Term findSource(Term position, const Size &low, const Size &size,
                       StringRef mode) {
  Term index = position - low;
  if (mode == "edge")
    return clamp(index, 0, size - 1);
  if (mode == "wrap")
    return (index + (low + size - 1) / size * size) % size;
  Size period = maximum(2 * (size - 1), 1);
  Term phase = absolute(index) % period;
  return minimum(phase, period - phase);
}

/// Pads one axis with its own elements.
static Term padByCopying(Term x, int64_t axis, const Extent &low,
                         const Extent &high, StringRef mode) {
  Extent size = x.getDim(axis);
  if ((low == 0 && high == 0) ||
      !x.getBuilder().expectAtMost(
          1, size, "cannot pad an empty axis in mode {0}", mode))
    return x;
  return remap(x, axis, size + low + high, [&](Term position) {
    return findSource(position, low, size, size == 1 ? "edge" : mode);
  });
}

/// Pads one axis by amounts of which one at least is data. Only the new size
/// has to be read.
static Term padByData(Term x, int64_t axis, const Integer &low,
                      const Integer &high, StringRef mode, Term value) {
  Builder &builder = x.getBuilder();
  Extent size = x.getDim(axis);
  auto load = [&](const Integer &amount) {
    return clamp(amount.load(builder), -kFar, kFar);
  };
  Term padded = computeCell(builder, [&] {
    Term before = load(low);
    return before + load(high) + size;
  });
  Extent newSize = builder.readSize(padded, {}, builder.nameSize(axis));

  if (mode == "constant") {
    Shape none(x.getRank(), 0), one = none;
    one[axis] = 1;
    // What lies outside reads one more element, which is the value.
    return remap(pad(x, none, one, value), axis, newSize, [&](Term position) {
      Term index = position - load(low);
      return clamp(select(index < 0, size, index), 0, size);
    });
  }
  // Negative amounts crop first, and what is left is copied.
  Term left = computeCell(builder, [&] {
    Term crop = minimum(load(low), 0);
    return crop + minimum(load(high), 0) + size;
  });
  assertOfEach(
      left, [&](Term count) { return count >= minimum(newSize, 1); },
      ("cannot pad an empty axis in mode " + mode).str());
  return remap(x, axis, newSize, [&](Term position) {
    Term amount = load(low), before = maximum(amount, 0);
    Term source =
        findSource(position, before, maximum(extract(left, {}), 1), mode);
    return clamp(source + (before - amount), 0, size - 1);
  });
}

static Outputs importPad(Node &node) {
  Term x = node[0];
  int64_t rank = x.getRank();
  StringRef mode =
      node.getChoice("mode", {"constant", "edge", "reflect", "wrap"});
  Integers pads = node.getIntegersOrInput("pads", 1);
  ListedAxes axes(node, node.getIntegers(3), node[3] ? 0 : rank);
  double stated = node.getFloat("value", 0);
  for (const Integer &amount : pads)
    node.expectSizes(amount.size.value_or(0), "a pad", -kMaxStatedSize);
  node.expect(pads.size() == 2 * axes.size(), "expected {0} pads, but got {1}",
              2 * axes.size(), pads.size());
  if (node.hasFailed())
    return {};
  node.ignoreInputs({2});
  bool hasValue =
      mode == "constant" && node[2] && node[2].getNumElements() != 0;
  Term value = hasValue ? getOnlyElement(node[2]) : x.literal(stated);

  Shape low(rank, 0), high(rank, 0);
  Integers lows = axes.spread(ArrayRef(pads).take_front(axes.size()), 0);
  Integers highs = axes.spread(ArrayRef(pads).take_back(axes.size()), 0);
  for (auto [axis, before, after] : llvm::enumerate(lows, highs)) {
    if (before.size && after.size)
      std::tie(low[axis], high[axis]) = std::tie(*before.size, *after.size);
    else
      x = padByData(x, axis, before, after, mode, value);
  }
  if (mode == "constant")
    return pad(x, low, high, value);

  // Negative amounts crop first, and what is left is copied.
  Shape lowCrop(rank, 0), highCrop(rank, 0);
  for (int64_t axis : llvm::seq(rank)) {
    lowCrop[axis] = minimum(low[axis], 0);
    highCrop[axis] = minimum(high[axis], 0);
  }
  x = pad(x, lowCrop, highCrop, value);
  for (int64_t axis : llvm::seq(rank))
    x = padByCopying(x, axis, low[axis] - lowCrop[axis],
                     high[axis] - highCrop[axis], mode);
  return x;
}

ArrayRef<Operator> getSlicingOperators() {
  static constexpr Operator operators[] = {
      {"Slice", "any int? int? int? int?", importSlice},
      {"Split", "any[1+] int?", importSplit},
      {"Pad", "any int? any? int?", importPad},
  };
  return operators;
}

} // namespace qdq::importer
