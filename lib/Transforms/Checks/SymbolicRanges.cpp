//===- SymbolicRanges.cpp - Bounds in terms of sizes ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Checks/SymbolicRanges.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;
using End = std::optional<Extent>;

/// Bounds the recursion, since a graph may be of any depth.
constexpr unsigned kMaxDepth = 128;

template <typename Function>
static End combine(const End &lhs, const End &rhs, Function function) {
  return lhs && rhs ? End(function(*lhs, *rhs)) : std::nullopt;
}

/// As `combine`, where one end is bound enough.
template <typename Function>
static End combineAny(const End &lhs, const End &rhs, Function function) {
  return lhs && rhs ? End(function(*lhs, *rhs)) : lhs ? lhs : rhs;
}

SymbolicRanges::Range SymbolicRanges::computeScalar(Operation *op) {
  using namespace arith;
  if (!isa<AddIOp, SubIOp, MulIOp, MinSIOp, MaxSIOp, MinUIOp, RemSIOp, RemUIOp,
           DivSIOp, DivUIOp, SelectOp>(op))
    return {};
  Range a = get(op->getOperands().end()[-2]), b = get(op->getOperands().back());
  if (isa<SelectOp>(op))
    return {combine(a.low, b.low, minimum), combine(a.high, b.high, maximum)};
  if (isa<MinSIOp>(op))
    return {combine(a.low, b.low, minimum),
            combineAny(a.high, b.high, minimum)};
  if (isa<MaxSIOp>(op))
    return {combineAny(a.low, b.low, maximum),
            combine(a.high, b.high, maximum)};
  auto isNatural = [](const Range &range) {
    return range.low && isNonNegative(*range.low);
  };
  if (isa<MinUIOp>(op) && isNatural(b))
    return {0, b.high};
  if (isa<RemSIOp, RemUIOp>(op) && isNatural(a) && isNatural(b))
    return {0, combine(b.high, Extent(1), std::minus())};
  if (isa<DivSIOp, DivUIOp>(op) && isNatural(a) && isNatural(b))
    return {0, combine(a.high, b.low, std::divides())};

  // The rest may wrap, unless all four ends are known.
  if (!a.low || !a.high || !b.low || !b.high)
    return {};
  Range range;
  if (isa<AddIOp>(op))
    range = {*a.low + *b.low, *a.high + *b.high};
  else if (isa<SubIOp>(op))
    range = {*a.low - *b.high, *a.high - *b.low};
  else if (isa<MulIOp>(op) && isNatural(a) && isNatural(b))
    range = {multiplyChecked(*a.low, *b.low),
             multiplyChecked(*a.high, *b.high)};
  // Sizes of tensors in memory do not reach 2^63, but they may reach 2^31.
  Type type = op->getResult(0).getType();
  return type.isIndex() || type.isInteger(64) ? range : Range();
}

SymbolicRanges::Range SymbolicRanges::compute(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    auto op = dyn_cast<linalg::GenericOp>(argument.getOwner()->getParentOp());
    OpOperand *operand = op ? op.getMatchingOpOperand(argument) : nullptr;
    return operand && op.isDpsInput(operand) ? get(operand->get()) : Range();
  }
  if (End size = sizes.getExtent(value))
    return {size, size};
  Operation *op = value.getDefiningOp();
  if (auto index = dyn_cast<linalg::IndexOp>(op))
    return {0, sizes.getLoopSize(op->getParentOfType<linalg::LinalgOp>(),
                                 index.getDim()) -
                   1};
  if (auto generic = dyn_cast<linalg::GenericOp>(op)) {
    unsigned number = cast<OpResult>(value).getResultNumber();
    if (!generic.getMatchingIndexingMap(generic.getDpsInitOperand(number))
             .isPermutation())
      return {};
    return get(generic.getBody()->getTerminator()->getOperand(number));
  }
  if (auto fill = dyn_cast<linalg::FillOp>(op))
    return fill.value().getType() == getElementTypeOrSelf(value)
               ? get(fill.value())
               : Range();
  if (auto concat = dyn_cast<tensor::ConcatOp>(op)) {
    Range range = get(concat.getInputs().front());
    for (Value input : concat.getInputs().drop_front())
      range = {combine(range.low, get(input).low, minimum),
               combine(range.high, get(input).high, maximum)};
    return range;
  }
  Type type = getElementTypeOrSelf(value);
  bool widens =
      isa<arith::ExtSIOp>(op) ||
      (isa<arith::IndexCastOp>(op) && (type.isIndex() || type.isInteger(64)));
  if (widens ||
      isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp,
          tensor::ExtractSliceOp, tensor::ExtractOp, tensor::CastOp>(op))
    return get(op->getOperand(0));
  return computeScalar(op);
}

