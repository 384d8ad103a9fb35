//===- GPUBuilder.h - Emits the threads and accesses of a GPU kernel ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_GPUBUILDER_H
#define QDQ_CONVERSION_LINALGTOGPU_GPUBUILDER_H

#include "Codegen/Evaluator.h"
#include "Codegen/Kernel.h"
#include "QDQ/Support/Chip.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace qdq {

/// The widest access of one lane.
constexpr int64_t kVectorBits = 128;

/// Emits an error at `op` unless `targetId` names a chip.
const Chip *lookUpChip(mlir::Operation *op, llvm::StringRef targetId);

inline bool isGlobal(mlir::Value buffer) {
  return !mlir::gpu::GPUDialect::hasWorkgroupMemoryAddressSpace(
      llvm::cast<mlir::MemRefType>(buffer.getType()));
}

/// Builds the `gpu.func` for one `plan.kernel`.
class GPUBuilder : public KernelBuilder {
public:
  GPUBuilder(plan::KernelOp kernel, const Chip &chip);

  /// The function, which is in no module yet.
  mlir::gpu::GPUFuncOp takeFunction();

  const Chip &getChip() const { return chip; }
  const Group &getGroup() const { return *group; }
  Evaluator &getEvaluator() { return evaluator; }

  struct Thread {
    Index workgroup;
    /// Within the workgroup: `wave * waveSize + lane`.
    Index id;
    Index wave;
    Index lane;
  };
  /// Sets the launch's size, and gives the position of a thread in it.
  Thread launch(int64_t workgroups, int64_t threads);

  /// Emits the elements `at` of the kernel's result.
  mlir::Value evaluateRoot(llvm::ArrayRef<Index> at) {
    return evaluator.evaluate(group->getRoot(), at);
  }
  /// Writes at a row-major position of the kernel's result.
  void storeResult(mlir::Value value, const Index &position) {
    store(destination.buffer, value, destination.locate(position));
  }
  /// Makes a stage of a chain the group and the result. With no `memory`, it is
  /// the last.
  void beginStage(mlir::Value root, const Evaluator::Memory &memory);

  mlir::Value allocateLDS(int64_t bytes);
  /// Waits until the workgroup's threads see each other's writes to LDS.
  void synchronize();
  /// Issues here, for the next trip of the enclosing loop, the global loads
  /// that were emitted since the last such call.
  void prefetch();
  /// Makes LLVM finish `value` before it starts any later access.
  void pin(mlir::Value value);

protected:
  mlir::Value loadBytes(mlir::Value buffer, const Index &address,
                        int64_t size) override;
  void storeBytes(mlir::Value buffer, const Index &address,
                  mlir::Value bytes) override;

private:
  struct BufferOffsets {
    mlir::Value perLane, perWave;
  };
  std::optional<BufferOffsets>
  getBufferOffsets(mlir::Value buffer, const Index &address, int64_t size);

  const Chip &chip;
  mlir::OwningOpRef<mlir::gpu::GPUFuncOp> function;
  std::optional<Group> group;
  Evaluator evaluator;
  mlir::Value result;
  Evaluator::Memory destination;
  llvm::SetVector<mlir::Operation *> prefetchingLoops;
};

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_GPUBUILDER_H
