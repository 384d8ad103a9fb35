//===- Partition.h - Chooses which tensors go to memory, and how ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_PLAN_TRANSFORMS_PARTITION_H
#define QDQ_DIALECT_PLAN_TRANSFORMS_PARTITION_H

#include "QDQ/Target/Costs.h"

#include "mlir/IR/Block.h"
#include "llvm/ADT/DenseSet.h"

namespace qdq {

/// Whether `value` is in memory with no kernel of its own to compute it.
bool namesMemory(mlir::Value value);

/// The tensors of a function that kernels write, one kernel each. Every other
/// op is inlined into the kernels that need it.
struct Partition {
  bool isInMemory(mlir::Value value) const;
  /// The roots in the order of `body`, in which their kernels can run.
  llvm::SmallVector<mlir::Value> getSortedRoots(mlir::Block &body) const;

  llvm::DenseSet<mlir::Value> roots;
};

/// Cuts `body` at its narrowest tensors. Its results must be distinct, and
/// computed by its own ops.
Partition partitionIntoKernels(mlir::Block &body, const TargetCosts &costs);

/// Stores roots and weights with the dimension innermost along which kernels
/// walk them, by putting each between a transpose and its inverse. This is what
/// makes convolutions run channels last.
void chooseLayouts(mlir::Block &body, Partition &partition,
                   const TargetCosts &costs);

} // namespace qdq

#endif // QDQ_DIALECT_PLAN_TRANSFORMS_PARTITION_H
