//===- ScoreTrace.cpp - How a matmul's operand is computed ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Plan/Transforms/Attention/ScoreTrace.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace qdq;
using Kind = ScoreStep::Kind;

const ScoreStep *ScoreStep::skipCasts() const {
  return isCast ? operands[0]->skipCasts() : this;
}

static std::optional<double> getSplat(Value value) {
  while (isView(value.getDefiningOp()) && !value.getDefiningOp<tensor::PadOp>())
    value = value.getDefiningOp()->getOperand(0);
  if (auto fill = value.getDefiningOp<linalg::FillOp>())
    value = fill.value();
  APFloat number(0.0);
  return matchPattern(value, m_ConstantFloat(&number))
             ? std::optional(number.convertToDouble())
             : std::nullopt;
}

std::optional<double> ScoreStep::getConstant() const {
  if (is<arith::ExtFOp>())
    return operands[0]->getConstant();
  if (is<arith::ConstantOp>())
    return getSplat(op->getResult(0));
  return kind == Kind::Input && tensor ? getSplat(tensor) : std::nullopt;
}

std::optional<double> ScoreStep::getScale() const {
  if (isCast)
    return operands[0]->getScale();
  if (kind == Kind::Product)
    return 1;
  bool divides = is<arith::DivFOp>();
  if (!divides && !is<arith::MulFOp>())
    return std::nullopt;
  for (unsigned side : llvm::seq(divides ? 1 : 2)) {
    std::optional<double> factor = operands[1 - side]->getConstant();
    std::optional<double> rest = factor && std::isnormal(*factor)
                                     ? operands[side]->getScale()
                                     : std::nullopt;
    if (rest)
      return divides ? *rest / *factor : *rest * *factor;
  }
  return std::nullopt;
}

ScoreTrace::ScoreTrace(const Matmul &first, const Matmul &second,
                       const SetVector<Operation *> &between)
    : first(first), between(between),
      loops(space.addVariables(getShape(second.lhs.value))),
      root(trace(second.lhs.value, loops,
                 [](TensorBuilder &, Value tensor) { return tensor; })) {}

const ScoreStep *
ScoreTrace::addInput(ScoreStep step, const Lift &lift,
                     const std::function<Value(TensorBuilder &)> &create) {
  if (!lift)
    return nullptr;
  step.createView = [=](TensorBuilder &builder) {
    return lift(builder, create(builder));
  };
  return add(std::move(step));
}

const ScoreStep *ScoreTrace::trace(Value tensor, const Indices &at,
                                   const Lift &lift) {
  if (auto found = known[tensor].find(at); found != known[tensor].end())
    return found->second;

  const ScoreStep *step = nullptr;
  Operation *op = tensor.getDefiningOp();
  if (tensor == first.getResult()) {
    step = add({Kind::Product, nullptr, {}, tensor, at});
  } else if (!between.contains(op)) {
    step = addInput({Kind::Input, nullptr, {}, tensor, at}, lift,
                    [=](TensorBuilder &) { return tensor; });
  } else if (isView(op) && !isa<tensor::PadOp>(op)) {
    Lift liftSource = [=](TensorBuilder &builder, Value source) {
      return lift(builder, builder.cloneView(op, source));
    };
    step = trace(op->getOperand(0), getSourceIndices(op, at),
                 lift ? liftSource : nullptr);
  } else if (auto generic = dyn_cast<linalg::GenericOp>(op)) {
    step = traceGeneric(generic, at, lift);
  }
  return known[tensor][at] = step;
}

/// Whether a reduction by `combiner` that starts from `init` adds nothing to
/// its terms.
static bool isNeutral(Operation *combiner, Value init) {
  std::optional<double> number = getSplat(init);
  // A maximum only shifts the scores, so any start will do.
  return number &&
         (isa<arith::AddFOp>(combiner) ? *number == 0
                                       : *number < 0 || std::isnan(*number));
}

