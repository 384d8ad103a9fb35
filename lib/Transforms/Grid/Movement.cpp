//===- Movement.cpp - Ops that select elements and compute none -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Grid/Movement.h"

#include "QDQ/Dialect/Irregular/Irregular.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

using Kind = Movement::Kind;
using Role = Movement::Role;

//===----------------------------------------------------------------------===//
// Matching
//===----------------------------------------------------------------------===//

/// Adds the max or min `op` with the constant `bound` to `movement`.
static bool addBound(Movement &movement, Operation *op, TypedAttr bound) {
  bool isMax =
      isa<arith::MaximumFOp, arith::MaxNumFOp, arith::MaxSIOp, arith::MaxUIOp>(
          op);
  bool isMin =
      isa<arith::MinimumFOp, arith::MinNumFOp, arith::MinSIOp, arith::MinUIOp>(
          op);
  if (!bound || !(isMax || isMin))
    return false;
  if (isa<IntegerAttr>(bound)) {
    Signedness signedness = isa<arith::MaxSIOp, arith::MinSIOp>(op)
                                ? Signedness::Signed
                                : Signedness::Unsigned;
    if (movement.comparesAs.value_or(signedness) != signedness)
      return false;
    movement.comparesAs = signedness;
  }
  movement.constants.insert(movement.constants.begin(),
                            {bound, isMax ? Role::Floor : Role::Ceiling});
  return true;
}

/// Completes `movement` if `element` is the element of an input.
static std::optional<Movement> readFromInput(Movement movement, Value element) {
  OpOperand *input = getInputOf(cast<linalg::GenericOp>(movement.op), element);
  if (!input || !isa<RankedTensorType>(input->get().getType()))
    return std::nullopt;
  movement.sources = {input->get()};
  movement.element = element;
  return movement;
}

static std::optional<Movement> matchGather(linalg::GenericOp op) {
  Movement movement{op, Kind::Gather, {}};
  Value element = getYielded(op);
  if (auto select = element.getDefiningOp<arith::SelectOp>()) {
    Value filler = select.getFalseValue();
    element = select.getTrueValue();
    if (!getScalarConstant(filler))
      std::swap(element, filler);
    if (!getScalarConstant(filler) || !select->hasOneUse())
      return std::nullopt;
    movement.constants = {{getScalarConstant(filler), Role::Filler}};
  }
  auto extract = element.getDefiningOp<tensor::ExtractOp>();
  if (!extract || extract->getParentOp() != op || !extract->hasOneUse() ||
      extract.getTensor().getParentBlock() == op.getBody() ||
      !llvm::all_of(op.getIndexingMapsArray(), [](AffineMap map) {
        return map.isProjectedPermutation(/*allowZeroInResults=*/true);
      }))
    return std::nullopt;
  // The grid traces an index through operands, not through what a region uses.
  if (llvm::any_of(*op.getBody(),
                   [](Operation &nested) { return nested.getNumRegions(); }))
    return std::nullopt;
  movement.sources = {extract.getTensor()};
  movement.element = element;
  return movement;
}

static std::optional<Movement> matchClamp(linalg::GenericOp op) {
  Movement movement{op, Kind::Clamp, {}};
  Value element = getYielded(op);
  while (Operation *step = element.getDefiningOp()) {
    if (step->getNumOperands() != 2 || step->getParentOp() != op)
      return std::nullopt;
    bool isBoundFirst = !getScalarConstant(step->getOperand(1));
    if (!addBound(movement, step,
                  getScalarConstant(step->getOperand(isBoundFirst ? 0 : 1))))
      return std::nullopt;
    element = step->getOperand(isBoundFirst ? 1 : 0);
  }
  return readFromInput(movement, element);
}

static std::optional<Movement> matchGeneric(linalg::GenericOp op) {
  Value yielded = getYielded(op);
  if (!yielded)
    return std::nullopt;
  if (std::optional<Reduction> reduction = matchReduction(op)) {
    Movement movement{op, Kind::Extremum, {}};
    if (!addBound(movement, reduction->combiner, reduction->initial))
      return std::nullopt;
    return readFromInput(movement, reduction->term);
  }
  if (getInputOf(op, yielded) && op.getNumReductionLoops() == 0 &&
      op.getIndexingMapsArray().back().isPermutation())
    return readFromInput({op, Kind::Copy, {}}, yielded);
  if (!matchElementwise(op))
    return std::nullopt;
  std::optional<Movement> gather = matchGather(op);
  return gather ? gather : matchClamp(op);
}

