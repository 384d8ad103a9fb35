//===- Sizes.cpp - The sizes behind a function's `?`s ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Dialect/QDQ/Sizes.h"

#include "QDQ/Dialect/QDQ/QDQ.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace qdq;
using MaybeExtent = std::optional<Extent>;

std::string qdq::getArgumentName(func::FuncOp function, unsigned argument) {
  auto name =
      function.getArgAttrOfType<StringAttr>(argument, QDQDialect::nameAttrName);
  return name ? name.str() : "input_" + std::to_string(argument);
}

std::string qdq::getDimensionName(func::FuncOp function, unsigned argument,
                                  int64_t axis) {
  if (auto names =
          function.getArgAttrOfType<ArrayAttr>(argument, kDimsAttrName))
    if (auto name = cast<StringAttr>(names[axis]); !name.empty())
      return name.str();
  return getArgumentName(function, argument) + ":" + std::to_string(axis);
}

Operation *qdq::findSizeAssertion(Value scalar) {
  if (!scalar.getType().isIndex() && !scalar.getType().isInteger(64))
    return nullptr;
  for (Operation *user : scalar.getUsers()) {
    auto test = dyn_cast<arith::CmpIOp>(user);
    if (!test || test.getPredicate() != arith::CmpIPredicate::ule ||
        test.getLhs() != scalar ||
        !isConstantIntValue(test.getRhs(), Extent::kMaxSymbol))
      continue;
    for (Operation *assertion : test->getUsers())
      if (isa<cf::AssertOp>(assertion) &&
          assertion->getBlock() == scalar.getParentBlock())
        return assertion;
  }
  return nullptr;
}

Value qdq::findCell(Value scalar) {
  auto extract = scalar.getDefiningOp<tensor::ExtractOp>();
  if (!extract || !extract.getIndices().empty() ||
      !scalar.getType().isInteger(64))
    return nullptr;
  return extract.getTensor();
}

SetVector<Operation *> qdq::findSizeReads(Block &body) {
  SetVector<Operation *> reads;
  DenseSet<Value> sizes;
  for (Operation &op : llvm::reverse(body)) {
    if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op))
      sizes.insert_range(slice.getSizes());
    else if (isa<tensor::EmptyOp>(op))
      sizes.insert_range(op.getOperands());
    else if (auto pad = dyn_cast<tensor::PadOp>(op))
      sizes.insert_range(pad.getHigh());
    if (op.getNumResults() != 1)
      continue;
    Value result = op.getResult(0);
    if (findSizeAssertion(result) ||
        (sizes.contains(result) && findCell(result)))
      reads.insert(&op);
    else if (sizes.contains(result) &&
             isa_and_present<arith::ArithDialect>(op.getDialect()))
      sizes.insert_range(op.getOperands());
  }
  return reads;
}

SizeAnalysis::SizeAnalysis(Operation *op) {
  auto function = isa<func::FuncOp>(op) ? cast<func::FuncOp>(op)
                                        : op->getParentOfType<func::FuncOp>();
  if (!function || function.isExternal())
    return;
  for (auto assertion : function.front().getOps<cf::AssertOp>())
    assume(assertion.getArg());
}

void SizeAnalysis::assume(Value condition) {
  auto comparison = condition.getDefiningOp<arith::CmpIOp>();
  if (!comparison)
    return;
  MaybeExtent lhs = getExtent(comparison.getLhs()),
              rhs = getExtent(comparison.getRhs());
  if (!lhs || !rhs)
    return;
  // A function whose assertions contradict each other never gives a result.
  using Predicate = arith::CmpIPredicate;
  Predicate test = comparison.getPredicate();
  if (test == Predicate::eq)
    (void)facts.requireEqual(*lhs, *rhs, "");
  else if (test == Predicate::sle || test == Predicate::slt)
    (void)facts.requireAtMost(*lhs + (test == Predicate::slt), *rhs, "");
  else if (test == Predicate::sge || test == Predicate::sgt)
    (void)facts.requireAtMost(*rhs + (test == Predicate::sgt), *lhs, "");
}

