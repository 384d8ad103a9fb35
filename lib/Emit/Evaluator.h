//===- Evaluator.h - Emits the value of a tensor at given indices ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMIT_EVALUATOR_H
#define QDQ_EMIT_EVALUATOR_H

#include "Analysis/OpSemantics.h"
#include "Emit/KernelBuilder.h"
#include "QDQ/Dialect/Plan/Plan.h"

namespace qdq {

/// Emits the code for single elements of a kernel's tensors, by inlining the
/// bodies and composing the indexing of the ops that define them.
///
/// Indices that depend on a lane give a vector, or a scalar if the lanes turn
/// out to be equal. Where a vector cannot be read in one piece it is halved
/// until it can. Indices may be out of bounds, in all lanes or in none; the
/// value is then arbitrary. Nothing is emitted twice in one scope.
class Evaluator {
public:
  explicit Evaluator(KernelBuilder &builder) : builder(builder) {}

  /// A reduction of up to this many elements, such as a 3x3 or a 4x4 window,
  /// needs no loop.
  static constexpr int64_t kMaxUnrolledIterations = 16;

  struct Memory {
    Index locate(const Index &position) const {
      return layout ? layout(position) : position;
    }

    mlir::Value buffer;
    /// Takes a row-major position to one in `buffer`, if they differ.
    std::function<Index(const Index &)> layout;
  };

  /// Says that `tensor` is in `buffer` from now on.
  void bindBuffer(mlir::Value tensor, mlir::Value buffer) {
    bindBuffer(tensor, Memory{buffer});
  }
  void bindBuffer(mlir::Value tensor, Memory memory) {
    buffers[tensor] = std::move(memory);
    elements.erase(tensor);
    memo.erase(tensor);
  }

  /// Says that `tensor` is to be computed again.
  void unbindBuffer(mlir::Value tensor) {
    buffers.erase(tensor);
    memo.erase(tensor);
  }

  /// Makes `tensor` evaluate to `element` whatever the indices. This is how a
  /// schedule hands over what it computes itself.
  void bindElement(mlir::Value tensor, mlir::Value element) {
    elements[tensor] = element;
  }

  mlir::Value evaluate(mlir::Value tensor, llvm::ArrayRef<Index> at);

  /// Gives `padding` where `at` is out of bounds, lane by lane.
  mlir::Value evaluatePadded(mlir::Value tensor, llvm::ArrayRef<Index> at,
                             mlir::Value padding);

  /// The `width` elements from the row-major position `first` on, with zeros
  /// past the last one.
  mlir::Value evaluateRun(mlir::Value tensor, const Index &first,
                          int64_t width);

  /// What the iteration `loops` of a reduction passes to its `combiner`.
  mlir::Value evaluateSummand(mlir::Operation *combiner,
                              llvm::ArrayRef<Index> loops);
  /// The same for a reduction that depends on its one input's `element` alone.
  mlir::Value evaluateSummand(mlir::Operation *combiner, mlir::Value element);

private:
  /// One iteration of a generic, or none for a scalar outside of any.
  struct Frame {
    mlir::linalg::GenericOp op;
    Indices loops;
    llvm::DenseMap<mlir::Value, mlir::Value> values{0};
  };

  mlir::Value compute(mlir::Value tensor, llvm::ArrayRef<Index> at);
  mlir::Value
  computeInHalves(llvm::ArrayRef<Index> at,
                  llvm::function_ref<mlir::Value(llvm::ArrayRef<Index>)> half);
  mlir::Value computeIf(mlir::Value condition, mlir::Type type,
                        llvm::function_ref<mlir::Value()> whenTrue,
                        llvm::function_ref<mlir::Value()> whenFalse);
  /// Gives `otherwise` if `size` is 0 at run time, and so there is nothing to
  /// `read`.
  mlir::Value computeUnlessEmpty(const Extent &size, int64_t width,
                                 mlir::Value otherwise,
                                 llvm::function_ref<mlir::Value()> read);
  mlir::Value computePad(mlir::tensor::PadOp op, llvm::ArrayRef<Index> at);
  mlir::Value computeConcat(mlir::ValueRange inputs, unsigned dim, Indices at);
  mlir::Value computeGeneric(mlir::OpResult result, llvm::ArrayRef<Index> at);
  mlir::Value computeDequantize(plan::DequantizeOp op,
                                llvm::ArrayRef<Index> at);
  mlir::Value computeExtract(mlir::tensor::ExtractOp op, Frame &frame);
  mlir::Value evaluateScalar(mlir::Value value, Frame &frame);

  KernelBuilder &builder;
  llvm::DenseMap<mlir::Value, Memory> buffers;
  llvm::DenseMap<mlir::Value, mlir::Value> elements;
  llvm::DenseMap<mlir::Value, std::map<Indices, mlir::Value>> memo;
};

} // namespace qdq

#endif // QDQ_EMIT_EVALUATOR_H