const ScoreStep *ScoreTrace::traceGeneric(linalg::GenericOp op,
                                          const Indices &at, const Lift &lift) {
  if (op.getNumResults() != 1)
    return nullptr;
  OpResult result = op->getOpResult(0);
  const Index &k = loops.back();
  ReducedLoops reduced(op);
  Operation *combiner = getCombiner(op);
  bool reduces = !reduced.dims.empty();
  if (reduces && (reduced.extents != Extents{k.getMax() + 1} || !combiner ||
                  !isNeutral(combiner, op.getDpsInits()[0]) ||
                  llvm::any_of(at, [&](const Index &index) {
                    return index.dependsOn(getVariable(k));
                  })))
    return nullptr;
  Indices own = getLoopIndices(result, at, reduces ? Indices{k} : Indices());

  auto liftOperand = [&](AffineMap map) -> Lift {
    if (reduces || !lift)
      return nullptr;
    return [=](TensorBuilder &builder, Value source) {
      linalg::GenericOp generic = op;
      AffineMap toLoops = inverseAndBroadcastProjectedPermutation(
          generic.getIndexingMapsArray().back());
      return lift(builder,
                  builder.copy(source, map.compose(toLoops), getShape(result)));
    };
  };
  auto isCast = [&](Operation *scalar) {
    Type type = scalar->getResult(0).getType();
    return isa<arith::ExtFOp>(scalar) ||
           (isa<arith::TruncFOp>(scalar) &&
            (type.isF32() || type == first.lhs.getElementType()));
  };
  DenseMap<Value, const ScoreStep *> scalars;
  std::function<const ScoreStep *(Value)> follow =
      [&](Value value) -> const ScoreStep * {
    if (scalars.contains(value))
      return scalars[value];
    Operation *scalar = value.getDefiningOp();
    const ScoreStep *step = nullptr;
    if (isa_and_present<arith::ConstantOp>(scalar)) {
      step = add({Kind::Scalar, scalar});
    } else if (value.getParentBlock() != op.getBody() ||
               isa_and_present<tensor::ExtractOp>(scalar)) {
      return nullptr;
    } else if (!scalar) {
      OpOperand *operand = op.getMatchingOpOperand(cast<BlockArgument>(value));
      AffineMap map = op.getMatchingIndexingMap(operand);
      if (isa<ShapedType>(operand->get().getType()))
        step = trace(operand->get(), applyMap(map, own), liftOperand(map));
    } else if (auto index = dyn_cast<linalg::IndexOp>(scalar)) {
      unsigned dim = index.getDim();
      Extent size = getLoopExtents(op)[dim];
      Lift liftCount = liftOperand(AffineMap::getMultiDimMapWithTargets(
          op.getNumLoops(), dim, op.getContext()));
      step = addInput({Kind::Input, nullptr, {}, {}, {own[dim]}}, liftCount,
                      [=](TensorBuilder &builder) {
                        auto count = [&](ValueRange) {
                          return linalg::IndexOp::create(builder, 0);
                        };
                        return builder
                            .generic(
                                {}, builder.empty(size, builder.getIndexType()),
                                builder.getMultiDimIdentityMap(1), count)
                            .getResult(0);
                      });
    } else if (scalar->getNumOperands() != 0) {
      auto operands = llvm::map_to_vector<2>(scalar->getOperands(), follow);
      if (!llvm::is_contained(operands, nullptr))
        step = add({Kind::Scalar, scalar, operands, {}, {}, isCast(scalar)});
    }
    return scalars[value] = step;
  };

  if (!reduces)
    return follow(op.getBody()->getTerminator()->getOperand(0));
  const ScoreStep *term = follow(combiner->getOperand(
      combiner->getOperand(0) == op.getRegionOutputArgs()[0]));
  return term ? add({Kind::Reduction, combiner, {term}}) : nullptr;
}
