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
#include <vector>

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
  /// Whether data gave the two different shapes. All elements then count as
  /// different, and the two strings are the types.
  bool differsInShape = false;
  /// Whether `maxError` counts quantization steps.
  bool isInSteps = false;
  /// The power of the real values over that of their error.
  std::optional<double> decibels;
};

/// As in `3 of 64 elements differ, by up to 1 step (52.1 dB); ...`.
llvm::raw_ostream &operator<<(llvm::raw_ostream &os,
                              const Comparison &comparison);

struct LayerError {
  /// Against the reference, when that computes the layer from the device's
  /// earlier ones.
  Comparison alone;
  /// Against the reference's own run, with codes as the reals they stand for.
  Comparison accumulated;
};

struct Verification {
  bool passed = true;
  std::vector<Comparison> outputs;
  /// Set if an output is out of tolerance and a layer explains it: the first
  /// layer to be out of tolerance, or else the first whose codes differ, or
  /// else the first to differ at all.
  std::optional<Comparison> layer;
  /// Sentences for the user on why the outputs differ.
  std::vector<std::string> notes;
  /// On request, each layer in the order of the graph, and then each output.
  std::vector<LayerError> layers;
};

} // namespace qdq

#endif // QDQ_PIPELINES_COMPARISON_H
