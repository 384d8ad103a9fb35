//===- Codes.h - Repeats a movement on codes ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TRANSFORMS_GRID_CODES_H
#define QDQ_TRANSFORMS_GRID_CODES_H

#include "Transforms/Grid/Grid.h"
#include "Transforms/Grid/Movement.h"

namespace qdq::transforms {

/// The code that stands for a constant of a movement; null for the zero point,
/// when that is not the same constant everywhere.
using Code = std::optional<int64_t>;

/// The code on `grid` that stands for exactly `value`. A floor below the grid,
/// or a ceiling above it, gets the extreme code, which has no effect either.
llvm::Expected<Code> findCode(const Grid &grid, double value,
                              Movement::Role role);

/// A scalar constant of the grid's storage type.
mlir::Value createCode(LocBuilder &builder, const Grid &grid, double code);

/// Repeats `movement` on codes, whose result lies on `grid`.
mlir::Value replayOnCodes(LocBuilder &builder, const Movement &movement,
                          llvm::ArrayRef<mlir::Value> sources,
                          llvm::ArrayRef<Code> codes, const Grid &grid,
                          bool reversesOrder);

} // namespace qdq::transforms

#endif // QDQ_TRANSFORMS_GRID_CODES_H
