//===- Matchers.cpp - Recognizes the ops of the normal form ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Matchers.h"

#include "QDQ/Dialect/QDQ/Numerics.h"
#include "QDQ/Dialect/QDQ/QDQ.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

bool transforms::isGraphBlock(Block *block) {
  Operation *owner = block->getParentOp();
  while (isa_and_present<scf::SCFDialect>(owner->getDialect()))
    owner = owner->getParentOp();
  return isa<FunctionOpInterface>(owner);
}

TypedAttr transforms::getSplatConstant(Value tensor) {
  if (auto fill = tensor.getDefiningOp<linalg::FillOp>())
    return getScalarConstant(fill.value());
  SplatElementsAttr splat;
  if (matchPattern(tensor, m_Constant(&splat)))
    return splat.getSplatValue<TypedAttr>();
  return {};
}

TypedAttr transforms::getScalarConstant(Value scalar) {
  TypedAttr constant;
  if (matchPattern(scalar, m_Constant(&constant)))
    return constant;
  auto generic =
      dyn_cast<linalg::GenericOp>(scalar.getParentBlock()->getParentOp());
  OpOperand *input = generic ? getInputOf(generic, scalar) : nullptr;
  return input ? getSplatConstant(input->get()) : nullptr;
}

bool transforms::isBroadcast(AffineMap map) {
  return getUnusedDimsBitVector(map).any();
}

bool transforms::coversTensor(AffineMap map, Value tensor) {
  for (auto [index, size] : llvm::zip_equal(map.getResults(), getShape(tensor)))
    if (isa<AffineConstantExpr>(index) && size != 1)
      return false;
  return map.dropZeroResults().isProjectedPermutation();
}

bool transforms::hasWindowIndices(AffineMap map) {
  bool isWindow = true;
  for (AffineExpr index : map.getResults()) {
    index.walk([&](AffineExpr part) {
      if (auto constant = dyn_cast<AffineConstantExpr>(part))
        isWindow &= constant.getValue() >= 0;
      else
        isWindow &= llvm::is_contained(
            {AffineExprKind::DimId, AffineExprKind::Add, AffineExprKind::Mul},
            part.getKind());
    });
  }
  return isWindow;
}

std::optional<int64_t> transforms::getLeastDivisor(AffineMap map) {
  std::optional<int64_t> least;
  for (AffineExpr index : map.getResults()) {
    index.walk([&](AffineExpr part) {
      auto binary = dyn_cast<AffineBinaryOpExpr>(part);
      if (!binary || part.getKind() == AffineExprKind::Add ||
          part.getKind() == AffineExprKind::Mul)
        return;
      if (auto divisor = dyn_cast<AffineConstantExpr>(binary.getRHS()))
        least = std::min(least.value_or(INT64_MAX), divisor.getValue());
    });
  }
  return least;
}

Value transforms::getYielded(linalg::GenericOp op) {
  // A rewrite would drop an assertion in the body.
  if (!op || op->getNumResults() != 1 || !op.hasPureTensorSemantics() ||
      !isMemoryEffectFree(op))
    return {};
  return op.getBody()->getTerminator()->getOperand(0);
}

OpOperand *transforms::getInputOf(linalg::GenericOp op, Value scalar) {
  auto argument = dyn_cast<BlockArgument>(scalar);
  if (!argument || argument.getOwner() != op.getBody())
    return nullptr;
  OpOperand *operand = op.getMatchingOpOperand(argument);
  return op.isDpsInput(operand) ? operand : nullptr;
}

linalg::GenericOp transforms::matchElementwise(Operation *op) {
  auto generic = dyn_cast_if_present<linalg::GenericOp>(op);
  if (!getYielded(generic) || generic.getNumReductionLoops() != 0 ||
      !generic.getIndexingMapsArray().back().isIdentity() ||
      generic.payloadUsesValueFromOperand(generic.getDpsInitOperand(0)))
    return {};
  return generic;
}

/// The tensor whose element `scalar` is, if `op` reads it in place.
static Value getDirectInput(linalg::GenericOp op, Value scalar) {
  OpOperand *input = getInputOf(op, scalar);
  if (!input || !op.getMatchingIndexingMap(input).isIdentity() ||
      !isa<RankedTensorType>(input->get().getType()))
    return {};
  return input->get();
}

