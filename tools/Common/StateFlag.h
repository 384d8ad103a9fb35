//===- StateFlag.h - --state ----------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TOOLS_COMMON_STATEFLAG_H
#define QDQ_TOOLS_COMMON_STATEFLAG_H

#include "Tool.h"

namespace qdq::tool {

struct StateFlag {
  llvm::cl::list<std::string> patterns{
      "state", llvm::cl::value_desc("INPUT=OUTPUT"),
      llvm::cl::desc("Outputs that a session keeps as the inputs of its next\n"
                     "run, as in --state='past*=present*'"),
      llvm::cl::cat(getCategory())};
};

} // namespace qdq::tool

#endif // QDQ_TOOLS_COMMON_STATEFLAG_H
