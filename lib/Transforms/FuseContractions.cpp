//===- FuseContractions.cpp - Contractions and sums on codes --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Bodies/RaiseDequantize.h"
#include "Transforms/Conditions.h"
#include "Transforms/Grid/Codes.h"
#include "Transforms/Grid/QuantizedView.h"
#include "Transforms/PassDetail.h"
#include "Transforms/Wording.h"

#include "QDQ/Dialect/QDQ/Scalars.h"
#include "QDQ/Dialect/QDQ/Sizes.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/Transforms/Transforms.h"

#include <cmath>
#include <limits>

namespace qdq {
#define GEN_PASS_DEF_FUSECONTRACTIONSPASS
#include "QDQ/Transforms/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

using Part = Grid::Part;

//===----------------------------------------------------------------------===//
// Conditions
//===----------------------------------------------------------------------===//

SmallVector<OpOperand *, 2> transforms::getFactors(const Reduction &reduction) {
  if (!isa<arith::AddFOp>(reduction.combiner))
    return {};
  SmallVector<Value, 2> terms = {reduction.term};
  if (auto product = reduction.term.getDefiningOp<arith::MulFOp>())
    terms = product->getOperands();
  SmallVector<OpOperand *, 2> factors;
  for (Value term : terms) {
    if (auto extension = term.getDefiningOp<arith::ExtFOp>())
      term = extension.getIn();
    OpOperand *input = getInputOf(reduction.op, term);
    if (!input || !isa<RankedTensorType>(input->get().getType()))
      return {};
    factors.push_back(input);
  }
  return factors;
}

namespace {
/// An operand of a reduction, as codes whose parameters are the same throughout
/// each sum.
struct CodedFactor {
  QuantizedView view;
  AffineMap map;

