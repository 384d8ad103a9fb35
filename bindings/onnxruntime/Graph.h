//===- Graph.h - ONNX Runtime's graph, in a form to work on ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_BINDINGS_ONNXRUNTIME_GRAPH_H
#define QDQ_BINDINGS_ONNXRUNTIME_GRAPH_H

#include "bindings/onnxruntime/Options.h"

#include "llvm/ADT/ArrayRef.h"

#include <deque>

namespace qdq::provider {

/// A number, or else a name, which is empty if nothing is known.
struct Size {
  std::optional<int64_t> number;
  std::string name;
};
using Sizes = std::vector<Size>;

struct Node;

struct Value {
  std::string name;
  /// Undefined for a sequence, a map or an optional value.
  ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
  /// Absent if the rank is unknown.
  std::optional<Sizes> shape;
  /// The bytes of a constant initializer, which ONNX Runtime owns.
  std::optional<llvm::ArrayRef<uint8_t>> constant;
  /// The elements, if they follow from shapes.
  std::optional<Sizes> elements;

  Node *producer = nullptr;
  /// Once for each use, also from within a node's subgraphs.
  std::vector<Node *> consumers;
  bool isGraphOutput = false;
};

struct Node {
  Ort::ConstNode source;
  /// Its own, or else that of its first output.
  std::string name;
  std::string type, domain;
  /// An optional one that is absent is null.
  std::vector<Value *> inputs, outputs;
  /// What its subgraphs read from this graph.
  std::vector<Value *> captures;

  /// Whether a provider that came earlier has taken it.
  bool isTaken = false;
  /// Why it is left to ONNX Runtime; empty if it is not.
  std::string refusal;

  bool isLeft() const { return isTaken || !refusal.empty(); }
  /// As in `Conv` or `com.microsoft.QGemm`.
  std::string getOperatorName() const {
    return domain.empty() ? type : domain + "." + type;
  }
};

/// It borrows from the `OrtGraph`, so it serves for one call of ONNX Runtime's.
class Graph {
public:
  /// Dimensions to which `options` give one size become numbers.
  Graph(Ort::ConstGraph source, const Options &options);
  Graph(const Graph &) = delete;

  /// Null if no node reads or writes it.
  Value *findValue(const std::string &name);

  /// Each comes after those that it reads from.
  std::deque<Node> nodes;
  std::vector<Ort::OperatorSet> opsets;
  /// Whether it is a branch or the body of a loop.
  bool isNested;

private:
  Value *addValue(Ort::ConstValueInfo source, const Options &options);

  std::unordered_map<std::string, Value> values;
};

llvm::ArrayRef<uint8_t> getBytes(Ort::ConstValue tensor);

} // namespace qdq::provider

#endif // QDQ_BINDINGS_ONNXRUNTIME_GRAPH_H
