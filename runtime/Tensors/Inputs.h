//===- Inputs.h - Tensors to run a model on -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_TENSORS_INPUTS_H
#define QDQ_RUNTIME_TENSORS_INPUTS_H

#include "QDQ/Support/Tensor.h"

namespace qdq {

/// `tensor` with elements of `type`. Floats may round to another float of 16
/// bits or more; any other change of a value is an error.
llvm::Expected<Tensor> convertTensor(const Tensor &tensor, ElementType type);

/// Reads what `Tensor::print` writes after the `=`: `[[1, 2], [3, 4]]`. Values
/// must fit `type`, as for `convertTensor`.
llvm::Expected<Tensor> parseTensor(llvm::StringRef text, ElementType type);

/// The least and the greatest value to draw.
struct RandomRange {
  double low;
  double high;
};

/// Uniform data that depends on `seed` alone, on every platform.
///
/// Without a `range`, quantized types take every finite code and floats lie in
/// [-1, 1]. Wider integers tend to be indices or masks, so 32-bit ones lie in
/// [0, 255] and 64-bit ones are 0 or 1.
Tensor makeRandomTensor(const TensorSpec &spec, uint64_t seed,
                        std::optional<RandomRange> range = std::nullopt);

} // namespace qdq

#endif // QDQ_RUNTIME_TENSORS_INPUTS_H
