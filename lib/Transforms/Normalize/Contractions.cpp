//===- Contractions.cpp - One body for every contraction ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// A matrix unit computes `out += extend(a) * extend(b)`. These patterns move
// all else out of the body, into elementwise ops that kernels then inline
// again.

#include "Transforms/Bodies/BodySlice.h"
#include "Transforms/Checks/Ranges.h"
#include "Transforms/Matchers.h"
#include "Transforms/Normalize/Patterns.h"
#include "Transforms/PassDetail.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"

#include <list>

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

using linalg::GenericOp;
using Loops = llvm::SmallBitVector;

static bool isProduct(Operation *op) {
  return isa_and_present<arith::MulFOp, arith::MulIOp>(op);
}

static std::optional<Reduction> matchSum(GenericOp op) {
  std::optional<Reduction> sum = matchReduction(op);
  return sum && isa<arith::AddFOp, arith::AddIOp>(sum->combiner) ? sum
                                                                 : std::nullopt;
}

/// The loops that change `scalar`, and that run more than once.
static Loops getLoops(GenericOp op, Value scalar) {
  Loops loops = ~BodySlice(op, scalar).unusedLoops;
  for (auto [loop, size] : llvm::enumerate(op.getStaticLoopRanges()))
    loops[loop] = loops[loop] && size != 1;
  return loops;
}

/// Whether both factors change along every reduced loop.
static bool shareSum(const Reduction &sum, const Loops &lhs, const Loops &rhs) {
  Loops reduced = getUnusedDimsBitVector(sum.getResultMap());
  for (auto [loop, size] :
       llvm::enumerate(GenericOp(sum.op).getStaticLoopRanges()))
    reduced[loop] = reduced[loop] && size != 1;
  return reduced.any() && !reduced.test(lhs & rhs);
}

/// Whether each factor also has loops of its own: the rows and the columns.
static bool formMatmul(const Reduction &sum, const Loops &lhs,
                       const Loops &rhs) {
  return shareSum(sum, lhs, rhs) && lhs.test(rhs) && rhs.test(lhs);
}

//===----------------------------------------------------------------------===//
// A sum of products
//===----------------------------------------------------------------------===//

/// out = fma(a, b, out) -> out += a * b
/// out -= a * b         -> out += -a * b
///
/// Reassociating: any sum of products may or may not be fused.
static LogicalResult exposeSum(GenericOp op, PatternRewriter &rewriter) {
  Value yielded = getYielded(op);
  Operation *step = yielded ? yielded.getDefiningOp() : nullptr;
  if (!step || op.getNumReductionLoops() == 0)
    return rewriter.notifyMatchFailure(op, "not a reduction");
  Value out = op.getRegionOutputArgs()[0];
  LocBuilder builder(step->getLoc(), rewriter);
  builder.setInsertionPoint(step);
  Value lhs, rhs;
  if (auto fused = dyn_cast<math::FmaOp>(step); fused && fused.getC() == out) {
    lhs = fused.getA();
    rhs = fused.getB();
  } else if (isa<arith::SubFOp>(step) && step->getOperand(0) == out &&
             isProduct(step->getOperand(1).getDefiningOp())) {
    Operation *product = step->getOperand(1).getDefiningOp();
    lhs = arith::NegFOp::create(builder, product->getOperand(0));
    rhs = product->getOperand(1);
  } else {
    return rewriter.notifyMatchFailure(op, "it adds no product");
  }
  Value product = arith::MulFOp::create(builder, lhs, rhs);
  rewriter.modifyOpInPlace(op, [&] {
    rewriter.replaceOp(step, arith::AddFOp::create(builder, out, product));
  });
  return success();
}

/// Whether the product of two signed integers always fits their type.
static bool cannotWrap(Operation *product, bool isSigned) {
  unsigned width = product->getResult(0).getType().getIntOrFloatBitWidth();
  IntegerRanges ranges;
  ConstantIntRanges lhs = ranges.get(product->getOperand(0)),
                    rhs = ranges.get(product->getOperand(1));
  for (const APInt &a : {lhs.smin(), lhs.smax()})
    for (const APInt &b : {rhs.smin(), rhs.smax()})
      if (APInt exact = a.sext(2 * width) * b.sext(2 * width);
          isSigned ? !exact.isSignedIntN(width) : !exact.isIntN(width))
        return false;
  return true;
}

