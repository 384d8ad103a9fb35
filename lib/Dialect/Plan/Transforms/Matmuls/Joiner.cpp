//===- Joiner.cpp - Computes tensors side by side with one set of ops -----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Plan/Transforms/Matmuls/Joiner.h"

#include "Analysis/OpSemantics.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace qdq;
using linalg::GenericOp;

unsigned qdq::findOuterDim(ArrayRef<Extent> shape, ArrayRef<int64_t> group) {
  return *llvm::find_if(group.drop_back(),
                        [&](int64_t dim) { return shape[dim] != 1; });
}

/// Whether `test` holds between the op of the first part and each of theirs.
template <typename Op>
static bool allMatch(ArrayRef<Value> parts, function_ref<bool(Op, Op)> test) {
  return llvm::all_of(parts, [&](Value part) {
    return test(parts.front().getDefiningOp<Op>(), part.getDefiningOp<Op>());
  });
}

static SmallVector<Value, 4> getOperands(ArrayRef<Value> parts,
                                         unsigned number) {
  return llvm::map_to_vector<4>(parts, [&](Value part) {
    return part.getDefiningOp()->getOperand(number);
  });
}

Joiner::Joiner(ArrayRef<Operation *> reductions, ConstantSizes &constants,
               bool spreadsLiterals)
    : reductions(reductions), constants(constants),
      spreadsLiterals(spreadsLiterals), builder(reductions.front()) {
  builder.setInsertionPointToEnd(&draft);
}

bool Joiner::require(Value value, unsigned depth) {
  constexpr unsigned kMaxDepth = 32;
  Operation *op = value.getDefiningOp();
  if (!op || op->isBeforeInBlock(reductions.front()) || moved.contains(op))
    return true;
  // That rules out a cycle, and keeps other matmuls where they are.
  if (depth == kMaxDepth || !isPure(op) || Contraction::match(op))
    return false;
  SetVector<Value> needed(llvm::from_range, op->getOperands());
  getUsedValuesDefinedAbove(op->getRegions(), needed);
  return llvm::all_of(needed,
                      [&](Value own) { return require(own, depth + 1); }) &&
         moved.insert(op);
}

void Joiner::commit() {
  Operation *first = reductions.front();
  for (Operation *op : moved)
    op->moveBefore(first);
  first->getBlock()->getOperations().splice(first->getIterator(),
                                            draft.getOperations());
}

Value Joiner::join(ArrayRef<Value> parts, unsigned dim) {
  Extents shape = getShape(parts.front());
  Extent total;
  for (Value part : parts) {
    Extents own = getShape(part);
    if (own.size() != shape.size() || !own[dim].isNumber() ||
        getElementTypeOrSelf(part) != getElementTypeOrSelf(parts.front()))
      return {};
    total += std::exchange(own[dim], shape[dim]);
    if (own != shape)
      return {};
  }
  shape[dim] = total;

  auto isCompact = [&](Value part) { return constants.isCompact(part); };
  if (llvm::none_of(parts, isCompact) && --budget >= 0)
    if (Value whole = joinOps(parts, dim, shape))
      return whole;
  // Anything else would be stored at a greater size than it has now.
  auto isCheapToStore = [&](Value part) {
    return isCompact(part) || matchPattern(part, m_Constant()) ||
           getProduct(shape) == total;
  };
  if (!llvm::all_of(parts, isCheapToStore) ||
      !llvm::all_of(parts, [&](Value part) { return require(part); }))
    return {};
  builder.setLoc(builder.getUnknownLoc());
  return builder.concat(parts, dim);
}

