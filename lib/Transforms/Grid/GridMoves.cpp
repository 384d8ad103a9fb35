//===- GridMoves.cpp - How a grid follows its data ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Grid/Grid.h"

#include "Dialect/QDQ/IR/Reshape.h"

#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

#include <numeric>

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

static llvm::Error makeUnknownSizeError(unsigned dim) {
  return makeError("the parameters would depend on the size of dimension {0}, "
                   "which is not known",
                   dim);
}

/// The groups that pair the dimensions `first` and `first + 1` out of `rank`,
/// and leave the others alone.
static SmallVector<ReassociationIndices> pairDims(int64_t rank, int64_t first) {
  SmallVector<ReassociationIndices> groups;
  for (int64_t dim : llvm::seq(rank)) {
    if (dim != first + 1)
      groups.emplace_back();
    groups.back().push_back(dim);
  }
  return groups;
}

/// The groups that drop the dimension `unit`, of size 1, out of `rank`.
static SmallVector<ReassociationIndices> dropDim(int64_t rank, int64_t unit) {
  if (rank == 1)
    return {};
  return pairDims(rank, std::min(unit, rank - 2));
}

static Value expand(LocBuilder &builder, Value tensor, ArrayRef<int64_t> shape,
                    ArrayRef<ReassociationIndices> groups) {
  auto type = RankedTensorType::get(shape, getElementTypeOrSelf(tensor));
  return tensor::ExpandShapeOp::create(builder, type, tensor, groups);
}

/// The tensor with `size` indices at `position`, where index `i` holds what
/// `tensor` holds at `getSource(i)`.
static Value reindex(LocBuilder &builder, Value tensor, unsigned position,
                     int64_t size, function_ref<Value(Value)> getSource) {
  auto sizes = tensor::getMixedSizes(builder, builder.getLoc(), tensor);
  sizes[position] = builder.getIndexAttr(size);
  Value empty =
      tensor::EmptyOp::create(builder, sizes, getElementTypeOrSelf(tensor));
  return createFromIndices(builder, empty, [&](SmallVector<Value> indices) {
    indices[position] = getSource(indices[position]);
    return tensor::ExtractOp::create(builder, tensor, indices);
  });
}

/// Gives `dim` blocks of a size that divides the present one.
llvm::Error Grid::refine(unsigned dim, int64_t block) {
  if (blocks[dim] == block)
    return llvm::Error::success();
  if (ShapedType::isDynamic(shape[dim]))
    return makeUnknownSizeError(dim);

  unsigned position = getPosition(dim);
  bool wasShared = blocks[dim] == kShared;
  int64_t oldCount = wasShared ? 1 : countBlocks(dim);
  if (wasShared)
    then([=](LocBuilder &builder, Value tensor) {
      auto sizes = llvm::to_vector(getShape(tensor));
      sizes.insert(sizes.begin() + position, 1);
      return expand(builder, tensor, sizes, dropDim(sizes.size(), position));
    });
  int64_t oldBlock = std::exchange(blocks[dim], block);
  int64_t count = countBlocks(dim);
  if (count == 1 && oldCount == 1)
    return llvm::Error::success();

  repeats = true;
  then([=](LocBuilder &builder, Value tensor) {
    return reindex(builder, tensor, position, count, [&](Value index) -> Value {
      if (wasShared)
        return createIndex(builder, 0);
      return arith::DivUIOp::create(builder, index,
                                    createIndex(builder, oldBlock / block));
    });
  });
  return llvm::Error::success();
}

/// Restores the invariant that a varying dimension has more than one block.
void Grid::shareSingleBlocks() {
  for (unsigned dim : getVaryingDims()) {
    if (countBlocks(dim) != 1)
      continue;
    unsigned position = getPosition(dim);
    blocks[dim] = kShared;
    then([=](LocBuilder &builder, Value tensor) -> Value {
      return tensor::CollapseShapeOp::create(
          builder, tensor, dropDim(getShape(tensor).size(), position));
    });
  }
}

/// Gives `dim` the `size` indices that `index`, a function of one loop, picks.
llvm::Error Grid::resample(unsigned dim, AffineMap index, int64_t size) {
  if (ShapedType::isDynamic(size))
    return makeUnknownSizeError(dim);
  then([=, position = getPosition(dim),
        block = blocks[dim]](LocBuilder &builder, Value tensor) {
    return reindex(builder, tensor, position, size, [&](Value loop) {
      return affine::expandAffineExpr(
          builder, builder.getLoc(), index.getResult(0).floorDiv(block),
          SmallVector<Value>(index.getNumDims(), loop), {});
    });
  });
  repeats |= std::exchange(blocks[dim], 1) != 1;
  shape[dim] = size;
  return llvm::Error::success();
}