MaybeExtent SizeAnalysis::recall(Value value, int64_t axis,
                                 function_ref<MaybeExtent()> compute) {
  // A longer chain of ops is cut, to spare the stack.
  constexpr int kMaxDepth = 256;
  if (!known.contains({value, axis})) {
    MaybeExtent extent = ++depth > kMaxDepth ? std::nullopt : compute();
    --depth;
    if (extent && !isManageable(*extent))
      extent.reset();
    if (!extent && isa<TensorType>(value.getType()))
      extent = facts.getSymbol(nameUntraced());
    known[{value, axis}] = extent;
  }
  const MaybeExtent &extent = known[{value, axis}];
  return extent ? facts.simplify(*extent) : extent;
}

//===----------------------------------------------------------------------===//
// Index values
//===----------------------------------------------------------------------===//

static MaybeExtent evaluate(AffineExpr expr, unsigned numDims,
                            ArrayRef<Extent> operands) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return operands[dim.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return operands[numDims + symbol.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(expr);
  MaybeExtent lhs = evaluate(binary.getLHS(), numDims, operands);
  MaybeExtent rhs = evaluate(binary.getRHS(), numDims, operands);
  if (!lhs || !rhs || !isManageable(*lhs) || !isManageable(*rhs))
    return std::nullopt;
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return *lhs + *rhs;
  case AffineExprKind::Mul:
    return multiplyChecked(*lhs, *rhs);
  case AffineExprKind::FloorDiv:
    return *lhs / *rhs;
  case AffineExprKind::CeilDiv:
    return divideCeil(*lhs, *rhs);
  default:
    return *lhs % *rhs;
  }
}

MaybeExtent SizeAnalysis::computeExtent(Operation *op) {
  if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    auto type = dyn_cast<RankedTensorType>(dim.getSource().getType());
    int64_t axis = dim.getConstantIndex().value_or(-1);
    if (!type || axis < 0 || axis >= type.getRank())
      return std::nullopt;
    return getSize(dim.getSource(), axis);
  }
  Extents e;
  for (Value operand : op->getOperands()) {
    MaybeExtent extent = getExtent(operand);
    if (!extent)
      return std::nullopt;
    e.push_back(*extent);
  }
  return applyToExtents(op, e);
}

MaybeExtent SizeAnalysis::getExtent(OpFoldResult index) {
  if (std::optional<int64_t> constant = getConstantIntValue(index))
    return *constant;
  auto value = cast<Value>(index);
  if (scf::ForOp loop = scf::getForInductionVarOwner(value);
      loop && value.getType().isIndex() &&
      isZeroInteger(loop.getLowerBound()) && isOneInteger(loop.getStep()))
    return recall(value, 0, [&] { return facts.getSymbol(nameUntraced()); });
  if (!value.getDefiningOp() ||
      !(value.getType().isIndex() || value.getType().isInteger(64)))
    return std::nullopt;
  return recall(value, 0, [&] {
    MaybeExtent extent = computeExtent(value.getDefiningOp());
    return !extent && findSizeAssertion(value)
               ? facts.addLateSymbol(nameUntraced())
               : extent;
  });
}

MaybeExtent qdq::applyToExtents(Operation *op, ArrayRef<Extent> e) {
  using namespace arith;
  if (!llvm::all_of(e, isManageable))
    return std::nullopt;
  if (isa<affine::AffineApplyOp, affine::AffineMinOp, affine::AffineMaxOp>(
          op)) {
    AffineMap map = op->getAttrOfType<AffineMapAttr>("map").getValue();
    auto select = isa<affine::AffineMinOp>(op) ? minimum : maximum;
    MaybeExtent result;
    for (AffineExpr expr : map.getResults()) {
      MaybeExtent value = evaluate(expr, map.getNumDims(), e);
      if (!value)
        return std::nullopt;
      result = result ? select(*result, *value) : value;
    }
    return result;
  }

  bool areSizes = llvm::all_of(e, isNonNegative);
  if (isa<IndexCastOp>(op) || (isa<IndexCastUIOp>(op) && areSizes))
    return e[0];
  if (isa<AddIOp>(op))
    return e[0] + e[1];
  if (isa<SubIOp>(op))
    return e[0] - e[1];
  if (isa<MulIOp>(op))
    return multiplyChecked(e[0], e[1]);
  if (isa<MinSIOp>(op) || (isa<MinUIOp>(op) && areSizes))
    return minimum(e[0], e[1]);
  if (isa<MaxSIOp>(op) || (isa<MaxUIOp>(op) && areSizes))
    return maximum(e[0], e[1]);

  if (e.size() != 2 || !isNonNegative(e[1]))
    return std::nullopt;
  // Dividing by zero is undefined, so a guard against it changes nothing.
  Extent divisor = e[1];
  if (const Extent::Factor *guard = divisor.getSoleFactor();
      guard && guard->kind == Extent::Factor::Kind::Maximum &&
      (guard->lhs == 1 || guard->rhs == 1))
    divisor = Extent(guard->lhs == 1 ? guard->rhs : guard->lhs);
  if (isa<FloorDivSIOp>(op) || (isa<DivSIOp, DivUIOp>(op) && areSizes))
    return e[0] / divisor;
  if (isa<CeilDivSIOp>(op) || (isa<CeilDivUIOp>(op) && areSizes))
    return -(-e[0] / divisor);
  if (isa<RemSIOp, RemUIOp>(op) && areSizes)
    return e[0] % divisor;
  if (!isa<DivSIOp, RemSIOp>(op))
    return std::nullopt;
  Extent truncated = maximum(e[0], 0) / divisor - maximum(-e[0], 0) / divisor;
  return isa<DivSIOp>(op) ? truncated : e[0] - truncated * divisor;
}