/// out += widen(a * b) -> out += widen(a) * widen(b)
///
/// Exact for integers that cannot wrap. Floats round less.
static LogicalResult widenProduct(GenericOp op, PatternRewriter &rewriter) {
  std::optional<Reduction> sum = matchSum(op);
  Operation *cast = sum ? sum->term.getDefiningOp() : nullptr;
  bool isSigned = isa_and_present<arith::ExtSIOp, arith::SIToFPOp>(cast);
  if (!isSigned &&
      !isa_and_present<arith::ExtFOp, arith::ExtUIOp, arith::UIToFPOp>(cast))
    return rewriter.notifyMatchFailure(op, "not a sum of widened terms");
  Operation *product = cast->getOperand(0).getDefiningOp();
  if (!isProduct(product) || getLoops(op, product->getOperand(0)) ==
                                 getLoops(op, product->getOperand(1)))
    return rewriter.notifyMatchFailure(op, "not a contraction");
  if (isa<arith::MulIOp>(product) && !cannotWrap(product, isSigned))
    return rewriter.notifyMatchFailure(op, "the product may wrap");

  LocBuilder builder(cast->getLoc(), rewriter);
  builder.setInsertionPoint(sum->combiner);
  auto factors = llvm::map_to_vector(product->getOperands(), [&](Value factor) {
    return convertScalarToDtype(builder, cast->getLoc(), factor,
                                sum->term.getType(), /*isUnsignedCast=*/false);
  });
  rewriter.modifyOpInPlace(op, [&] {
    rewriter.replaceOp(
        cast,
        ArithBuilder(builder, cast->getLoc()).mul(factors[0], factors[1]));
  });
  return success();
}

/// out += a * b * s -> out += a * (b * s), where `b` has all the loops of `s`
///
/// Reassociating.
static LogicalResult groupFactors(GenericOp op, PatternRewriter &rewriter) {
  std::optional<Reduction> sum = matchSum(op);
  Operation *product = sum ? sum->term.getDefiningOp() : nullptr;
  if (!isProduct(product) ||
      formMatmul(*sum, getLoops(op, product->getOperand(0)),
                 getLoops(op, product->getOperand(1))))
    return rewriter.notifyMatchFailure(op, "no product, or it has two sides");
  std::list<std::pair<Value, Loops>> factors;
  for (SmallVector<Value> pending = {sum->term}; !pending.empty();) {
    Value factor = pending.pop_back_val();
    if (isProduct(factor.getDefiningOp()) && factor.hasOneUse())
      llvm::append_range(pending, factor.getDefiningOp()->getOperands());
    else
      factors.emplace_back(factor, getLoops(op, factor));
  }

  // The factor with the most loops starts one side, and the next that does not
  // fit it starts the other.
  factors.sort([](const auto &lhs, const auto &rhs) {
    return lhs.second.count() > rhs.second.count();
  });
  Loops first = factors.front().second, second;
  SmallVector<Value> sides[2];
  for (const auto &[factor, loops] : factors) {
    bool isSecond = loops.test(first);
    if (isSecond && sides[1].empty())
      second = loops;
    if (isSecond && loops.test(second))
      return rewriter.notifyMatchFailure(op, "a factor fits neither side");
    sides[isSecond].push_back(factor);
  }
  if (sides[1].empty() || !formMatmul(*sum, first, second))
    return rewriter.notifyMatchFailure(op, "not a contraction");

  rewriter.setInsertionPoint(sum->combiner);
  ArithBuilder math(rewriter, product->getLoc());
  auto multiply = [&](ArrayRef<Value> side) {
    Value result = side.front();
    for (Value factor : side.drop_front())
      result = math.mul(result, factor);
    return result;
  };
  Value lhs = multiply(sides[0]), rhs = multiply(sides[1]);
  rewriter.modifyOpInPlace(
      op, [&] { rewriter.replaceOp(product, math.mul(lhs, rhs)); });
  return success();
}

//===----------------------------------------------------------------------===//
// Of two inputs
//===----------------------------------------------------------------------===//

namespace {
/// A factor of a contraction in the normal form: an input, perhaps widened.
struct Side {
  MappedTensor input;
  bool isUnsigned = false;
};
} // namespace

