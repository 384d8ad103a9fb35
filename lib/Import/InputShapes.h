//===- InputShapes.h - From declared shapes and options to static ones ----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_LIB_IMPORT_INPUTSHAPES_H
#define QDQ_LIB_IMPORT_INPUTSHAPES_H

#include "QDQ/Import/Onnx.h"

namespace qdq::importer {

/// The static type of each input. Fails unless `options` agree with the model
/// and with each other, and give every symbolic dimension a size.
llvm::Expected<std::vector<TensorSpec>>
resolveInputs(llvm::ArrayRef<OnnxInput> inputs, const ImportOptions &options);

} // namespace qdq::importer

#endif // QDQ_LIB_IMPORT_INPUTSHAPES_H