llvm::Error Grid::remap(AffineMap from, AffineMap to,
                        ArrayRef<int64_t> newShape) {
  SmallVector<int64_t> newBlocks(newShape.size(), kShared);
  SmallVector<unsigned> targets;
  for (unsigned dim : getVaryingDims()) {
    AffineMap index = from.getSubMap(dim);
    llvm::SmallBitVector loops = ~getUnusedDimsBitVector(index);
    std::optional<unsigned> target;
    if (loops.count() == 1)
      target = to.getResultPosition(
          getAffineDimExpr(loops.find_first(), to.getContext()));
    if (!target || newBlocks[*target] != kShared)
      return makeError("the parameters vary along dimension {0}, which has no "
                       "counterpart on the other side",
                       dim);
    if (!isa<AffineDimExpr>(index.getResult(0)))
      if (llvm::Error error = resample(dim, index, newShape[*target]))
        return error;
    newBlocks[*target] = blocks[dim];
    targets.push_back(*target);
  }
  // A varying dimension keeps the size that its parameters were built for.
  SmallVector<int64_t> sizes(newShape);
  for (auto [dim, target] : llvm::zip_equal(getVaryingDims(), targets))
    sizes[target] = shape[dim];
  shape = std::move(sizes);
  blocks = std::move(newBlocks);
  if (!llvm::is_sorted(targets))
    transpose(targets);
  shareSingleBlocks();
  return llvm::Error::success();
}

/// Sorts the parameters' dimensions, which now belong to the data's `targets`.
void Grid::transpose(ArrayRef<unsigned> targets) {
  auto order = llvm::map_to_vector(
      targets, [&](unsigned target) { return getPosition(target); });
  then([=](LocBuilder &builder, Value tensor) {
    SmallVector<OpFoldResult> permuted(order.size());
    for (auto [source, position] : llvm::enumerate(order))
      permuted[position] =
          tensor::getMixedSize(builder, builder.getLoc(), tensor, source);
    return createElementwise(
        builder,
        MappedTensor{tensor,
                     AffineMap::getPermutationMap(order, tensor.getContext())},
        tensor::EmptyOp::create(builder, permuted,
                                getElementTypeOrSelf(tensor)),
        [](ValueRange element) { return element[0]; });
  });
}

//===----------------------------------------------------------------------===//
// Reshapes
//===----------------------------------------------------------------------===//

static int64_t multiplySizes(ArrayRef<int64_t> sizes) {
  return ShapedType::isDynamicShape(sizes) ? ShapedType::kDynamic
                                           : ShapedType::getNumElements(sizes);
}

/// Collapses `dim` and the next dimension into one.
llvm::Error Grid::merge(unsigned dim) {
  unsigned inner = dim + 1;
  bool isInnerKnown = ShapedType::isStatic(shape[inner]);
  if (blocks[inner] == kShared) {
    // 4x6 in blocks of 2 whole rows becomes 24 in blocks of 12.
    if (blocks[dim] != kShared && !isInnerKnown)
      return makeUnknownSizeError(inner);
    blocks[dim] *= isInnerKnown ? shape[inner] : 1;
  } else if (shape[dim] == 1) {
    blocks[dim] = blocks[inner];
  } else {
    // A block may not straddle two rows, so 4x6 with blocks of 4 columns
    // becomes 24 in blocks of gcd(4, 6) = 2.
    int64_t block = isInnerKnown ? std::gcd(blocks[inner], shape[inner]) : 1;
    if (llvm::Error error = refine(inner, block))
      return error;
    if (llvm::Error error = refine(dim, 1))
      return error;
    then([position = getPosition(dim)](LocBuilder &builder,
                                       Value tensor) -> Value {
      return tensor::CollapseShapeOp::create(
          builder, tensor, pairDims(getShape(tensor).size(), position));
    });
    blocks[dim] = block;
  }
  shape[dim] = multiplySizes({shape[dim], shape[inner]});
  shape.erase(shape.begin() + inner);
  blocks.erase(blocks.begin() + inner);
  return llvm::Error::success();
}

