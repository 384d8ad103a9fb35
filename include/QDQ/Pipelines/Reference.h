//===- Reference.h - The reference device ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_PIPELINES_REFERENCE_H
#define QDQ_PIPELINES_REFERENCE_H

#include "QDQ/Runtime/Device.h"

#include "mlir/IR/BuiltinOps.h"

#include <functional>

namespace qdq {

struct ReferenceOptions {
  /// Called before each op runs.
  std::function<void(size_t finishedOps, size_t numOps)> onProgress;
  /// Each run draws the random numbers of a device's first run with this seed.
  uint64_t seed = 0;
};

/// Prepares to run `module` on the host as it is written: one op at a time,
/// with no rewrites, through upstream's loop lowering. This defines the answer
/// that the other devices are held to.
///
/// The module is left as it is, and may be destroyed. Its context holds the
/// weights, and must outlive the result. Errors are reported as diagnostics.
mlir::FailureOr<std::unique_ptr<LoadedModel>>
loadReference(mlir::ModuleOp module, ReferenceOptions options = {});

} // namespace qdq

#endif // QDQ_PIPELINES_REFERENCE_H
