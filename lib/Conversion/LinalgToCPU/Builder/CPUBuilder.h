//===- CPUBuilder.h - Emits the loops and accesses of a CPU kernel --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOCPU_BUILDER_CPUBUILDER_H
#define QDQ_CONVERSION_LINALGTOCPU_BUILDER_CPUBUILDER_H

#include "Emit/Evaluator.h"
#include "Emit/Kernel.h"
#include "QDQ/Target/Cpu.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace qdq {

constexpr int64_t kCacheLineBytes = 64;

/// Emits an error at `op` unless `target` names an instruction set.
const Cpu *lookUpCpu(mlir::Operation *op, llvm::StringRef target);

/// `count` consecutive vectors of `width` elements from `first` on.
struct VectorRun {
  int64_t width;
  Extent first, count;
  /// If not 0, the last vector moves back by whole steps of this size, to end
  /// where the row does. That spares masks: writing a result twice does no
  /// harm.
  int64_t step = 0;
};

/// Covers [0, length) with runs of ever narrower vectors. For example, 37
/// elements take two vectors of 16, and one of 8 that starts at 29. A symbolic
/// length may be too short for any vector, so its last run takes those rows in
/// small steps.
llvm::SmallVector<VectorRun, 3> coverWithVectors(const Extent &length,
                                                 int64_t maxWidth);

/// Builds the `func.func` for one `plan.kernel`.
class CPUBuilder : public KernelBuilder {
public:
  CPUBuilder(plan::KernelOp kernel, const Cpu &cpu);

  /// The function, which is in no module yet.
  mlir::func::FuncOp takeFunction() { return function.release(); }
  /// The number of work items that the function's range is part of.
  const Extent &getGrid() const { return grid; }
  const Extent &getWorkspaceBytes() const { return workspaceBytes; }

  const Cpu &getCpu() const { return cpu; }
  const Group &getGroup() const { return group; }
  Evaluator &getEvaluator() { return evaluator; }
  Index getLane(int64_t width) { return getSpace().getLane(width); }

  /// Emits the elements `at` of the kernel's result.
  mlir::Value evaluateRoot(llvm::ArrayRef<Index> at) {
    return evaluator.evaluate(group.getRoot(), at);
  }
  /// Writes at a row-major position of the kernel's result.
  void storeResult(mlir::Value value, const Index &position);
  void storeResult(mlir::Value value, llvm::ArrayRef<Index> at) {
    storeResult(value, linearize(at, getShape(group.getRoot())));
  }

  /// A buffer for each of the kernel's results.
  mlir::ValueRange getResultBuffers() {
    return function->getArguments()
        .drop_front(result.getArgNumber())
        .drop_back(getSizes().size() + NumTrailingArguments);
  }

  /// A buffer that only the running thread uses.
  mlir::Value allocate(const Extent &bytes);
  /// Asks for the cache line at `address` in the kernel's `argument`: into the
  /// L1 cache if it `isNeededSoon`, and otherwise into L2.
  void prefetch(mlir::Value argument, const Index &address, bool isNeededSoon);

  //===--------------------------------------------------------------------===//
  // Loops
  //===--------------------------------------------------------------------===//

  /// Emits the kernel's one parallel loop, which takes about `cycles` in all.
  /// `isFirst` holds in the first iteration of each call of the function.
  void emitParallelLoop(
      const Extent &tripCount, double cycles,
      llvm::function_ref<void(const Index &iteration, mlir::Value isFirst)>
          body);

  /// After the parallel loop, emits another that is shared in proportion to it.
  void emitFurtherParallelLoop(const Extent &tripCount,
                               llvm::function_ref<void(const Index &)> body);

  void forEach(const Extent &tripCount,
               llvm::function_ref<void(const Index &)> body);
  /// The same for a count that the kernel computes, and is at most `limit`.
  void forEach(const Index &tripCount, int64_t limit,
               llvm::function_ref<void(const Index &)> body);

  using VectorBody =
      llvm::function_ref<void(const Index &start, int64_t width)>;
  /// Where vector `number` of a `run` starts, in a row of `length`.
  Index locate(const VectorRun &run, const Index &number, const Extent &length);
  void forEachVector(const VectorRun &run, const Extent &length,
                     VectorBody body, int64_t unrolled = 1);
  /// Loops over the vectors that cover a row, or spells out a run of up to
  /// `unrolled`.
  void forEachVector(const Extent &length, int64_t maxWidth, VectorBody body,
                     int64_t unrolled = 1);

  /// Takes `rows` vectors of `width` from `read`, a tile at a time, and gives
  /// `write` vectors that run down a column.
  void transpose(const Extent &rows, int64_t width,
                 llvm::function_ref<mlir::Value(const Index &row)> read,
                 llvm::function_ref<void(const Index &firstRow, int64_t column,
                                         mlir::Value)>
                     write);

  /// Gives vectors that, joined, hold the first element of each of `rows`, then
  /// the second of each, and so on.
  llvm::SmallVector<mlir::Value>
  interleave(llvm::SmallVector<mlir::Value> rows);

protected:
  mlir::Value addSizeArgument() override;
  // The caller's inputs and outputs need not be aligned.
  int64_t getMaxAlignment() const override { return 1; }

private:
  enum TrailingArgument { Workspace, Begin, End, NumTrailingArguments };
  mlir::BlockArgument getArgument(TrailingArgument which) {
    return function->getArgument(function->getNumArguments() -
                                 NumTrailingArguments + which);
  }
  /// A loop over the iterations that fall to this call's work items.
  mlir::scf::ForOp createSharedLoop(const Extent &tripCount);

  const Cpu &cpu;
  mlir::OwningOpRef<mlir::func::FuncOp> function;
  Group group;
  Evaluator evaluator;
  plan::ScatterOp scatter;
  mlir::BlockArgument result;
  Extent grid = 1;
  Extent workspaceBytes;
};

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOCPU_BUILDER_CPUBUILDER_H
