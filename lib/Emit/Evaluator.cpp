//===- Evaluator.cpp - Emits the value of a tensor at given indices -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Emit/Evaluator.h"

#include "Emit/WidenedSum.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace qdq;
using linalg::GenericOp;

static int64_t getLaneCount(ArrayRef<Index> at) {
  const Atom *lane = getLane(at);
  return lane ? lane->getWidth() : 1;
}

static Indices substitute(ArrayRef<Index> indices, const Atom *variable,
                          const Index &replacement) {
  return llvm::map_to_vector<4>(indices, [&](const Index &index) {
    return index.substitute(variable, replacement);
  });
}

Value Evaluator::evaluate(Value tensor, ArrayRef<Index> at) {
  if (Value element = elements.lookup(tensor))
    return element;
  Indices key(at);
  if (Value known = memo[tensor][key]; known && builder.isInScope(known))
    return known;
  Value value = compute(tensor, at);
  return memo[tensor][key] = value;
}

Value Evaluator::evaluatePadded(Value tensor, ArrayRef<Index> at,
                                Value padding) {
  if (getNumElements(tensor) == 0)
    return padding;
  std::optional<Value> isInside = builder.isWithin(at, getShape(tensor));
  if (!isInside)
    return computeInHalves(at, [&](ArrayRef<Index> half) {
      return evaluatePadded(tensor, half, padding);
    });
  return builder.select(*isInside, evaluate(tensor, at), padding);
}

Value Evaluator::evaluateRun(Value tensor, const Index &first, int64_t width) {
  auto evaluateAt = [&](const Index &position) {
    return evaluate(tensor, delinearize(position, getShape(tensor)));
  };
  if (isAtMost(first.getMax() + width, getNumElements(tensor)))
    return evaluateAt(first + builder.getSpace().getLane(width));

  Value zero = builder.getZero(getElementTypeOrSelf(tensor));
  return builder.concat(llvm::map_to_vector(llvm::seq(width), [&](int64_t i) {
    return builder.select(*builder.isWithin(first + i, getNumElements(tensor)),
                          evaluateAt(first + i), zero);
  }));
}

/// The operand of a reduction's `combiner` that is not the accumulator.
static Value getSummand(Operation *combiner) {
  return combiner->getOperand(combiner->getOperand(0) ==
                              combiner->getBlock()->getArguments().back());
}

Value Evaluator::evaluateSummand(Operation *combiner, ArrayRef<Index> loops) {
  Frame frame{combiner->getParentOfType<GenericOp>(), Indices(loops)};
  return evaluateScalar(getSummand(combiner), frame);
}

Value Evaluator::evaluateSummand(Operation *combiner, Value element) {
  Frame frame{combiner->getParentOfType<GenericOp>()};
  frame.values[combiner->getBlock()->getArgument(0)] = element;
  return evaluateScalar(getSummand(combiner), frame);
}

Value Evaluator::compute(Value tensor, ArrayRef<Index> at) {
  Type elementType = getElementTypeOrSelf(tensor);
  if (getNumElements(tensor) == 0)
    return builder.getZero(elementType);

  if (auto bound = buffers.find(tensor); bound != buffers.end()) {
    const Memory &memory = bound->second;
    if (Value loaded =
            builder.load(memory.buffer, elementType,
                         memory.locate(linearize(at, getShape(tensor)))))
      return loaded;
    return computeInHalves(
        at, [&](ArrayRef<Index> half) { return evaluate(tensor, half); });
  }

  if (!isa<ShapedType>(tensor.getType())) {
    Frame frame;
    return evaluateScalar(tensor, frame);
  }

  return TypeSwitch<Operation *, Value>(tensor.getDefiningOp())
      .Case([&](arith::ConstantOp op) {
        auto splat = cast<SplatElementsAttr>(op.getValue());
        return arith::ConstantOp::create(builder,
                                         splat.getSplatValue<TypedAttr>());
      })
      .Case([&](tensor::EmptyOp) { return builder.getZero(elementType); })
      .Case([&](linalg::FillOp op) { return evaluate(op.value(), {}); })
      .Case(
          [&](GenericOp) { return computeGeneric(cast<OpResult>(tensor), at); })
      .Case([&](tensor::ConcatOp op) {
        return computeConcat(op.getInputs(), op.getDim(), Indices(at));
      })
      .Case([&](tensor::PadOp op) { return computePad(op, at); })
      .Case([&](plan::DequantizeOp op) { return computeDequantize(op, at); })
      .Default([&](Operation *view) {
        return evaluate(view->getOperand(0), getSourceIndices(view, at));
      });
}

