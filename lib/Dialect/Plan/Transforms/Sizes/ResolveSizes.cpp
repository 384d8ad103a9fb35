//===- ResolveSizes.cpp - Writes symbolic sizes into types ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Plan/Transforms/Sizes/ResolveSizes.h"

#include "Analysis/OpSemantics.h"
#include "Dialect/Plan/Transforms/Sizes/DataPlaces.h"
#include "QDQ/Dialect/Irregular/Irregular.h"
#include "QDQ/Dialect/Plan/Passes.h"
#include "QDQ/Dialect/Plan/Plan.h"
#include "QDQ/Dialect/QDQ/Sizes.h"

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
  Value respell(Value tensor, ArrayRef<Extent> shape);
  Value rebuildScalar(Value scalar, const Extent &size);
  void createRead(Value scalar, Operation *place);
  void readDemand(Value scalar, Operation *user);
  void rewriteTensor(OpResult result);
  void rewriteScalar(OpResult result);

  func::FuncOp function;
  const SizeInference &sizes;
  OpBuilder builder;
};

struct ResolveSizesPass : qdq::impl::ResolveSizesPassBase<ResolveSizesPass> {
  void runOnOperation() override;
};
} // namespace

Value qdq::createCell(ImplicitLocOpBuilder &builder, Value scalar,
                      Type element) {
  if (scalar.getType().isIndex())
    scalar = arith::IndexCastOp::create(builder, element, scalar);
  else if (scalar.getType() != element)
    scalar = arith::ExtUIOp::create(builder, element, scalar);
  Value empty = tensor::EmptyOp::create(builder, ArrayRef<int64_t>(), element);
  return linalg::FillOp::create(builder, scalar, empty).getResult(0);
}

Value SizeWriter::rebuildScalar(Value scalar, const Extent &size) {
  Location loc = scalar.getLoc();
  Value index = getValueOrCreateConstantIndexOp(
      builder, loc, plan::createSizes(builder, loc, size).front());
  return getValueOrCreateCastToIndexLike(builder, loc, scalar.getType(), index);
}

void SizeWriter::createRead(Value scalar, Operation *place) {
  ImplicitLocOpBuilder reader(scalar.getLoc(), place);
  Value cell = findCell(scalar);
  plan::ReadOp::create(
      reader, cell ? cell : createCell(reader, scalar, reader.getI64Type()),
      *sizes.getReadSymbol(scalar));
}

/// The ops before `user` keep `scalar`, since its symbol is not yet set there.
void SizeWriter::readDemand(Value scalar, Operation *user) {
  createRead(scalar, user);
  if (scalar.getType().isInteger(1))
    return;
  scalar.replaceUsesWithIf(rebuildScalar(scalar, *sizes.getSize(scalar)),
                           [&](OpOperand &use) {
                             return !function.front()
                                         .findAncestorOpInBlock(*use.getOwner())
                                         ->isBeforeInBlock(user);
                           });
}

SmallVector<OpFoldResult> SizeWriter::rebuild(Location loc,
                                              ArrayRef<OpFoldResult> operands) {
  return plan::createSizes(
      builder, loc, llvm::map_to_vector(operands, [&](OpFoldResult operand) {
        return *sizes.getSize(operand);
      }));
}

/// `tensor`, with a number in its type just where `shape` has one. The sizes
/// are equal, though the equation may have no solution, as `rows * columns =
/// 24`.
Value SizeWriter::respell(Value tensor, ArrayRef<Extent> shape) {
  auto type = cast<RankedTensorType>(tensor.getType());
  RankedTensorType wanted = plan::getTensorType(shape, type.getElementType());
  if (type.getShape() == wanted.getShape())
    return tensor;
  Location loc = tensor.getLoc();
  auto repeat = [&](int64_t number) {
    return SmallVector<OpFoldResult>(shape.size(),
                                     builder.getIndexAttr(number));
  };
  return tensor::ExtractSliceOp::create(builder, loc, wanted, tensor, repeat(0),
                                        plan::createSizes(builder, loc, shape),
                                        repeat(1));
}

