//===- EntryFlag.h - --entry ----------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TOOLS_COMMON_ENTRYFLAG_H
#define QDQ_TOOLS_COMMON_ENTRYFLAG_H

#include "Tool.h"

namespace qdq::tool {

struct EntryFlag {
  llvm::cl::opt<std::string> name{
      "entry", llvm::cl::value_desc("FUNCTION"),
      llvm::cl::desc("The function of an MLIR module that is the model"),
      llvm::cl::cat(getCategory())};
};

} // namespace qdq::tool

#endif // QDQ_TOOLS_COMMON_ENTRYFLAG_H
