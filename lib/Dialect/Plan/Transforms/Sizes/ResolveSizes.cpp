//===- ResolveSizes.cpp - Writes symbolic sizes into types ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/OpSemantics.h"
#include "Dialect/Plan/Transforms/Sizes/SizeInference.h"
#include "QDQ/Dialect/Plan/Passes.h"
#include "QDQ/Dialect/Plan/Plan.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

namespace qdq {
#define GEN_PASS_DEF_RESOLVESIZESPASS
#include "QDQ/Dialect/Plan/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;

namespace {
/// Rewrites a function op by op, with what `SizeInference` has found.
class SizeWriter {
public:
  SizeWriter(func::FuncOp function, const SizeInference &sizes)
      : function(function), sizes(sizes), builder(function.getContext()) {}
  void run();

private:
  RankedTensorType getType(Value tensor) const {
    return plan::getTensorType(sizes.getShape(tensor),
                               getElementTypeOrSelf(tensor));
  }
  SmallVector<OpFoldResult> rebuild(Location loc,
                                    ArrayRef<OpFoldResult> operands);
  Value rebuild(Operation *op, RankedTensorType type);
  Value rebuildScalar(Value scalar, const Extent &size);
  /// Of a scalar that may have been rebuilt, as an `index` and a cast.
  Extent getSize(Value scalar) const {
    auto cast = scalar.getDefiningOp<arith::IndexCastOp>();
    return *sizes.getSize(cast && plan::isSize(cast.getIn()) ? cast.getIn()
                                                             : scalar);
  }
  void createRead(Operation *op, const Extent &symbol);

  func::FuncOp function;
  const SizeInference &sizes;
  OpBuilder builder;
};

struct ResolveSizesPass : qdq::impl::ResolveSizesPassBase<ResolveSizesPass> {
  void runOnOperation() override;
};
} // namespace

Value SizeWriter::rebuildScalar(Value scalar, const Extent &size) {
  Location loc = scalar.getLoc();
  Value index = getValueOrCreateConstantIndexOp(
      builder, loc, plan::createSizes(builder, loc, size).front());
  return getValueOrCreateCastToIndexLike(builder, loc, scalar.getType(), index);
}

void SizeWriter::createRead(Operation *op, const Extent &symbol) {
  Extent skip, otherwise;
  Operation *extract = op;
  if (auto select = dyn_cast<arith::SelectOp>(op)) {
    auto test = select.getCondition().getDefiningOp<arith::CmpIOp>();
    skip = getSize(test.getLhs()) - getSize(test.getRhs());
    otherwise = getSize(select.getFalseValue());
    extract = select.getTrueValue().getDefiningOp();
  }
  plan::ReadOp::create(builder, op->getLoc(), extract->getOperand(0), symbol,
                       skip, otherwise);
}

SmallVector<OpFoldResult> SizeWriter::rebuild(Location loc,
                                              ArrayRef<OpFoldResult> operands) {
  return plan::createSizes(
      builder, loc, llvm::map_to_vector(operands, [&](OpFoldResult operand) {
        return *sizes.getSize(operand);
      }));
}

/// A size that has turned out to be a number must become an attribute, as the
/// dimension has become static. Gives null for an op that takes no sizes.
Value SizeWriter::rebuild(Operation *op, RankedTensorType type) {
  Location loc = op->getLoc();
  Extents shape = plan::getExtents(type);
  if (isa<tensor::EmptyOp>(op) || getProduct(shape) == 0)
    return plan::createEmpty(builder, loc, type);
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](tensor::CastOp cast) { return cast->getOperand(0); })
      .Case([&](tensor::ExpandShapeOp expand) {
        return tensor::ExpandShapeOp::create(
            builder, loc, type, expand.getSrc(),
            expand.getReassociationIndices(),
            plan::createSizes(builder, loc, shape));
      })
      .Case([&](tensor::ExtractSliceOp slice) {
        SmallVector<OpFoldResult> offsets =
                                      rebuild(loc, slice.getMixedOffsets()),
                                  counts = rebuild(loc, slice.getMixedSizes());
        return tensor::ExtractSliceOp::create(
            builder, loc, type, slice.getSource(), offsets, counts,
            rebuild(loc, slice.getMixedStrides()));
      })
      .Case([&](tensor::PadOp pad) {
        SmallVector<OpFoldResult> low = rebuild(loc, pad.getMixedLowPad()),
                                  high = rebuild(loc, pad.getMixedHighPad());
        auto resolved = tensor::PadOp::create(builder, loc, type,
                                              pad.getSource(), low, high);
        resolved.getRegion().takeBody(pad.getRegion());
        return resolved;
      })
      .Default([](auto) { return nullptr; });
}

void SizeWriter::run() {
  Block &body = function.front();
  auto ops = llvm::to_vector(llvm::make_pointer_range(body));
  for (BlockArgument argument : body.getArguments())
    if (isa<RankedTensorType>(argument.getType()))
      argument.setType(getType(argument));
  builder.setInsertionPointToStart(&body);
  for (const auto &[slack, message] : sizes.getRequirements())
    plan::RequireOp::create(builder, function.getLoc(), slack, message);

  for (Operation *op : ops) {
    builder.setInsertionPoint(op);
    for (OpResult result : op->getResults()) {
      if (isa<RankedTensorType>(result.getType())) {
        if (Value rebuilt = rebuild(op, getType(result))) {
          if (!isa<tensor::CastOp>(op))
            rebuilt.getDefiningOp()->setDiscardableAttrs(
                op->getDiscardableAttrDictionary());
          result.replaceAllUsesWith(rebuilt);
        } else {
          result.setType(getType(result));
        }
      } else if (std::optional<Extent> size = sizes.getSize(result);
                 size && !plan::isSize(Value(result))) {
        if (std::optional<Extent> symbol = sizes.getReadSymbol(op))
          createRead(op, *symbol);
        result.replaceAllUsesWith(rebuildScalar(result, *size));
      }
    }
  }
  function.setType(builder.getFunctionType(
      body.getArgumentTypes(), body.getTerminator()->getOperandTypes()));

  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body)))
    if (sizes.isAbsorbed(&op) || isOpTriviallyDead(&op))
      op.erase();
}

/// A body may ask for a size too, which is the same in every iteration.
static void hoistDimensions(Block &body) {
  for (Operation &op : body)
    for (Region &region : op.getRegions())
      for (auto dim :
           llvm::make_early_inc_range(region.getOps<tensor::DimOp>()))
        if (std::optional<int64_t> axis = dim.getConstantIndex()) {
          dim->moveBefore(&op);
          OpBuilder builder(dim);
          dim.getIndexMutable().assign(
              arith::ConstantIndexOp::create(builder, dim.getLoc(), *axis));
        }
}

void ResolveSizesPass::runOnOperation() {
  func::FuncOp function = getOperation();
  if (!function.getBody().hasOneBlock())
    return;
  auto isUnresolved = [](Value value) {
    return isa<RankedTensorType>(value.getType()) &&
           !plan::hasExtents(value.getType());
  };
  if (llvm::none_of(function.getArguments(), isUnresolved) &&
      llvm::none_of(function.front(), [&](Operation &op) {
        return llvm::any_of(op.getResults(), isUnresolved);
      }))
    return;

  hoistDimensions(function.front());
  SizeInference sizes;
  if (failed(sizes.run(function)))
    return signalPassFailure();
  SizeWriter(function, sizes).run();
}