/// A size that has turned out to be a number must become an attribute, as the
/// dimension has become static. Gives null for an op that takes no sizes.
Value SizeWriter::rebuild(Operation *op, RankedTensorType type) {
  Location loc = op->getLoc();
  Extents shape = plan::getExtents(type);
  if (isa<tensor::EmptyOp>(op) || getProduct(shape) == 0)
    return plan::createEmpty(builder, loc, type);
  if (sizes.isPlacedByData(op) && !isa<tensor::InsertSliceOp>(op))
    return createGather(op, shape);
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](tensor::CastOp) { return respell(op->getOperand(0), shape); })
      .Case([&](tensor::ExpandShapeOp expand) {
        Extents collapsed;
        for (ArrayRef<int64_t> group : expand.getReassociationIndices())
          collapsed.push_back(
              getProduct(ArrayRef(shape).slice(group.front(), group.size())));
        Value source = respell(expand.getSrc(), collapsed);
        return tensor::ExpandShapeOp::create(
            builder, loc, type, source, expand.getReassociationIndices(),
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

void SizeWriter::rewriteTensor(OpResult result) {
  Operation *op = result.getOwner();
  RankedTensorType type = getType(result);
  if (Value rebuilt = rebuild(op, type)) {
    if (!isa<tensor::CastOp>(op))
      rebuilt.getDefiningOp()->setDiscardableAttrs(
          op->getDiscardableAttrDictionary());
    result.replaceAllUsesWith(rebuilt);
  }
  result.setType(type);
}

void SizeWriter::rewriteScalar(OpResult result) {
  std::optional<Extent> size = sizes.getSize(result);
  if (!size || sizes.isDemanded(result) ||
      (plan::isSize(Value(result)) && plan::getExtent(Value(result)) == *size))
    return;
  SmallVector<OpOperand *> uses(llvm::make_pointer_range(result.getUses()));
  if (sizes.getReadSymbol(result)) {
    builder.setInsertionPointAfterValue(result);
    createRead(result, &*builder.getInsertionPoint());
  }
  Value rebuilt = rebuildScalar(result, *size);
  for (OpOperand *use : uses)
    use->set(rebuilt);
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
    for (Value scalar : sizes.getDemands(op))
      readDemand(scalar, op);
    for (OpResult result : op->getResults())
      if (isa<RankedTensorType>(result.getType()))
        rewriteTensor(result);
      else
        rewriteScalar(result);
  }
  function.setType(builder.getFunctionType(
      body.getArgumentTypes(), body.getTerminator()->getOperandTypes()));

  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body)))
    if (sizes.isAbsorbed(&op) || isOpTriviallyDead(&op))
      op.erase();
}

/// A body may ask for a size too, which is the same in every iteration.
static void hoistDimensions(func::FuncOp function) {
  function.walk([&](tensor::DimOp dim) {
    Operation *owner = dim->getParentOp();
    std::optional<int64_t> axis = dim.getConstantIndex();
    if (!axis || owner == function || isControlFlow(owner) ||
        dim.getSource().getParentBlock() == dim->getBlock())
      return;
    dim->moveBefore(owner);
    OpBuilder builder(dim);
    dim.getIndexMutable().assign(
        arith::ConstantIndexOp::create(builder, dim.getLoc(), *axis));
  });
}

LogicalResult qdq::resolveSizes(func::FuncOp function, SizeInference &sizes) {
  hoistDimensions(function);
  if (failed(sizes.run(function)))
    return failure();
  SizeWriter(function, sizes).run();
  return success();
}

static bool isUnresolved(Type type) {
  return isa<RankedTensorType>(type) && !plan::hasExtents(type);
}

static bool hasUnresolvedSizes(Operation &op) {
  return llvm::any_of(op.getResultTypes(), isUnresolved) ||
         isa<irregular::RunNumberOp>(op) ||
         (isa<tensor::ExtractSliceOp, tensor::PadOp>(op) &&
          !llvm::all_of(op.getOperands().drop_front(), plan::isSize));
}

void ResolveSizesPass::runOnOperation() {
  func::FuncOp function = getOperation();
  if (!function.getBody().hasOneBlock() ||
      llvm::any_of(llvm::make_pointer_range(function.front()), isControlFlow))
    return;
  if (llvm::none_of(function.getArgumentTypes(), isUnresolved) &&
      llvm::none_of(function.front(), hasUnresolvedSizes))
    return;
  llvm::StringSet<> names;
  SizeInference sizes(SizeInference::Role::Entry, names);
  if (failed(resolveSizes(function, sizes)))
    signalPassFailure();
}
