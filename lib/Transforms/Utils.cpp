//===- Utils.cpp - Helpers that the rewrites share ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Utils.h"

#include "QDQ/Dialect/QDQ/Interpreter.h"
#include "QDQ/Dialect/QDQ/Scalars.h"
#include "QDQ/Dialect/QDQ/Tensors.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

LogicalResult transforms::refuse(PatternRewriter &rewriter, Operation *op,
                                 llvm::Error reason) {
  return rewriter.notifyMatchFailure(op, llvm::toString(std::move(reason)));
}

LogicalResult
transforms::applyPatterns(Operation *root,
                          function_ref<void(RewritePatternSet &)> populate,
                          Order order) {
  RewritePatternSet patterns(root->getContext());
  populate(patterns);
  GreedyRewriteConfig config;
  config.setUseTopDownTraversal(order == Order::TopDown);
  config.setRegionSimplificationLevel(GreedySimplifyRegionLevel::Disabled);
  if (failed(applyPatternsGreedily(root, std::move(patterns), config)))
    return emitError(root->getLoc(), "the rewrites did not converge");
  return success();
}

std::string transforms::formatNumber(double value) {
  return llvm::to_string(llvm::format("%g", value));
}

std::string transforms::getTypeName(Type type, Signedness signedness) {
  if (std::optional<ElementType> element = getElementType(type, signedness))
    return getName(*element).str();
  return llvm::formatv("{0}", type);
}

//===----------------------------------------------------------------------===//
// Constants
//===----------------------------------------------------------------------===//

Value transforms::foldIfSmallConstant(LocBuilder &builder, Value value) {
  constexpr int64_t maxElements = 1 << 16;
  auto type = cast<RankedTensorType>(value.getType());
  if (matchPattern(value, m_Constant()) || !type.hasStaticShape() ||
      type.getNumElements() > maxElements)
    return value;
  std::optional<Tensor> tensor = tryEvaluateConstant(value);
  return tensor ? createConstant(builder, builder.getLoc(), *tensor) : value;
}

Value transforms::createIndex(LocBuilder &builder, int64_t value) {
  return arith::ConstantIndexOp::create(builder, value);
}

Value transforms::createRank0(LocBuilder &builder, TypedAttr element) {
  auto type = RankedTensorType::get({}, element.getType());
  return arith::ConstantOp::create(builder,
                                   DenseElementsAttr::get(type, element));
}

Value transforms::extractScalar(LocBuilder &builder, Value tensor) {
  return builder.createOrFold<tensor::ExtractOp>(
      foldIfSmallConstant(builder, tensor), ValueRange());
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

//===----------------------------------------------------------------------===//
// Generics
//===----------------------------------------------------------------------===//

Value transforms::createEmptyLike(LocBuilder &builder, Value model,
                                  Type elementType) {
  return tensor::EmptyOp::create(
      builder, tensor::getMixedSizes(builder, builder.getLoc(), model),
      elementType);
}

Value transforms::createFilledLike(LocBuilder &builder, Value model,
                                   Value scalar) {
  Value empty = createEmptyLike(builder, model, scalar.getType());
  return linalg::FillOp::create(builder, scalar, empty).getResult(0);
}

Access transforms::accessDirectly(Value tensor) {
  return {tensor, AffineMap::getMultiDimIdentityMap(getShape(tensor).size(),
                                                    tensor.getContext())};
}

Value transforms::createElementwise(LocBuilder &builder,
                                    ArrayRef<Access> inputs, Value empty,
                                    function_ref<Value(ValueRange)> body) {
  SmallVector<Value> tensors;
  SmallVector<AffineMap> maps;
  for (const Access &input : inputs) {
    tensors.push_back(input.tensor);
    maps.push_back(input.map);
  }
  maps.push_back(accessDirectly(empty).map);
  SmallVector<utils::IteratorType> iterators(getShape(empty).size(),
                                             utils::IteratorType::parallel);
  auto generic = linalg::GenericOp::create(
      builder, empty.getType(), tensors, empty, maps, iterators,
      [&](OpBuilder &, Location, ValueRange elements) {
        linalg::YieldOp::create(builder, body(elements.drop_back()));
      });
  return generic.getResult(0);
}

Value transforms::createFromIndices(
    LocBuilder &builder, Value empty,
    function_ref<Value(SmallVector<Value>)> body) {
  return createElementwise(builder, {}, empty, [&](ValueRange) {
    return body(createLoopIndices(builder, getShape(empty).size()));
  });
}

Value transforms::castFloats(LocBuilder &builder, Value tensor, Type type) {
  if (getElementTypeOrSelf(tensor) == type)
    return tensor;
  return createElementwise(builder, accessDirectly(tensor),
                           createEmptyLike(builder, tensor, type),
                           [&](ValueRange element) {
                             return scalar::createFloatCast(
                                 builder, builder.getLoc(), element[0], type);
                           });
}

Value transforms::getCastSource(Value value) {
  linalg::GenericOp op = matchElementwise(value.getDefiningOp());
  Operation *cast = op ? getYielded(op).getDefiningOp() : nullptr;
  if (!isa_and_present<arith::ExtFOp, arith::TruncFOp>(cast) ||
      getElementTypeOrSelf(value).getIntOrFloatBitWidth() < 16)
    return {};
  OpOperand *input = getInputOf(op, cast->getOperand(0));
  if (!input || !op.getMatchingIndexingMap(input).isIdentity() ||
      !isa<RankedTensorType>(input->get().getType()))
    return {};
  return input->get();
}

SmallVector<Value> transforms::createLoopIndices(LocBuilder &builder,
                                                 unsigned count) {
  SmallVector<Value> indices;
  for (unsigned loop : llvm::seq(count))
    indices.push_back(linalg::IndexOp::create(builder, loop));
  return indices;
}

bool transforms::isBroadcast(AffineMap map) {
  return getUnusedDimsBitVector(map).any();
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

Value transforms::getYielded(linalg::GenericOp op) {
  if (!op || op->getNumResults() != 1 || !op.hasPureTensorSemantics())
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
  if (!yielded || generic.getNumReductionLoops() == 0 ||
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
