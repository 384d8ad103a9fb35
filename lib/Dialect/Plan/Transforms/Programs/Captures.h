//===- Captures.h - What a region takes from around it --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_PLAN_TRANSFORMS_PROGRAMS_CAPTURES_H
#define QDQ_DIALECT_PLAN_TRANSFORMS_PROGRAMS_CAPTURES_H

#include "Dialect/Plan/Transforms/Weights.h"

#include "mlir/IR/Operation.h"
#include "llvm/ADT/SetVector.h"

namespace qdq {

/// What a function needs, to stand for some regions of an op.
struct Captures {
  /// All that is outside the regions must have its sizes resolved.
  Captures(llvm::MutableArrayRef<mlir::Region> regions,
           ConstantSizes &constants);

  /// The ops of which it gets its own copy, in order.
  llvm::SmallVector<mlir::Operation *> copied;
  /// The tensors that it is given.
  llvm::SetVector<mlir::Value> inputs;
};

} // namespace qdq

#endif // QDQ_DIALECT_PLAN_TRANSFORMS_PROGRAMS_CAPTURES_H
