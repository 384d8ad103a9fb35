//===- TensorBuilder.h - Builds views and elementwise ops -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_PLAN_TRANSFORMS_TENSORBUILDER_H
#define QDQ_DIALECT_PLAN_TRANSFORMS_TENSORBUILDER_H

#include "Analysis/Matmul.h"

#include "mlir/IR/Builders.h"

namespace qdq {

/// Builds ops on the tensors of a plan. A view costs nothing by itself: the
/// evaluator folds it into the indices of whatever reads it.
class TensorBuilder : public mlir::ImplicitLocOpBuilder {
public:
  using Shape = llvm::ArrayRef<Extent>;
  using Body = llvm::function_ref<mlir::Value(mlir::ValueRange)>;

  /// Inserts before `op`, at its location.
  explicit TensorBuilder(mlir::Operation *op)
      : ImplicitLocOpBuilder(op->getLoc(), op) {}

  mlir::Value getInteger(mlir::Type type, int64_t value);
  mlir::Value empty(Shape shape, mlir::Type elementType);
  mlir::Value splat(Shape shape, mlir::TypedAttr element);
  mlir::Value zeros(Shape shape, mlir::Type elementType) {
    return splat(shape, getZeroAttr(elementType));
  }

  /// A tensor of `shape` whose element `i` is `source[map(i)]`.
  mlir::Value copy(mlir::Value source, mlir::AffineMap map, Shape shape);
  /// Dimension `i` of the result is dimension `order[i]` of `source`.
  mlir::Value transpose(mlir::Value source, llvm::ArrayRef<int64_t> order);
  /// Merges each run of `counts[i]` dimensions. A run of none becomes a 1.
  mlir::Value collapse(mlir::Value source, llvm::ArrayRef<int64_t> counts);
  /// Splits dimension `i` into `groups[i]`. An empty group drops a 1.
  mlir::Value expand(mlir::Value source, llvm::ArrayRef<Extents> groups);
  /// The part of `shape` that starts at `offsets`.
  mlir::Value slice(mlir::Value source, Shape offsets, Shape shape);
  mlir::Value concat(mlir::ValueRange parts, unsigned dim);
  /// Appends zeros to each dimension, or cuts it short, to reach `shape`.
  mlir::Value resize(mlir::Value source, Shape shape);
  /// Applies a view other than a pad to another source of the same shape.
  mlir::Value cloneView(mlir::Operation *view, mlir::Value source);

  Matmul matmul(MatmulOperand lhs, MatmulOperand rhs,
                mlir::Type accumulatorType);

  /// Applies `body`, which uses this builder, to inputs of one shape.
  mlir::Value map(mlir::ValueRange inputs, mlir::Type elementType, Body body);
  /// A generic with one result. `maps` ends with the result's, and the loops
  /// that it omits are reduced; `body` gets the accumulator last.
  mlir::linalg::GenericOp generic(mlir::ValueRange inputs, mlir::Value init,
                                  llvm::ArrayRef<mlir::AffineMap> maps,
                                  Body body);

  /// view(f(a, b)) -> f(finish(view(a)), finish(view(b)))
  ///
  /// Rebuilds `value` with its elementwise ops after all its views, so that
  /// each source has the shape of `value`. It looks no further than a value for
  /// which `isSource` holds.
  mlir::Value
  sinkElementwise(mlir::Value value,
                  llvm::function_ref<bool(mlir::Value)> isSource,
                  llvm::function_ref<mlir::Value(mlir::Value)> finish);

  /// Converts a scalar between integer types or between float types.
  mlir::Value convertScalar(mlir::Value value, mlir::Type type,
                            bool isUnsigned = false);
  mlir::Value convert(mlir::Value tensor, mlir::Type elementType,
                      bool isUnsigned = false);
  /// Adds integers or floats.
  mlir::Value addScalars(mlir::Value lhs, mlir::Value rhs);

  /// Applies the `combiner` of some other reduction to two scalars.
  mlir::Value combine(mlir::Operation *combiner, mlir::ValueRange operands);

  /// The map from `rank` loops to those in `dims`.
  mlir::AffineMap getProjection(unsigned rank, llvm::ArrayRef<unsigned> dims) {
    return mlir::AffineMap::getMultiDimMapWithTargets(rank, dims, getContext());
  }
};

} // namespace qdq

#endif // QDQ_DIALECT_PLAN_TRANSFORMS_TENSORBUILDER_H
