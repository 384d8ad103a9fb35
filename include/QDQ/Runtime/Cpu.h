//===- Cpu.h - The host's CPU as a device ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_CPU_H
#define QDQ_RUNTIME_CPU_H

#include "QDQ/Runtime/Device.h"

#include <functional>

namespace qdq {

struct CpuOptions {
  static constexpr unsigned kMaxThreads = 1024;

  /// Zero means one for each core. Results do not depend on it.
  unsigned threads = 0;
  /// Turns profiling on: a run is repeated a few times, and this is then called
  /// with the median time of each launch.
  std::function<void(llvm::StringRef kernel, double milliseconds)> onProfile;
};

/// Loads the kernels of a bundle that was built for `cpu`, starts the threads,
/// and allocates all that a run needs. Refuses a bundle that uses a feature
/// which this CPU lacks. The kernels are native code, and must be trusted.
llvm::Expected<std::unique_ptr<LoadedModel>> loadOnCpu(const Bundle &bundle,
                                                       CpuOptions options = {});

} // namespace qdq

#endif // QDQ_RUNTIME_CPU_H
