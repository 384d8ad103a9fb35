//===- Movement.h - Ops that select elements and compute none -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TRANSFORMS_GRID_MOVEMENT_H
#define QDQ_TRANSFORMS_GRID_MOVEMENT_H

#include "Transforms/Builders.h"
#include "Transforms/Matchers.h"

#include "QDQ/Dialect/QDQ/QDQ.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace qdq::transforms {

/// An op whose every result element is an element of a source or one of a few
/// constants. It means the same on codes as on the real values they stand for.
struct Movement {
  enum class Kind {
    /// A generic that copies: a transpose or a broadcast.
    Copy,
    /// A generic that yields a `tensor.extract`, or selects between one and a
    /// constant.
    Gather,
    Reshape,
    Slice,
    Pad,
    Concat,
    /// One that replaces. Its `init` is a second source, or else a constant.
    Scatter,
    /// A max or min reduction, with or without a window.
    Extremum,
    /// An elementwise max or min with constants, such as a relu.
    Clamp,
  };

  /// The part that a constant plays: it fills a gap, or is an operand of a max
  /// or a min.
  enum class Role { Filler, Floor, Ceiling };

  struct Constant {
    mlir::TypedAttr value;
    Role role;
  };

  /// What `replay` puts in place of the op's own values.
  struct Translation {
    llvm::SmallVector<mlir::Value> sources;
    /// One scalar for each of the op's constants.
    llvm::SmallVector<mlir::Value> constants;
    /// How to compare integer sources.
    Signedness signedness = Signedness::Signed;
    /// Swaps max and min, as a negative scale does.
    bool reversesOrder = false;
  };

  static std::optional<Movement> match(mlir::Operation *op);

  /// Whether the op compares elements.
  bool isOrdered() const {
    return kind == Kind::Extremum || kind == Kind::Clamp;
  }

  /// How a copy, an extremum or a clamp reads its source and writes its result.
  mlir::AffineMap getSourceMap() const;
  mlir::AffineMap getResultMap() const;

  /// The dimensions that a reshape collapses or expands.
  llvm::SmallVector<mlir::ReassociationIndices> getGroups() const;

  /// Builds the same op for another element type.
  mlir::Value replay(LocBuilder &builder, const Translation &translation) const;

  mlir::Operation *op;
  Kind kind;
  llvm::SmallVector<mlir::Value> sources;
  llvm::SmallVector<Constant, 2> constants = {};
  /// In a generic's body, the element of the source.
  mlir::Value element = {};
  /// How an op that compares integers reads them.
  std::optional<Signedness> comparesAs = {};
};

} // namespace qdq::transforms

#endif // QDQ_TRANSFORMS_GRID_MOVEMENT_H
