//===- OpSemantics.h - Which elements of its operands an op reads ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_ANALYSIS_OPSEMANTICS_H
#define QDQ_ANALYSIS_OPSEMANTICS_H

#include "Analysis/Index.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace qdq {

/// The shape of a tensor; empty for a scalar.
Extents getShape(mlir::Value value);
Extent getNumElements(mlir::Value value);
/// The same for a tensor that cannot be symbolic, such as a constant.
inline llvm::ArrayRef<int64_t> getStaticShape(mlir::Value tensor) {
  auto type = mlir::cast<mlir::RankedTensorType>(tensor.getType());
  assert(type.hasStaticShape() &&
         "expected sizes that are known at compile time");
  return type.getShape();
}
/// Whether the size of an operand or a result of `op` is symbolic.
bool hasSymbolicShape(mlir::Operation *op);
/// How often each loop of `op` runs.
Extents getLoopExtents(mlir::linalg::GenericOp op);

/// Emits an error unless kernels can compute `op`.
mlir::LogicalResult verifyIsComputable(mlir::Operation *op);
/// Emits an error unless `function` is one block of such ops on tensors.
mlir::LogicalResult verifyIsPlannable(mlir::FunctionOpInterface function);

/// The values defined outside `op` whose elements it reads.
llvm::SmallVector<mlir::Value> getSources(mlir::Operation *op);

/// Whether `op` is a generic that yields its one input: a transpose, a
/// broadcast or a sliding window.
bool isCopy(mlir::Operation *op);

/// Whether `op` is a copy, a reshape, a slice or a pad: each result element is
/// an element of its first operand, or the padding.
bool isView(mlir::Operation *op);

/// Where the element `at` of a view's result lies in the view's first operand.
/// Padding lies out of bounds.
Indices getSourceIndices(mlir::Operation *view, llvm::ArrayRef<Index> at);

/// The first tensor under `value` that is no view, and where `at` lies in it.
std::pair<mlir::Value, Indices> skipViews(mlir::Value value, Indices at);

/// Whether each result of `map` is 0 or a loop that no other result is.
bool selectsLoops(mlir::AffineMap map);

/// An element of a tensor, from which another one is computed.
struct Origin {
  mlir::Value tensor;
  Indices at;
  /// Whether an elementwise op lies between them, rather than views alone.
  bool isComputed = false;

  Index getPosition() const { return linearize(at, getShape(tensor)); }
};

/// Follows the element `at` back through views and elementwise ops of one
/// operand. It stops at a pad, and at a value for which `isSource` holds.
Origin findOrigin(mlir::Value tensor, llvm::ArrayRef<Index> at,
                  llvm::function_ref<bool(mlir::Value)> isSource = {});

Indices applyMap(mlir::AffineMap map, llvm::ArrayRef<Index> loops);
/// Undoes a map that `selectsLoops`. The loops that it omits are 0.
Indices invertMap(mlir::AffineMap map, llvm::ArrayRef<Index> at);

/// The loops of `op` that its results do not depend on, and their extents.
/// Those that run once are left out.
struct ReducedLoops {
  explicit ReducedLoops(mlir::linalg::GenericOp op);

  Extent getTripCount() const { return getProduct(extents); }

  llvm::SmallVector<unsigned> dims;
  Extents extents;
};

bool isReduction(mlir::Operation *op);

/// The iteration of a generic that adds to the element `at` of `result` when
/// the reduced loops are at `reduced`.
Indices getLoopIndices(mlir::OpResult result, llvm::ArrayRef<Index> at,
                       llvm::ArrayRef<Index> reduced = {});

/// The value of an integer in a generic's body in the iteration `loops`, if it
/// is affine in them.
std::optional<Index> getSymbolicValue(mlir::Value value,
                                      llvm::ArrayRef<Index> loops);

/// The op by which a reduction adds to its one accumulator, if the order of the
/// additions is free.
mlir::Operation *getCombiner(mlir::linalg::GenericOp op);
/// The same for one of several accumulators, if no other depends on it.
mlir::Operation *getCombiner(mlir::linalg::GenericOp op, unsigned result);

/// Whether `op` has one input and one result, reads each element of the input
/// in one iteration, and depends on nothing else but constants and its
/// accumulator.
bool visitsEachElementOnce(mlir::linalg::GenericOp op);

/// The simple operations that one element of the result of `op` costs.
double getOpsPerElement(mlir::Operation *op);

} // namespace qdq

#endif // QDQ_ANALYSIS_OPSEMANTICS_H
