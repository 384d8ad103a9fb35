//===- Model.h - A bundle on a device -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_MODEL_H
#define QDQ_RUNTIME_MODEL_H

#include "QDQ/Runtime/Device.h"

namespace qdq {

/// A bundle's code and weights on a device. It never changes, so any number of
/// threads and sessions share it.
class Model {
public:
  /// A GPU gets one copy of the weights. The CPU and the emulator use the
  /// bundle's own, which `Bundle::read` has mapped from their file. A CPU's
  /// kernels are native code, and must be trusted.
  static llvm::Expected<std::shared_ptr<const Model>>
  load(std::shared_ptr<Device> device, const Bundle &bundle);
  ~Model();

  const std::shared_ptr<Device> &getDevice() const { return device; }
  const BundlePlan &getPlan() const { return plan; }

  const runtime::Allocation &getWeights() const { return *weights; }
  uint64_t getWeightsSize() const { return weightsSize; }
  /// Fails if the device reads the weights from a file that has changed.
  llvm::Error checkWeights() const { return sharedWeights.checkUnchanged(); }
  /// The device's handle to the kernel of `getPlan().launches[launch]`.
  const void *getKernel(unsigned launch) const { return kernels[launch]; }

private:
  Model(std::shared_ptr<Device> device, const Bundle &bundle);

  std::shared_ptr<Device> device;
  BundlePlan plan;
  std::unique_ptr<runtime::Code> code;
  std::vector<const void *> kernels;
  std::unique_ptr<runtime::Allocation> weights;
  uint64_t weightsSize;
  /// Empty if the device has a copy.
  Blob sharedWeights;
};

} // namespace qdq

#endif // QDQ_RUNTIME_MODEL_H
