//===- ZeroPoints.cpp - Contractions of offset integers -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// linalg's quantized matmuls and convolutions generalize to sums of
// `(a - za) * (b - zb)` in 32 bits. Other front ends subtract beforehand.

#include "Transforms/Bodies/BodySlice.h"
#include "Transforms/Bodies/Element.h"
#include "Transforms/Matchers.h"
#include "Transforms/Normalize/Patterns.h"
#include "Transforms/PassDetail.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

using linalg::GenericOp;

namespace {
/// A factor, as codes less an offset that is the same throughout each sum.
struct OffsetCodes {
  CenteredCodes centered;
  /// In the place of its zero point, one that may be outside the codes' range.
  std::optional<Parameter> offset = {};
};

/// Builds what stands for one sum of products.
class ContractBuilder {
public:
  ContractBuilder(const Reduction &sum, PatternRewriter &rewriter)
      : sum(sum), op(sum.op), builder(op.getLoc(), rewriter),
        all(builder.getMultiDimIdentityMap(op.getNumLoops())),
        reduced(getUnusedDimsBitVector(sum.getResultMap())) {}

  Value build(const OffsetCodes &lhs, const OffsetCodes &rhs);

private:
  SmallVector<OpFoldResult> getSizes(AffineMap loops);
  Factor buildFactor(const CenteredCodes &centered);
  MappedTensor buildSum(const Factor &factor);
  Value countTerms();

  const Reduction &sum;
  GenericOp op;
  LocBuilder builder;
  AffineMap all;
  llvm::SmallBitVector reduced;
};
} // namespace

static std::optional<OffsetCodes> matchOffsetCodes(const Reduction &sum,
                                                   Value factor) {
  Element element(sum.op, factor);
  std::optional<CenteredCodes> centered = CenteredCodes::match(element);
  std::optional<Parameter> offset;
  if (!centered && isa_and_present<arith::SubIOp>(element.getDefiningOp())) {
    offset = element.getOperand(1).getParameter();
    if (offset)
      centered = CenteredCodes::match(element.getOperand(0));
  }
  auto isUniform = [&](const std::optional<Parameter> &parameter) {
    return !parameter || !parameter->getLoops().anyCommon(
                             getUnusedDimsBitVector(sum.getResultMap()));
  };
  if (!centered || !hasWindowIndices(centered->codes.map) ||
      !isUniform(centered->zeroPoint) || !isUniform(offset))
    return std::nullopt;
  return OffsetCodes{*centered, offset};
}

SmallVector<OpFoldResult> ContractBuilder::getSizes(AffineMap loops) {
  return llvm::map_to_vector(llvm::seq(loops.getNumResults()), [&](unsigned i) {
    return createLoopSize(builder, op, loops.getDimPosition(i));
  });
}

Factor ContractBuilder::buildFactor(const CenteredCodes &centered) {
  Factor factor{centered.signedness, centered.codes.tensor, centered.codes.map};
  if (!centered.zeroPoint)
    return factor;
  factor.zeroPointMap = all.dropResults(~centered.zeroPoint->getLoops());
  factor.zeroPoint = centered.buildZeroPoint(
      builder, inverseAndBroadcastProjectedPermutation(factor.zeroPointMap),
      getSizes(factor.zeroPointMap));
  if (factor.zeroPointMap.getNumResults() == 0)
    factor.zeroPointMap = {};
  return factor;
}

/// The sums of one factor alone, as the result's indices read them.
MappedTensor ContractBuilder::buildSum(const Factor &factor) {
  llvm::SmallBitVector unused = getUnusedDimsBitVector(factor.map) & ~reduced;
  if (factor.zeroPointMap)
    unused &= getUnusedDimsBitVector(factor.zeroPointMap);
  AffineMap kept = all.dropResults(unused | reduced);
  AffineMap window = all.dropResults(~reduced);
  auto fill = [&](AffineMap loops, Type type, int64_t value) {
    Value empty = tensor::EmptyOp::create(builder, getSizes(loops), type);
    Value scalar = arith::ConstantIntOp::create(builder, type, value);
    return linalg::FillOp::create(builder, scalar, empty).getResult(0);
  };
  Type type = sum.term.getType();
  SmallVector<Value> inputs = {factor.codes, fill(window, type, 0)};
  SmallVector<AffineMap> maps = {factor.map, window};
  if (factor.zeroPoint) {
    inputs.push_back(factor.zeroPoint);
    maps.push_back(factor.zeroPointMap ? factor.zeroPointMap
                                       : all.getSubMap({}));
  }
  maps.push_back(kept);
  for (AffineMap &map : maps)
    map = compressDims(map, unused);
  SmallVector<utils::IteratorType> iterators;
  for (auto [loop, iterator] : llvm::enumerate(op.getIteratorTypesArray()))
    if (!unused[loop])
      iterators.push_back(iterator);

  auto buildBody = [&](OpBuilder &, Location loc, ValueRange elements) {
    auto extend = [&](Value code) {
      return convertScalarToDtype(builder, loc, code, type,
                                  factor.signedness == Signedness::Unsigned);
    };
    ArithBuilder math(builder, loc);
    Value term = extend(elements[0]);
    if (factor.zeroPoint)
      term = math.sub(term, extend(elements[2]));
    linalg::YieldOp::create(builder, math.add(elements.back(), term));
  };
  Value zeros = fill(kept, type, 0);
  return {GenericOp::create(builder, zeros.getType(), inputs, zeros, maps,
                            iterators, buildBody)
              .getResult(0),
          kept.compose(
              inverseAndBroadcastProjectedPermutation(sum.getResultMap()))};
}

