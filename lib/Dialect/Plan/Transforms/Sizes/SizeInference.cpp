//===- SizeInference.cpp - Finds a formula for each size ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Plan/Transforms/Sizes/SizeInference.h"

#include "Analysis/OpSemantics.h"
#include "QDQ/Dialect/Irregular/Irregular.h"
#include "QDQ/Dialect/Plan/Plan.h"
#include "QDQ/Dialect/Plan/RunSymbol.h"
#include "QDQ/Dialect/QDQ/Sizes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

#include <set>

using namespace mlir;
using namespace qdq;

void SizeInference::fail(Operation *op, const Twine &message) {
  if (!std::exchange(hasFailed, true))
    op->emitError(message);
}

static std::string describe(Operation *op, const Twine &message) {
  auto node = op->getLoc()->findInstanceOf<NameLoc>();
  return ((node ? "node '" + node.getName().str() + "'"
                : op->getName().getStringRef().str()) +
          ": " + message)
      .str();
}

bool SizeInference::learnEqual(const Extent &lhs, const Extent &rhs,
                               StringRef message) {
  for (const Extent &slack : {lhs - rhs, rhs - lhs})
    stated.push_back({facts.simplify(slack), message.str()});
  return facts.requireEqual(lhs, rhs, message);
}

bool SizeInference::learnAtMost(const Extent &lhs, const Extent &rhs,
                                StringRef message) {
  stated.push_back({facts.simplify(rhs - lhs), message.str()});
  return facts.requireAtMost(lhs, rhs, message);
}

void SizeInference::requireEqual(Operation *op, const Extent &lhs,
                                 const Extent &rhs, StringRef what) {
  if (lhs == rhs)
    return;
  std::string message = ("expected " + what + " to be equal, but got " +
                         lhs.str() + " and " + rhs.str())
                            .str();
  if (!learnEqual(lhs, rhs, describe(op, message)))
    fail(op, message);
}

void SizeInference::requireAtMost(Operation *op, const Extent &lhs,
                                  const Extent &rhs, StringRef what) {
  if (isAtMost(lhs, rhs))
    return;
  std::string message =
      ("expected " + what + ", but " + lhs.str() + " is more than " + rhs.str())
          .str();
  if (!learnAtMost(lhs, rhs, describe(op, message)))
    fail(op, message);
}

//===----------------------------------------------------------------------===//
// Scalars
//===----------------------------------------------------------------------===//

std::optional<Extent> SizeInference::findSize(Value scalar) const {
  if (auto known = sizes.find(scalar); known != sizes.end())
    return known->second;
  return outer ? outer->findSize(scalar) : std::nullopt;
}

std::optional<Extent> SizeInference::getSize(OpFoldResult scalar) const {
  std::optional<Extent> size = plan::isSize(scalar)
                                   ? plan::getExtent(scalar)
                                   : findSize(cast<Value>(scalar));
  return size ? facts.simplify(*size) : size;
}

std::optional<Extent> SizeInference::evaluate(Operation *op) const {
  // Narrower integers could wrap.
  auto isWide = [](Type type) { return type.isIndex() || type.isInteger(64); };
  if (op->getNumResults() != 1 || !isWide(op->getResult(0).getType()))
    return std::nullopt;
  if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    std::optional<int64_t> axis = dim.getConstantIndex();
    Extents shape = findShape(dim.getSource());
    return axis && uint64_t(*axis) < shape.size() ? std::optional(shape[*axis])
                                                  : std::nullopt;
  }

  Extents operands;
  for (Value operand : op->getOperands()) {
    std::optional<Extent> size =
        isWide(operand.getType()) ? getSize(operand) : std::nullopt;
    if (!size)
      return std::nullopt;

    operands.push_back(*size);
  }

  return applyToExtents(op, operands);
}

