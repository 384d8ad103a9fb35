//===- QuantizedView.h - Float tensors seen as codes on a grid ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TRANSFORMS_GRID_QUANTIZEDVIEW_H
#define QDQ_TRANSFORMS_GRID_QUANTIZEDVIEW_H

#include "Transforms/Grid/Grid.h"
#include "Transforms/Grid/Movement.h"

namespace qdq::transforms {

/// The codes that would dequantize to a float tensor. They exist if the tensor
/// is a dequantize, or has only been moved since one. Finding a view creates no
/// IR; `buildCodes` repeats the movement on the codes.
struct QuantizedView {
  /// `Loose` serves a consumer that takes any grid and rounds differently
  /// anyway. It also sees through float casts, multiplications by a constant,
  /// and a concatenation of tensors whose scales differ.
  enum class Fit { Exact, Loose };

  /// Fails with the reason why `value` has no view.
  static llvm::Expected<QuantizedView> find(mlir::Value value, Fit fit);

  Grid grid;
  std::function<mlir::Value(LocBuilder &)> buildCodes;
  /// Of the dequantizes, casts and multiplications that the view replaces.
  llvm::SmallVector<mlir::Location> locations;
  /// The tensor is this times the dequantized codes. It is 1 in an exact view.
  double multiplier = 1;
};

/// The dequantize that `value` was moved or cast from, whether or not that
/// gives it a view.
DequantizeOp findDequantize(mlir::Value value);

} // namespace qdq::transforms

#endif // QDQ_TRANSFORMS_GRID_QUANTIZEDVIEW_H