/// Expands `dim` into two dimensions.
llvm::Error Grid::split(unsigned dim, int64_t outer, int64_t inner) {
  bool isInnerKnown = ShapedType::isStatic(inner);
  int64_t innerBlock = kShared;
  if (outer == 1) {
    std::swap(blocks[dim], innerBlock);
  } else if (isInnerKnown && blocks[dim] % inner == 0) {
    // 24 in blocks of 12 becomes 4x6 in blocks of 2 whole rows.
    blocks[dim] /= inner;
  } else if (blocks[dim] != kShared) {
    if (!isInnerKnown && ShapedType::isDynamic(outer))
      return makeUnknownSizeError(dim);
    innerBlock = isInnerKnown ? std::gcd(blocks[dim], inner) : 1;
    if (llvm::Error error = refine(dim, innerBlock))
      return error;
    then([=, position = getPosition(dim)](LocBuilder &builder, Value tensor) {
      auto sizes = llvm::to_vector(getShape(tensor));
      int64_t rows = outer, columns = isInnerKnown ? inner / innerBlock : inner;
      // The parameters' type may know a size that the data's does not.
      if (int64_t total = sizes[position]; ShapedType::isStatic(total)) {
        rows = isInnerKnown ? total / columns : rows;
        columns = isInnerKnown ? columns : total / rows;
      }
      sizes[position] = columns;
      sizes.insert(sizes.begin() + position, rows);
      return expand(builder, tensor, sizes, pairDims(sizes.size(), position));
    });
    blocks[dim] = 1;
  }
  shape[dim] = outer;
  shape.insert(shape.begin() + dim + 1, inner);
  blocks.insert(blocks.begin() + dim + 1, innerBlock);
  return llvm::Error::success();
}

llvm::Error Grid::reshape(ArrayRef<int64_t> newShape,
                          ArrayRef<ReassociationIndices> groups) {
  if (isPerTensor()) {
    shape.assign(newShape);
    blocks.assign(shape.size(), kShared);
    return llvm::Error::success();
  }
  if (llvm::is_contained(shape, 0) || llvm::is_contained(newShape, 0))
    return makeError("the tensor is empty");

  if (newShape.size() < shape.size()) {
    for (ArrayRef<int64_t> group : llvm::reverse(groups))
      for (int64_t dim : llvm::reverse(group.drop_back()))
        if (llvm::Error error = merge(dim))
          return error;
    return llvm::Error::success();
  }
  for (ArrayRef<int64_t> group : groups)
    for (int64_t dim : group.drop_back())
      if (llvm::Error error =
              split(dim, newShape[dim],
                    multiplySizes(newShape.slice(dim + 1, group.back() - dim))))
        return error;
  return llvm::Error::success();
}

llvm::Error Grid::reshape(ArrayRef<int64_t> newShape) {
  if (isPerTensor())
    return reshape(newShape, {});
  ReshapeSteps steps(toExtents(shape), toExtents(newShape));
  if (llvm::Error error = reshape(*toNumbers(steps.common), steps.collapsed))
    return error;
  return reshape(newShape, steps.expanded);
}

//===----------------------------------------------------------------------===//
// Slices, pads and concatenations
//===----------------------------------------------------------------------===//

llvm::Error Grid::slice(unsigned dim, OpFoldResult offset, OpFoldResult size,
                        OpFoldResult stride) {
  std::optional<int64_t> first = getConstantIntValue(offset);
  std::optional<int64_t> step = getConstantIntValue(stride);
  // As in the slice's type, only an attribute makes a size static.
  int64_t count =
      isa<Attribute>(size) ? *getConstantIntValue(size) : ShapedType::kDynamic;
  bool isKnown = first && step && ShapedType::isStatic(count);
  if (blocks[dim] == kShared ||
      (isKnown && *first == 0 && *step == 1 && count == shape[dim])) {
    shape[dim] = count;
    return llvm::Error::success();
  }

  // Blocks survive a slice that starts on one and skips nothing.
  if (llvm::Error error = refine(
          dim, isKnown && *step == 1 ? std::gcd(blocks[dim], *first) : 1))
    return error;
  shape[dim] = count;
  then([=, position = getPosition(dim),
        block = blocks[dim]](LocBuilder &builder, Value tensor) -> Value {
    auto sizes = tensor::getMixedSizes(builder, builder.getLoc(), tensor);
    SmallVector<OpFoldResult> offsets(sizes.size(), builder.getIndexAttr(0));
    SmallVector<OpFoldResult> strides(sizes.size(), builder.getIndexAttr(1));
    offsets[position] = isKnown ? builder.getIndexAttr(*first / block) : offset;
    sizes[position] =
        isKnown ? builder.getIndexAttr(llvm::divideCeil(count, block)) : size;
    strides[position] = stride;
    return tensor::ExtractSliceOp::create(builder, tensor, offsets, sizes,
                                          strides);
  });
  shareSingleBlocks();
  return llvm::Error::success();
}

