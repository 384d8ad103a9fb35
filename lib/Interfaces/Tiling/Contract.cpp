//===- Contract.cpp - Tiles a contraction ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/QDQ/IR/SizeRules.h"
#include "Interfaces/Tiling/PartialReduction.h"
#include "Interfaces/Tiling/Tiler.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::interfaces;

/// The part of an operand that a tile of the loops reads. The tiled op keeps
/// its maps, so for `2 * o + k + 1` the part starts at `2 * o + k`.
static Tile getPart(TileBuilder &builder, AffineMap map, const Tile &loops) {
  unsigned count = map.getNumDims();
  SmallVector<AffineExpr> zeros(count, builder.getAffineConstantExpr(0)),
      firsts, lasts;
  for (unsigned loop : llvm::seq(count)) {
    firsts.push_back(builder.getAffineSymbolExpr(loop));
    lasts.push_back(firsts.back() - 1);
  }
  Tile part;
  for (AffineExpr index : map.getResults()) {
    if (auto loop = dyn_cast<AffineDimExpr>(index)) {
      part.offsets.push_back(loops.offsets[loop.getPosition()]);
      part.sizes.push_back(loops.sizes[loop.getPosition()]);
      continue;
    }
    part.offsets.push_back(builder.apply(
        index.replaceDims(firsts) - index.replaceDims(zeros), loops.offsets));
    // An empty tile of a strided window would have a negative size.
    AffineMap sizes = AffineMap::get(
        0, count,
        {index.replaceDims(lasts) + 1, builder.getAffineConstantExpr(0)},
        builder.getContext());
    part.sizes.push_back(affine::makeComposedFoldedAffineMax(
        builder, builder.getLoc(), sizes, loops.sizes));
  }
  return part;
}

static TilingResult buildTile(TileBuilder &builder, ContractOp op,
                              const Tile &loops, Value accumulator,
                              AffineMap accumulatorMap) {
  auto take = [&](Factor factor) {
    factor.codes =
        builder.slice(factor.codes, getPart(builder, factor.map, loops));
    if (factor.zeroPoint)
      factor.zeroPoint = builder.slice(
          factor.zeroPoint, getPart(builder, factor.zeroPointMap, loops));
    return factor;
  };
  Factor lhs = take(op.getLhsFactor()), rhs = take(op.getRhsFactor());
  auto tiled =
      ContractOp::create(builder, lhs, rhs, accumulator, accumulatorMap);
  tiled->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  return builder.finish(tiled);
}

namespace {
class ContractTiler final : public Tiler {
public:
  explicit ContractTiler(Operation *op)
      : Tiler(op), contract(cast<ContractOp>(op)),
        resultMap(contract.getAccumulatorMap()) {}

  SmallVector<utils::IteratorType> getIterators() override {
    return llvm::map_to_vector(llvm::seq(resultMap.getNumDims()),
                               [&](unsigned loop) {
                                 return resultMap.isFunctionOfDim(loop)
                                            ? utils::IteratorType::parallel
                                            : utils::IteratorType::reduction;
                               });
  }
  Tile getLoops(TileBuilder &builder) override {
    return builder.getWhole(llvm::map_to_vector(
        getLoopDimensions(contract), [&](const Dimension &size) {
          return tensor::getMixedSize(builder, op->getLoc(), size.tensor,
                                      size.index);
        }));
  }
  FailureOr<TilingResult> build(TileBuilder &builder,
                                const Tile &loops) override {
    Value accumulator =
        builder.slice(contract.getAccumulator(), getResultTile(builder, loops));
    return buildTile(builder, contract, loops, accumulator, resultMap);
  }
  Tile getResultTile(TileBuilder &builder, const Tile &loops) override {
    return getPart(builder, resultMap, loops);
  }
  Tile getProducer(TileBuilder &builder, const Tile &result) override {
    Tile loops = getLoops(builder);
    setLoops(resultMap, result, loops);
    return loops;
  }
  bool canConsume(unsigned operand, const Tile &part) override;
  void setConsumer(TileBuilder &, unsigned operand, const Tile &part,
                   Tile &loops) override {
    setLoops(getMap(operand), part, loops);
  }

private:
  AffineMap getMap(unsigned operand);
  static void setLoops(AffineMap map, const Tile &part, Tile &loops) {
    for (auto [dim, index] : llvm::enumerate(map.getResults()))
      if (auto loop = dyn_cast<AffineDimExpr>(index))
        loops.set(loop.getPosition(), part.offsets[dim], part.sizes[dim]);
  }

