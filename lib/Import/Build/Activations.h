//===- Activations.h - The formulas of activation functions ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_IMPORT_BUILD_ACTIVATIONS_H
#define QDQ_IMPORT_BUILD_ACTIVATIONS_H

#include "Import/Build/Arithmetic.h"

// Each takes a scalar, which `mapWide` supplies for the elements of a tensor.
namespace qdq::importer {

Term relu(Term x);
Term leakyRelu(Term x, double alpha);
Term thresholdedRelu(Term x, double alpha);
Term elu(Term x, double alpha);
Term hardSigmoid(Term x, double alpha, double beta);
Term hardSwish(Term x);
Term swish(Term x, double alpha = 1);
Term softplus(Term x);
Term softsign(Term x);
Term gelu(Term x);
Term tanhGelu(Term x);

} // namespace qdq::importer

#endif // QDQ_IMPORT_BUILD_ACTIVATIONS_H
