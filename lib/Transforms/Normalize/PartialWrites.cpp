//===- PartialWrites.cpp - Ops that keep some of their destination --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// A kernel computes every element of its result. So an op that writes only some
// becomes a choice, for each element, between the new value and the old one.

#include "Transforms/Builders.h"
#include "Transforms/Matchers.h"
#include "Transforms/Normalize/Patterns.h"
#include "Transforms/PassDetail.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

using linalg::GenericOp;
using Predicate = arith::CmpIPredicate;

namespace {
/// Along one dimension of a destination, a write reaches `offset + i * stride`
/// for each index `i` of the source's dimension `sourceDim`, or for 0 alone.
struct Axis {
  OpFoldResult offset, stride;
  std::optional<unsigned> sourceDim;
};

/// The `i` that an axis takes to some position, and whether there is one.
struct Preimage {
  Value index, exists;
};
} // namespace

/// Solves `offset + i * stride = position` for `i` in [0, size), and gives 0 if
/// that fails, or `size` if that is dynamic. Only the case that applies
/// survives for a constant stride.
static Preimage invertAxis(LocBuilder &builder, const Axis &axis,
                           OpFoldResult count, Value position) {
  auto compare = [&](Value lhs, Predicate predicate, Value rhs) {
    return builder.createOrFold<arith::CmpIOp>(predicate, lhs, rhs);
  };
  auto select = [&](Value condition, Value lhs, Value rhs) {
    return builder.createOrFold<arith::SelectOp>(condition, lhs, rhs);
  };
  Location loc = builder.getLoc();
  Value offset = getValueOrCreateConstantIndexOp(builder, loc, axis.offset);
  Value stride = getValueOrCreateConstantIndexOp(builder, loc, axis.stride);
  Value size = getValueOrCreateConstantIndexOp(builder, loc, count);
  Value zero = createIndex(builder, 0), one = createIndex(builder, 1);

  // A position before the first wraps around to a large distance.
  Value goesBack = compare(stride, Predicate::slt, zero);
  Value ahead = arith::SubIOp::create(builder, position, offset);
  Value distance =
      select(goesBack, arith::SubIOp::create(builder, offset, position), ahead);
  stride = select(goesBack, builder.createOrFold<arith::SubIOp>(zero, stride),
                  stride);

  // With a stride of 0, every element goes to one place, and the last stays.
  Value standsStill = compare(stride, Predicate::eq, zero);
  stride = select(standsStill, one, stride);
  Value index = arith::DivUIOp::create(builder, distance, stride);
  Value isInRange =
      compare(index, Predicate::ult, select(standsStill, one, size));
  Value isOnStride = compare(arith::RemUIOp::create(builder, distance, stride),
                             Predicate::eq, zero);
  index =
      select(standsStill, builder.createOrFold<arith::SubIOp>(size, one),
             isa<Value>(count) ? arith::MinUIOp::create(builder, index, size)
                               : select(isInRange, index, zero));
  return {index, arith::AndIOp::create(builder, isInRange, isOnStride)};
}

/// `destination` with `source` written into it along `axes`.
/// Two axes with the same source dimension make a diagonal.
static Value overwrite(LocBuilder &builder, Value destination, Value source,
                       ArrayRef<Axis> axes) {
  ArrayRef<int64_t> shape = getShape(source);
  if (llvm::is_contained(shape, 0))
    return destination;
  // A source that may be empty gets a spare element, for the misses to read.
  SmallVector<OpFoldResult> sizes, low(shape.size(), builder.getIndexAttr(0)),
      high;
  for (auto [dim, size] : llvm::enumerate(shape)) {
    sizes.push_back(createSize(builder, source, dim));
    high.push_back(builder.getIndexAttr(ShapedType::isDynamic(size)));
  }
  if (ShapedType::isDynamicShape(shape))
    source = tensor::PadOp::create(
        builder, Type(), source, low, high,
        arith::ConstantOp::create(
            builder, builder.getZeroAttr(getElementTypeOrSelf(source)))
            .getResult());
  auto choose = [&](ValueRange old) -> Value {
    Value isWritten = arith::ConstantIntOp::create(builder, 1, /*width=*/1);
    auto require = [&](Value condition) {
      isWritten = arith::AndIOp::create(builder, isWritten, condition);
    };
    SmallVector<Value> indices(shape.size());
    for (auto [dim, axis] : llvm::enumerate(axes)) {
      Preimage preimage = invertAxis(builder, axis,
                                     axis.sourceDim ? sizes[*axis.sourceDim]
                                                    : builder.getIndexAttr(1),
                                     linalg::IndexOp::create(builder, dim));
      require(preimage.exists);
      if (!axis.sourceDim)
        continue;
      if (Value other = std::exchange(indices[*axis.sourceDim], preimage.index))
        require(arith::CmpIOp::create(builder, Predicate::eq, other,
                                      preimage.index));
    }
    return arith::SelectOp::create(
        builder, isWritten, tensor::ExtractOp::create(builder, source, indices),
        old[0]);
  };
  Value empty =
      createEmptyLike(builder, destination, getElementTypeOrSelf(destination));
  return createElementwise(builder, accessDirectly(destination), empty, choose);
}

