//===- NodeRanks.h - Which of a launch's nodes matters most ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_COMPILER_NODERANKS_H
#define QDQ_COMPILER_NODERANKS_H

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringSet.h"

#include <map>
#include <string>
#include <vector>

namespace qdq {

/// The names of the model's nodes that `location` covers, as UTF-8.
std::vector<std::string> getNodeNames(mlir::Location location);

/// Orders the nodes that share a kernel, so that it can go by the first one's
/// name: `conv2`, and not `conv2.weight_DequantizeLinear`.
class NodeRanks {
public:
  /// `source` is the model before any rewrite has merged its nodes.
  explicit NodeRanks(mlir::Operation *source);

  /// Learns whose matmul each launch holds. A matmul's node may be in the next
  /// launch too, for a last step such as a cast.
  void recordPlan(mlir::ModuleOp module);

  /// Puts a launch's own contractions first, then other ones, reductions, other
  /// arithmetic, quantizers and movement. Removes the names of what computes
  /// nothing, such as a constant.
  void sort(std::vector<std::string> &nodes) const;

  /// Of a launch's `nodes`, those whose matmul it holds.
  llvm::StringSet<> getMatmuls(const std::vector<std::string> &nodes) const;

private:
  llvm::StringMap<int> ranks;
  /// For the nodes of each launch, those whose matmul it holds.
  std::map<std::vector<std::string>, llvm::StringSet<>> matmuls;
};

} // namespace qdq

#endif // QDQ_COMPILER_NODERANKS_H