Value Joiner::joinOps(ArrayRef<Value> parts, unsigned dim,
                      const Extents &shape) {
  Operation *first = parts.front().getDefiningOp();
  SmallVector<Location> locs;
  for (Value part : parts) {
    Operation *op = part.getDefiningOp();
    if (!op || op->getName() != first->getName() || op->getNumResults() != 1 ||
        plan::isStored(op) || isScheduledMatmul(op) ||
        (isReduction(op) && !llvm::is_contained(reductions, op)))
      return {};
    locs.push_back(op->getLoc());
  }

  auto sharesGroups = [](auto lhs, auto rhs) {
    return lhs.getReassociation() == rhs.getReassociation();
  };
  Type type = getElementTypeOrSelf(parts.front());
  Value whole =
      TypeSwitch<Operation *, Value>(first)
          .Case([&](tensor::EmptyOp) { return builder.empty(shape, type); })
          .Case([&](arith::ConstantOp) -> Value {
            auto elements = llvm::map_to_vector(parts, [](Value part) {
              SplatElementsAttr splat;
              return matchPattern(part, m_Constant(&splat))
                         ? splat.getSplatValue<TypedAttr>()
                         : nullptr;
            });
            if (!elements.front() || !llvm::all_equal(elements))
              return {};
            return builder.splat(shape, elements.front());
          })
          .Case([&](linalg::FillOp fill) -> Value {
            if (!llvm::all_equal(getOperands(parts, 0)) ||
                !require(fill.value()))
              return {};
            return linalg::FillOp::create(builder, fill.value(),
                                          builder.empty(shape, type))
                .getResult(0);
          })
          .Case([&](GenericOp) { return joinGenerics(parts, dim); })
          .Case([&](tensor::ExpandShapeOp op) -> Value {
            unsigned source = op.getCorrespondingSourceDim(dim);
            SmallVector<ReassociationIndices, 4> groups =
                op.getReassociationIndices();
            if (groups.empty() ||
                !allMatch<tensor::ExpandShapeOp>(parts, sharesGroups) ||
                findOuterDim(shape, groups[source]) != dim)
              return {};
            Value joined = join(getOperands(parts, 0), source);
            if (!joined)
              return {};
            return tensor::ExpandShapeOp::create(
                builder, plan::getTensorType(shape, type), joined, groups,
                plan::createSizes(builder, builder.getLoc(), shape));
          })
          .Case([&](tensor::CollapseShapeOp op) -> Value {
            if (!allMatch<tensor::CollapseShapeOp>(parts, sharesGroups))
              return {};
            unsigned source = findOuterDim(getShape(op.getSrc()),
                                           op.getReassociationIndices()[dim]);
            for (Value part : getOperands(parts, 0))
              source = std::min(
                  source, findOuterDim(getShape(part),
                                       op.getReassociationIndices()[dim]));
            Value joined = join(getOperands(parts, 0), source);
            if (!joined)
              return {};
            return tensor::CollapseShapeOp::create(
                builder, plan::getTensorType(shape, type), joined,
                op.getReassociationIndices());
          })
          .Case([&](tensor::ExtractSliceOp) -> Value {
            // Only the cut that ends a short last block of K.
            auto keepsFront = [&](tensor::ExtractSliceOp,
                                  tensor::ExtractSliceOp op) {
              return op.hasZeroOffset() && op.hasUnitStride() &&
                     op.getDroppedDims().none() &&
                     getShape(op.getSource())[dim] == getShape(op)[dim];
            };
            Value joined = allMatch<tensor::ExtractSliceOp>(parts, keepsFront)
                               ? join(getOperands(parts, 0), dim)
                               : nullptr;
            return joined ? builder.slice(joined, Extents(shape.size()), shape)
                          : nullptr;
          })
          .Default(Value());
  if (whole)
    whole.getDefiningOp()->setLoc(builder.getFusedLoc(locs));
  return whole;
}

/// Repeats each of the `scalars` along its part, as a scale for each tensor
/// becomes one for each channel.
Value Joiner::joinScalars(ArrayRef<Value> scalars, ArrayRef<Value> parts,
                          unsigned dim) {
  Parts vectors;
  builder.setLoc(builder.getUnknownLoc());
  for (auto [scalar, part] : llvm::zip_equal(scalars, parts)) {
    if (!isa<ShapedType>(scalar.getType()) || getNumElements(scalar) != 1 ||
        !require(scalar))
      return {};
    SmallVector<AffineExpr> origin(getShape(scalar).size(),
                                   builder.getAffineConstantExpr(0));
    vectors.push_back(
        builder.copy(scalar, AffineMap::get(1, 0, origin, builder.getContext()),
                     getShape(part)[dim]));
  }
  return builder.concat(vectors, 0);
}

bool Joiner::haveLikeBodies(GenericOp lhs, GenericOp rhs) const {
  DenseMap<Value, Value> twins;
  auto isLiteral = [&](Value value, GenericOp user) {
    return spreadsLiterals && value.getParentBlock() != user.getBody() &&
           value.getType().isIntOrFloat() &&
           value.getDefiningOp<arith::ConstantOp>();
  };
  return OperationEquivalence::isRegionEquivalentTo(
      &lhs.getRegion(), &rhs.getRegion(),
      [&](Value left, Value right) {
        return success(twins.lookup_or(left, left) == right ||
                       (left.getType() == right.getType() &&
                        isLiteral(left, lhs) && isLiteral(right, rhs)));
      },
      [&](Value left, Value right) { twins[left] = right; },
      OperationEquivalence::IgnoreLocations);
}

