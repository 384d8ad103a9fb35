//===- Layers.h - Cuts a graph into parts that can be judged alone --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_VERIFY_LAYERS_H
#define QDQ_VERIFY_LAYERS_H

#include "QDQ/Support/Tensor.h"
#include "Verify/Int8Product.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace qdq::verify {

/// The ops that compute `value` from earlier layers and the graph's arguments.
struct Layer {
  mlir::Value value;
  /// The names of its last few nodes.
  std::string name;
  std::optional<Int8Product> product;
  /// The size of the blocks in which the device is taken to quantize that
  /// product's activations, if it does.
  std::optional<int64_t> blockSize;
};

/// A graph's layers, and the copies of it by which they are judged.
class LayeredGraph {
public:
  /// With `int8Activations`, any matmul may be an `Int8Product`.
  LayeredGraph(mlir::func::FuncOp function, bool int8Activations);

  /// In the order of the graph.
  llvm::MutableArrayRef<Layer> getLayers() { return layers; }
  /// The values that may go either way: codes, chosen zero points, and the
  /// results of the ops that have `getJumpInputs`.
  llvm::ArrayRef<mlir::Value> getJumps() const { return jumps; }
  /// The inexact results that reach a jump or an `Int8Product`
  /// with no further arithmetic. Their last bits decide which way it goes.
  llvm::ArrayRef<mlir::Value> getDeciders() const { return deciders; }

  /// A copy that also returns each layer.
  mlir::OwningOpRef<mlir::ModuleOp> observeLayers() const;
  /// The same, but it dequantizes the layers that are codes.
  mlir::OwningOpRef<mlir::ModuleOp> observeReals() const;
  /// A copy that also returns each jump.
  mlir::OwningOpRef<mlir::ModuleOp> observeJumps() const;

  /// A copy that takes each of `observed` as a further argument, and gives that
  /// to the users of its layer. After its outputs it returns each jump, and
  /// then each layer as it computes it. Codes are followed by their `Reals`,
  /// and a chosen zero point by the tensor that it was chosen for.
  mlir::OwningOpRef<mlir::ModuleOp>
  isolateLayers(llvm::ArrayRef<Tensor> observed) const;

  /// A copy that takes `kNumShifts` of f64, and uses `x + shift * |x|` in place
  /// of each element `x` of a decider. Near elements get different shifts.
  static constexpr int64_t kNumShifts = 65521;
  mlir::OwningOpRef<mlir::ModuleOp> shiftDeciders() const;

private:
  mlir::func::FuncOp function;
  llvm::SmallVector<Layer, 0> layers;
  llvm::SmallVector<mlir::Value> jumps, deciders;
};

/// Whether `value` is the zero point of a `qdq.choose_parameters`.
bool isChosenZeroPoint(mlir::Value value);

} // namespace qdq::verify

#endif // QDQ_VERIFY_LAYERS_H
