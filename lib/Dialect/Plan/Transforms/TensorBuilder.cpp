//===- TensorBuilder.cpp - Builds views and elementwise ops ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Plan/Transforms/TensorBuilder.h"

#include "Analysis/OpSemantics.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace qdq;

static RankedTensorType withShape(Value like, ArrayRef<Extent> shape) {
  return plan::getTensorType(shape, getElementTypeOrSelf(like));
}

/// Groups consecutive dimensions into runs of `counts`, skipping empty runs.
static SmallVector<ReassociationIndices> getRuns(ArrayRef<int64_t> counts) {
  SmallVector<ReassociationIndices> runs;
  int64_t next = 0;
  for (int64_t count : counts) {
    if (count > 0)
      runs.push_back(llvm::to_vector<2>(llvm::seq(next, next + count)));
    next += count;
  }
  return runs;
}

Value TensorBuilder::getInteger(Type type, int64_t value) {
  APInt bits = APInt(64, value, /*isSigned=*/true)
                   .sextOrTrunc(type.getIntOrFloatBitWidth());
  return arith::ConstantOp::create(*this, getIntegerAttr(type, bits));
}

Value TensorBuilder::empty(Shape shape, Type elementType) {
  return plan::createEmpty(*this, getLoc(),
                           plan::getTensorType(shape, elementType));
}

Value TensorBuilder::splat(Shape shape, TypedAttr element) {
  RankedTensorType type = plan::getTensorType(shape, element.getType());
  if (type.hasStaticShape())
    return arith::ConstantOp::create(
        *this, DenseElementsAttr::get(type, Attribute(element)));
  Value scalar = arith::ConstantOp::create(*this, element);
  return linalg::FillOp::create(*this, scalar, empty(shape, element.getType()))
      .getResult(0);
}

Value TensorBuilder::copy(Value source, AffineMap map, Shape shape) {
  // linalg wants a dimension that a loop indexes by itself to be no longer.
  Extents used = getShape(source);
  for (auto [expr, size] : llvm::zip_equal(map.getResults(), used))
    if (auto loop = dyn_cast<AffineDimExpr>(expr))
      size = shape[loop.getPosition()];
  source = resize(source, used);

  Value init = empty(shape, getElementTypeOrSelf(source));
  return generic(source, init, {map, getMultiDimIdentityMap(shape.size())},
                 [](ValueRange elements) { return elements.front(); })
      .getResult(0);
}

Value TensorBuilder::transpose(Value source, ArrayRef<int64_t> order) {
  if (isIdentityPermutation(order))
    return source;
  return copy(source,
              AffineMap::getPermutationMap(invertPermutationVector(order),
                                           getContext()),
              applyPermutation(getShape(source), order));
}

Value TensorBuilder::collapse(Value source, ArrayRef<int64_t> counts) {
  SmallVector<ReassociationIndices> runs = getRuns(counts);
  if (Extents sizes = getShape(source); runs.size() != sizes.size()) {
    auto merged = llvm::map_to_vector(runs, [&](ArrayRef<int64_t> run) {
      return getProduct(ArrayRef(sizes).slice(run.front(), run.size()));
    });
    source = tensor::CollapseShapeOp::create(*this, withShape(source, merged),
                                             source, runs);
  }
  if (runs.size() == counts.size())
    return source;

  Extents shape;
  SmallVector<AffineExpr> kept;
  for (auto [dim, count] : llvm::enumerate(counts)) {
    shape.push_back(count ? getShape(source)[kept.size()] : 1);
    if (count)
      kept.push_back(getAffineDimExpr(dim));
  }
  return copy(source, AffineMap::get(counts.size(), 0, kept, getContext()),
              shape);
}

Value TensorBuilder::expand(Value source, ArrayRef<Extents> groups) {
  SmallVector<int64_t> counts;
  Extents shape, keptShape;
  SmallVector<AffineExpr> indices;
  for (auto [group, size] : llvm::zip_equal(groups, getShape(source))) {
    counts.push_back(group.size());
    llvm::append_range(shape, group);
    indices.push_back(group.empty() ? getAffineConstantExpr(0)
                                    : getAffineDimExpr(keptShape.size()));
    if (!group.empty())
      keptShape.push_back(size);
  }
  if (keptShape.size() != groups.size())
    source =
        copy(source, AffineMap::get(keptShape.size(), 0, indices, getContext()),
             keptShape);
  if (shape.size() == keptShape.size())
    return source;
  return tensor::ExpandShapeOp::create(
      *this, withShape(source, shape), source, getRuns(counts),
      plan::createSizes(*this, getLoc(), shape));
}