Value Evaluator::computeInHalves(ArrayRef<Index> at,
                                 function_ref<Value(ArrayRef<Index>)> half) {
  const Atom *lane = getLane(at);
  int64_t width = lane->getWidth() / 2;
  SmallVector<Value, 2> halves;
  for (int64_t offset : {int64_t(0), width}) {
    Index position = builder.getSpace().getLane(width) + offset;
    halves.push_back(
        builder.splat(half(substitute(at, lane, position)), width));
  }
  return builder.concat(halves);
}

Value Evaluator::computeIf(Value condition, Type type,
                           function_ref<Value()> whenTrue,
                           function_ref<Value()> whenFalse) {
  auto branch =
      scf::IfOp::create(builder, type, condition, /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(builder);
  for (auto [block, compute] : {std::pair(branch.thenBlock(), whenTrue),
                                std::pair(branch.elseBlock(), whenFalse)}) {
    builder.setInsertionPointToStart(block);
    scf::YieldOp::create(
        builder, builder.splat(compute(), getWidth(branch.getResult(0))));
  }
  return branch.getResult(0);
}

Value Evaluator::computeUnlessEmpty(const Extent &size, int64_t width,
                                    Value otherwise,
                                    function_ref<Value()> read) {
  if (size.isNumber() || isLess(0, size))
    return read();
  return computeIf(*builder.isWithin(Index(), size),
                   getVectorType(otherwise.getType(), width), read,
                   [&] { return otherwise; });
}

Value Evaluator::computePad(tensor::PadOp op, ArrayRef<Index> at) {
  Value padding = evaluate(op.getConstantPaddingValue(), {});
  // The source can be empty, and the result not, only along a padded dimension.
  Extent padded = 1;
  for (auto [before, after] :
       llvm::zip_equal(getShape(op.getSource()), getShape(op)))
    if (before != after)
      padded *= before;
  return computeUnlessEmpty(padded, getLaneCount(at), padding, [&] {
    return evaluatePadded(op.getSource(), getSourceIndices(op, at), padding);
  });
}

Value Evaluator::computeConcat(ValueRange inputs, unsigned dim, Indices at) {
  Value first = inputs.front();
  Extent size = getShape(first)[dim];
  if (inputs.size() == 1 || isLess(at[dim].getMax(), size))
    return evaluate(first, at);

  auto computeRest = [&] {
    Indices shifted = at;
    shifted[dim] = at[dim] - size;
    return computeConcat(inputs.drop_front(), dim, shifted);
  };
  if (size == 0 || isAtMost(size, at[dim].getMin()))
    return computeRest();

  std::optional<Value> isInFirst = builder.isWithin(at[dim], size);
  if (!isInFirst)
    return computeInHalves(at, [&](ArrayRef<Index> half) {
      return computeConcat(inputs, dim, Indices(half));
    });

  // Branch rather than select, so that each element is read once.
  return computeIf(
      *isInFirst, getVectorType(getElementTypeOrSelf(first), getLaneCount(at)),
      [&] { return evaluate(first, at); }, computeRest);
}

Value Evaluator::computeGeneric(OpResult result, ArrayRef<Index> at) {
  auto op = cast<GenericOp>(result.getOwner());
  Operation *yield = op.getBody()->getTerminator();
  ReducedLoops reduced(op);
  Indices firstLoops = getLoopIndices(result, at);
  if (reduced.dims.empty()) {
    Frame frame{op, firstLoops};
    return evaluateScalar(yield->getOperand(result.getResultNumber()), frame);
  }

  int64_t width = getLaneCount(at);
  SmallVector<Value> initial;
  for (OpOperand &init : op.getDpsInitsMutable())
    initial.push_back(builder.splat(
        evaluate(init.get(),
                 applyMap(op.getMatchingIndexingMap(&init), firstLoops)),
        width));

  auto iterate = [&](const Index &position, ValueRange accumulators) {
    Frame frame{
        op, getLoopIndices(result, at, delinearize(position, reduced.extents))};
    for (auto [argument, accumulator] :
         llvm::zip_equal(op.getRegionOutputArgs(), accumulators))
      frame.values[argument] = accumulator;
    return llvm::map_to_vector(yield->getOperands(), [&](Value value) {
      return builder.splat(evaluateScalar(value, frame), width);
    });
  };

  // The innermost loops are unrolled, so that their accesses share addresses.
  int64_t unrolled = 1;
  for (const Extent &extent : llvm::reverse(reduced.extents)) {
    if (!extent.isNumber() || extent == 0 ||
        unrolled * extent.getNumber() > kMaxUnrolledIterations)
      break;
    unrolled *= extent.getNumber();
  }
  if (Operation *sum = getCombiner(op);
      initial.size() == 1 && isWidenedSum(sum))
    return addBlocksAndWiden(
        builder, initial[0], reduced.getTripCount() / unrolled, unrolled,
        [&](const Index &position) {
          return evaluateSummand(
              sum, getLoopIndices(result, at,
                                  delinearize(position, reduced.extents)));
        });
  return builder.emitLoop(
      reduced.getTripCount() / unrolled, initial,
      [&](const Index &outer, ValueRange carried) {
        return KernelBuilder::emitUnrolled(
            unrolled, carried, [&](const Index &inner, ValueRange carried) {
              return iterate(outer * unrolled + inner, carried);
            });
      })[result.getResultNumber()];
}

Value Evaluator::computeDequantize(plan::DequantizeOp op, ArrayRef<Index> at) {
  auto read = [&](Value tensor) {
    return builder.splat(evaluate(tensor, at), getLaneCount(at));
  };
  Value codes = arith::UIToFPOp::create(
      builder, getVectorType(builder.getF32Type(), getLaneCount(at)),
      read(op.getCodes()));
  Value centered =
      arith::SubFOp::create(builder, codes, read(op.getZeroPoints()));
  return arith::MulFOp::create(builder, centered, read(op.getScales()));
}

Value Evaluator::computeExtract(tensor::ExtractOp op, Frame &frame) {
  Extents shape = getShape(op.getTensor());
  Indices symbolic(shape.size());
  SmallVector<Value> computed(shape.size());
  int64_t width = 1;
  // The product of the dimensions that the data indexes.
  Extent chosen = 1;
  for (auto [dim, index] : llvm::enumerate(op.getIndices())) {
    if (std::optional<Index> known = getSymbolicValue(index, frame.loops)) {
      symbolic[dim] = *known;
      continue;
    }
    // The data chooses this index, so only a clamp can keep it in bounds.
    Value value = evaluateScalar(index, frame);
    Value last = builder.materializeIndex(maximum(shape[dim] - 1, 0));
    chosen *= shape[dim];
    computed[dim] = arith::MinUIOp::create(
        builder, value, builder.splat(last, getWidth(value)));
    width = std::max(width, getWidth(value));
  }

  SmallVector<Value> lanes;
  for (int64_t position : llvm::seq(width)) {
    Indices at = symbolic;
    if (const Atom *lane = getLane(at); lane && width > 1)
      at = substitute(at, lane, position);
    for (auto [index, value, extent] : llvm::zip_equal(at, computed, shape))
      if (value)
        index = builder.addVariable(builder.slice(value, position, 1), extent);
    lanes.push_back(computeUnlessEmpty(
        chosen, getLaneCount(at), builder.getZero(op.getType()),
        [&] { return evaluate(op.getTensor(), at); }));
  }
  return builder.concat(lanes);
}

Value Evaluator::evaluateScalar(Value value, Frame &frame) {
  if (Value known = frame.values.lookup(value))
    return known;
  if (frame.op && value.getParentBlock() != frame.op.getBody())
    return evaluate(value, {});

  Value result;
  Operation *op = value.getDefiningOp();
  if (!op) {
    OpOperand *operand =
        frame.op.getMatchingOpOperand(cast<BlockArgument>(value));
    result = evaluate(
        operand->get(),
        applyMap(frame.op.getMatchingIndexingMap(operand), frame.loops));
  } else if (auto extract = dyn_cast<tensor::ExtractOp>(op)) {
    result = computeExtract(extract, frame);
  } else if (auto size = dyn_cast<plan::SizeOp>(op)) {
    result = builder.materializeIndex(size.getValue());
  } else if (auto index = dyn_cast<linalg::IndexOp>(op)) {
    Value position = builder.materialize(frame.loops[index.getDim()]);
    Type type = builder.getIndexType();
    if (auto vectorType = dyn_cast<VectorType>(position.getType()))
      type = vectorType.clone(type);
    result = arith::IndexCastOp::create(builder, type, position);
  } else {
    result = builder.apply(
        op, llvm::map_to_vector(op->getOperands(), [&](Value operand) {
          return evaluateScalar(operand, frame);
        }));
  }
  return frame.values[value] = result;
}
