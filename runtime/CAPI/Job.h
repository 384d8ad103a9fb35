//===- Job.h - A job as C sees it -----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_CAPI_JOB_H
#define QDQ_RUNTIME_CAPI_JOB_H

#include "QDQ-c/Compiler.h"
#include "runtime/Jobs/Compiler.h"

struct QDQJob {
  qdq::Job job;
  QDQProgressCallback callback = nullptr;
  void *context = nullptr;
};

namespace qdq::capi {

/// Loads libQDQCompiler.so, unless that has been done.
llvm::Expected<const Compiler &> loadCompiler();

} // namespace qdq::capi

#endif // QDQ_RUNTIME_CAPI_JOB_H
