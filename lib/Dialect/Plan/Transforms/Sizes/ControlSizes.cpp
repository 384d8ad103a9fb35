//===- ControlSizes.cpp - Sizes across branches and loops -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Plan/Transforms/Sizes/SizeInference.h"

#include "QDQ/Dialect/Plan/Programs.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace qdq;

bool qdq::isControlFlow(Operation *op) {
  return isa_and_present<scf::IfOp, scf::ForOp, scf::WhileOp>(op);
}

static bool isDynamic(Type type) {
  return isa<RankedTensorType>(type) &&
         !cast<RankedTensorType>(type).hasStaticShape();
}

/// 1 where `lhs < rhs`, and 0 elsewhere.
static Extent indicateLess(const Extent &lhs, const Extent &rhs) {
  return minimum(maximum(rhs - lhs, 0), 1);
}

static std::optional<Extent> indicate(arith::CmpIPredicate test,
                                      const Extent &lhs, const Extent &rhs) {
  using Test = arith::CmpIPredicate;
  if (stringifyEnum(test).starts_with("u") &&
      !(isNonNegative(lhs) && isNonNegative(rhs)))
    return std::nullopt;
  switch (test) {
  case Test::slt:
  case Test::ult:
    return indicateLess(lhs, rhs);
  case Test::sgt:
  case Test::ugt:
    return indicateLess(rhs, lhs);
  case Test::ne:
    return maximum(indicateLess(lhs, rhs), indicateLess(rhs, lhs));
  default:
    return 1 - *indicate(arith::invertPredicate(test), lhs, rhs);
  }
}

/// `condition` as 0 or 1, if sizes alone decide it.
std::optional<Extent> SizeInference::getTruth(Value condition,
                                              int depth) const {
  // A longer formula is computed on the device.
  constexpr int kMaxDepth = 4;
  if (APInt constant; matchPattern(condition, m_ConstantInt(&constant)))
    return constant.isOne();
  Operation *op = condition.getDefiningOp();
  if (auto test = dyn_cast_if_present<arith::CmpIOp>(op);
      test && !test.getLhs().getType().isInteger(1)) {
    std::optional<Extent> lhs = getSize(test.getLhs()),
                          rhs = getSize(test.getRhs());
    if (!lhs || !rhs || !isManageable(*lhs) || !isManageable(*rhs))
      return std::nullopt;
    return indicate(test.getPredicate(), *lhs, *rhs);
  }
  if (depth == kMaxDepth ||
      !isa_and_present<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op))
    return findSize(condition);
  std::optional<Extent> lhs = getTruth(op->getOperand(0), depth + 1),
                        rhs = getTruth(op->getOperand(1), depth + 1);
  if (!lhs || !rhs || !isManageable(*lhs + *rhs))
    return std::nullopt;
  if (isa<arith::XOrIOp>(op))
    return *rhs == 1 ? 1 - *lhs : maximum(*lhs - *rhs, *rhs - *lhs);
  return isa<arith::AndIOp>(op) ? minimum(*lhs, *rhs) : maximum(*lhs, *rhs);
}

/// Whether `size` needs no symbol that is set inside a region.
bool SizeInference::knows(const Extent &size) const {
  bool isKnown = true;
  size.forEachSymbol([&](const Extent::Factor &symbol) {
    isKnown &= names.contains(symbol.name);
  });
  return isKnown;
}

/// A symbol for a size of `result` that only its op's regions find out.
Extent SizeInference::measure(OpResult result, unsigned axis,
                              ControlSizes &control) {
  std::string name = claimName(result.getLoc(), "size");
  Extent symbol = facts.addLateSymbol(name);
  measured.insert(name);
  names.insert(plan::getCarriedSymbol(symbol).getSoleFactor()->name);
  control.measures.resize(result.getOwner()->getNumResults());
  Extents &own = control.measures[result.getResultNumber()];
  own.resize(cast<ShapedType>(result.getType()).getRank());
  return own[axis] = symbol;
}