  ContractOp contract;
  AffineMap resultMap;
};
} // namespace

AffineMap ContractTiler::getMap(unsigned operand) {
  SmallVector<AffineMap> maps;
  for (const Factor &factor :
       {contract.getLhsFactor(), contract.getRhsFactor()}) {
    maps.push_back(factor.map);
    if (factor.zeroPoint)
      maps.push_back(factor.zeroPointMap);
  }
  maps.push_back(resultMap);
  return maps[operand];
}

/// A part may cut only a dimension that a parallel loop indexes, on its own,
/// and that loop no other dimension of the operand.
bool ContractTiler::canConsume(unsigned operand, const Tile &part) {
  ArrayRef<AffineExpr> indices = getMap(operand).getResults();
  return llvm::all_of(llvm::seq(indices.size()), [&](size_t dim) {
    std::optional<unsigned> position =
        resultMap.getResultPosition(indices[dim]);
    auto usesLoop = [&](AffineExpr index) {
      return index.isFunctionOfDim(resultMap.getDimPosition(*position));
    };
    return (position && llvm::count_if(indices, usesLoop) == 1) ||
           part.covers(op->getOperand(operand), dim);
  });
}

namespace {
struct PartialSums final : PartialReductionModel<PartialSums, ContractOp> {
  static AffineMap getResultMap(ContractOp op) {
    return op.getAccumulatorMap();
  }

  FailureOr<SmallVector<Value>> generateInitialTensorForPartialReduction(
      Operation *operation, OpBuilder &outer, Location,
      ArrayRef<OpFoldResult> sizes,
      const SetVector<unsigned> &splitLoops) const {
    auto op = cast<ContractOp>(operation);
    TileBuilder builder(outer, op);
    return SmallVector<Value>{
        PartialResults(getResultMap(op), splitLoops)
            .createZeros(builder, sizes, op.getType().getElementType())};
  }

  FailureOr<TilingResult>
  tileToPartialReduction(Operation *operation, OpBuilder &outer, Location,
                         ReductionTilingStrategy strategy, ValueRange partials,
                         ArrayRef<OpFoldResult> offsets,
                         ArrayRef<OpFoldResult> sizes,
                         const SetVector<unsigned> &splitLoops,
                         ArrayRef<OpFoldResult> numbers) const {
    auto op = cast<ContractOp>(operation);
    TileBuilder builder(outer, op);
    Tile loops(offsets, sizes);
    auto [part, map] =
        PartialResults(getResultMap(op), splitLoops)
            .slice(builder, partials[0], strategy, loops, numbers);
    return buildTile(builder, op, loops, part, map);
  }

  FailureOr<MergeResult> mergeReductions(Operation *operation,
                                         OpBuilder &builder, Location loc,
                                         ValueRange partials,
                                         const SetVector<unsigned> &) const {
    auto op = cast<ContractOp>(operation);
    auto added = llvm::to_vector(
        llvm::seq(op.getType().getRank(), getType(partials[0]).getRank()));
    auto sum = linalg::ReduceOp::create(
        builder, loc, partials, op.getAccumulator(), added,
        [&](OpBuilder &inner, Location, ValueRange terms) {
          Value total;
          if (isa<FloatType>(terms[0].getType()))
            total = arith::AddFOp::create(inner, loc, terms[0], terms[1]);
          else
            total = arith::AddIOp::create(inner, loc, terms[0], terms[1]);
          linalg::YieldOp::create(inner, loc, total);
        });
    return MergeResult{{sum}, sum.getResults()};
  }
};
} // namespace

void interfaces::attachContractTiling(MLIRContext &context) {
  attachTiler<ContractTiler, ContractOp>(context);
  ContractOp::attachInterface<PartialSums>(context);
}
