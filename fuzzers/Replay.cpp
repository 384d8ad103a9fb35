//===- Replay.cpp - Runs a fuzzer on given files --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Fuzzer.h"
#include "Support/Files.h"

#include "llvm/ADT/ArrayRef.h"

int main(int argc, char **argv) {
  llvm::ExitOnError exitOnError("error: ");
  for (const char *path : llvm::ArrayRef(argv + 1, argv + argc)) {
    auto file = exitOnError(qdq::readFile(path));
    LLVMFuzzerTestOneInput(file->getBuffer().bytes_begin(),
                           file->getBufferSize());
  }
}
