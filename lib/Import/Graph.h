//===- Graph.h - The names and the order of nodes -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_LIB_IMPORT_GRAPH_H
#define QDQ_LIB_IMPORT_GRAPH_H

#include "QDQ/Import/Onnx.h"

#include "onnx/onnx_pb.h"

namespace qdq::importer {

/// ONNX's own domain has two spellings.
inline bool isStandardDomain(llvm::StringRef domain) {
  return domain.empty() || domain == "ai.onnx";
}

/// Outside ONNX's own domain, as in `com.microsoft.QGemm`.
std::string getOperatorName(const onnx::NodeProto &node);

/// A node with no name goes by its first output, which is unique.
std::string getNodeName(const onnx::NodeProto &node);

/// Appends the nodes of `graph` and of the graphs within it.
void listNodes(const onnx::GraphProto &graph, std::vector<OnnxNode> &nodes);

/// Refuses a graph with operators that are not in the table, listing them all.
llvm::Error checkOperators(const onnx::GraphProto &graph);

/// The inputs that have no initializer. Before IR version 4, every initializer
/// was listed as an input too.
llvm::SmallVector<const onnx::ValueInfoProto *>
getTrueInputs(const onnx::GraphProto &graph);

/// The type and shape that are declared for a value.
llvm::Expected<OnnxInput> decodeInput(const onnx::ValueInfoProto &proto);

/// Adds the names that `node` reads, also from within its branches.
void collectUses(const onnx::NodeProto &node,
                 llvm::SmallVector<llvm::StringRef> &uses);

/// Puts each node after those it reads from, and otherwise keeps the order.
llvm::Expected<std::vector<const onnx::NodeProto *>>
sortNodes(const onnx::GraphProto &graph);

} // namespace qdq::importer

#endif // QDQ_LIB_IMPORT_GRAPH_H
