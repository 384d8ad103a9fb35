//===- Kernel.h - What every back end asks of a plan.kernel ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CODEGEN_KERNEL_H
#define QDQ_CODEGEN_KERNEL_H

#include "Codegen/Group.h"
#include "Codegen/Matmul.h"
#include "QDQ/Dialect/Plan/Plan.h"

namespace qdq {

/// Emits an error unless the evaluator can compute `kernel`.
mlir::LogicalResult verifyIsEmittable(plan::KernelOp kernel);

/// Emits an error unless `group`, which is the kernel's, is a scheduled matmul
/// and its epilogue.
mlir::FailureOr<Matmul> getFusedMatmul(plan::KernelOp kernel,
                                       const Group &group);

/// The work of the kernel's scheduled matmul, without padding.
int64_t countUsefulMultiplyAdds(plan::KernelOp kernel);

/// The largest power of two, up to `limit`, that divides `size`.
inline int64_t getDividingWidth(int64_t size, int64_t limit) {
  return std::min(size & -size, limit);
}

/// Follows the ops of a kernel from its root to its arguments.
inline Group analyzeKernel(IndexSpace &space, plan::KernelOp kernel) {
  return Group(space, kernel.getRoot(), llvm::IsaPred<mlir::BlockArgument>);
}

/// The fewest elements that fill whole bytes.
inline int64_t getElementsPerByte(mlir::Value tensor) {
  return std::max<int64_t>(8 / plan::getStorageBits(tensor.getType()), 1);
}

} // namespace qdq

#endif // QDQ_CODEGEN_KERNEL_H
