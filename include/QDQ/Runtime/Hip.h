//===- Hip.h - AMD GPUs, through HIP --------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_HIP_H
#define QDQ_RUNTIME_HIP_H

#include "QDQ/Runtime/Gpus.h"
#include "QDQ/Runtime/Session.h"

namespace qdq {

llvm::Expected<std::shared_ptr<Device>> createHipDevice(const Gpu &gpu);

struct HipOptions {
  /// See `SessionOptions`.
  std::function<void(llvm::StringRef kernel, double milliseconds)> onProfile;
};

/// One of the GPUs that HIP sees.
class HipDevice {
public:
  /// Opens the GPU that `chooseGpu` gives.
  static llvm::Expected<HipDevice>
  open(std::optional<unsigned> index = std::nullopt,
       llvm::StringRef target = "");

  /// The product's name.
  llvm::StringRef getName() const { return gpu.name; }
  /// A target id such as `gfx942:sramecc+:xnack-`.
  llvm::StringRef getTarget() const { return gpu.target; }
  /// The target id without its settings.
  llvm::StringRef getChip() const { return gpu.getChip(); }

  /// A device, a model and a session in one step. Refuses a bundle that was
  /// built for another chip.
  llvm::Expected<std::unique_ptr<LoadedModel>>
  load(const Bundle &bundle, HipOptions options = {}) const;

private:
  HipDevice() = default;

  Gpu gpu;
};

} // namespace qdq

#endif // QDQ_RUNTIME_HIP_H