  AffineMap getParameterMap() const { return view.grid.getParameterMap(map); }
};

struct Fusion {
  SmallVector<CodedFactor, 2> factors;
  Type accumulatorType;
};
} // namespace

static llvm::Expected<CodedFactor> findFactor(const Reduction &reduction,
                                              OpOperand *operand) {
  llvm::Expected<QuantizedView> view =
      QuantizedView::find(operand->get(), QuantizedView::Fit::Loose);
  if (!view)
    return view.takeError();
  AffineMap map =
      linalg::GenericOp(reduction.op).getMatchingIndexingMap(operand);
  SmallVector<AffineExpr> loops;
  for (unsigned dim : view->grid.getVaryingDims()) {
    AffineExpr loop = map.getResult(dim);
    if (!reduction.getResultMap().getResultPosition(loop) ||
        llvm::is_contained(loops, loop))
      return makeError("its scale varies along dimension {0}, which is summed "
                       "over",
                       dim);
    loops.push_back(loop);
  }
  if (llvm::Error error = view->grid.removeBlocks())
    return error;
  return CodedFactor{std::move(*view), map};
}

/// The rules of `qdq.contract` that a linalg op need not keep.
static llvm::Error checkContractRules(const Reduction &reduction,
                                      ArrayRef<CodedFactor> factors) {
  if (linalg::GenericOp(reduction.op).getNumDpsInputs() != 2 &&
      !inversePermutation(concatAffineMaps(
          {factors[0].map, factors[1].map, reduction.getResultMap()},
          reduction.op->getContext())))
    return makeError("a third operand gives a loop its size");
  for (const CodedFactor &factor : factors) {
    const Grid &grid = factor.view.grid;
    if (!hasWindowIndices(factor.map))
      return makeError("an operand is not read through a plain window");
    if (grid.storageType.isInteger(32))
      return makeError("an operand has 32-bit codes");
    if (isa<FloatType>(grid.storageType) !=
        isa<FloatType>(factors[0].view.grid.storageType))
      return makeError("it multiplies integer codes by float codes");
  }
  return llvm::Error::success();
}

/// The narrowest type that holds any sum of the factors' products.
static llvm::Expected<Type> chooseAccumulator(const Reduction &reduction,
                                              ArrayRef<CodedFactor> factors) {
  linalg::GenericOp op = reduction.op;
  Builder types(op);
  if (isa<FloatType>(factors[0].view.grid.storageType)) {
    for (const CodedFactor &factor : factors) {
      std::optional<Extremes> zeroPoints =
          factor.view.grid.getExtremes(Part::ZeroPoint);
      if (!zeroPoints || !zeroPoints->areZero())
        return makeError("float codes have a zero point");
    }
    return types.getF32Type();
  }

  double bound = 1;
  for (const CodedFactor &factor : factors)
    bound *= factor.view.grid.getGreatestOffset();
  // No tensor in memory has as many elements as this.
  constexpr double kMaxElements = 0x1p40;
  auto getGreatest = [&](const Extent &size) {
    return size.getMax() < Extent::kMaxSymbol ? size.getMax() : kMaxElements;
  };
  double numTerms = 1, numSymbolic = 1;
  SmallVector<unsigned> reduced;
  op.getReductionDims(reduced);
  SmallVector<int64_t> sizes = op.getStaticLoopRanges();
  for (unsigned loop : reduced) {
    if (ShapedType::isStatic(sizes[loop]))
      numTerms *= sizes[loop];
    else
      numSymbolic *= getGreatest(SizeAnalysis(op).getLoopSize(op, loop));
  }
  bound *= numTerms * std::min(numSymbolic, kMaxElements);
  if (bound <= llvm::maxIntN(32))
    return types.getI32Type();
  if (bound < 0x1p63)
    return types.getI64Type();
  return makeError("the sum could overflow 64 bits");
}

/// Whether f32 has all its digits for each magnitude in a range. False for NaN.
static bool isNormal(double least, double greatest) {
  return least >= std::numeric_limits<float>::min() &&
         greatest <= std::numeric_limits<float>::max();
}

/// Each product of scales and multipliers is a new f32 value. If it overflowed
/// or lost its digits, the result would be off by more than a rounding.
static llvm::Error checkScales(ArrayRef<CodedFactor> factors) {
  double least = 1, greatest = 1;
  for (const CodedFactor &factor : factors) {
    std::optional<Extremes> scales = factor.view.grid.getExtremes(Part::Scale);
    if (scales && !scales->areFinite)
      return makeError("a scale is not finite");
    double multiplier = std::abs(factor.view.multiplier);
    double low = multiplier * (scales ? scales->leastMagnitude : 1);
    double high = multiplier * (scales ? scales->getGreatestMagnitude() : 1);
    if (multiplier != 1 &&
        !(isNormal(multiplier, multiplier) && isNormal(low, high)))
      return makeError("multiplying a scale by {0} leaves f32's normal range",
                       formatNumber(factor.view.multiplier));
    least *= low;
    greatest *= high;
  }
  if (!isNormal(least, greatest))
    return makeError("the product of the scales is outside f32's normal range");
  return llvm::Error::success();
}

static llvm::Expected<Fusion> planFusion(const Reduction &reduction) {
  SmallVector<OpOperand *, 2> operands = getFactors(reduction);
  if (operands.empty() || !reduction.startsFromZero())
    return makeError("it is not a float sum that starts from zero");
  if (reduction.term.getType().getIntOrFloatBitWidth() > 32)
    return makeError("it is wider than f32");
  bool isContraction = operands.size() == 2;
  if (!isContraction && isPartOfNormalization(reduction.op, operands[0]->get()))
    return makeError("it is part of a softmax or a norm");

  Fusion fusion;
  for (auto [index, operand] : llvm::enumerate(operands)) {
    llvm::Expected<CodedFactor> factor = findFactor(reduction, operand);
    if (!factor && isContraction)
      return addContext(index == 0 ? "left operand" : "right operand",
                        factor.takeError());
    if (!factor)
      return factor.takeError();
    fusion.factors.push_back(std::move(*factor));
  }
  if (isContraction)
    if (llvm::Error error = checkContractRules(reduction, fusion.factors))
      return error;
  if (llvm::Error error = checkScales(fusion.factors))
    return error;
  if (llvm::Error error = chooseAccumulator(reduction, fusion.factors)
                              .moveInto(fusion.accumulatorType))
    return error;
  return fusion;
}

llvm::Error transforms::checkFusion(const Reduction &reduction) {
  return planFusion(reduction).takeError();
}

//===----------------------------------------------------------------------===//
// Building
//===----------------------------------------------------------------------===//

static Factor buildFactor(LocBuilder &builder, const CodedFactor &factor) {
  const Grid &grid = factor.view.grid;
  Factor result{grid.signedness, factor.view.buildCodes(builder), factor.map};
  std::optional<Extremes> zeroPoints = grid.getExtremes(Part::ZeroPoint);
  if (zeroPoints && zeroPoints->areZero())
    return result;
  if (zeroPoints && zeroPoints->min == zeroPoints->max) {
    result.zeroPoint = createRank0(
        builder, getScalarConstant(createCode(builder, grid, zeroPoints->min)));
    return result;
  }
  result.zeroPoint = grid.build(builder, Part::ZeroPoint);
  if (!grid.isPerTensor())
    result.zeroPointMap = factor.getParameterMap();
  return result;
}

/// The sum of `factor`'s codes, less its zero point, over the loops of
/// `reduction`.
static Value buildSum(LocBuilder &builder, const Reduction &reduction,
                      const Factor &factor, Value zeros) {
  linalg::GenericOp op = reduction.op;
  unsigned position = getFactors(reduction)[0]->getOperandNumber();
  SmallVector<Value> inputs = op.getInputs();
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  inputs[position] = factor.codes;
  if (factor.zeroPoint) {
    inputs.push_back(factor.zeroPoint);
    maps.insert(maps.end() - 1, factor.zeroPointMap ? factor.zeroPointMap
                                                    : factor.map.getSubMap({}));
  }
  auto buildBody = [&](OpBuilder &, Location loc, ValueRange elements) {
    Value sum = elements.back();
    auto extend = [&](Value code) {
      return scalar::createExtend(builder, loc, code, sum.getType(),
                                  factor.signedness);
    };
    Value term = extend(elements[position]);
    if (factor.zeroPoint)
      term = arith::SubIOp::create(builder, term,
                                   extend(elements.drop_back().back()));
    linalg::YieldOp::create(builder, ArithBuilder(builder, loc).add(sum, term));
  };
  return linalg::GenericOp::create(builder, zeros.getType(), inputs, zeros,
                                   maps, op.getIteratorTypesArray(), buildBody)
      .getResult(0);
}

/// The scale of `view` times its multiplier, in f32.
static Value buildScale(LocBuilder &builder, const QuantizedView &view) {
  Type f32 = builder.getF32Type();
  Value scale = castFloats(builder, view.grid.build(builder, Part::Scale), f32);
  if (view.multiplier != 1) {
    Value multiplier = arith::ConstantOp::create(
        builder, builder.getF32FloatAttr(view.multiplier));
    scale = createElementwise(
        builder, accessDirectly(scale), createEmptyLike(builder, scale, f32),
        [&](ValueRange element) {
          return arith::MulFOp::create(builder, element[0], multiplier);
        });
  }
  return foldIfSmallConstant(builder, scale);
}

/// The scales by which to multiply the sums, in f32, as the result's indices
/// read them. Two scales become their product unless that is larger than both.
static SmallVector<MappedTensor> buildScales(LocBuilder &builder,
                                             const Reduction &reduction,
                                             ArrayRef<CodedFactor> factors) {
  AffineMap resultToLoops =
      inverseAndBroadcastProjectedPermutation(reduction.getResultMap());
  SmallVector<MappedTensor> scales;
  for (const CodedFactor &factor : factors)
    scales.push_back({buildScale(builder, factor.view),
                      factor.getParameterMap().compose(resultToLoops)});
  if (scales.size() == 1)
    return scales;

  const MappedTensor &wider =
      scales[scales[1].map.getNumResults() > scales[0].map.getNumResults()];
  AffineMap widerToResult = inverseAndBroadcastProjectedPermutation(wider.map);
  SmallVector<MappedTensor> operands;
  for (const MappedTensor &scale : scales) {
    operands.push_back({scale.tensor, scale.map.compose(widerToResult)});
    if (!operands.back().map.isProjectedPermutation())
      return scales;
  }
  Value product = createElementwise(
      builder, operands,
      createEmptyLike(builder, wider.tensor, builder.getF32Type()),
      [&](ValueRange elements) {
        return arith::MulFOp::create(builder, elements[0], elements[1]);
      });
  return {{foldIfSmallConstant(builder, product), wider.map}};
}

static Value rescale(LocBuilder &builder, Value sums,
                     SmallVector<MappedTensor> scales) {
  Type f32 = builder.getF32Type();
  Value empty = createEmptyLike(builder, sums, f32);
  if (getElementTypeOrSelf(sums) != f32)
    sums = createElementwise(
        builder, accessDirectly(sums), empty, [&](ValueRange sum) {
          return arith::SIToFPOp::create(builder, f32, sum[0]);
        });
  scales.insert(scales.begin(), accessDirectly(sums));
  return createElementwise(builder, scales, empty, [&](ValueRange elements) {
    Value scale = elements[1];
    if (elements.size() == 3)
      scale = arith::MulFOp::create(builder, scale, elements[2]);
    return arith::MulFOp::create(builder, elements[0], scale);
  });
}

namespace {
/// sum(dequantize(a) * dequantize(b)) -> contract(a, b) * (scale_a * scale_b)
/// sum(dequantize(a))                 -> sum(a - zero_point) * scale
///
/// Reassociating: a scale that is the same throughout a sum is a common factor
/// of its terms. So is a constant that multiplies a dequantized operand.
struct ReduceCodes final : OpRewritePattern<linalg::GenericOp> {
  using Base::Base;

