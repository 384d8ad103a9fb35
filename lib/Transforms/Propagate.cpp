//===- Propagate.cpp - Moves quantization across data movement ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Conditions.h"
#include "Transforms/Grid/Codes.h"
#include "Transforms/Grid/QuantizedView.h"
#include "Transforms/PassDetail.h"
#include "Transforms/Wording.h"

#include <cmath>

namespace qdq {
#define GEN_PASS_DEF_PROPAGATEPASS
#include "QDQ/Transforms/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

using Kind = Movement::Kind;

//===----------------------------------------------------------------------===//
// Dequantize moves down
//===----------------------------------------------------------------------===//

/// Whether `op` gathers whole matrices for a product, as a mixture of experts
/// does. The product reads those where they lie.
static bool picksWeights(Operation *op) {
  std::optional<Movement> movement = Movement::match(op);
  auto isProduct = [](Operation *user) {
    std::optional<Reduction> sum = matchReduction(user);
    return sum && sum->op.getNumDpsInputs() == 2 &&
           sum->term.getDefiningOp<arith::MulFOp>();
  };
  return movement && movement->kind == Kind::Gather &&
         getShape(movement->sources.front()).size() >= 3 &&
         llvm::all_of(op->getUsers(), isProduct);
}

static llvm::Expected<QuantizedView> planSinking(Operation *op) {
  if (picksWeights(op))
    return makeError("a product picks its weights from the dequantized table");
  llvm::Expected<QuantizedView> view =
      QuantizedView::find(op->getResult(0), QuantizedView::Fit::Exact);
  if (view)
    if (llvm::Error error = view->grid.legalize())
      return error;
  return view;
}

llvm::Error transforms::checkSinking(Operation *op) {
  return planSinking(op).takeError();
}

namespace {
/// move(dequantize(q, s, z)) -> dequantize(move(q), move(s), move(z))
///
/// Dequantize works on each element alone, so it commutes with whatever only
/// selects elements. It is monotonic, so that includes max and min.
struct SinkDequantize final : RewritePattern {
  explicit SinkDequantize(MLIRContext *context)
      : RewritePattern(MatchAnyOpTypeTag(), /*benefit=*/1, context) {}

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    if (!Movement::match(op))
      return rewriter.notifyMatchFailure(op, "not a data movement");
    llvm::Expected<QuantizedView> view = planSinking(op);
    if (!view)
      return refuse(rewriter, op, view.takeError());

    LocBuilder builder(rewriter.getFusedLoc(view->locations), rewriter);
    Value codes = view->buildCodes(builder);
    rewriter.replaceOp(
        op, DequantizeOp::create(builder, view->grid.realType, codes,
                                 view->grid.buildParameters(builder)));
    return success();
  }
};
} // namespace

//===----------------------------------------------------------------------===//
// Quantize moves up
//===----------------------------------------------------------------------===//

/// Moves `grid` from the result of `movement` to one of its sources. A source
/// of a concat starts at `offset`, which this advances.
static llvm::Error moveGridBack(Grid &grid, const Movement &movement,
                                Value source, int64_t &offset) {
  ArrayRef<int64_t> shape = getShape(source);
  switch (movement.kind) {
  case Kind::Copy:
  case Kind::Extremum:
    return grid.remap(movement.getResultMap(), movement.getSourceMap(), shape);
  case Kind::Reshape:
    return grid.reshape(shape, movement.getGroups());
  case Kind::Pad: {
    auto pad = cast<tensor::PadOp>(movement.op);
    llvm::SmallBitVector padded = pad.getPaddedDims();
    for (unsigned dim : padded.set_bits())
      if (llvm::Error error =
              grid.narrow(dim, pad.getStaticLow()[dim], shape[dim]))
        return error;
    return llvm::Error::success();
  }
  case Kind::Concat: {
    unsigned dim = cast<tensor::ConcatOp>(movement.op).getDim();
    int64_t start = offset;
    offset = ShapedType::isDynamicShape({start, shape[dim]})
                 ? ShapedType::kDynamic
                 : start + shape[dim];
    return grid.narrow(dim, start, shape[dim]);
  }
  case Kind::Slice:
  case Kind::Gather:
  case Kind::Scatter:
    return makeError("it would quantize elements that are not used");
  case Kind::Clamp:
    return makeError("a clamp is cheaper before the quantize");
  }
  llvm_unreachable("unknown movement");
}

/// What quantize gives for `value` with every parameter of a varying grid.
static llvm::Expected<Code> findCommonCode(const Grid &grid, double value) {
  std::optional<Extremes> scales = grid.getExtremes(Grid::Part::Scale);
  if (scales && scales->hasZero)
    return makeError("a scale is zero");
  if (value != 0 && !std::isinf(value))
    return makeError("{0} has a different code in each channel",
                     formatNumber(value));
  return findCode(grid, value,
                  value < 0 ? Movement::Role::Floor : Movement::Role::Ceiling);
}

