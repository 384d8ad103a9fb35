//===- Explain.h - What the rewrites did, and what they left --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TRANSFORMS_EXPLAIN_H
#define QDQ_TRANSFORMS_EXPLAIN_H

#include "mlir/IR/Operation.h"
#include "llvm/ADT/MapVector.h"

#include <string>
#include <vector>

namespace qdq {

/// What became of one op of an optimized graph.
struct Explanation {
  enum class Kind {
    /// A contraction that computes on codes.
    CodedContraction,
    FloatContraction,
    Quantize,
    Dequantize,
  };

  Kind kind;
  mlir::Location location;
  /// As in `u8 x i8 -> i32` or `f32 -> u8`.
  std::string precision;
  /// Why the op is left as it is; empty for a contraction on codes.
  std::string reason;
};

/// As in `float-contraction`: the name of a remark, or a key in a report.
llvm::StringRef getName(Explanation::Kind kind);

/// Explains each contraction, quantize and dequantize in `root`, in order.
std::vector<Explanation> explain(mlir::Operation *root);

/// The nodes of the model that `location` covers, in order. A node is a name,
/// or for an op that has none, a place in a file.
llvm::SmallVector<mlir::Location> getNodes(mlir::Location location);

/// Visits the ops in `root` that compute a tensor, in order.
void forEachComputation(mlir::Operation *root,
                        llvm::function_ref<void(mlir::Operation *)> visit);

/// The types that each node computes in, as in `f32` or `u8 x i8 -> i32`. A
/// node with nothing left to compute has no entry.
llvm::MapVector<mlir::Location, std::string>
describeNodes(mlir::Operation *root);

} // namespace qdq

#endif // QDQ_TRANSFORMS_EXPLAIN_H