void SizeInference::absorb(Operation *op) {
  using Predicate = arith::CmpIPredicate;
  auto assertion = cast<cf::AssertOp>(op);
  auto test = assertion.getArg().getDefiningOp<arith::CmpIOp>();
  if (!test)
    return;
  std::optional<Extent> lhs = getSize(test.getLhs()),
                        rhs = getSize(test.getRhs());
  Predicate predicate = test.getPredicate();
  if (lhs && rhs && isNonNegative(*lhs) && isNonNegative(*rhs))
    predicate = predicate == Predicate::ult   ? Predicate::slt
                : predicate == Predicate::ule ? Predicate::sle
                                              : predicate;
  if (!lhs || !rhs ||
      !llvm::is_contained({Predicate::eq, Predicate::sle, Predicate::slt,
                           Predicate::sge, Predicate::sgt},
                          predicate))
    return;
  if (predicate == Predicate::sge || predicate == Predicate::sgt)
    std::swap(lhs, rhs);
  bool isStrict = predicate == Predicate::slt || predicate == Predicate::sgt;
  StringRef message = assertion.getMsg();
  bool mayHold = predicate == Predicate::eq
                     ? learnEqual(*lhs, *rhs, message)
                     : learnAtMost(*lhs + isStrict, *rhs, message);
  // A program may never run.
  if (!mayHold && role == Role::Entry)
    fail(op, message);
  absorbed.insert(op);
}

//===----------------------------------------------------------------------===//
// Tensors
//===----------------------------------------------------------------------===//

Extents SizeInference::findShape(Value tensor) const {
  if (auto known = shapes.find(tensor); known != shapes.end())
    return known->second;
  return outer ? outer->findShape(tensor) : qdq::getShape(tensor);
}

Extents SizeInference::getSizes(Operation *op,
                                ArrayRef<OpFoldResult> operands) {
  return llvm::map_to_vector<4>(
      operands, [&](OpFoldResult operand) { return demand(op, operand); });
}

void SizeInference::addArgument(func::FuncOp function, BlockArgument argument) {
  Extents &shape = shapes[argument];
  for (auto [axis, size] :
       llvm::enumerate(cast<ShapedType>(argument.getType()).getShape())) {
    std::string name =
        getDimensionName(function, argument.getArgNumber(), axis);
    names.insert(name);
    shape.push_back(ShapedType::isStatic(size) ? size : facts.getSymbol(name));
  }
}

void SizeInference::inheritSymbols(func::FuncOp program) {
  auto inherit = [&](const Extent &size) {
    size.forEachSymbol([&](const Extent::Factor &symbol) {
      Extent own = facts.getSymbol(symbol.name);
      (void)facts.requireAtMost(symbol.min, own, "");
      (void)facts.requireAtMost(own, symbol.max, "");
    });
  };
  auto inheritShape = [&](Type type) {
    if (plan::hasExtents(type))
      llvm::for_each(plan::getExtents(type), inherit);
  };
  llvm::for_each(program.getArgumentTypes(), inheritShape);
  for (auto size : program.getOps<plan::SizeOp>())
    inherit(size.getValue());
}

/// Errors show the symbol, so it is named after an op's location.
std::string SizeInference::claimName(Location loc, StringRef otherwise) {
  auto node = dyn_cast<NameLoc>(loc);
  std::string stem = (node ? node.getName().getValue() : otherwise).str();
  std::string name = stem;
  for (size_t number = names.size(); !names.insert(name).second; ++number)
    name = stem + "_" + std::to_string(number);
  return name;
}

void SizeInference::addRead(Value scalar) {
  Extent symbol = facts.addLateSymbol(claimName(scalar.getLoc(), "size"));
  reads.insert(scalar);
  sizes[scalar] = symbol;
  if (auto assertion = cast_if_present<cf::AssertOp>(findSizeAssertion(scalar)))
    for (const Extent &slack : {symbol, Extent::kMaxSymbol - symbol})
      ranges.push_back({slack, assertion.getMsg().str()});
}

