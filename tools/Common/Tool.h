//===- Tool.h - What the command-line tools share -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TOOLS_COMMON_TOOL_H
#define QDQ_TOOLS_COMMON_TOOL_H

#include "QDQ/Import/Onnx.h"
#include "Terminal.h"

#include "llvm/Support/CommandLine.h"

namespace qdq::tool {

/// Only options of this category show in `--help`.
llvm::cl::OptionCategory &getCategory();

/// Calls `body` and returns the exit status. Running out of memory, or of room
/// for standard output, is an error like any other.
int runProcess(int argc, char **argv,
               llvm::function_ref<mlir::LogicalResult()> body);
/// The same, after parsing the flags.
int runTool(int argc, char **argv, llvm::StringRef overview,
            llvm::function_ref<mlir::LogicalResult()> body);

/// The flags that fix the shapes of a model's inputs.
struct ShapeFlags {
  llvm::cl::list<std::string> dimensions{
      "dim", llvm::cl::value_desc("NAME=SIZE"),
      llvm::cl::desc("The size of a symbolic dimension, as in --dim=batch=8, "
                     "or its bounds, as in --dim=sequence=1:4096"),
      llvm::cl::cat(getCategory())};
  llvm::cl::list<std::string> shapes{
      "shape", llvm::cl::value_desc("INPUT=AxBx..."),
      llvm::cl::desc("The whole shape of an input, as in --shape=x=8x64"),
      llvm::cl::cat(getCategory())};

  llvm::Error addTo(ImportOptions &options) const;
};

} // namespace qdq::tool

#endif // QDQ_TOOLS_COMMON_TOOL_H
