//===- Compiler.h - What the runtime asks of the compiler -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_JOBS_COMPILER_H
#define QDQ_RUNTIME_JOBS_COMPILER_H

#include "runtime/Jobs/Compiled.h"
#include "runtime/Jobs/Options.h"

#include <atomic>
#include <mutex>

namespace qdq {

/// A model, and how to compile it.
struct Job {
  /// The model's path, or if there are `contents`, a name for messages.
  std::string path;
  /// This and `externalData` are borrowed.
  std::optional<llvm::StringRef> contents;
  std::map<std::string, llvm::ArrayRef<uint8_t>> externalData;
  JobOptions options;
};

struct JobProgress {
  std::string stage = "reading the model";
  /// The finished and all parts of the stage, if it has parts.
  size_t done = 0, total = 0;
};

/// What the threads of a job share with the one that waits for it.
class JobMonitor {
public:
  void setProgress(JobProgress next) {
    std::lock_guard lock(mutex);
    progress = std::move(next);
  }
  JobProgress getProgress() {
    std::lock_guard lock(mutex);
    return progress;
  }

  std::atomic<bool> isCancelled = false;

private:
  std::mutex mutex;
  JobProgress progress;
};

/// See `OnnxSurvey`, whose header needs MLIR.
struct Survey {
  struct Size {
    std::optional<int64_t> number;
    std::string formula;
  };
  struct Value {
    std::string name;
    std::vector<Size> shape;
    std::optional<std::vector<Size>> elements;
  };

  std::vector<std::string> refusals;
  std::vector<Value> values;
};

/// libQDQ.so loads the compiler from another library, and the two have their
/// own copies of LLVM's support library. An `llvm::Error` of one means nothing
/// to the other, so a failure crosses as its messages.
class Compiler {
public:
  /// The `readBuildId` of the file that holds this compiler.
  virtual std::optional<std::string> getBuildId() const = 0;

  /// The locations of the external data of a model in a file. None if it cannot
  /// be read.
  virtual std::vector<std::string> listExternalData(const Job &job) const = 0;

  /// On failure, gives false, and errors among the messages of `result`.
  virtual bool compile(const Job &job, JobMonitor &monitor,
                       Compiled &result) const = 0;

  /// Gives the message of a failure.
  virtual std::optional<std::string> survey(const Job &job,
                                            Survey &result) const = 0;

protected:
  ~Compiler() = default;
};

/// The one function of libQDQCompiler.so. It gives null unless the caller's
/// `version` is its own.
extern "C" const Compiler *qdqGetCompiler(const char *version);

} // namespace qdq

#endif // QDQ_RUNTIME_JOBS_COMPILER_H
