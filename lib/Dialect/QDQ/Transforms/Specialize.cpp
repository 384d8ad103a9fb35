//===- Specialize.cpp - Makes a function's shapes static ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// One walk retypes each op in place from its operands, which are retyped by
// then, and verifies it. So a rule that a `?` hid is reported by the op's own
// verifier.

#include "QDQ/Dialect/QDQ/Specialize.h"

#include "Dialect/QDQ/IR/SizeRules.h"
#include "QDQ/Dialect/QDQ/Interpreter.h"
#include "QDQ/Dialect/QDQ/Sizes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/IR/Verifier.h"
#include "llvm/ADT/TypeSwitch.h"

namespace qdq {
#define GEN_PASS_DEF_SPECIALIZESHAPESPASS
#include "QDQ/Dialect/QDQ/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;
using Shape = SmallVector<int64_t>;

static bool isDynamic(Type type) {
  auto tensor = dyn_cast<TensorType>(type);
  return tensor && !tensor.hasStaticShape();
}

static Shape getShape(Value tensor) {
  return Shape(cast<ShapedType>(tensor.getType()).getShape());
}

/// Fills in the `?`s of `type`. Stated sizes stay, for a verifier to compare.
static Type refine(Type type, ArrayRef<int64_t> shape) {
  if (!isDynamic(type))
    return type;
  auto tensor = cast<TensorType>(type);
  Shape refined(shape);
  if (tensor.hasRank())
    for (auto [size, stated] : llvm::zip(refined, tensor.getShape()))
      size = ShapedType::isStatic(stated) ? stated : size;
  return tensor.clone(refined);
}

/// Replaces the dynamic entries of `list` by the values of `operands`, where
/// those are known, and removes those operands.
static Shape absorb(ArrayRef<int64_t> list, MutableOperandRange operands) {
  Shape values(list);
  SmallVector<Value> kept;
  auto *next = operands.begin();
  for (int64_t &value : values) {
    if (ShapedType::isStatic(value))
      continue;
    Value operand = next++->get();
    if (std::optional<Tensor> known = tryEvaluateConstant(operand))
      value = known->getInteger(0);
    if (ShapedType::isDynamic(value))
      kept.push_back(operand);
  }
  operands.assign(kept);
  return values;
}

template <typename Op>
static void absorbSlice(Op op) {
  op.setStaticOffsets(absorb(op.getStaticOffsets(), op.getOffsetsMutable()));
  op.setStaticSizes(absorb(op.getStaticSizes(), op.getSizesMutable()));
  op.setStaticStrides(absorb(op.getStaticStrides(), op.getStridesMutable()));
}

static Shape inferSlice(tensor::ExtractSliceOp op) {
  llvm::SmallBitVector dropped = op.getDroppedDims();
  absorbSlice(op);
  Shape shape;
  for (auto [dim, size] : llvm::enumerate(op.getStaticSizes()))
    if (!dropped[dim])
      shape.push_back(size);
  return shape;
}

static Shape inferPad(tensor::PadOp op) {
  op.setStaticLow(absorb(op.getStaticLow(), op.getLowMutable()));
  op.setStaticHigh(absorb(op.getStaticHigh(), op.getHighMutable()));
  Shape shape = getShape(op.getSource());
  for (auto [size, low, high, stated] :
       llvm::zip(shape, op.getStaticLow(), op.getStaticHigh(), getShape(op)))
    size = ShapedType::isStaticShape({size, low, high}) ? size + low + high
                                                        : stated;
  return shape;
}

static Shape inferCollapse(tensor::CollapseShapeOp op) {
  return Shape(tensor::CollapseShapeOp::inferCollapsedType(
                   op.getSrcType(), op.getReassociationIndices())
                   .getShape());
}

static Shape inferConcat(tensor::ConcatOp op) {
  Shape shape = getShape(op.getInputs().front());
  for (Value input : op.getInputs().drop_front()) {
    for (auto [dim, size, other] : llvm::enumerate(shape, getShape(input))) {
      if (dim != op.getDim())
        size = ShapedType::isStatic(size) ? size : other;
      else
        size = ShapedType::isStaticShape({size, other}) ? size + other
                                                        : ShapedType::kDynamic;
    }
  }
  return shape;
}

static std::optional<Shape> inferReshape(tensor::ReshapeOp op) {
  std::optional<Tensor> sizes = tryEvaluateConstant(op.getShape());
  if (!sizes)
    return std::nullopt;
  Shape shape;
  for (int64_t dim : llvm::seq(sizes->getNumElements()))
    shape.push_back(sizes->getInteger(dim));
  return shape;
}

static Shape inferGather(tensor::GatherOp op) {
  auto infer = [&](bool dropsDims) {
    return Shape(tensor::GatherOp::inferResultType(
                     op.getSource().getType(), op.getIndices().getType(),
                     op.getGatherDims(), dropsDims)
                     .getShape());
  };
  return infer(infer(false).size() != getShape(op).size());
}

/// The shape of `result`, for which its op's size operands become attributes.
static std::optional<Shape> inferShape(OpResult result) {
  return llvm::TypeSwitch<Operation *, std::optional<Shape>>(result.getOwner())
      .Case([&](tensor::EmptyOp op) {
        return absorb(getShape(result), op.getDynamicSizesMutable());
      })
      .Case([&](tensor::SplatOp op) {
        return absorb(getShape(result), op.getDynamicSizesMutable());
      })
      .Case([&](tensor::GenerateOp op) {
        return absorb(getShape(result), op.getDynamicExtentsMutable());
      })
      .Case([&](UnpackOp op) {
        return absorb(getShape(result), op.getSizesMutable());
      })
      .Case([](tensor::ExpandShapeOp op) {
        op.setStaticOutputShape(
            absorb(op.getStaticOutputShape(), op.getOutputShapeMutable()));
        return Shape(op.getStaticOutputShape());
      })
      .Case([](tensor::InsertSliceOp op) {
        absorbSlice(op);
        return getShape(op.getDest());
      })
      .Case([](tensor::ExtractSliceOp op) { return inferSlice(op); })
      .Case([](tensor::GatherOp op) { return inferGather(op); })
      .Case([](tensor::ScatterOp op) { return getShape(op.getDest()); })
      .Case([](tensor::PadOp op) { return inferPad(op); })
      .Case([](tensor::CollapseShapeOp op) { return inferCollapse(op); })
      .Case([](tensor::ConcatOp op) { return inferConcat(op); })
      .Case([](tensor::ReshapeOp op) { return inferReshape(op); })
      .Case([](PackOp op) {
        RankedTensorType type = op.getInput().getType();
        return Shape{type.hasStaticShape() ? getPackedSize(type)
                                           : ShapedType::kDynamic};
      })
      .Case([&](DestinationStyleOpInterface op) {
        return getShape(op.getTiedOpOperand(result)->get());
      })
      .Default([](Operation *op) -> std::optional<Shape> {
        if (!isa<QuantizationOpInterface, tensor::CastOp, tensor::BitcastOp>(
                op) &&
            !op->hasTrait<OpTrait::Elementwise>())
          return std::nullopt;
        for (Value operand : op->getOperands())
          if (isa<TensorType>(operand.getType()))
            return getShape(operand);
        return std::nullopt;
      });
}

static LogicalResult retypeResults(Operation *op, bool isPartial) {
  for (OpResult result : op->getResults()) {
    if (!isa<TensorType>(result.getType()))
      continue;
    if (std::optional<Shape> shape = inferShape(result)) {
      auto stated = dyn_cast<RankedTensorType>(result.getType());
      if (stated && stated.getRank() != int64_t(shape->size()))
        return op->emitOpError("expected rank ")
               << stated.getRank() << ", but got " << shape->size();
      for (int64_t size : *shape)
        if (size < 0 && ShapedType::isStatic(size))
          return op->emitOpError("expected no negative size, but got ") << size;
      if (llvm::Error error = ShapedType::isStaticShape(*shape)
                                  ? TensorSpec{ElementType::I8, *shape}.verify()
                                  : llvm::Error::success())
        return op->emitOpError() << toString(std::move(error));
      result.setType(refine(result.getType(), *shape));
    }
    if (!isPartial && isDynamic(result.getType()))
      return op->emitOpError("expected the arguments' shapes to determine the "
                             "result's, but got ")
             << result.getType();
  }
  return success();
}

/// Whether `op` may be a step of size arithmetic.
static bool computesScalar(Operation *op) {
  return op->getNumResults() == 1 &&
         op->getResult(0).getType().isIntOrIndex() &&
         !op->hasTrait<OpTrait::ConstantLike>();
}

static void castTo(OpOperand &operand, Type type) {
  if (operand.get().getType() == type ||
      failed(verifyCompatibleShape(operand.get().getType(), type)))
    return;
  OpBuilder builder(operand.getOwner());
  operand.set(tensor::CastOp::create(builder, operand.getOwner()->getLoc(),
                                     type, operand.get()));
}

/// Where only some sizes are fixed, one tensor may have learned a size that
/// another of the same op has not. Casts those of ops that want them alike.
static void reconcileOperands(Operation *op) {
  if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op)) {
    castTo(expand.getSrcMutable(),
           tensor::CollapseShapeOp::inferCollapsedType(
               expand.getResultType(), expand.getReassociationIndices()));
  } else if (auto insert = dyn_cast<tensor::InsertSliceOp>(op);
             insert &&
             insert.getSourceType().getRank() == insert.getType().getRank()) {
    castTo(insert.getSourceMutable(),
           insert.getSourceType().clone(insert.getStaticSizes()));
  } else if (op->hasTrait<OpTrait::Elementwise>() &&
             isa<RankedTensorType>(op->getResult(0).getType())) {
    for (OpOperand &operand : op->getOpOperands())
      if (auto type = dyn_cast<TensorType>(operand.get().getType()))
        castTo(operand, type.clone(getShape(op->getResult(0))));
  }
}