Value TensorBuilder::slice(Value source, Shape offsets, Shape shape) {
  SmallVector<OpFoldResult> starts =
      plan::createSizes(*this, getLoc(), offsets);
  return tensor::ExtractSliceOp::create(
      *this, withShape(source, shape), source, starts,
      plan::createSizes(*this, getLoc(), shape),
      SmallVector<OpFoldResult>(shape.size(), getIndexAttr(1)));
}

Value TensorBuilder::concat(ValueRange parts, unsigned dim) {
  Extents shape = getShape(parts.front());
  for (Value part : parts.drop_front())
    shape[dim] += getShape(part)[dim];
  return tensor::ConcatOp::create(*this, withShape(parts.front(), shape), dim,
                                  parts);
}

Value TensorBuilder::resize(Value source, Shape shape) {
  Extents kept, added;
  for (auto [from, to] : llvm::zip_equal(getShape(source), shape)) {
    kept.push_back(minimum(from, to));
    added.push_back(to - kept.back());
  }
  SmallVector<OpFoldResult> origin(shape.size(), getIndexAttr(0));
  if (getShape(source) != kept)
    source = slice(source, Extents(shape.size()), kept);
  if (Shape(kept) == shape)
    return source;
  Value zero = arith::ConstantOp::create(
      *this, getZeroAttr(getElementTypeOrSelf(source)));
  return tensor::PadOp::create(*this, withShape(source, shape), source, origin,
                               plan::createSizes(*this, getLoc(), added), zero);
}

Value TensorBuilder::cloneView(Operation *view, Value source) {
  Extents shape = getShape(view->getResult(0));
  if (auto op = dyn_cast<linalg::GenericOp>(view)) {
    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    Value copied =
        copy(source,
             maps[0].compose(inverseAndBroadcastProjectedPermutation(maps[1])),
             shape);
    copied.getDefiningOp()->setDiscardableAttrs(
        op->getDiscardableAttrDictionary());
    return copied;
  }
  Operation *cloned = clone(*view);
  cloned->setOperand(0, source);
  cloned->getResult(0).setType(withShape(source, shape));
  return cloned->getResult(0);
}

Value TensorBuilder::map(ValueRange inputs, Type elementType, Body body) {
  Extents shape = getShape(inputs.front());
  Value init = empty(shape, elementType);
  SmallVector<AffineMap> maps(inputs.size() + 1,
                              getMultiDimIdentityMap(shape.size()));
  return generic(inputs, init, maps, body).getResult(0);
}

linalg::GenericOp TensorBuilder::generic(ValueRange inputs, Value init,
                                         ArrayRef<AffineMap> maps, Body body) {
  auto iterators = llvm::map_to_vector(
      llvm::seq(maps.back().getNumDims()), [&](unsigned dim) {
        return maps.back().isFunctionOfDim(dim)
                   ? utils::IteratorType::parallel
                   : utils::IteratorType::reduction;
      });
  return linalg::GenericOp::create(
      *this, init.getType(), inputs, init, maps, iterators,
      [&](OpBuilder &nested, Location, ValueRange elements) {
        InsertionGuard guard(*this);
        setInsertionPointToEnd(nested.getInsertionBlock());
        linalg::YieldOp::create(*this, body(elements));
      });
}

