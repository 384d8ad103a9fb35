//===- Fourier.h - The discrete Fourier transform -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_IMPORT_OPERATORS_SIGNAL_FOURIER_H
#define QDQ_IMPORT_OPERATORS_SIGNAL_FOURIER_H

#include "Import/Build/Builder.h"

namespace qdq::importer {

/// Two float tensors of one shape. A null `imaginary` part is zero.
struct ComplexTerm {
  Term real, imaginary;

  /// Applies `f` to each part that there is.
  ComplexTerm mapParts(llvm::function_ref<Term(Term)> f) const {
    Term first = f(real);
    return {first, imaginary ? f(imaginary) : Term()};
  }
};

/// The sign of the exponent.
enum class Direction { Forward = -1, Backward = 1 };

/// The first `numBins` bins of the transform along the last of two or more
/// axes, whose size must be a positive number. Neither direction divides by
/// that size. It takes O(n log n) operations for any n, most of them in
/// matmuls.
ComplexTerm transformFourier(const ComplexTerm &x, Direction direction,
                             int64_t numBins);

} // namespace qdq::importer

#endif // QDQ_IMPORT_OPERATORS_SIGNAL_FOURIER_H