SymbolicRanges::Range SymbolicRanges::get(Value value) {
  if (auto entry = known.find(value); entry != known.end())
    return entry->second;
  if (depth == kMaxDepth || !getElementTypeOrSelf(value).isIntOrIndex())
    return {};
  llvm::SaveAndRestore deeper(depth, depth + 1);
  Range range = compute(value);
  ConstantIntRanges bounds = numbers.get(value);
  for (auto [end, number] :
       {std::pair(&range.low, bounds.smin()), {&range.high, bounds.smax()}}) {
    if (*end && !isManageable(**end))
      end->reset();
    if (!*end && number.isSignedIntN(48))
      *end = number.getSExtValue();
  }
  return known[value] = range;
}

bool SymbolicRanges::proveAtMost(const End &lhs, const End &rhs,
                                 Operation *user) {
  if (!lhs || !rhs || isAtMost(*lhs, *rhs))
    return lhs && rhs;
  // A body runs only if none of its loops is empty.
  auto op = dyn_cast<linalg::LinalgOp>(user->getParentOp());
  if (!op)
    return false;
  auto loops =
      llvm::map_to_vector(llvm::seq(op.getNumLoops()), [&](unsigned loop) {
        return sizes.getLoopSize(op, loop);
      });
  SizeFacts facts = sizes.getFacts();
  for (const Extent &size : loops)
    (void)facts.requireAtMost(1, size, "");
  return isNonNegative(facts.simplify(*rhs - *lhs));
}

bool SymbolicRanges::isWithin(Value value, Operation *user, const Extent &least,
                              const End &most) {
  Range range = get(value);
  return proveAtMost(least, range.low, user) &&
         (!most || proveAtMost(range.high, most, user));
}

bool SymbolicRanges::holds(Value condition, Operation *user) {
  if (auto both = condition.getDefiningOp<arith::AndIOp>())
    return llvm::all_of(both->getOperands(), [&](Value part) {
      return part.getDefiningOp<arith::CmpIOp>() && holds(part, user);
    });
  auto test = condition.getDefiningOp<arith::CmpIOp>();
  if (!test)
    return false;
  using Test = arith::CmpIPredicate;
  Range a = get(test.getLhs()), b = get(test.getRhs());
  Test relation = test.getPredicate();
  if (relation == Test::sge || relation == Test::sgt)
    std::swap(a, b);
  else if (relation != Test::sle && relation != Test::slt)
    return false;
  Extent gap = relation == Test::slt || relation == Test::sgt;
  return proveAtMost(combine(a.high, gap, std::plus()), b.low, user);
}

SymbolicRanges *FunctionRanges::getSymbolic(Operation *op) {
  auto function = isa<func::FuncOp>(op) ? cast<func::FuncOp>(op)
                                        : op->getParentOfType<func::FuncOp>();
  auto isDynamic = [](Type type) {
    return isa<TensorType>(type) && !cast<TensorType>(type).hasStaticShape();
  };
  if (!function)
    return nullptr;
  auto [entry, isNew] = symbolic.try_emplace(function);
  std::unique_ptr<SymbolicRanges> &ranges = entry->second;
  if (!isNew)
    return ranges.get();
  bool hasSymbols = llvm::any_of(function.getArgumentTypes(), isDynamic);
  function.walk([&](Operation *inner) {
    hasSymbols |= llvm::any_of(inner->getResultTypes(), isDynamic);
  });
  if (hasSymbols)
    ranges = std::make_unique<SymbolicRanges>(function, numbers);
  return ranges.get();
}
