//===- SizeInference.cpp - Finds a formula for each size ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Plan/Transforms/Sizes/SizeInference.h"

#include "Analysis/OpSemantics.h"
#include "QDQ/Dialect/Plan/Plan.h"
#include "QDQ/Dialect/QDQ/Sizes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "llvm/ADT/TypeSwitch.h"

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

void SizeInference::requireEqual(Operation *op, const Extent &lhs,
                                 const Extent &rhs, StringRef what) {
  if (lhs == rhs)
    return;
  std::string message = ("expected " + what + " to be equal, but got " +
                         lhs.str() + " and " + rhs.str())
                            .str();
  if (!facts.requireEqual(lhs, rhs, describe(op, message)))
    fail(op, message);
}

void SizeInference::requireAtMost(Operation *op, const Extent &lhs,
                                  const Extent &rhs, StringRef what) {
  if (isAtMost(lhs, rhs))
    return;
  std::string message =
      ("expected " + what + ", but " + lhs.str() + " is more than " + rhs.str())
          .str();
  if (!facts.requireAtMost(lhs, rhs, describe(op, message)))
    fail(op, message);
}

//===----------------------------------------------------------------------===//
// Scalars
//===----------------------------------------------------------------------===//

std::optional<Extent> SizeInference::getSize(OpFoldResult scalar) const {
  if (plan::isSize(scalar))
    return plan::getExtent(scalar);
  auto known = sizes.find(cast<Value>(scalar));
  if (known == sizes.end())
    return std::nullopt;
  return facts.simplify(known->second);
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
  if (!lhs || !rhs ||
      !llvm::is_contained({Predicate::eq, Predicate::sle, Predicate::slt,
                           Predicate::sge, Predicate::sgt},
                          predicate))
    return;
  if (predicate == Predicate::sge || predicate == Predicate::sgt)
    std::swap(lhs, rhs);
  bool isStrict = predicate == Predicate::slt || predicate == Predicate::sgt;
  StringRef message = assertion.getMsg();
  if (predicate == Predicate::eq
          ? !facts.requireEqual(*lhs, *rhs, message)
          : !facts.requireAtMost(*lhs + isStrict, *rhs, message))
    fail(op, message);
  absorbed.insert(op);
}

//===----------------------------------------------------------------------===//
// Tensors
//===----------------------------------------------------------------------===//

Extents SizeInference::findShape(Value tensor) const {
  auto known = shapes.find(tensor);
  return known == shapes.end() ? qdq::getShape(tensor) : known->second;
}

