//===- InputShapes.h - From declared shapes and options to static ones ----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_LIB_IMPORT_INPUTSHAPES_H
#define QDQ_LIB_IMPORT_INPUTSHAPES_H

#include "QDQ/Import/Onnx.h"

namespace qdq::importer {

/// The inputs, with the sizes that `options` give their dimensions. Fails
/// unless those agree with the model and with each other.
llvm::Expected<std::vector<OnnxInput>>
resolveInputs(llvm::ArrayRef<OnnxInput> inputs, const ImportOptions &options);

/// What `--dim` calls a dimension that has no name.
std::string nameDimension(llvm::StringRef input, int64_t axis);

/// The message for a size beyond its least or, `isUpper`, its greatest value.
std::string describeBound(llvm::StringRef input, llvm::StringRef dimension,
                          int64_t bound, bool isUpper);

} // namespace qdq::importer

#endif // QDQ_LIB_IMPORT_INPUTSHAPES_H
