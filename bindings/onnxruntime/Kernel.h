//===- Kernel.h - Runs a compiled part as one node ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_BINDINGS_ONNXRUNTIME_KERNEL_H
#define QDQ_BINDINGS_ONNXRUNTIME_KERNEL_H

#include "bindings/onnxruntime/Planner.h"

#include <mutex>

namespace qdq::provider {

/// What ONNX Runtime calls for a fused node, from any number of threads. It
/// computes in ONNX Runtime's own tensors, with no copy.
class Kernel : public OrtNodeComputeInfo {
public:
  Kernel(const CompiledPart &part, Ort::ConstNode fused,
         const QDQDeviceHandle &device);
  ~Kernel();

private:
  class Runner;

  void compute(Ort::KernelContext context);

  Owned<QDQModel> model;
  /// For each input and output of the bundle, its position in the fused node.
  /// An output that nothing reads has none.
  std::vector<size_t> inputPositions;
  std::vector<std::optional<size_t>> outputPositions;

  std::mutex mutex;
  /// There are as many in all as runs have overlapped.
  std::vector<std::unique_ptr<Runner>> idleRunners;
};

} // namespace qdq::provider

#endif // QDQ_BINDINGS_ONNXRUNTIME_KERNEL_H
