//===- Cpu.h - The host's CPU as a device ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_CPU_H
#define QDQ_RUNTIME_CPU_H

#include "QDQ/Runtime/Session.h"

namespace qdq {

/// Starts the threads that all the device's sessions share: zero means one for
/// each core that the process may use. Results do not depend on their number.
/// A session that finds them busy launches on its caller's thread alone.
llvm::Expected<std::shared_ptr<Device>> createCpuDevice(unsigned threads = 0);

struct CpuOptions {
  static constexpr unsigned kMaxThreads = 1024;

  /// See `createCpuDevice`.
  unsigned threads = 0;
  /// See `SessionOptions`.
  std::function<void(llvm::StringRef kernel, double milliseconds)> onProfile;
};

/// A device, a model and a session in one step, for a bundle that was built for
/// `cpu`. Refuses one that uses a feature which this CPU lacks.
llvm::Expected<std::unique_ptr<LoadedModel>> loadOnCpu(const Bundle &bundle,
                                                       CpuOptions options = {});

} // namespace qdq

#endif // QDQ_RUNTIME_CPU_H
