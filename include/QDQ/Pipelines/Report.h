//===- Report.h - What became of each node of a model ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_PIPELINES_REPORT_H
#define QDQ_PIPELINES_REPORT_H

#include "QDQ/Import/Onnx.h"
#include "QDQ/Transforms/Explain.h"

namespace qdq {

/// Follows a model's nodes through a compilation, by their locations: see
/// `CompileOptions::report`. It holds no IR, and may outlive the context.
class Report {
public:
  struct Node {
    std::string name;
    std::string operatorName;
    /// As in `u8 x i8 -> i32`. Empty if the node does no work at run time.
    std::string precision = {};
    /// More than one if the node takes several steps, or is computed again for
    /// each reader.
    std::vector<std::string> kernels = {};
    /// Why the node is in no kernel.
    std::string absence = "nothing to compute";
  };

  /// A contraction, or a quantize or a dequantize that the rewrites left.
  struct Finding {
    Explanation::Kind kind;
    llvm::SmallVector<std::string, 1> nodes;
    std::string precision;
    std::string reason;
  };

  /// Without `nodes`, each location in the module counts as one.
  explicit Report(llvm::ArrayRef<OnnxNode> nodes = {});

  /// The module as it was given, optimized, planned, and at last compiled.
  void recordSource(mlir::ModuleOp module);
  void recordRewrites(mlir::ModuleOp module);
  void recordPlan(mlir::ModuleOp module);
  void recordKernels(mlir::ModuleOp module);

  llvm::ArrayRef<Node> getNodes() const { return nodes; }

  void printTable(llvm::raw_ostream &os) const;
  void printJSON(llvm::raw_ostream &os) const;

private:
  /// The nodes that `location` covers. ONNX lets several have one name.
  llvm::SmallVector<Node *> findNodes(mlir::Location location);
  void addNode(Node node);

  std::vector<Node> nodes;
  llvm::StringMap<llvm::SmallVector<size_t, 1>> positions;
  std::vector<Finding> findings;
  size_t numKernels = 0;
};

} // namespace qdq

#endif // QDQ_PIPELINES_REPORT_H