static Value skipExtension(Value factor) {
  Operation *cast = factor.getDefiningOp();
  return isa_and_present<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp>(cast)
             ? cast->getOperand(0)
             : factor;
}

static bool isUnsigned(Value factor) {
  return factor.getDefiningOp<arith::ExtUIOp>();
}

static std::optional<Side> matchSide(GenericOp op, Value factor) {
  OpOperand *input = getInputOf(op, skipExtension(factor));
  if (!input || !isa<RankedTensorType>(input->get().getType()))
    return std::nullopt;
  return Side{{input->get(), op.getMatchingIndexingMap(input)},
              isUnsigned(factor)};
}

static void replaceSides(PatternRewriter &rewriter, const Reduction &sum,
                         ArrayRef<Side> sides) {
  GenericOp op = sum.op;
  LocBuilder builder(op.getLoc(), rewriter);
  auto buildBody = [&](OpBuilder &, Location loc, ValueRange elements) {
    SmallVector<Value, 2> factors;
    for (auto [side, element] : llvm::zip(sides, elements))
      factors.push_back(convertScalarToDtype(
          builder, loc, element, sum.term.getType(), side.isUnsigned));
    ArithBuilder math(builder, loc);
    linalg::YieldOp::create(
        builder, math.add(elements[2], math.mul(factors[0], factors[1])));
  };
  auto plain = GenericOp::create(
      builder, op.getResultTypes(),
      ValueRange{sides[0].input.tensor, sides[1].input.tensor}, sum.getInit(),
      {sides[0].input.map, sides[1].input.map, sum.getResultMap()},
      op.getIteratorTypesArray(), buildBody);
  plain->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  plain->removeAttr(linalg::LinalgDialect::kMemoizedIndexingMapsAttrName);
  rewriter.replaceOp(op, plain);
}

static bool asksForLoops(const BodySlice &slice) {
  return llvm::any_of(slice.ops, [](Operation *op) {
    return isa<linalg::IndexOp>(op) || op->getNumRegions() != 0;
  });
}

/// The operand of `slice` that is read through a window, if the loops that
/// index the other operands index it too.
static OpOperand *findWindow(const BodySlice &slice) {
  auto getMap = [&](OpOperand *operand) {
    return GenericOp(slice.op).getMatchingIndexingMap(operand);
  };
  auto windows =
      llvm::filter_to_vector(slice.operands, [&](OpOperand *operand) {
        return !getMap(operand).isProjectedPermutation();
      });
  if (windows.size() != 1 || asksForLoops(slice))
    return nullptr;
  for (OpOperand *other : slice.operands)
    for (AffineExpr index : getMap(other).getResults())
      if (!llvm::is_contained(getMap(windows[0]).getResults(), index))
        return nullptr;
  return windows[0];
}

/// A convolution's input is computed once for each of its own elements, so that
/// it is still read through the window.
static Value hoistUnderWindow(LocBuilder &builder, const BodySlice &slice,
                              OpOperand *window) {
  GenericOp op = slice.op;
  AffineMap map = op.getMatchingIndexingMap(window);
  auto inputs = llvm::map_to_vector(slice.operands, [&](OpOperand *operand) {
    if (operand == window)
      return accessDirectly(window->get());
    auto axes = llvm::map_to_vector(
        op.getMatchingIndexingMap(operand).getResults(),
        [&](AffineExpr loop) { return *map.getResultPosition(loop); });
    return MappedTensor{operand->get(),
                        accessDirectly(window->get()).map.getSubMap(axes)};
  });
  return createElementwise(
      builder, inputs,
      createEmptyLike(builder, window->get(), slice.scalar.getType()),
      [&](ValueRange elements) { return slice.repeat(builder, elements); });
}