void SizeInference::visitBranch(Operation *op) {
  Value condition = cast<scf::IfOp>(op).getCondition();
  std::optional<Extent> truth = getTruth(condition);
  Extent isTrue = truth ? *truth : demand(op, condition);
  controls[op] = {isTrue};
  if (llvm::none_of(op->getResultTypes(), isDynamic))
    return;

  llvm::StringSet<> innerNames = names;
  SizeInference sides[] = {{*this, innerNames}, {*this, innerNames}};
  for (auto [side, region] : llvm::zip_equal(sides, op->getRegions())) {
    side.visitBlock(region.front());
    if (!side.hasFailed)
      side.settleChoices();
    if ((hasFailed = side.hasFailed))
      return;
  }

  // The earlier branches whose sizes would be part of the formula for `size`.
  auto countChoices = [&](const Extent &size) {
    llvm::StringSet<> needed;
    auto add = [&](const Extent::Factor &symbol) {
      needed.insert(symbol.name);
    };
    size.forEachSymbol(add);
    int count = 0;
    for (const Choice &choice : llvm::reverse(choices)) {
      if (!needed.contains(choice.symbol.getSoleFactor()->name))
        continue;
      choice.value.forEachSymbol(add);
      ++count;
    }
    return count;
  };
  auto join = [&](unsigned number, unsigned axis) -> Extent {
    Extents given;
    for (auto [side, region] : llvm::zip_equal(sides, op->getRegions())) {
      Value yielded = region.front().getTerminator()->getOperand(number);
      Extent size = side.findShape(yielded)[axis];
      given.push_back(knows(size) ? size : side.facts.simplify(size));
    }
    if (!knows(given[0]) || !knows(given[1]))
      return measure(op->getResult(number), axis, controls[op]);
    // One side's size will do if the other side knows it to be its own.
    for (unsigned side : {0, 1})
      if (sides[1 - side].facts.simplify(given[0] - given[1]) == 0)
        return given[side];
    Extent value = maximum(given[1] + isTrue * (given[0] - given[1]), 0);
    for (const Choice &choice : choices)
      if (choice.value == value)
        return choice.symbol;
    // Each branch of a chain may double the formula, which every kernel after
    // it must reason about.
    constexpr int kMaxChainedChoices = 3;
    if (countChoices(value) >= kMaxChainedChoices)
      return measure(op->getResult(number), axis, controls[op]);
    choices.push_back(
        {op, facts.getSymbol(claimName(op->getLoc(), "size")), value});
    return choices.back().symbol;
  };
  for (OpResult result : op->getResults()) {
    if (!isDynamic(result.getType()))
      continue;
    Extents shape;
    for (auto [axis, size] :
         llvm::enumerate(cast<ShapedType>(result.getType()).getShape()))
      shape.push_back(ShapedType::isStatic(size)
                          ? size
                          : join(result.getResultNumber(), axis));
    setShape(result, shape);
  }
}

/// No step of a run sets the symbol of a choice, so its value takes its place.
void SizeInference::settleChoices() {
  for (const Choice &choice : choices) {
    StringRef name = choice.symbol.getSoleFactor()->name;
    bool isSettled =
        learnEqual(choice.symbol, choice.value,
                   "a branch gives a size that does not suit the ops after it");
    facts.simplify(choice.symbol)
        .forEachSymbol([&](const Extent::Factor &symbol) {
          isSettled &= symbol.name != name;
        });
    if (!isSettled)
      return fail(choice.branch,
                  "expected results whose sizes suit the ops after it");
  }
  for (const Choice &choice : llvm::reverse(choices))
    for (SizeFacts::Requirement &requirement : stated)
      requirement.slack =
          requirement.slack.substitute([&](const Extent::Factor &symbol) {
            return symbol.name == choice.symbol.getSoleFactor()->name
                       ? choice.value
                       : Extent::getSymbol(symbol.name, symbol.min, symbol.max);
          });
}

/// The body sees a new symbol for each `?` that it carries, and shows how that
/// changes. For example, a body that appends a row takes `s` to `s + 1`, so `n`
/// iterations add `n` rows. A size that changes in any other way is measured.
void SizeInference::visitLoop(Operation *op) {
  auto counted = dyn_cast<scf::ForOp>(op);
  auto node = dyn_cast<NameLoc>(op->getLoc());
  ControlSizes control{
      counted ? demand(op, counted.getUpperBound()) : 0,
      claimName(UnknownLoc::get(op->getContext()),
                node ? "step of " + node.getName().str() : "step")};
  ValueRange inits = counted ? counted.getInitArgs() : op->getOperands();
  Block &body = op->getRegions().back().front();
  ValueRange carried = body.getArguments().drop_front(counted ? 1 : 0);

  llvm::StringSet<> innerNames = names;
  SizeInference inner(*this, innerNames);
  if (llvm::any_of(carried.getTypes(), isDynamic)) {
    auto addSymbol = [&] {
      return inner.facts.addLateSymbol(inner.claimName(op->getLoc(), "size"));
    };
    if (counted)
      inner.sizes[counted.getInductionVar()] = addSymbol();
    for (Value argument : carried)
      if (auto type = dyn_cast<RankedTensorType>(argument.getType()))
        for (int64_t size : type.getShape())
          inner.shapes[argument].push_back(
              ShapedType::isStatic(size) ? size : addSymbol());
    inner.visitBlock(body);
    if ((hasFailed = inner.hasFailed))
      return;
  }

  for (auto [init, argument, yielded, result] :
       llvm::zip(inits, carried, body.getTerminator()->getOperands(),
                 op->getResults())) {
    Extents &growth = control.growth.emplace_back();
    if (!isa<RankedTensorType>(init.getType()))
      continue;
    Extents shape = findShape(init);
    for (auto [axis, size, before, after] : llvm::enumerate(
             shape, inner.findShape(argument), inner.findShape(yielded))) {
      Extent change = inner.facts.simplify(after - before);
      bool isSteady = counted && knows(change);
      growth.push_back(isSteady ? change : 0);
      if (isSteady || change == 0 || inner.facts.simplify(after - size) == 0)
        size += growth.back() * control.decision;
      else
        size = measure(result, axis, control);
    }
    setShape(result, shape);
  }
  controls[op] = std::move(control);
}

ControlSizes SizeInference::getControl(Operation *op) const {
  ControlSizes control = controls.at(op);
  control.decision = facts.simplify(control.decision);
  for (Extents &growth : control.growth)
    growth = facts.simplify(growth);
  return control;
}