/// The size that `scalar` is, which the host reads before `user` if it must.
Extent SizeInference::demand(Operation *user, OpFoldResult scalar) {
  if (std::optional<Extent> size = getSize(scalar))
    return *size;
  auto value = cast<Value>(scalar);
  bool isCondition = value.getType().isInteger(1);
  Extent symbol = facts.addLateSymbol(
      claimName(value.getLoc(), isCondition ? "condition" : "size"));
  if (isCondition)
    (void)facts.requireAtMost(symbol, 1, "");
  reads.insert(value);
  demands[user].push_back(value);
  return sizes[value] = facts.simplify(symbol);
}

std::optional<Extent> SizeInference::getReadSymbol(Value scalar) const {
  if (!reads.contains(scalar))
    return std::nullopt;
  // It has the bounds that were learned, unless an equation has eliminated it.
  Extent declared = sizes.at(scalar);
  Extent known = facts.simplify(declared);
  const Extent::Factor *factor = known.getSoleFactor();
  return factor && factor->name == declared.getSoleFactor()->name ? known
                                                                  : declared;
}

/// `slack`, with all that is known of the symbols that a run starts with. Gives
/// nothing unless it depends on a read.
static std::optional<Extent> restate(const Extent &slack,
                                     const llvm::StringSet<> &readNames,
                                     const SizeFacts &facts) {
  bool isLate = false;
  Extent restated = slack.substitute([&](const Extent::Factor &factor) {
    Extent symbol = Extent::getSymbol(factor.name, factor.min, factor.max);
    isLate |= readNames.contains(factor.name);
    return readNames.contains(factor.name) ? symbol : facts.simplify(symbol);
  });
  return isLate ? std::optional(restated) : std::nullopt;
}

/// The shapes of the entry function's inputs show whether what was learned of
/// them holds. All else is checked as it was stated, with its own message.
std::vector<SizeFacts::Requirement> SizeInference::getRequirements() const {
  std::vector<SizeFacts::Requirement> all = ranges;
  std::set<Extent, Extent::Order> seen;
  auto add = [&](std::optional<Extent> slack, const std::string &message) {
    if (slack && !isNonNegative(*slack) && seen.insert(*slack).second)
      all.push_back({*slack, message});
  };
  llvm::StringSet<> readNames = measured;
  for (Value read : reads)
    readNames.insert(sizes.at(read).getSoleFactor()->name);
  for (const auto &[slack, message] : stated)
    add(role == Role::Program ? slack : restate(slack, readNames, facts),
        message);
  if (role == Role::Entry)
    for (const auto &[slack, message] : facts.getRequirements())
      if (!restate(slack, readNames, facts))
        add(slack, message);
  return all;
}

/// All the dimensions that a loop indexes are equal, and a window stays inside
/// its operand.
void SizeInference::visitLoops(Operation *generic) {
  auto op = cast<linalg::GenericOp>(generic);
  SmallVector<std::optional<Extent>> loops(op.getNumLoops());
  SmallVector<std::pair<AffineExpr, Extent>> windows;
  for (OpOperand &operand : op->getOpOperands()) {
    Extents shape = findShape(operand.get());
    for (auto [expr, size] : llvm::zip_equal(
             op.getMatchingIndexingMap(&operand).getResults(), shape)) {
      auto dim = dyn_cast<AffineDimExpr>(expr);
      if (!dim)
        windows.emplace_back(expr, size);
      else if (std::optional<Extent> &loop = loops[dim.getPosition()])
        requireEqual(op, *loop, size, "the dimensions of one loop");
      else
        loop = size;
    }
  }

  auto extents = llvm::map_to_vector(
      loops, [&](std::optional<Extent> loop) { return facts.simplify(*loop); });
  if (llvm::is_contained(extents, 0))
    return;
  // With no iteration the result is the init, which a kernel reads only if the
  // body does.
  for (OpOperand &init : op.getDpsInitsMutable())
    if (!op.payloadUsesValueFromOperand(&init))
      for (auto [loop, extent] : llvm::enumerate(extents))
        if (!op.getMatchingIndexingMap(&init).isFunctionOfDim(loop))
          requireAtMost(op, 1, extent,
                        "an iteration of a loop that overwrites its result");

  IndexSpace space;
  Indices at = space.addVariables(extents);
  for (const auto &[expr, size] : windows) {
    if (!expr.isPureAffine())
      continue;
    Extent end =
        applyMap(AffineMap::get(at.size(), 0, expr), at).front().getMax() + 1;
    // With no iteration, nothing is read.
    Extent runs = minimum(getProduct(extents), 1);
    if (!isAtMost(end, facts.simplify(size)))
      requireAtMost(op, end * runs, size, "an index inside its operand");
  }
}