/// The uses in the body of `op` of values from outside, in their order.
/// Upstream's helper would find none for an op that is in no function yet.
static SmallVector<OpOperand *> listCaptures(Operation *op) {
  SmallVector<OpOperand *> uses;
  Block &body = op->getRegion(0).front();
  for (Operation &scalar : body)
    for (OpOperand &use : scalar.getOpOperands())
      if (use.get().getParentBlock() != &body)
        uses.push_back(&use);
  return uses;
}

/// Gives `whole` an input for each constant in which the parts' bodies differ.
bool Joiner::joinCaptures(GenericOp whole, ArrayRef<Value> parts,
                          unsigned dim) {
  auto captures = llvm::map_to_vector(
      parts, [](Value part) { return listCaptures(part.getDefiningOp()); });
  SmallVector<AffineMap> maps = whole.getIndexingMapsArray();
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(whole);
  builder.setLoc(builder.getUnknownLoc());
  for (auto [number, use] : llvm::enumerate(listCaptures(whole))) {
    Parts values;
    for (ArrayRef<OpOperand *> own : captures)
      values.push_back(own[number]->get());
    if (llvm::all_equal(values)) {
      if (!require(values.front()))
        return false;
      continue;
    }
    for (auto [value, part] : llvm::zip_equal(values, parts))
      value =
          builder.splat(getShape(part)[dim],
                        value.getDefiningOp<arith::ConstantOp>().getValue());
    unsigned position = whole.getNumDpsInputs();
    maps.insert(maps.begin() + position, maps.back().getSubMap(dim));
    whole.getInputsMutable().append(builder.concat(values, 0));
    use->set(whole.getBody()->insertArgument(position, use->get().getType(),
                                             whole.getLoc()));
  }
  whole.setIndexingMapsAttr(builder.getAffineMapArrayAttr(maps));
  whole->removeAttr(linalg::LinalgDialect::kMemoizedIndexingMapsAttrName);
  return true;
}

Value Joiner::joinGenerics(ArrayRef<Value> parts, unsigned dim) {
  auto first = parts.front().getDefiningOp<GenericOp>();
  SmallVector<AffineMap> maps = first.getIndexingMapsArray();
  auto loop = dyn_cast<AffineDimExpr>(maps.back().getResult(dim));
  auto isAlike = [&](GenericOp, GenericOp op) {
    NamedAttrList attributes[] = {first->getDiscardableAttrDictionary(),
                                  op->getDiscardableAttrDictionary()};
    for (NamedAttrList &own : attributes)
      own.erase(linalg::LinalgDialect::kMemoizedIndexingMapsAttrName);
    return op.getIndexingMapsArray() == maps &&
           attributes[0] == attributes[1] && haveLikeBodies(first, op);
  };
  if (!loop || first.hasIndexSemantics() ||
      !allMatch<GenericOp>(parts, isAlike))
    return {};

  SmallVector<Value> operands;
  for (auto [number, map] : llvm::enumerate(maps)) {
    Parts own = getOperands(parts, number);
    std::optional<unsigned> position = map.getResultPosition(loop);
    if (position &&
        !map.dropResult(*position).isFunctionOfDim(loop.getPosition())) {
      operands.push_back(join(own, *position));
    } else if (map.isFunctionOfDim(loop.getPosition())) {
      return {};
    } else if (llvm::all_equal(own)) {
      operands.push_back(require(own.front()) ? own.front() : nullptr);
    } else {
      operands.push_back(joinScalars(own, parts, dim));
      map = builder.getProjection(map.getNumDims(), loop.getPosition());
    }
    if (!operands.back())
      return {};
  }

  auto whole = cast<GenericOp>(builder.clone(*first));
  whole->setOperands(operands);
  whole.setIndexingMapsAttr(builder.getAffineMapArrayAttr(maps));
  whole.getResult(0).setType(cast<RankedTensorType>(operands.back().getType()));
  return joinCaptures(whole, parts, dim) ? whole.getResult(0) : Value();
}