Value TensorBuilder::sinkElementwise(Value value,
                                     function_ref<bool(Value)> isSource,
                                     function_ref<Value(Value)> finish) {
  SmallVector<Operation *> views;
  Value source = value;
  while (!isSource(source) && isView(source.getDefiningOp()) &&
         !source.getDefiningOp<tensor::PadOp>()) {
    views.push_back(source.getDefiningOp());
    source = views.back()->getOperand(0);
  }
  auto op = source.getDefiningOp<linalg::GenericOp>();
  if (isSource(source) || !op || op.getNumDpsInputs() == 0 ||
      op.getNumResults() != 1 || isReduction(op) || op.hasIndexSemantics() ||
      op.isInitTensor(op.getDpsInitOperand(0)) ||
      !llvm::all_of(op->getOperandTypes(), llvm::IsaPred<ShapedType>))
    return finish(value);

  AffineMap toLoops =
      inverseAndBroadcastProjectedPermutation(op.getIndexingMapsArray().back());
  SmallVector<Value> inputs;
  for (OpOperand *operand : op.getDpsInputOperands()) {
    AffineMap map = op.getMatchingIndexingMap(operand).compose(toLoops);
    Value input = copy(operand->get(), map, getShape(source));
    for (Operation *view : llvm::reverse(views))
      input = cloneView(view, input);
    inputs.push_back(sinkElementwise(input, isSource, finish));
  }
  Value result =
      map(inputs, getElementTypeOrSelf(value), [&](ValueRange elements) {
        IRMapping mapping;
        mapping.map(op.getRegionInputArgs(), elements);
        for (Operation &scalar : op.getBody()->without_terminator())
          clone(scalar, mapping);
        return mapping.lookupOrDefault(
            op.getBody()->getTerminator()->getOperand(0));
      });
  result.getDefiningOp()->setLoc(op.getLoc());
  return result;
}

Value TensorBuilder::convertScalar(Value value, Type type, bool isUnsigned) {
  if (value.getType() == type)
    return value;
  unsigned from = value.getType().getIntOrFloatBitWidth();
  bool widens = from < type.getIntOrFloatBitWidth();
  if (isa<FloatType>(type)) {
    if (widens)
      return arith::ExtFOp::create(*this, type, value);
    return arith::TruncFOp::create(*this, type, value);
  }
  if (!widens)
    return arith::TruncIOp::create(*this, type, value);
  if (isUnsigned)
    return arith::ExtUIOp::create(*this, type, value);
  return arith::ExtSIOp::create(*this, type, value);
}

Value TensorBuilder::convert(Value tensor, Type elementType, bool isUnsigned) {
  if (getElementTypeOrSelf(tensor) == elementType)
    return tensor;
  return map(tensor, elementType, [&](ValueRange elements) {
    return convertScalar(elements.front(), elementType, isUnsigned);
  });
}

Value TensorBuilder::addScalars(Value lhs, Value rhs) {
  if (isa<FloatType>(lhs.getType()))
    return arith::AddFOp::create(*this, lhs, rhs);
  return arith::AddIOp::create(*this, lhs, rhs);
}

Value TensorBuilder::combine(Operation *combiner, ValueRange operands) {
  Operation *cloned = clone(*combiner);
  cloned->setOperands(operands);
  return cloned->getResult(0);
}

Matmul TensorBuilder::matmul(MatmulOperand lhs, MatmulOperand rhs,
                             Type accumulatorType) {
  Extents shape = getShape(lhs.value);
  Value init =
      zeros({shape[0], shape[1], getShape(rhs.value)[1]}, accumulatorType);
  SmallVector<Value> inputs = {lhs.value, rhs.value};
  if (lhs.scales)
    inputs.append({lhs.scales, rhs.scales});

  auto body = [&](ValueRange elements) -> Value {
    auto getFactor = [&](unsigned number,
                         const MatmulOperand &operand) -> Value {
      Value code =
          convertScalar(elements[number], accumulatorType, operand.isUnsigned);
      if (!operand.scales)
        return code;
      return arith::MulFOp::create(
          *this, code, convertScalar(elements[number + 2], accumulatorType));
    };
    Value a = getFactor(0, lhs), b = getFactor(1, rhs);
    if (!isa<FloatType>(accumulatorType))
      return addScalars(elements.back(), arith::MulIOp::create(*this, a, b));
    // A matrix unit does not round the product either.
    auto flags = arith::FastMathFlags::contract;
    return arith::AddFOp::create(*this, elements.back(),
                                 arith::MulFOp::create(*this, a, b, flags),
                                 flags);
  };
  linalg::GenericOp op = generic(
      inputs, init, Matmul::getMaps(getContext(), lhs.scales != nullptr), body);
  return {{op, lhs, rhs}, shape[0], shape[1], getShape(rhs.value)[1], shape[2]};
}
