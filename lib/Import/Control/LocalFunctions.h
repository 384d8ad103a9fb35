//===- LocalFunctions.h - Expands a model's own functions -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_IMPORT_CONTROL_LOCALFUNCTIONS_H
#define QDQ_IMPORT_CONTROL_LOCALFUNCTIONS_H

#include "llvm/Support/Error.h"

namespace onnx {
class ModelProto;
class NodeProto;
} // namespace onnx

namespace qdq::importer {

/// Puts a function's nodes in the place of each call, in all graphs. Node `n`
/// of the call `c` becomes `c/n`, and so do the function's own values.
llvm::Error inlineLocalFunctions(onnx::ModelProto &model);

/// That of the function that `node` came from, if any, and else the model's.
int64_t getNodeOpset(const onnx::NodeProto &node, int64_t modelOpset);

} // namespace qdq::importer

#endif // QDQ_IMPORT_CONTROL_LOCALFUNCTIONS_H
