//===- PartialReduction.cpp - Splits a reduction into partial results -----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Interfaces/Tiling/PartialReduction.h"

#include "Conversion/QDQToLinalg/Lowering.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::interfaces;

static bool numbersTiles(ReductionTilingStrategy strategy) {
  return strategy == ReductionTilingStrategy::PartialReductionOuterParallel;
}

PartialResults::PartialResults(AffineMap resultMap,
                               const SetVector<unsigned> &splitLoops)
    : resultMap(resultMap), map(resultMap) {
  for (unsigned loop : splitLoops)
    map = map.insertResult(getAffineDimExpr(loop, map.getContext()),
                           map.getNumResults());
}

Value PartialResults::createZeros(TileBuilder &builder,
                                  ArrayRef<OpFoldResult> sizes,
                                  Type elementType) const {
  return lowering::createZeros(builder, builder.getLoc(),
                               applyPermutationMap(map, sizes), elementType);
}

Tile PartialResults::getPart(ReductionTilingStrategy strategy,
                             const Tile &loops,
                             ArrayRef<OpFoldResult> numbers) const {
  Builder builder(map.getContext());
  Tile part(applyPermutationMap(map, ArrayRef(loops.offsets)),
            applyPermutationMap(map, ArrayRef(loops.sizes)));
  for (unsigned dim : llvm::seq(resultMap.getNumResults(), map.getNumResults()))
    if (numbersTiles(strategy))
      part.set(dim, numbers[dim - resultMap.getNumResults()],
               builder.getIndexAttr(1));
    else
      part.offsets[dim] = builder.getIndexAttr(0);
  return part;
}

std::pair<Value, AffineMap>
PartialResults::slice(TileBuilder &builder, Value partials,
                      ReductionTilingStrategy strategy, const Tile &loops,
                      ArrayRef<OpFoldResult> numbers) const {
  Value part = builder.slice(partials, getPart(strategy, loops, numbers));
  if (!numbersTiles(strategy))
    return {part, map};
  // The slice drops the dimensions that number the tiles.
  RankedTensorType type = lowering::getType(part);
  part.setType(
      type.clone(type.getShape().take_front(resultMap.getNumResults())));
  return {part, resultMap};
}
