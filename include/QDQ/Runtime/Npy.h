//===- Npy.h - NumPy's .npy files -----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_NPY_H
#define QDQ_RUNTIME_NPY_H

#include "QDQ/Support/Tensor.h"

namespace qdq {

/// Whether `contents` start as a .npy file does.
bool isNpy(llvm::StringRef contents);

/// Decodes a .npy file of any header version, order and byte order.
///
/// NumPy saves the arrays of ml_dtypes (bf16, fp8, int4, ...) as raw bytes that
/// do not name their type. Those are read as `rawType`, unless the file shows
/// that they are something else.
llvm::Expected<Tensor>
readNpy(llvm::StringRef contents,
        std::optional<ElementType> rawType = std::nullopt);

/// Encodes a .npy file. A type that NumPy lacks is widened, without loss, to
/// int8, uint8 or float32.
void writeNpy(const Tensor &tensor, llvm::raw_ostream &os);

} // namespace qdq

#endif // QDQ_RUNTIME_NPY_H