//===----------------------------------------------------------------------===//
// Tensors
//===----------------------------------------------------------------------===//

MaybeExtent SizeAnalysis::computeSize(Value tensor, int64_t axis) {
  if (auto argument = dyn_cast<BlockArgument>(tensor)) {
    auto function = dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp());
    if (!function || !argument.getOwner()->isEntryBlock())
      return std::nullopt;
    return facts.getSymbol(
        getDimensionName(function, argument.getArgNumber(), axis));
  }
  return llvm::TypeSwitch<Operation *, MaybeExtent>(tensor.getDefiningOp())
      .Case([&](tensor::EmptyOp op) {
        return getExtent(op.getDynamicSize(axis));
      })
      .Case([&](tensor::ExpandShapeOp op) {
        return getExtent(op.getMixedOutputShape()[axis]);
      })
      .Case([&](tensor::CollapseShapeOp op) {
        MaybeExtent product = 1;
        ReassociationIndices group = op.getReassociationIndices()[axis];
        for (int64_t source : group)
          if (product)
            product = multiplyChecked(*product, getSize(op.getSrc(), source));
        return product;
      })
      .Case([&](tensor::ExtractSliceOp op) {
        return getExtent(op.getSizes()[op.getType().getDynamicDimIndex(axis)]);
      })
      .Case([&](tensor::PadOp op) -> MaybeExtent {
        MaybeExtent low = getExtent(op.getMixedLowPad()[axis]),
                    high = getExtent(op.getMixedHighPad()[axis]);
        if (!low || !high)
          return std::nullopt;
        return *low + getSize(op.getSource(), axis) + *high;
      })
      .Case([&](tensor::ConcatOp op) {
        Extent size = getSize(op.getInputs().front(), axis);
        if (axis == int64_t(op.getDim()))
          for (Value input : op.getInputs().drop_front())
            size += getSize(input, axis);
        return size;
      })
      .Case([&](tensor::CastOp op) -> MaybeExtent {
        if (!isa<RankedTensorType>(op.getSource().getType()))
          return std::nullopt;
        return getSize(op.getSource(), axis);
      })
      .Case([&](QuantizationOpInterface op) {
        return getSize(op.getInput(), axis);
      })
      .Case([&](DestinationStyleOpInterface op) {
        return getSize(op.getTiedOpOperand(cast<OpResult>(tensor))->get(),
                       axis);
      })
      .Default(std::nullopt);
}

Extent SizeAnalysis::getSize(Value tensor, int64_t axis) {
  auto type = cast<RankedTensorType>(tensor.getType());
  if (!type.isDynamicDim(axis))
    return type.getDimSize(axis);
  return *recall(tensor, axis, [&] { return computeSize(tensor, axis); });
}

Extent SizeAnalysis::getLoopSize(Operation *op, unsigned loop) {
  Value operand;
  unsigned axis = 0;
  (void)cast<linalg::LinalgOp>(op).mapIterationSpaceDimToOperandDim(
      loop, operand, axis);
  if (!operand || !isa<RankedTensorType>(operand.getType()))
    return facts.getSymbol(nameUntraced());
  return getSize(operand, axis);
}
