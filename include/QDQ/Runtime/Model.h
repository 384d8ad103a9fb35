//===- Model.h - A bundle on a device -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_MODEL_H
#define QDQ_RUNTIME_MODEL_H

#include "QDQ/Runtime/Device.h"

#include <atomic>

namespace qdq {

/// The number of the first run after a seed is set. Runs count up from there,
/// so the multiplier keeps the runs of small seeds far apart.
constexpr uint32_t getFirstRunNumber(uint64_t seed) {
  return (seed * 0x9e3779b97f4a7c15) >> 33;
}

/// A bundle's code and weights on a device. They never change, so any number of
/// threads and sessions share them.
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

  /// Random operators compute their numbers from that of the run. One count
  /// serves all sessions, so that no two draw the same. The seed is 0 at first.
  void setSeed(uint64_t seed) const { nextRun = getFirstRunNumber(seed); }
  uint32_t takeRunNumber() const { return nextRun++ & INT32_MAX; }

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
  mutable std::atomic<uint32_t> nextRun = 0;
};

} // namespace qdq

#endif // QDQ_RUNTIME_MODEL_H
