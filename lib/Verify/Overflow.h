//===- Overflow.h - Finds where f16 overflows -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_VERIFY_OVERFLOW_H
#define QDQ_VERIFY_OVERFLOW_H

#include "QDQ/Pipelines/Reference.h"

namespace qdq::verify {

/// A copy of `module` that computes in f32 what the compiler would, since f16
/// may not hold it. Null if there is no such value.
mlir::FailureOr<mlir::OwningOpRef<mlir::ModuleOp>>
widenAsCompiled(mlir::ModuleOp module);

/// A sentence that names the first node whose values on `inputs` pass f16's
/// range, though it is written in f16. Empty if there is none.
mlir::FailureOr<std::string> findOverflow(mlir::ModuleOp module,
                                          llvm::ArrayRef<Tensor> inputs,
                                          const ReferenceOptions &options);

} // namespace qdq::verify

#endif // QDQ_VERIFY_OVERFLOW_H
