//===- QuantizedView.h - Float tensors seen as codes on a grid ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_LIB_TRANSFORMS_QUANTIZEDVIEW_H
#define QDQ_LIB_TRANSFORMS_QUANTIZEDVIEW_H

#include "Transforms/Grid.h"
#include "Transforms/Movement.h"

namespace qdq::transforms {

/// The codes that would dequantize to a float tensor. They exist if the tensor
/// is a dequantize, or has only been moved since one. Finding a view creates no
/// IR; `buildCodes` repeats the movement on the codes.
struct QuantizedView {
  /// `Loose` serves a consumer that takes any grid and rounds differently
  /// anyway. It also sees through float casts, and through a concatenation of
  /// tensors whose scales differ.
  enum class Fit { Exact, Loose };

  /// Fails with the reason why `value` has no view.
  static llvm::Expected<QuantizedView> find(mlir::Value value, Fit fit);

  Grid grid;
  std::function<mlir::Value(LocBuilder &)> buildCodes;
  /// Of the dequantizes and casts that the view replaces.
  llvm::SmallVector<mlir::Location> locations;
};

/// The dequantize that `value` was moved or cast from, whether or not that
/// gives it a view.
DequantizeOp findDequantize(mlir::Value value);

/// The code that stands for a constant of a movement; null for the zero point,
/// when that is not the same constant everywhere.
using Code = std::optional<int64_t>;

/// The code on `grid` that stands for exactly `value`. A floor below the grid,
/// or a ceiling above it, gets the extreme code, which has no effect either.
llvm::Expected<Code> findCode(const Grid &grid, double value,
                              Movement::Role role);

/// Repeats `movement` on codes, whose result lies on `grid`.
mlir::Value replayOnCodes(LocBuilder &builder, const Movement &movement,
                          llvm::ArrayRef<mlir::Value> sources,
                          llvm::ArrayRef<Code> codes, const Grid &grid,
                          bool reversesOrder);

/// Whether the result of a reduction is soon combined with the tensor that it
/// reduced, as in a softmax or a norm. Such a reduction shares a kernel with
/// float arithmetic on the same elements, so codes would gain it nothing.
bool isPartOfNormalization(mlir::Operation *reduction, mlir::Value reduced);

} // namespace qdq::transforms

#endif // QDQ_LIB_TRANSFORMS_QUANTIZEDVIEW_H