Extents SizeInference::getSizes(Operation *op,
                                ArrayRef<OpFoldResult> operands) {
  return llvm::map_to_vector<4>(operands, [&](OpFoldResult operand) {
    std::optional<Extent> size = getSize(operand);
    if (!size)
      fail(op, "expected sizes that follow from the shapes of the arguments");
    return size.value_or(0);
  });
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

/// Errors show the symbol, so it is named after the op's location.
void SizeInference::addRead(Operation *read) {
  if (auto select = dyn_cast<arith::SelectOp>(read)) {
    Operation *test = select.getCondition().getDefiningOp();
    getSizes(read, {test->getOperand(0), test->getOperand(1),
                    select.getFalseValue()});
  }
  auto location = dyn_cast<NameLoc>(read->getLoc());
  std::string name = location ? location.getName().str() : "size";
  while (!names.insert(name).second)
    name += '\'';
  sizes[read->getResult(0)] = facts.getSymbol(name);
}

std::optional<Extent> SizeInference::getReadSymbol(Operation *op) const {
  if (!reads.contains(op))
    return std::nullopt;
  // It has the bounds that were learned, unless an equation has eliminated it.
  Extent declared = sizes.at(op->getResult(0));
  Extent known = facts.simplify(declared);
  const Extent::Factor *factor = known.getSoleFactor();
  return factor && factor->name == declared.getSoleFactor()->name ? known
                                                                  : declared;
}

/// An equation may have put the symbol in the place of one that is needed
/// before it is read.
void SizeInference::verifyRead(func::FuncOp function, Operation *read) {
  StringRef name = sizes.at(read->getResult(0)).getSoleFactor()->name;
  auto avoid = [&](const Extent &size) {
    size.forEachSymbol([&](const Extent::Factor &symbol) {
      if (symbol.name == name)
        fail(read, "expected no earlier size to follow from one that is "
                   "read from a tensor");
    });
  };
  for (Value argument : function.getArguments())
    llvm::for_each(getShape(argument), avoid);
  for (Operation *other : reads)
    if (other->isBeforeInBlock(read))
      avoid(*getSize(other->getResult(0)));
}

std::vector<SizeFacts::Requirement> SizeInference::getRequirements() const {
  std::vector<SizeFacts::Requirement> all = facts.getRequirements();
  for (Operation *read : reads) {
    Extent symbol = *getReadSymbol(read), size = *getSize(read->getResult(0));
    if (symbol != size)
      for (const Extent &slack : {symbol - size, size - symbol})
        all.push_back(
            {slack, "expected '" + symbol.str() + "' to be " + size.str()});
  }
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
        for (auto [dim, whole, offset, size, stride] :
             llvm::enumerate(findShape(slice.getSource()),
                             getSizes(op, slice.getMixedOffsets()),
                             getSizes(op, slice.getMixedSizes()),
                             getSizes(op, slice.getMixedStrides()))) {
          Extent last = offset + (size - 1) * stride;
          auto [low, high] = isNonNegative(stride) ? std::pair(offset, last)
                                                   : std::pair(last, offset);
          // The offset of an empty slice may be anything.
          if (!isNonNegative(low) || !isLess(high, whole)) {
            requireAtMost(op, 0, low * minimum(size, 1),
                          "a slice inside its source");
            requireAtMost(op, (high + 1) * minimum(size, 1), whole,
                          "a slice inside its source");
          }
          if (!dropped[dim])
            shape.push_back(size);
        }
        return shape;
      })
      .Case([&](tensor::PadOp pad) {
        Extents shape = findShape(pad.getSource());
        for (auto [size, low, high] :
             llvm::zip_equal(shape, getSizes(op, pad.getMixedLowPad()),
                             getSizes(op, pad.getMixedHighPad())))
          size += low + high;
        return shape;
      })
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

LogicalResult SizeInference::run(func::FuncOp function) {
  for (BlockArgument argument : function.getArguments())
    if (isa<RankedTensorType>(argument.getType()))
      addArgument(function, argument);

  reads = findSizeReads(function.front());
  for (Operation &op : function.front()) {
    if (isa<cf::AssertOp>(op))
      absorb(&op);
    else if (reads.contains(&op))
      addRead(&op);
    else if (std::optional<Extent> size = evaluate(&op))
      sizes[op.getResult(0)] = *size;
    else if (isa<linalg::GenericOp>(op) && hasSymbolicShape(&op))
      visitLoops(&op);

    for (OpResult result : op.getResults()) {
      auto type = dyn_cast<RankedTensorType>(result.getType());
      if (!type || !hasSymbolicShape(&op))
        continue;
      Extents shape = inferShape(result);
      for (auto [size, declared] : llvm::zip_equal(shape, type.getShape())) {
        if (!size.isNumber() && !isManageable(size)) {
          fail(&op,
               "expected a simpler formula for a size; fix some with --dim");
          return failure();
        }
        if (ShapedType::isStatic(declared))
          requireEqual(&op, std::exchange(size, declared), declared,
                       "a size and the one in its type");
        requireAtMost(&op, 0, size, "a size that is not negative");
      }
      shapes[result] = shape;
    }
    if (hasFailed)
      return failure();
  }
  for (Operation *read : reads)
    verifyRead(function, read);
  return failure(hasFailed);
}