llvm::Error Grid::slice(tensor::ExtractSliceOp op) {
  llvm::SmallBitVector dropped = op.getDroppedDims();
  for (unsigned dim : llvm::reverse(llvm::seq<unsigned>(shape.size()))) {
    if (llvm::Error error =
            slice(dim, op.getMixedOffsets()[dim], op.getMixedSizes()[dim],
                  op.getMixedStrides()[dim]))
      return error;
    if (dropped[dim]) {
      shape.erase(shape.begin() + dim);
      blocks.erase(blocks.begin() + dim);
    }
  }
  return llvm::Error::success();
}

llvm::Error Grid::narrow(unsigned dim, int64_t offset, int64_t size) {
  if (blocks[dim] != kShared && (offset < 0 || size < 0))
    return makeUnknownSizeError(dim);
  Builder attributes(storageType.getContext());
  return slice(dim, attributes.getIndexAttr(offset),
               attributes.getIndexAttr(size), attributes.getIndexAttr(1));
}

llvm::Error Grid::pad(tensor::PadOp op) {
  llvm::SmallBitVector padded = op.getPaddedDims();
  for (unsigned dim : padded.set_bits()) {
    int64_t size = op.getResultType().getDimSize(dim);
    if (blocks[dim] == kShared) {
      shape[dim] = size;
      continue;
    }
    int64_t low = op.getStaticLow()[dim];
    if (low < 0 || shape[dim] <= 0 || ShapedType::isDynamic(size))
      return makeUnknownSizeError(dim);
    if (llvm::Error error = refine(dim, std::gcd(blocks[dim], low)))
      return error;
    int64_t first = low / blocks[dim], last = first + countBlocks(dim) - 1;
    shape[dim] = size;
    then([=, position = getPosition(dim),
          count = countBlocks(dim)](LocBuilder &builder, Value tensor) {
      return reindex(builder, tensor, position, count, [&](Value index) {
        Value start = createIndex(builder, first);
        index = arith::MaxSIOp::create(builder, index, start);
        index =
            arith::MinSIOp::create(builder, index, createIndex(builder, last));
        return arith::SubIOp::create(builder, index, start);
      });
    });
  }
  return llvm::Error::success();
}

llvm::Expected<Grid> Grid::concat(MutableArrayRef<Grid> pieces, unsigned dim,
                                  bool spreadParameters) {
  Grid result = pieces.front();
  auto getScaleType = [](const Grid &grid) {
    return getElementTypeOrSelf(grid.origins.front().scale);
  };
  bool areEqual = result.blocks[dim] == kShared;
  int64_t size = 0, block = kShared;
  for (const Grid &piece : pieces) {
    if (piece.storageType != result.storageType ||
        piece.signedness != result.signedness ||
        getScaleType(piece) != getScaleType(result))
      return makeError("the inputs are quantized to different types");
    areEqual = areEqual &&
               (&piece == pieces.begin() || result.hasSameParameters(piece));
    // Every piece must start on a block.
    bool isKnown =
        ShapedType::isStatic(size) && ShapedType::isStatic(piece.shape[dim]);
    block = isKnown ? std::gcd(std::gcd(block, piece.blocks[dim]), size) : 1;
    size = isKnown ? size + piece.shape[dim] : ShapedType::kDynamic;
  }
  if (areEqual) {
    result.shape[dim] = size;
    return result;
  }

  auto isUniform = [&](const Grid &grid) {
    return grid.blocks[dim] == kShared;
  };
  if (!spreadParameters && llvm::all_of(pieces, isUniform))
    return makeError("the inputs have different scales or zero points");
  for (Grid &piece : pieces) {
    if (llvm::Error error = piece.refine(dim, std::max<int64_t>(block, 1)))
      return error;
    if (piece.blocks != pieces.front().blocks)
      return makeError("the inputs' parameters vary along different axes");
  }

  result = pieces.front();
  result.shape[dim] = size;
  result.moved = true;
  for (const Grid &piece : pieces.drop_front()) {
    result.origins.append(piece.origins);
    result.repeats |= piece.repeats;
  }
  result.recipe = [pieces = std::vector<Grid>(pieces.begin(), pieces.end()),
                   dim](LocBuilder &builder, Part part) -> Value {
    auto values = llvm::map_to_vector(
        pieces, [&](const Grid &piece) { return piece.build(builder, part); });
    if (llvm::all_of(values, [](Value value) { return !value; }))
      return {};
    for (auto [value, piece] : llvm::zip_equal(values, pieces))
      if (!value)
        value = createZerosLike(builder, piece.build(builder, Part::Scale),
                                piece.storageType);
    return tensor::ConcatOp::create(builder, pieces[0].getPosition(dim),
                                    values);
  };
  result.shareSingleBlocks();
  return result;
}