/// A slice that starts at the end of an axis is valid if data makes it empty.
static bool assertEmptyIfPastEnd(tensor::ExtractSliceOp slice) {
  for (auto [offset, count, size] :
       llvm::zip_equal(slice.getStaticOffsets(), slice.getMixedSizes(),
                       getShape(slice.getSource()))) {
    if (ShapedType::isDynamicShape({offset, size}) || offset < size ||
        !isa<Value>(count))
      continue;
    slice.getContext()->loadDialect<cf::ControlFlowDialect>();
    ImplicitLocOpBuilder builder(slice.getLoc(), slice);
    Value isEmpty = arith::CmpIOp::create(
        builder, arith::CmpIPredicate::eq, cast<Value>(count),
        arith::ConstantIndexOp::create(builder, 0));
    cf::AssertOp::create(builder, isEmpty, "a slice is out of bounds");
    return true;
  }
  return false;
}

static LogicalResult specialize(Operation *op, bool isPartial) {
  if (failed(retypeResults(op, isPartial)))
    return failure();
  // No offset is within an empty tensor, not even that of an empty slice.
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op);
      slice && (llvm::is_contained(slice.getType().getShape(), 0) ||
                assertEmptyIfPastEnd(slice))) {
    OpBuilder builder(op);
    slice.replaceAllUsesWith(tensor::EmptyOp::create(builder, op->getLoc(),
                                                     slice.getType(),
                                                     slice.getSizes())
                                 .getResult());
    slice.erase();
    return success();
  }
  if (isPartial)
    reconcileOperands(op);
  if (failed(verify(op, /*verifyRecursively=*/false)))
    return failure();

  if (auto check = dyn_cast<cf::AssertOp>(op)) {
    // A branch or a loop may never run.
    if (matchPattern(check.getArg(), m_Zero()) &&
        !op->getParentOfType<RegionBranchOpInterface>())
      return check.emitError(check.getMsg());
    if (matchPattern(check.getArg(), m_One()))
      check.erase();
    return success();
  }
  SmallVector<Value> folded;
  if ((isa<tensor::CastOp>(op) || computesScalar(op)) &&
      succeeded(OpBuilder(op).tryFold(op, folded)) && !folded.empty()) {
    op->replaceAllUsesWith(folded);
    op->erase();
  }
  return success();
}

