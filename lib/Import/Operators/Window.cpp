//===- Window.cpp - Convolution and pooling -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Formulas.h"
#include "Import/Build/Quantizers.h"
#include "Import/OperatorTable.h"

namespace qdq::importer {
namespace {
/// How a kernel slides over the spatial axes, which follow batch and channel.
struct Window {
  Numbers kernel, strides, dilations;
  Shape low, high;
  /// How far the last window reaches beyond `high` under `ceil_mode`. It is 1
  /// for 6 elements, a kernel of 3 and a stride of 2.
  Shape overhang;
  Shape output;

  int64_t getRank() const { return kernel.size(); }
  int64_t getSpan(int64_t axis) const {
    return (kernel[axis] - 1) * dilations[axis] + 1;
  }

  /// Indices into the padded input, given the first loops of each kind.
  Indices slide(Builder &builder, int64_t outputLoop,
                int64_t kernelLoop) const {
    return llvm::map_to_vector(llvm::seq(getRank()), [&](int64_t axis) {
      return builder.getAffineDimExpr(outputLoop + axis) * strides[axis] +
             builder.getAffineDimExpr(kernelLoop + axis) * dilations[axis];
    });
  }

  /// Splits the `total` padding of an axis in halves. A total of 3 gives 1 and
  /// 2 if it `favorsHigh`, and else 2 and 1.
  void splitPadding(int64_t axis, const Extent &total, bool favorsHigh) {
    // A negative total rounds toward zero.
    Extent halved = favorsHigh ? total : total + 1;
    low[axis] = maximum(halved, 0) / 2 - maximum(-halved, 0) / 2;
    high[axis] = total - low[axis];
  }
};
} // namespace

/// The attributes that all windows have, before `auto_pad`.
static Window readAttributes(Node &node, ArrayRef<Extent> kernelShape) {
  Numbers kernel;
  for (const Extent &size : kernelShape)
    kernel.push_back(node.builder.expectNumber(size, "the kernel's size"));
  size_t rank = kernel.size();
  Numbers stated = node.getInts("kernel_shape");
  node.expect(stated.empty() || stated == kernel,
              "expected kernel_shape to be the weight's {0}, but got {1}",
              formatList(kernel), formatList(stated));
  Shape pads = toExtents(node.getSizes("pads", 2 * rank, 0));
  return {node.expectSizes(kernel, "the kernel's size", 1) ? kernel
                                                           : Numbers(rank, 1),
          node.getSizes("strides", rank, 1),
          node.getSizes("dilations", rank, 1),
          Shape(ArrayRef(pads).take_front(rank)),
          Shape(ArrayRef(pads).take_back(rank)),
          Shape(rank, 0),
          Shape(rank, 0)};
}

static StringRef getAutoPad(Node &node) {
  return node.getChoice("auto_pad",
                        {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

static Window readWindow(Node &node, ArrayRef<Extent> kernel,
                         bool roundsUp = false, bool mayCrop = false) {
  Window window = readAttributes(node, kernel);
  StringRef autoPad = getAutoPad(node);
  for (int64_t axis : llvm::seq(window.getRank())) {
    Extent size = node[0].getDim(axis + 2);
    int64_t stride = window.strides[axis];
    int64_t span = window.getSpan(axis);
    if (autoPad != "NOTSET") {
      Extent total = (divideCeil(size, stride) - 1) * stride + span - size;
      // If the windows end before the input does, QLinearAveragePool centers
      // them by a negative padding, where ONNX's operators start at 0.
      if (!mayCrop)
        total = maximum(total, 0);
      window.splitPadding(axis, autoPad == "VALID" ? 0 : total,
                          autoPad == "SAME_UPPER");
    }
    Extent room = size + window.low[axis] + window.high[axis] - span;
    // One more window may hang over the end, if it starts within the input.
    Extent leeway =
        roundsUp ? minimum(maximum(span - 1 - window.high[axis], 0), stride - 1)
                 : 0;
    Extent last = (room + leeway) / stride;
    // Symbolic sizes take the most that any needs, which is a number.
    window.overhang[axis] =
        room.isNumber() ? maximum(last * stride - room, 0) : leeway;
    bool fits =
        node.builder.expectAtMost(0, room + leeway,
                                  "expected the padded input to cover the "
                                  "kernel's {0} elements, but it has {1}",
                                  span, room + span);
    window.output[axis] = fits ? last + 1 : 1;
  }
  return window;
}

//===----------------------------------------------------------------------===//
// Convolution
//===----------------------------------------------------------------------===//

/// Splits `axis` into groups and their members, unless there is one group.
static Term splitGroups(Term x, int64_t axis, int64_t groups) {
  if (groups == 1)
    return x;
  return reshapeAxes(x, axis, 1, {groups, x.getDim(axis) / groups});
}

static bool expectChannels(Node &node, Term x, Term weight, int64_t groups) {
  return node.builder.expectEqualShapes(
      {weight.getRank(), weight.getDim(0) % groups,
       multiplySizes({weight.getDim(1), groups})},
      {x.getRank(), 0, x.getDim(1)},
      "a weight of shape {0} with group {1} does not fit an input of shape {2}",
      formatList(weight.getShape()), groups, formatList(x.getShape()));
}

/// Convolves a padded input. The loops are batch, group (if there are several),
/// filter, output position, channel and kernel position.
static Term convolve(Term padded, Term weight, const Window &window,
                     int64_t groups,
                     llvm::function_ref<Term(const Nest &)> compute) {
  Builder &builder = padded.getBuilder();
  Term image = splitGroups(padded, 1, groups);
  Term filters = splitGroups(weight, 0, groups);
  int64_t rank = window.getRank(), numFilterLoops = groups == 1 ? 1 : 2;
  int64_t outputLoop = 1 + numFilterLoops, channelLoop = outputLoop + rank;

  Nest nest;
  nest.bounds = {padded.getDim(0)};
  llvm::append_range(nest.bounds,
                     filters.getShape().take_front(numFilterLoops));
  nest.bounds.append(window.output);
  llvm::append_range(nest.bounds,
                     filters.getShape().drop_front(numFilterLoops));
  nest.reduced = getAxisRange(channelLoop, nest.bounds.size());

  Indices imageIndices = builder.loops(numFilterLoops);
  imageIndices.push_back(builder.getAffineDimExpr(channelLoop));
  imageIndices.append(window.slide(builder, outputLoop, channelLoop + 1));
  Indices filterIndices = builder.loops(numFilterLoops, 1);
  filterIndices.append(builder.loops(1 + rank, channelLoop));
  nest.inputs = {{image, imageIndices}, {filters, filterIndices}};
  return reshapeAxes(compute(nest), 1, numFilterLoops, weight.getDim(0));
}

static Term convolveFloats(Term padded, Term weight, const Window &window,
                           int64_t groups) {
  return convolve(padded, weight, window, groups, [&](const Nest &nest) {
    return contract(nest).to(padded.getType());
  });
}

static Term addChannelBias(Term y, Term bias) {
  if (!bias || !y.getBuilder().expectShape(bias, y.getDim(1), "the bias"))
    return y;
  return y + alignWith(bias, 1, y.getRank());
}

static Outputs importConv(Node &node) {
  Term x = node[0], weight = node[1];
  int64_t groups = node.getSize("group", 1);
  if (!expectChannels(node, x, weight, groups))
    return {};
  Window window = readWindow(node, weight.getShape().drop_front(2));
  Term padded = pad(x, window.low, window.high, x.literal(0));
  return addChannelBias(convolveFloats(padded, weight, window, groups),
                        node[2]);
}

static Outputs importConvInteger(Node &node) {
  Term x = node[0], weight = node[1], zeroPoint = node[2], perFilter = node[3];
  int64_t groups = node.getSize("group", 1);
  if (!expectChannels(node, x, weight, groups) ||
      !expectZeroPointType(zeroPoint, x.getType()) ||
      !expectZeroPointType(perFilter, weight.getType()))
    return {};
  if (perFilter && perFilter.getNumElements() != 1) {
    if (!node.builder.expectShape(perFilter, weight.getDim(0),
                                  "the weight's zero point"))
      return {};
    perFilter = reshapeAxes(splitGroups(perFilter, 0, groups),
                            groups == 1 ? 1 : 2, 0, Shape(x.getRank() - 2, 1));
  }
  Window window = readWindow(node, weight.getShape().drop_front(2));
  Term padded = pad(x, window.low, window.high,
                    zeroPoint ? getOnlyElement(zeroPoint) : x.literal(0));
  return convolve(padded, weight, window, groups, [&](const Nest &nest) {
    return contractCodes(nest, zeroPoint, perFilter);
  });
}

/// Inserts zeros along `axis`: [a, b] at a `stride` of 2 becomes [a, 0, b, 0].
static Term spreadOut(Term x, int64_t axis, int64_t stride) {
  if (stride == 1)
    return x;
  Shape low(x.getRank() + 1, 0), high = low;
  high[axis + 1] = stride - 1;
  Term padded = pad(reshapeAxes(x, axis + 1, 0, {1}), low, high, x.literal(0));
  return reshapeAxes(padded, axis, 2, x.getDim(axis) * stride);
}

namespace {
/// A transposed convolution with a stride of s takes s *phases* from each input
/// position, and each phase is a convolution with every s-th tap:
///
///   y[q * s + r] = sum over t of x[q - t] * w[t * s + r]
///
/// These are the phases r from `first` on that have as many `taps`. A kernel of
/// 3 at a stride of 2 has one phase of two taps, and one of one.
struct Phases {
  int64_t first, count, taps;
};
} // namespace

/// Makes each of the `chosen` phases a filter of its own, with its taps
/// mirrored: [G * F, C, K...] becomes [G * phases... * F, C, taps...].
static Term selectTaps(Term weight, const Window &window, int64_t groups,
                       ArrayRef<Phases> chosen) {
  Extent numFilters = weight.getDim(0);
  weight = reshapeAxes(weight, 0, 1, {groups, numFilters / groups});
  for (auto [axis, phases, kernel, stride] :
       llvm::enumerate(chosen, window.kernel, window.strides)) {
    int64_t at = 3 + 2 * int64_t(axis);
    int64_t rows = llvm::divideCeilSigned(kernel, stride);
    Shape low(weight.getRank(), 0), high = low;
    high[at] = rows * stride - kernel;
    weight = reshapeAxes(pad(weight, low, high, weight.literal(0)), at, 1,
                         {rows, stride});
    weight = sliceAxis(weight, at + 1, phases.first, phases.count);
    weight = sliceAxis(weight, at, 0, phases.taps);
    if (phases.taps > 1)
      weight = sliceAxis(weight, at, phases.taps - 1, phases.taps, -1);
    weight = moveAxis(weight, at + 1, 1 + int64_t(axis));
    numFilters *= phases.count;
  }
  return reshapeAxes(weight, 0, 2 + window.getRank(), numFilters);
}

/// Gives [N, F, q, r, q, r, ...], for the `chosen` phases of the first axes and
/// all phases of the others. The q are those that `window`'s output needs.
static Term convolvePhases(Term x, Term weight, Term bias, const Window &window,
                           int64_t groups, SmallVector<Phases> chosen = {}) {
  int64_t rank = window.getRank();
  if (auto axis = int64_t(chosen.size()); axis < rank) {
    int64_t kernel = window.kernel[axis], stride = window.strides[axis];
    int64_t longer = kernel % stride;
    SmallVector<Term> parts;
    for (Phases phases : {Phases{0, longer, kernel / stride + 1},
                          Phases{longer, stride - longer, kernel / stride}}) {
      if (phases.count == 0)
        continue;
      chosen.resize(axis);
      chosen.push_back(phases);
      parts.push_back(convolvePhases(x, weight, bias, window, groups, chosen));
    }
    return concat(parts, 3 + 2 * axis);
  }

  Window plain = window;
  Shape filters = {groups};
  for (auto [axis, phases] : llvm::enumerate(chosen)) {
    int64_t stride = std::exchange(plain.strides[axis], 1);
    int64_t reach =
        std::max<int64_t>(phases.taps - 1, 0) * window.dilations[axis];
    Extent skipped = window.low[axis] / stride;
    plain.output[axis] =
        divideCeil(window.low[axis] + window.output[axis], stride) - skipped;
    plain.low[axis] = reach - skipped;
    plain.high[axis] = plain.output[axis] + skipped - x.getDim(2 + axis);
    filters.push_back(phases.count);
  }
  filters.push_back(weight.getDim(0) / groups);
  Term y =
      convolveFloats(pad(x, plain.low, plain.high, x.literal(0)),
                     selectTaps(weight, window, groups, chosen), plain, groups);
  Axes order = {0, 1, 2 + rank};
  for (int64_t axis : llvm::seq(rank))
    order.append({3 + rank + axis, 2 + axis});
  y = reshapeAxes(transpose(reshapeAxes(y, 1, 1, filters), order), 1, 2,
                  weight.getDim(0));
  return addChannelBias(y, bias);
}

static Outputs importConvTranspose(Node &node) {
  Term x = node[0], weight = node[1];
  int64_t groups = node.getSize("group", 1), rank = x.getRank() - 2;
  if (!node.builder.expectEqual(
          weight.getDim(0) % groups, 0,
          "expected group to divide the {0} channels, but got {1}",
          weight.getDim(0), groups))
    return {};
  Extent numFilters = weight.getDim(1) * groups;
  weight = reshapeAxes(weight, 0, 1, {groups, weight.getDim(0) / groups});
  weight = reshapeAxes(moveAxis(weight, 2, 1), 0, 2, numFilters);
  if (!expectChannels(node, x, weight, groups))
    return {};

  Window window = readAttributes(node, weight.getShape().drop_front(2));
  StringRef autoPad = getAutoPad(node);
  Numbers extra = node.getSizes("output_padding", rank, 0);
  Numbers wanted = node.getInts("output_shape");
  if (!node.expectSizes(wanted, "output_shape", 0) ||
      !node.expect(wanted.empty() || int64_t(wanted.size()) >= rank,
                   "expected output_shape to have {0} sizes", rank))
    return {};
  for (int64_t axis : llvm::seq(rank)) {
    Extent size = x.getDim(axis + 2);
    int64_t span = window.getSpan(axis);
    int64_t stride = window.strides[axis];
    Extent full = (size - 1) * stride + span + extra[axis];
    bool favorsHigh = autoPad == "SAME_UPPER";
    if (!wanted.empty()) {
      // An output longer than the full one grows at its end.
      Extent total = full - wanted.end()[axis - rank];
      window.splitPadding(axis, maximum(total, 0), favorsHigh);
      window.high[axis] = total - window.low[axis];
    } else if (autoPad != "NOTSET") {
      Extent total = autoPad == "VALID" ? 0 : full - size * stride;
      window.splitPadding(axis, maximum(total, 0), favorsHigh);
    }
    window.output[axis] = full - window.low[axis] - window.high[axis];
    // With a dilation too, each phase would start at a tap of its own.
    if (window.dilations[axis] > 1)
      x = spreadOut(x, axis + 2, std::exchange(window.strides[axis], 1));
  }
  if (!node.builder.expectValid(x.getType(), window.output))
    return {};

  Term y = convolvePhases(x, weight, node[2], window, groups);
  for (auto [axis, low, size, stride] :
       llvm::enumerate(window.low, window.output, window.strides)) {
    int64_t at = 2 + int64_t(axis);
    y = reshapeAxes(y, at, 2, y.getDim(at) * stride);
    y = sliceAxis(y, at, low % stride, size);
  }
  return y;
}

//===----------------------------------------------------------------------===//
// Pooling
//===----------------------------------------------------------------------===//

static Window readPoolWindow(Node &node) {
  node.expect(node.has("kernel_shape"), "expected an attribute 'kernel_shape'");
  return readWindow(
      node, toExtents(node.getSizes("kernel_shape", node[0].getRank() - 2, 1)),
      node.getFlag("ceil_mode"), /*mayCrop=*/node.isContrib());
}

/// The loops over `x` once padded with `border`: its leading axes, then the
/// output position, then the kernel position.
static Nest getPoolNest(Term x, const Window &window, double border) {
  Builder &builder = x.getBuilder();
  Shape high = window.high;
  for (auto [amount, overhang] : llvm::zip_equal(high, window.overhang))
    amount += overhang;
  int64_t rank = x.getRank(), numLeading = rank - window.getRank();
  Nest nest{Shape(x.getShape().take_front(numLeading))};
  nest.bounds.append(window.output);
  llvm::append_range(nest.bounds, window.kernel);
  nest.reduced = getAxisRange(rank, nest.bounds.size());
  Indices indices = builder.loops(numLeading);
  indices.append(window.slide(builder, numLeading, rank));
  nest.inputs = {{pad(x, window.low, high, x.literal(border)), indices}};
  return nest;
}

static Term sumWindows(Term x, const Window &window, Unary f = {}) {
  return reduce(getPoolNest(x, window, 0), kSum, x.getWideType(),
                [&](Terms e) { return f ? f(e[0].widen()) : e[0].widen(); });
}

/// The flat index in `x` of the first element of each window that is
/// `greatest`.
static Term findMaxima(Term x, const Window &window, Term greatest,
                       bool isColumnMajor) {
  Builder &builder = x.getBuilder();
  Nest nest = getPoolNest(x, window, -kInfinity);
  nest.inputs.push_back(broadcastAccess(greatest, greatest.getShape()));
  ArrayRef<Extent> sizes = x.getShape().drop_front(2);
  Extent area = multiplySizes(sizes);
  Term first = reduce(nest, kMinimum, ElementType::I64, [&](Terms e) {
    Term isWanted = e[0] == e[1];
    Term flat = builder.index(0) * x.getDim(1) + builder.index(1);
    for (auto [axis, size] : llvm::enumerate(sizes)) {
      Term position =
          builder.index(2 + axis) * window.strides[axis] +
          builder.index(x.getRank() + axis) * window.dilations[axis] -
          window.low[axis];
      isWanted = isWanted & (position >= 0) & (position < size);
      flat = flat * size + position;
    }
    return select(isWanted, flat, kInfinity);
  });
  if (!isColumnMajor || area == 0)
    return first;
  return map(first, [&](Term flat) {
    Term mirrored = flat / maximum(area, 1);
    for (const Extent &size : llvm::reverse(sizes)) {
      mirrored = mirrored * size + flat % maximum(size, 1);
      flat = flat / maximum(size, 1);
    }
    return mirrored;
  });
}

static Outputs importMaxPool(Node &node) {
  Term x = node[0];
  Window window = readPoolWindow(node);
  bool isColumnMajor = node.getFlag("storage_order");
  Term y = reduce(getPoolNest(x, window, -kInfinity), kMaximum, x.getType(),
                  [](Terms e) { return e[0]; });
  if (!node.hasOutput(1))
    return y;
  return {y, findMaxima(x, window, y, isColumnMajor)};
}

static Outputs importAveragePool(Node &node) {
  Term x = node[0];
  Window window = readPoolWindow(node);
  Term total = sumWindows(x, window);

  // The divisors come from pooling a tensor of ones. `count_include_pad` widens
  // it by the padding, and in QLinearAveragePool by the overhang as well.
  Shape counted(x.getShape().drop_front(2));
  if (node.getFlag("count_include_pad"))
    for (auto [size, low, high, overhang] :
         llvm::zip_equal(counted, window.low, window.high, window.overhang)) {
      size += std::exchange(low, 0) + std::exchange(high, 0);
      if (node.isContrib())
        size += std::exchange(overhang, 0);
    }
  bool isUniform = llvm::all_of(
      llvm::concat<Extent>(window.low, window.high, window.overhang),
      [](const Extent &amount) { return amount == 0; });
  Term count =
      isUniform
          ? node.builder.size(total.getType(),
                              multiplySizes(toExtents(window.kernel)))
          : sumWindows(node.builder.splat(total.getType(), counted, 1), window);
  return (total / count).to(x.getType());
}

/// The p-norm, where `sumOf` sums a function of the elements.
static Term takeNorm(Node &node, llvm::function_ref<Term(Unary)> sumOf) {
  double p = node.opset < 2 ? node.getFloat("p", 2) : node.getSize("p", 2);
  Term total = sumOf([&](Term e) { return pow(absolute(e), p); });
  return pow(total, 1 / p).to(node[0].getType());
}

static Outputs importLpPool(Node &node) {
  return takeNorm(node, [&](Unary f) {
    return sumWindows(node[0], readPoolWindow(node), f);
  });
}

static Axes getSpatialAxes(Term x) { return getAxisRange(2, x.getRank()); }

static Outputs importGlobalLpPool(Node &node) {
  return takeNorm(
      node, [&](Unary f) { return sum(node[0], getSpatialAxes(node[0]), f); });
}

static Outputs importGlobalAveragePool(Node &node) {
  return mean(node[0], getSpatialAxes(node[0])).to(node[0].getType());
}

static Outputs importGlobalMaxPool(Node &node) {
  return reduceAxes(node[0], getSpatialAxes(node[0]), kMaximum);
}

ArrayRef<Operator> getWindowOperators() {
  static constexpr Operator operators[] = {
      {"Conv", "float[3+] float[3+] float[1]?", importConv},
      {"ConvInteger", "byte[3+] byte[3+] byte? byte?", importConvInteger},
      {"ConvTranspose", "float[3+] float[3+] float[1]?", importConvTranspose},
      {"MaxPool", "number[3+]", importMaxPool},
      {"AveragePool", "float[3+]", importAveragePool},
      {"LpPool", "float[3+]", importLpPool},
      {"GlobalAveragePool", "float[2+]", importGlobalAveragePool},
      {"GlobalMaxPool", "float[2+]", importGlobalMaxPool},
      {"GlobalLpPool", "float[2+]", importGlobalLpPool},
  };
  return operators;
}

} // namespace qdq::importer