namespace {
struct Hoisting {
  Movement movement;
  SmallVector<Grid, 1> sourceGrids = {};
  /// Empty for a per-tensor grid, which quantizes the constants themselves.
  SmallVector<Code> codes = {};
  int sign = 1;
};
} // namespace

static llvm::Expected<Hoisting> planHoisting(QuantizeOp op) {
  std::optional<Movement> movement =
      Movement::match(op.getInput().getDefiningOp());
  if (!movement)
    return makeError("its input is not a data movement");
  if (!op.getInput().hasOneUse())
    return makeError("the float values have another use");

  Hoisting hoisting{*movement};
  Grid grid(op);
  if (movement->kind == Kind::Extremum) {
    if (llvm::Error error = grid.getOrder().moveInto(hoisting.sign))
      return error;
    // Before a 2x2 max pool there are four times as many elements to quantize.
    // That pays only if the floats then need not be stored: after an integer
    // sum, or after a dequantize.
    Value source = movement->sources[0];
    if (!followsAccumulator(source) && !findDequantize(source))
      return makeError("it would quantize more elements and save no memory");
  }
  if (!grid.isPerTensor()) {
    for (const Movement::Constant &constant : movement->constants) {
      llvm::Expected<Code> code = findCommonCode(
          grid, cast<FloatAttr>(constant.value).getValueAsDouble());
      if (!code)
        return code.takeError();
      if (!*code && movement->kind != Kind::Pad)
        return makeError("zero has a different code in each channel");
      hoisting.codes.push_back(*code);
    }
  }

  int64_t offset = 0;
  for (Value source : movement->sources) {
    Grid &moved = hoisting.sourceGrids.emplace_back(grid);
    if (llvm::Error error = moveGridBack(moved, *movement, source, offset))
      return error;
    if (llvm::Error error = moved.legalize())
      return error;
    if (moved.repeatsParameters())
      return makeError("it would take more scales");
  }
  return hoisting;
}

llvm::Error transforms::checkHoisting(QuantizeOp op) {
  return planHoisting(op).takeError();
}

namespace {
/// quantize(move(x), s, z) -> move(quantize(x, unmove(s), unmove(z)))
///
/// Quantize too works on each element alone and is monotonic. It ends up next
/// to what computes its input, so that only codes are moved.
struct HoistQuantize final : OpRewritePattern<QuantizeOp> {
  using Base::Base;

  LogicalResult matchAndRewrite(QuantizeOp op,
                                PatternRewriter &rewriter) const override {
    llvm::Expected<Hoisting> hoisting = planHoisting(op);
    if (!hoisting)
      return refuse(rewriter, op, hoisting.takeError());
    const Movement &movement = hoisting->movement;

    LocBuilder builder(op.getLoc(), rewriter);
    auto quantize = [&](Value input, const Grid &grid) -> Value {
      return QuantizeOp::create(builder, op.getStorageType(), input,
                                grid.buildParameters(builder),
                                op.getSaturate());
    };
    Grid grid(op);
    Movement::Translation translation{
        {}, {}, grid.signedness, /*reversesOrder=*/hoisting->sign < 0};
    for (auto [source, sourceGrid] :
         llvm::zip_equal(movement.sources, hoisting->sourceGrids))
      translation.sources.push_back(quantize(source, sourceGrid));

    LocBuilder mover(movement.op->getLoc(), rewriter);
    if (!grid.isPerTensor()) {
      rewriter.replaceOp(op, replayOnCodes(mover, movement, translation.sources,
                                           hoisting->codes, grid,
                                           translation.reversesOrder));
      return success();
    }
    for (const Movement::Constant &constant : movement.constants)
      translation.constants.push_back(extractScalar(
          builder, quantize(createRank0(builder, constant.value), grid)));
    rewriter.replaceOp(op, movement.replay(mover, translation));
    return success();
  }
};
} // namespace

void qdq::populateSinkDequantizePatterns(RewritePatternSet &patterns) {
  patterns.add<SinkDequantize>(patterns.getContext());
}

void qdq::populateHoistQuantizePatterns(RewritePatternSet &patterns) {
  patterns.add<HoistQuantize>(patterns.getContext());
}

namespace {
struct PropagatePass final : qdq::impl::PropagatePassBase<PropagatePass> {
  void runOnOperation() override {
    for (auto populate :
         {populateSinkDequantizePatterns, populateHoistQuantizePatterns}) {
      // Canonicalization removes the pairs that meet.
      auto populateAll = [&](RewritePatternSet &patterns) {
        populate(patterns);
        QuantizeOp::getCanonicalizationPatterns(patterns, &getContext());
        DequantizeOp::getCanonicalizationPatterns(patterns, &getContext());
      };
      if (failed(applyPatterns(getOperation(), populateAll)))
        return signalPassFailure();
    }
  }
};
} // namespace
