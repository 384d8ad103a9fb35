//===- Compare.h - When two tensors agree ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_VERIFY_COMPARE_H
#define QDQ_VERIFY_COMPARE_H

#include "QDQ/Pipelines/Comparison.h"
#include "QDQ/Support/Tensor.h"

#include "mlir/IR/BuiltinOps.h"

namespace qdq::verify {

struct Tolerance {
  /// Follows the coarsest float that `module` computes in.
  Tolerance(mlir::ModuleOp module, bool exact);

  /// The error allowed in one element of a tensor whose largest is `peak`.
  double getElementError(double peak) const { return 4 * relative * peak; }

  bool exact;
  /// The error allowed in real values, relative to their norm.
  double relative = 1e-4;
};

/// Compares two tensors that were computed for `value`.
Comparison compare(mlir::Value value, const Tensor &actual,
                   const Tensor &expected, Tolerance tolerance);

/// How far apart they are: the L2 norm of the difference, or for integers that
/// are no quantized codes, such as indices, the number that differ.
double getDistance(mlir::Value value, const Tensor &actual,
                   const Tensor &expected);

/// A quantize's input on the reference, and the dequantized codes of each side.
struct Reals {
  const Tensor &input, &actual, &expected;
};

/// As `compare`, but a code may move only if its input is near a tie.
Comparison compareCodes(const Tensor &actual, const Tensor &expected,
                        Reals reals, Tolerance tolerance);

/// The same for the zero point that `qdq.choose_parameters` gives for `input`.
Comparison compareZeroPoints(const Tensor &actual, const Tensor &expected,
                             const Tensor &input, Tolerance tolerance);

} // namespace qdq::verify

#endif // QDQ_VERIFY_COMPARE_H
