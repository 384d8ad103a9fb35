//===- Builders.h - Builds the ops of the normal form ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_LIB_TRANSFORMS_BUILDERS_H
#define QDQ_LIB_TRANSFORMS_BUILDERS_H

#include "Dialect/QDQ/Transforms/MappedTensor.h"
#include "mlir/IR/Builders.h"

namespace qdq::transforms {

using LocBuilder = mlir::ImplicitLocOpBuilder;

/// Replaces a small constant expression by its value, which canonicalizations
/// and readers of the IR can then see. Returns any other value as it is.
mlir::Value foldIfSmallConstant(LocBuilder &builder, mlir::Value value);

mlir::Value createIndex(LocBuilder &builder, int64_t value);
mlir::Value createRank0(LocBuilder &builder, mlir::TypedAttr element);

/// The element of a tensor of rank 0, as a constant if it is one.
mlir::Value extractScalar(LocBuilder &builder, mlir::Value tensor);

/// The earliest tensor that has the sizes of `tensor` because each op between
/// them keeps its operand's. Asking `tensor` itself would count as a use of it,
/// and stop the rewrites that need its only one.
mlir::Value findSizeSource(mlir::Value tensor);
mlir::OpFoldResult createSize(LocBuilder &builder, mlir::Value tensor,
                              int64_t axis);

/// A tensor of `elementType` with the sizes of `model` and no contents.
mlir::Value createEmptyLike(LocBuilder &builder, mlir::Value model,
                            mlir::Type elementType);

/// A tensor with the sizes of `model` that holds `scalar` everywhere.
mlir::Value createFilledLike(LocBuilder &builder, mlir::Value model,
                             mlir::Value scalar);

/// A tensor of `elementType` with the sizes of `model` that holds zeros.
mlir::Value createZerosLike(LocBuilder &builder, mlir::Value model,
                            mlir::Type elementType);

/// `tensor`, read through the identity map.
MappedTensor accessDirectly(mlir::Value tensor);

/// The generic that sets each element of `empty` to `body` of the inputs'
/// elements.
mlir::Value
createElementwise(LocBuilder &builder, llvm::ArrayRef<MappedTensor> inputs,
                  mlir::Value empty,
                  llvm::function_ref<mlir::Value(mlir::ValueRange)> body);

/// The values of the first `count` loops, in the body of a generic.
llvm::SmallVector<mlir::Value> createLoopIndices(LocBuilder &builder,
                                                 unsigned count);

/// The generic that sets each element of `empty` to `body` of its indices.
mlir::Value createFromIndices(
    LocBuilder &builder, mlir::Value empty,
    llvm::function_ref<mlir::Value(llvm::SmallVector<mlir::Value>)> body);

/// `tensor` with the element type `type`, converted between float types.
mlir::Value castFloats(LocBuilder &builder, mlir::Value tensor,
                       mlir::Type type);

} // namespace qdq::transforms

#endif // QDQ_LIB_TRANSFORMS_BUILDERS_H