static LogicalResult generalizeInsertSlice(tensor::InsertSliceOp op,
                                           PatternRewriter &rewriter) {
  if (updatesCarriedTensor(op))
    return rewriter.notifyMatchFailure(op, "its loop can write it in place");
  if (!op.getSourceType().hasStaticShape() &&
      (!op.getStrides().empty() ||
       llvm::is_contained(op.getStaticStrides(), 0) ||
       !op.getType().getElementType().isIntOrIndexOrFloat()))
    return rewriter.notifyMatchFailure(
        op,
        "a dynamic source needs static strides that are not 0, and numbers");
  SmallVector<Axis> axes;
  llvm::SmallBitVector dropped = op.getDroppedDims();
  unsigned sourceDim = 0;
  for (auto [dim, offset, stride] :
       llvm::enumerate(op.getMixedOffsets(), op.getMixedStrides()))
    axes.push_back({offset, stride,
                    dropped[dim] ? std::nullopt : std::optional(sourceDim++)});
  LocBuilder builder(op.getLoc(), rewriter);
  rewriter.replaceOp(op,
                     overwrite(builder, op.getDest(), op.getSource(), axes));
  return success();
}

/// pad(x) { f(indices) } -> overwrite(generate { f(indices) }, x)
static LogicalResult generalizeComputedPad(tensor::PadOp op,
                                           PatternRewriter &rewriter) {
  if (op.getConstantPaddingValue() || !op.getSourceType().hasStaticShape() ||
      !op.getResultType().hasStaticShape())
    return rewriter.notifyMatchFailure(op, "one value, or a dynamic shape");
  LocBuilder builder(op.getLoc(), rewriter);
  auto padding =
      tensor::GenerateOp::create(builder, op.getType(), ValueRange());
  rewriter.cloneRegionBefore(op.getRegion(), padding.getBody(),
                             padding.getBody().end());
  SmallVector<Axis> axes;
  for (auto [dim, low] : llvm::enumerate(op.getMixedLowPad()))
    axes.push_back({low, builder.getIndexAttr(1), dim});
  rewriter.replaceOp(op, overwrite(builder, padding, op.getSource(), axes));
  return success();
}

/// The axes of a result map in which each index is `offset + loop * stride`.
/// The source's dimensions are the loops that the map uses, in order.
static std::optional<SmallVector<Axis>> getAxes(AffineMap map) {
  if (getLeastDivisor(map))
    return std::nullopt;
  map = compressUnusedDims(map);
  Builder builder(map.getContext());
  SmallVector<int64_t> zeros(map.getNumDims(), 0), ones(map.getNumDims(), 1);
  SmallVector<Axis> axes;
  for (unsigned dim : llvm::seq(map.getNumResults())) {
    AffineMap index = map.getSubMap(dim);
    llvm::SmallBitVector loops = ~getUnusedDimsBitVector(index);
    if (loops.count() > 1 || !index.getResult(0).isPureAffine())
      return std::nullopt;
    int64_t offset = index.compose(zeros)[0];
    axes.push_back({builder.getIndexAttr(offset),
                    builder.getIndexAttr(index.compose(ones)[0] - offset),
                    std::nullopt});
    if (loops.any())
      axes.back().sourceDim = loops.find_first();
  }
  return axes;
}

/// generic outs(init[map]) -> overwrite(init, generic outs(copy(init[map])))
///
/// For example, with the result map `(i) -> (i, 0)` the generic computes a
/// vector, which then replaces column 0 of the init.
static LogicalResult separatePartialResult(GenericOp op,
                                           PatternRewriter &rewriter) {
  if (!op.hasPureTensorSemantics() || op.hasDynamicShape())
    return rewriter.notifyMatchFailure(op, "not on tensors of static shape");
  for (OpResult result : op->getResults()) {
    OpOperand *init = op.getTiedOpOperand(result);
    AffineMap map = op.getMatchingIndexingMap(init);
    std::optional<SmallVector<Axis>> axes =
        coversTensor(map, result) ? std::nullopt : getAxes(map);
    if (!axes)
      continue;

    LocBuilder builder(op.getLoc(), rewriter);
    AffineMap loops = builder.getMultiDimIdentityMap(op.getNumLoops())
                          .dropResults(getUnusedDimsBitVector(map));
    Value whole = init->get();
    Value empty = tensor::EmptyOp::create(
        builder, loops.compose(op.getStaticLoopRanges()),
        getElementTypeOrSelf(whole));
    Value part =
        createElementwise(builder, MappedTensor{whole, compressUnusedDims(map)},
                          empty, [](ValueRange element) { return element[0]; });

    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    maps[init->getOperandNumber()] = loops;
    auto dense = cast<GenericOp>(builder.clone(*op));
    dense.setIndexingMapsAttr(builder.getAffineMapArrayAttr(maps));
    dense->setOperand(init->getOperandNumber(), part);
    SmallVector<Value> results = dense.getResults();
    Value &written = results[result.getResultNumber()];
    written.setType(part.getType());
    written = overwrite(builder, whole, written, *axes);
    rewriter.replaceOp(op, results);
    return success();
  }
  return rewriter.notifyMatchFailure(op, "no result is written along axes");
}

void transforms::populateNormalizePartialWritePatterns(
    RewritePatternSet &patterns) {
  patterns.add(generalizeInsertSlice);
  patterns.add(generalizeComputedPad);
  patterns.add(separatePartialResult);
}
