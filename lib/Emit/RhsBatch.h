//===- RhsBatch.h - Which matrix a batch multiplies by --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMIT_RHSBATCH_H
#define QDQ_EMIT_RHSBATCH_H

#include "Analysis/Matmul.h"
#include "Emit/Evaluator.h"

namespace qdq {

/// The first index of the right operand of `matmul` for a `batch` that a whole
/// wave shares. With picks it is read from memory, and else it is `batch`.
Index readRhsBatch(KernelBuilder &builder, Evaluator &evaluator,
                   const Matmul &matmul, const Index &batch);

} // namespace qdq

#endif // QDQ_EMIT_RHSBATCH_H
