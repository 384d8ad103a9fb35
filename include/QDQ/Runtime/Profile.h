//===- Profile.h - What each launch of a run costs ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_PROFILE_H
#define QDQ_RUNTIME_PROFILE_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/raw_ostream.h"

#include <string>
#include <vector>

namespace qdq {

enum class ProfileFormat {
  /// A row for each kernel, the costliest first, and a total.
  Table,
  /// An object for each launch, in the order of the run.
  JSON,
};

struct LaunchTime {
  std::string kernel;
  /// As in `Launch`.
  std::vector<std::string> nodes;
  double milliseconds = 0;
};

/// What a run on tensors in host memory moves outside its kernels. The weights
/// and the state stay on the device, so they are no part of it.
struct RunTraffic {
  uint64_t bytesToDevice = 0;
  uint64_t bytesToHost = 0;
  /// From the device's memory to itself.
  uint64_t bytesCopied = 0;
  /// How often the host waits for a value before it can go on launching.
  uint64_t reads = 0;
};

void printProfile(llvm::ArrayRef<LaunchTime> launches, ProfileFormat format,
                  llvm::raw_ostream &os);

} // namespace qdq

#endif // QDQ_RUNTIME_PROFILE_H
