//===- Refusals.h - Finds all that blocks a model -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_LIB_IMPORT_MODEL_REFUSALS_H
#define QDQ_LIB_IMPORT_MODEL_REFUSALS_H

#include "QDQ/Import/Onnx.h"

namespace qdq::importer {

/// `first`, for which the model is refused, and then each other cause that an
/// import would meet if it went on.
llvm::Error addOtherRefusals(llvm::Error first, const OnnxModel::File &file,
                             const ImportOptions &options);

} // namespace qdq::importer

#endif // QDQ_LIB_IMPORT_MODEL_REFUSALS_H
