//===- Version.h - QDQ's release ------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_SUPPORT_VERSION_H
#define QDQ_SUPPORT_VERSION_H

#include "llvm/Support/raw_ostream.h"

namespace qdq {

/// As in `0.1.0`.
const char *getVersion();

/// Prints the line that every tool's `--version` gives.
void printVersion(llvm::raw_ostream &os);

} // namespace qdq

#endif // QDQ_SUPPORT_VERSION_H
