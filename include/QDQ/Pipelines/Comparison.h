//===- Comparison.h - How two tensors differ ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_PIPELINES_COMPARISON_H
#define QDQ_PIPELINES_COMPARISON_H

#include "llvm/Support/raw_ostream.h"

#include <optional>
#include <string>

namespace qdq {

/// How a device's tensor compares with the reference's.
struct Comparison {
  /// An output's name, or the nodes of a layer.
  std::string name;
  /// Whether the difference, if any, is within the tolerance.
  bool agrees = true;

  int64_t numElements = 0;
  int64_t numDifferent = 0;
  /// The largest difference, and the element that has it.
  double maxError = 0;
  int64_t worstIndex = 0;
  std::string worstActual, worstExpected;
  /// Whether `maxError` counts quantization steps.
  bool isInSteps = false;
  /// The power of the real values over that of their error.
  std::optional<double> decibels;
};

/// As in `3 of 64 elements differ, by up to 1 step (52.1 dB); ...`.
llvm::raw_ostream &operator<<(llvm::raw_ostream &os,
                              const Comparison &comparison);

} // namespace qdq

#endif // QDQ_PIPELINES_COMPARISON_H
