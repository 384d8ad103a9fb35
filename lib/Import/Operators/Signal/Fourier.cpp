//===- Fourier.cpp - The discrete Fourier transform -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Operators/Signal/Fourier.h"

#include "Import/Build/Formulas.h"
#include "Import/Build/Movement.h"

#include <complex>
#include <vector>

namespace qdq::importer {

using Complex = std::complex<double>;

/// A transform of up to this length is one matmul. Each further stage costs a
/// trip through memory, so a few large factors beat many small ones.
constexpr int64_t kMaxRadix = 64;

/// The first bin of a real signal gets an imaginary part of this fraction of
/// its real one, of the other sign. That is far below rounding, but decides the
/// phase of a negative bin. PyTorch says pi, and ONNX Runtime's rounding
/// agrees, yet the atan2 that PyTorch exports gives -pi for an exact zero. A
/// vocoder that was trained on the one is several dB off with the other.
constexpr double kLean = 0x1p-60;

/// e^(2 pi i * power / order), turning in `direction`.
static Complex getRoot(int64_t power, int64_t order, Direction direction) {
  return std::polar(1.0, 2 * llvm::numbers::pi * int(direction) *
                             double(power % order) / double(order));
}

static Term makeConstant(Term like, const Numbers &shape,
                         ArrayRef<double> elements) {
  return like.getBuilder().constant(
      Tensor::fromDoubles({like.getType(), shape}, elements));
}

/// Multiplies the last axes of `x`, which have `shape`, by constants that
/// `getFactor` gives in row-major order.
static ComplexTerm multiply(const ComplexTerm &x, const Numbers &shape,
                            llvm::function_ref<Complex(int64_t)> getFactor) {
  std::vector<double> cosines, sines;
  for (int64_t position : llvm::seq(llvm::product_of(shape))) {
    Complex factor = getFactor(position);
    cosines.push_back(factor.real());
    sines.push_back(factor.imag());
  }
  Term cosine = makeConstant(x.real, shape, cosines);
  Term sine = makeConstant(x.real, shape, sines);
  if (!x.imaginary)
    return {x.real * cosine, x.real * sine};
  Term operands[] = {x.real, x.imaginary, cosine, sine};
  auto addProducts = [](Term a, Term b, Term c, Term d) {
    Term first = a * b;
    return first + c * d;
  };
  return {map(operands,
              [&](Terms e) { return addProducts(e[0], e[2], e[1], -e[3]); }),
          map(operands,
              [&](Terms e) { return addProducts(e[0], e[3], e[1], e[2]); })};
}

/// [real, imaginary] times a matrix of cosines and sines.
static ComplexTerm transformByMatmul(const ComplexTerm &x, Direction direction,
                                     int64_t numBins) {
  int64_t axis = x.real.getRank() - 1, length = x.real.getDim(-1).getNumber();
  Term joined = x.imaginary ? concat({x.real, x.imaginary}, axis) : x.real;
  int64_t depth = x.imaginary ? 2 * length : length;
  std::vector<double> entries;
  for (int64_t column : llvm::seq(2 * numBins)) {
    for (int64_t row : llvm::seq(depth)) {
      Complex entry =
          getRoot(row % length * (column % numBins), length, direction) *
          (row < length ? Complex(1, 0) : Complex(0, 1));
      if (!x.imaginary && column == numBins)
        entry.imag(-kLean);
      entries.push_back(column < numBins ? entry.real() : entry.imag());
    }
  }
  Term y = multiplyByTransposed(
      joined, makeConstant(x.real, {2 * numBins, depth}, entries));
  return {sliceAxis(y, axis, 0, numBins), sliceAxis(y, axis, numBins, numBins)};
}

/// The factor of `length` for the first of as few and as even stages as can be:
/// 16 for 2,048, which is 16 * 16 * 8. It is 1 if a prime factor is too large.
static int64_t chooseRadix(int64_t length) {
  int64_t rest = length;
  for (int64_t factor : llvm::seq_inclusive<int64_t>(2, kMaxRadix))
    while (rest % factor == 0)
      rest /= factor;
  if (rest != 1)
    return 1;
  int stages = 1;
  for (int64_t reach = kMaxRadix; reach < length; reach *= kMaxRadix)
    ++stages;
  int64_t radix = 1;
  for (int64_t factor : llvm::seq_inclusive<int64_t>(2, kMaxRadix))
    if (length % factor == 0 && std::pow(radix, stages) < double(length))
      radix = factor;
  return radix;
}

/// Cooley and Tukey's step, for a length n = r * m, with w = e^(2 pi i / n):
///
///   y[k + r * l] = sum_j w^(r j l) * w^(j k) * sum_i w^(m i k) * x[i * m + j]
///
/// That is, transforms of length r, a factor for each element, and transforms
/// of length m. It takes [rows, n], and gives [rows, m, r].
static ComplexTerm transformInStages(ComplexTerm x, Direction direction,
                                     int64_t radix) {
  Extent rows = x.real.getDim(0);
  int64_t length = x.real.getDim(1).getNumber(), rest = length / radix;
  auto swapAxes = [&](const ComplexTerm &y, int64_t outer, int64_t inner) {
    return y.mapParts([&](Term part) {
      return moveAxis(reshape(part, {rows, outer, inner}), 1, 2);
    });
  };
  x = swapAxes(x, radix, rest);
  x = multiply(transformByMatmul(x, direction, radix), {rest, radix},
               [&](int64_t position) {
                 return getRoot(position / radix * (position % radix), length,
                                direction);
               });
  x = transformFourier(swapAxes(x, rest, radix), direction, rest);
  return swapAxes(x, radix, rest);
}

/// Transforms constants forward, in place. Their number is a power of two.
static void transformConstants(std::vector<Complex> &x) {
  auto length = int64_t(x.size());
  std::vector<Complex> next(length);
  for (int64_t done = 1; done < length; done *= 2, x.swap(next)) {
    int64_t stride = length / done / 2;
    for (int64_t bin : llvm::seq(done)) {
      Complex root = getRoot(bin, 2 * done, Direction::Forward);
      for (int64_t offset : llvm::seq(stride)) {
        Complex even = x[2 * bin * stride + offset];
        Complex odd = x[(2 * bin + 1) * stride + offset] * root;
        next[bin * stride + offset] = even + odd;
        next[(bin + done) * stride + offset] = even - odd;
      }
    }
  }
}

/// Bluestein's algorithm, for any length. Since 2jk = j^2 + k^2 - (k - j)^2,
/// the transform is a convolution between two products with c[j] = w^(j^2 / 2),
/// and a convolution may be padded to a power of two.
static ComplexTerm transformByChirp(ComplexTerm x, Direction direction,
                                    int64_t numBins) {
  int64_t axis = x.real.getRank() - 1, length = x.real.getDim(-1).getNumber();
  auto padded = int64_t(llvm::PowerOf2Ceil(length + numBins - 1));
  auto getChirp = [&](int64_t j) {
    return getRoot(j * j, 2 * length, direction);
  };
  std::vector<Complex> filter(padded);
  for (int64_t j : llvm::seq(1 - length, numBins))
    filter[(j + padded) % padded] = std::conj(getChirp(j)) / double(padded);
  transformConstants(filter);

  x = multiply(x, {length}, getChirp).mapParts([&](Term part) {
    return pad(part, {0}, {padded - length}, part.literal(0));
  });
  x = multiply(transformFourier(x, Direction::Forward, padded), {padded},
               [&](int64_t bin) { return filter[bin]; });
  x = transformFourier(x, Direction::Backward, padded).mapParts([&](Term part) {
    return sliceAxis(part, axis, 0, numBins);
  });
  return multiply(x, {numBins}, getChirp);
}

ComplexTerm transformFourier(const ComplexTerm &x, Direction direction,
                             int64_t numBins) {
  // After an error, the sizes are placeholders.
  if (x.real.getBuilder().hasFailed())
    return {x.real, x.real};
  int64_t length = x.real.getDim(-1).getNumber();
  if (length <= kMaxRadix)
    return transformByMatmul(x, direction, numBins);
  int64_t radix = chooseRadix(length);
  if (radix == 1)
    return transformByChirp(x, direction, numBins);
  Shape shape(x.real.getShape());
  ComplexTerm rows = x.mapParts([&](Term part) {
    return reshape(part, {getProduct(ArrayRef(shape).drop_back()), length});
  });
  return transformInStages(rows, direction, radix).mapParts([&](Term part) {
    return sliceAxis(reshape(part, shape), x.real.getRank() - 1, 0, numBins);
  });
}

} // namespace qdq::importer