/// out += f(a) * g(b) -> x = f(a); y = g(b); out += x * y
///
/// Exact.
static LogicalResult hoistFactors(GenericOp op, PatternRewriter &rewriter) {
  std::optional<Reduction> sum = matchSum(op);
  Operation *product = sum ? sum->term.getDefiningOp() : nullptr;
  if (!isProduct(product) || sum->term.getType().isIndex())
    return rewriter.notifyMatchFailure(op, "not a sum of products");
  std::optional<Side> sides[] = {matchSide(op, product->getOperand(0)),
                                 matchSide(op, product->getOperand(1))};
  if (sides[0] && sides[1] &&
      (op.getNumDpsInputs() == 2 ||
       !inversePermutation(concatAffineMaps(
           {sides[0]->input.map, sides[1]->input.map, sum->getResultMap()},
           op.getContext()))))
    return rewriter.notifyMatchFailure(op, "each factor is an input");

  BodySlice slices[] = {{op, skipExtension(product->getOperand(0))},
                        {op, skipExtension(product->getOperand(1))}};
  OpOperand *windows[] = {findWindow(slices[0]), findWindow(slices[1])};
  Loops lhs = getLoops(op, slices[0].scalar),
        rhs = getLoops(op, slices[1].scalar);
  // One side may be a vector, unless it is the taps of some filter.
  bool isFilter = windows[0] || windows[1] || asksForLoops(slices[0]) ||
                  asksForLoops(slices[1]);
  if (!formMatmul(*sum, lhs, rhs) &&
      (!shareSum(*sum, lhs, rhs) || lhs == rhs || isFilter))
    return rewriter.notifyMatchFailure(op, "not a matmul or a convolution");

  // Each loop must keep a dimension that gives its size.
  SmallVector<AffineMap> maps = {sum->getResultMap()};
  for (auto [side, slice, window] : llvm::zip_equal(sides, slices, windows))
    maps.push_back(side     ? side->input.map
                   : window ? op.getMatchingIndexingMap(window)
                            : rewriter.getMultiDimIdentityMap(op.getNumLoops())
                                  .dropResults(slice.unusedLoops));
  if (!inversePermutation(concatAffineMaps(maps, op.getContext())))
    return rewriter.notifyMatchFailure(op, "a third input sizes a loop");

  LocBuilder builder(op.getLoc(), rewriter);
  for (auto [side, slice, window, map, factor] :
       llvm::zip_equal(sides, slices, windows, llvm::drop_begin(maps),
                       product->getOperands()))
    if (!side)
      side = {{window ? hoistUnderWindow(builder, slice, window)
                      : slice.tabulate(builder),
               map},
              isUnsigned(factor)};
  replaceSides(rewriter, *sum, {*sides[0], *sides[1]});
  return success();
}

/// x = extend(a); y = extend(b); out += x * y -> out += extend(a) * extend(b)
///
/// Exact. A matrix unit has more instructions for the narrower floats.
static LogicalResult absorbExtensions(GenericOp op, PatternRewriter &rewriter) {
  std::optional<Reduction> sum = matchSum(op);
  auto product = sum ? sum->term.getDefiningOp<arith::MulFOp>() : nullptr;
  if (!product || op.getNumDpsInputs() != 2 ||
      getLoops(op, product.getLhs()) == getLoops(op, product.getRhs()))
    return rewriter.notifyMatchFailure(op, "not a float contraction");
  SmallVector<Side, 2> sides;
  bool absorbs = false;
  for (Value factor : product->getOperands()) {
    std::optional<Side> side = matchSide(op, factor);
    if (!side)
      return rewriter.notifyMatchFailure(op, "a factor is not an input");
    auto getWidth = [](Value tensor) {
      return getElementTypeOrSelf(tensor).getIntOrFloatBitWidth();
    };
    Value &tensor = side->input.tensor;
    if (Value source = getCastSource(tensor);
        source && getWidth(source) < getWidth(tensor)) {
      tensor = source;
      absorbs = true;
    }
    if (getWidth(tensor) > 16)
      return rewriter.notifyMatchFailure(op, "a factor has over 16 bits");
    sides.push_back(*side);
  }
  if (!absorbs)
    return rewriter.notifyMatchFailure(op, "no input is an extension");
  replaceSides(rewriter, *sum, sides);
  return success();
}

void transforms::populateNormalizeContractionPatterns(
    RewritePatternSet &patterns) {
  // In this order, and after those of every generic.
  for (auto rewrite : {exposeSum, widenProduct, groupFactors})
    patterns.add(rewrite);
  populateNormalizeZeroPointPatterns(patterns);
  for (auto rewrite : {hoistFactors, absorbExtensions})
    patterns.add(rewrite);
}
