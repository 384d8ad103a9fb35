//===- PartFlags.h - --entry, --outputs and --constant --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TOOLS_COMMON_PARTFLAGS_H
#define QDQ_TOOLS_COMMON_PARTFLAGS_H

#include "Tool.h"

namespace qdq::tool {

/// The flags that make a part of a model into the whole.
struct PartFlags {
  llvm::cl::opt<std::string> entry{
      "entry", llvm::cl::value_desc("FUNCTION"),
      llvm::cl::desc("The function of an MLIR module that is the model"),
      llvm::cl::cat(getCategory())};
  llvm::cl::list<std::string> outputs{
      "outputs", llvm::cl::value_desc("NAME,..."),
      llvm::cl::desc("The tensors to compute, in place of the model's outputs"),
      llvm::cl::cat(getCategory())};
  llvm::cl::list<std::string> constants{
      "constant", llvm::cl::value_desc("NAME=SOURCE"),
      llvm::cl::desc("Fix an input to a .npy or .pb file, or to values, as in\n"
                     "--constant=axes=[1,2]"),
      llvm::cl::cat(getCategory())};

  bool isAnyGiven() const {
    return !entry.empty() || !outputs.empty() || !constants.empty();
  }
};

} // namespace qdq::tool

#endif // QDQ_TOOLS_COMMON_PARTFLAGS_H
