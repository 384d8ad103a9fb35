//===- Signal.cpp - Spectra, windows and mel filters ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Limits.h"
#include "Import/OperatorTable.h"
#include "Import/Operators/Signal/Fourier.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace qdq::importer {

/// A constant input that counts something. After an error it is 1.
static int64_t getCount(Node &node, size_t index, StringRef what,
                        const Extent &absent = 0) {
  double count = node[index] ? node.getConstantScalar(index, what)
                             : double(node.builder.expectNumber(absent, what));
  bool fits = node.expect(1 <= count && count <= kMaxStatedSize,
                          "expected {0} to be from 1 to {1}, but got {2:F0}",
                          what, kMaxStatedSize, count);
  return fits ? int64_t(count) : 1;
}

//===----------------------------------------------------------------------===//
// Transforms
//===----------------------------------------------------------------------===//

/// Takes apart the last axis, of real numbers or of pairs.
static ComplexTerm splitParts(Node &node, Term x) {
  int64_t last = x.getRank() - 1;
  int64_t numParts = node.builder.expectNumber(x.getDim(last), "the last size");
  node.expect(numParts == 1 || numParts == 2,
              "expected a last size of 1 for a real signal or 2 for a complex "
              "one, but got {0}",
              numParts);
  if (node.hasFailed())
    return {};
  auto take = [&](int64_t part) {
    return reshapeAxes(sliceAxis(x, last, part, 1), last, 1, {}).widen();
  };
  Term real = take(0);
  return {real, numParts == 2 ? take(1) : Term()};
}

static Term joinParts(ComplexTerm x) {
  int64_t rank = x.real.getRank();
  x = x.mapParts([&](Term part) { return reshapeAxes(part, rank, 0, {1}); });
  return x.imaginary ? concat({x.real, x.imaginary}, rank) : x.real;
}

/// Crops the last axis, or pads it with zeros.
static ComplexTerm resizeSignal(const ComplexTerm &x, int64_t length) {
  return x.mapParts([&](Term part) {
    return pad(part, {0}, {length - part.getDim(-1)}, part.literal(0));
  });
}

/// The bins that a one-sided spectrum leaves out are the conjugates of those
/// between the first and the middle, and add as much to the real part as they.
static ComplexTerm unfoldSpectrum(const ComplexTerm &x, int64_t length) {
  Builder &builder = x.real.getBuilder();
  return resizeSignal(x, length / 2 + 1).mapParts([&](Term part) {
    return map(part, [&](Term element) {
      Term bin = builder.index(part.getRank() - 1);
      Term hasTwin = bin * 2 % Extent(length) != 0;
      return select(hasTwin, element * 2, element);
    });
  });
}

static Outputs importDFT(Node &node) {
  Term input = node[0];
  int64_t rank = input.getRank();
  int64_t stated =
      node.opset < 20
          ? node.getInt("axis", 1)
          : int64_t(std::clamp<double>(node.getConstantScalar(2, "axis", -2),
                                       -kMaxStatedSize, kMaxStatedSize));
  int64_t axis = node.normalizeAxis(stated, rank);
  node.expect(axis != rank - 1,
              "expected an axis before the last, which holds the real and the "
              "imaginary part, but got {0}",
              stated);
  bool isInverse = node.getFlag("inverse");
  bool isOneSided = node.getFlag("onesided");
  bool givesReal = isInverse && isOneSided;
  Extent size = input.getDim(axis);
  int64_t length =
      getCount(node, 1, "dft_length", givesReal ? 2 * (size - 1) : size);
  ComplexTerm x = splitParts(node, input);
  if (node.hasFailed())
    return {};

  // The leading axis makes a matrix of a lone signal.
  x = x.mapParts([&](Term part) {
    return reshapeAxes(moveAxis(part, axis, rank - 2), 0, 0, {1});
  });
  x = transformFourier(
      resizeSignal(givesReal ? unfoldSpectrum(x, length) : x, length),
      isInverse ? Direction::Backward : Direction::Forward,
      isOneSided && !isInverse ? length / 2 + 1 : length);
  if (node.hasFailed())
    return {};
  if (givesReal)
    x.imaginary = {};
  return joinParts(x.mapParts([&](Term part) {
    if (isInverse)
      part = part / double(length);
    return moveAxis(reshapeAxes(part, 0, 1, {}), rank - 2, axis)
        .to(input.getType());
  }));
}

static Outputs importSTFT(Node &node) {
  Builder &builder = node.builder;
  Term signal = node[0], window = node[2];
  if (!node.expect(signal.getRank() <= 3,
                   "expected a signal of rank 2 or 3, but got {0}",
                   signal.getRank()))
    return {};
  Extent numSamples = signal.getDim(1);
  int64_t step = getCount(node, 1, "frame_step");
  int64_t length = getCount(node, 3, "the frame's length",
                            window ? window.getDim(0) : numSamples);
  builder.expectAtMost(length, numSamples,
                       "cannot cut frames of {0} from {1} samples", length,
                       numSamples);
  if (window)
    builder.expectShape(window, {length}, "the window");
  int64_t numBins = node.getFlag("onesided", true) ? length / 2 + 1 : length;
  // PyTorch leaves out the last axis of a real signal.
  ComplexTerm x = splitParts(node, alignWith(signal, 0, 3));
  if (node.hasFailed())
    return {};

  Indices loops = builder.loops(3);
  x = x.mapParts([&](Term part) {
    Term frames = builder.generate(
        {{part.getDim(0), (part.getDim(1) - length) / step + 1, length},
         {{part, {loops[0], loops[1] * step + loops[2]}}}},
        [](Terms e) { return e[0]; });
    return window ? frames * window.widen() : frames;
  });
  x = transformFourier(x, Direction::Forward, numBins);
  return joinParts(
      x.mapParts([&](Term part) { return part.to(signal.getType()); }));
}

