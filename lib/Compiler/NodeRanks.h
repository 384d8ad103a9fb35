//===- NodeRanks.h - Which of a launch's nodes matters most ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_COMPILER_NODERANKS_H
#define QDQ_COMPILER_NODERANKS_H

#include "mlir/IR/Operation.h"
#include "llvm/ADT/StringMap.h"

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

  /// Sorts the nodes of each launch of a run, which must be given in order.
  /// Puts contractions first, then reductions, other arithmetic, quantizers and
  /// movement. Removes the names of what computes nothing, such as a constant.
  void sort(llvm::ArrayRef<std::vector<std::string> *> launches) const;

private:
  llvm::StringMap<int> ranks;
};

} // namespace qdq

#endif // QDQ_COMPILER_NODERANKS_H
