//===- Strip.cpp - Removes quantize-dequantize pairs ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Grid/Codes.h"
#include "Transforms/PassDetail.h"
#include "Transforms/Wording.h"

#include "QDQ/Dialect/QDQ/Interpreter.h"
#include "QDQ/Dialect/QDQ/Numerics.h"
#include "QDQ/Dialect/QDQ/Scalars.h"

#include "mlir/IR/Remarks.h"

#include <cmath>

namespace qdq {
#define GEN_PASS_DEF_STRIPPASS
#include "QDQ/Transforms/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

//===----------------------------------------------------------------------===//
// Finding pairs
//===----------------------------------------------------------------------===//

/// Whether two scales are equal, or one is the other in another float type.
static bool areSameScale(Value lhs, Value rhs) {
  auto lhsType = cast<FloatType>(getElementTypeOrSelf(lhs));
  auto rhsType = cast<FloatType>(getElementTypeOrSelf(rhs));
  if (lhsType == rhsType)
    return areEqual(lhs, rhs);
  if (getCastSource(lhs) == rhs || getCastSource(rhs) == lhs)
    return true;
  std::optional<Tensor> left = tryEvaluateConstant(lhs);
  std::optional<Tensor> right = tryEvaluateConstant(rhs);
  if (!left || !right || left->getShape() != right->getShape())
    return false;
  auto roundsTo = [](const Tensor &from, const Tensor &to) {
    return llvm::all_of(llvm::seq(from.getNumElements()), [&](int64_t index) {
      return encodeElement(to.getElementType(), from.getDouble(index)) ==
             to.getBits(index);
    });
  };
  return roundsTo(*left, *right) || roundsTo(*right, *left);
}

static bool formPair(QuantizeOp quantize, DequantizeOp dequantize) {
  Parameters first = quantize.getParameters();
  Parameters second = dequantize.getParameters();
  return areSameScale(std::exchange(first.scale, second.scale), second.scale) &&
         areEqual(first, second);
}

namespace {
/// A dequantize, and the quantizes that its codes come from, directly or
/// through data movement.
class Pair {
public:
  explicit Pair(DequantizeOp dequantize) : dequantize(dequantize) {}

  /// Fails with the reason why the codes have no such origin.
  llvm::Error find() { return find(dequantize.getInput()); }

  /// The values that the dequantize would give if nothing were rounded.
  Value restore(LocBuilder &builder, bool clamp) {
    return restore(builder, dequantize.getInput(), clamp);
  }

  DequantizeOp dequantize;

private:
  llvm::Error find(Value codes);
  Value restore(LocBuilder &builder, Value codes, bool clamp);
  Value restoreConstant(LocBuilder &builder,
                        const Movement::Constant &constant);

