//===- Report.h - What became of each node of a model ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_PIPELINES_REPORT_H
#define QDQ_PIPELINES_REPORT_H

#include "QDQ/Import/Onnx.h"
#include "QDQ/Pipelines/Comparison.h"
#include "QDQ/Transforms/Explain.h"

#include "llvm/ADT/StringSet.h"

#include <map>

namespace qdq {

class NodeRanks;
struct WideTensor;

/// Follows a model's nodes through a compilation, by their locations: see
/// `CompileOptions::report`. It holds no IR, and may outlive the context.
class Report {
public:
  /// Of one run at `getSizes`. A launch's bytes and measurement go to its
  /// costliest node.
  struct Cost {
    double multiplyAdds = 0;
    /// What kernels read and write, if each touches an element only once.
    double bytes = 0;
    /// In `getMeasuredUnit`.
    double measured = 0;

    Cost &operator+=(const Cost &other);
  };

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
    Arithmetic arithmetic = Arithmetic::Float;
    Cost cost = {};
  };

  /// A contraction, a quantize or a dequantize that the rewrites left, or a
  /// tensor that they keep in f32.
  struct Finding {
    Explanation::Kind kind;
    std::vector<std::string> nodes;
    std::string precision;
    std::string reason;
    /// `reason`, with each node's operator in place of its name.
    std::string generalReason;
    Arithmetic arithmetic;
    /// See `Explanation`.
    bool isRoutine;
    Extents loopSizes;
    double multiplyAdds = 0;

    bool isContraction() const {
      return kind == Explanation::Kind::CodedContraction ||
             kind == Explanation::Kind::FloatContraction;
    }
  };

  /// Of a GPU kernel, or of one of its variants.
  struct Schedule {
    std::string kernel;
    std::string schedule;
    std::string reason;
  };

  enum class Unit { None, Milliseconds, Instructions };

  /// Without `nodes`, each location in the module counts as one.
  explicit Report(llvm::ArrayRef<OnnxNode> nodes = {});

  /// The module as it was given, optimized, planned, and at last compiled.
  void recordSource(mlir::ModuleOp module);
  void recordWideTensors(llvm::ArrayRef<WideTensor> tensors);
  void recordRewrites(mlir::ModuleOp module);
  void recordPlan(mlir::ModuleOp module, llvm::StringRef planTarget,
                  const NodeRanks &ranks);
  void recordKernels(mlir::ModuleOp module);

  // Only the page shows these three.
  void setTitle(llvm::StringRef text);
  /// Adds one launch of a profile.
  void recordMeasurement(llvm::ArrayRef<std::string> launchNodes, double amount,
                         Unit unit);
  void recordVerification(Verification result) {
    verification = std::move(result);
  }

  llvm::ArrayRef<Node> getNodes() const { return nodes; }
  llvm::ArrayRef<Finding> getFindings() const { return findings; }
  llvm::StringRef getTarget() const { return target; }
  size_t getNumLaunches() const { return numLaunches; }
  /// What costs take each symbolic size to be: the one that kernels are tuned
  /// for.
  const std::map<std::string, int64_t> &getSizes() const { return sizes; }
  /// Includes the launches that name no node.
  const Cost &getTotal() const { return total; }
  Unit getMeasuredUnit() const { return measuredUnit; }

  /// The verdict, and the costliest precisions, modules and reasons. For a
  /// model whose nodes fit on a screen, this is the table.
  void printSummary(llvm::raw_ostream &os) const;
  /// The summary, and then each node, finding and schedule.
  void printTable(llvm::raw_ostream &os) const;
  void printJSON(llvm::raw_ostream &os) const;
  /// One page, which loads nothing and has no script.
  void printHTML(llvm::raw_ostream &os) const;

  /// Whether `name` is `summary`, `table`, `json` or `html`.
  static bool isFormat(llvm::StringRef name);
  void print(llvm::raw_ostream &os, llvm::StringRef format) const;

private:
  /// The nodes that `location` covers. ONNX lets several have one name.
  llvm::SmallVector<Node *> findNodes(mlir::Location location);
  void addNode(Node node);
  /// Adds `cost` to the total, and to the first of `names`.
  void charge(llvm::ArrayRef<std::string> names, Cost cost);
  /// Applies what a back end has made of the float contractions of some nodes.
  void amendContractions(const llvm::StringSet<> &names, llvm::StringRef suffix,
                         llvm::StringRef reason,
                         std::optional<Arithmetic> arithmetic);

  std::vector<Node> nodes;
  llvm::StringMap<llvm::SmallVector<size_t, 1>> positions;
  std::vector<Finding> findings;
  std::vector<Schedule> schedules;
  std::string title, target;
  size_t numLaunches = 0;
  std::map<std::string, int64_t> sizes;
  Cost total;
  Unit measuredUnit = Unit::None;
  std::optional<Verification> verification;
};

} // namespace qdq

#endif // QDQ_PIPELINES_REPORT_H
