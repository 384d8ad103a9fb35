//===- Output.h - Keeps a tool's output from doing harm -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TOOLS_COMMON_OUTPUT_H
#define QDQ_TOOLS_COMMON_OUTPUT_H

#include "Support/Files.h"

#include <csignal>

namespace qdq::tool {

/// Refuses an output that is the same file as one of `inputs`, by any name or
/// link. `-` is standard output, or among the inputs, standard input.
llvm::Error checkNotInput(llvm::StringRef output,
                          llvm::ArrayRef<std::string> inputs);

/// While this lives, a signal that asks the process to end has to wait, so that
/// it leaves no temporary file. It then takes effect as usual.
class DeferredInterrupts {
public:
  DeferredInterrupts();
  DeferredInterrupts(const DeferredInterrupts &) = delete;
  ~DeferredInterrupts();

private:
  llvm::SmallVector<std::pair<int, struct sigaction>, 0> previousActions;
};

/// Writes a whole file, or for `-`, to standard output.
llvm::Error writeOutput(llvm::StringRef path, FileWriter writeContents);

} // namespace qdq::tool

#endif // QDQ_TOOLS_COMMON_OUTPUT_H
