//===- RaiseDequantize.cpp - Dequantizes in other spellings ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Bodies/RaiseDequantize.h"

#include "Transforms/Bodies/Element.h"
#include "Transforms/Conditions.h"
#include "Transforms/Grid/Movement.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

using linalg::GenericOp;

namespace {
/// The coarsest way in which the dialect can say that parameters change along
/// some dimensions of their data.
struct Granularity {
  static std::optional<Granularity> find(ArrayRef<int64_t> shape,
                                         const llvm::SmallBitVector &varying);

  /// From the parameters' dimensions to the data's.
  AffineMap getMapToData(Value data) const;
  SmallVector<OpFoldResult> createSizes(LocBuilder &builder, Value data) const;

  std::optional<int64_t> axis = {};
  /// If given, the size of the whole axis.
  std::optional<int64_t> blockSize = {};
};

/// `(codes - zero point) * scale / divisor * ...`
struct SpelledDequantize {
  static std::optional<SpelledDequantize> match(Value value);
  Value build(LocBuilder &builder, Value value) const;

  CenteredCodes centered;
  /// Each with whether it divides.
  SmallVector<std::pair<Parameter, bool>, 2> scales = {};
  Granularity granularity = {};
};
} // namespace

//===----------------------------------------------------------------------===//
// Granularities
//===----------------------------------------------------------------------===//

std::optional<Granularity>
Granularity::find(ArrayRef<int64_t> shape,
                  const llvm::SmallBitVector &varying) {
  if (varying.none())
    return Granularity{};
  if (varying.count() == 1)
    return Granularity{varying.find_first()};
  Granularity best;
  for (auto [axis, size] : llvm::enumerate(shape))
    if (!varying[axis] && size > best.blockSize.value_or(1))
      best = {axis, size};
  return best.axis ? std::optional(best) : std::nullopt;
}

AffineMap Granularity::getMapToData(Value data) const {
  AffineMap all = accessDirectly(data).map;
  if (blockSize)
    return all;
  SmallVector<unsigned> axes;
  if (axis)
    axes.push_back(*axis);
  return inverseAndBroadcastProjectedPermutation(all.getSubMap(axes));
}

SmallVector<OpFoldResult> Granularity::createSizes(LocBuilder &builder,
                                                   Value data) const {
  SmallVector<OpFoldResult> sizes;
  for (int64_t dim : llvm::seq<int64_t>(getShape(data).size())) {
    if (blockSize && dim == axis)
      sizes.push_back(builder.getIndexAttr(1));
    else if (blockSize || dim == axis)
      sizes.push_back(createSize(builder, data, dim));
  }
  return sizes;
}

//===----------------------------------------------------------------------===//
// Broadcast parameters
//===----------------------------------------------------------------------===//

namespace {
/// dequantize(q, broadcast(s)) -> dequantize(q, s), and the same for quantize
///
/// Exact. A scale for each element would keep a contraction in floats.
template <typename Op>
struct NarrowParameters final : OpRewritePattern<Op> {
  using OpRewritePattern<Op>::OpRewritePattern;

  LogicalResult matchAndRewrite(Op op,
                                PatternRewriter &rewriter) const override {
    Parameters given = op.getParameters();
    if (given.isPerTensor())
      return rewriter.notifyMatchFailure(op, "it has one scale");
    Value data = op.getInput();
    ArrayRef<int64_t> shape = getShape(data);
    AffineMap map = accessDirectly(data).map;
    if (given.isPerAxis())
      map = map.getSubMap(*given.axis);

    SmallVector<Parameter, 2> parameters;
    llvm::SmallBitVector varying(shape.size()), stated(shape.size());
    bool areSplats = true;
    for (Value tensor : {given.scale, given.zeroPoint}) {
      if (!tensor)
        continue;
      parameters.push_back(Parameter::find(tensor, map));
      varying |= parameters.back().getLoops();
      areSplats &= getSplatConstant(tensor) != nullptr;
      for (auto [dim, size] : llvm::enumerate(getShape(tensor)))
        stated[map.getDimPosition(dim)] = size != 1;
    }
    std::optional<Granularity> narrow = Granularity::find(shape, varying);
    if (areSplats || varying == stated || !narrow ||
        (given.blockSize > 1 && varying[*given.axis]) ||
        (narrow->blockSize && !stated[*given.axis]))
      return rewriter.notifyMatchFailure(op, "no broadcast can go");

    LocBuilder builder(op.getLoc(), rewriter);
    auto narrowed = llvm::map_to_vector(parameters, [&](const Parameter &part) {
      MappedTensor source = part.read(builder, narrow->getMapToData(data));
      if (source.map.isIdentity())
        return source.tensor;
      Value empty =
          tensor::EmptyOp::create(builder, narrow->createSizes(builder, data),
                                  getElementTypeOrSelf(source.tensor));
      return foldIfSmallConstant(
          builder, createElementwise(builder, source, empty,
                                     [](ValueRange one) { return one[0]; }));
    });
    rewriter.modifyOpInPlace(op, [&] {
      op.getScaleMutable().assign(narrowed.front());
      if (given.zeroPoint)
        op.getZeroPointMutable().assign(narrowed.back());
      op.setAxis(narrow->axis);
      op.setBlockSize(narrow->blockSize);
    });
    return success();
  }
};
} // namespace

//===----------------------------------------------------------------------===//
// Dequantizes in arith
//===----------------------------------------------------------------------===//