  int budget = kSearchLimit;
  int order = 1;
};
} // namespace

llvm::Error Pair::find(Value codes) {
  if (auto quantize = codes.getDefiningOp<QuantizeOp>()) {
    if (!formPair(quantize, dequantize))
      return makeError("the quantize has other parameters");
    return llvm::Error::success();
  }
  std::optional<Movement> movement = Movement::match(codes.getDefiningOp());
  if (!movement || --budget < 0)
    return makeError("the codes do not come from a quantize");
  if (dequantize.getAxis())
    return makeError("the codes have moved, and the parameters vary");
  if (movement->isOrdered()) {
    if (movement->comparesAs != dequantize.getSignedness())
      return makeError("the codes are compared with another signedness");
    if (llvm::Error error = Grid(dequantize).getOrder().moveInto(order))
      return error;
  }
  for (Value source : movement->sources)
    if (llvm::Error error = find(source))
      return error;
  return llvm::Error::success();
}

//===----------------------------------------------------------------------===//
// Restoring values
//===----------------------------------------------------------------------===//

/// The least and the greatest real value of each block of `grid`, as `type`.
static std::pair<Value, Value> buildRange(LocBuilder &builder, const Grid &grid,
                                          Type type) {
  SmallVector<MappedTensor> parameters;
  for (Grid::Part part : {Grid::Part::Scale, Grid::Part::ZeroPoint})
    if (Value value = grid.build(builder, part))
      parameters.push_back(accessDirectly(value));
  Interval codes = getCodeRange(grid.storageType, grid.signedness);

  auto buildEnd = [&](arith::AtomicRMWKind pick) {
    auto compute = [&](ValueRange elements) {
      auto dequantize = [&](double code) {
        return scalar::createDequantize(
            builder, builder.getLoc(), createCode(builder, grid, code),
            elements[0], elements.size() > 1 ? elements[1] : Value(),
            builder.getF32Type(), grid.signedness);
      };
      // A negative scale swaps the ends.
      Value first = dequantize(codes.low), last = dequantize(codes.high);
      Value end =
          arith::getReductionOp(pick, builder, builder.getLoc(), first, last);
      return scalar::createFloatCast(builder, builder.getLoc(), end, type);
    };
    Value empty = createEmptyLike(builder, parameters[0].tensor, type);
    return foldIfSmallConstant(
        builder, createElementwise(builder, parameters, empty, compute));
  };
  Value low = buildEnd(arith::AtomicRMWKind::minimumf);
  return {low, buildEnd(arith::AtomicRMWKind::maximumf)};
}

static Value clampToRange(LocBuilder &builder, Value reals, const Grid &grid) {
  Type type = getElementTypeOrSelf(reals);
  auto [low, high] = buildRange(builder, grid, type);
  SmallVector<MappedTensor> inputs = {accessDirectly(reals)};
  bool hasMap = !grid.isPerTensor() && !grid.isBlocked();
  if (hasMap)
    for (Value end : {low, high})
      inputs.push_back({end, grid.getParameterMap(inputs[0].map)});

  auto clamp = [&, low = low, high = high](ValueRange elements) -> Value {
    SmallVector<Value> indices;
    if (grid.isBlocked())
      indices = createLoopIndices(builder, getShape(reals).size());
    Value floor =
        hasMap ? elements[1] : grid.createLookup(builder, low, indices);
    Value ceiling =
        hasMap ? elements[2] : grid.createLookup(builder, high, indices);
    Value raised = arith::MaximumFOp::create(builder, elements[0], floor);
    return arith::MinimumFOp::create(builder, raised, ceiling);
  };
  return createElementwise(builder, inputs,
                           createEmptyLike(builder, reals, type), clamp);
}

Value Pair::restoreConstant(LocBuilder &builder,
                            const Movement::Constant &constant) {
  Value real = DequantizeOp::create(builder, dequantize.getRealType(),
                                    createRank0(builder, constant.value),
                                    dequantize.getParameters());
  return extractScalar(builder, real);
}

Value Pair::restore(LocBuilder &builder, Value codes, bool clamp) {
  Type type = dequantize.getRealType();
  if (auto quantize = codes.getDefiningOp<QuantizeOp>()) {
    Value reals = quantize.getInput();
    // f32 holds both sides' values, and the ends of the range.
    if (clamp && quantize.getSaturate()) {
      if (quantize.getRealType() != type)
        reals = castFloats(builder, reals, builder.getF32Type());
      reals = clampToRange(builder, reals, Grid(quantize));
    }
    return castFloats(builder, reals, type);
  }

  Movement movement = *Movement::match(codes.getDefiningOp());
  Movement::Translation translation;
  translation.reversesOrder = order < 0;
  for (Value source : movement.sources)
    translation.sources.push_back(restore(builder, source, clamp));
  for (const Movement::Constant &constant : movement.constants)
    translation.constants.push_back(restoreConstant(builder, constant));
  LocBuilder mover(movement.op->getLoc(), builder);
  return movement.replay(mover, translation);
}

//===----------------------------------------------------------------------===//
// The pass
//===----------------------------------------------------------------------===//

/// Without its pair, a tensor is held as floats and not as codes. That
/// overflows in f16 if the pair's range passes 65504, as it does for 16-bit
/// codes with a scale of 4.
static void warnIfRangeExceedsHalf(DequantizeOp op) {
  double greatest = 0;
  for (Interval range : getRealRanges(op).value_or(std::vector<Interval>()))
    greatest = std::max({greatest, -range.low, range.high});
  double limit = APFloat::getLargest(APFloat::IEEEhalf()).convertToDouble();
  if (greatest <= limit)
    return;
  emitWarning(op.getLoc(), "the stripped pair has values up to ")
      << formatNumber(greatest) << ", and f16 ends at " << formatNumber(limit);
}

namespace {
struct StripPass final : qdq::impl::StripPassBase<StripPass> {
  using Base::Base;

  LogicalResult initialize(MLIRContext *context) override {
    for (const std::string &name : types) {
      std::optional<ElementType> type = parseElementType(name);
      bool isStorage = type && *type != ElementType::Bool &&
                       *type != ElementType::F8E8M0FNU &&
                       getBitWidth(*type) <= (isFloat(*type) ? 8u : 16u);
      if (!isStorage && !llvm::is_contained({"2", "4", "8", "16"}, name))
        return emitError(UnknownLoc::get(context))
               << "expected a storage type to strip, such as u16, i8 or "
                  "f8E4M3FN, or a width of 2, 4, 8 or 16, but got '"
               << name << "'";
    }
    return success();
  }

  bool isSelected(DequantizeOp op) const {
    Type type = op.getStorageType();
    return types.empty() ||
           llvm::is_contained(types, getTypeName(type, op.getSignedness())) ||
           llvm::is_contained(types,
                              llvm::utostr(type.getIntOrFloatBitWidth()));
  }

  void runOnOperation() override {
    SmallVector<Pair> pairs;
    ConstantExpressions weights;
    getOperation()->walk([&](DequantizeOp op) {
      if (!isSelected(op) || weights.contains(op.getInput()))
        return;
      Pair pair(op);
      llvm::Error obstacle = pair.find();
      if (!obstacle)
        return pairs.push_back(pair);
      std::string reason = llvm::toString(std::move(obstacle));
      remark::missed(op.getLoc(),
                     remark::RemarkOpts::name("strip").category("qdq"))
          << remark::reason("{0}", reason);
    });

    for (Pair &pair : pairs) {
      warnIfRangeExceedsHalf(pair.dequantize);
      LocBuilder builder(pair.dequantize.getLoc(), pair.dequantize);
      pair.dequantize.getResult().replaceAllUsesWith(
          pair.restore(builder, clamp));
    }
    // With no patterns, this folds and removes what is no longer used.
    if (failed(applyPatterns(getOperation(), [](RewritePatternSet &) {})))
      signalPassFailure();
  }
};
} // namespace
