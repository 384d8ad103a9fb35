//===- Grid.h - Quantization parameters that follow their data ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TRANSFORMS_GRID_GRID_H
#define QDQ_TRANSFORMS_GRID_GRID_H

#include "Support/Error.h"
#include "Transforms/Builders.h"
#include "Transforms/Matchers.h"

#include "QDQ/Dialect/QDQ/QDQ.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <functional>

namespace qdq::transforms {

/// The extremes of constant parameters.
struct Extremes {
  double min;
  double max;
  /// The least magnitude that is not zero; infinite if all are zero.
  double leastMagnitude;
  bool hasZero;
  bool areFinite;

  bool areZero() const { return areFinite && min == 0 && max == 0; }
  double getGreatestMagnitude() const { return std::max(-min, max); }
};

/// The scale and zero point of each element of a tensor.
///
/// Along each dimension, consecutive elements share their parameters in blocks,
/// or all share them. That is more general than the dialect's granularities, so
/// a grid can follow its data through a step that the dialect cannot spell, to
/// one that it can.
///
/// Moving a grid creates no IR; it only records how to move the parameters. A
/// rewrite can therefore finish every check before it builds anything. A move
/// that fails leaves the grid unusable.
class Grid {
public:
  enum class Part { Scale, ZeroPoint };

  explicit Grid(QuantizationOpInterface op);

  Signedness signedness;
  mlir::Type storageType;
  mlir::FloatType realType;

  bool isPerTensor() const { return getVaryingDims().empty(); }
  bool isBlocked() const;

  /// The dimensions along which the parameters change. The tensors that `build`
  /// gives have one dimension for each, with one index for each block.
  llvm::SmallVector<unsigned> getVaryingDims() const;

  /// Whether some parameter is now stored more often than it was.
  bool repeatsParameters() const { return repeats; }

  /// Null for parameters that are not constant. An absent zero point is zero.
  std::optional<Extremes> getExtremes(Part part) const;

  /// 1 if greater codes stand for greater values, and -1 if for lesser ones.
  /// Fails unless that is known, and the codes are integers.
  llvm::Expected<int> getOrder() const;

  /// The greatest magnitude that `code - zero_point` can have.
  double getGreatestOffset() const;

  //===--------------------------------------------------------------------===//
  // Moves
  //===--------------------------------------------------------------------===//

  /// Follows a generic that reads the data through `from` and writes a tensor
  /// of `newShape` through `to`.
  llvm::Error remap(mlir::AffineMap from, mlir::AffineMap to,
                    llvm::ArrayRef<int64_t> newShape);

  /// Follows a collapse or an expansion.
  llvm::Error reshape(llvm::ArrayRef<int64_t> newShape,
                      llvm::ArrayRef<mlir::ReassociationIndices> groups);

  /// Follows any reshape between static shapes.
  llvm::Error reshape(llvm::ArrayRef<int64_t> newShape);

  llvm::Error slice(mlir::tensor::ExtractSliceOp op);

  /// Keeps `size` indices of `dim`, from `offset` on. Either may be dynamic.
  llvm::Error narrow(unsigned dim, int64_t offset, int64_t size);

  /// The padding takes the parameters of the nearest edge.
  llvm::Error pad(mlir::tensor::PadOp op);

  /// Follows the elementwise generic `op`, which reads the data with `extract`.
  llvm::Error gather(mlir::linalg::GenericOp op,
                     mlir::tensor::ExtractOp extract);

  /// The grid of a concatenation. Pieces whose parameters are uniform along
  /// `dim` must agree, unless `spreadParameters` lets them vary along it.
  static llvm::Expected<Grid> concat(llvm::MutableArrayRef<Grid> pieces,
                                     unsigned dim, bool spreadParameters);

  /// Repeats the parameters until no two indices of a varying dimension share
  /// one, so that `getParameterMap` can describe them.
  llvm::Error removeBlocks();

  /// Repeats the parameters until they have a granularity of the dialect.
  llvm::Error legalize();

  //===--------------------------------------------------------------------===//
  // Building
  //===--------------------------------------------------------------------===//

  /// Null for a zero point that is absent.
  mlir::Value build(LocBuilder &builder, Part part) const;

  /// The parameters of a grid that has been legalized.
  Parameters buildParameters(LocBuilder &builder) const;

  /// The map that reads the parameters where `dataMap` reads the data.
  mlir::AffineMap getParameterMap(mlir::AffineMap dataMap) const;

  /// The element of `parameter` that belongs to the data at `indices`.
  mlir::Value createLookup(LocBuilder &builder, mlir::Value parameter,
                           mlir::ValueRange indices) const;

private:
  /// The block size of a dimension whose elements all share their parameters.
  static constexpr int64_t kShared = 0;

  /// Records a step to take on the scale and on the zero point.
  void then(std::function<mlir::Value(LocBuilder &, mlir::Value)> step);

  /// Where `dim` is, or would be, among the parameters' dimensions.
  unsigned getPosition(unsigned dim) const;
  int64_t countBlocks(unsigned dim) const;

  llvm::Error refine(unsigned dim, int64_t block);
  void shareSingleBlocks();
  llvm::Error resample(unsigned dim, mlir::AffineMap index, int64_t size);
  void transpose(llvm::ArrayRef<unsigned> targets);
  llvm::Error merge(unsigned dim);
  llvm::Error split(unsigned dim, int64_t outer, int64_t inner);
  llvm::Error slice(unsigned dim, mlir::OpFoldResult offset,
                    mlir::OpFoldResult size, mlir::OpFoldResult stride);
  bool hasSameParameters(const Grid &other) const;

  llvm::SmallVector<int64_t> shape;
  llvm::SmallVector<int64_t> blocks;
  std::function<mlir::Value(LocBuilder &, Part)> recipe;
  /// Where the parameters' values come from, wherever they have moved since.
  llvm::SmallVector<Parameters, 1> origins;
  bool moved = false;
  bool repeats = false;
  /// The axis that `legalize` chose, if it chose blocks.
  std::optional<unsigned> blockAxis;
};

} // namespace qdq::transforms

#endif // QDQ_TRANSFORMS_GRID_GRID_H