static std::optional<SpelledDequantize> matchScaled(const Element &element,
                                                    int budget) {
  Operation *op = element.getDefiningOp();
  if (budget == 0 || !isa_and_present<arith::MulFOp, arith::DivFOp>(op)) {
    std::optional<CenteredCodes> centered = CenteredCodes::match(element);
    return centered ? std::optional(SpelledDequantize{*centered})
                    : std::nullopt;
  }
  bool divides = isa<arith::DivFOp>(op);
  for (unsigned side : llvm::seq(divides ? 1 : 2)) {
    std::optional<Parameter> scale =
        element.getOperand(1 - side).getParameter();
    if (!scale ||
        getElementTypeOrSelf(scale->source).getIntOrFloatBitWidth() > 32)
      continue;
    if (auto scaled = matchScaled(element.getOperand(side), budget - 1);
        scaled && !isBroadcast(scaled->centered.codes.map)) {
      scaled->scales.emplace_back(*scale, divides);
      return scaled;
    }
  }
  return std::nullopt;
}

std::optional<SpelledDequantize> SpelledDequantize::match(Value value) {
  // Each scale doubles the search.
  constexpr int kMaxScales = 4;
  GenericOp op = matchElementwise(value.getDefiningOp());
  if (!op ||
      !isa<Float32Type, Float16Type, BFloat16Type>(getElementTypeOrSelf(value)))
    return std::nullopt;
  std::optional<SpelledDequantize> spelled =
      matchScaled(Element(op, getYielded(op)), kMaxScales);
  if (!spelled)
    return std::nullopt;

  llvm::SmallBitVector varying(op.getNumLoops());
  for (const auto &[scale, divides] : spelled->scales)
    varying |= scale.getLoops();
  if (spelled->centered.zeroPoint)
    varying |= spelled->centered.zeroPoint->getLoops();
  std::optional<Granularity> granularity =
      Granularity::find(getShape(value), varying);
  if (!granularity)
    return std::nullopt;
  spelled->granularity = *granularity;
  return spelled;
}

Value SpelledDequantize::build(LocBuilder &builder, Value value) const {
  Value codes = centered.codes.tensor;
  if (!centered.codes.map.isIdentity() || getShape(codes) != getShape(value))
    codes = createElementwise(
        builder, centered.codes,
        createEmptyLike(builder, value, centered.getStorageType()),
        [](ValueRange code) { return code[0]; });
  AffineMap toData = granularity.getMapToData(codes);
  SmallVector<OpFoldResult> sizes = granularity.createSizes(builder, codes);

  // A lone scale keeps its type, which a matrix unit may take as it is.
  Type type = builder.getF32Type();
  bool isLone = scales.size() == 1 && !scales.front().second;
  if (Type own =
          isLone ? getElementTypeOrSelf(scales.front().first.source) : type;
      isa<Float16Type, BFloat16Type, Float8E8M0FNUType>(own))
    type = own;
  auto inputs = llvm::map_to_vector(scales, [&](const auto &scale) {
    return scale.first.read(builder, toData);
  });
  auto multiply = [&](ValueRange elements) -> Value {
    if (!type.isF32())
      return elements[0];
    Value product =
        arith::ConstantOp::create(builder, builder.getF32FloatAttr(1));
    for (auto [scale, element] : llvm::zip_equal(scales, elements)) {
      Value wide = scale.first.convert(builder, element, type);
      product = scale.second
                    ? builder.createOrFold<arith::DivFOp>(product, wide)
                    : builder.createOrFold<arith::MulFOp>(wide, product);
    }
    return product;
  };
  Value scale = foldIfSmallConstant(
      builder, createElementwise(builder, inputs,
                                 tensor::EmptyOp::create(builder, sizes, type),
                                 multiply));
  Value zeroPoint = centered.zeroPoint
                        ? centered.buildZeroPoint(builder, toData, sizes)
                        : Value();
  return DequantizeOp::create(builder, getElementTypeOrSelf(value), codes,
                              Parameters{centered.signedness, scale, zeroPoint,
                                         granularity.axis,
                                         granularity.blockSize});
}

/// contraction(move(to_float(q - z) * s)) -> contraction(move(dequantize(q)))
///
/// Reassociating: several scales become one, and 16-bit floats round once.
static LogicalResult raiseOperand(GenericOp op, PatternRewriter &rewriter) {
  std::optional<Reduction> sum = matchReduction(op);
  SmallVector<OpOperand *> uses;
  if (sum && getFactors(*sum).size() == 2)
    llvm::append_range(uses, getFactors(*sum));
  if (uses.empty() || uses[0] == uses[1])
    return rewriter.notifyMatchFailure(op, "not a float contraction");

  for (size_t next = 0; next < uses.size() && next < kSearchLimit; ++next) {
    OpOperand *use = uses[next];
    Value value = use->get();
    Operation *producer = value.getDefiningOp();
    if (auto spelled = SpelledDequantize::match(value)) {
      LocBuilder builder(value.getLoc(), rewriter);
      builder.setInsertionPoint(producer);
      Value raised = spelled->build(builder, value);
      rewriter.modifyOpInPlace(use->getOwner(), [&] { use->set(raised); });
      return success();
    }

    SmallVector<Value> sources;
    if (std::optional<Movement> movement = Movement::match(producer))
      sources = movement->sources;
    else if (std::optional<Multiple> multiple = matchMultiple(value))
      sources = {multiple->source};
    else if (Value source = getCastSource(value))
      sources = {source};
    if (!sources.empty())
      producer->walk([&](Operation *user) {
        for (OpOperand &operand : user->getOpOperands())
          if (llvm::is_contained(sources, operand.get()))
            uses.push_back(&operand);
      });
  }
  return rewriter.notifyMatchFailure(op, "no operand is computed from codes");
}

void transforms::populateRaiseDequantizePatterns(RewritePatternSet &patterns) {
  patterns.add<NarrowParameters<QuantizeOp>, NarrowParameters<DequantizeOp>>(
      patterns.getContext());
  patterns.add(raiseOperand);
}
