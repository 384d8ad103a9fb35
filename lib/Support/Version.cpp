//===- Version.cpp - QDQ's release ----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Support/Version.h"

#include "llvm/Config/llvm-config.h"

const char *qdq::getVersion() { return QDQ_VERSION; }

void qdq::printVersion(llvm::raw_ostream &os) {
  os << "QDQ " QDQ_VERSION ", built on LLVM " LLVM_VERSION_STRING "\n";
}
