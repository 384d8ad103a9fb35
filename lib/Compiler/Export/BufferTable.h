//===- BufferTable.h - Where a plan's tensors are -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_COMPILER_EXPORT_BUFFERTABLE_H
#define QDQ_COMPILER_EXPORT_BUFFERTABLE_H

#include "Compiler/Export/EqualConstants.h"
#include "Compiler/Export/ValueTable.h"
#include "QDQ/Runtime/Bundle.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace qdq {

/// The argument or the op that names the memory which `tensor` is in.
mlir::Value findMemory(mlir::Value tensor);

/// Where a tensor starts.
struct Place {
  BufferRange::Kind kind = BufferRange::Kind::Scratch;
  /// Of an input, an output or an arena.
  unsigned index = 0;
  Extent offset = 0;
};

/// The memory that a function is given.
struct Frame {
  llvm::SmallVector<Place> arguments, results;
  /// Where its own part of the scratch arena starts.
  Extent scratch = 0;
};

/// Adds to a bundle the buffers and the weights that its steps use.
class BufferTable {
public:
  BufferTable(Bundle &bundle, ValueTable &values)
      : bundle(bundle), values(values) {}

  /// Must come before any question about the tensors of `function`.
  void addFunction(mlir::func::FuncOp function, const Frame &frame);
  Place locate(mlir::Value tensor);
  /// The number of the buffer that holds `tensor`.
  unsigned getBuffer(mlir::Value tensor);
  Place addArena() { return {BufferRange::Kind::Scratch, numArenas++}; }
  unsigned addBuffer(const Place &place, const Extent &bytes);
  /// Evaluates the weights one at a time, each into its place.
  mlir::LogicalResult writeWeights(mlir::Location loc);

private:
  Bundle &bundle;
  ValueTable &values;
  EqualConstants constants;
  llvm::DenseMap<mlir::Value, Place> places;
  llvm::DenseMap<mlir::Value, unsigned> numbers;
  /// Each with its offset.
  llvm::MapVector<mlir::Value, uint64_t> weights;
  uint64_t weightsEnd = 0;
  unsigned numArenas = 1;
};

} // namespace qdq

#endif // QDQ_COMPILER_EXPORT_BUFFERTABLE_H
