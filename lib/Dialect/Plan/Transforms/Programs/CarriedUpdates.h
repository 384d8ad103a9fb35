//===- CarriedUpdates.h - Updates a loop's tensors in place ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_PLAN_TRANSFORMS_PROGRAMS_CARRIEDUPDATES_H
#define QDQ_DIALECT_PLAN_TRANSFORMS_PROGRAMS_CARRIEDUPDATES_H

#include "Dialect/Plan/Transforms/Sizes/SizeInference.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace qdq {

/// insert_slice(rows, carried) -> scatter(rows, reuse(carried))
void scatterSlice(mlir::tensor::InsertSliceOp op, mlir::BlockArgument carried,
                  bool isPlacedByData);

/// Lets the loop's `body`, whose sizes are resolved, write into the tensors
/// that it carries. An iteration then costs what it writes, not the whole
/// tensor.
void updateCarriedInPlace(mlir::func::FuncOp body, const SizeInference &sizes);

} // namespace qdq

#endif // QDQ_DIALECT_PLAN_TRANSFORMS_PROGRAMS_CARRIEDUPDATES_H
