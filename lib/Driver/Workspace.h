//===- Workspace.h - A context with threads of its own --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DRIVER_WORKSPACE_H
#define QDQ_DRIVER_WORKSPACE_H

#include "runtime/Jobs/Compiler.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/ThreadPool.h"

namespace qdq {

/// A context with QDQ's dialects. Its threads end with it, so a process may
/// fork between compiles.
class Workspace {
public:
  /// Zero `threads` means one for each core that the process may use.
  explicit Workspace(unsigned threads = 0);

  mlir::MLIRContext &getContext() { return context; }

  /// Shows `onProgress` each checkpoint, and stops the compile if it gives
  /// false.
  void watch(std::function<bool(JobProgress)> onProgress);

private:
  llvm::DefaultThreadPool pool;
  mlir::MLIRContext context;
};

/// Appends a message for `diagnostic`, and one for each of its notes.
void appendMessages(const mlir::Diagnostic &diagnostic,
                    std::vector<Message> &messages);

} // namespace qdq

#endif // QDQ_DRIVER_WORKSPACE_H