//===----------------------------------------------------------------------===//
// Branches and loops
//===----------------------------------------------------------------------===//

static LogicalResult specializeBlock(Block &block, bool isPartial);

/// Puts the ops of one side in the place of `op`.
static void inlineSide(scf::IfOp op, bool isTrue) {
  if (Region &taken = op->getRegion(!isTrue); !taken.empty()) {
    Operation *yield = taken.front().getTerminator();
    op->replaceAllUsesWith(yield->getOperands());
    yield->erase();
    IRRewriter(op).inlineBlockBefore(&taken.front(), op);
  }
  op->erase();
}

/// Gives the error, if the side does not suit the sizes.
static std::optional<std::pair<Location, std::string>>
specializeSide(Region &side) {
  std::optional<std::pair<Location, std::string>> error;
  ScopedDiagnosticHandler handler(side.getContext(), [&](Diagnostic &given) {
    if (!error)
      error.emplace(given.getLocation(), given.str());
  });
  if (side.empty() ||
      succeeded(specializeBlock(side.front(), /*isPartial=*/true)))
    return std::nullopt;
  return error.value_or(std::pair(side.getLoc(), "the sizes do not fit"));
}

/// A result has the sizes on which both sides agree. A side that does not suit
/// the sizes fails only the runs that take it.
static LogicalResult specializeBranch(scf::IfOp op) {
  auto whenTrue = specializeSide(op.getThenRegion()),
       whenFalse = specializeSide(op.getElseRegion());
  if (whenTrue && whenFalse)
    return emitError(whenTrue->first, whenTrue->second);
  if (auto error = whenTrue ? whenTrue : whenFalse) {
    op.getContext()->loadDialect<cf::ControlFlowDialect>();
    ImplicitLocOpBuilder builder(error->first, op);
    Value isOther = arith::XOrIOp::create(
        builder, op.getCondition(),
        arith::ConstantIntOp::create(builder, whenTrue ? 1 : 0, /*width=*/1));
    cf::AssertOp::create(builder, isOther, error->second);
    inlineSide(op, /*isTrue=*/!whenTrue);
    return success();
  }
  for (OpResult result : op.getResults()) {
    OpOperand &one = op.thenYield()->getOpOperand(result.getResultNumber());
    OpOperand &other = op.elseYield()->getOpOperand(result.getResultNumber());
    if (isDynamic(result.getType()) &&
        isa<RankedTensorType>(result.getType())) {
      Shape shape = getShape(one.get());
      for (auto [size, same] : llvm::zip_equal(shape, getShape(other.get())))
        size = size == same ? size : ShapedType::kDynamic;
      result.setType(refine(result.getType(), shape));
    }
    castTo(one, result.getType());
    castTo(other, result.getType());
  }
  return success();
}

