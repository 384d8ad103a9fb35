//===- Tensors.h - Between MLIR's tensors and the runtime's ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_QDQ_TENSORS_H
#define QDQ_DIALECT_QDQ_TENSORS_H

#include "QDQ/Dialect/QDQ/QDQ.h"
#include "QDQ/Support/Tensor.h"

#include "mlir/IR/AsmState.h"
#include "mlir/IR/Builders.h"

namespace qdq {

/// The runtime's name for a scalar type, if it has one. `index` is 64 bits.
std::optional<ElementType> getElementType(mlir::Type type,
                                          Signedness signedness);

/// The runtime's description of a statically shaped tensor type.
std::optional<TensorSpec> getTensorSpec(mlir::Type type, Signedness signedness);

/// The signless MLIR type of `type`.
mlir::Type getScalarType(mlir::MLIRContext *context, ElementType type);
mlir::RankedTensorType getTensorType(mlir::MLIRContext *context,
                                     const TensorSpec &spec);

/// Unsigned for the unsigned integers; signed for all else.
Signedness getSignedness(ElementType type);

/// The signedness that the attributes of a function's argument or result state.
/// `attributes` may be null.
Signedness getSignedness(mlir::DictionaryAttr attributes);

/// Creates a constant with the contents of `tensor`. Small tensors become dense
/// attributes, which fold. Large ones become resources, behind a `qdq.unpack`
/// if their elements are narrower than a byte.
mlir::Value createConstant(mlir::OpBuilder &builder, mlir::Location loc,
                           const Tensor &tensor);

/// As above, but a large tensor keeps `blob` instead of copying it. The blob is
/// laid out as a `Tensor` is, and must hold `spec.getByteSize()` bytes.
mlir::Value createConstant(mlir::OpBuilder &builder, mlir::Location loc,
                           const TensorSpec &spec, mlir::AsmResourceBlob blob);

} // namespace qdq

#endif // QDQ_DIALECT_QDQ_TENSORS_H
