//===- Terminal.h - All that a tool prints --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TOOLS_COMMON_TERMINAL_H
#define QDQ_TOOLS_COMMON_TERMINAL_H

#include "runtime/Jobs/Compiler.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/Error.h"

namespace qdq::tool {

/// Standard output and standard error, in order and clear of the progress line.
/// A name in a model or a bundle may hold anything, so these spell out the
/// characters that would control a terminal, as `\u001b`.
llvm::raw_ostream &out();
llvm::raw_ostream &err();

void printMessages(llvm::ArrayRef<Message> messages);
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

/// Says on a terminal what the tool is doing, until it prints something else.
/// The line shows only once the tool has been at work for two seconds. Any
/// thread may call these.
void showProgress(const llvm::Twine &text);
/// Gives true, which lets the compile go on.
bool showCompileProgress(const JobProgress &progress);

} // namespace qdq::tool

#endif // QDQ_TOOLS_COMMON_TERMINAL_H
