//===- Winners.h - Keeps what tuning finds for later compiles -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DRIVER_WINNERS_H
#define QDQ_DRIVER_WINNERS_H

#include "QDQ/Pipelines/Compile.h"
#include "runtime/Jobs/Options.h"

namespace qdq {

/// Compiles with the tuned schedules that the cache of `job` holds. If `job`
/// asks to tune, first finds those that are missing, and keeps them there.
mlir::FailureOr<Bundle> compileWithWinners(mlir::ModuleOp module,
                                           CompileOptions options,
                                           const JobOptions &job);

} // namespace qdq

#endif // QDQ_DRIVER_WINNERS_H
