//===- Hip.h - AMD GPUs, through HIP --------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_HIP_H
#define QDQ_RUNTIME_HIP_H

#include "QDQ/Runtime/Device.h"

#include <functional>

namespace qdq {

struct HipLibrary;

struct HipOptions {
  /// Turns profiling on. Called after a run, for each of its launches.
  std::function<void(llvm::StringRef kernel, double milliseconds)> onProfile;
};

/// The first GPU that HIP sees; `HIP_VISIBLE_DEVICES` picks among several.
class HipDevice {
public:
  /// Loads the HIP library. The error says why no GPU is at hand.
  static llvm::Expected<HipDevice> open();

  /// The product's name.
  llvm::StringRef getName() const { return name; }
  /// A target id such as `gfx942:sramecc+:xnack-`.
  llvm::StringRef getTarget() const { return target; }
  /// The target id without its settings.
  llvm::StringRef getChip() const { return getTarget().split(':').first; }

  /// Uploads the kernels and the weights, and allocates every buffer. Refuses a
  /// bundle that was built for another chip.
  llvm::Expected<std::unique_ptr<LoadedModel>>
  load(const Bundle &bundle, HipOptions options = {}) const;

private:
  HipDevice() = default;

  std::shared_ptr<const HipLibrary> hip;
  std::string name;
  std::string target;
};

} // namespace qdq

#endif // QDQ_RUNTIME_HIP_H
