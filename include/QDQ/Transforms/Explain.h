//===- Explain.h - What the rewrites did, and what they left --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TRANSFORMS_EXPLAIN_H
#define QDQ_TRANSFORMS_EXPLAIN_H

#include "QDQ/Support/Extent.h"

#include "mlir/IR/Operation.h"
#include "llvm/ADT/MapVector.h"

#include <string>
#include <vector>

namespace qdq {

/// A precision, coarsely.
enum class Arithmetic {
  /// On codes, or on integers of up to 16 bits.
  Codes,
  /// A float contraction of which the model quantizes only the weights.
  QuantizedWeights,
  /// A float contraction of which the model quantizes both operands.
  Dequantized,
  /// In floats of up to 16 bits.
  HalfFloat,
  Float,
  /// On indices and masks.
  Integer,
};
constexpr unsigned kNumArithmetics = unsigned(Arithmetic::Integer) + 1;

/// As in `quantized-weights`.
llvm::StringRef getName(Arithmetic arithmetic);

/// What became of one op of an optimized graph.
struct Explanation {
  enum class Kind {
    /// A contraction that computes on codes, or on other integers.
    CodedContraction,
    FloatContraction,
    Quantize,
    Dequantize,
    /// A tensor that half precision cannot hold.
    WideTensor,
    /// A contraction that the target's matrix unit does not compute.
    OffMatrixUnit,
  };

  Kind kind;
  mlir::Location location;
  /// As in `u8 x i8 -> i32` or `f32 -> u8`.
  std::string precision;
  /// Why the op is left as it is; empty for a contraction on codes.
  std::string reason;
  Arithmetic arithmetic = Arithmetic::Float;
  /// Whether the op is as its model means it to be, or another explanation says
  /// all there is to say: a weight's dequantize, for example.
  bool isRoutine = false;
  /// Of a contraction, whose multiply-adds are their product.
  Extents loopSizes = {};
};

/// As in `float-contraction`: the name of a remark, or a key in a report.
llvm::StringRef getName(Explanation::Kind kind);

/// Explains each contraction, quantize and dequantize in `root`, in order.
/// The pieces into which a rewrite has split a quantize or a dequantize count
/// as one. `nameNode` says how a reason calls a node; by default, by its name
/// in quotes.
std::vector<Explanation>
explain(mlir::Operation *root,
        llvm::function_ref<std::string(llvm::StringRef)> nameNode = {});

/// The nodes of the model that `location` covers, in order. A node is a name,
/// or for an op that has none, a place in a file.
llvm::SmallVector<mlir::Location> getNodes(mlir::Location location);

/// Visits the ops in `root` that compute a tensor, in order.
void forEachComputation(mlir::Operation *root,
                        llvm::function_ref<void(mlir::Operation *)> visit);

struct NodePrecision {
  /// As in `f32` or `u8 x i8 -> i32`.
  std::string types;
  Arithmetic arithmetic;
};

/// What each node computes in. A node with nothing left to compute has no
/// entry.
llvm::MapVector<mlir::Location, NodePrecision>
describeNodes(mlir::Operation *root);

} // namespace qdq

#endif // QDQ_TRANSFORMS_EXPLAIN_H
