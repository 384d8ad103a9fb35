//===- OnnxWriter.h - Writes some nodes as a model of their own -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_BINDINGS_ONNXRUNTIME_ONNXWRITER_H
#define QDQ_BINDINGS_ONNXRUNTIME_ONNXWRITER_H

#include "bindings/onnxruntime/Partition.h"

namespace qdq::provider {

/// The names in the graph of a bundle's inputs and outputs, in their order.
struct Ports {
  std::vector<std::string> inputs, outputs;
};

/// An ONNX model in memory, whose weights stay where ONNX Runtime has them.
struct OnnxPart {
  std::string bytes;
  /// By the `location` that the initializers give.
  std::map<std::string, llvm::ArrayRef<uint8_t>> externalData;
  Ports ports;
  /// The names of the ports' symbolic dimensions.
  std::vector<std::string> dimensions;
};

/// What the nodes read from others become inputs, and what others read from
/// them become outputs. The model's first nodes are `nodes`, in their order.
///
/// With `inputsAreForeign`, the model is only for a survey. Its inputs come
/// from a node that is left, so the importer guesses nothing about their sizes.
OnnxPart writeOnnx(const Graph &graph, llvm::ArrayRef<Node *> nodes,
                   bool inputsAreForeign = false);

/// Why ONNX Runtime cannot give us a node's attributes; empty if it can.
std::string checkAttributes(const Node &node);

} // namespace qdq::provider

#endif // QDQ_BINDINGS_ONNXRUNTIME_ONNXWRITER_H
