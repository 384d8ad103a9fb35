//===- Tiler.h - What an op must say in order to be tiled -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_LIB_INTERFACES_TILING_TILER_H
#define QDQ_LIB_INTERFACES_TILING_TILER_H

#include "Interfaces/Models.h"
#include "Interfaces/Tiling/Tile.h"

namespace qdq::interfaces {

/// The part of `TilingInterface` that differs between ops. The defaults are for
/// an op whose loops are the dimensions of its result.
class Tiler {
public:
  explicit Tiler(mlir::Operation *op) : op(op) {}
  virtual ~Tiler() = default;

  virtual llvm::SmallVector<mlir::utils::IteratorType> getIterators();
  virtual Tile getLoops(TileBuilder &builder);

  /// Computes one tile of the loops.
  virtual mlir::FailureOr<mlir::TilingResult> build(TileBuilder &builder,
                                                    const Tile &loops) = 0;
  /// The part of the result that a tile of the loops writes.
  virtual Tile getResultTile(TileBuilder &, const Tile &loops) { return loops; }

  /// Whether some tile of the loops writes just this part of the result, and
  /// which.
  virtual bool canProduce(const Tile &) { return true; }
  virtual Tile getProducer(TileBuilder &, const Tile &result) { return result; }

  /// Whether some tile of the loops reads just this part of an operand, and
  /// finishes its part of the result.
  virtual bool canConsume(unsigned operand, const Tile &part) = 0;
  /// Sets the `loops` that this part decides, and leaves the others.
  virtual void setConsumer(TileBuilder &builder, unsigned operand,
                           const Tile &part, Tile &loops) = 0;

  using Lists = llvm::ArrayRef<llvm::SmallVector<mlir::OpFoldResult>>;
  bool canConsumeAll(llvm::ArrayRef<unsigned> operands, Lists offsets,
                     Lists sizes);
  /// Fails too if the parts of two operands disagree about a loop.
  mlir::FailureOr<Tile> getConsumer(TileBuilder &builder,
                                    llvm::ArrayRef<unsigned> operands,
                                    Lists offsets, Lists sizes);

protected:
  mlir::Operation *op;
};

/// Implements `TilingInterface` for `Op` with `OpTiler`.
template <typename OpTiler, typename Op>
struct TilingModel final
    : mlir::TilingInterface::ExternalModel<TilingModel<OpTiler, Op>, Op> {
  using List = llvm::ArrayRef<mlir::OpFoldResult>;
  using Output = llvm::SmallVectorImpl<mlir::OpFoldResult>;

  auto getLoopIteratorTypes(mlir::Operation *op) const {
    return OpTiler(op).getIterators();
  }

  llvm::SmallVector<mlir::Range>
  getIterationDomain(mlir::Operation *op, mlir::OpBuilder &outer) const {
    TileBuilder builder(outer, op);
    // The loops go after the op, and their bounds must come before them.
    builder.setInsertionPoint(op);
    return llvm::map_to_vector(
        OpTiler(op).getLoops(builder).sizes, [&](mlir::OpFoldResult size) {
          return mlir::Range{builder.getIndexAttr(0), size,
                             builder.getIndexAttr(1)};
        });
  }

  mlir::FailureOr<mlir::TilingResult>
  getTiledImplementation(mlir::Operation *op, mlir::OpBuilder &outer,
                         List offsets, List sizes) const {
    TileBuilder builder(outer, op);
    return OpTiler(op).build(builder, {offsets, sizes});
  }

  llvm::LogicalResult getResultTilePosition(mlir::Operation *op,
                                            mlir::OpBuilder &outer, unsigned,
                                            List offsets, List sizes,
                                            Output &resultOffsets,
                                            Output &resultSizes) const {
    TileBuilder builder(outer, op);
    return give(OpTiler(op).getResultTile(builder, {offsets, sizes}),
                resultOffsets, resultSizes);
  }

  bool isOpFusableWithConsumerSlice(mlir::Operation *op, unsigned, List offsets,
                                    List sizes) const {
    return OpTiler(op).canProduce({offsets, sizes});
  }

  llvm::LogicalResult getIterationDomainTileFromResultTile(
      mlir::Operation *op, mlir::OpBuilder &outer, unsigned, List offsets,
      List sizes, Output &loopOffsets, Output &loopSizes) const {
    if (!OpTiler(op).canProduce({offsets, sizes}))
      return mlir::failure();
    TileBuilder builder(outer, op);
    return give(OpTiler(op).getProducer(builder, {offsets, sizes}), loopOffsets,
                loopSizes);
  }

  mlir::FailureOr<mlir::TilingResult>
  generateResultTileValue(mlir::Operation *op, mlir::OpBuilder &outer,
                          unsigned result, List offsets, List sizes) const {
    Tile loops;
    if (failed(getIterationDomainTileFromResultTile(
            op, outer, result, offsets, sizes, loops.offsets, loops.sizes)))
      return mlir::failure();
    auto tiled = getTiledImplementation(op, outer, loops.offsets, loops.sizes);
    if (succeeded(tiled))
      tiled->tiledValues = {tiled->tiledValues[result]};
    return tiled;
  }

  bool isOpFusableWithProducerSlices(mlir::Operation *op,
                                     llvm::ArrayRef<unsigned> operands,
                                     Tiler::Lists offsets,
                                     Tiler::Lists sizes) const {
    return OpTiler(op).canConsumeAll(operands, offsets, sizes);
  }

  llvm::LogicalResult getIterationDomainTileFromOperandTiles(
      mlir::Operation *op, mlir::OpBuilder &outer,
      llvm::ArrayRef<unsigned> operands, Tiler::Lists offsets,
      Tiler::Lists sizes, Output &loopOffsets, Output &loopSizes) const {
    TileBuilder builder(outer, op);
    mlir::FailureOr<Tile> loops =
        OpTiler(op).getConsumer(builder, operands, offsets, sizes);
    return failed(loops) ? mlir::failure()
                         : give(*loops, loopOffsets, loopSizes);
  }

  mlir::FailureOr<mlir::TilingResult> getTiledImplementationFromOperandTiles(
      mlir::Operation *op, mlir::OpBuilder &outer,
      llvm::ArrayRef<unsigned> operands, Tiler::Lists offsets,
      Tiler::Lists sizes) const {
    Tile loops;
    if (failed(getIterationDomainTileFromOperandTiles(
            op, outer, operands, offsets, sizes, loops.offsets, loops.sizes)))
      return mlir::failure();
    return getTiledImplementation(op, outer, loops.offsets, loops.sizes);
  }

private:
  static llvm::LogicalResult give(const Tile &tile, Output &offsets,
                                  Output &sizes) {
    offsets = tile.offsets;
    sizes = tile.sizes;
    return mlir::success();
  }
};

template <typename OpTiler, typename... Ops>
void attachTiler(mlir::MLIRContext &context) {
  (Ops::template attachInterface<TilingModel<OpTiler, Ops>>(context), ...);
}

} // namespace qdq::interfaces

#endif // QDQ_LIB_INTERFACES_TILING_TILER_H