Value transforms::getCastSource(Value value) {
  linalg::GenericOp op = matchElementwise(value.getDefiningOp());
  Operation *cast = op ? getYielded(op).getDefiningOp() : nullptr;
  if (!isa_and_present<arith::ExtFOp, arith::TruncFOp>(cast) ||
      getElementTypeOrSelf(value).getIntOrFloatBitWidth() < 16)
    return {};
  return getDirectInput(op, cast->getOperand(0));
}

std::optional<Multiple> transforms::matchMultiple(Value value) {
  linalg::GenericOp op = matchElementwise(value.getDefiningOp());
  Operation *step = op ? getYielded(op).getDefiningOp() : nullptr;
  if (!isa_and_present<arith::MulFOp, arith::DivFOp>(step))
    return std::nullopt;
  bool divides = isa<arith::DivFOp>(step);
  Value element = step->getOperand(0);
  std::optional<double> number = getUniformNumber(step->getOperand(1));
  if (!number && !divides) {
    number = getUniformNumber(element);
    element = step->getOperand(1);
  }
  Value source = getDirectInput(op, element);
  if (!number || !source)
    return std::nullopt;
  return Multiple{source, divides ? 1 / *number : *number};
}

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

Value Reduction::getInit() const { return op->getOperands().back(); }

AffineMap Reduction::getResultMap() const {
  return linalg::GenericOp(op).getIndexingMapsArray().back();
}

bool Reduction::startsFromZero() const {
  return initial && (matchPattern(initial, m_AnyZeroFloat()) ||
                     matchPattern(initial, m_Zero()));
}

std::optional<Reduction> transforms::matchReduction(Operation *op) {
  auto generic = dyn_cast_if_present<linalg::GenericOp>(op);
  Value yielded = getYielded(generic);
  if (!yielded || !yielded.getType().isIntOrIndexOrFloat() ||
      generic.getNumReductionLoops() == 0 ||
      !generic.getIndexingMapsArray().back().isProjectedPermutation())
    return std::nullopt;
  Value out = generic.getBody()->getArguments().back();
  Operation *combiner = yielded.getDefiningOp();
  if (!combiner || combiner->getNumOperands() != 2 || !out.hasOneUse() ||
      *out.user_begin() != combiner ||
      !combiner->hasTrait<OpTrait::IsCommutative>())
    return std::nullopt;
  Value term = combiner->getOperand(combiner->getOperand(0) == out ? 1 : 0);
  return Reduction{generic, combiner, term,
                   getSplatConstant(generic.getOutputs()[0])};
}

bool transforms::isPartOfNormalization(Operation *reduction, Value reduced) {
  SetVector<Operation *> later;
  later.insert(reduction);
  for (unsigned i = 0; i < later.size() && i < kSearchLimit; ++i) {
    for (Operation *user : later[i]->getUsers()) {
      if (later.size() >= kSearchLimit)
        break;
      if (!matchElementwise(user) &&
          !isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(user))
        continue;
      if (llvm::is_contained(user->getOperands(), reduced))
        return true;
      later.insert(user);
    }
  }
  return false;
}

bool transforms::isAccumulator(Value value) {
  if (value.getDefiningOp<ContractOp>())
    return true;
  std::optional<Reduction> reduction = matchReduction(value.getDefiningOp());
  if (!reduction || isa<arith::AddIOp>(reduction->combiner))
    return reduction.has_value();
  // Float codes are summed in f32.
  auto extension = reduction->term.getDefiningOp<arith::ExtFOp>();
  return extension && extension.getIn().getType().getIntOrFloatBitWidth() <= 8;
}

bool transforms::followsAccumulator(Value value) {
  SetVector<Value> sources;
  sources.insert(value);
  for (unsigned i = 0; i < sources.size() && i < kSearchLimit; ++i) {
    if (isAccumulator(sources[i]))
      return true;
    Operation *op = sources[i].getDefiningOp();
    if (!isa<FloatType>(getElementTypeOrSelf(sources[i])))
      continue;
    if (linalg::GenericOp generic = matchElementwise(op))
      sources.insert_range(generic.getInputs());
    else if (isa_and_present<tensor::CollapseShapeOp, tensor::ExpandShapeOp,
                             tensor::PadOp>(op))
      sources.insert(op->getOperand(0));
  }
  return false;
}
