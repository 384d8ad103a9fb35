//===- Terminal.h - All that a tool prints --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TOOLS_COMMON_TERMINAL_H
#define QDQ_TOOLS_COMMON_TERMINAL_H

#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/Error.h"

#include <chrono>
#include <mutex>

namespace qdq::tool {

/// Standard output and standard error, in order and clear of the progress line.
/// A name in a model or a bundle may hold anything, so these spell out the
/// characters that would control a terminal, as `\u001b`.
llvm::raw_ostream &out();
llvm::raw_ostream &err();

void printDiagnostic(const mlir::Diagnostic &diagnostic);
/// Prints an error, and fails.
mlir::LogicalResult fail(const llvm::Twine &message);
/// Prints `error` if it is one.
mlir::LogicalResult report(llvm::Error error);
/// Prints the error, or passes the value on.
template <typename T>
mlir::FailureOr<T> report(llvm::Expected<T> value) {
  if (!value)
    return report(value.takeError());
  return std::move(*value);
}
void note(const llvm::Twine &message);
void warn(const llvm::Twine &message);

/// One line on a terminal that says what a long task is doing. It shows only
/// once the task has taken a moment, and is erased by whatever prints next.
class ProgressLine {
public:
  ~ProgressLine() { erase(); }

  void show(const llvm::Twine &text);
  static void erase();

private:
  using Clock = std::chrono::steady_clock;

  /// Passes may report from several threads.
  std::mutex mutex;
  Clock::time_point next = Clock::now() + std::chrono::milliseconds(300);
};

} // namespace qdq::tool

#endif // QDQ_TOOLS_COMMON_TERMINAL_H