static std::optional<Movement> matchScatter(irregular::ScatterOp op) {
  if (op.getCombiner() != irregular::Combiner::Replace)
    return std::nullopt;
  // A constant is still one after a reshape or a broadcast.
  Value source = op.getInit();
  for (int step = 0; step < kSearchLimit; ++step) {
    Operation *producer = source.getDefiningOp();
    std::optional<Movement> view = irregular::isIrregular(producer)
                                       ? std::nullopt
                                       : Movement::match(producer);
    if (!view || (view->kind != Kind::Copy && view->kind != Kind::Reshape))
      break;
    source = view->sources[0];
  }
  if (TypedAttr filler = getSplatConstant(source))
    return Movement{
        op, Kind::Scatter, {op.getUpdates()}, {{filler, Role::Filler}}};
  return Movement{op, Kind::Scatter, {op.getUpdates(), op.getInit()}};
}

std::optional<Movement> Movement::match(Operation *op) {
  if (!op)
    return std::nullopt;
  if (isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op))
    return Movement{op, Kind::Reshape, {op->getOperand(0)}};
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op))
    return Movement{op, Kind::Slice, {slice.getSource()}};
  if (auto concat = dyn_cast<tensor::ConcatOp>(op))
    return Movement{op, Kind::Concat, concat.getInputs()};
  if (auto scatter = dyn_cast<irregular::ScatterOp>(op))
    return matchScatter(scatter);
  if (auto pad = dyn_cast<tensor::PadOp>(op)) {
    Value filler = pad.getConstantPaddingValue();
    TypedAttr constant = filler ? getScalarConstant(filler) : nullptr;
    if (!constant)
      return std::nullopt;
    return Movement{
        op, Kind::Pad, {pad.getSource()}, {{constant, Role::Filler}}};
  }
  return matchGeneric(dyn_cast<linalg::GenericOp>(op));
}

AffineMap Movement::getSourceMap() const {
  auto generic = cast<linalg::GenericOp>(op);
  return generic.getMatchingIndexingMap(getInputOf(generic, element));
}

SmallVector<ReassociationIndices> Movement::getGroups() const {
  if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(op))
    return collapse.getReassociationIndices();
  return cast<tensor::ExpandShapeOp>(op).getReassociationIndices();
}

AffineMap Movement::getResultMap() const {
  return cast<linalg::GenericOp>(op).getIndexingMapsArray().back();
}

//===----------------------------------------------------------------------===//
// Replaying
//===----------------------------------------------------------------------===//

static Value createExtremum(LocBuilder &builder, Role role, Value lhs,
                            Value rhs,
                            const Movement::Translation &translation) {
  bool isMax = (role == Role::Floor) != translation.reversesOrder;
  arith::AtomicRMWKind kind;
  if (isa<FloatType>(lhs.getType()))
    kind =
        isMax ? arith::AtomicRMWKind::maximumf : arith::AtomicRMWKind::minimumf;
  else if (translation.signedness == Signedness::Signed)
    kind = isMax ? arith::AtomicRMWKind::maxs : arith::AtomicRMWKind::mins;
  else
    kind = isMax ? arith::AtomicRMWKind::maxu : arith::AtomicRMWKind::minu;
  return arith::getReductionOp(kind, builder, builder.getLoc(), lhs, rhs);
}

/// Repeats the body of a gather, which `mapping` has the arguments of.
static Value replayGather(LocBuilder &builder, const Movement &movement,
                          const Movement::Translation &translation,
                          IRMapping &mapping) {
  auto op = cast<linalg::GenericOp>(movement.op);
  auto map = [&](Value value) { return mapping.lookupOrDefault(value); };
  for (Operation &nested : op.getBody()->without_terminator()) {
    if (&nested == movement.element.getDefiningOp()) {
      auto indices = cast<tensor::ExtractOp>(nested).getIndices();
      mapping.map(movement.element,
                  tensor::ExtractOp::create(builder, translation.sources[0],
                                            llvm::map_to_vector(indices, map)));
    } else if (&nested == getYielded(op).getDefiningOp()) {
      auto select = cast<arith::SelectOp>(nested);
      auto translate = [&](Value value) {
        return value == movement.element ? map(value)
                                         : translation.constants[0];
      };
      return arith::SelectOp::create(builder, map(select.getCondition()),
                                     translate(select.getTrueValue()),
                                     translate(select.getFalseValue()));
    } else {
      builder.clone(nested, mapping);
    }
  }
  return map(movement.element);
}

