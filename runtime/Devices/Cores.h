//===- Cores.h - How many cores the process may use -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_DEVICES_CORES_H
#define QDQ_RUNTIME_DEVICES_CORES_H

#include "llvm/ADT/StringRef.h"

#include <optional>

namespace qdq::runtime {

/// The cores' worth of time that the process's control groups allow it, rounded
/// up, if any has a quota. `root` is put before /proc and /sys.
std::optional<unsigned> getCpuQuota(llvm::StringRef root = "");

/// `cores`, or the quota if that is less. A container often sees all of its
/// host's cores, and threads past its quota would only get it throttled.
unsigned limitToCpuQuota(unsigned cores);

} // namespace qdq::runtime

#endif // QDQ_RUNTIME_DEVICES_CORES_H
