//===- Host.h - What this machine can run ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_SUPPORT_HOST_H
#define QDQ_SUPPORT_HOST_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <string>

namespace qdq {

/// Whether `target` is `cpu` or starts with `cpu:`, and so names no GPU.
inline bool isCpuTarget(llvm::StringRef target) {
  return target.split(':').first == "cpu";
}

/// LLVM's name for the host's architecture, such as `x86_64`.
llvm::StringRef getHostArchitecture();

/// Names each of the `requirements`, an architecture or LLVM's name of a CPU
/// feature, that this host lacks.
llvm::Error checkHost(llvm::ArrayRef<std::string> requirements);

} // namespace qdq

#endif // QDQ_SUPPORT_HOST_H
