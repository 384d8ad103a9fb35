//===- ChooseParameters.cpp - Finds a range in tiles ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The parameters of a tile say nothing about those of the whole, so the op can
// only be tiled as a partial reduction. The partial results are the least and
// the greatest values, and the op itself then takes those for its input.

#include "Conversion/QDQToLinalg/Lowering.h"
#include "Interfaces/Tiling/PartialReduction.h"
#include "Interfaces/Tiling/Tiler.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::interfaces;

namespace {
class RangeTiler final : public Tiler {
public:
  explicit RangeTiler(Operation *op) : Tiler(op), input(op->getOperand(0)) {}

  SmallVector<utils::IteratorType> getIterators() override {
    return SmallVector<utils::IteratorType>(getType(input).getRank(),
                                            utils::IteratorType::reduction);
  }
  Tile getLoops(TileBuilder &builder) override {
    return builder.getWhole(input);
  }
  FailureOr<TilingResult> build(TileBuilder &builder,
                                const Tile &loops) override {
    if (!canConsume(0, loops))
      return op->emitOpError("can be tiled only as a partial reduction");
    return builder.finish(
        clone(builder, op, op->getResultTypes(), builder.slice(input, loops)));
  }
  Tile getResultTile(TileBuilder &, const Tile &) override { return {}; }
  Tile getProducer(TileBuilder &builder, const Tile &) override {
    return getLoops(builder);
  }
  bool canConsume(unsigned, const Tile &part) override {
    return llvm::all_of(llvm::seq(part.sizes.size()),
                        [&](size_t dim) { return part.covers(input, dim); });
  }
  void setConsumer(TileBuilder &, unsigned, const Tile &, Tile &) override {}

private:
  Value input;
};

struct PartialRanges final
    : PartialReductionModel<PartialRanges, ChooseParametersOp> {
  static AffineMap getResultMap(ChooseParametersOp op) {
    return AffineMap::get(op.getInput().getType().getRank(), 0,
                          op.getContext());
  }

  /// The range always includes zero.
  FailureOr<SmallVector<Value>> generateInitialTensorForPartialReduction(
      Operation *op, OpBuilder &outer, Location, ArrayRef<OpFoldResult> sizes,
      const SetVector<unsigned> &splitLoops) const {
    TileBuilder builder(outer, op);
    PartialResults results(getResultMap(cast<ChooseParametersOp>(op)),
                           splitLoops);
    return SmallVector<Value>{
        results.createZeros(builder, sizes, builder.getF32Type()),
        results.createZeros(builder, sizes, builder.getF32Type())};
  }

  FailureOr<TilingResult>
  tileToPartialReduction(Operation *op, OpBuilder &outer, Location loc,
                         ReductionTilingStrategy strategy, ValueRange partials,
                         ArrayRef<OpFoldResult> offsets,
                         ArrayRef<OpFoldResult> sizes,
                         const SetVector<unsigned> &splitLoops,
                         ArrayRef<OpFoldResult> numbers) const {
    TileBuilder builder(outer, op);
    Tile loops(offsets, sizes);
    PartialResults results(getResultMap(cast<ChooseParametersOp>(op)),
                           splitLoops);
    Value input = builder.slice(op->getOperand(0), loops);
    auto [low, map] =
        results.slice(builder, partials[0], strategy, loops, numbers);
    Value high =
        results.slice(builder, partials[1], strategy, loops, numbers).first;
    return builder.finish(
        lowering::widenRanges(builder, loc, input, low, high, map)[0]
            .getOwner());
  }

  FailureOr<MergeResult> mergeReductions(Operation *op, OpBuilder &builder,
                                         Location loc, ValueRange partials,
                                         const SetVector<unsigned> &) const {
    Value extremes =
        tensor::ConcatOp::create(builder, loc, /*dim=*/0, partials);
    Operation *merged = clone(builder, op, op->getResultTypes(), extremes);
    return MergeResult{{merged}, merged->getResults()};
  }
};
} // namespace

void interfaces::attachChooseParametersTiling(MLIRContext &context) {
  attachTiler<RangeTiler, ChooseParametersOp>(context);
  ChooseParametersOp::attachInterface<PartialRanges>(context);
}
