//===- Ranges.cpp - Bounds on integers and on tensors of them -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Checks/Ranges.h"

#include "QDQ/Dialect/Irregular/Irregular.h"
#include "QDQ/Dialect/QDQ/Interpreter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;
using linalg::GenericOp;
using Bounds = ConstantIntRanges;

/// Bounds the recursion, since a graph may be of any depth.
constexpr unsigned kMaxDepth = 128;
/// A larger constant is a weight, which is not worth reading for this.
constexpr int64_t kMaxConstantElements = 1 << 20;
/// A maximum or an argmax stops growing by then. A sum never does.
constexpr unsigned kMaxRounds = 3;

static bool holdsIntegers(Value value) {
  return getElementTypeOrSelf(value).isIntOrIndex();
}

static unsigned getWidth(Value value) {
  return Bounds::getStorageBitwidth(getElementTypeOrSelf(value));
}

static Bounds getFullRange(Value value) {
  return Bounds::maxRange(getWidth(value));
}

static Bounds boundConstant(Value constant) {
  if (APInt splat; matchPattern(constant, m_ConstantInt(&splat)))
    return Bounds::constant(splat);
  int64_t count = cast<ShapedType>(constant.getType()).getNumElements();
  std::optional<Tensor> tensor;
  if (count > 0 && count <= kMaxConstantElements)
    tensor = tryEvaluateConstant(constant);
  if (!tensor)
    return getFullRange(constant);
  auto getElement = [&, width = getWidth(constant)](int64_t index) {
    return Bounds::constant(APInt(width, tensor->getBits(index)));
  };
  Bounds range = getElement(0);
  for (int64_t index : llvm::seq<int64_t>(1, count))
    range = range.rangeUnion(getElement(index));
  return range;
}

static Bounds boundLoop(linalg::IndexOp index) {
  int64_t extent = cast<linalg::LinalgOp>(index->getParentOp())
                       .getStaticLoopRanges()[index.getDim()];
  if (extent <= 0)
    return getFullRange(index);
  return Bounds::fromSigned(APInt(64, 0), APInt(64, extent - 1));
}

/// The numbers that stand in `relation` to some number of `other`.
static Bounds getAllowedRange(arith::CmpIPredicate relation,
                              const Bounds &other) {
  using Test = arith::CmpIPredicate;
  Bounds all = Bounds::maxRange(other.umin().getBitWidth());
  switch (relation) {
  case Test::slt:
  case Test::sle:
    return Bounds::fromSigned(all.smin(),
                              other.smax() - (relation == Test::slt));
  case Test::sgt:
  case Test::sge:
    return Bounds::fromSigned(other.smin() + (relation == Test::sgt),
                              all.smax());
  case Test::ult:
  case Test::ule:
    return Bounds::fromUnsigned(all.umin(),
                                other.umax() - (relation == Test::ult));
  case Test::ugt:
  case Test::uge:
    return Bounds::fromUnsigned(other.umin() + (relation == Test::ugt),
                                all.umax());
  default:
    return all;
  }
}

Bounds IntegerRanges::get(Value value) {
  if (auto entry = known.find(value); entry != known.end())
    return entry->second;
  if (depth == kMaxDepth)
    return getFullRange(value);
  llvm::SaveAndRestore deeper(depth, depth + 1);
  Bounds range = compute(value);
  known.insert_or_assign(value, range);
  return range;
}

/// The range of a branch of a select, as in `select(i < 8, i, 0)`.
Bounds IntegerRanges::getAssuming(Value value, Value condition, bool holds) {
  Bounds range = get(value);
  auto test = condition.getDefiningOp<arith::CmpIOp>();
  if (!test || test.getLhs() != value)
    return range;
  arith::CmpIPredicate relation = test.getPredicate();
  Bounds narrowed = range.intersection(getAllowedRange(
      holds ? relation : arith::invertPredicate(relation), get(test.getRhs())));
  bool isEmpty = narrowed.umin().ugt(narrowed.umax()) ||
                 narrowed.smin().sgt(narrowed.smax());
  return isEmpty ? range : narrowed;
}

