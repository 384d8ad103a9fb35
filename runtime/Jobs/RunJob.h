//===- RunJob.h - From a model to a bundle, through the cache -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_JOBS_RUNJOB_H
#define QDQ_RUNTIME_JOBS_RUNJOB_H

#include "runtime/Jobs/Compiler.h"

namespace qdq {

/// The way to a compiler that may not be loaded yet.
struct CompilerSource {
  /// What the compiler's own `getBuildId` would give.
  std::function<std::optional<std::string>()> getBuildId;
  std::function<llvm::Expected<const Compiler &>()> load;
};

/// The compiler has refused the model.
struct CompileError : llvm::ErrorInfo<CompileError> {
  explicit CompileError(std::vector<Message> messages)
      : messages(std::move(messages)) {}

  void log(llvm::raw_ostream &os) const override;
  std::error_code convertToErrorCode() const override {
    return llvm::inconvertibleErrorCode();
  }

  std::vector<Message> messages;
  static char ID; // NOLINT(readability-identifier-naming)
};

/// Gives false to cancel.
using ProgressCallback = llvm::function_ref<bool(const JobProgress &)>;

/// Takes the bundle from the cache, or else compiles it and keeps it there.
/// With `onProgress`, another thread does the work, and this one makes the
/// calls: Python sees Ctrl-C only on its main thread.
llvm::Expected<Compiled> runJob(const Job &job, const CompilerSource &source,
                                ProgressCallback onProgress = nullptr);

} // namespace qdq

#endif // QDQ_RUNTIME_JOBS_RUNJOB_H