/// Gives each value that `loop` carries the type of its init, if it `adopts`
/// those, or else casts to the stated type. Fails if the body changes a type.
static LogicalResult retypeLoop(Operation *loop, bool adopts) {
  auto pass = [&](MutableArrayRef<OpOperand> operands, ValueRange receivers,
                  bool sets) {
    for (auto [operand, receiver] :
         llvm::zip_equal(operands.take_back(receivers.size()), receivers)) {
      if (sets)
        Value(receiver).setType(operand.get().getType());
      else if (!adopts)
        castTo(operand, receiver.getType());
      if (operand.get().getType() != receiver.getType())
        return false;
    }
    return true;
  };
  ValueRange carried = cast<LoopLikeOpInterface>(loop).getRegionIterArgs();
  pass(loop->getOpOperands(), carried, adopts);
  Block *body = &loop->getRegion(0).front();
  if (failed(specializeBlock(*body, /*isPartial=*/true)))
    return failure();
  if (auto open = dyn_cast<scf::WhileOp>(loop)) {
    for (ValueRange receivers :
         {ValueRange(open.getAfterArguments()), ValueRange(open.getResults())})
      pass(open.getConditionOp()->getOpOperands(), receivers, adopts);
    body = open.getAfterBody();
    if (failed(specializeBlock(*body, /*isPartial=*/true)))
      return failure();
  } else {
    pass(loop->getOpOperands(), loop->getResults(), adopts);
  }
  return success(
      pass(body->getTerminator()->getOpOperands(), carried, /*sets=*/false));
}