/// Gives the sizes of a slice of `whole`.
Extents SizeInference::visitSlice(Operation *op, Value whole) {
  auto slice = cast<OffsetSizeAndStrideOpInterface>(op);
  Extents counts = getSizes(op, slice.getMixedSizes());
  for (auto [limit, start, count, step] :
       llvm::zip_equal(findShape(whole), slice.getMixedOffsets(), counts,
                       slice.getMixedStrides())) {
    std::optional<Extent> offset = getSize(start), stride = getSize(step);
    if (!offset || !stride || !stride->isNumber()) {
      placedByData.insert(op);
      continue;
    }
    Extent last = *offset + (count - 1) * *stride;
    auto [low, high] = isNonNegative(*stride) ? std::pair(*offset, last)
                                              : std::pair(last, *offset);
    // The offset of an empty slice may be anything.
    if (!isNonNegative(low) || !isLess(high, limit)) {
      requireAtMost(op, 0, low * minimum(count, 1),
                    "a slice inside its source");
      requireAtMost(op, (high + 1) * minimum(count, 1), limit,
                    "a slice inside its source");
    }
  }
  return counts;
}

Extents SizeInference::visitPad(Operation *op) {
  auto pad = cast<tensor::PadOp>(op);
  Extents shape = findShape(pad.getSource());
  for (auto [size, declared, low, high] :
       llvm::zip_equal(shape, pad.getType().getShape(), pad.getMixedLowPad(),
                       pad.getMixedHighPad())) {
    if (ShapedType::isStatic(declared) && (!getSize(low) || !getSize(high))) {
      placedByData.insert(op);
      size = declared;
      continue;
    }
    size += demand(op, low);
    size += demand(op, high);
  }
  return shape;
}

Extents SizeInference::inferShape(OpResult result) {
  Operation *op = result.getOwner();
  return TypeSwitch<Operation *, Extents>(op)
      .Case([&](tensor::EmptyOp empty) {
        return getSizes(op, empty.getMixedSizes());
      })
      .Case([&](tensor::CastOp cast) { return findShape(cast.getSource()); })
      .Case([&](tensor::CollapseShapeOp collapse) {
        Extents source = findShape(collapse.getSrc());
        return llvm::map_to_vector<4>(
            collapse.getReassociationIndices(), [&](ArrayRef<int64_t> group) {
              return getProduct(
                  ArrayRef(source).slice(group.front(), group.size()));
            });
      })
      .Case([&](tensor::ExpandShapeOp expand) {
        Extents shape = getSizes(op, expand.getMixedOutputShape());
        for (auto [size, group] : llvm::zip_equal(
                 findShape(expand.getSrc()), expand.getReassociationIndices()))
          requireEqual(
              op, size,
              getProduct(ArrayRef(shape).slice(group.front(), group.size())),
              "the sizes before and after a reshape");
        return shape;
      })
      .Case([&](tensor::ExtractSliceOp slice) {
        Extents shape;
        llvm::SmallBitVector dropped = slice.getDroppedDims();
        for (auto [dim, size] :
             llvm::enumerate(visitSlice(op, slice.getSource())))
          if (!dropped[dim])
            shape.push_back(size);
        return shape;
      })
      .Case([&](tensor::InsertSliceOp slice) {
        Extents counts = visitSlice(op, slice.getDest());
        for (auto [count, size] :
             llvm::zip(counts, findShape(slice.getSource())))
          requireEqual(op, count, size, "a slice and what is put in it");
        return findShape(slice.getDest());
      })
      .Case([&](tensor::PadOp) { return visitPad(op); })
      .Case([&](tensor::ConcatOp concat) {
        Extents shape = findShape(concat.getInputs().front());
        for (Value input : concat.getInputs().drop_front())
          for (auto [dim, size] : llvm::enumerate(findShape(input)))
            if (dim == concat.getDim())
              shape[dim] += size;
            else
              requireEqual(op, shape[dim], size,
                           "the other dimensions of a concatenation");
        return shape;
      })
      .Case([&](DestinationStyleOpInterface writer) {
        for (const irregular::SizeRule &rule : irregular::getSizeRules(op)) {
          Extent found = findShape(rule.found.tensor)[rule.found.index];
          Extent other = findShape(rule.reference.tensor)[rule.reference.index];
          if (rule.mayBeLess)
            requireAtMost(op, found, other, rule.str());
          else
            requireEqual(op, found, other, "the sizes of one dimension");
        }
        return findShape(writer.getTiedOpOperand(result)->get());
      })
      .Default([&](auto) {
        auto type = cast<RankedTensorType>(result.getType());
        if (type.hasStaticShape())
          return toExtents(type.getShape());
        fail(op, "expected a shape that follows from those of the arguments");
        return Extents(type.getRank());
      });
}