Value ContractBuilder::countTerms() {
  Value count = createIndex(builder, 1);
  for (OpFoldResult size : getSizes(all.dropResults(~reduced)))
    count = builder.createOrFold<arith::MulIOp>(
        count, getValueOrCreateConstantIndexOp(builder, op.getLoc(), size));
  return builder.createOrFold<arith::IndexCastOp>(sum.term.getType(), count);
}

/// sum((a - u) * (b - v)) = sum(a * b) - u * sum(b) - v * sum(a) + K * u * v
Value ContractBuilder::build(const OffsetCodes &lhs, const OffsetCodes &rhs) {
  Factor left = buildFactor(lhs.centered), right = buildFactor(rhs.centered);
  auto contract = ContractOp::create(builder, left, right, sum.getInit(),
                                     sum.getResultMap());
  contract->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  if (!lhs.offset && !rhs.offset)
    return contract;

  AffineMap toLoops =
      inverseAndBroadcastProjectedPermutation(sum.getResultMap());
  SmallVector<MappedTensor> inputs = {accessDirectly(contract)};
  SmallVector<Parameter, 2> offsets;
  for (auto [offset, other] :
       {std::pair(lhs.offset, right), std::pair(rhs.offset, left)}) {
    if (!offset)
      continue;
    offsets.push_back(*offset);
    inputs.append({offset->read(builder, toLoops), buildSum(other)});
  }
  Value count = countTerms();
  Type type = sum.term.getType();
  auto correct = [&](ValueRange elements) {
    ArithBuilder math(builder, op.getLoc());
    Value result = elements[0], last = count;
    for (auto [number, offset] : llvm::enumerate(offsets)) {
      Value wide = offset.convert(builder, elements[2 * number + 1], type);
      result = math.sub(result, math.mul(wide, elements[2 * number + 2]));
      last = math.mul(last, wide);
    }
    return offsets.size() == 2 ? math.add(result, last) : result;
  };
  return createElementwise(builder, inputs,
                           createEmptyLike(builder, contract, type), correct);
}

/// sum((a - za) * (b - zb)) -> contract(a, za, b, zb)
///
/// Exact, even where the sum wraps.
static LogicalResult recognizeContract(GenericOp op,
                                       PatternRewriter &rewriter) {
  std::optional<Reduction> sum = matchReduction(op);
  auto product = sum ? sum->term.getDefiningOp<arith::MulIOp>() : nullptr;
  if (!product || !isa<arith::AddIOp>(sum->combiner) ||
      !sum->startsFromZero() ||
      !(product.getType().isInteger(32) || product.getType().isInteger(64)))
    return rewriter.notifyMatchFailure(op, "not an i32 or i64 contraction");
  std::optional<OffsetCodes> lhs = matchOffsetCodes(*sum, product.getLhs());
  std::optional<OffsetCodes> rhs = matchOffsetCodes(*sum, product.getRhs());
  if (!lhs || !rhs)
    return rewriter.notifyMatchFailure(op, "a factor is not offset codes");

  const MappedTensor &left = lhs->centered.codes, &right = rhs->centered.codes;
  auto isPlain = [&](Value factor, const MappedTensor &codes) {
    Operation *cast = factor.getDefiningOp();
    OpOperand *input = isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(cast)
                           ? getInputOf(op, cast->getOperand(0))
                           : nullptr;
    return input && input->get() == codes.tensor;
  };
  if (isPlain(product.getLhs(), left) && isPlain(product.getRhs(), right))
    return rewriter.notifyMatchFailure(op, "it multiplies codes as they are");
  if ((left.tensor == right.tensor && left.map == right.map) ||
      !inversePermutation(concatAffineMaps(
          {left.map, right.map, sum->getResultMap()}, op.getContext())))
    return rewriter.notifyMatchFailure(op, "a square, or a loop has no size");
  rewriter.replaceOp(op, ContractBuilder(*sum, rewriter).build(*lhs, *rhs));
  return success();
}

void transforms::populateNormalizeZeroPointPatterns(
    RewritePatternSet &patterns) {
  patterns.add(recognizeContract);
}