/// Most loops keep their shapes, so a copy tries that first.
static LogicalResult specializeLoop(Operation *loop) {
  if (llvm::any_of(
          cast<LoopLikeOpInterface>(loop).getRegionIterArgs(),
          [](Value carried) { return isDynamic(carried.getType()); })) {
    Operation *copy = OpBuilder(loop).clone(*loop);
    ScopedDiagnosticHandler silence(loop->getContext(), [](Diagnostic &) {});
    if (succeeded(retypeLoop(copy, /*adopts=*/true))) {
      IRRewriter(loop).replaceOp(loop, copy);
      return success();
    }
    copy->erase();
  }
  return retypeLoop(loop, /*adopts=*/false);
}

static LogicalResult specializeBlock(Block &block, bool isPartial) {
  for (Operation *op = &block.front(); op != block.getTerminator();) {
    Operation *next = op->getNextNode();
    auto branch = dyn_cast<scf::IfOp>(op);
    // The side that is not taken need not make sense for these sizes.
    if (APInt isTrue;
        branch && matchPattern(branch.getCondition(), m_ConstantInt(&isTrue))) {
      if (Region &taken = op->getRegion(isTrue.isZero());
          !taken.empty() && !llvm::hasSingleElement(taken.front()))
        next = &taken.front().front();
      inlineSide(branch, isTrue.isOne());
    } else if (branch) {
      if (failed(specializeBranch(branch)))
        return failure();
    } else if (isa<scf::ForOp, scf::WhileOp>(op)) {
      if (failed(specializeLoop(op)))
        return failure();
    } else if (op->walk([&](Operation *inner) -> WalkResult {
                   return specialize(inner, isPartial);
                 }).wasInterrupted()) {
      return failure();
    }
    op = next;
  }
  return success();
}

//===----------------------------------------------------------------------===//
// Functions
//===----------------------------------------------------------------------===//

/// Whether a size that follows `op` may be known only at run time.
static bool mayDecideSizes(Operation &op) {
  return isa<scf::IfOp, scf::ForOp, scf::WhileOp, tensor::ExtractOp>(op);
}

/// Dimensions of one name have one size, so giving one fixes the others.
static LogicalResult shareNamedSizes(func::FuncOp function,
                                     MutableArrayRef<Shape> shapes) {
  llvm::StringMap<std::pair<int64_t, unsigned>> sizes;
  auto forEachName = [&](auto visit) {
    for (auto [argument, shape] : llvm::enumerate(shapes))
      if (auto names =
              function.getArgAttrOfType<ArrayAttr>(argument, kDimsAttrName))
        for (auto [name, size] :
             llvm::zip(names.getAsValueRange<StringAttr>(), shape))
          if (!name.empty())
            visit(argument, name, size);
  };
  LogicalResult result = success();
  forEachName([&](unsigned argument, StringRef name, int64_t size) {
    if (ShapedType::isDynamic(size) || failed(result))
      return;
    auto [first, owner] = sizes.try_emplace(name, size, argument).first->second;
    if (first != size)
      result = emitError(function.getLoc(), "expected dimension '")
               << name << "' of input '" << getArgumentName(function, argument)
               << "' to be " << first << ", as in input '"
               << getArgumentName(function, owner) << "', but got " << size;
  });
  forEachName([&](unsigned, StringRef name, int64_t &size) {
    if (sizes.contains(name))
      size = sizes.at(name).first;
  });
  return result;
}

