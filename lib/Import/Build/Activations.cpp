//===- Activations.cpp - The formulas of activation functions -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Activations.h"

#include "Import/Build/Formulas.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace math = mlir::math;
namespace numbers = llvm::numbers;

namespace qdq::importer {

Term relu(Term x) { return maximum(x, 0); }
Term leakyRelu(Term x, double alpha) { return select(x < 0, alpha * x, x); }
Term thresholdedRelu(Term x, double alpha) { return select(x > alpha, x, 0); }

Term elu(Term x, double alpha) {
  return select(x < 0, alpha * apply<math::ExpM1Op>(x), x);
}

Term hardSigmoid(Term x, double alpha, double beta) {
  return clamp(alpha * x + beta, 0, 1);
}

Term hardSwish(Term x) { return x * clamp(x * (1.0 / 6) + 0.5, 0, 1); }
Term swish(Term x, double alpha) { return x * sigmoid(alpha * x); }

/// log(1 + exp(x)), in a form that does not overflow.
Term softplus(Term x) {
  return relu(x) + apply<math::Log1pOp>(exp(-absolute(x)));
}

Term softsign(Term x) { return x / (1 + absolute(x)); }

Term gelu(Term x) {
  return 0.5 * x * (1 + apply<math::ErfOp>(x * numbers::inv_sqrt2));
}

Term tanhGelu(Term x) {
  Term cubic = x + 0.044715 * x * x * x;
  return 0.5 * x * (1 + tanh(std::sqrt(2 / numbers::pi) * cubic));
}

} // namespace qdq::importer
