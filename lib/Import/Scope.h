//===- Scope.h - Imports the nodes of one graph ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_LIB_IMPORT_SCOPE_H
#define QDQ_LIB_IMPORT_SCOPE_H

#include "Import/Control/Fork.h"
#include "Import/Model/NamedSizes.h"
#include "Import/Node.h"
#include "Import/TensorProto.h"
#include "QDQ/Import/Onnx.h"

namespace qdq {

struct OnnxModel::File : std::enable_shared_from_this<File> {
  onnx::ModelProto proto;
  /// Absolute, or empty if the model came from memory.
  std::string path;
  OnnxExternalData externalData;
  /// The version of ONNX's own operator set.
  int64_t opset = 0;
  std::vector<OnnxInput> inputs;
};

namespace importer {

/// Reads a model's message and opset, and checks nothing of its graph.
llvm::Expected<std::shared_ptr<OnnxModel::File>> parseModel(StringRef bytes);

void loadImportedDialects(mlir::MLIRContext &context);

/// What the scopes of one import share.
struct ImportState {
  const OnnxModel::File &file;
  Builder builder;
  /// Null in a survey.
  NamedSizes *namedSizes = nullptr;
  CompileTimeValues values{builder};
  /// A graph within another may be imported several times.
  int64_t numInnerNodes = 0;
};

/// The names of a graph, or of a branch or a body within one.
class Scope final : NodeContext {
public:
  Scope(ImportState &state, const onnx::GraphProto &graph,
        Scope *parent = nullptr);

  llvm::Error define(StringRef name, Term term);
  llvm::Expected<Term> lookUp(StringRef name);

  /// Appends a node whose operator is in the table, and defines its outputs.
  llvm::Error importNode(const onnx::NodeProto &proto);

  /// Appends the nodes at the builder's position, and gives the outputs.
  llvm::Expected<Outputs> importGraph();

private:
  llvm::Expected<Term> importTensor(const onnx::TensorProto &proto) override;
  llvm::Expected<Outputs> importSubgraph(const onnx::GraphProto &proto,
                                         Terms inputs) override;
  StringRef noteDisagreement(const onnx::NodeProto &node,
                             size_t index) override;
  Outputs runOperator(StringRef name, Node &node) override;

  /// Looks `name` up for use at the builder's position.
  llvm::Expected<Term> use(StringRef name);
  /// The names in `kept` are needed after these nodes.
  llvm::Error importNodes(NodeList nodes, ArrayRef<StringRef> kept);
  llvm::Error importFork(Fork &grown, llvm::Error error);
  llvm::Expected<Outputs> importFollowers(Terms outputs);

  ImportState &state;
  const onnx::GraphProto &graph;
  Scope *parent;
  int depth;
  llvm::StringMap<Term> terms;
  /// They enter `terms` at their first use, so an unused one costs nothing.
  llvm::StringMap<const onnx::TensorProto *> initializers;
  /// The block that was being built when the scope began.
  mlir::Block *block;
  /// Set while its If is imported.
  const Fork *fork = nullptr;
  /// The results on which the branches of the last If disagreed.
  SmallVector<StringRef> disputed;
};

} // namespace importer
} // namespace qdq

#endif // QDQ_LIB_IMPORT_SCOPE_H
