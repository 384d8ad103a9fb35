//===- Jumps.h - Where a tiny error becomes a large one -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_VERIFY_JUMPS_H
#define QDQ_VERIFY_JUMPS_H

#include "mlir/IR/Operation.h"

namespace qdq::verify {

/// The float tensors in which the result of `op` is discontinuous, as that of a
/// floor, a conversion to an integer or a comparison is. The qdq ops, whose
/// rounding has rules of its own, have none.
llvm::SmallVector<mlir::Value> getJumpInputs(mlir::Operation *op);

/// Whether `op` computes floats that two right devices may round differently.
/// A transposition or a maximum does not.
bool isInexact(mlir::Operation *op);

} // namespace qdq::verify

#endif // QDQ_VERIFY_JUMPS_H