static Value replayGeneric(LocBuilder &builder, const Movement &movement,
                           const Movement::Translation &translation) {
  auto op = cast<linalg::GenericOp>(movement.op);
  Type type = getElementTypeOrSelf(translation.sources[0]);
  Value init = movement.kind == Kind::Extremum
                   ? createFilledLike(builder, op.getOutputs()[0],
                                      translation.constants[0])
                   : createEmptyLike(builder, op.getOutputs()[0], type);

  // The other inputs hold indices, or give a window its size.
  SmallVector<Value> inputs = op.getInputs();
  for (Value &input : inputs)
    if (input.getDefiningOp<tensor::EmptyOp>() &&
        movement.kind == Kind::Extremum)
      input = createEmptyLike(builder, input, type);
  OpOperand *source = getInputOf(op, movement.element);
  if (source)
    inputs[source->getOperandNumber()] = translation.sources[0];

  auto buildBody = [&](ValueRange arguments) {
    if (movement.kind == Kind::Gather) {
      IRMapping mapping;
      mapping.map(op.getBody()->getArguments(), arguments);
      return replayGather(builder, movement, translation, mapping);
    }
    Value value = arguments[source->getOperandNumber()];
    if (movement.kind == Kind::Extremum)
      return createExtremum(builder, movement.constants[0].role,
                            arguments.back(), value, translation);
    for (auto [constant, bound] :
         llvm::zip_equal(movement.constants, translation.constants))
      value = createExtremum(builder, constant.role, value, bound, translation);
    return value;
  };
  auto generic = linalg::GenericOp::create(
      builder, init.getType(), inputs, init, op.getIndexingMapsArray(),
      op.getIteratorTypesArray(),
      [&](OpBuilder &, Location, ValueRange arguments) {
        linalg::YieldOp::create(builder, buildBody(arguments));
      });
  return generic.getResult(0);
}

/// Copies the bits of each element into one of `type`, as far as they fit.
static Value copyBits(LocBuilder &builder, Value tensor, Type type) {
  Type from = getElementTypeOrSelf(tensor);
  if (from == type)
    return tensor;
  auto getBitsType = [&](Type element) {
    return builder.getIntegerType(element.getIntOrFloatBitWidth());
  };
  return createElementwise(
      builder, accessDirectly(tensor), createEmptyLike(builder, tensor, type),
      [&](ValueRange element) {
        Value bits = builder.createOrFold<arith::BitcastOp>(getBitsType(from),
                                                            element[0]);
        return builder.createOrFold<arith::BitcastOp>(
            type,
            convertScalarToDtype(builder, builder.getLoc(), bits,
                                 getBitsType(type), /*isUnsignedCast=*/true));
      });
}

/// The op takes no codes narrower than a byte and no 8-bit floats, so those go
/// through it as bytes.
static Value replayScatter(LocBuilder &builder, irregular::ScatterOp op,
                           const Movement::Translation &translation) {
  Type type = getElementTypeOrSelf(translation.sources[0]);
  Type moved = type.getIntOrFloatBitWidth() <= 8 ? builder.getI8Type() : type;
  Value updates = copyBits(builder, translation.sources[0], moved);
  Value init = copyBits(
      builder,
      translation.constants.empty()
          ? translation.sources[1]
          : createFilledLike(builder, op.getInit(), translation.constants[0]),
      moved);
  return copyBits(builder,
                  irregular::ScatterOp::create(
                      builder, init.getType(), op.getCombiner(),
                      op.getIndices(), updates, op.getOrder(), init),
                  type);
}

Value Movement::replay(LocBuilder &builder,
                       const Translation &translation) const {
  if (isa<linalg::GenericOp>(op))
    return replayGeneric(builder, *this, translation);
  if (auto scatter = dyn_cast<irregular::ScatterOp>(op))
    return replayScatter(builder, scatter, translation);

  auto type = cast<RankedTensorType>(op->getResult(0).getType())
                  .clone(getElementTypeOrSelf(translation.sources[0]));
  if (auto pad = dyn_cast<tensor::PadOp>(op))
    return tensor::PadOp::create(builder, type, translation.sources[0],
                                 pad.getMixedLowPad(), pad.getMixedHighPad(),
                                 translation.constants[0]);

  SmallVector<Value> operands = op->getOperands();
  llvm::copy(translation.sources, operands.begin());
  OperationState state(builder.getLoc(), op->getName(), operands, {type},
                       op->getAttrs());
  return builder.create(state)->getResult(0);
}