static LogicalResult retypeArguments(func::FuncOp function,
                                     SmallVector<Shape> shapes) {
  if (shapes.size() != function.getNumArguments())
    return function.emitError("expected a shape for each of ")
           << function.getNumArguments() << " arguments, but got "
           << shapes.size();
  if (failed(shareNamedSizes(function, shapes)))
    return failure();
  for (auto [argument, shape] : llvm::zip(function.getArguments(), shapes)) {
    auto type = dyn_cast<TensorType>(argument.getType());
    bool fits =
        type ? !type.hasRank() ||
                   succeeded(verifyCompatibleShape(type.getShape(), shape))
             : shape.empty();
    Shape fixed = llvm::filter_to_vector<6>(shape, ShapedType::isStatic);
    if (!fits || llvm::any_of(fixed, [](int64_t size) { return size < 0; }))
      return function.emitError("expected a shape that fits ")
             << argument.getType() << " for argument "
             << argument.getArgNumber() << ", but got [" << ArrayRef(shape)
             << "]";
    if (llvm::Error error = TensorSpec{ElementType::I8, fixed}.verify())
      return function.emitError() << toString(std::move(error));
    argument.setType(refine(argument.getType(), shape));
    if (!isDynamic(argument.getType()))
      function.removeArgAttr(argument.getArgNumber(), kDimsAttrName);
  }
  return success();
}

LogicalResult qdq::specializeShapes(func::FuncOp function,
                                    ArrayRef<Shape> argumentShapes) {
  if (!function.getBody().hasOneBlock())
    return function.emitError("expected a function with one block, but got ")
           << function.getBlocks().size();
  bool hasDynamicShape = llvm::any_of(function.getArgumentTypes(), isDynamic);
  function.walk([&](Operation *op) {
    hasDynamicShape |= llvm::any_of(op->getResultTypes(), isDynamic);
  });
  if (failed(retypeArguments(function, llvm::to_vector(argumentShapes))))
    return failure();
  if (!hasDynamicShape)
    return success();

  Block &body = function.front();
  bool isPartial = llvm::any_of(body.getArgumentTypes(), isDynamic) ||
                   llvm::any_of(body, mayDecideSizes);
  function.getContext()
      ->loadDialect<arith::ArithDialect, tensor::TensorDialect>();
  if (failed(specializeBlock(body, isPartial)))
    return failure();

  // The results' stated sizes have been checked by the ops that define them.
  function.setType(FunctionType::get(function.getContext(),
                                     body.getArgumentTypes(),
                                     body.getTerminator()->getOperandTypes()));
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body)))
    if (isOpTriviallyDead(&op))
      op.erase();
  return success();
}

namespace {
struct SpecializeShapes final
    : qdq::impl::SpecializeShapesPassBase<SpecializeShapes> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registry.insert<cf::ControlFlowDialect>();
  }

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!function.isPublic())
      return;
    SmallVector<Shape> parsed;
    for (StringRef text : shapes) {
      Shape &shape = parsed.emplace_back();
      if (text == "scalar")
        continue;
      for (StringRef size : llvm::split(text, 'x')) {
        shape.push_back(ShapedType::kDynamic);
        if (size != "?" && size.getAsInteger(10, shape.back())) {
          function.emitError("expected a shape such as 8x3, but got '")
              << text << "'";
          return signalPassFailure();
        }
      }
    }
    if (failed(specializeShapes(function, parsed)))
      signalPassFailure();
  }
};
} // namespace
