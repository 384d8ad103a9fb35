//===- Launches.h - The launches of an attention's kernel -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Up to three functions run, in this order:
//
//   kernel_update    writes the new rows of the caches, unless the next one can
//   kernel           goes along the keys
//   kernel_combine   merges the splits, if there are several
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_ATTENTION_LAUNCHES_H
#define QDQ_CONVERSION_LINALGTOGPU_ATTENTION_LAUNCHES_H

#include "Conversion/LinalgToGPU/Builder/GPUBuilder.h"
#include "Emit/OnlineSoftmax.h"

namespace qdq {

/// The softmax of a key head, with the hardware's exponential.
OnlineSoftmax createSoftmax(GPUBuilder &builder, const Attention &attention,
                            const Index &head);

Extent countWorkgroups(const Attention &attention, plan::OnlineAttr schedule);
mlir::LogicalResult emitKernel(plan::KernelOp kernel, plan::OnlineAttr schedule,
                               GPUBuilder &builder);

/// Which of the kernel's results its workspace is.
inline unsigned getWorkspaceNumber(plan::KernelOp kernel) {
  return kernel.getPartials() ? 2 : 1;
}
/// 1 in the runs that need `emitCombine`, and otherwise 0.
inline Extent needsCombine(plan::OnlineAttr schedule) {
  return minimum(schedule.getSplits() - 1, 1);
}
void emitCombine(plan::KernelOp kernel, plan::OnlineAttr schedule,
                 GPUBuilder &builder);

/// 1 in the runs that need `emitUpdate`, and otherwise 0.
Extent needsUpdate(plan::KernelOp kernel, plan::OnlineAttr schedule);
void emitUpdate(plan::KernelOp kernel, GPUBuilder &builder);
/// Lets the evaluator read the caches. In the other runs, first writes those
/// new rows of a key head that lie at the positions `own`, or else all.
void updateOwnRows(plan::KernelOp kernel, plan::OnlineAttr schedule,
                   GPUBuilder &builder, const Index &head,
                   std::optional<OnlineSoftmax::Keys> own);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_ATTENTION_LAUNCHES_H
