//===- GPUBuilder.h - Emits the threads and accesses of a GPU kernel ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_BUILDER_GPUBUILDER_H
#define QDQ_CONVERSION_LINALGTOGPU_BUILDER_GPUBUILDER_H

#include "Conversion/LinalgToGPU/Builder/Variants.h"
#include "Emit/Evaluator.h"
#include "Emit/Kernel.h"
#include "QDQ/Target/Chip.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace qdq {

/// The widest access of one lane.
constexpr int64_t kVectorBits = 128;

/// Emits an error at `op` unless `targetId` names a chip.
const Chip *lookUpChip(mlir::Operation *op, llvm::StringRef targetId);

/// The kernel's root or a stage of its chain, and where it is written.
struct Stage {
  Group group;
  /// With no buffer, this is the kernel's result.
  Evaluator::Memory memory;
};

/// Builds the `gpu.func` for one `plan.kernel`.
class GPUBuilder : public KernelBuilder {
public:
  GPUBuilder(plan::KernelOp kernel, const Chip &chip, const Variant &variant,
             unsigned indexBits);

  /// The function, which is in no module yet.
  mlir::gpu::GPUFuncOp takeFunction();

  const Chip &getChip() const { return chip; }
  const Variant &getVariant() const { return variant; }
  const Group &getGroup() const { return stage->group; }
  Evaluator &getEvaluator() { return evaluator; }

  struct Thread {
    Index workgroup;
    /// Within the workgroup: `wave * waveSize + lane`.
    Index id;
    Index wave;
    Index lane;
  };
  /// Sets the launch's size, and gives the position of a thread in it.
  const Thread &launch(const Extent &workgroups, int64_t threads);
  const Thread &getThread() const { return thread; }
  const Extent &getNumWorkgroups() const { return numWorkgroups; }
  /// How they are laid out along x and y.
  const std::array<Extent, 2> &getGrid() const { return grid; }
  /// Of one workgroup.
  int64_t getNumThreads() const { return thread.id.getMax().getNumber() + 1; }

  using Branch = llvm::function_ref<llvm::SmallVector<mlir::Value>()>;
  /// Gives what `body` gives under a condition from `isWithin`, else
  /// `otherwise`.
  llvm::SmallVector<mlir::Value>
  emitWhere(mlir::Value condition, mlir::ValueRange otherwise, Branch body);
  /// The same under the condition that `size` is not 0.
  llvm::SmallVector<mlir::Value>
  emitUnlessZero(const Extent &size, mlir::ValueRange otherwise, Branch body);

  /// Emits the elements `at` of the stage's root.
  mlir::Value evaluateRoot(llvm::ArrayRef<Index> at) {
    return evaluator.evaluate(getGroup().getRoot(), at);
  }
  /// Writes at a row-major position of the stage's root.
  void storeResult(mlir::Value value, const Index &position);
  /// Has `observer` emit more for each vector of the kernel's root, where that
  /// is written.
  void observeRoot(std::function<void(mlir::Value)> observer) {
    rootObserver = std::move(observer);
  }
  /// `next` must outlive its use.
  void setStage(const Stage &next) { stage = &next; }
  /// The buffer for the kernel's result `number`.
  mlir::Value getResultBuffer(unsigned number) const { return results[number]; }

  /// A thread's own bytes, which LLVM keeps in registers.
  mlir::Value allocateVariable(int64_t bytes);
  /// Which freed buffers may serve. Taking a larger one could make its owner
  /// allocate anew, past the budget.
  enum class Reuse { SameSize, AnySize };
  mlir::Value allocateLDS(int64_t bytes, Reuse reuse = Reuse::SameSize);
  /// Emits `body`, and then frees the LDS that it took, behind a barrier.
  void emitWithOwnLDS(llvm::function_ref<void()> body);
  /// Waits until the workgroup's threads see each other's writes to LDS.
  void synchronize();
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
  const Variant &variant;
  mlir::OwningOpRef<mlir::gpu::GPUFuncOp> function;
  Evaluator evaluator;
  plan::ScatterOp scatter;
  Stage rootStage;
  const Stage *stage = &rootStage;
  llvm::SmallVector<mlir::Value, 2> results;
  std::function<void(mlir::Value)> rootObserver;
  Thread thread;
  Extent numWorkgroups;
  std::array<Extent, 2> grid;
  llvm::SmallVector<mlir::Value> takenLDS, freeLDS;
};

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_BUILDER_GPUBUILDER_H
