//===- Module.cpp - The entry of libQDQCompiler.so ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Driver/Driver.h"
#include "QDQ/Support/Version.h"

const qdq::Compiler *qdq::qdqGetCompiler(const char *version) {
  return llvm::StringRef(version) == getVersion() ? &getCompiler() : nullptr;
}
