//===- Context.h - Compiled parts as EPContext nodes ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_BINDINGS_ONNXRUNTIME_CONTEXT_H
#define QDQ_BINDINGS_ONNXRUNTIME_CONTEXT_H

#include "bindings/onnxruntime/Planner.h"

namespace qdq::provider {

/// Whether it is an EPContext node that this provider wrote.
bool isOwnContextNode(const Node &node);

/// `modelPath` is empty for a model that was not read from a file.
CompiledPart readContextNode(const Node &node, const ContextOptions &options,
                             const std::string &modelPath);

/// Gives the node that stands for `part`, the session's `index`-th. Its bundle
/// is embedded, or else written as a folder beside the EPContext model.
Ort::Node writeContextNode(const CompiledPart &part, const std::string &name,
                           size_t index, const ContextOptions &options,
                           const std::string &modelPath);

} // namespace qdq::provider

#endif // QDQ_BINDINGS_ONNXRUNTIME_CONTEXT_H