void SizeInference::setShape(OpResult result, Extents shape) {
  Operation *op = result.getOwner();
  for (auto [size, declared] : llvm::zip_equal(
           shape, cast<RankedTensorType>(result.getType()).getShape())) {
    if (!size.isNumber() && !isManageable(size))
      return fail(op,
                  "expected a simpler formula for a size; fix some with --dim");
    if (ShapedType::isStatic(declared))
      requireEqual(op, std::exchange(size, declared), declared,
                   "a size and the one in its type");
    requireAtMost(op, 0, size, "a size that is not negative");
    // The last of three parts of nothing has the formula -a - b.
    if (facts.simplify(size).getMax() <= 0)
      size = 0;
  }
  shapes[result] = shape;
}

void SizeInference::visitBlock(Block &block) {
  extracts = findSizeReads(block);
  for (Operation &op : block) {
    if (isa<scf::IfOp>(op))
      visitBranch(&op);
    else if (isControlFlow(&op))
      visitLoop(&op);
    else if (isa<cf::AssertOp>(op))
      absorb(&op);
    else if (isa<irregular::RunNumberOp>(op))
      sizes[op.getResult(0)] = facts.getSymbol(plan::kRunSymbol);
    else if (std::optional<Extent> size = evaluate(&op))
      sizes[op.getResult(0)] = *size;
    else if (extracts.contains(&op) && !plan::isSize(Value(op.getResult(0))))
      addRead(op.getResult(0));
    else if (isa<linalg::GenericOp>(op) && hasSymbolicShape(&op))
      visitLoops(&op);

    if (!isControlFlow(&op) &&
        (hasSymbolicShape(&op) ||
         isa<OffsetSizeAndStrideOpInterface, tensor::PadOp>(op)))
      for (OpResult result : op.getResults())
        if (isa<RankedTensorType>(result.getType()))
          setShape(result, inferShape(result));
    if (hasFailed)
      return;
  }
}

LogicalResult SizeInference::run(func::FuncOp function) {
  if (role == Role::Program)
    inheritSymbols(function);
  else
    for (BlockArgument argument : function.getArguments())
      if (isa<RankedTensorType>(argument.getType()))
        addArgument(function, argument);
  visitBlock(function.front());
  if (hasFailed)
    return failure();

  Operation *terminator = function.front().getTerminator();
  for (auto [result, type] :
       llvm::zip_equal(terminator->getOperands(), function.getResultTypes()))
    if (role == Role::Program && plan::hasExtents(type))
      for (auto [size, expected] :
           llvm::zip_equal(findShape(result), plan::getExtents(type)))
        requireEqual(terminator, size, expected,
                     "the sizes that a loop yields and carries");
  settleChoices();
  return failure(hasFailed);
}
