//===- Edits.h - Cuts a graph, and fixes its inputs -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_LIB_IMPORT_MODEL_EDITS_H
#define QDQ_LIB_IMPORT_MODEL_EDITS_H

#include "QDQ/Import/Onnx.h"

namespace onnx {
class GraphProto;
} // namespace onnx

namespace qdq::importer {

/// The names in `ModelEdits::outputs`, each of which must be among `known`.
llvm::Expected<llvm::SmallVector<llvm::StringRef>>
parseOutputNames(llvm::ArrayRef<std::string> lists,
                 llvm::ArrayRef<llvm::StringRef> known);

llvm::Error applyEdits(const ModelEdits &edits, onnx::GraphProto &graph);

} // namespace qdq::importer

#endif // QDQ_LIB_IMPORT_MODEL_EDITS_H
