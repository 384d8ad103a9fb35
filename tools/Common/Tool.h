//===- Tool.h - What the command-line tools share -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TOOLS_COMMON_TOOL_H
#define QDQ_TOOLS_COMMON_TOOL_H

#include "QDQ/Import/Onnx.h"

#include "mlir/IR/MLIRContext.h"
#include "llvm/Support/CommandLine.h"

#include <chrono>
#include <mutex>

namespace qdq::tool {

/// Only options of this category show in `--help`.
llvm::cl::OptionCategory &getCategory();

/// Parses the flags, calls `body`, and returns the exit status.
int runTool(int argc, char **argv, llvm::StringRef overview,
            llvm::function_ref<mlir::LogicalResult()> body);

/// A context with QDQ's dialects that prints its diagnostics and its progress.
std::unique_ptr<mlir::MLIRContext> createContext();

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

/// The flags that fix the shapes of a model's inputs.
struct ShapeFlags {
  llvm::cl::list<std::string> dimensions{
      "dim", llvm::cl::value_desc("NAME=SIZE"),
      llvm::cl::desc("The size of a symbolic dimension, as in --dim=batch=8"),
      llvm::cl::cat(getCategory())};
  llvm::cl::list<std::string> shapes{
      "shape", llvm::cl::value_desc("INPUT=AxBx..."),
      llvm::cl::desc("The whole shape of an input, as in --shape=x=8x64"),
      llvm::cl::cat(getCategory())};

  llvm::Error addTo(ImportOptions &options) const;
};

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

#endif // QDQ_TOOLS_COMMON_TOOL_H