Bounds IntegerRanges::computeScalar(InferIntRangeInterface op, Value result) {
  Bounds range = getFullRange(result);
  if (!llvm::all_of(op->getOperands(), holdsIntegers))
    return range;
  auto operands = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return get(operand); });
  op.inferResultRanges(operands, [&](Value value, const Bounds &inferred) {
    if (value == result)
      range = inferred;
  });
  return range;
}

/// Starts from the inits, and adds what one iteration can yield until that adds
/// nothing. An accumulator that keeps growing may be anything.
void IntegerRanges::boundAccumulators(GenericOp op) {
  SmallVector<std::pair<Value, Value>> accumulators;
  for (auto [argument, init, yielded] :
       llvm::zip_equal(op.getRegionOutputArgs(), op.getDpsInits(),
                       op.getBody()->getTerminator()->getOperands())) {
    if (!holdsIntegers(argument))
      continue;
    known.insert_or_assign(argument, get(init));
    accumulators.emplace_back(argument, yielded);
  }

  for (unsigned round = 0, changes = 1; changes > 0; ++round) {
    changes = 0;
    for (auto [argument, yielded] : accumulators) {
      Bounds old = get(argument), next = old.rangeUnion(get(yielded));
      if (next == old)
        continue;
      ++changes;
      known.insert_or_assign(
          argument, round < kMaxRounds ? next : getFullRange(argument));
      op.getBody()->walk([&](Operation *stale) {
        for (Value result : stale->getResults())
          known.erase(result);
      });
    }
  }
}

Bounds IntegerRanges::computeArgument(GenericOp op, BlockArgument argument) {
  OpOperand *operand = op.getMatchingOpOperand(argument);
  if (op.isDpsInput(operand))
    return get(operand->get());
  boundAccumulators(op);
  return get(argument);
}

Bounds IntegerRanges::compute(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    if (scf::ForOp loop = scf::getForInductionVarOwner(value);
        loop && !loop.getUnsignedCmp()) {
      APInt first = get(loop.getLowerBound()).smin(),
            end = get(loop.getUpperBound()).smax();
      return Bounds::fromSigned(first, first.slt(end) ? end - 1 : first);
    }
    auto op = dyn_cast<GenericOp>(argument.getOwner()->getParentOp());
    return op ? computeArgument(op, argument) : getFullRange(value);
  }
  return TypeSwitch<Operation *, Bounds>(value.getDefiningOp())
      .Case([&](arith::ConstantOp) { return boundConstant(value); })
      .Case([&](linalg::IndexOp op) { return boundLoop(op); })
      .Case([&](arith::SelectOp op) {
        Value condition = op.getCondition();
        return getAssuming(op.getTrueValue(), condition, true)
            .rangeUnion(getAssuming(op.getFalseValue(), condition, false));
      })
      .Case([&](GenericOp op) {
        unsigned number = cast<OpResult>(value).getResultNumber();
        OpOperand *init = op.getDpsInitOperand(number);
        if (op.getMatchingIndexingMap(init).isPermutation())
          return get(op.getBody()->getTerminator()->getOperand(number));
        return get(op.getMatchingBlockArgument(init));
      })
      .Case([&](linalg::FillOp op) {
        return op.value().getType() == getElementTypeOrSelf(value)
                   ? get(op.value())
                   : getFullRange(value);
      })
      .Case([&](tensor::PadOp op) {
        Value padding = op.getBody()->getTerminator()->getOperand(0);
        return get(op.getSource()).rangeUnion(get(padding));
      })
      .Case([&](tensor::ConcatOp op) {
        Bounds range = get(op.getInputs().front());
        for (Value input : op.getInputs().drop_front())
          range = range.rangeUnion(get(input));
        return range;
      })
      .Case([&](irregular::TopKOp op) {
        int64_t length = op.getInput().getType().getDimSize(1);
        return Bounds::fromSigned(
            APInt(64, 0), APInt(64, length > 0 ? length - 1 : INT32_MAX));
      })
      .Case<tensor::CollapseShapeOp, tensor::ExpandShapeOp, tensor::ExtractOp,
            tensor::ExtractSliceOp>(
          [&](Operation *op) { return get(op->getOperand(0)); })
      .Case([&](InferIntRangeInterface op) { return computeScalar(op, value); })
      .Default([&](Operation *) { return getFullRange(value); });
}
