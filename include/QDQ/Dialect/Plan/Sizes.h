//===- Sizes.h - Symbolic sizes in types, attributes and values -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_PLAN_SIZES_H
#define QDQ_DIALECT_PLAN_SIZES_H

#include "QDQ/Support/Extent.h"

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpImplementation.h"

namespace qdq::plan {

/// Whether `type` is a tensor of static shape, or one with a `plan.shape`.
bool hasExtents(mlir::Type type);
/// The shape of such a tensor; empty for a scalar.
Extents getExtents(mlir::Type type);
mlir::RankedTensorType getTensorType(llvm::ArrayRef<Extent> shape,
                                     mlir::Type elementType);

/// Whether `size` is an integer, a `plan.extent`, or a value that holds either.
bool isSize(mlir::OpFoldResult size);
Extent getExtent(mlir::OpFoldResult size);
mlir::Attribute getSizeAttr(mlir::MLIRContext *context, const Extent &extent);

/// Gives numbers as attributes, and creates a `plan.size` for each other
/// extent.
llvm::SmallVector<mlir::OpFoldResult>
createSizes(mlir::OpBuilder &builder, mlir::Location loc,
            llvm::ArrayRef<Extent> extents);
/// A `tensor.empty` of a type that `hasExtents`.
mlir::Value createEmpty(mlir::OpBuilder &builder, mlir::Location loc,
                        mlir::Type type);

mlir::ParseResult parseExtent(mlir::AsmParser &parser, Extent &extent);
void printExtent(mlir::AsmPrinter &printer, const Extent &extent);

} // namespace qdq::plan

#endif // QDQ_DIALECT_PLAN_SIZES_H