  LogicalResult matchAndRewrite(linalg::GenericOp op,
                                PatternRewriter &rewriter) const override {
    std::optional<Reduction> reduction = matchReduction(op);
    if (!reduction)
      return rewriter.notifyMatchFailure(op, "not a reduction");
    llvm::Expected<Fusion> fusion = planFusion(*reduction);
    if (!fusion)
      return refuse(rewriter, op, fusion.takeError());

    LocBuilder builder(op.getLoc(), rewriter);
    SmallVector<Location> locations = {op.getLoc()};
    SmallVector<Factor, 2> factors;
    for (const CodedFactor &factor : fusion->factors) {
      factors.push_back(buildFactor(builder, factor));
      locations.append(factor.view.locations);
    }
    Value zeros =
        createZerosLike(builder, reduction->getInit(), fusion->accumulatorType);
    LocBuilder fused(builder.getFusedLoc(locations), builder);
    Value sums = factors.size() == 1
                     ? buildSum(fused, *reduction, factors[0], zeros)
                     : ContractOp::create(fused, factors[0], factors[1], zeros,
                                          reduction->getResultMap());
    // The user may have chosen a schedule.
    if (factors.size() == 2)
      sums.getDefiningOp()->setDiscardableAttrs(
          op->getDiscardableAttrDictionary());
    Value reals = rescale(builder, sums,
                          buildScales(builder, *reduction, fusion->factors));
    rewriter.replaceOp(op,
                       castFloats(builder, reals, reduction->term.getType()));
    return success();
  }
};
} // namespace

/// Whether `operand` is a reshape between two elementwise ops that follow an
/// integer sum, as in `add(reshape(scale(sums)), bias)`. Moving the reshape
/// after the add lets the two fuse.
template <typename Reshape>
static bool interruptsEpilogue(OpOperand *operand) {
  auto reshape = operand->get().getDefiningOp<Reshape>();
  linalg::GenericOp user = matchElementwise(operand->getOwner());
  if (!reshape || !reshape->hasOneUse() || !user ||
      !user.getMatchingIndexingMap(operand).isIdentity())
    return false;
  // Moving a reshape down puts the inverse reshape on the other operands. That
  // would never end for a collapse and an expansion that are about to fold, or
  // for `add(expand(a), b)` where `b` follows a sum too.
  if (isa_and_present<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(
          reshape.getSrc().getDefiningOp()) ||
      (isa<tensor::ExpandShapeOp>(*reshape) &&
       llvm::count_if(user.getInputs(), followsAccumulator) > 1))
    return false;
  return followsAccumulator(reshape.getSrc());
}

void qdq::populateFuseContractionsPatterns(RewritePatternSet &patterns) {
  patterns.add<ReduceCodes>(patterns.getContext());
  populateRaiseDequantizePatterns(patterns);
  // A grouped convolution merges its groups before the bias, and a mean gets
  // its dimensions back before the division. Reshaping last leaves the epilogue
  // in one piece.
  linalg::populateFoldReshapeOpsByExpansionPatterns(
      patterns, interruptsEpilogue<tensor::CollapseShapeOp>);
  linalg::populateFoldReshapeOpsByCollapsingPatterns(
      patterns, interruptsEpilogue<tensor::ExpandShapeOp>);
  tensor::populateFoldTensorEmptyPatterns(patterns);
}

namespace {
struct FuseContractionsPass final
    : qdq::impl::FuseContractionsPassBase<FuseContractionsPass> {
  void runOnOperation() override {
    if (failed(applyPatterns(getOperation(), populateFuseContractionsPatterns)))
      signalPassFailure();
  }
};
} // namespace
