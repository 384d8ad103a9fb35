//===- Rows.h - Threads that reduce a row together ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_SCHEDULES_ROWS_H
#define QDQ_CONVERSION_LINALGTOGPU_SCHEDULES_ROWS_H

#include "Conversion/LinalgToGPU/Builder/GPUBuilder.h"

namespace qdq {

/// Emits a thread's share of the rows from `row * repeats` on, for a given
/// group or else the one that the builder has when this is made.
class RowsEmitter {
public:
  /// The `size` positions of a row from `first` on. It may overhang the end.
  struct Span {
    Index first;
    int64_t size;
  };
  /// For rows whose data come `size` positions at a time, from `prepare`.
  struct Blocks {
    int64_t size;
    llvm::function_ref<void(const Index &block)> prepare;
  };

  RowsEmitter(GPUBuilder &builder, plan::RowsAttr schedule, const Index &row,
              const Group *own = nullptr);

  /// Has the last reduction write its input `tensor` to `memory`, where `write`
  /// then finds it.
  void keep(mlir::Value tensor, Evaluator::Memory memory) {
    kept = tensor;
    keptIn = std::move(memory);
  }
  /// Computes the group's row reductions.
  void reduce(std::optional<Blocks> blocks = std::nullopt);
  /// After that, writes the group's root.
  void write(std::optional<Span> span = std::nullopt);

  /// Has each wave compute the group's uniform reductions.
  static void emitUniformReductions(GPUBuilder &builder);

private:
  RowsEmitter(GPUBuilder &builder, plan::RowsAttr schedule, const Group &group)
      : builder(builder), schedule(schedule), group(group) {}

  /// Gives the element of `result` at each of `places`.
  llvm::SmallVector<mlir::Value> reduce(mlir::OpResult result,
                                        llvm::ArrayRef<Indices> places,
                                        std::optional<Blocks> blocks);

  using Visitor = llvm::function_ref<llvm::SmallVector<mlir::Value>(
      const Index &position, mlir::Value isInRow, mlir::ValueRange carried)>;
  llvm::SmallVector<mlir::Value> forEachVector(llvm::ArrayRef<Extent> shape,
                                               std::optional<Span> span,
                                               mlir::ValueRange initial,
                                               Visitor visit);
  int64_t getWidthFor(llvm::ArrayRef<Extent> shape) const;
  mlir::Value accumulate(mlir::Operation *combiner, mlir::Value total,
                         mlir::Value summand);

  GPUBuilder &builder;
  plan::RowsAttr schedule;
  const Group &group;
  /// Where each row starts in the root.
  llvm::SmallVector<Indices, 1> rows;
  /// Each row's result of the last reduction.
  llvm::SmallVector<mlir::Value> totals;
  mlir::Value kept;
  Evaluator::Memory keptIn;
};

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_SCHEDULES_ROWS_H