//===----------------------------------------------------------------------===//
// Tables
//===----------------------------------------------------------------------===//

/// Gives a table its type, and computes it now if it can: a kernel that inlined
/// the formula would repeat it for each frame.
static Term finishTable(Node &node, Term table) {
  ElementType type = node.getType("output_datatype", ElementType::F32);
  if (!node.expect(getBitWidth(type) >= (isFloat(type) ? 16 : 8) &&
                       type != ElementType::Bool,
                   "expected output_datatype to be a number type, but got {0}",
                   getName(type)))
    return table;
  table = table.to(type);
  std::optional<Tensor> known = node.values.tryEvaluate(table);
  return known ? node.builder.constant(*known) : table;
}

/// The sum of weights[k] * cos(2 pi k n / period).
static Outputs sumCosines(Node &node, ArrayRef<double> weights) {
  Builder &builder = node.builder;
  Shape size = node.getExtents(0, "size");
  if (!node.expect(size.size() == 1, "expected one size, but got {0}",
                   size.size()) ||
      !node.expectSizes(size, "size", 0))
    return {};
  Extent period = node.getFlag("periodic", true) ? size[0] : size[0] - 1;
  Term window = builder.generate({size}, [&](Terms) {
    Term turns = builder.index(0).to(ElementType::F64) / period;
    Term total = turns.literal(weights.front());
    for (size_t k : llvm::seq<size_t>(1, weights.size())) {
      Term angle = turns * (2 * llvm::numbers::pi * double(k));
      total = total + apply<mlir::math::CosOp>(angle) * weights[k];
    }
    return total;
  });
  return finishTable(node, window);
}

static Outputs importHannWindow(Node &node) {
  return sumCosines(node, {0.5, -0.5});
}

static Outputs importHammingWindow(Node &node) {
  return sumCosines(node, {25.0 / 46, -21.0 / 46});
}

static Outputs importBlackmanWindow(Node &node) {
  return sumCosines(node, {0.42, -0.5, 0.08});
}

/// Each band is a triangle over three consecutive edges, which are evenly
/// spaced in mels and then rounded down to bins.
static Outputs importMelWeightMatrix(Node &node) {
  Builder &builder = node.builder;
  int64_t numBands = getCount(node, 0, "num_mel_bins");
  int64_t length = getCount(node, 1, "dft_length");
  auto rate = double(getCount(node, 2, "sample_rate"));
  double low = node.getConstantScalar(3, "lower_edge_hertz");
  double high = node.getConstantScalar(4, "upper_edge_hertz");
  int64_t numBins = length / 2 + 1;
  auto toBin = [&](double hertz) {
    return std::floor(double(length + 1) * hertz / rate);
  };
  if (!node.expect(0 <= low && low <= high && toBin(high) <= double(numBins),
                   "expected rising edges from 0 to half of the sample rate "
                   "{0:F0}, but got {1} and {2}",
                   rate, low, high))
    return {};

  auto toMels = [](double hertz) { return 2595 * std::log10(1 + hertz / 700); };
  // As in ONNX's own implementation, the last edge is a step short of `high`.
  double step = (toMels(high) - toMels(low)) / double(numBands + 2);
  SmallVector<double> bins;
  for (int64_t edge : llvm::seq(numBands + 2)) {
    double mels = toMels(low) + double(edge) * step;
    bins.push_back(toBin(700 * (std::pow(10, mels / 2595) - 1)));
  }
  Term edges = builder.constant(
      Tensor::fromDoubles({ElementType::F64, {numBands + 2}}, bins));
  Nest nest{{numBins, numBands}};
  for (int64_t first : llvm::seq<int64_t>(3))
    nest.inputs.push_back(
        {sliceAxis(edges, 0, first, numBands), builder.loops(1, 1)});
  Term matrix = builder.generate(nest, [&](Terms e) {
    Term bin = builder.index(0).to(ElementType::F64), peak = e[1];
    Term rising = (bin - e[0]) / (peak - e[0]);
    Term falling = (e[2] - bin) / (e[2] - peak);
    Term slope = maximum(select(bin < peak, rising, falling), 0);
    return select(bin == peak, 1, slope);
  });
  return finishTable(node, matrix);
}

ArrayRef<Operator> getSignalOperators() {
  static constexpr Operator operators[] = {
      {"DFT", "float[2+] int? int?", importDFT},
      {"STFT", "float[2+] int float[1]? int?", importSTFT},
      {"HannWindow", "int", importHannWindow},
      {"HammingWindow", "int", importHammingWindow},
      {"BlackmanWindow", "int", importBlackmanWindow},
      {"MelWeightMatrix", "int int int float float", importMelWeightMatrix},
  };
  return operators;
}

} // namespace qdq::importer
